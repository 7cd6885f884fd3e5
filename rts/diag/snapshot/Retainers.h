/* Retainer sets. Retainers are roots, threads and stacks, thunks, and mutable objects. An object's
 * set holds the names of the retainers that reach it with no other retainer between. */
#pragma once

#include "diag/Results.h"
#include "diag/Strings.h"
#include "diag/graph/Graph.h"

/* Lives for a run, so that a set keeps its number. Zeroed, apart from `strings`, it is new. */
typedef struct RetainerProfiler {
    Strings *strings;
    unsigned setLimit;
    Table reportedIds; /* from a hash of the members */
} RetainerProfiler;

/* Fills in sample->retainers. The result does not depend on the size of the work stack. */
bool profileRetainers(RetainerProfiler *profiler, Graph *graph, Pool *pool, Sample *sample,
                      Error *error);
void retainerProfilerFree(RetainerProfiler *profiler);
