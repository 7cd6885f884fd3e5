#include "diag/Forest.h"

#include "diag/Spares.h"

enum { MIN_LARGE_BYTES = 16384, MAX_LARGE_SUBTREES = 2048 };

typedef struct Slot {
    Cell cell;
    Closure frame;
} Slot;

typedef struct Planter {
    Forest *forest;
    uint64_t *unclaimed; /* unfinished threads are claimed from the start: each is a root */
    uint64_t *threads, *nearThreads; /* by cell, and by block: that one stays in the cache */
    uint32_t expanded;               /* the nodes before this one have claimed their children */
    Closure frame;
    VECTOR(Slot) slots;
    VECTOR(Cell) chunks;
    bool failed;
} Planter;

static inline uint32_t append(Forest *forest, Cell cell, uint32_t parent)
{
    forest->cells[forest->count] = cell;
    forest->parents[forest->count] = parent;
    return forest->count++;
}

static inline void noteSharing(Planter *planter, uint32_t parent, Cell cell)
{
    Forest *forest = planter->forest;
    bitClaim(forest->sharers, parent);
    if (bitIsSet(planter->nearThreads, blockOf(cell)) && bitIsSet(planter->threads, cell))
        planter->failed |= !VECTOR_PUSH(forest->threadHolders, parent);
}

/* Takes and returns the forest's count, to keep it in a register. */
static inline __attribute__((always_inline)) uint32_t
claimFields(Planter *planter, Forest *forest, uint32_t count, uint32_t parent, const Node *node)
{
    for (const uint64_t *field = node->fields; field < node->fields + node->count; field++) {
        Cell cell;
        Claim claim = graphClaim(forest->graph, planter->unclaimed, *field, &cell);
        if (claim == CLAIM_NEW) {
            forest->cells[count] = cell;
            forest->parents[count++] = parent;
        } else if (claim == CLAIM_TAKEN) {
            noteSharing(planter, parent, cell);
        }
    }
    return count;
}

static inline uint8_t kindFor(const Info *info)
{
    return info->id % FOREST_KINDS;
}

/* Expands the nodes that wait, and all that they claim. Returns their weight. */
static uint64_t flood(Planter *planter)
{
    Forest *forest = planter->forest;
    uint64_t total = 0;
    uint32_t count = forest->count;
    for (uint32_t at = planter->expanded; at < count; at++) {
        if (graphIsCancelled(forest->graph, at)) {
            planter->failed = true;
            break;
        }
        bool fetching = count - at > 2 * PREFETCH_STEPS;
        if (fetching) {
            graphPrefetch(forest->graph, forest->cells[at + 2 * PREFETCH_STEPS]);
            if (forest->sharers[at / 64 - (at >= 64)] != 0)
                graphPrefetchClaims(forest->graph, planter->unclaimed,
                                    forest->cells[at + PREFETCH_STEPS / 2]);
        }
        Node node;
        if (!fetching || !graphPeek(forest->graph, forest->cells[at], &node))
            node = graphRead(forest->graph, forest->cells[at]);
        total += forest->words[at] = node.weight;
        uint8_t kind = kindFor(node.info);
        if (forest->common[kind] == node.info && node.weight == node.info->words)
            forest->kinds[at] = kind;
        count = claimFields(planter, forest, count, at, &node);
    }
    planter->expanded = forest->count = count;
    return total;
}

/* Adds a node whose children the caller claims. */
static uint32_t appendUnexpanded(Planter *planter, Cell cell, uint32_t parent)
{
    Forest *forest = planter->forest;
    uint32_t node = append(forest, cell, parent);
    forest->words[node] = forestNode(forest, node).size;
    planter->expanded = forest->count;
    return node;
}

static void claimSlot(Planter *planter, const Slot *slot, uint32_t stack)
{
    Forest *forest = planter->forest;
    if (planter->failed || !bitTake(planter->unclaimed, slot->cell))
        return;
    uint32_t node = append(forest, slot->cell, stack);
    if (flood(planter) >= forest->largeWords)
        planter->failed |= !VECTOR_PUSH(forest->origins, (SlotOrigin){node, slot->frame});
}

static void collectSlots(void *context, const uint64_t *fields, uint64_t count)
{
    Planter *planter = context;
    Cell cell;
    for (uint64_t i = 0; i < count; i++)
        if (graphEdge(planter->forest->graph, fields[i], &cell) &&
            bitIsSet(planter->unclaimed, cell))
            planter->failed |= !VECTOR_PUSH(planter->slots, (Slot){cell, planter->frame});
}

/* Lists a chunk's unclaimed slots, youngest first, and returns the next chunk or 0. With a tree,
 * also counts the frames. */
