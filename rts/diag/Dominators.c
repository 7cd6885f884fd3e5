/* A depth-first search, then semidominators, then each immediate dominator as the nearest common
 * ancestor of a node's parent and its semidominator (the Semi-NCA method of Georgiadis and Tarjan).
 * The steps share four arrays of 32 bits a node; the search's stack is gone before the last two
 * come.
 *
 * The usual walk up to the common ancestor is quadratic when a long list shares its elements with
 * another structure. So once the walks have taken a step for every four nodes, the nodes get
 * skew-binary jump pointers, which make a walk logarithmic.
 */
#include "diag/Semidominators.h"

/* Marks a node's number where a Step could hold a field's. */
#define NUMBER 0x80000000u

enum { DEEP = 1024 };

/* Work that waits: the fields of `cell` from `field` on; or, with NUMBER, one edge to `cell`. */
typedef struct Step {
    uint32_t cell, field;
} Step;

typedef struct Searcher {
    Dominators *tree;
    uint64_t *unseen; /* by cell */
    uint64_t *sharers, *lateSharers;
    VECTOR(Step) pending;
    bool failed;
} Searcher;

static inline void postpone(Searcher *searcher, Step step)
{
    if (__builtin_expect(!VECTOR_PUSH(searcher->pending, step), 0))
        searcher->failed = true;
}

static inline uint32_t addNode(Dominators *tree, Cell cell, uint32_t parent)
{
    uint32_t number = tree->count++;
    tree->numbers[graphRank(tree->graph, cell)] = number;
    tree->dominator[number] = parent;
    return number;
}

/* Gathering a node's fields again for each of them would be quadratic. */
static void postponeEach(Searcher *searcher, Cell cell, uint32_t number, const Node *node)
{
    const Graph *graph = searcher->tree->graph;
    bitClaim(searcher->lateSharers, graphRank(graph, cell));
    for (uint64_t field = node->count; field-- > 0;)
        if (graphEdge(graph, node->fields[field], &cell) && bitIsSet(searcher->unseen, cell))
            postpone(searcher, (Step){cell, number | NUMBER});
}

/* Goes down from a node's field for as long as there are new nodes. A leaf is no detour. `from`
 * is the node's number, or 0 to have it looked up if need be. */
static void descend(Searcher *searcher, Cell cell, uint32_t from, uint64_t field)
{
    Dominators *tree = searcher->tree;
    const Graph *graph = tree->graph;
    uint64_t *sharers = field > 0 ? searcher->lateSharers : searcher->sharers;
    Node node = graphRead(graph, cell);
    while (field < node.count) {
        if (__builtin_expect(node.fields == graph->gathered || node.count >= NUMBER, 0)) {
            postponeEach(searcher, cell, from, &(Node){.fields = node.fields, .count = node.count});
            return;
        }
        Cell target;
        Claim claim = graphClaim(graph, searcher->unseen, node.fields[field++], &target);
        if (claim == CLAIM_TAKEN)
            bitClaim(sharers, graphRank(graph, cell));
        if (claim != CLAIM_NEW)
            continue;
        from = from ? from : dominatorsNumber(tree, cell);
        uint32_t number = addNode(tree, target, from);
        if (graphIsCancelled(graph, number)) {
            searcher->failed = true;
            return;
        }
        Node child = graphRead(graph, target);
        if (child.count == 0)
            continue;
        if (field < node.count)
            postpone(searcher, (Step){cell, field});
        cell = target, from = number, node = child, field = 0, sharers = searcher->sharers;
    }
}

/* Only a long way down leaves steps whose nodes have left the cache. */
PREFETCHER lookAhead(const Searcher *searcher)
{
    const Graph *graph = searcher->tree->graph;
    const Step *top = searcher->pending.items + searcher->pending.count;
    Cell far = top[-PREFETCH_STEPS].cell, near = top[-PREFETCH_STEPS / 2].cell;
    graphPrefetch(graph, far);
    __builtin_prefetch(&graph->marks[far / 64]);
    __builtin_prefetch(&graph->ranks[far / 64]);
    graphPrefetchClaims(graph, searcher->unseen, near);
    __builtin_prefetch(&searcher->lateSharers[graphRank(graph, near) / 64]);
}

