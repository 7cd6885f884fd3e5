/* For the thunk graph: how deep thunks are nested, and how many a structure reaches. Unlike a
 * structure's own measures, these follow every pointer, and not only the shortest paths. They
 * need Structures that list their nodes.
 *
 * Paths here go through immutable objects only: forcing a thunk does not force what a mutable
 * variable holds. A node's depth is the most thunks on one path from it. Thunks that reach each
 * other in a cycle all count once, so a ring of n thunks has depth n.
 */
#pragma once

#include "diag/structures/Structures.h"

typedef struct ThunkDepths {
    Graph *graph;
    uint32_t *states; /* by rank: the depth plus one, for every node that a thunk reaches */
} ThunkDepths;

/* After a failure too, `depths` must be closed. */
bool thunkDepthsOpen(ThunkDepths *depths, Graph *graph, const Structures *structures, Error *error);
void thunkDepthsClose(ThunkDepths *depths);

/* 0 also for a node that no thunk reaches. */
static inline uint32_t thunkDepth(const ThunkDepths *depths, Cell cell)
{
    uint32_t state = depths->states[graphRank(depths->graph, cell)];
    return state ? state - 1 : 0;
}

/* The thunks reachable from a structure's thunks, or from just those with one info table. False if
 * memory ran out. */
bool countReachableThunks(const ThunkDepths *depths, const Structures *structures, uint32_t owner,
                          const Info *only, uint64_t *count);
