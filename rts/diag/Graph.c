#include "diag/Graph.h"

enum { MAX_HOPS = 16 };

const Info vanishedInfo = {.words = 1, .censusName = "INVALID_OBJECT", .name = "INVALID_OBJECT"};

void graphClose(Graph *graph)
{
    free(graph->marks);
    free(graph->blockWords);
    free(graph->byInfo.items);
    free(graph->roots.items);
    free(graph->ranks);
    workStackClose(&graph->work);
    *graph = (Graph){0};
}

bool graphNumber(Graph *graph, Error *error)
{
    if (graph->ranks)
        return true;
    if (heapCells(graph->heap) > MAX_NUMBERED_CELLS)
        return failWith(error, "the heap is larger than 32 GiB");
    uint64_t words = bitsWords(heapCells(graph->heap));
    graph->ranks = calloc(words, sizeof *graph->ranks);
    if (!graph->ranks)
        return failNoMemory(error);
    uint32_t rank = 0;
    for (uint64_t i = 0; i < words; i++) {
        if (graph->marks[i] == 0)
            continue;
        graph->ranks[i] = rank;
        rank += __builtin_popcountll(graph->marks[i]);
    }
    return true;
}

Pointee graphResolveSlowly(const Graph *graph, Addr address, Cell *cell)
{
    Heap *heap = graph->heap;
    BlockUse use = heapUseOf(heap, *cell);
    if (use == USE_NONE)
        return POINTS_AT_NOTHING;
    if (use == USE_COMPACT) {
        bool found = heapCellOf(heap, compactRegionOf(heap, address), cell);
        return found && heapUseOf(heap, *cell) == USE_COMPACT ? POINTS_INTO_HEAP
                                                              : POINTS_AT_NOTHING;
    }
    Addr copy = forwardingAddress(heap, address);
    return !copy || heapCellOf(heap, copy, cell) ? POINTS_INTO_HEAP : POINTS_AT_NOTHING;
}

uint64_t finishedIndirectee(const Graph *graph, const Closure *indirection)
{
    uint64_t indirectee = indirection->words[INDIRECTEE_WORD];
    Closure closure;
    if (indirection->info->type != CT_BLACKHOLE || indirectee & POINTER_TAG_MASK)
        return indirectee;
    if (!closureAt(graph->heap, indirectee, &closure))
        return 0;
    bool pending = closure.info->type == CT_TSO || closure.info->type == CT_BLOCKING_QUEUE;
    return pending ? 0 : indirectee;
}

const uint64_t *selectedField(const Graph *graph, const Closure *selector)
{
    uint64_t pointer = selector->words[SELECTEE_WORD];
    uint32_t field = selector->info->selectorField;
    Closure value;
    for (int hops = 0; hops < MAX_HOPS && closureAt(graph->heap, pointer, &value); hops++) {
        if (value.info->traits & IS_CONSTRUCTOR)
            return field < value.info->pointers ? value.words + 1 + field : NULL;
        if (!(value.info->traits & IS_INDIRECTION))
            break;
        pointer = finishedIndirectee(graph, &value);
    }
    return NULL;
}
