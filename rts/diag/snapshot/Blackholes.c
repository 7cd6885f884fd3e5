#include "diag/snapshot/Blackholes.h"

#include "heap/Thread.h"

enum { CHUNKS_SEARCHED = 64, LONGEST_FRAME = 128, WAITERS_UNTIMED = 4 };

/* Waiting matters from a tenth of the run, summed over the threads. */
#define MIN_WAIT_SHARE 0.1
#define MIN_WAIT_SECONDS 0.02

static bool closureOfType(Heap *heap, Addr pointer, ClosureType type, uint64_t lastWord,
                          Closure *closure)
{
    return closureAt(heap, pointer, closure) && closure->info->type == type &&
           closure->size > lastWord;
}

bool waiterAt(Heap *heap, const Closure *tso, Waiter *waiter)
{
    Closure message;
    if (tso->info->type != CT_TSO)
        return false;
    Thread thread = threadOf(heap, tso);
    if (thread.state != THREAD_ON_BLACKHOLE || !closureAt(heap, thread.waitsOn, &message) ||
        message.size <= MESSAGE_BLACKHOLE_WORD)
        return false;
    *waiter = (Waiter){thread.id, untagged(message.words[MESSAGE_BLACKHOLE_WORD])};
    return true;
}

int compareWaiters(const void *left, const void *right)
{
    return COMPARE(((const Waiter *)left)->blackhole, ((const Waiter *)right)->blackhole);
}

/* Frames parse only from the top, and a running thread's top is not known. So this tries each word
 * above the update frame, for a frame that ends exactly there. */
static Addr frameEndingAt(Heap *heap, const Closure *stack, uint64_t end)
{
    for (uint64_t size = 1; size <= LONGEST_FRAME && size + STACK_FIRST_WORD <= end; size++) {
        const Info *info = heapInfoAt(heap, stack->words[end - size]);
        if (info && info->traits & IS_FRAME && info->bitmap.size + 1 == size)
            return info->address;
    }
    return 0;
}

static bool isFrameOfType(Heap *heap, uint64_t word, ClosureType type)
{
    const Info *info = heapInfoAt(heap, word);
    return info && info->type == type;
}

/* Under --blackholes, stgrun's update frames keep the thunk's info pointer in a third word. */
static Addr codeUnderUpdate(Heap *heap, const Closure *stack, uint64_t frame)
{
    if (heap->target->layout->namesAtInfoPointer && frame + 2 < stack->size &&
        heapInfoAt(heap, stack->words[frame])->bitmap.size == 2)
        return stack->words[frame + 2];
    return frameEndingAt(heap, stack, frame);
}

Addr blackholeCode(Heap *heap, Addr blackhole)
{
    Closure closure, stack;
    if (!closureOfType(heap, blackhole, CT_BLACKHOLE, INDIRECTEE_WORD, &closure))
        return 0;
    Addr owner = closure.words[INDIRECTEE_WORD];
    if (closureOfType(heap, owner, CT_BLOCKING_QUEUE, QUEUE_OWNER_WORD, &closure))
        owner = closure.words[QUEUE_OWNER_WORD];
    if (!closureOfType(heap, owner, CT_TSO, TSO_STACK_WORD, &closure))
        return 0;
    Addr chunk = closure.words[TSO_STACK_WORD];
    uint64_t header = 1 + heap->target->layout->profileWords; /* of an update frame */
    for (int i = 0; i < CHUNKS_SEARCHED; i++) {
        if (!closureOfType(heap, chunk, CT_STACK, STACK_FIRST_WORD + 1, &stack))
            return 0;
        for (uint64_t at = stack.size - 1; at >= STACK_FIRST_WORD + header; at--)
            if (stack.words[at] == blackhole &&
                isFrameOfType(heap, stack.words[at - header], CT_UPDATE_FRAME))
                return codeUnderUpdate(heap, &stack, at - header);
        if (!isFrameOfType(heap, stack.words[stack.size - 2], CT_UNDERFLOW_FRAME))
            return 0;
        chunk = stack.words[stack.size - 1];
    }
    return 0;
}

static void countBlackhole(BlackholeLog *log, const Graph *graph, Strings *strings,
                           const Closure *blackhole)
{
    Closure indirectee;
    if (!closureAt(graph->heap, blackhole->words[INDIRECTEE_WORD], &indirectee))
        return;
    const Info *info = indirectee.info;
    uint64_t key = stringsNumber(strings, info->name);
    const uint32_t *known = tableFind(&log->rowAt, key);
    if (known) {
        log->rows.items[*known].count++;
        return;
    }
    IndirecteeKind kind = info->type == CT_TSO              ? INDIRECTEE_THREAD
                          : info->type == CT_BLOCKING_QUEUE ? INDIRECTEE_QUEUE
                                                            : INDIRECTEE_VALUE;
    log->failed |= !VECTOR_PUSH(log->rows, (BlackholeRow){kind, stringsText(strings, key), 1}) ||
                   !tablePut(&log->rowAt, key, log->rows.count - 1);
}

