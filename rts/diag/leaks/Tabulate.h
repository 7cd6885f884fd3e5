/* Turns one sample's graph into a SampleTable. */
#pragma once

#include "diag/leaks/History.h"
#include "diag/structures/Describe.h"

/* One description for each structure. */
typedef struct Breakdown {
    Structures structures;
    Unit *units;
    Description *descriptions;
} Breakdown;

/* After a failure too, the Breakdown must be freed. */
bool breakDown(Breakdown *breakdown, Graph *graph, Strings *strings, Error *error);
/* Hands the arrays by node, which only the thunk graph needs, on to the next analysis. */
void breakdownDropNodes(Breakdown *breakdown, Graph *graph);
void breakdownFree(Breakdown *breakdown);

/* Its rows are in the order of the structures, and then comes one for foreign memory if that can be
 * known. Its pool has failed if memory ran out. */
SampleTable tabulate(const Breakdown *breakdown, const Heap *heap, const SampleFacts *facts);
