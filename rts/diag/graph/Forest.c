#include "diag/graph/Forest.h"

#include "diag/graph/BreadthFirst.h"
#include "diag/graph/SpareArrays.h"

enum { MIN_LARGE_BYTES = 16384, MAX_LARGE_SUBTREES = 2048 };

typedef struct Slot {
    Cell cell;
    Closure frame;
} Slot;

typedef struct Planter {
    BreadthFirst search;
    Closure frame;
    VECTOR(Slot) slots;
    VECTOR(Cell) chunks;
} Planter;

static void claimSlot(Planter *planter, const Slot *slot, uint32_t stack)
{
    Forest *forest = planter->search.forest;
    if (planter->search.failed || !bitIsSet(planter->search.unclaimed, slot->cell))
        return;
    uint32_t node = forest->count;
    if (breadthFirstFrom(&planter->search, slot->cell, stack) >= forest->largeWords)
        planter->search.failed |= !VECTOR_PUSH(forest->origins, (SlotOrigin){node, slot->frame});
}

static void collectSlots(void *context, const uint64_t *fields, uint64_t count)
{
    Planter *planter = context;
    Cell cell;
    for (uint64_t i = 0; i < count; i++)
        if (graphEdge(planter->search.forest->graph, fields[i], &cell) &&
            bitIsSet(planter->search.unclaimed, cell))
            planter->search.failed |= !VECTOR_PUSH(planter->slots, (Slot){cell, planter->frame});
}

typedef struct FrameCounts {
    uint64_t all, byType[CT_COUNT];
    Frequent frequent; /* without the update frames */
} FrameCounts;

/* Lists a chunk's unclaimed slots, youngest first, and returns the next chunk or 0. `counts` may be
 * NULL. */
static Addr readChunk(Planter *planter, Cell chunk, FrameCounts *counts)
{
    Graph *graph = planter->search.forest->graph;
    Closure stack = graphNode(graph, chunk), *frame = &planter->frame;
    Frames frames;
    planter->slots.count = 0;
    if (!framesOf(graph->heap, &stack, &frames))
        return 0;
    while (nextFrame(graph->heap, &frames, frame)) {
        if (olderChunk(frame))
            return olderChunk(frame);
        if (!framePointers(graph->heap, frame, collectSlots, planter))
            break;
        if (!counts)
            continue;
        counts->all++;
        counts->byType[frame->info->type]++;
        if (frame->info->type != CT_UPDATE_FRAME)
            frequentAdd(&counts->frequent, frame->info, 1);
    }
    return 0;
}

static void claimStack(Planter *planter, Tree *tree)
{
    Forest *forest = planter->search.forest;
    FrameCounts counts = {0};
    Cell cell;
    planter->chunks.count = 0;
    for (Addr chunk = tree->thread.stack; graphEdge(forest->graph, chunk, &cell) &&
                                          graphNode(forest->graph, cell).info->type == CT_STACK &&
                                          bitTake(planter->search.unclaimed, cell);) {
        bool first = tree->stack == NO_NODE;
        uint32_t node =
            breadthFirstAddAlone(&planter->search, cell, first ? tree->top : tree->stack);
        tree->stack = first ? node : tree->stack;
        tree->stackWords += forest->words[node];
        planter->search.failed |= !VECTOR_PUSH(planter->chunks, cell);
        chunk = readChunk(planter, cell, &counts);
        for (size_t i = planter->slots.count; i-- > 0;)
            if (graphNode(forest->graph, planter->slots.items[i].cell).info->traits & IS_CELL)
                claimSlot(planter, &planter->slots.items[i], tree->stack);
    }
    for (size_t chunk = planter->chunks.count; chunk-- > 0;) {
        readChunk(planter, planter->chunks.items[chunk], NULL);
        for (size_t i = planter->slots.count; i-- > 0;)
            claimSlot(planter, &planter->slots.items[i], tree->stack);
    }
    tree->frames = counts.all;
    tree->updateFrames = counts.byType[CT_UPDATE_FRAME];
    tree->commonestFrame = frequentBest(&counts.frequent, 0);
    tree->likeFrames = tree->commonestFrame ? counts.byType[tree->commonestFrame->type] : 0;
}

static void plantThread(Planter *planter, Tree *tree)
{
    tree->top = breadthFirstAddAlone(&planter->search, tree->root->cell, NO_NODE);
    claimStack(planter, tree);
    breadthFirstBelow(&planter->search, tree->top);
}

static void plant(Planter *planter, Tree *tree)
{
    Cell cell = tree->root->cell;
    if (tree->thread.stack) {
        plantThread(planter, tree);
    } else if (cell != NO_CELL && bitIsSet(planter->search.unclaimed, cell)) {
        tree->top = planter->search.forest->count;
        breadthFirstFrom(&planter->search, cell, NO_NODE);
    }
}

