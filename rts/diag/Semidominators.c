/* Note [Dominators in bounded memory]
 * A node's semidominator depends on the edges that lead to it, and a heap gives only those that
 * lead away. An edge down the tree can be applied at once. An edge back to an earlier node must
 * wait until all later nodes are done, and a heavily shared heap has several for each node. So
 * those are only counted at first. Then the nodes are taken in batches from the last, and the heap
 * is swept once for each batch, to collect the edges that lead into it.
 *
 * Path compression destroys the parents. They are rebuilt from the tree's shape, which takes two
 * bits a node.
 */
#include "diag/Semidominators.h"

#include "diag/Bins.h"

#include <string.h>

#define NONE UINT32_MAX

/* A batch has room for this many edges to a hundred nodes, or else for a tenth of all the edges. */
enum { ROOM_PERCENT = 42, MOST_BATCHES = 10 };
/* While edges are counted, the bins can have the memory that a batch takes later. */
enum { NODES_PER_EDGE_COUNTED = 8, NODES_PER_EDGE_COLLECTED = 64 };

/* An Edge's `tag` is its source's rank, and its `to` becomes a rank and then a number. */
typedef struct Solver {
    DepthFirst search;
    uint32_t *ancestor, *label;
    /* For a node that waits, its edges from later nodes; in the batch, the end of those among the
     * `sources`; at last, its semidominator. */
    uint32_t *tally;
    uint32_t *sources;
    uint64_t waitingEdges;
    uint32_t plainSteps; /* left; from 0 on, paths are compressed and `shape` has the parents */
    uint64_t *shape;
    uint32_t low, top; /* the batch; `top` is 0 while edges are counted */
} Solver;

static uint32_t least(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

/* For each node, a set bit for each step up from the node before, and then a clear one. */
static void saveShape(const DepthFirst *search, uint64_t *shape)
{
    const uint32_t *parents = search->parents;
    uint64_t bit = 0;
    for (uint32_t node = 1, count = search->count; node < count; node++, bit++) {
        for (uint32_t up = node - 1; up != parents[node]; up = parents[up], bit++)
            shape[bit / 64] |= (uint64_t)1 << bit % 64;
    }
}

static void restoreShape(const DepthFirst *search, const uint64_t *shape)
{
    uint32_t *parents = search->parents;
    uint64_t bit = 0;
    for (uint32_t node = 1, count = search->count; node < count; node++) {
        uint32_t parent = node - 1;
        while (bitIsSet(shape, bit++))
            parent = parents[parent];
        parents[node] = parent;
    }
}

/* The least semidominator on the path from a node up through the nodes after `limit`. The path is
 * compressed: its links are reversed on the way up, and so need no stack on the way down. */
static uint32_t compressAbove(const Solver *solver, uint32_t node, uint32_t limit)
{
    uint32_t *ancestor = solver->ancestor, *label = solver->label, below = NONE;
    while (ancestor[node] > limit) {
        uint32_t above = ancestor[node];
        ancestor[node] = below;
        below = node;
        node = above;
    }
    uint32_t top = ancestor[node], found = label[node];
    while (below != NONE) {
        node = below;
        below = ancestor[node];
        ancestor[node] = top;
        found = label[node] = least(label[node], found);
    }
    return found;
}

/* Plain walks come first: most heaps need so few steps that saving the shape would cost more. */
static uint32_t leastAbove(Solver *solver, uint32_t node, uint32_t limit)
{
    if (solver->plainSteps == 0)
        return compressAbove(solver, node, limit);
    uint32_t found = solver->label[node];
    for (uint32_t at = solver->ancestor[node]; at > limit; at = solver->ancestor[at]) {
        if (--solver->plainSteps == 0) {
            saveShape(&solver->search, solver->shape);
            return compressAbove(solver, node, limit);
        }
        found = least(found, solver->label[at]);
    }
    return found;
}

/* Whether an edge leads back to an earlier node. Weak pointers retain only what nothing else does.
 */
static inline bool leadsBack(Edge edge, uint32_t firstWeak)
{
    return (edge.from > edge.to) & ((edge.from < firstWeak) | (edge.to >= firstWeak));
}

/* Which way an edge leads is hard to guess, so this and its callers do without branches. */
static inline void keepSharer(uint64_t *sharers, uint32_t rank, bool waits)
{
    sharers[rank / 64] |= (uint64_t)waits << rank % 64;
}

static void countEdges(Solver *solver, Edge *edges, size_t count)
{
    const DepthFirst search = solver->search;
    uint32_t *const arrays[] = {solver->label, solver->tally};
    uint64_t waiting = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t to = edges[i].to = search.numbers[edges[i].to];
        __builtin_prefetch(&arrays[edges[i].from > to][to]);
    }
    for (const Edge *edge = edges; edge < edges + count; edge++) {
        bool waits = leadsBack(*edge, search.firstWeak);
        uint32_t *entry = &arrays[waits][edge->to];
        *entry = least(*entry + waits, edge->from | -(uint32_t)waits);
        waiting += waits;
        keepSharer(search.sharers, edge->tag, waits);
    }
    solver->waitingEdges += waiting;
}