static Addr readChunk(Planter *planter, Cell chunk, Tree *tree, Frequent *frequent)
{
    Graph *graph = planter->forest->graph;
    Closure stack = graphNode(graph, chunk), *frame = &planter->frame;
    Frames frames;
    planter->slots.count = 0;
    if (!framesOf(graph->heap, &stack, &frames))
        return 0;
    while (nextFrame(graph->heap, &frames, frame)) {
        if (frame->info->type == CT_UNDERFLOW_FRAME && frame->size > 1)
            return frame->words[1];
        if (!framePointers(graph->heap, frame, collectSlots, planter))
            break;
        if (!tree)
            continue;
        tree->frames++;
        if (frame->info->type == CT_UPDATE_FRAME)
            tree->updateFrames++;
        else
            frequentAdd(frequent, frame->info, 1);
    }
    return 0;
}

static void claimStack(Planter *planter, Tree *tree)
{
    Forest *forest = planter->forest;
    Frequent frequent = {0};
    Cell cell;
    planter->chunks.count = 0;
    for (Addr chunk = tree->thread.stack; graphEdge(forest->graph, chunk, &cell) &&
                                          graphNode(forest->graph, cell).info->type == CT_STACK &&
                                          bitTake(planter->unclaimed, cell);) {
        bool first = tree->stack == NO_NODE;
        uint32_t node = appendUnexpanded(planter, cell, first ? tree->top : tree->stack);
        tree->stack = first ? node : tree->stack;
        tree->stackWords += forest->words[node];
        planter->failed |= !VECTOR_PUSH(planter->chunks, cell);
        chunk = readChunk(planter, cell, tree, &frequent);
        for (size_t i = planter->slots.count; i-- > 0;)
            if (graphNode(forest->graph, planter->slots.items[i].cell).info->traits & IS_CELL)
                claimSlot(planter, &planter->slots.items[i], tree->stack);
    }
    for (size_t chunk = planter->chunks.count; chunk-- > 0;) {
        readChunk(planter, planter->chunks.items[chunk], NULL, NULL);
        for (size_t i = planter->slots.count; i-- > 0;)
            claimSlot(planter, &planter->slots.items[i], tree->stack);
    }
    tree->commonestFrame = frequentBest(&frequent, 0);
}

static void plantThread(Planter *planter, Tree *tree)
{
    Forest *forest = planter->forest;
    tree->top = appendUnexpanded(planter, tree->root->cell, NO_NODE);
    claimStack(planter, tree);
    Node tso = graphRead(forest->graph, tree->root->cell);
    forest->count = claimFields(planter, forest, forest->count, tree->top, &tso);
    flood(planter);
}

static void plant(Planter *planter, Tree *tree)
{
    Cell cell = tree->root->cell;
    if (tree->thread.stack) {
        plantThread(planter, tree);
    } else if (cell != NO_CELL && bitTake(planter->unclaimed, cell)) {
        tree->top = append(planter->forest, cell, NO_NODE);
        flood(planter);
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
    Forest *forest = planter->forest;
    const Graph *graph = forest->graph;
    for (size_t i = 0; i < graph->roots.count; i++) {
        Tree tree = {.root = &graph->roots.items[i], .top = NO_NODE, .stack = NO_NODE};
        if (tree.root->kind == ROOT_THREAD) {
            Closure tso = graphNode(graph, tree.root->cell);
            if (tso.info->type == CT_TSO && tso.words[TSO_STACK_WORD] &&
                bitTake(planter->unclaimed, tree.root->cell)) {
                tree.thread = threadOf(graph->heap, &tso);
                bitClaim(planter->threads, tree.root->cell);
                bitClaim(planter->nearThreads, blockOf(tree.root->cell));
            }
        }
        planter->failed |= !VECTOR_PUSH(forest->trees, tree);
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
    Planter planter = {.forest = forest};
    planter.unclaimed = graphUnclaimed(graph);
    planter.threads = bitsNew(heapCells(graph->heap));
    planter.nearThreads = bitsNew(blockOf(heapCells(graph->heap)));
    planter.failed = !forest->cells || !forest->parents || !forest->words || !forest->heavy ||
                     !forest->sharers || !forest->kinds || !planter.unclaimed || !planter.threads ||
                     !planter.nearThreads;
    if (!planter.failed) {
        chooseKinds(forest);
        listTrees(&planter);
        for (size_t i = 0; i < forest->trees.count && !planter.failed; i++)
            plant(&planter, &forest->trees.items[i]);
    }
    planter.failed |= graphIsCancelled(graph, 0);
    free(planter.unclaimed);
    free(planter.threads);
    free(planter.nearThreads);
    free(planter.slots.items);
    free(planter.chunks.items);
    if (!planter.failed)
        weighSubtrees(forest);
    return !planter.failed || failNoMemory(error);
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
