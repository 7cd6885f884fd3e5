/* Sorts edges roughly by where they lead, so that what is kept for each cell or rank can be looked
 * up a small part at a time. In a large heap with pointers to random places, each look-up would
 * otherwise miss the cache and the TLB.
 *
 * Each stretch of cells has a bin, whose size is in proportion to its nodes. A bin is handed over
 * when it is full. */
#pragma once

#include "diag/Graph.h"

enum { BIN_SHIFT = 20, BUNDLE = 128 };

typedef struct Edge {
    uint32_t tag, from; /* the caller's own */
    uint32_t to;        /* a cell */
} Edge;

/* Gets at most BUNDLE edges: few enough to fetch ahead for them all. It may change them. */
typedef void TakeEdges(void *context, Edge *edges, size_t count);

typedef struct Bin {
    Edge *first, *next, *end;
} Bin;

typedef struct Bins {
    Bin *all;
    size_t count;
    Edge *room;
    TakeEdges *take;
    void *context;
} Bins;

/* The bins hold one edge for so many nodes. After a failure too, they must be closed. */
bool binsOpen(Bins *bins, const Graph *graph, unsigned nodesPerEdge, TakeEdges *take,
              void *context);
void binsClose(Bins *bins);

void binsEmptyOne(const Bins *bins, Bin *bin);
void binsEmpty(const Bins *bins);

static inline void binsAdd(const Bins *bins, uint32_t tag, uint32_t from, uint32_t to)
{
    Bin *bin = &bins->all[to >> BIN_SHIFT];
    __builtin_prefetch((const char *)bin->next + 96);
    *bin->next++ = (Edge){tag, from, to};
    if (__builtin_expect(bin->next == bin->end, 0))
        binsEmptyOne(bins, bin);
}