/* The edges to the batch's last node need no room, however many they are. */
static void collectEdges(Solver *solver, Edge *edges, size_t all)
{
    const DepthFirst search = solver->search;
    uint32_t *tally = solver->tally, low = solver->low, top = solver->top;
    Edge *end = edges;
    for (const Edge *edge = edges; edge < edges + all; edge++) {
        uint32_t from = edge->from, to = search.numbers[edge->to];
        keepSharer(search.sharers, edge->tag, to < low);
        end->from = from;
        end->to = to;
        end += (to - low <= top - low) & (to < from);
    }
    for (const Edge *edge = edges; edge < end; edge++)
        __builtin_prefetch(&tally[edge->to]);
    for (const Edge *edge = edges; edge < end; edge++) {
        if (!leadsBack(*edge, search.firstWeak))
            continue;
        if (edge->to < top)
            solver->sources[tally[edge->to]++] = edge->from;
        else
            solver->label[top] = least(solver->label[top], leastAbove(solver, edge->from, top));
    }
}

/* A pointer that leads to no node becomes an edge to its own source, which changes nothing. */
static void applyBundle(void *context, Edge *edges, size_t count)
{
    Solver *solver = context;
    const Graph *graph = solver->search.graph;
    const Graph lookUp = {.marks = graph->marks, .ranks = graph->ranks};
    const uint32_t *numbers = solver->search.numbers;
    for (const Edge *edge = edges; edge < edges + count; edge++) {
        __builtin_prefetch(&lookUp.marks[edge->to / 64]);
        __builtin_prefetch(&lookUp.ranks[edge->to / 64]);
    }
    for (Edge *edge = edges; edge < edges + count; edge++) {
        Cell cell = edge->to;
        if (__builtin_expect(bitIsSet(lookUp.marks, cell), 1))
            edge->to = graphRank(&lookUp, cell);
        else
            edge->to = graphSettle(graph, &cell) ? graphRank(graph, cell) : edge->tag;
        __builtin_prefetch(&numbers[edge->to]);
    }
    if (solver->top == 0)
        countEdges(solver, edges, count);
    else
        collectEdges(solver, edges, count);
}

/* Finds the cells of ranks that are asked for in ascending order. */
typedef struct RankCursor {
    const uint64_t *word;
    uint64_t rest;
    uint32_t rank; /* of the lowest bit of `rest` */
} RankCursor;

static Cell cellOfRank(const Graph *graph, RankCursor *cursor, uint32_t rank)
{
    for (uint32_t left; cursor->rank + (left = __builtin_popcountll(cursor->rest)) <= rank;) {
        cursor->rank += left;
        cursor->rest = *++cursor->word;
    }
    for (; cursor->rank < rank; cursor->rank++)
        cursor->rest &= cursor->rest - 1;
    return (Cell)(cursor->word - graph->marks) * 64 + __builtin_ctzll(cursor->rest);
}

/* Visits the sharers' edges in address order. A sharer stays one only if an edge of it must wait.
 */
