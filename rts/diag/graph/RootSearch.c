#include "diag/graph/RootSearch.h"

#include "heap/Thread.h"

/* Each round settles one more link of a chain of weak pointers. After the last, the rest count as
 * alive: that bounds the time, and errs only by what a major GC would free. */
enum { WEAK_ROUNDS = 32 };

static void meetNumberedStatic(RootSearch *search, uint32_t number)
{
    Statics *statics = &search->graph->heap->target->statics;
    uint64_t *lastWalk = &statics->byNumber.items[number].lastWalk;
    if (*lastWalk != statics->walks)
        search->failed |= !VECTOR_PUSH(search->staticsToScan, number);
    *lastWalk = statics->walks;
}

void rootSearchMeetStatic(void *context, Addr address)
{
    RootSearch *search = context;
    uint32_t number;
    if (staticsNumber(&search->graph->heap->target->statics, address, &number))
        meetNumberedStatic(search, number);
    else
        search->failed = true;
}

Cell rootSearchFollow(RootSearch *search, uint64_t pointer)
{
    Graph *graph = search->graph;
    Cell cell;
    Pointee pointee = graphResolve(graph, pointer, &cell);
    if (pointee == POINTS_OUTSIDE)
        rootSearchMeetStatic(search, untagged(pointer));
    graph->invalidClosures += pointee == POINTS_AT_NOTHING;
    if (pointee != POINTS_INTO_HEAP)
        return NO_CELL;
    search->redirected |= heapAddressOf(graph->heap, cell) != untagged(pointer);
    return cell;
}

bool rootSearchMeetInfo(RootSearch *search, const Info *info)
{
    Graph *graph = search->graph;
    while (graph->byInfo.count <= info->id)
        if (!VECTOR_PUSH(graph->byInfo, (Tally){0})) {
            search->failed = true;
            return false;
        }
    if (info->srt)
        rootSearchMeetStatic(search, info->srt);
    graphLearn(graph, info);
    return true;
}

void rootSearchAdd(RootSearch *search, GraphRoot root, uint64_t pointer)
{
    root.cell = rootSearchFollow(search, pointer);
    if (root.cell != NO_CELL || root.kind == ROOT_STABLE_POINTER)
        search->failed |= !VECTOR_PUSH(search->graph->roots, root);
}

static void readStatic(RootSearch *search, Addr address)
{
    Graph *graph = search->graph;
    Closure closure;
    if (!closureAt(graph->heap, address, &closure)) {
        graph->invalidClosures++;
        return;
    }
    if (closure.info->srt)
        rootSearchMeetStatic(search, closure.info->srt);
    /* Only a CAF's field leads into the heap; the other fields only reach more static closures. */
    for (uint32_t i = 0; i < closure.info->pointers; i++) {
        uint64_t field = closure.words[closure.info->firstPointer + i];
        Cell cell;
        if (heapCellOf(graph->heap, field, &cell))
            rootSearchAdd(search, (GraphRoot){.kind = ROOT_CAF, .caf = address}, field);
        else
            rootSearchMeetStatic(search, untagged(field));
    }
}

static void scanStatic(RootSearch *search, uint32_t number)
{
    const Statics *statics = &search->graph->heap->target->statics;
    bool hasEdges = staticsHaveEdges(search->graph->heap, number);
    const Static *closure = &statics->byNumber.items[number];
    if (!hasEdges) {
        readStatic(search, closure->address);
        return;
    }
    for (uint32_t i = 0; i < closure->edgeCount; i++)
        meetNumberedStatic(search, statics->edges.items[closure->firstEdge + i]);
}

static int byCaf(const void *left, const void *right)
{
    const GraphRoot *a = left, *b = right;
    return a->caf != b->caf ? COMPARE(a->caf, b->caf) : COMPARE(a->cell, b->cell);
}

void rootSearchAddCafs(RootSearch *search)
{
    Graph *graph = search->graph;
    size_t first = graph->roots.count;
    while (search->staticsToScan.count > 0)
        scanStatic(search, search->staticsToScan.items[--search->staticsToScan.count]);
    if (graph->roots.count > first)
        sortArray(graph->roots.items + first, graph->roots.count - first, sizeof(GraphRoot), byCaf);
}

bool isReached(const Graph *graph, uint64_t pointer)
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
bool rootSearchAddWeaks(RootSearch *search)
{
    bool keepAll = search->graph->afterMajorGc || ++search->weakRounds == WEAK_ROUNDS;
    size_t before = search->weaks.count, waiting = 0;
    for (size_t i = 0; i < before; i++) {
        Addr address = search->weaks.items[i];
        Closure weak;
        if (!closureAt(search->graph->heap, address, &weak) || weak.info->type != CT_WEAK ||
            weak.size <= WEAK_FINALIZER_WORD)
            continue;
        if (!keepAll && !isReached(search->graph, weak.words[WEAK_KEY_WORD])) {
            search->weaks.items[waiting++] = address;
            continue;
        }
        rootSearchAdd(search, (GraphRoot){.kind = ROOT_WEAK}, address);
        for (int word = WEAK_KEY_WORD; word <= WEAK_FINALIZER_WORD; word++)
            rootSearchAdd(search, (GraphRoot){.kind = ROOT_WEAK}, weak.words[word]);
    }
    search->weaks.count = waiting;
    search->weakRounds = waiting < before ? search->weakRounds : 0;
    return waiting < before;
}

