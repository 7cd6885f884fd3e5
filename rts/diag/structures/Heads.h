/* Tells where a structure begins and what it is made of, in a way that holds still while the
 * structure changes. */
#pragma once

#include "diag/graph/Forest.h"

/* Thunks are one family, functions another, arrays a third; constructors go by their module. */
uint64_t familyOf(const Info *info);
/* What a root points at, past the indirections that the next GC removes; NULL if it is static. */
const Info *valueOfRoot(const Graph *graph, const GraphRoot *root);

/* True if a structure begins at this large node; then `family` is set. */
bool beginsStructure(const Forest *forest, uint32_t node, uint64_t *family);

/* True if a long list begins here, and its last tail is a thunk. Any type of one shape will do. */
bool isStream(const Forest *forest, uint32_t head);
