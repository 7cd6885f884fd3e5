#include "diag/structures/Describe.h"

#include "diag/structures/Heads.h"
#include "diag/structures/HolderWords.h"
#include "diag/structures/Libraries.h"
#include "diag/structures/Lines.h"
#include "heap/names/CodeSearch.h"

#include <string.h>

enum {
    INNER_STEPS = 5, /* distinct types shown inside a structure... */
    INNER_SEARCHED = 10,
    LONG_RUN = 32, /* ...unless a later one repeats this often */
    MANY_FRAMES = 100,
    LEAST_MADE_WORDS = 256, /* code that made less merely happens to be held there */
};

static void addWords(Description *description, const char *name, uint64_t repeats)
{
    unsigned count = description->stepCount;
    if (count > 0 && description->steps[count - 1].name == name)
        description->steps[count - 1].repeats += repeats;
    else if (count < MAX_PATH_STEPS)
        description->steps[description->stepCount++] = (PathStep){name, repeats, NULL};
}

static void addStep(Description *description, Strings *strings, const Info *info, uint64_t repeats)
{
    addWords(description, stringsKeep(strings, info->name), repeats);
    description->steps[description->stepCount - 1].info = info;
}

static void describeHolders(const Forest *forest, Strings *strings, const Structure *structure,
                            const Trail *trail, Description *description)
{
    Heap *heap = forest->graph->heap;
    if (trail->frame)
        offerPlace(&description->place, heap, strings, trail->frame->info->address);
    for (size_t i = 0; i + 1 < trail->count; i++) {
        const Info *info = forestNode(forest, trail->nodes[i]).info;
        if (info->traits & IS_INDIRECTION || info->type == CT_TSO)
            continue;
        if (info->traits & (IS_FUNCTION | IS_THUNK) && !description->isCaf)
            offerPlace(&description->place, heap, strings, info->address);
        /* The far end of a long path says more than its middle. */
        if (description->stepCount < 3 || trail->count - i + INNER_STEPS + 4 < MAX_PATH_STEPS)
            addStep(description, strings, info, 1);
        else
            addWords(description, stringsKeep(strings, "more closures"), 1);
    }
    if (structure->lifetime == LIFETIME_TAKEN)
        addWords(description, stringsKeep(strings, "MVAR (probably: it is taken just now)"), 1);
}

typedef struct InnerStep {
    const Info *info;
    uint64_t repeats;
} InnerStep;

/* Follows the heaviest path down, and counts each type on it where it first appears. */
static void describeInside(const Forest *forest, Strings *strings, uint32_t node,
                           Description *description)
{
    InnerStep steps[INNER_SEARCHED] = {0};
    unsigned count = 0, at = 0;
    const Info *last = NULL;
    do {
        const Info *info = graphRead(forest->graph, forest->cells[node]).info;
        if (__builtin_expect(info == last, 1)) {
            steps[at].repeats++;
            continue;
        }
        if (info->traits & IS_INDIRECTION)
            continue;
        last = info;
        for (at = 0; at < count && steps[at].info != info;)
            at++;
        if (at == count)
            for (at = 0; at < count && strcmp(steps[at].info->name, info->name) != 0;)
                at++;
        if (at == INNER_SEARCHED)
            break;
        if (at == count)
            steps[count++].info = info;
        steps[at].repeats++;
    } while ((node = forest->heavy[node]) != 0);
    while (count > INNER_STEPS && steps[count - 1].repeats < LONG_RUN)
        steps[--count] = (InnerStep){0};
    /* The entry in a queue of waiting threads says nothing. */
    count -= count > 1 && steps[count - 1].info->type == CT_PRIM;
    for (unsigned i = 0; i < count; i++)
        addStep(description, strings, steps[i].info, steps[i].repeats);
}

static Place placeOfFrames(const Forest *forest, Strings *strings, const Tree *tree)
{
    Place place = {0};
    Closure stack = forestNode(forest, tree->stack);
    offerPlace(&place, forest->graph->heap, strings, tree->commonestFrame->address);
    borrowLineOfRecursion(&place, forest->graph->heap, strings, &stack, tree->commonestFrame);
    return place;
}

