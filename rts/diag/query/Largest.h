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

/* For rankingOffer. */
void rankingAdd(Ranking *ranking, uint64_t key);

/* Of two nodes that retain as much, the earlier ranks higher. */
static inline void rankingOffer(Ranking *ranking, const Dominators *tree, uint32_t number)
{
    uint64_t key = (uint64_t)tree->retainedWords[number] << 32 | (uint32_t)~number;
    ranking->count++;
    if (key > ranking->least)
        rankingAdd(ranking, key);
}

/* After the last offer. */
void rankingTrim(Ranking *ranking);

/* The objects of the cohorts that are `wanted`. */
Ranking rankInstances(const HeapQueries *queries, const bool *wanted, uint64_t limit);
