#include "attach/sampling/WaitWatch.h"

#include "attach/process/Snapshot.h"

#include <math.h>

enum { MAX_THREADS = 100000 };

/* A look comes this often, but takes no more than a twentieth of the time. */
static const double LOOK_INTERVAL = 0.004, REST_PER_WORK = 20;
/* A look stands for the time since the last, up to this: a longer gap was a pause, not waiting. */
static const double LONGEST_GAP = 0.05;

typedef VECTOR(Waiter) Waiters;

static void listWaiters(Heap *heap, const RtsProbe *probe, Waiters *waiters)
{
    size_t steps = 0;
    for (unsigned g = 0; g < probe->generationCount; g++) {
        GenerationHead generation;
        Closure tso;
        Waiter waiter;
        if (!memoryRead(heap->memory, probe->generations + (Addr)g * probe->generationBytes,
                        &generation, sizeof generation))
            return;
        for (Addr at = generation.threads;
             steps++ < MAX_THREADS && closureAt(heap, at, &tso) && tso.info->type == CT_TSO;
             at = tso.words[TSO_GLOBAL_LINK_WORD])
            if (waiterAt(heap, &tso, &waiter) && !VECTOR_PUSH(*waiters, waiter))
                return;
    }
}

static void addWait(Waits *waits, Wait wait)
{
    for (Wait *known = waits->items; known < waits->items + waits->count; known++) {
        if (known->code == wait.code) {
            known->threads += wait.threads;
            known->seconds += wait.seconds;
            known->atOnce = wait.atOnce > known->atOnce ? wait.atOnce : known->atOnce;
            return;
        }
    }
    (void)VECTOR_PUSH(*waits, wait); /* a sample that is lost only makes the estimate lower */
}

static void look(WaitWatch *watch, Heap *heap, const RtsProbe *probe, double seconds)
{
    Waiters waiters = {0};
    Table waiting = {0};
    listWaiters(heap, probe, &waiters);
    sortArray(waiters.items, waiters.count, sizeof(Waiter), compareWaiters);
    for (size_t at = 0; at < waiters.count;) {
        Addr blackhole = waiters.items[at].blackhole;
        Wait wait = {.code = blackholeCode(heap, blackhole)};
        for (; at < waiters.count && waiters.items[at].blackhole == blackhole; at++) {
            uint64_t thread = waiters.items[at].thread;
            if (tableFind(&waiting, thread) || !tablePut(&waiting, thread, 0))
                continue;
            wait.threads += !tableFind(&watch->waiting, thread);
            wait.seconds += seconds;
            wait.atOnce++;
        }
        addWait(&watch->waits, wait);
    }
    tableFree(&watch->waiting);
    watch->waiting = waiting;
    free(waiters.items);
}

static bool readMemory(void *memory, Addr address, void *buffer, size_t size)
{
    return memoryRead(memory, address, buffer, size);
}

double waitWatchLook(WaitWatch *watch, Target *target, const RtsProbe *probe, Proc proc,
                     CodeFiles *files)
{
    double now = clockNow();
    if (now < watch->due)
        return watch->due;
    double began = threadSeconds();
    Snapshot live;
    Error ignored;
    GcCounters counters;
    if (snapshotOpen(&live, proc, files, NULL, 0, &ignored)) {
        HeapIndex none = {0};
        Heap heap = {.target = target, .memory = live.memory, .index = &none};
        double since = watch->lastLook > 0 ? now - watch->lastLook : LOOK_INTERVAL;
        if (readGcCounters(probe, readMemory, live.memory, &counters) && !counters.collecting)
            look(watch, &heap, probe, fmin(since, fmax(LONGEST_GAP, watch->due - watch->lastLook)));
        memoryClose(live.memory);
    }
    watch->lastLook = now;
    watch->due = now + fmax(LOOK_INTERVAL, REST_PER_WORK * (threadSeconds() - began));
    return watch->due;
}

Waits waitWatchTake(WaitWatch *watch)
{
    Waits waits = watch->waits;
    watch->waits = (Waits){0};
    return waits;
}

void waitWatchFree(WaitWatch *watch)
{
    tableFree(&watch->waiting);
    free(watch->waits.items);
    *watch = (WaitWatch){0};
}
