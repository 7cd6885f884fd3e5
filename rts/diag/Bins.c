#include "diag/Bins.h"

enum { WORDS_PER_BIN = (1 << BIN_SHIFT) / 64 };

bool binsOpen(Bins *bins, const Graph *graph, unsigned nodesPerEdge, TakeEdges *take, void *context)
{
    uint64_t words = bitsWords(heapCells(graph->heap));
    size_t count = (words - 1) / WORDS_PER_BIN + 1;
    uint64_t bytes = (graph->nodes / nodesPerEdge + count * BUNDLE) * sizeof(Edge);
    *bins =
        (Bins){calloc(count, sizeof(Bin)), count, onHugePages(malloc(bytes), bytes), take, context};
    if (!bins->all || !bins->room)
        return false;
    Edge *next = bins->room;
    for (uint64_t i = 0, word = 0; i < count; i++) {
        uint64_t nodes = 0;
        for (; word < words && word / WORDS_PER_BIN == i; word++)
            nodes += __builtin_popcountll(graph->marks[word]);
        bins->all[i] = (Bin){next, next, next + nodes / nodesPerEdge + BUNDLE};
        next = bins->all[i].end;
    }
    return true;
}

void binsClose(Bins *bins)
{
    free(bins->all);
    free(bins->room);
    *bins = (Bins){0};
}

void binsEmptyOne(const Bins *bins, Bin *bin)
{
    for (Edge *edges = bin->first; edges < bin->next;) {
        size_t count = bin->next - edges < BUNDLE ? bin->next - edges : BUNDLE;
        bins->take(bins->context, edges, count);
        edges += count;
    }
    bin->next = bin->first;
}

void binsEmpty(const Bins *bins)
{
    for (size_t i = 0; i < bins->count; i++)
        binsEmptyOne(bins, &bins->all[i]);
}
