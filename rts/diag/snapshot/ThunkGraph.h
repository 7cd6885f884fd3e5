/* The largest thunk structures as a small graph: closures with one info table fold into one node.
 */
#pragma once

#include "diag/structures/Describe.h"

/* Fills in the report's thunkNodes and thunkEdges, in `pool`, which fails if memory runs out. */
void foldThunkGraph(Graph *graph, const Structures *structures, Strings *strings, Pool *pool,
                    Report *report);