bool needsWaking(Heap *heap, Addr thread)
{
    Closure tso;
    if (!closureAt(heap, thread, &tso) || tso.info->type != CT_TSO)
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

static void addStrongRoots(RootSearch *search)
{
    Heap *heap = search->graph->heap;
    for (size_t i = 0; i < heap->roots.count; i++) {
        const Root *root = &heap->roots.items[i];
        Cell cell;
        if (root->kind == ROOT_WEAK)
            search->failed |= !VECTOR_PUSH(search->weaks, untagged(root->closure));
        else if (root->kind == ROOT_CAF && !heapCellOf(heap, root->closure, &cell))
            rootSearchMeetStatic(search, untagged(root->closure));
        else if (root->kind != ROOT_THREAD &&
                 (root->kind != ROOT_REGISTER || isPlausible(search->graph, root->closure)))
            rootSearchAdd(search, (GraphRoot){.kind = root->kind, .index = root->index},
                          root->closure);
    }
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

bool rootSearchOpen(RootSearch *search, Graph *graph, Heap *heap, bool afterMajorGc,
                    size_t workStack)
{
    uint64_t cells = heapCells(heap);
    *graph = (Graph){.heap = heap, .afterMajorGc = afterMajorGc && !heap->nonmoving.generation};
    graph->marks = denseArray(cells, sizeof *graph->marks);
    graph->blockWords = calloc(blockOf(cells) + 1, sizeof *graph->blockWords);
    graph->index = *heap->index;
    heap->target->statics.walks++;
    *search =
        (RootSearch){graph, .failed = !openCache(graph) || !graph->marks || !graph->blockWords ||
                                      !workStackOpen(&graph->work, workStack, cells)};
    if (!search->failed)
        addStrongRoots(search);
    return !search->failed;
}

static unsigned stageOf(RootKind kind)
{
    return kind == ROOT_CAF ? 0 : kind == ROOT_THREAD ? 2 : kind == ROOT_WEAK ? 3 : 1;
}

/* Leaves only roots that lead to a node. Stable pointers all stay. */
static void orderRoots(RootSearch *search)
{
    Graph *graph = search->graph;
    __typeof__(graph->roots) found = graph->roots;
    graph->roots = (__typeof__(found)){0};
    for (unsigned stage = 0; stage <= stageOf(ROOT_WEAK); stage++) {
        for (size_t i = 0; i < found.count; i++) {
            GraphRoot root = found.items[i];
            if (root.cell != NO_CELL && !bitIsSet(graph->marks, root.cell))
                root.cell = NO_CELL;
            if (stageOf(root.kind) == stage &&
                (root.cell != NO_CELL || root.kind == ROOT_STABLE_POINTER))
                search->failed |= !VECTOR_PUSH(graph->roots, root);
        }
        if (stage == stageOf(ROOT_CAF))
            sortArray(graph->roots.items, graph->roots.count, sizeof(GraphRoot), byCaf);
    }
    free(found.items);
}

static void chooseStretch(Graph *graph)
{
    Heap *heap = graph->heap;
    uint64_t most = 0;
    for (size_t first = 0, end; first < heap->megablocks.count && !heap->collecting; first = end) {
        end = stretchEnd(heap, first);
        Stretch stretch = {heap->megablocks.items[first] / WORD_BYTES, (end - first) << CELL_SHIFT,
                           (Cell)first << CELL_SHIFT, NULL};
        uint64_t words = 0;
        for (uint64_t block = 0; block < blockOf(stretch.wordCount); block++)
            words += graph->blockWords[blockOf(stretch.firstCell) + block];
        for (size_t i = first; i < end && !stretch.words; i++)
            if (graph->index.words[i])
                stretch.words = graph->index.words[i] - ((i - first) << CELL_SHIFT);
        if (words > most && stretch.words) {
            most = words;
            graph->stretch = stretch;
        }
    }
}

static void completeGraph(RootSearch *search)
{
    Graph *graph = search->graph;
    for (uint64_t i = 0, words = bitsWords(heapCells(graph->heap)); i < words; i++)
        graph->nodes += __builtin_popcountll(graph->marks[i]);
    for (size_t i = 0; i < graph->byInfo.count; i++) {
        Tally *tally = &graph->byInfo.items[i];
        tally->words += tally->plain * graph->heap->target->infos.byId.items[i]->wholeWords;
        tally->objects += tally->plain;
        graph->objects += tally->objects;
    }
    graph->deadWeaks = search->weaks.count;
    graph->pointsStraight = !search->redirected && graph->invalidClosures == 0;
    chooseStretch(graph);
    orderRoots(search);
    graph->gathered = calloc(graph->gatheredCapacity + 1, sizeof *graph->gathered);
    search->failed |= !graph->gathered;
}

bool rootSearchFinish(RootSearch *search, Error *error)
{
    Heap *heap = search->graph->heap;
    if (!search->failed)
        completeGraph(search);
    free(search->staticsToScan.items);
    free(search->weaks.items);
    if (search->failed || heap->target->infos.pool.failed || memoryExhausted(heap->memory))
        return failNoMemory(error);
    return true;
}
