#include "diag/query/HeapQueries.h"

#include "diag/Study.h"
#include "diag/graph/SpareArrays.h"
#include "diag/query/Holders.h"
#include "diag/query/Largest.h"
#include "diag/waste/CharLists.h"

bool queriesOpen(HeapQueries *queries, Heap *heap, bool afterMajorGc, Error *error)
{
    *queries = (HeapQueries){0};
    return graphOpen(&queries->graph, heap, afterMajorGc, DEFAULT_WORK_STACK, error);
}

void queriesClose(HeapQueries *queries)
{
    shortestPathsClose(&queries->paths);
    dominatorsClose(&queries->tree);
    referrerFilterClose(&queries->referrers);
    free(queries->cohorts);
    tableFree(&queries->typeNames);
    free(queries->largest.items);
    free(queries->stringHeads);
    graphClose(&queries->graph);
    stringsFree(&queries->strings);
    poolFree(&queries->pool);
    *queries = (HeapQueries){0};
}

static bool makePaths(HeapQueries *queries, Error *error)
{
    shortestPathsClose(&queries->paths);
    return shortestPathsOpen(&queries->paths, &queries->graph, error) &&
           (findUncounted(&queries->paths) || failNoMemory(error));
}

static bool makeStrings(HeapQueries *queries, Error *error)
{
    queries->stringHeads = findStrings(&queries->graph);
    return queries->stringHeads || failNoMemory(error);
}

static bool makeWaste(HeapQueries *queries, Error *error)
{
    Savings savings;
    bool done = savingsOpen(&savings, &queries->graph, queries->stringHeads, error) &&
                wasteByHolder(&savings, &queries->paths, &queries->strings, &queries->pool,
                              &queries->waste, error);
    savingsClose(&savings);
    return done;
}

static bool makeSizes(HeapQueries *queries, Error *error)
{
    Graph *graph = &queries->graph;
    dominatorsClose(&queries->tree);
    if (!dominatorsOpen(&queries->tree, graph, error))
        return false;
    if (!(queries->cohorts = takeZeroedArray(graph)))
        return failNoMemory(error);
    ShortestPaths *paths = &queries->paths;
    for (uint32_t i = 0; i < paths->count; i++)
        queries->cohorts[dominatorsNumber(&queries->tree, paths->cells[i])] = paths->cohorts[i];
    if (queries->made & TABLE_WASTE) { /* nothing else needs them in that order */
        free(paths->cohorts);
        paths->cohorts = NULL;
    }
    return true;
}

static bool makeReferrers(HeapQueries *queries, Error *error)
{
    referrerFilterClose(&queries->referrers);
    return referrerFilterOpen(&queries->referrers, &queries->graph, error);
}

bool queriesNeed(HeapQueries *queries, unsigned tables, Error *error)
{
    /* The search for waste takes memory for a while, so it comes before the largest tables. */
    static const struct {
        QueryTable table, neededBy;
        const char *step;
        bool (*make)(HeapQueries *queries, Error *error);
    } STEPS[] = {
        {TABLE_PATHS, TABLE_WASTE | TABLE_SIZES | TABLE_LARGEST, "paths", makePaths},
        {TABLE_STRINGS, TABLE_WASTE, "strings", makeStrings},
        {TABLE_WASTE, 0, "waste", makeWaste},
        {TABLE_SIZES, TABLE_LARGEST, "retained sizes", makeSizes},
        {TABLE_LARGEST, 0, "largest holders", findLargest},
        {TABLE_REFERRERS, 0, "referrers", makeReferrers},
    };
    for (size_t i = 0; i < COUNT_OF(STEPS); i++) {
        if (!(tables & (STEPS[i].table | STEPS[i].neededBy)) || queries->made & STEPS[i].table)
            continue;
        if (queries->progress)
            queries->progress(queries->progressContext, STEPS[i].step);
        if (!STEPS[i].make(queries, error))
            return false;
        queries->made |= STEPS[i].table;
    }
    return true;
}

uint64_t retainedBytes(const HeapQueries *queries, Cell cell)
{
    const Dominators *tree = &queries->tree;
    return cell == NO_CELL
               ? 0
               : (uint64_t)tree->retainedWords[dominatorsNumber(tree, cell)] * WORD_BYTES;
}

RootPath pathToCell(const HeapQueries *queries, Cell cell)
{
    return rootPathTo(&queries->paths, shortestPathsNumber(&queries->paths, cell));
}
