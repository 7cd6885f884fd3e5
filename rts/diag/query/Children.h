/* What an object, or a whole group of objects, retains: its children in the dominator tree, as
 * objects and by type. It needs TABLE_SIZES.
 *
 * A group is given by the types that lead down to it: the Bins among an object's children, then the
 * Sessions among theirs. It takes in the objects of its own type below it, and the other parts of a
 * known container, so that a list or a HashMap is one level, and its elements are the next. */
#pragma once

#include "diag/query/Largest.h"

enum { MAX_GROUP_DEPTH = 100 };

typedef struct TypeGroup {
    const Info *info; /* one of its tables */
    uint64_t objects, retainedBytes;
} TypeGroup;

/* Free it with childrenFree. */
typedef struct Children {
    Ranking ranking;         /* the children; for a group, its own outermost objects */
    VECTOR(TypeGroup) types; /* all the children, largest first */
    uint64_t members;        /* of the group */
    uint64_t retainedBytes;  /* by the object or the group, its own bytes included */
} Children;

/* NO_CELL stands above the roots. `types` has `depth` names as in a census. False if memory ran
 * out. */
bool findChildren(const HeapQueries *queries, Cell cell, const char *const *types, size_t depth,
                  uint64_t limit, Children *children);
void childrenFree(Children *children);
