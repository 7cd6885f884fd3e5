/* The census of a -prof build by cost-centre stack, as GHC's -hc takes it. */
#pragma once

#include "diag/Results.h"
#include "diag/graph/Graph.h"

/* Replaces the sample's census. A name is "(7)insert/loop/main", cut to `labelLength` bytes after
 * its number. False only if memory ran out. */
bool takeCostCentreCensus(const Graph *graph, unsigned labelLength, Pool *pool, Sample *sample);
