/* The largest thunk structures as a small graph: closures with one info table fold into one node.
 */
#pragma once

#include "diag/Thunks.h"

/* Fills in the report's thunkNodes and thunkEdges, in `pool`. */
void foldThunkGraph(const ThunkDepths *depths, const Structures *structures, Strings *strings,
                    Pool *pool, Report *report);
