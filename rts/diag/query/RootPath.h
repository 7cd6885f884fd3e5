/* The path from a root to a closure, as the Forest has it. */
#pragma once

#include "diag/graph/Forest.h"

/* Closures with one info table that follow each other. The closure asked about is a run by itself.
 */
typedef struct PathRun {
    Closure first; /* the one nearest to the root */
    uint64_t count;
} PathRun;

/* Free it with free(path.runs.items). */
typedef struct RootPath {
    const GraphRoot *root; /* NULL if there is no path */
    VECTOR(PathRun) runs;  /* from the root down */
} RootPath;

bool queryRootPath(const Forest *forest, Cell cell, RootPath *path, Error *error);