static void searchFrom(Searcher *searcher, Cell root)
{
    Dominators *tree = searcher->tree;
    postpone(searcher, (Step){root, NUMBER});
    while (searcher->pending.count > 0 && !searcher->failed) {
        Step step = searcher->pending.items[--searcher->pending.count];
        if (searcher->pending.count >= DEEP)
            lookAhead(searcher);
        if (!(step.field & NUMBER))
            descend(searcher, step.cell, 0, step.field);
        else if (bitTake(searcher->unseen, step.cell))
            descend(searcher, step.cell, addNode(tree, step.cell, step.field & ~NUMBER), 0);
    }
}

/* Numbers the nodes, and leaves each one's parent in tree->dominator. */
static bool searchFromRoots(Dominators *tree, DepthFirst *search)
{
    const Graph *graph = tree->graph;
    Searcher searcher = {tree, .sharers = search->sharers, search->lateSharers};
    searcher.unseen = graphUnclaimed(graph);
    searcher.failed = !searcher.unseen;
    search->firstWeak = 1;
    for (size_t i = 0; i < graph->roots.count && !searcher.failed; i++) {
        const GraphRoot *root = &graph->roots.items[i];
        if (root->cell != NO_CELL)
            searchFrom(&searcher, root->cell);
        if (root->kind != ROOT_WEAK)
            search->firstWeak = tree->count;
    }
    search->count = tree->count;
    free(searcher.pending.items);
    free(searcher.unseen);
    return !searcher.failed;
}

/* Each node's parent gives way to its dominator. False if that takes too many steps. */
static bool walkUp(const Dominators *tree, const uint32_t *semis)
{
    uint32_t *dominator = tree->dominator, count = tree->count;
    for (uint32_t node = 1, steps = count / 4; node < count; node++)
        for (; dominator[node] > semis[node]; dominator[node] = dominator[dominator[node]])
            if (steps-- == 0)
                return false;
    return true;
}

/* Finishes that work. Each node's semidominator gives way to its jump pointer. */
static void jumpUp(const Dominators *tree, uint32_t *jump, uint32_t *depth)
{
    uint32_t *dominator = tree->dominator;
    for (uint32_t node = 1, count = tree->count; node < count; node++) {
        uint32_t semi = jump[node], above = dominator[node];
        while (above > semi)
            above = jump[above] > semi ? jump[above] : dominator[above];
        dominator[node] = above;
        depth[node] = depth[above] + 1;
        uint32_t far = jump[above];
        jump[node] = depth[above] - depth[far] == depth[far] - depth[jump[far]] ? jump[far] : above;
    }
}

static void weigh(Dominators *tree)
{
    const Graph *graph = tree->graph;
    BitCursor cursor = bitCursor(graph->marks, heapCells(graph->heap));
    uint32_t rank = 0;
    for (Cell cell; bitNext(&cursor, &cell);) {
        __builtin_prefetch(&tree->cells[tree->numbers[rank + PREFETCH_STEPS]]);
        __builtin_prefetch(&tree->retainedWords[tree->numbers[rank + PREFETCH_STEPS]]);
        uint32_t number = tree->numbers[rank++];
        tree->cells[number] = cell;
        tree->retainedWords[number] = graphRead(graph, cell).weight;
    }
    tree->retainedWords[0] = 0;
    for (uint32_t node = tree->count; node-- > 1;)
        tree->retainedWords[tree->dominator[node]] += tree->retainedWords[node];
}

bool dominatorsOpen(Dominators *tree, Graph *graph, Error *error)
{
    *tree = (Dominators){.graph = graph, .count = 1};
    if (!graphNumber(graph, error))
        return false;
    tree->numbers = nodeArray(graph->nodes);
    tree->dominator = nodeArray(graph->nodes);
    DepthFirst search = {graph, .numbers = tree->numbers, tree->dominator, bitsNew(graph->nodes),
                         bitsNew(graph->nodes)};
    bool done = tree->numbers && tree->dominator && search.sharers && search.lateSharers &&
                searchFromRoots(tree, &search);
    if (done) {
        tree->cells = nodeArray(graph->nodes);
        tree->retainedWords = nodeArray(graph->nodes);
        done = tree->cells && tree->retainedWords &&
               findSemidominators(&search, tree->cells, tree->retainedWords);
    }
    free(search.sharers);
    free(search.lateSharers);
    if (!done || graphIsCancelled(graph, 0))
        return failNoMemory(error);
    if (!walkUp(tree, tree->cells))
        jumpUp(tree, tree->cells, tree->retainedWords);
    weigh(tree);
    return true;
}

void dominatorsClose(Dominators *tree)
{
    free(tree->numbers);
    free(tree->cells);
    free(tree->dominator);
    free(tree->retainedWords);
    *tree = (Dominators){0};
}
