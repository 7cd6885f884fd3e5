/* How much is live, and of which types, counted as GHC's runtime counts it. */
#pragma once

#include "diag/Results.h"
#include "diag/graph/Graph.h"

/* The bytes of the live nodes in a group. */
uint64_t groupLiveBytes(const Graph *graph, const BlockGroup *group);
uint64_t groupLiveNodes(const Graph *graph, const BlockGroup *group);
/* Whether the runtime's own figures leave a group out. */
bool groupIsUncounted(const Graph *graph, const BlockGroup *group);

/* Leaves one row for each name, largest first, and gives their number. */
size_t sortCensus(CensusRow *rows, size_t count);

/* Fills in liveBytes, objects, invalidClosures and the census. */
void takeCensus(const Graph *graph, Pool *pool, Sample *sample);

/* Fills in `sites`: the same objects by info table, under names such as
 * "THUNK_1_0@Main.bump,Main.hs:12". False only if memory ran out. */
bool takeSiteCensus(const Graph *graph, Pool *pool, Sample *sample);
/* One such name, in `pool` or the Info. */
const char *siteName(const Info *info, const Place *place, Pool *pool);
