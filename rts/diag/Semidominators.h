/* The middle step of Dominators.c: from a depth-first tree to each node's semidominator. */
#pragma once

#include "diag/Dominators.h"

typedef struct DepthFirst {
    const Graph *graph;
    uint32_t count, firstWeak; /* from `firstWeak` on, only weak pointers reach a node */
    const uint32_t *numbers;   /* by rank */
    uint32_t *parents;         /* by number */
    /* By rank: those that may have an edge that is not in the tree. Only one that is met late,
     * after the search has been below the node, can lead down the tree to any effect. */
    uint64_t *sharers, *lateSharers;
} DepthFirst;

/* `semis` and `scratch` have an entry for each node. Uses up the sharers, and leaves the parents as
 * they were. False if memory ran out, or the graph was cancelled. */
bool findSemidominators(const DepthFirst *search, uint32_t *semis, uint32_t *scratch);
