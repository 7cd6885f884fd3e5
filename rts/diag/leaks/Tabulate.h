/* Turns one sample's graph into a SampleTable. */
#pragma once

#include "diag/leaks/History.h"
#include "diag/structures/Describe.h"

/* Its rows are in the order of the structures, and then comes one for foreign memory if that can be
 * known. Its pool has failed if memory ran out. */
SampleTable tabulate(const Structures *structures, const Graph *graph, const SampleFacts *facts);
