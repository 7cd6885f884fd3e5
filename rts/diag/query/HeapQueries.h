/* One heap, marked, with the tables that queries about it need. Each table is made when a query
 * first asks for it. Together they take about 33 bytes an object. */
#pragma once

#include "diag/dominators/Dominators.h"
#include "diag/query/Referrers.h"
#include "diag/query/ShortestPaths.h"
#include "diag/waste/Waste.h"

typedef enum QueryTable {
    TABLE_PATHS = 1,
    TABLE_WASTE = 2,
    TABLE_SIZES = 4,
    TABLE_LARGEST = 8,
    TABLE_REFERRERS = 16,
    TABLE_STRINGS = 32,
    ALL_TABLES = 63,
} QueryTable;

/* Called as each table is begun. */
typedef void QueryProgress(void *context, const char *step);

typedef struct LargeHolder {
    uint32_t number; /* in the dominator tree */
    uint32_t retainedWords;
    uint32_t restWords; /* those of them that no large child has */
} LargeHolder;

typedef struct HeapQueries {
    Graph graph;
    Strings strings;
    Pool pool;
    QueryProgress *progress; /* may be NULL */
    void *progressContext;
    unsigned made; /* a set of QueryTable */

    ShortestPaths paths;         /* TABLE_PATHS */
    Waste waste;                 /* TABLE_WASTE */
    Dominators tree;             /* TABLE_SIZES */
    uint32_t *cohorts;           /* the same: those of `paths`, by the tree's numbers */
    VECTOR(LargeHolder) largest; /* TABLE_LARGEST: largest first */
    ReferrerFilter referrers;    /* TABLE_REFERRERS */
    uint64_t *stringHeads;       /* TABLE_STRINGS: as findStrings gives them */
    const char **holders;        /* by cohort: see holderOfCohort */
    Table typeNames;             /* see shortTypeName */
} HeapQueries;

/* Marks the heap. The struct must stay where it is, and be closed after a failure too. */
bool queriesOpen(HeapQueries *queries, Heap *heap, bool afterMajorGc, Error *error);
void queriesClose(HeapQueries *queries);

/* Makes those of a set of QueryTable that are not there yet. */
bool queriesNeed(HeapQueries *queries, unsigned tables, Error *error);

/* With TABLE_SIZES: what would be freed with the closure; 0 for NO_CELL. */
uint64_t retainedBytes(const HeapQueries *queries, Cell cell);
/* With TABLE_PATHS. */
RootPath pathToCell(const HeapQueries *queries, Cell cell);
