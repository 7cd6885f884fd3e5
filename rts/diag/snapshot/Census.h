/* How much is live, and of which types, counted as GHC's runtime counts it. */
#pragma once

#include "diag/Results.h"
#include "diag/graph/Graph.h"

/* The bytes of the live nodes in a group. */
uint64_t groupLiveBytes(const Graph *graph, const BlockGroup *group);

/* Fills in liveBytes, objects, invalidClosures and the census. */
void takeCensus(const Graph *graph, Pool *pool, Sample *sample);
