/* Depths come from Tarjan's strongly connected components, run with explicit stacks. Searches start
 * from the objects that were charged last, so on a chain or a tree each finds its children
 * finished, and the stacks stay short. */
#include "diag/snapshot/ThunkDepths.h"

#include "diag/graph/SpareArrays.h"

/* A state with this bit is a position on the stack of open nodes. */
#define OPEN 0x80000000u

typedef struct Visit {
    uint32_t position, lowest; /* on the stack of open nodes */
    uint32_t thunks;           /* in its component, so far */
    uint32_t below;            /* the greatest depth that the component leads to */
    size_t firstEdge;
} Visit;

typedef struct Search {
    ThunkDepths *depths;
    VECTOR(Visit) visits;
    VECTOR(uint32_t) open, edges; /* ranks; cells */
    Visit current;
    bool failed;
} Search;

static inline void absorb(Visit *visit, uint32_t state)
{
    if (state & OPEN)
        visit->lowest = (state & ~OPEN) < visit->lowest ? state & ~OPEN : visit->lowest;
    else if (state - 1 > visit->below)
        visit->below = state - 1;
}

static bool isThunk(const Graph *graph, Cell cell, const Info *info)
{
    if (info->type != CT_THUNK_SELECTOR)
        return info->traits & IS_THUNK;
    Closure selector = graphNode(graph, cell);
    return graphIsThunk(graph, &selector);
}

static inline void begin(Search *search, Cell cell, uint32_t rank)
{
    const Graph *graph = search->depths->graph;
    uint32_t *states = search->depths->states, position = search->open.count;
    Node node = graphRead(graph, cell);
    search->current =
        (Visit){position, position, isThunk(graph, cell, node.info), 0, search->edges.count};
    states[rank] = OPEN | position;
    search->failed |= !VECTOR_PUSH(search->open, rank);
    for (uint64_t i = node.info->traits & IS_MUTABLE ? 0 : node.count; i-- > 0;) {
        if (!graphEdge(graph, node.fields[i], &cell))
            continue;
        uint32_t state = states[graphRank(graph, cell)];
        if (state != 0)
            absorb(&search->current, state);
        else
            search->failed |= !VECTOR_PUSH(search->edges, cell);
    }
}

/* Ends the current visit and resumes the one before. False if there is none. */
static inline bool end(Search *search)
{
    Visit done = search->current;
    bool closesComponent = done.lowest == done.position;
    if (closesComponent)
        while (search->open.count > done.position)
            search->depths->states[search->open.items[--search->open.count]] =
                done.thunks + done.below + 1;
    if (search->visits.count == 0)
        return false;
    search->current = search->visits.items[--search->visits.count];
    if (closesComponent) {
        absorb(&search->current, done.thunks + done.below + 1);
    } else {
        absorb(&search->current, OPEN | done.lowest);
        absorb(&search->current, done.below + 1);
        search->current.thunks += done.thunks;
    }
    return true;
}

static void searchFrom(Search *search, Cell cell)
{
    const Graph *graph = search->depths->graph;
    uint32_t *states = search->depths->states, rank = graphRank(graph, cell);
    if (states[rank] != 0)
        return;
    begin(search, cell, rank);
    while (!search->failed) {
        if (search->edges.count == search->current.firstEdge) {
            if (!end(search))
                return;
            continue;
        }
        cell = search->edges.items[--search->edges.count];
        rank = graphRank(graph, cell);
        if (states[rank] != 0)
            absorb(&search->current, states[rank]);
        else if (VECTOR_PUSH(search->visits, search->current))
            begin(search, cell, rank);
        else
            search->failed = true;
    }
}

bool thunkDepthsOpen(ThunkDepths *depths, Graph *graph, const Structures *structures, Error *error)
{
    *depths = (ThunkDepths){graph, takeZeroedArray(graph)};
    if (!graphNumber(graph, error))
        return false;
    Search search = {.depths = depths, .failed = !depths->states};
    for (size_t node = structures->nodes.count; node-- > 0 && !search.failed;)
        if (structures->nodes.items[node].isLazy)
            searchFrom(&search, structures->nodes.items[node].cell);
    free(search.visits.items);
    free(search.open.items);
    free(search.edges.items);
    return !search.failed || failNoMemory(error);
}

/* The thunks that a node reaches, leaving out the nodes that are `seen`. */
static uint64_t countFrom(const ThunkDepths *depths, uint64_t *seen, Cell cell)
{
    Graph *graph = depths->graph;
    uint64_t thunks = 0;
    bitClaim(seen, cell);
    do {
        Node node = graphRead(graph, cell);
        thunks += isThunk(graph, cell, node.info);
        while (node.count-- > 0)
            if (graphEdge(graph, node.fields[node.count], &cell) && thunkDepth(depths, cell) > 0 &&
                bitClaim(seen, cell))
                workPush(&graph->work, cell);
    } while (workPop(&graph->work, &cell));
    return thunks;
}

bool countReachableThunks(const ThunkDepths *depths, const Structures *structures, uint32_t owner,
                          const Info *only, uint64_t *count)
{
    uint64_t *seen = bitsNew(heapCells(depths->graph->heap));
    if (!seen)
        return false;
    *count = 0;
    for (size_t at = 0; at < structures->nodes.count; at++) {
        ChargedNode node = structures->nodes.items[at];
        if (node.owner != owner || !node.isLazy || bitIsSet(seen, node.cell))
            continue;
        const Info *info = graphRead(depths->graph, node.cell).info;
        if ((!only || info == only) && isThunk(depths->graph, node.cell, info))
            *count += countFrom(depths, seen, node.cell);
    }
    free(seen);
    return true;
}

void thunkDepthsClose(ThunkDepths *depths)
{
    leaveArray(depths->graph, &depths->states);
}
