/* Marking: finds the nodes and roots of a Graph, in the stages that the collector uses. First
 * comes all that can run or is held from outside; then weak pointers whose keys were reached; then
 * the threads that nothing can wake, which the collector resurrects. */
#include "diag/graph/MarkLoop.h"
#include "heap/Thread.h"

#include <string.h>

/* Each round settles one more link of a chain of weak pointers. After the last, the rest count as
 * alive: that bounds the time, and errs only by what a major GC would free. */
enum { WEAK_ROUNDS = 32 };

typedef struct Marker {
    Graph *graph;
    MarkLoop loop;
    uint64_t *invalid; /* cells that were reached but hold no closure */
    Statics *statics;
    VECTOR(uint32_t) staticsToScan;
    VECTOR(Addr) weaks;                       /* those whose key has not been reached */
    VECTOR(GraphRoot) strongRoots, weakRoots; /* but for the CAFs */
    uint64_t runs, fields;                    /* of the node in hand, unless it is plain */
    bool redirected; /* some pointer was forwarded, or led into a compact region */
    bool failed;
} Marker;

static void markNumberedStatic(Marker *marker, uint32_t number)
{
    uint64_t *lastWalk = &marker->statics->byNumber.items[number].lastWalk;
    if (*lastWalk != marker->statics->walks)
        marker->failed |= !VECTOR_PUSH(marker->staticsToScan, number);
    *lastWalk = marker->statics->walks;
}

static void markStatic(void *context, Addr address)
{
    Marker *marker = context;
    uint32_t number;
    if (staticsNumber(marker->statics, address, &number))
        markNumberedStatic(marker, number);
    else
        marker->failed = true;
}

static void markPointer(void *context, uint64_t pointer)
{
    Marker *marker = context;
    Graph *graph = marker->graph;
    Cell cell;
    Pointee pointee = graphResolve(graph, pointer, &cell);
    if (pointee == POINTS_OUTSIDE)
        markStatic(marker, untagged(pointer));
    else if (pointee == POINTS_AT_NOTHING)
        graph->invalidClosures++;
    else if (bitClaim(graph->marks, cell))
        workPush(&graph->work, cell);
    marker->redirected |=
        pointee == POINTS_INTO_HEAP && heapAddressOf(graph->heap, cell) != untagged(pointer);
}

