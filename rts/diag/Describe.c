#include "diag/Describe.h"

#include "diag/Doubling.h"
#include "diag/Family.h"
#include "diag/Whereabouts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    INNER_STEPS = 5, /* distinct types shown inside a structure... */
    INNER_SEARCHED = 10,
    LONG_RUN = 32, /* ...unless a later one repeats this often */
    MANY_FRAMES = 100,
    FIELDS_NUMBERED = 64,
    MAX_LABEL = 48,
};

static void addStep(Description *description, const char *name, uint64_t repeats)
{
    unsigned count = description->stepCount;
    if (count > 0 && description->steps[count - 1].name == name) {
        description->steps[count - 1].repeats += repeats;
    } else if (count < MAX_PATH_STEPS) {
        description->steps[count].name = name;
        description->steps[description->stepCount++].repeats = repeats;
    }
}

static void threadName(const Graph *graph, const GraphRoot *root, char *name, size_t size)
{
    Closure tso = graphNode(graph, root->cell), label;
    Thread thread = tso.info->type == CT_TSO ? threadOf(graph->heap, &tso) : (Thread){0};
    char text[MAX_LABEL + 1] = "";
    if (thread.label && closureAt(graph->heap, thread.label, &label) &&
        label.info->type == CT_ARR_WORDS)
        memoryRead(graph->heap->memory, label.address + 2 * (Addr)WORD_BYTES, text,
                   label.words[1] < MAX_LABEL ? label.words[1] : MAX_LABEL);
    snprintf(name, size, text[0] ? "thread %" PRIu64 " (%s)" : "thread %" PRIu64, thread.id, text);
}

const char *describeRoot(const Graph *graph, Strings *strings, const GraphRoot *root)
{
    char name[256];
    Place place;
    switch (root->kind) {
    case ROOT_THREAD:
        threadName(graph, root, name, sizeof name);
        break;
    case ROOT_STABLE_POINTER:
        snprintf(name, sizeof name, "stable pointer %" PRIu32, root->index);
        break;
    case ROOT_CAF:
        place = stringsPlace(strings, graph->heap, root->caf);
        snprintf(name, sizeof name, place.name && !place.nameIsGuess ? "CAF %s" : "CAF",
                 place.name);
        break;
    case ROOT_WEAK:
        return stringsKeep(strings, "weak pointer");
    case ROOT_REGISTER:
        return stringsKeep(strings, "a running thread");
    default:
        return stringsKeep(strings, "the runtime");
    }
    return stringsKeep(strings, name);
}

typedef struct MVarSearch {
    Heap *heap;
    bool found;
} MVarSearch;

/* An empty MVar has the same end marker for its value as for its empty queue. */
static void seekEmptyMVar(void *context, const uint64_t *fields, uint64_t count)
{
    MVarSearch *search = context;
    Closure mvar;
    for (uint64_t i = 0; i < count; i++)
        search->found |= closureAt(search->heap, fields[i], &mvar) &&
                         (mvar.info->type == CT_MVAR_CLEAN || mvar.info->type == CT_MVAR_DIRTY) &&
                         mvar.size > MVAR_VALUE_WORD &&
                         mvar.words[MVAR_VALUE_WORD] == mvar.words[MVAR_HEAD_WORD];
}

/* While modifyMVar runs, the MVar is empty, and its value is held beside it by a frame or by the
 * handler that would put it back. */
static bool holdsEmptyMVar(Heap *heap, const Closure *holder)
{
    MVarSearch search = {heap, false};
    if (holder->info->traits & IS_FRAME)
        framePointers(heap, holder, seekEmptyMVar, &search);
    else if (holder->info->traits & IS_FUNCTION)
        closurePointers(heap, holder, seekEmptyMVar, NULL, &search);
    return search.found;
}

/* The value may also be on top of the stack, saved for a GC, with the MVar in the next frame. */
static bool topHoldsEmptyMVar(const Forest *forest, const Tree *tree, const Closure *holder)
{
    Heap *heap = forest->graph->heap;
    Closure stack = forestNode(forest, tree->stack), top, next;
    Frames frames;
    return framesOf(heap, &stack, &frames) && nextFrame(heap, &frames, &top) &&
           top.address == holder->address && nextFrame(heap, &frames, &next) &&
           holdsEmptyMVar(heap, &next);
}

static void anchorAtCell(Structure *structure, const char *name, Quality quality)
{
    structure->anchor = hashText(0, name, strlen(name));
    structure->description.quality = quality;
}

/* Which of its parent's first fields points at a node, from 1. It is 0 where that does not last:
 * for a stack's slots, and for indirections. */
