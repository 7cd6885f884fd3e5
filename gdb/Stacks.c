/* Answers about threads and their stacks. */
#include "Answers.h"
#include "base/CycleCheck.h"
#include "diag/snapshot/Blackholes.h"
#include "heap/Thread.h"

#include <stdlib.h>

enum {
    MAX_FRAMES = 1 << 22,
    MAX_PERIOD = 4, /* the longest run of frames whose repeats are folded */
    MIN_REPEATS = 4,
    FRAME_BYTES = 240,
    PRINTED_FRAMES = 4,
    THREADS_TRACED = 10,
};

typedef struct Listed {
    Closure tso;
    Thread thread;
    const RunningStack *running; /* or NULL */
} Listed;

typedef VECTOR(Listed) ThreadList;

static bool currentClosure(Heap *heap, Addr pointer, ClosureType type, Closure *closure)
{
    Addr copy = forwardingAddress(heap, pointer);
    return closureAt(heap, copy ? copy : pointer, closure) && closure->info->type == type;
}

static int byNumber(const void *left, const void *right)
{
    return COMPARE(((const Listed *)left)->thread.id, ((const Listed *)right)->thread.id);
}

/* In mid-GC a thread may be on two lists. */
static void dropRepeats(ThreadList *list)
{
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++)
        if (kept == 0 || list->items[kept - 1].tso.address != list->items[i].tso.address)
            list->items[kept++] = list->items[i];
    list->count = kept;
}

static bool listThreads(Heap *heap, ThreadList *list)
{
    for (size_t i = 0; i < heap->roots.count; i++) {
        Listed listed = {0};
        if (heap->roots.items[i].kind != ROOT_THREAD ||
            !currentClosure(heap, heap->roots.items[i].closure, CT_TSO, &listed.tso))
            continue;
        listed.thread = threadOf(heap, &listed.tso);
        for (size_t r = 0; r < heap->runningStacks.count; r++)
            if (heap->runningStacks.items[r].stack == listed.thread.stack)
                listed.running = &heap->runningStacks.items[r];
        if (!VECTOR_PUSH(*list, listed))
            return false;
    }
    sortArray(list->items, list->count, sizeof(Listed), byNumber);
    dropRepeats(list);
    return true;
}

static void putLabel(const Question *question, const Thread *thread)
{
    char text[64];
    if (!threadReadLabel(question->heap, thread, text, sizeof text))
        return;
    textPut(question->out, " \"");
    textName(question->out, text, sizeof text);
    textPut(question->out, "\"");
}

static void putThread(const Question *question, const Listed *listed)
{
    Text *out = question->out;
    const Thread *thread = &listed->thread;
    Waiter waiter;
    textFormat(out, "thread %" PRIu64, thread->id);
    putLabel(question, thread);
    textFormat(out, " (TSO " ADDRESS "): ", listed->tso.address);
    if (listed->running || thread->state == THREAD_RUNNABLE)
        textPut(out, listed->running ? "running" : "runnable");
    else if (thread->state == THREAD_IN_FOREIGN_CALL)
        textPut(out, "in a foreign call");
    else
        textFormat(out, "waits on %s", threadWaitName(thread->state));
    Addr object = waiterAt(question->heap, &listed->tso, &waiter) ? waiter.blackhole
                  : thread->state == THREAD_RUNNABLE              ? 0
                                                                  : thread->waitsOn;
    if (object) {
        textPut(out, ", ");
        putBrief(question, object, 1);
    }
    textPut(out, "\n");
}

bool answerThreads(const Question *question)
{
    ThreadList list = {0};
    bool listed = listThreads(question->heap, &list);
    for (size_t i = 0; i < list.count && i < question->amount; i++)
        putThread(question, &list.items[i]);
    putOmitted(question->out, list.count, question->amount, "threads");
    if (list.count == 0)
        textPut(question->out, "no thread was found\n");
    free(list.items);
    return listed || failNoMemory(question->error);
}

typedef struct Trace {
    VECTOR(Closure) frames; /* youngest first, without the underflow frames that join the chunks */
    const char *problem;    /* why it ends early, or NULL */
    Addr problemAt;
} Trace;

