#include "diag/graph/Graph.h"

#include "diag/graph/SpareArrays.h"

#include <string.h>

enum { MAX_HOPS = 16 };

const Info vanishedInfo = {
    .words = 1, .wholeWords = 1, .censusName = "INVALID_OBJECT", .name = "INVALID_OBJECT"};

void graphClose(Graph *graph)
{
    free(graph->marks);
    free(graph->blockWords);
    free(graph->byInfo.items);
    free(graph->roots.items);
    free(graph->ranks);
    free(graph->gathered);
    free(graph->plain);
    while (graph->spareCount > 0)
        freeArray(graph, graph->spares[--graph->spareCount]);
    workStackClose(&graph->work);
    *graph = (Graph){0};
}

size_t stretchEnd(Heap *heap, size_t first)
{
    const Addr *megablocks = heap->megablocks.items;
    Addr limit = memoryRunEnd(heap->memory, megablocks[first]);
    size_t end = first + 1;
    while (end < heap->megablocks.count &&
           megablocks[end] == megablocks[end - 1] + MEGABLOCK_BYTES && megablocks[end] < limit)
        end++;
    return end;
}

bool graphNumber(Graph *graph, Error *error)
{
    if (graph->ranks)
        return true;
    if (heapCells(graph->heap) > MAX_NUMBERED_CELLS)
        return failWith(error, "the heap is larger than 32 GiB");
    uint64_t words = bitsWords(heapCells(graph->heap));
    graph->ranks = denseArray(heapCells(graph->heap), sizeof *graph->ranks);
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

uint64_t *graphUnclaimed(const Graph *graph)
{
    uint64_t cells = heapCells(graph->heap), *bits = denseArray(cells, sizeof *bits);
    for (uint64_t i = 0, words = bitsWords(cells); bits && i < words; i++)
        if (graph->marks[i] != 0)
            bits[i] = graph->marks[i];
    return bits;
}

Pointee graphResolve(const Graph *graph, uint64_t pointer, Cell *cell)
{
    Heap *heap = graph->heap;
    Addr address = untagged(pointer);
    if (!heapCellOf(heap, address, cell))
        return POINTS_OUTSIDE;
    BlockUse use = heapUseOf(heap, *cell);
    if (use == USE_NONE)
        return POINTS_AT_NOTHING;
    if (use == USE_COMPACT) {
        bool found = heapCellOf(heap, compactRegionOf(heap, address), cell);
        return found && heapUseOf(heap, *cell) == USE_COMPACT ? POINTS_INTO_HEAP
                                                              : POINTS_AT_NOTHING;
    }
    Addr copy = heap->collecting ? forwardingAddress(heap, address) : 0;
    return !copy || heapCellOf(heap, copy, cell) ? POINTS_INTO_HEAP : POINTS_AT_NOTHING;
}

Cell graphTarget(const Graph *graph, uint64_t pointer)
{
    Cell cell;
    bool found = graphResolve(graph, pointer, &cell) == POINTS_INTO_HEAP;
    return found && bitIsSet(graph->marks, cell) ? cell : NO_CELL;
}

Closure graphNode(const Graph *graph, Cell cell)
{
    Closure closure;
    Addr address = heapAddressOf(graph->heap, cell);
    if (!closureInCell(graph->heap, address, cell, &closure))
        closure = (Closure){address, &vanishedInfo, &vanishedInfo.address, 1};
    return closure;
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

/* The field that a selector thunk will select, if that is known already; or NULL. */
static const uint64_t *selectedField(const Graph *graph, const Closure *selector)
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

uint64_t graphPassesTo(const Graph *graph, const Closure *node)
{
    if (node->info->traits & IS_INDIRECTION)
        return finishedIndirectee(graph, node);
    const uint64_t *selected = node->info->type == CT_THUNK_SELECTOR && !graph->afterMajorGc
                                   ? selectedField(graph, node)
                                   : NULL;
    return selected ? *selected : 0;
}

bool graphIsThunk(const Graph *graph, const Closure *node)
{
    return node->info->traits & IS_THUNK &&
           (node->info->type != CT_THUNK_SELECTOR || !selectedField(graph, node));
}

uint64_t graphWeight(const Graph *graph, const Closure *node)
{
    return !graph->afterMajorGc && graphPassesTo(graph, node) ? 0 : wholeSize(node);
}

Cell graphValue(const Graph *graph, uint64_t pointer, Closure *value)
{
    Cell cell;
    for (int hops = 0; hops < MAX_HOPS; hops++) {
        if (graphResolve(graph, pointer, &cell) != POINTS_INTO_HEAP ||
            !closureInCell(graph->heap, heapAddressOf(graph->heap, cell), cell, value))
            break;
        if (!(pointer = graphPassesTo(graph, value)))
            return cell;
    }
    return NO_CELL;
}

bool graphFields(const Graph *graph, const Closure *node, VisitFields *visit, VisitSrt *visitSrt,
                 void *context)
{
    const Info *info = node->info;
    if (info->words == 0)
        return closurePointers(graph->heap, node, visit, visitSrt, context);
    const uint64_t *selected =
        info->type == CT_THUNK_SELECTOR && !graph->afterMajorGc ? selectedField(graph, node) : NULL;
    visit(context, selected ? selected : node->words + info->firstPointer, info->pointers);
    return true;
}

void graphLearn(const Graph *graph, const Info *info)
{
    if (isPlain(info) && info != &vanishedInfo)
        graph->plain[plainSlot(info->address)] = info;
}

typedef struct Gatherer {
    const Graph *graph;
    Node node;
} Gatherer;

/* One run stays where it is, however long. */
static void gather(void *context, const uint64_t *fields, uint64_t count)
{
    Gatherer *gatherer = context;
    const Graph *graph = gatherer->graph;
    Node *node = &gatherer->node;
    if (node->count == 0) {
        node->fields = fields;
        node->count = count;
    } else if (node->count + count <= graph->gatheredCapacity) {
        if (node->fields != graph->gathered)
            node->fields = memcpy(graph->gathered, node->fields, node->count * sizeof *fields);
        memcpy(graph->gathered + node->count, fields, count * sizeof *fields);
        node->count += count;
    }
}

Node graphReadSlowly(const Graph *graph, Cell cell)
{
    Closure closure = graphNode(graph, cell);
    Gatherer gatherer = {graph, {closure.info, closure.words, 0, graphWeight(graph, &closure)}};
    graphLearn(graph, closure.info);
    graphFields(graph, &closure, gather, NULL, &gatherer);
    return gatherer.node;
}
