/* Objects ranked by their retained sizes. All of this needs TABLE_SIZES. */
#pragma once

#include "diag/query/HeapQueries.h"

/* Fills queries->largest with the places where memory gathers. Going down the dominator tree
 * through large nodes, those are the containers, the heads of other recursive structures, and the
 * nodes whose small children add up to much. What lies inside a container is not listed again. */
bool findLargest(HeapQueries *queries, Error *error);

/* Free it with free(ranking.first.items). */
typedef struct Ranking {
    VECTOR(uint64_t) first; /* largest first; see rankedCell */
    uint64_t count;         /* of all, listed or not */
    uint64_t limit, least;
    bool failed;
} Ranking;

Cell rankedCell(const HeapQueries *queries, const Ranking *ranking, size_t index);

/* The objects of the info tables that `wanted` has, by Info.id and as long as Graph.byInfo. */
Ranking rankInstances(const HeapQueries *queries, const bool *wanted, uint64_t limit);
/* The children of a node in the dominator tree; for NO_CELL, the nodes that have no dominator. */
Ranking rankRetained(const HeapQueries *queries, Cell cell, uint64_t limit);
