/* What every marking shares: it finds the roots of a Graph as marking goes on. Code keeps static
 * closures, those keep CAFs, and a key that has been reached keeps a weak pointer.
 *
 * It marks nothing. Each root is appended to `graph->roots`, and the caller marks from there. */
#pragma once

#include "diag/graph/Graph.h"

typedef struct RootSearch {
    Graph *graph;
    VECTOR(uint32_t) staticsToScan;
    VECTOR(Addr) weaks; /* those whose key has not been reached */
    unsigned weakRounds;
    bool redirected; /* some pointer was forwarded, or led into a compact region */
    bool failed;
} RootSearch;

/* Opens the Graph with nothing marked, and adds the roots that hold in any case, but for threads.
 * After a failure too, rootSearchFinish must follow. */
bool rootSearchOpen(RootSearch *search, Graph *graph, Heap *heap, bool afterMajorGc,
                    size_t workStack);
/* Orders the roots and completes the Graph. Only closures that decode may be marked by then. */
bool rootSearchFinish(RootSearch *search, Error *error);

/* The cell that a pointer leads to; or NO_CELL, after noting a static closure or a bad pointer. */
Cell rootSearchFollow(RootSearch *search, uint64_t pointer);
/* A VisitSrt, whose context is the RootSearch. */
void rootSearchMeetStatic(void *search, Addr address);
/* For the info table of a live closure. It gets a row in `byInfo`; false if memory ran out. */
bool rootSearchMeetInfo(RootSearch *search, const Info *info);

void rootSearchAdd(RootSearch *search, GraphRoot root, uint64_t pointer);
/* Adds the CAFs that the static closures met so far lead to, by ascending address. */
void rootSearchAddCafs(RootSearch *search);
/* Adds the weak pointers whose keys are marked, with all that they hold. False if there is none,
 * and the next call then begins a new count of rounds. */
bool rootSearchAddWeaks(RootSearch *search);

/* As for the collector, a static closure has always been reached. */
bool isReached(const Graph *graph, uint64_t pointer);
/* Whether a thread waits for something that only another thread can do. */
bool needsWaking(Heap *heap, Addr thread);
