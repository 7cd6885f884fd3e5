/* The analyses of one Graph hand their arrays by node on to one another. Memory that goes back to
 * the kernel costs page faults to get again, and in a virtual machine the host's faults too. */
#pragma once

#include "diag/graph/Graph.h"

#include <string.h>

/* `*dirtyBytes`: how far the array may hold other things than zeros. */
static inline uint32_t *takeDirtyArray(Graph *graph, size_t *dirtyBytes)
{
    *dirtyBytes = (graph->nodes + 1) * sizeof(uint32_t);
    if (graph->spareCount > 0)
        return graph->spares[--graph->spareCount];
    uint32_t *array = nodeArray(graph->nodes);
    *dirtyBytes = array ? sparePagesFill(array, *dirtyBytes) : 0;
    return array;
}

/* A nodeArray whose entries up to `graph->nodes` may hold anything; or NULL. It may be freed. */
static inline uint32_t *takeArray(Graph *graph)
{
    size_t dirtyBytes;
    return takeDirtyArray(graph, &dirtyBytes);
}

static inline uint32_t *takeZeroedArray(Graph *graph)
{
    size_t dirtyBytes;
    uint32_t *array = takeDirtyArray(graph, &dirtyBytes);
    return array ? memset(array, 0, dirtyBytes) : NULL;
}

/* Frees an array that was taken, or NULL. Its pages may serve the next Graph. */
static inline void freeArray(const Graph *graph, uint32_t *array)
{
    if (array)
        sparePagesKeep(array, graph->nodes * sizeof *array);
    free(array);
}

/* In place of freeing an array that was taken. */
static inline void leaveArray(Graph *graph, uint32_t **array)
{
    if (*array && graph->spareCount < COUNT_OF(graph->spares))
        graph->spares[graph->spareCount++] = *array;
    else
        freeArray(graph, *array);
    *array = NULL;
}

static inline uint64_t spareBytes(const Graph *graph)
{
    return graph->spareCount * graph->nodes * sizeof(uint32_t);
}
