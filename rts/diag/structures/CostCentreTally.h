/* For a -prof build: the cost-centre stack that allocated the most of each structure. The runtime
 * charges threads and their stacks to itself, so those count under the stack that the thread is in.
 */
#pragma once

#include "diag/structures/Describe.h"

/* Fills in each description's cost centres, after structuresMeasure. False if memory ran out. */
bool tallyCostCentres(const Structures *structures, const Graph *graph, Strings *strings,
                      Description *descriptions);
