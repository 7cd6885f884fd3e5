#include "diag/query/ShortestPaths.h"

#include "diag/graph/SpareArrays.h"
#include "diag/structures/HolderWords.h"

#include <wchar.h>

static bool searchFrom(ShortestPaths *paths, uint64_t *unclaimed, bool weak)
{
    const Graph *graph = paths->graph;
    uint32_t *cells = paths->cells, *parents = paths->parents, *cohorts = paths->cohorts;
    uint32_t next = paths->count, count = next;
    for (size_t i = 0; i < graph->roots.count; i++) {
        const GraphRoot *root = &graph->roots.items[i];
        if ((root->kind == ROOT_WEAK) == weak && root->cell != NO_CELL &&
            bitTake(unclaimed, root->cell)) {
            cells[count] = root->cell;
            cohorts[count] = paths->folded.rootExits[i];
            parents[count++] = OF_ROOT | i;
        }
    }
    for (; next < count; next++) {
        if (next + PREFETCH_STEPS < count)
            graphPrefetch(graph, cells[next + PREFETCH_STEPS]);
        Node node = graphReadFetched(graph, cells[next]);
        const Cohort *cohort = foldedArrive(&paths->folded, cohorts[next], &node);
        if (!cohort)
            return false;
        uint32_t firstExit = cohort->firstExit, lastSlot = cohort->lastSlot;
        const Exit *by = &paths->folded.exits.items[cohorts[next]];
        cohorts[next] = by->lastCohort;
        paths->likeParent[next / 64] |= (uint64_t)by->lastIsAlike << next % 64;
        Cell cell;
        for (uint64_t i = 0; i < node.count; i++)
            if (graphClaim(graph, unclaimed, node.fields[i], &cell) == CLAIM_NEW) {
                cells[count] = cell;
                cohorts[count] = firstExit + (i < lastSlot ? i : lastSlot);
                parents[count++] = next;
            }
    }
    paths->count = count;
    return true;
}

bool shortestPathsOpen(ShortestPaths *paths, Graph *graph, Error *error)
{
    *paths = (ShortestPaths){.graph = graph};
    if (!graphNumber(graph, error))
        return false;
    paths->cells = takeArray(graph);
    paths->parents = takeArray(graph);
    paths->cohorts = takeArray(graph);
    paths->likeParent = bitsNew(graph->nodes + 1);
    uint64_t *unclaimed = graphUnclaimed(graph);
    bool done = paths->likeParent && paths->cells && paths->parents && paths->cohorts &&
                unclaimed && foldedOpen(&paths->folded, graph) &&
                searchFrom(paths, unclaimed, false) && searchFrom(paths, unclaimed, true) &&
                foldedFinish(&paths->folded);
    free(unclaimed);
    return done || failNoMemory(error);
}

void shortestPathsClose(ShortestPaths *paths)
{
    free(paths->cells);
    free(paths->parents);
    free(paths->cohorts);
    free(paths->likeParent);
    foldedClose(&paths->folded);
    *paths = (ShortestPaths){0};
}

uint32_t shortestPathsNumber(const ShortestPaths *paths, Cell cell)
{
    _Static_assert(sizeof(wchar_t) == sizeof *paths->cells, "wmemchr is the scan for 32 bits");
    const wchar_t *cells = (const wchar_t *)paths->cells;
    const wchar_t *found = cell == NO_CELL ? NULL : wmemchr(cells, (wchar_t)cell, paths->count);
    return found ? found - cells : paths->count;
}

/* Going up, the runs after the first PATH_END_RUNS go round the second half of an array. */
static size_t placeOfRun(uint64_t run)
{
    return run < PATH_END_RUNS ? run : PATH_END_RUNS + run % PATH_END_RUNS;
}

RootPath rootPathTo(const ShortestPaths *paths, uint32_t number)
{
    RootPath path = {0};
    PathRun upwards[COUNT_OF(path.runs)];
    uint64_t runs = 0, closures = 0;
    if (number >= paths->count)
        return path;
    while (!(number & OF_ROOT)) {
        PathRun run = {.last = paths->cells[number]};
        uint32_t first;
        do {
            first = number;
            run.count++;
            number = paths->parents[number];
        } while (runs > 0 && bitIsSet(paths->likeParent, first));
        run.first = paths->cells[first];
        closures += run.count;
        upwards[placeOfRun(runs++)] = run;
    }
    path.root = &paths->graph->roots.items[number & ~OF_ROOT];
    path.count = runs < COUNT_OF(path.runs) ? runs : COUNT_OF(path.runs);
    for (size_t i = 0; i < path.count; i++) {
        path.runs[i] = upwards[placeOfRun(i < PATH_END_RUNS ? runs - 1 - i : path.count - 1 - i)];
        closures -= path.runs[i].count;
    }
    path.omitted = closures;
    return path;
}

const char *rootPathWords(const Graph *graph, Strings *strings, const RootPath *path)
{
    Cell cells[2 * COUNT_OF(path->runs)];
    size_t count = 0;
    for (size_t i = 0; i < path->count; i++) {
        cells[count++] = path->runs[i].first;
        if (path->runs[i].count > 1)
            cells[count++] = path->runs[i].last;
    }
    return path->root ? holderWords(graph, strings, path->root, cells, count) : "";
}
