/* Who holds all the objects of some types. It needs TABLE_PATHS; see Note [Folded paths]. */
#pragma once

#include "diag/query/HeapQueries.h"

/* The path to a cohort's objects, in words: "thread 6 -> Store.byUser -> HashMap -> Session". Equal
 * words give equal pointers. */
const char *holderOfCohort(HeapQueries *queries, uint32_t cohort);

/* Sets what the census leaves out of each cohort. False if memory ran out. */
bool findUncounted(ShortestPaths *paths);

typedef struct HolderRow {
    const char *holder;
    uint64_t objects, bytes;
} HolderRow;

typedef VECTOR(HolderRow) HolderRows;

/* Adds a row for each holder of the cohorts that are `wanted`, largest first. They add up
 * to the census, so byte arrays get a row for the padding of pinned blocks. False if memory ran
 * out. */
bool listHolders(HeapQueries *queries, const bool *wanted, HolderRows *rows);

/* Keeps the wanted cohorts whose holder is `text`; if there are none, those that have it. */
void keepHeldBy(HeapQueries *queries, const char *text, bool *wanted);