static void describeStack(const Forest *forest, Strings *strings, const Structure *structure,
                          Description *description)
{
    const Info *frame = structure->tree->commonestFrame;
    addWords(description, stringsKeep(strings, "STACK"), 1);
    if (!frame)
        return;
    offerPlace(&description->place, forest->graph->heap, strings, frame->address);
    const char *type = stringsKeep(strings, frame->name);
    const Place *place = &description->place;
    description->subject = place->name && !place->nameIsGuess ? place->name : type;
    addStep(description, strings, frame, structure->tree->likeFrames);
    description->place = placeOfFrames(forest, strings, structure->tree);
}

/* What one thread of a crowd is made of: its own frames, or the data that they hold. */
static void describeMember(const Forest *forest, Strings *strings, const Tree *member,
                           Description *description)
{
    uint32_t held = forest->heavy[member->stack];
    if (member->frames >= MANY_FRAMES && member->commonestFrame) {
        addStep(description, strings, member->commonestFrame, member->likeFrames);
        description->place = placeOfFrames(forest, strings, member);
    } else if (held && forestNode(forest, held).info->type != CT_STACK) {
        describeInside(forest, strings, held, description);
    }
}

static void describeThreads(const Forest *forest, Strings *strings, const Structure *structure,
                            Description *description)
{
    const Tree *tree = structure->tree;
    addWords(description, stringsKeep(strings, "TSO"), structure->measures.of[MEASURE_ROOTS]);
    addWords(description, stringsKeep(strings, "STACK"), 1);
    description->subject = stringsKeep(strings, threadWaitName(tree->thread.state));
    description->holderSteps = description->stepCount;
    if (structure->typical)
        describeMember(forest, strings, structure->typical, description);
    if (tree->stack == NO_NODE || description->place.location)
        return;
    Closure stack = forestNode(forest, tree->stack);
    description->place = placeOfThread(forest->graph->heap, strings, &stack);
}

static void describeGathered(const Forest *forest, Strings *strings, const Structure *structure,
                             Description *description)
{
    static const char *const names[] = {
        [ROOT_THREAD] = "unreachable TSO", [ROOT_STABLE_POINTER] = "stable pointer",
        [ROOT_CAF] = "small CAF",          [ROOT_WEAK] = "weak pointer",
        [ROOT_RUNTIME] = "the runtime",    [ROOT_REGISTER] = "a running thread"};
    const GraphRoot *root = structure->tree->root;
    bool counted = root->kind == ROOT_STABLE_POINTER || root->kind == ROOT_THREAD;
    addWords(description, stringsKeep(strings, names[root->kind]),
             counted ? structure->measures.of[MEASURE_ROOTS] : 1);
    if (root->kind != ROOT_STABLE_POINTER)
        return;
    const Info *info = valueOfRoot(forest->graph, root);
    description->subject = stringsKeep(strings, info ? info->name : "static closure");
    if (info && info->traits & (IS_FUNCTION | IS_THUNK))
        offerPlace(&description->place, forest->graph->heap, strings, info->address);
    if (structure->head != NO_NODE)
        describeInside(forest, strings, structure->head, description);
    else
        addWords(description, description->subject, 1);
}

static void describeData(const Forest *forest, Strings *strings, const Structure *structure,
                         Description *description)
{
    Heap *heap = forest->graph->heap;
    Trail trail = trailTo(forest, structure->head);
    description->isCaf = structure->tree->root->caf != 0;
    if (description->isCaf)
        offerPlace(&description->place, heap, strings, structure->tree->root->caf);
    describeHolders(forest, strings, structure, &trail, description);
    description->holderSteps = description->stepCount;
    describeInside(forest, strings, structure->head, description);
    if (trail.frame) {
        Closure stack = forestNode(forest, structure->tree->stack);
        borrowLineNear(&description->place, heap, strings, &stack, trail.frame);
    }
}

Description describePath(const Forest *forest, Strings *strings, const Structure *structure)
{
    Description description = {.contents = contentsOf(forest, strings, structure)};
    if (structure->kind == STRUCTURE_DATA || structure->kind == STRUCTURE_STACK)
        addWords(&description, describeRoot(forest->graph, strings, structure->tree->root), 1);
    if (structure->kind == STRUCTURE_DATA)
        describeData(forest, strings, structure, &description);
    else if (structure->kind == STRUCTURE_STACK)
        describeStack(forest, strings, structure, &description);
    else if (structure->kind == STRUCTURE_THREADS)
        describeThreads(forest, strings, structure, &description);
    else
        describeGathered(forest, strings, structure, &description);
    return description;
}

