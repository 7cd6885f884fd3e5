/* The shortest path from a root to every node, by one breadth-first search from all the roots.
 * Weak pointers lead only to what nothing else reaches. It keeps 12 bytes a node. */
#pragma once

#include "diag/Strings.h"
#include "diag/query/FoldedPaths.h"

/* In place of a parent: the node is a root's own, and the other bits are that root's index. */
#define OF_ROOT 0x80000000u

/* Nodes are numbered in the order of the search, so a parent comes before its children. */
typedef struct ShortestPaths {
    Graph *graph;
    uint32_t count;
    uint32_t *cells, *parents;
    uint32_t *cohorts;    /* in `folded`; until a node is searched, the exit that leads to it */
    uint64_t *likeParent; /* a bit for each node; so a long run is walked without the heap */
    FoldedPaths folded;
} ShortestPaths;

/* After a failure too, the ShortestPaths must be closed. */
bool shortestPathsOpen(ShortestPaths *paths, Graph *graph, Error *error);
void shortestPathsClose(ShortestPaths *paths);

/* A cell's number, or `count` if it is no node. It takes a scan of `cells` up to there. */
uint32_t shortestPathsNumber(const ShortestPaths *paths, Cell cell);

/* Closures of one constructor or code that follow each other. */
typedef struct PathRun {
    Cell first, last; /* `first` is nearest to the root */
    uint64_t count;
} PathRun;

enum { PATH_END_RUNS = 32 };

/* The last run is the node that was asked about, alone. */
typedef struct RootPath {
    const GraphRoot *root; /* NULL if there is no path */
    PathRun runs[2 * PATH_END_RUNS];
    size_t count;
    uint64_t omitted; /* closures between the first PATH_END_RUNS runs and the others */
} RootPath;

RootPath rootPathTo(const ShortestPaths *paths, uint32_t number);
/* As holderWords; "" if there is no path. */
const char *rootPathWords(const Graph *graph, Strings *strings, const RootPath *path);
