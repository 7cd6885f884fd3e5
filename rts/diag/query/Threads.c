#include "diag/query/Threads.h"

#include "base/CycleCheck.h"

#include <stdio.h>

enum { MAX_PERIOD = 4, MIN_REPEATS = 4 };

static bool currentClosure(Heap *heap, Addr pointer, ClosureType type, Closure *closure)
{
    Addr copy = forwardingAddress(heap, pointer);
    return closureAt(heap, copy ? copy : pointer, closure) && closure->info->type == type;
}

static int byNumber(const void *left, const void *right)
{
    return COMPARE(((const ListedThread *)left)->thread.id,
                   ((const ListedThread *)right)->thread.id);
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

bool listThreads(Heap *heap, ThreadList *list)
{
    for (size_t i = 0; i < heap->roots.count; i++) {
        ListedThread listed = {0};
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
    sortArray(list->items, list->count, sizeof(ListedThread), byNumber);
    dropRepeats(list);
    return true;
}

StateWords stateOfThread(const ListedThread *listed)
{
    ThreadState state = listed->thread.state;
    const char *whole = listed->running                   ? "running"
                        : state == THREAD_RUNNABLE        ? "runnable"
                        : state == THREAD_IN_FOREIGN_CALL ? "in a foreign call"
                                                          : NULL;
    StateWords words;
    snprintf(words.text, sizeof words.text, "%s%s", whole ?: "waits on ",
             whole ? "" : threadWaitName(state));
    return words;
}

const char *readFrames(Heap *heap, Addr chunk, size_t limit, StackTrace *trace)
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

size_t repeatsFrom(const StackTrace *trace, size_t first, size_t *period)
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
