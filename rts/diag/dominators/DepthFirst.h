/* The first step of Dominators.c: numbers the nodes in the order of a depth-first search. */
#pragma once

#include "diag/dominators/Dominators.h"

typedef struct DepthFirst {
    const Graph *graph;
    uint32_t count, firstWeak; /* from `firstWeak` on, only weak pointers reach a node */
    const uint32_t *numbers;   /* by rank */
    uint32_t *parents;         /* by number */
    /* By rank: those that may have an edge that is not in the tree. Only one that is met late,
     * after the search has been below the node, can lead down the tree to any effect. */
    uint64_t *sharers, *lateSharers;
} DepthFirst;

/* Fills in the tree's `numbers` and `count`, and leaves each node's parent in its `dominator`. Its
 * other two arrays are the stack. False if memory ran out. */
bool searchDepthFirst(Dominators *tree, DepthFirst *search);