static const char *readFrames(Heap *heap, Addr chunk, size_t limit, Trace *trace)
{
    Closure stack, frame;
    Frames frames;
    for (CycleCheck lap = {0}; chunk;) {
        trace->problemAt = chunk;
        if (!currentClosure(heap, chunk, CT_STACK, &stack))
            return "there is no stack";
        if (hasCycled(&lap, chunk))
            return "the stack's chunks form a circle";
        if (!framesOf(heap, &stack, &frames))
            return "the stack pointer is outside the stack";
        for (chunk = 0; nextFrame(heap, &frames, &frame);) {
            trace->problemAt = frame.address;
            if (olderChunk(&frame))
                chunk = olderChunk(&frame);
            else if (trace->frames.count == limit || !VECTOR_PUSH(trace->frames, frame))
                return "the stack goes on";
        }
        trace->problemAt = frames.address;
        if (frames.next != frames.end)
            return "there is no valid frame";
    }
    return NULL;
}

static void putFrame(const Question *question, const Closure *frame, unsigned depth)
{
    char text[FRAME_BYTES];
    frameText(question->heap, frame, (ClosureStyle){depth, .width = 6}, text, sizeof text);
    textPut(question->out, text);
}

bool printStack(const Question *question)
{
    Closure stack;
    Trace trace = {0};
    putAddressed(question, question->subject, 1);
    if (!closureAt(question->heap, question->subject, &stack) || stack.info->type != CT_STACK)
        return true;
    trace.problem = readFrames(question->heap, stack.address, PRINTED_FRAMES, &trace);
    textPut(question->out, " [");
    for (size_t i = 0; i < trace.frames.count; i++) {
        textPut(question->out, i ? ", " : "");
        putFrame(question, &trace.frames.items[i], 0);
    }
    textPut(question->out, !trace.problem ? "]" : trace.frames.count ? ", ...]" : "...]");
    free(trace.frames.items);
    return true;
}

/* How many frames from `first` on repeat the first `*period` of them; 0 if too few do. */
static size_t repeatsFrom(const Trace *trace, size_t first, size_t *period)
{
    const Closure *frames = trace->frames.items;
    for (*period = 1; *period <= MAX_PERIOD; ++*period) {
        size_t end = first + *period;
        while (end < trace->frames.count && frames[end].info == frames[end - *period].info)
            end++;
        size_t repeats = (end - first) / *period;
        if (repeats >= MIN_REPEATS)
            return (repeats - 1) * *period;
    }
    *period = 1;
    return 0;
}

static void putTrace(const Question *question, const Trace *trace)
{
    Text *out = question->out;
    size_t at = 0, period;
    for (size_t rows = 0; at < trace->frames.count && rows < question->amount; rows += period) {
        size_t folded = repeatsFrom(trace, at, &period);
        for (size_t end = at + period; at < end; at++) {
            textFormat(out, "#%-3zu ", at);
            putFrame(question, &trace->frames.items[at], 1);
            textPut(out, "\n");
        }
        if (folded)
            textFormat(out, "     ... %s more frames like the last %zu\n", figureCount(folded).text,
                       period);
        at += folded;
    }
    putOmitted(out, trace->frames.count, at, "frames");
    if (trace->problem)
        textFormat(out, "     %s at " ADDRESS "\n", trace->problem, trace->problemAt);
}

static void putBacktrace(const Question *question, const Listed *listed)
{
    Trace trace = {0};
    putThread(question, listed);
    if (listed->running)
        textPut(question->out, "     (it is running, so its youngest frames may be missing)\n");
    trace.problem = readFrames(question->heap, listed->thread.stack, MAX_FRAMES, &trace);
    putTrace(question, &trace);
    free(trace.frames.items);
}

/* Thread 0 means those that are running, or all if none is. */
bool answerBacktrace(const Question *question)
{
    ThreadList list = {0};
    bool listed = listThreads(question->heap, &list);
    bool anyRuns = false;
    uint64_t wanted = question->subject, found = 0;
    for (size_t i = 0; i < list.count; i++)
        anyRuns |= list.items[i].running != NULL;
    for (size_t i = 0; i < list.count; i++) {
        const Listed *one = &list.items[i];
        if (wanted ? wanted != one->thread.id && untagged(wanted) != one->tso.address
                   : anyRuns && !one->running)
            continue;
        if (found++ < THREADS_TRACED)
            putBacktrace(question, one);
    }
    putOmitted(question->out, found, THREADS_TRACED, "threads");
    free(list.items);
    if (!listed)
        return failNoMemory(question->error);
    return found > 0 || failWith(question->error, "there is no %sthread; `rts threads` lists them",
                                 wanted ? "such " : "");
}
