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
    RootPath found = {0};
    uint32_t top = NO_NODE;
    bool done = true;
    for (uint32_t node = nodeOf(forest, cell); done && node != NO_NODE;
         top = node, node = forest->parents[node]) {
        Closure closure = forestNode(forest, node);
        size_t count = found.runs.count;
        if (count > 1 && found.runs.items[count - 1].first.info == closure.info)
            found.runs.items[count - 1] = (PathRun){closure, found.runs.items[count - 1].count + 1};
        else
            done = VECTOR_PUSH(found.runs, (PathRun){closure, 1});
    }
    reverse(found.runs.items, found.runs.count);
    for (size_t i = 0; done && top != NO_NODE && i < forest->trees.count; i++)
        if (forest->trees.items[i].top == top)
            found.root = forest->trees.items[i].root;
    *path = found;
    return done || failNoMemory(error);
}
