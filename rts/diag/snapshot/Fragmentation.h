/* Where the mapped memory is that live data does not explain. */
#pragma once

#include "diag/Results.h"
#include "diag/graph/Graph.h"

Fragmentation measureFragmentation(const Graph *graph);

/* A row for each megablock, and the objects that keep nearly empty ones. The figures for the whole
 * run are left to the caller. */
MegablockUse mapMegablocks(const Graph *graph, Pool *pool);
