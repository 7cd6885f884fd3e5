#include "diag/structures/Describe.h"

#include "diag/structures/HolderWords.h"
#include "diag/structures/Libraries.h"
#include "diag/structures/Lines.h"
#include "heap/CostCentres.h"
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

static void describeHolders(const Graph *graph, Strings *strings, const Structure *structure,
                            Description *description)
{
    const Trail *trail = &structure->trail;
    if (trail->frame.info) {
        offerPlace(&description->place, graph->heap, strings, trail->frame.info->address);
        addWords(description, stringsKeep(strings, "STACK"), 1);
    }
    for (size_t i = 0; i + 1 < trail->count; i++) {
        const Info *info = trail->steps[i].info;
        if (trail->steps[i].isPassing)
            continue;
        if (info->traits & (IS_FUNCTION | IS_THUNK) && !description->isCaf)
            offerPlace(&description->place, graph->heap, strings, info->address);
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

/* For a repetition that goes on beyond the spine, from what the structure has in all. */
static uint64_t wholeRepeats(const Structure *structure, InnerStep step)
{
    const uint64_t *of = structure->measures.of;
    uint64_t objects = 0, most = step.info->traits & IS_THUNK ? of[MEASURE_DEPTH] : UINT64_MAX;
    for (size_t i = 0; i < FREQUENT_SLOTS && structure->types.infos[i]; i++)
        if (strcmp(structure->types.infos[i]->name, step.info->name) == 0)
            objects += structure->typeObjects[i];
    if (step.info->known == KNOWN_CONS && of[MEASURE_ENTRIES] > step.repeats)
        most = of[MEASURE_ENTRIES];
    objects = objects < most ? objects : most;
    objects /= structure->kind == STRUCTURE_DATA || step.info->traits & IS_THUNK
                   ? 1
                   : of[MEASURE_ROOTS] ?: 1;
    return objects > step.repeats ? objects : step.repeats;
}

/* Counts each type on the spine where it first appears. */
static void describeInside(const Graph *graph, Strings *strings, const Structure *structure,
                           Description *description)
{
    const Spine *spine = &structure->spine;
    InnerStep steps[INNER_SEARCHED] = {0};
    unsigned count = 0;
    for (size_t i = 0; i < spine->count; i++) {
        Closure node = graphNode(graph, spine->cells[i]);
        unsigned at = 0;
        while (at < count && strcmp(steps[at].info->name, node.info->name) != 0)
            at++;
        if (at == INNER_SEARCHED)
            break;
        if (node.info->type == CT_STACK || node.info->traits & IS_INDIRECTION ||
            graphPassesTo(graph, &node))
            continue;
        if (at == count)
            steps[count++].info = node.info;
        steps[at].repeats++;
    }
    for (unsigned i = 0; spine->cutAt && i < count; i++)
        if (steps[i].repeats >= spine->cutAt / INNER_SEARCHED)
            steps[i].repeats = wholeRepeats(structure, steps[i]);
    while (count > INNER_STEPS && steps[count - 1].repeats < LONG_RUN)
        count--;
    /* The entry in a queue of waiting threads says nothing. */
    count -= count > 1 && steps[count - 1].info->type == CT_PRIM;
    for (unsigned i = 0; i < count; i++)
        addStep(description, strings, steps[i].info, steps[i].repeats);
}

static void describeStack(Heap *heap, Strings *strings, const Origin *thread,
                          Description *description)
{
    const Info *frame = thread->commonestFrame;
    addWords(description, stringsKeep(strings, "STACK"), 1);
    if (!frame)
        return;
    offerPlace(&description->place, heap, strings, frame->address);
    const char *type = stringsKeep(strings, frame->name);
    const Place *place = &description->place;
    description->subject = place->name && !place->nameIsGuess ? place->name : type;
    addStep(description, strings, frame, thread->likeFrames);
}

/* One thread of a crowd shows what they are made of: their own frames, or the data in those. */
static void describeThreads(const Graph *graph, Strings *strings, const Structure *structure,
                            Description *description)
{
    const Origin *member = &structure->typical;
    const Thread *newest = &structure->trail.origin.thread;
    Closure stack;
    addWords(description, stringsKeep(strings, "TSO"), structure->measures.of[MEASURE_ROOTS]);
    addWords(description, stringsKeep(strings, "STACK"), 1);
    description->subject = stringsKeep(strings, threadWaitName(newest->state));
    description->holderSteps = description->stepCount;
    if (member->frames >= MANY_FRAMES && member->commonestFrame) {
        addStep(description, strings, member->commonestFrame, member->likeFrames);
    } else {
        describeInside(graph, strings, structure, description);
    }
    if (closureAt(graph->heap, member->thread.stack ?: newest->stack, &stack))
        description->place = placeOfThread(graph->heap, strings, &stack);
}

static void describeGathered(const Graph *graph, Strings *strings, const Structure *structure,
                             Description *description)
{
    static const char *const names[] = {
        [ROOT_THREAD] = "unreachable TSO", [ROOT_STABLE_POINTER] = "stable pointer",
        [ROOT_CAF] = "small CAF",          [ROOT_WEAK] = "weak pointer",
        [ROOT_RUNTIME] = "the runtime",    [ROOT_REGISTER] = "a running thread"};
    const GraphRoot *root = &structure->trail.origin.root;
    bool counted = root->kind == ROOT_STABLE_POINTER || root->kind == ROOT_THREAD;
    addWords(description, stringsKeep(strings, names[root->kind]),
             counted ? structure->measures.of[MEASURE_ROOTS] : 1);
    if (root->kind != ROOT_STABLE_POINTER)
        return;
    Closure value;
    bool isStatic = root->cell == NO_CELL ||
                    graphValue(graph, heapAddressOf(graph->heap, root->cell), &value) == NO_CELL;
    description->subject = stringsKeep(strings, isStatic ? "static closure" : value.info->name);
    if (!isStatic && value.info->traits & (IS_FUNCTION | IS_THUNK))
        offerPlace(&description->place, graph->heap, strings, value.info->address);
    if (isStatic)
        addWords(description, description->subject, 1);
    else
        describeInside(graph, strings, structure, description);
}

static void describeData(const Graph *graph, Strings *strings, const Structure *structure,
                         Description *description)
{
    const Trail *trail = &structure->trail;
    Closure stack;
    description->isCaf = trail->origin.root.caf != 0;
    if (description->isCaf)
        offerPlace(&description->place, graph->heap, strings, trail->origin.root.caf);
    describeHolders(graph, strings, structure, description);
    description->holderSteps = description->stepCount;
    describeInside(graph, strings, structure, description);
    if (trail->frame.info && closureAt(graph->heap, trail->origin.thread.stack, &stack))
        borrowLineNear(&description->place, graph->heap, strings, &stack, &trail->frame);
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
    Place place = stringsKeepPlace(strings, placeOfCode(heap->target, heap->memory, info->address));
    if ((place.location && place.type) || info->traits & (IS_FUNCTION | IS_THUNK))
        return place;
    return stringsKeepPlace(strings, placeOfBuilder(heap->target, heap->memory, info));
}

static void listMakers(Description *description, const Heap *heap, Strings *strings, Frequent types)
{
    for (int i = 0; i < FREQUENT_SLOTS; i++)
        types.infos[i] = types.weights[i] < LEAST_MADE_WORDS ? NULL : types.infos[i];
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

static void describeTypes(const Heap *heap, Strings *strings, const Structure *structure,
                          Description *description)
{
    const Info *commonest = frequentBest(&structure->types, 0);
    if (structure->measures.of[MEASURE_BYTES] >= BLOCK_BYTES * 16)
        listMakers(description, heap, strings, structure->types);
    if (commonest && structure->kind == STRUCTURE_DATA)
        description->subject = stringsKeep(strings, commonest->name);
    if (commonest &&
        (structure->kind == STRUCTURE_DATA || structure->kind == STRUCTURE_WEAK_POINTERS))
        offerMakers(description, heap, strings, &structure->types, commonest);
}

/* Every stack ends in MAIN, which is left out unless it is all there is. */
static void describeCostCentres(const Heap *heap, Strings *strings, const Structure *structure,
                                Description *description)
{
    CostCentre centre;
    size_t *count = &description->costCentreCount;
    for (Addr stack = structure->costCentreStack;
         *count < MAX_COST_CENTRES && costCentreOf(heap->memory, stack, &centre) &&
         (centre.stack.parent || *count == 0);
         stack = centre.stack.parent)
        description->costCentres[(*count)++] = stringsCostCentre(strings, heap, &centre);
    description->costCentreShare = (double)structure->costCentreWords * WORD_BYTES /
                                   (double)structure->measures.of[MEASURE_BYTES];
}

Description describeStructure(const Graph *graph, Strings *strings, const Structure *structure)
{
    Description description = {.contents = contentsOf(graph, strings, structure)};
    const Origin *origin = &structure->trail.origin;
    if (structure->kind == STRUCTURE_DATA || structure->kind == STRUCTURE_STACK)
        addWords(&description, describeRoot(graph, strings, &origin->root), 1);
    if (structure->kind == STRUCTURE_DATA)
        describeData(graph, strings, structure, &description);
    else if (structure->kind == STRUCTURE_STACK)
        describeStack(graph->heap, strings, origin, &description);
    else if (structure->kind == STRUCTURE_THREADS)
        describeThreads(graph, strings, structure, &description);
    else
        describeGathered(graph, strings, structure, &description);
    describeTypes(graph->heap, strings, structure, &description);
    if (structure->costCentreWords > 0)
        describeCostCentres(graph->heap, strings, structure, &description);
    return description;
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
