/* The dominator tree, folded small enough to show: siblings of one name merge, and a type that
 * recurs folds into its first appearance. */
#pragma once

#include "diag/Results.h"
#include "diag/Strings.h"
#include "diag/dominators/Dominators.h"

/* Fills in the report's dominators, in `pool`. Uses up the tree's `numbers`. */
void foldDominators(Dominators *tree, Strings *strings, Pool *pool, Report *report);