static bool sweep(Solver *solver, const Bins *bins)
{
    const Graph *graph = solver->search.graph;
    uint64_t *sharers = solver->search.sharers;
    BitCursor ranks = bitCursor(sharers, graph->nodes);
    RankCursor cells = {graph->marks, graph->marks[0], 0};
    for (uint64_t rank, visits = 0; bitNext(&ranks, &rank);) {
        uint32_t from = solver->search.numbers[rank];
        if (graphIsCancelled(graph, visits++))
            return false;
        if (from < solver->low)
            continue;
        sharers[rank / 64] &= ~((uint64_t)1 << rank % 64);
        Node node = graphRead(graph, cellOfRank(graph, &cells, rank));
        Cell cell;
        for (const uint64_t *field = node.fields; field < node.fields + node.count; field++)
            if (graphCell(graph, *field, &cell))
                binsAdd(bins, rank, from, cell);
    }
    binsEmpty(bins);
    return true;
}

static bool countAllEdges(Solver *solver)
{
    Bins bins;
    bool done =
        binsOpen(&bins, solver->search.graph, NODES_PER_EDGE_COUNTED, applyBundle, solver) &&
        sweep(solver, &bins);
    binsClose(&bins);
    return done;
}

/* A weak root is an edge only to what nothing else reaches. */
static void applyRoots(const Solver *solver)
{
    const Graph *graph = solver->search.graph;
    for (size_t i = 0; i < graph->roots.count; i++) {
        const GraphRoot *root = &graph->roots.items[i];
        if (root->cell == NO_CELL)
            continue;
        uint32_t node = solver->search.numbers[graphRank(graph, root->cell)];
        if (root->kind != ROOT_WEAK || node >= solver->search.firstWeak)
            solver->label[node] = 0;
    }
}

/* Takes in as many nodes below `top` as have room for their edges, and gives the number of those.
 */
static uint32_t planBatch(Solver *solver, uint64_t room)
{
    uint32_t *tally = solver->tally, low = solver->top, used = 0;
    while (low > 1 && used + (uint64_t)tally[low - 1] <= room) {
        uint32_t edges = tally[--low];
        tally[low] = used;
        used += edges;
    }
    solver->low = low;
    return used;
}

static void solveBatch(Solver *solver, uint32_t edges)
{
    uint32_t *tally = solver->tally, *label = solver->label, at = 0;
    tally[solver->top] = label[solver->top];
    for (uint32_t node = solver->top, low = solver->low; node-- > low;) {
        for (uint32_t end = tally[node]; at < end; at++) {
            uint32_t ahead = solver->sources[least(at + PREFETCH_STEPS, edges - 1)];
            __builtin_prefetch(&solver->ancestor[ahead]);
            __builtin_prefetch(&label[ahead]);
            label[node] = least(label[node], leastAbove(solver, solver->sources[at], node));
        }
        tally[node] = label[node];
    }
}

static bool solveInBatches(Solver *solver)
{
    uint64_t room = (uint64_t)solver->search.count * ROOM_PERCENT / 100, all = solver->waitingEdges;
    room = all < room ? all : all / MOST_BATCHES > room ? all / MOST_BATCHES : room;
    solver->sources = nodeArray(room);
    Bins bins;
    bool done =
        binsOpen(&bins, solver->search.graph, NODES_PER_EDGE_COLLECTED, applyBundle, solver) &&
        solver->sources;
    for (solver->top = solver->search.count - 1; done && solver->top > 0;
         solver->top = solver->low - 1) {
        uint32_t edges = planBatch(solver, room);
        done = sweep(solver, &bins);
        if (done)
            solveBatch(solver, edges);
    }
    binsClose(&bins);
    free(solver->sources);
    return done;
}

bool findSemidominators(const DepthFirst *search, uint32_t *semis, uint32_t *scratch)
{
    Solver solver = {*search, search->parents, scratch, .tally = semis};
    memcpy(scratch, search->parents, search->count * sizeof *scratch);
    applyRoots(&solver);
    solver.plainSteps = search->count / 4 + 1;
    solver.shape = bitsNew(2 * (uint64_t)search->count);
    bool done = solver.shape && countAllEdges(&solver) && solveInBatches(&solver);
    if (done && solver.plainSteps == 0)
        restoreShape(search, solver.shape);
    free(solver.shape);
    return done;
}