static uint64_t fieldTo(const Forest *forest, uint32_t node)
{
    uint32_t parent = forest->parents[node];
    const Info *info = parent == NO_NODE ? NULL : forestNode(forest, parent).info;
    if (!info || info->type == CT_STACK || info->traits & IS_INDIRECTION)
        return 0;
    Node holder = graphRead(forest->graph, forest->cells[parent]);
    Cell cell;
    for (uint64_t i = 0; i < holder.count && i < FIELDS_NUMBERED; i++)
        if (graphEdge(forest->graph, holder.fields[i], &cell) && cell == forest->cells[node])
            return i + 1;
    return 0;
}

static bool isWorkload(const Info *info)
{
    return strstr(info->censusName, ":Control.Reaper.") && strcmp(info->name, "Workload") == 0;
}

static bool isArray(const Forest *forest, uint32_t node)
{
    return node != 0 && forestNode(forest, node).info->traits & IS_ARRAY;
}

/* Returns the frame that the path leaves a stack by, or NULL. */
static const Closure *describeHolders(const Forest *forest, Strings *strings, Structure *structure)
{
    Heap *heap = forest->graph->heap;
    Description *description = &structure->description;
    uint32_t chain[MAX_HEAD_DEPTH + 1];
    size_t length = 0;
    for (uint32_t node = structure->head; node != NO_NODE && length < COUNT_OF(chain);
         node = forest->parents[node])
        chain[length++] = node;
    bool besideEmptyMVar = false;
    const Closure *holdingFrame = NULL;
    while (length-- > 0) {
        Closure node = forestNode(forest, chain[length]);
        const Closure *frame = forestFrameHolding(forest, chain[length]);
        if (frame) {
            holdingFrame = frame;
            offerPlace(&description->place, heap, strings, frame->info->address);
            besideEmptyMVar =
                holdsEmptyMVar(heap, frame) || topHoldsEmptyMVar(forest, structure->tree, frame);
        }
        if (node.info->traits & IS_CELL)
            anchorAtCell(structure, node.info->name, QUALITY_LASTING);
        uint64_t field = fieldTo(forest, chain[length]);
        structure->route = field > 0 ? hashMix(structure->route, field) : structure->route;
        description->isSwept |= isWorkload(node.info);
        if (length == 0 || node.info->traits & IS_INDIRECTION || node.info->type == CT_TSO)
            continue;
        if (node.info->traits & (IS_FUNCTION | IS_THUNK) && !structure->tree->root->caf)
            offerPlace(&description->place, heap, strings, node.info->address);
        besideEmptyMVar |= holdsEmptyMVar(heap, &node);
        /* The far end of a long path says more than its middle. */
        if (description->stepCount < 3 || length + INNER_STEPS + 5 < MAX_PATH_STEPS)
            addStep(description, stringsKeep(strings, node.info->name), 1);
        else
            addStep(description, stringsKeep(strings, "more closures"), 1);
    }
    if (besideEmptyMVar && description->quality == QUALITY_PASSING) {
        addStep(description, stringsKeep(strings, "MVAR (probably: it is taken just now)"), 1);
        anchorAtCell(structure, "MVAR", QUALITY_GUESSED);
    }
    return holdingFrame;
}

typedef struct InnerStep {
    const Info *info;
    uint64_t repeats;
    uint32_t link; /* one of its nodes that follows its like, or 0 */
} InnerStep;

/* See Note [Borrowed lines]. describeContents keeps the line if that thunk is the commonest. */
static void describeLink(const Forest *forest, Strings *strings, const InnerStep *steps,
                         Description *description)
{
    const InnerStep *chain = NULL;
    for (const InnerStep *step = steps; step < steps + INNER_SEARCHED; step++)
        if (step->link && step->info->traits & IS_THUNK &&
            (!chain || step->repeats > chain->repeats))
            chain = step;
    if (!chain)
        return;
    Closure thunk = forestNode(forest, chain->link);
    description->thunkCode = thunk.info->address;
    borrowLine(&description->thunkPlace, forest->graph->heap, strings, &thunk);
}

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
            steps[at].link = node;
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
    for (unsigned i = 0; i < count; i++)
        addStep(description, stringsKeep(strings, steps[i].info->name), steps[i].repeats);
    describeLink(forest, strings, steps, description);
}

static void describeStack(const Forest *forest, Strings *strings, Structure *structure)
{
    Description *description = &structure->description;
    const Info *frame = structure->tree->commonestFrame;
    addStep(description, stringsKeep(strings, "STACK"), 1);
    if (!frame)
        return;
    offerPlace(&description->place, forest->graph->heap, strings, frame->address);
    const char *type = stringsKeep(strings, frame->name);
    const Place *place = &description->place;
    description->subject = place->name && !place->nameIsGuess ? place->name : type;
    addStep(description, type, structure->tree->likeFrames);
    Closure stack = forestNode(forest, structure->tree->stack);
    borrowLineOfRecursion(&description->place, forest->graph->heap, strings, &stack, frame);
}

