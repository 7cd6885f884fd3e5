/* Marking: finds the nodes and roots of a Graph, in the stages that the collector uses. First
 * comes all that can run or is held from outside; then weak pointers whose keys were reached; then
 * the threads that nothing can wake, which the collector resurrects. */
#include "diag/graph/MarkLoop.h"
#include "diag/graph/RootSearch.h"

typedef struct Marker {
    Graph *graph;
    RootSearch search;
    MarkLoop loop;
    size_t rootsMarked;
    uint64_t *invalid;     /* cells that were reached but hold no closure */
    uint64_t runs, fields; /* of the node in hand, unless it is plain */
} Marker;

static void markCell(Graph *graph, Cell cell)
{
    if (cell != NO_CELL && bitClaim(graph->marks, cell))
        workPush(&graph->work, cell);
}

static void markPointer(void *context, uint64_t pointer)
{
    Marker *marker = context;
    markCell(marker->graph, rootSearchFollow(&marker->search, pointer));
}

static void markStatic(void *context, Addr address)
{
    rootSearchMeetStatic(&((Marker *)context)->search, address);
}

static bool meetInfo(Marker *marker, const Info *info)
{
    bool met = rootSearchMeetInfo(&marker->search, info);
    if (met)
        markLoopLearn(&marker->loop, info);
    return met;
}

static void meetNode(void *context, Cell cell)
{
    Marker *marker = context;
    Graph *graph = marker->graph;
    Closure node;
    if (closureInCell(graph->heap, heapAddressOf(graph->heap, cell), cell, &node))
        meetInfo(marker, node.info);
}

static void markFields(void *context, const uint64_t *fields, uint64_t count)
{
    Marker *marker = context;
    marker->runs++;
    marker->fields += count;
    markLoopFields(&marker->loop, fields, count);
}

static void visitNode(void *context, Cell cell)
{
    Marker *marker = context;
    Graph *graph = marker->graph;
    Closure node;
    if (!closureInCell(graph->heap, heapAddressOf(graph->heap, cell), cell, &node)) {
        bitClaim(marker->invalid, cell);
        graph->invalidClosures++;
        return;
    }
    if (!meetInfo(marker, node.info))
        return;
    uint64_t weight = graphWeight(graph, &node);
    graph->byInfo.items[node.info->id].objects += weight != 0;
    graph->byInfo.items[node.info->id].words += weight;
    graph->blockWords[blockOf(cell)] += weight;
    marker->runs = marker->fields = 0;
    if (!graphFields(graph, &node, markFields, markStatic, marker))
        graph->invalidClosures++;
    if (marker->runs > 1 && marker->fields > graph->gatheredCapacity)
        graph->gatheredCapacity = marker->fields;
}

static void drain(Marker *marker)
{
    Graph *graph = marker->graph;
    for (;; markCell(graph, graph->roots.items[marker->rootsMarked++].cell)) {
        markLoopDrain(&marker->loop);
        rootSearchAddCafs(&marker->search);
        if (marker->rootsMarked == graph->roots.count)
            return;
    }
}

static void drainWithWeaks(Marker *marker)
{
    do
        drain(marker);
    while (rootSearchAddWeaks(&marker->search));
}

static void markInStages(Marker *marker)
{
    Graph *graph = marker->graph;
    const Root *roots = graph->heap->roots.items;
    size_t count = graph->heap->roots.count;
    for (size_t i = 0; i < count; i++)
        if (roots[i].kind == ROOT_THREAD && !needsWaking(graph->heap, roots[i].closure))
            markPointer(marker, roots[i].closure);
    drainWithWeaks(marker);
    for (size_t i = 0; i < count; i++)
        if (roots[i].kind == ROOT_THREAD)
            rootSearchAdd(
                &marker->search,
                (GraphRoot){.kind = ROOT_THREAD, .doomed = !isReached(graph, roots[i].closure)},
                roots[i].closure);
    drainWithWeaks(marker);
    uint64_t words = graph->invalidClosures > 0 ? bitsWords(heapCells(graph->heap)) : 0;
    for (uint64_t i = 0; i < words; i++)
        if (marker->invalid[i] != 0)
            graph->marks[i] &= ~marker->invalid[i];
}

bool graphOpen(Graph *graph, Heap *heap, bool afterMajorGc, size_t workStack, Error *error)
{
    Marker marker = {graph, .invalid = bitsNew(heapCells(heap))};
    if (rootSearchOpen(&marker.search, graph, heap, afterMajorGc, workStack) && marker.invalid &&
        markLoopOpen(&marker.loop, graph, (SlowPath){markPointer, visitNode, meetNode, &marker}))
        markInStages(&marker);
    else
        marker.search.failed = true;
    markLoopClose(&marker.loop);
    free(marker.invalid);
    return rootSearchFinish(&marker.search, error);
}
