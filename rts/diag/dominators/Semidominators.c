/* Note [Dominators in bounded memory]
 * A node's semidominator depends on the edges that lead to it, and a heap gives only those that
 * lead away. An edge down the tree can be applied at once. An edge back to an earlier node stands
 * for the path up the tree from its source, and a heavily shared heap has too many of those to
 * store.
 *
 * So the nodes are solved from the last to the first, and each remembers only the latest source of
 * an edge back to it. When another source comes, the old one's path has two parts. The nodes after
 * the new source are solved, and can be accounted for. The rest are on the new source's path too.
 *
 * Path compression destroys the parents. They are rebuilt from the tree's shape, which takes two
 * bits a node.
 */
#include "diag/dominators/Semidominators.h"

#include <string.h>

#define NONE UINT32_MAX

/* Edges lead to random places. They are applied so many at a time, so that the waits for memory
 * overlap. */
enum { EDGE_BATCH = 128 };
/* There is no room for a table from each number to its cell, so one is made for a part at a time.
 */
enum { PARTS = 4 };

typedef struct Edge {
    uint32_t fromRank, from; /* `from` is a number */
    uint32_t to;             /* a cell, until numberTargets makes it a number */
} Edge;

typedef struct Solver {
    DepthFirst search;
    uint32_t *ancestor, *label;
    /* The source of the latest edge back to a node, or 0; once it is solved, its semidominator. */
    uint32_t *latest;
    uint32_t solved;     /* the first node that is */
    uint32_t plainSteps; /* left; from 0 on, paths are compressed and `shape` has the parents */
    uint64_t *shape;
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
 * Node 0 stands for no node. */
static inline bool leadsBack(Edge edge, uint32_t firstWeak)
{
    return (edge.from > edge.to) & (edge.to > 0) &
           ((edge.from < firstWeak) | (edge.to >= firstWeak));
}

/* Turns each edge's `to` from a cell into a number. A pointer that leads to no node gets a spare
 * rank, and so becomes an edge to node 0. */
static void numberTargets(const DepthFirst *search, Edge *edges, size_t count)
{
    const Graph *graph = search->graph;
    const Graph lookUp = {.marks = graph->marks, .ranks = graph->ranks};
    const uint32_t *numbers = search->numbers;
    for (const Edge *edge = edges; edge < edges + count; edge++) {
        prefetchFar(&lookUp.marks[edge->to / 64]);
        prefetchFar(&lookUp.ranks[edge->to / 64]);
    }
    for (Edge *edge = edges; edge < edges + count; edge++) {
        Cell cell = edge->to;
        if (__builtin_expect(bitIsSet(lookUp.marks, cell), 1))
            edge->to = graphRank(&lookUp, cell);
        else
            edge->to = graphSettle(graph, &cell) ? graphRank(graph, cell) : graph->nodes;
        prefetchFar(&numbers[edge->to]);
    }
    for (Edge *edge = edges; edge < edges + count; edge++)
        edge->to = numbers[edge->to];
}

/* Which way an edge leads is hard to guess, so there is no branch
 * on that: an edge back lowers no label. */
static void applyEdgesDown(const Solver *solver, Edge *edges, size_t count)
{
    const DepthFirst search = solver->search;
    uint32_t *label = solver->label;
    numberTargets(&search, edges, count);
    for (const Edge *edge = edges; edge < edges + count; edge++)
        prefetchFar(&label[edge->to]);
    for (const Edge *edge = edges; edge < edges + count; edge++) {
        label[edge->to] = least(label[edge->to], edge->from);
        search.sharers[edge->fromRank / 64] |= (uint64_t)leadsBack(*edge, search.firstWeak)
                                               << edge->fromRank % 64;
    }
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

/* Visits the late sharers in address order. One joins the sharers if an edge of it leads back. */
static bool sweepDown(Solver *solver)
{
    const Graph *graph = solver->search.graph;
    BitCursor ranks = bitCursor(solver->search.lateSharers, graph->nodes);
    RankCursor cells = {graph->marks, graph->marks[0], 0};
    Edge edges[EDGE_BATCH];
    size_t count = 0;
    for (uint64_t rank; bitNext(&ranks, &rank);) {
        uint32_t from = solver->search.numbers[rank];
        Node node = graphRead(graph, cellOfRank(graph, &cells, rank));
        Cell cell;
        for (const uint64_t *field = node.fields; field < node.fields + node.count; field++) {
            if (graphCell(graph, *field, &cell))
                edges[count++] = (Edge){rank, from, cell};
            if (count == EDGE_BATCH) {
                applyEdgesDown(solver, edges, count);
                count = 0;
            }
        }
    }
    applyEdgesDown(solver, edges, count);
    return true;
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

/* Accounts for the nodes after `limit` on the path from the latest source of an edge to `node`. */
static inline void foldLatest(Solver *solver, uint32_t node, uint32_t limit)
{
    if (solver->latest[node] != 0)
        solver->label[node] =
            least(solver->label[node], leastAbove(solver, solver->latest[node], limit));
}

PREFETCHER fetchLatest(const Solver *solver, uint32_t node)
{
    __builtin_prefetch(&solver->ancestor[solver->latest[node]]);
    __builtin_prefetch(&solver->label[solver->latest[node]]);
}

/* The edges of all nodes after `first` must have been applied. */
static inline void solveFrom(Solver *solver, uint32_t first)
{
    for (uint32_t node = solver->solved; node-- > first;) {
        if (node >= PREFETCH_STEPS)
            fetchLatest(solver, node - PREFETCH_STEPS);
        foldLatest(solver, node, node);
        solver->latest[node] = solver->label[node];
    }
    solver->solved = first;
}

/* Sources must come from the last to the first. */
static void applyEdgesBack(Solver *solver, Edge *edges, size_t count)
{
    numberTargets(&solver->search, edges, count);
    Edge *end = edges;
    for (const Edge *edge = edges; edge < edges + count; edge++) {
        __builtin_prefetch(&solver->latest[edge->to]);
        __builtin_prefetch(&solver->label[edge->to]);
        bool back = leadsBack(*edge, solver->search.firstWeak);
        *end = *edge;
        end += back;
    }
    for (const Edge *edge = edges; edge < end; edge++)
        fetchLatest(solver, edge->to);
    for (const Edge *edge = edges; edge < end; edge++) {
        solveFrom(solver, edge->from);
        foldLatest(solver, edge->to, edge->from);
        solver->latest[edge->to] = edge->from;
    }
}

/* Takes the sharers that are numbered from `low` on, and puts their cells in `part`. False if there
 * is none. */
static bool takeSharers(const DepthFirst *search, uint32_t low, uint32_t *part, uint32_t size)
{
    const Graph *graph = search->graph;
    BitCursor ranks = bitCursor(search->sharers, graph->nodes);
    RankCursor cells = {graph->marks, graph->marks[0], 0};
    bool any = false;
    for (uint64_t rank; bitNext(&ranks, &rank);) {
        if (search->numbers[rank] < low)
            continue;
        if (!any)
            memset(part, 0xff, size * sizeof *part);
        any = true;
        bitTake(search->sharers, rank);
        part[search->numbers[rank] - low] = cellOfRank(graph, &cells, rank);
    }
    return any;
}

static bool sweepPart(Solver *solver, uint32_t low, const uint32_t *part, uint32_t size)
{
    const Graph *graph = solver->search.graph;
    Edge edges[EDGE_BATCH];
    size_t count = 0;
    for (uint32_t at = size; at-- > 0;) {
        if (at >= PREFETCH_STEPS && part[at - PREFETCH_STEPS] != NONE)
            graphPrefetch(graph, part[at - PREFETCH_STEPS]);
        if (part[at] == NONE)
            continue;
        Node node = graphReadFetched(graph, part[at]);
        Cell cell;
        for (const uint64_t *field = node.fields; field < node.fields + node.count; field++) {
            if (graphCell(graph, *field, &cell))
                edges[count++] = (Edge){.from = low + at, cell};
            if (count == EDGE_BATCH) {
                applyEdgesBack(solver, edges, count);
                count = 0;
            }
        }
    }
    applyEdgesBack(solver, edges, count);
    return true;
}

static bool sweepBack(Solver *solver)
{
    uint32_t size = solver->search.count / PARTS + 1, *part = nodeArray(size);
    bool going = part != NULL;
    for (uint32_t low = PARTS * size; going && low > 0;) {
        low -= size;
        if (takeSharers(&solver->search, low, part, size))
            going = sweepPart(solver, low, part, size);
    }
    free(part);
    if (going)
        solveFrom(solver, 1);
    return going;
}

bool findSemidominators(const DepthFirst *search, uint32_t *semis, uint32_t *scratch)
{
    Solver solver = {*search, search->parents, scratch, .latest = semis, search->count};
    memset(semis, 0, search->count * sizeof *semis);
    memcpy(scratch, search->parents, search->count * sizeof *scratch);
    applyRoots(&solver);
    solver.plainSteps = search->count / 4 + 1;
    solver.shape = bitsNew(2 * (uint64_t)search->count);
    bool done = solver.shape && sweepDown(&solver) && sweepBack(&solver);
    if (done && solver.plainSteps == 0)
        restoreShape(search, solver.shape);
    free(solver.shape);
    return done;
}