/* What one thread of a crowd is made of: its own frames, or the data that they hold. */
static void describeMember(const Forest *forest, Strings *strings, const Tree *member,
                           Description *description)
{
    uint32_t held = forest->heavy[member->stack];
    if (member->frames >= MANY_FRAMES && member->commonestFrame &&
        member->stackWords > forest->words[member->top] / 2)
        addStep(description, stringsKeep(strings, member->commonestFrame->name),
                member->likeFrames);
    else if (held && forestNode(forest, held).info->type != CT_STACK)
        describeInside(forest, strings, held, description);
}

static void describeThreads(const Forest *forest, Strings *strings, Structure *structure)
{
    Description *description = &structure->description;
    const Tree *tree = structure->tree;
    addStep(description, stringsKeep(strings, "TSO"), structure->measures.of[MEASURE_MEMBERS]);
    addStep(description, stringsKeep(strings, "STACK"), 1);
    description->subject = stringsKeep(strings, threadWaitName(tree->thread.state));
    description->holderSteps = description->stepCount;
    if (structure->typical)
        describeMember(forest, strings, structure->typical, description);
    if (tree->stack == NO_NODE)
        return;
    Closure stack = forestNode(forest, tree->stack);
    description->place = placeOfThread(forest->graph->heap, strings, &stack);
}

static void describeGathered(const Forest *forest, Strings *strings, Structure *structure)
{
    static const char *const names[] = {
        [ROOT_THREAD] = "unreachable TSO", [ROOT_STABLE_POINTER] = "stable pointer",
        [ROOT_CAF] = "small CAF",          [ROOT_WEAK] = "weak pointer",
        [ROOT_RUNTIME] = "the runtime",    [ROOT_REGISTER] = "a running thread"};
    Description *description = &structure->description;
    const GraphRoot *root = structure->tree->root;
    bool counted = root->kind == ROOT_STABLE_POINTER || root->kind == ROOT_THREAD;
    addStep(description, stringsKeep(strings, names[root->kind]),
            counted ? structure->measures.of[MEASURE_MEMBERS] : 1);
    if (root->kind != ROOT_STABLE_POINTER)
        return;
    const Info *info = valueOfRoot(forest->graph, root);
    description->subject = stringsKeep(strings, info ? info->name : "static closure");
    if (info && info->traits & (IS_FUNCTION | IS_THUNK))
        offerPlace(&description->place, forest->graph->heap, strings, info->address);
    if (structure->head != NO_NODE)
        describeInside(forest, strings, structure->head, description);
    else
        addStep(description, description->subject, 1);
}

void describePath(const Forest *forest, Strings *strings, Structure *structure)
{
    Description *description = &structure->description;
    const GraphRoot *root = structure->tree->root;
    if (structure->kind == STRUCTURE_THREADS) {
        describeThreads(forest, strings, structure);
        return;
    }
    if (structure->kind != STRUCTURE_DATA && structure->kind != STRUCTURE_STACK) {
        describeGathered(forest, strings, structure);
        return;
    }
    addStep(description, describeRoot(forest->graph, strings, root), 1);
    description->isDoomed = root->doomed;
    structure->anchor = hashMix(root->kind, root->caf);
    if (structure->kind == STRUCTURE_STACK) {
        describeStack(forest, strings, structure);
        return;
    }
    if (root->caf) {
        offerPlace(&description->place, forest->graph->heap, strings, root->caf);
        description->quality = QUALITY_LASTING;
    }
    const Closure *frame = describeHolders(forest, strings, structure);
    description->holderSteps = description->stepCount;
    structure->contents = probeBuffer(forest, structure->head);
    description->isTable =
        isArray(forest, structure->head) || isArray(forest, forest->heavy[structure->head]);
    describeInside(forest, strings, structure->head, description);
    if (frame) {
        Closure stack = forestNode(forest, structure->tree->stack);
        borrowLineNear(&description->place, forest->graph->heap, strings, &stack, frame);
    }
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

void describeContents(const Heap *heap, Strings *strings, Structure *structure)
{
    Description *description = &structure->description;
    const Info *commonest = frequentBest(&structure->types, 0);
    const Info *thunk = frequentBest(&structure->types, IS_THUNK);
    if (thunk) {
        if (thunk->address != description->thunkCode)
            description->thunkPlace = (Place){0};
        offerPlace(&description->thunkPlace, heap, strings, thunk->address);
        description->thunkCode = thunk->address;
    }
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
