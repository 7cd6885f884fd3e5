/* Sums the Savings by their kind and their holder. */
#pragma once

#include "diag/query/ShortestPaths.h"
#include "diag/waste/Savings.h"

enum { MAX_WASTE_ROWS = 1000 };

/* One row stands for the objects in one field of one constructor, within one container. The rows
 * are in `pool`, and their holders in `strings`. */
bool wasteByHolder(const Savings *savings, const ShortestPaths *paths, Strings *strings, Pool *pool,
                   Waste *waste, Error *error);

/* Whether the census leaves room for enough waste to be worth a place in a report. */
bool wasteMayBeLarge(const Graph *graph, uint64_t liveBytes);
/* The largest rows if it is; otherwise none, and then no paths are searched. */
bool findLargeWaste(Graph *graph, uint64_t liveBytes, Strings *strings, Pool *pool, Waste *waste,
                    Error *error);