/* The first closure with some info table also brings in that table's SRT. */
static bool meetInfo(Marker *marker, const Info *info)
{
    Graph *graph = marker->graph;
    while (graph->byInfo.count <= info->id)
        if (!VECTOR_PUSH(graph->byInfo, (Tally){0})) {
            marker->failed = true;
            return false;
        }
    if (info->srt)
        markStatic(marker, info->srt);
    graphLearn(graph, info);
    markLoopLearn(&marker->loop, info);
    return true;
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

static void addRoot(Marker *marker, GraphRoot root, uint64_t pointer)
{
    Graph *graph = marker->graph;
    markPointer(marker, pointer);
    if (graphResolve(graph, pointer, &root.cell) != POINTS_INTO_HEAP)
        root.cell = NO_CELL;
    if (root.kind == ROOT_WEAK)
        marker->failed |= !VECTOR_PUSH(marker->weakRoots, root);
    else if (root.kind == ROOT_CAF)
        marker->failed |= !VECTOR_PUSH(graph->roots, root);
    else
        marker->failed |= !VECTOR_PUSH(marker->strongRoots, root);
}

static void readStatic(Marker *marker, Addr address)
{
    Graph *graph = marker->graph;
    Closure closure;
    if (!closureAt(graph->heap, address, &closure)) {
        graph->invalidClosures++;
        return;
    }
    if (closure.info->srt)
        markStatic(marker, closure.info->srt);
    /* Only a CAF's field leads into the heap; the other fields only reach more static closures. */
    for (uint32_t i = 0; i < closure.info->pointers; i++) {
        uint64_t field = closure.words[closure.info->firstPointer + i];
        Cell cell;
        if (heapCellOf(graph->heap, field, &cell))
            addRoot(marker, (GraphRoot){.kind = ROOT_CAF, .caf = address}, field);
        else
            markStatic(marker, untagged(field));
    }
}

static void scanStatic(Marker *marker, uint32_t number)
{
    bool hasEdges = staticsHaveEdges(marker->graph->heap, number);
    const Static *closure = &marker->statics->byNumber.items[number];
    if (!hasEdges) {
        readStatic(marker, closure->address);
        return;
    }
    for (uint32_t i = 0; i < closure->edgeCount; i++)
        markNumberedStatic(marker, marker->statics->edges.items[closure->firstEdge + i]);
}

static void drain(Marker *marker)
{
    markLoopDrain(&marker->loop);
    while (marker->staticsToScan.count > 0) {
        while (marker->staticsToScan.count > 0)
            scanStatic(marker, marker->staticsToScan.items[--marker->staticsToScan.count]);
        markLoopDrain(&marker->loop);
    }
}

/* As for the collector, a static closure is always alive. */
static bool isReached(const Graph *graph, uint64_t pointer)
{
    for (int hops = 0; hops < 16; hops++) {
        Cell cell;
        Closure closure;
        if (graphResolve(graph, pointer, &cell) != POINTS_INTO_HEAP || bitIsSet(graph->marks, cell))
            return true;
        if (!closureAt(graph->heap, pointer, &closure) || !(closure.info->traits & IS_INDIRECTION))
            return false;
        pointer = finishedIndirectee(graph, &closure);
        if (!pointer)
            return false;
    }
    return true;
}

/* Right after a major GC every listed weak pointer has a live key. */
static bool settleWeaks(Marker *marker, bool keepAll)
{
    size_t before = marker->weaks.count, waiting = 0;
    for (size_t i = 0; i < before; i++) {
        Addr address = marker->weaks.items[i];
        Closure weak;
        if (!closureAt(marker->graph->heap, address, &weak) || weak.info->type != CT_WEAK ||
            weak.size <= WEAK_FINALIZER_WORD)
            continue;
        if (!keepAll && !isReached(marker->graph, weak.words[WEAK_KEY_WORD])) {
            marker->weaks.items[waiting++] = address;
            continue;
        }
        addRoot(marker, (GraphRoot){.kind = ROOT_WEAK}, address);
        for (int word = WEAK_KEY_WORD; word <= WEAK_FINALIZER_WORD; word++)
            addRoot(marker, (GraphRoot){.kind = ROOT_WEAK}, weak.words[word]);
    }
    marker->weaks.count = waiting;
    drain(marker);
    return waiting < before;
}

static void markWeaks(Marker *marker)
{
    int round = 1;
    while (settleWeaks(marker, marker->graph->afterMajorGc || round == WEAK_ROUNDS))
        round++;
}

static bool needsWaking(Heap *heap, Addr address)
{
    Closure tso;
    if (!closureAt(heap, address, &tso) || tso.info->type != CT_TSO)
        return false;
    ThreadState state = threadOf(heap, &tso).state;
    return state == THREAD_ON_MVAR || state == THREAD_ON_STM || state == THREAD_ON_BLACKHOLE ||
           state == THREAD_ON_THROWTO;
}

static bool isPlausible(const Graph *graph, uint64_t pointer)
{
    Cell cell;
    Closure closure;
    return graphResolve(graph, pointer, &cell) == POINTS_INTO_HEAP &&
           closureAt(graph->heap, pointer, &closure);
}

static void markStrongRoots(Marker *marker)
{
    Heap *heap = marker->graph->heap;
    for (size_t i = 0; i < heap->roots.count; i++) {
        const Root *root = &heap->roots.items[i];
        Cell cell;
        if (root->kind == ROOT_WEAK)
            marker->failed |= !VECTOR_PUSH(marker->weaks, untagged(root->closure));
        else if ((root->kind == ROOT_CAF && !heapCellOf(heap, root->closure, &cell)) ||
                 (root->kind == ROOT_THREAD && !needsWaking(heap, root->closure)))
            markPointer(marker, root->closure);
        else if (root->kind != ROOT_THREAD &&
                 (root->kind != ROOT_REGISTER || isPlausible(marker->graph, root->closure)))
            addRoot(marker, (GraphRoot){.kind = root->kind, .index = root->index}, root->closure);
        drain(marker);
    }
}

static void markThreads(Marker *marker)
{
    Heap *heap = marker->graph->heap;
    for (size_t i = 0; i < heap->roots.count; i++) {
        const Root *root = &heap->roots.items[i];
        if (root->kind == ROOT_THREAD) {
            bool doomed = !isReached(marker->graph, root->closure);
            addRoot(marker, (GraphRoot){.kind = ROOT_THREAD, .doomed = doomed}, root->closure);
        }
    }
    drain(marker);
}

static int byCaf(const void *left, const void *right)
{
    const GraphRoot *a = left, *b = right;
    return a->caf != b->caf ? COMPARE(a->caf, b->caf) : COMPARE(a->cell, b->cell);
}

/* CAFs are met in an order that depends on the size of the work stack, so they are sorted. */
static void orderRoots(Marker *marker)
{
    Graph *graph = marker->graph;
    sortArray(graph->roots.items, graph->roots.count, sizeof(GraphRoot), byCaf);
    for (size_t i = 0; i < marker->strongRoots.count; i++)
        marker->failed |= !VECTOR_PUSH(graph->roots, marker->strongRoots.items[i]);
    for (size_t i = 0; i < marker->weakRoots.count; i++)
        marker->failed |= !VECTOR_PUSH(graph->roots, marker->weakRoots.items[i]);
}

/* Leaves only nodes that decode, and only roots that lead to one. Stable pointers all stay. */
static void finish(Marker *marker)
{
    Graph *graph = marker->graph;
    for (uint64_t i = 0, words = bitsWords(heapCells(graph->heap)); i < words; i++) {
        if (graph->invalidClosures > 0 && marker->invalid[i] != 0)
            graph->marks[i] &= ~marker->invalid[i];
        graph->nodes += __builtin_popcountll(graph->marks[i]);
    }
    for (size_t i = 0; i < graph->byInfo.count; i++) {
        Tally *tally = &graph->byInfo.items[i];
        tally->words += tally->plain * graph->heap->target->infos.byId.items[i]->wholeWords;
        tally->objects += tally->plain;
        graph->objects += tally->objects;
    }
    graph->pointsStraight = !marker->redirected && graph->invalidClosures == 0;
    orderRoots(marker);
    size_t kept = 0;
    for (size_t i = 0; i < graph->roots.count; i++) {
        GraphRoot root = graph->roots.items[i];
        if (root.cell != NO_CELL && !bitIsSet(graph->marks, root.cell))
            root.cell = NO_CELL;
        if (root.cell != NO_CELL || root.kind == ROOT_STABLE_POINTER)
            graph->roots.items[kept++] = root;
    }
    graph->roots.count = kept;
}

/* An empty slot holds an info table whose address belongs in another slot. */
static bool openCache(Graph *graph)
{
    static const Info ofFirstSlot = {.address = 0}, ofSecondSlot = {.address = WORD_BYTES};
    graph->plain = malloc(PLAIN_SLOTS * sizeof *graph->plain);
    for (size_t i = 0; graph->plain && i < PLAIN_SLOTS; i++)
        graph->plain[i] = i == 0 ? &ofSecondSlot : &ofFirstSlot;
    return graph->plain != NULL;
}

bool graphOpen(Graph *graph, Heap *heap, bool afterMajorGc, size_t workStack, Error *error)
{
    uint64_t cells = heapCells(heap);
    *graph = (Graph){.heap = heap, .afterMajorGc = afterMajorGc && !heap->nonmoving.generation};
    graph->marks = denseArray(cells, sizeof *graph->marks);
    graph->blockWords = calloc(blockOf(cells) + 1, sizeof *graph->blockWords);
    graph->index = *heap->index;
    Marker marker = {.graph = graph, .invalid = bitsNew(cells), .statics = &heap->target->statics};
    marker.statics->walks++;
    marker.failed =
        !openCache(graph) || !graph->marks || !graph->blockWords || !marker.invalid ||
        !workStackOpen(&graph->work, workStack, cells) ||
        !markLoopOpen(&marker.loop, graph, (SlowPath){markPointer, visitNode, meetNode, &marker});
    if (!marker.failed) {
        markStrongRoots(&marker);
        markWeaks(&marker);
        markThreads(&marker);
        markWeaks(&marker);
    }
    markLoopClose(&marker.loop);
    if (!marker.failed) {
        finish(&marker);
        graph->gathered = calloc(graph->gatheredCapacity + 1, sizeof *graph->gathered);
        marker.failed |= !graph->gathered;
    }
    free(marker.invalid);
    free(marker.staticsToScan.items);
    free(marker.weaks.items);
    free(marker.strongRoots.items);
    free(marker.weakRoots.items);
    if (marker.failed || heap->target->infos.pool.failed || memoryExhausted(heap->memory))
        return failNoMemory(error);
    return true;
}