static void logWaiters(BlackholeLog *log, const Graph *graph, Strings *strings)
{
    VECTOR(Waiter) waiters = {0};
    for (size_t i = 0; i < graph->roots.count; i++) {
        if (graph->roots.items[i].kind != ROOT_THREAD)
            continue;
        Closure tso = graphNode(graph, graph->roots.items[i].cell);
        Waiter waiter;
        if (waiterAt(graph->heap, &tso, &waiter))
            log->failed |= !VECTOR_PUSH(waiters, waiter);
    }
    sortArray(waiters.items, waiters.count, sizeof(Waiter), compareWaiters);
    for (size_t first = 0, end = 0; first < waiters.count; first = end) {
        Addr blackhole = waiters.items[first].blackhole;
        while (end < waiters.count && waiters.items[end].blackhole == blackhole)
            end++;
        Wait wait = {blackholeCode(graph->heap, blackhole), .atOnce = end - first};
        logWait(log, graph->heap, strings, &wait);
    }
    free(waiters.items);
}

void logBlackholes(BlackholeLog *log, const Graph *graph, Strings *strings)
{
    BitCursor cursor = bitCursor(graph->marks, heapCells(graph->heap));
    for (Cell cell; bitNext(&cursor, &cell);) {
        Closure node = graphNode(graph, cell);
        if (node.info->type == CT_BLACKHOLE)
            countBlackhole(log, graph, strings, &node);
    }
    logWaiters(log, graph, strings);
}

/* Rows go by place, so in a stripped program there is just one. */
void logWait(BlackholeLog *log, const Heap *heap, Strings *strings, const Wait *wait)
{
    Place place = wait->code ? stringsPlace(strings, heap, wait->code) : (Place){0};
    size_t at = 0;
    while (at < log->contention.count &&
           (log->contention.items[at].place.name != place.name ||
            log->contention.items[at].place.location != place.location))
        at++;
    if (at == log->contention.count &&
        !VECTOR_PUSH(log->contention, (ContentionRow){.place = place})) {
        log->failed = true;
        return;
    }
    ContentionRow *row = &log->contention.items[at];
    row->threads += wait->threads;
    row->waitedSeconds += wait->seconds;
    row->mostAtOnce = wait->atOnce > row->mostAtOnce ? wait->atOnce : row->mostAtOnce;
}

static int byCount(const void *left, const void *right)
{
    return COMPARE(((const BlackholeRow *)right)->count, ((const BlackholeRow *)left)->count);
}

static int byWait(const void *left, const void *right)
{
    const ContentionRow *a = left, *b = right;
    return a->waitedSeconds != b->waitedSeconds ? COMPARE(b->waitedSeconds, a->waitedSeconds)
                                                : COMPARE(b->mostAtOnce, a->mostAtOnce);
}

Blackholes summariseBlackholes(const BlackholeLog *log, Pool *pool)
{
    BlackholeRow *rows = poolCopy(pool, log->rows.items, log->rows.count, sizeof *rows);
    ContentionRow *thunks =
        poolCopy(pool, log->contention.items, log->contention.count, sizeof *thunks);
    pool->failed |= log->failed;
    if (!rows || !thunks)
        return (Blackholes){0};
    for (size_t i = 0; i < log->contention.count; i++)
        if (thunks[i].threads < thunks[i].mostAtOnce)
            thunks[i].threads = thunks[i].mostAtOnce;
    sortArray(rows, log->rows.count, sizeof *rows, byCount);
    sortArray(thunks, log->contention.count, sizeof *thunks, byWait);
    return (Blackholes){true, rows, log->rows.count, thunks, log->contention.count};
}

/* One thunk passes several return addresses as it runs, so the rows are judged together. The
 * finding names the first that has a place, unless that one is only a small part. */
bool findContention(const Blackholes *blackholes, double runSeconds, Pool *pool, Finding *finding)
{
    *finding = (Finding){.kind = FINDING_BLACKHOLE_CONTENTION};
    const ContentionRow *rows = blackholes->contention, *named = NULL;
    for (size_t i = 0; i < blackholes->contentionCount; i++) {
        finding->count += rows[i].threads;
        finding->waitedSeconds += rows[i].waitedSeconds;
        if (!named && (rows[i].place.name || rows[i].place.location) &&
            rows[i].waitedSeconds >= rows[0].waitedSeconds / 4)
            named = &rows[i];
    }
    if (finding->waitedSeconds == 0 && finding->count > 0 && rows[0].mostAtOnce >= WAITERS_UNTIMED)
        finding->doubt = "they were seen waiting at single moments, so the time is unknown";
    else if (finding->waitedSeconds < MIN_WAIT_SECONDS ||
             finding->waitedSeconds < MIN_WAIT_SHARE * runSeconds)
        return false;
    const char *steps[] = {"TSO", "BLACKHOLE", "BLOCKING_QUEUE"};
    finding->path.steps = poolCopy(pool, steps, COUNT_OF(steps), sizeof *steps);
    finding->path.count = finding->path.steps ? COUNT_OF(steps) : 0;
    finding->place = named ? named->place : (Place){0};
    return true;
}

void blackholeLogFree(BlackholeLog *log)
{
    free(log->rows.items);
    free(log->contention.items);
    tableFree(&log->rowAt);
}