/* Functions and thunks that are a fair part of a structure were made by the code that adds to it.
 * Among weak pointers, they are the finalizers. */
static void offerMakers(Description *description, const Heap *heap, Strings *strings,
                        const Frequent *types, const Info *commonest)
{
    Place maker = {0};
    uint64_t total = 0;
    for (int i = 0; i < FREQUENT_SLOTS; i++)
        total += types->weights[i];
    for (int i = 0; i < FREQUENT_SLOTS; i++)
        if (types->weights[i] > total / FREQUENT_SLOTS &&
            types->infos[i]->traits & (IS_FUNCTION | IS_THUNK))
            offerPlace(&maker, heap, strings, types->infos[i]->address);
    if (commonest->traits & (IS_FUNCTION | IS_THUNK))
        offerPlace(&maker, heap, strings, commonest->address);
    description->isMakersPlace = preferPlace(&description->place, maker);
}

/* DWARF places a constructor at its declaration, if anywhere. Only an info-table map, which gives a
 * type too, knows where it was built; otherwise the code is searched. */
static Place placeOfMaker(const Heap *heap, Strings *strings, const Info *info)
{
    Place place = stringsPlace(strings, heap, info->address);
    if ((place.location && place.type) || info->traits & (IS_FUNCTION | IS_THUNK))
        return place;
    return stringsKeepPlace(strings, placeOfBuilder(heap->target, heap->memory, info));
}

static void listMakers(Description *description, const Heap *heap, Strings *strings, Frequent types)
{
    frequentDropBelow(&types, LEAST_MADE_WORDS);
    for (const Info *info;
         description->makerCount < MAX_MAKERS && (info = frequentBest(&types, 0));) {
        Place place = placeOfMaker(heap, strings, info);
        bool isNew = place.location && !isInDeclaration(place);
        for (size_t i = 0; isNew && i < description->makerCount; i++)
            isNew = description->makers[i].location != place.location;
        if (isNew)
            description->makers[description->makerCount++] = place;
        for (int i = 0; i < FREQUENT_SLOTS; i++)
            types.infos[i] = types.infos[i] == info ? NULL : types.infos[i];
    }
}

void describeContents(const Heap *heap, Strings *strings, const Structure *structure,
                      Description *description)
{
    const Info *commonest = frequentBest(&structure->types, 0);
    const Info *thunk = frequentBest(&structure->types, IS_THUNK);
    if (thunk && !description->contents.thunkCode) {
        offerPlace(&description->contents.thunkPlace, heap, strings, thunk->address);
        description->contents.thunkCode = thunk->address;
    }
    if (structure->measures.of[MEASURE_BYTES] >= BLOCK_BYTES * 16)
        listMakers(description, heap, strings, structure->types);
    if (commonest && structure->kind == STRUCTURE_DATA)
        description->subject = stringsKeep(strings, commonest->name);
    if (commonest &&
        (structure->kind == STRUCTURE_DATA || structure->kind == STRUCTURE_WEAK_POINTERS))
        offerMakers(description, heap, strings, &structure->types, commonest);
}

static const char *withRepeats(Pool *pool, const char *name, uint64_t repeats)
{
    char digits[32], *at = digits + sizeof digits;
    *--at = '\0';
    for (int written = 0; repeats > 0; repeats /= 10, written++) {
        if (written > 0 && written % 3 == 0)
            *--at = ',';
        *--at = (char)('0' + repeats % 10);
    }
    return poolFormat(pool, "%s x %s", name, at);
}

Path pathOf(const Description *description, Pool *pool)
{
    Path path = {poolAlloc(pool, description->stepCount, sizeof *path.steps), 0};
    for (; path.steps && path.count < description->stepCount; path.count++) {
        const char *name = description->steps[path.count].name;
        uint64_t repeats = description->steps[path.count].repeats;
        path.steps[path.count] = repeats > 1 ? withRepeats(pool, name, repeats) : name;
    }
    return path;
}

static Container containerAt(const Description *description, unsigned step)
{
    const Info *info = description->steps[step].info;
    return info ? containerOf(info) : CONTAINER_NONE;
}

Container keeperOfData(const Description *description)
{
    for (unsigned i = description->stepCount; i-- > 0;)
        if (containerAt(description, i) >= CONTAINER_CAF)
            return containerAt(description, i);
    return description->isCaf ? CONTAINER_CAF : CONTAINER_NONE;
}
