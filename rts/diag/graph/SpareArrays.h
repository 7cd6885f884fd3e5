/* The analyses of one Graph hand their arrays by node on to one another. Memory that goes back to
 * the kernel costs page faults to get again, and in a virtual machine the host's faults too. */
#pragma once

#include "diag/graph/Graph.h"

#include <string.h>

/* A nodeArray whose entries up to `graph->nodes` may hold anything; or NULL. It may be freed. */
static inline uint32_t *takeArray(Graph *graph)
{
    return graph->spareCount > 0 ? graph->spares[--graph->spareCount] : nodeArray(graph->nodes);
}

static inline uint32_t *takeZeroedArray(Graph *graph)
{
    if (graph->spareCount == 0)
        return takeArray(graph);
    return memset(takeArray(graph), 0, (graph->nodes + 1) * sizeof(uint32_t));
}

/* In place of freeing an array that was taken. */
static inline void leaveArray(Graph *graph, uint32_t **array)
{
    if (*array && graph->spareCount < COUNT_OF(graph->spares))
        graph->spares[graph->spareCount++] = *array;
    else
        free(*array);
    *array = NULL;
}

static inline uint64_t spareBytes(const Graph *graph)
{
    return graph->spareCount * graph->nodes * sizeof(uint32_t);
}