static int byLastingness(const void *left, const void *right)
{
    static const int order[] = {[ROOT_CAF] = 0,      [ROOT_STABLE_POINTER] = 1, [ROOT_THREAD] = 2,
                                [ROOT_REGISTER] = 3, [ROOT_RUNTIME] = 4,        [ROOT_WEAK] = 5};
    const Tree *a = left, *b = right;
    if (a->root->kind != b->root->kind)
        return COMPARE(order[a->root->kind], order[b->root->kind]);
    if (a->root->doomed != b->root->doomed)
        return COMPARE(a->root->doomed, b->root->doomed);
    if (a->thread.id != b->thread.id)
        return COMPARE(a->thread.id, b->thread.id);
    return a->root->caf != b->root->caf ? COMPARE(a->root->caf, b->root->caf)
                                        : COMPARE(a->root, b->root);
}

static void listTrees(Planter *planter)
{
    Forest *forest = planter->search.forest;
    const Graph *graph = forest->graph;
    for (size_t i = 0; i < graph->roots.count; i++) {
        Tree tree = {.root = &graph->roots.items[i], .top = NO_NODE, .stack = NO_NODE};
        if (tree.root->kind == ROOT_THREAD) {
            Closure tso = graphNode(graph, tree.root->cell);
            if (tso.info->type == CT_TSO && tso.words[TSO_STACK_WORD] &&
                breadthFirstSetThreadApart(&planter->search, tree.root->cell))
                tree.thread = threadOf(graph->heap, &tso);
        }
        planter->search.failed |= !VECTOR_PUSH(forest->trees, tree);
    }
    sortArray(forest->trees.items, forest->trees.count, sizeof(Tree), byLastingness);
}

static void weighSubtrees(Forest *forest)
{
    for (uint32_t node = forest->count; node-- > 0;) {
        uint32_t parent = forest->parents[node];
        if (parent == NO_NODE)
            continue;
        forest->words[parent] += forest->words[node];
        if (!forest->heavy[parent] || forest->words[node] > forest->words[forest->heavy[parent]])
            forest->heavy[parent] = node;
    }
}

static uint32_t largeWordsOf(const Graph *graph)
{
    uint64_t words = 0;
    for (size_t i = 0; i < graph->byInfo.count; i++)
        words += graph->byInfo.items[i].words;
    words /= MAX_LARGE_SUBTREES;
    return words > MIN_LARGE_BYTES / WORD_BYTES ? words : MIN_LARGE_BYTES / WORD_BYTES;
}

static void chooseKinds(Forest *forest)
{
    const Graph *graph = forest->graph;
    uint64_t most[FOREST_KINDS] = {UINT64_MAX};
    for (size_t id = 0; id < graph->byInfo.count; id++) {
        const Info *info = graph->heap->target->infos.byId.items[id];
        uint64_t objects = graph->byInfo.items[id].objects;
        if (info->words != 0 && objects > most[kindFor(info)]) {
            most[kindFor(info)] = objects;
            forest->common[kindFor(info)] = info;
        }
    }
}

bool forestOpen(Forest *forest, Graph *graph, Error *error)
{
    *forest = (Forest){.graph = graph, .largeWords = largeWordsOf(graph)};
    if (!graphNumber(graph, error))
        return false;
    forest->cells = takeArray(graph);
    forest->parents = takeArray(graph);
    forest->words = takeArray(graph);
    forest->heavy = takeZeroedArray(graph);
    forest->sharers = bitsNew(graph->nodes);
    forest->kinds = onHugePages(calloc(graph->nodes + SPARE_NODES, 1), graph->nodes);
    Planter planter = {0};
    bool done = false;
    if (forest->cells && forest->parents && forest->words && forest->heavy && forest->sharers &&
        forest->kinds && breadthFirstOpen(&planter.search, forest)) {
        chooseKinds(forest);
        listTrees(&planter);
        for (size_t i = 0; i < forest->trees.count && !planter.search.failed; i++)
            plant(&planter, &forest->trees.items[i]);
        done = !planter.search.failed && !graphIsCancelled(graph, 0);
    }
    breadthFirstClose(&planter.search);
    free(planter.slots.items);
    free(planter.chunks.items);
    if (done)
        weighSubtrees(forest);
    return done || failNoMemory(error);
}

void forestClose(Forest *forest)
{
    free(forest->cells);
    free(forest->parents);
    free(forest->words);
    free(forest->heavy);
    free(forest->sharers);
    free(forest->kinds);
    free(forest->trees.items);
    free(forest->origins.items);
    free(forest->threadHolders.items);
    *forest = (Forest){0};
}

const Closure *forestFrameHolding(const Forest *forest, uint32_t node)
{
    for (size_t i = 0; i < forest->origins.count; i++)
        if (forest->origins.items[i].node == node)
            return &forest->origins.items[i].frame;
    return NULL;
}
