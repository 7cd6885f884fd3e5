/* The exact dominator tree of a Graph: a node's retained size is what would be freed with it.
 *
 * Nodes are numbered from 1 in depth-first order, and 0 stands above the roots. Weak pointers
 * retain only what nothing else reaches.
 */
#pragma once

#include "diag/graph/Graph.h"

typedef struct Dominators {
    Graph *graph;
    uint32_t count;                              /* node 0 included */
    uint32_t *numbers;                           /* by rank */
    uint32_t *cells, *dominator, *retainedWords; /* by number; dominator[n] < n */
} Dominators;

/* After a failure too, the Dominators must be closed. */
bool dominatorsOpen(Dominators *tree, Graph *graph, Error *error);
void dominatorsClose(Dominators *tree);

static inline uint32_t dominatorsNumber(const Dominators *tree, Cell cell)
{
    return tree->numbers[graphRank(tree->graph, cell)];
}
