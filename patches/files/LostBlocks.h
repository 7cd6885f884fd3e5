/* The search for block groups that were allocated and are on no list. Both functions need the world
 * stopped, and no collection under way. */
#pragma once

#include "BlockAlloc.h"

/* Gets a lost group's first descriptor, whose `site` says who allocated it. It must neither
 * allocate nor free a group. */
typedef void LostGroupVisitor(const bdescr *group, void *context);

/* Visits the lost groups in address order. It allocates nothing, so it works when memory has run
 * out. */
void findLostGroups(LostGroupVisitor *visit, void *context);

/* A line of debug output for each lost group. */
void traceLostGroups(void);
