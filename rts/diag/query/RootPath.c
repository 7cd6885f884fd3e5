#include "diag/query/RootPath.h"

static uint32_t nodeOf(const Forest *forest, Cell cell)
{
    for (uint32_t node = 0; node < forest->count; node++)
        if (forest->cells[node] == cell)
            return node;
    return NO_NODE;
}

static void reverse(PathRun *runs, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        PathRun run = runs[i];
        runs[i] = runs[count - 1 - i];
        runs[count - 1 - i] = run;
    }
}

bool queryRootPath(const Forest *forest, Cell cell, RootPath *path, Error *error)
{
    *path = (RootPath){0};
    uint32_t top = NO_NODE;
    for (uint32_t node = nodeOf(forest, cell); node != NO_NODE; node = forest->parents[node]) {
        Closure closure = forestNode(forest, node);
        PathRun *last = path->runs.count > 1 ? &path->runs.items[path->runs.count - 1] : NULL;
        if (last && last->first.info == closure.info)
            *last = (PathRun){closure, last->count + 1};
        else if (!VECTOR_PUSH(path->runs, (PathRun){closure, 1}))
            return failNoMemory(error);
        top = node;
    }
    reverse(path->runs.items, path->runs.count);
    for (size_t i = 0; top != NO_NODE && i < forest->trees.count; i++)
        if (forest->trees.items[i].top == top)
            path->root = forest->trees.items[i].root;
    return true;
}
