/* Waits are summed for each origin of thunks, and given to the study at the end. Times are on the
 * program's clock, so a pause for a sample is not taken for waiting. */
#include "Contention.h"

#include <stdlib.h>

#include "Inspector.h"
#include "Profiler.h"
#include "diag/Study.h"
#include "heap/Closure.h"

/* Guarded by sched_mutex. */
static VECTOR(Wait) waits;
static bool sample_before_gc;

static int64_t programNanoseconds(void)
{
    return programSeconds() * 1e9;
}

void noteWaitBegins(StgTSO *tso)
{
    tso->waiting_since = programNanoseconds();
}

static Wait *waitsFor(const StgInfo *thunk)
{
    for (size_t i = 0; i < waits.count; i++)
        if (waits.items[i].code == (Addr)thunk)
            return &waits.items[i];
    if (!VECTOR_PUSH(waits, (Wait){.code = (Addr)thunk}))
        outOfMemory();
    return &waits.items[waits.count - 1];
}

static void addWaiters(const StgBlockingQueue *queue, const StgInfo *thunk)
{
    if (queue->queue == END_TSO_QUEUE)
        return;
    Wait *wait = waitsFor(thunk);
    int64_t now = programNanoseconds();
    uint64_t waiters = 0;
    for (const MessageBlackHole *m = queue->queue; m != END_TSO_QUEUE; m = m->link, waiters++)
        wait->seconds += (now - m->tso->waiting_since) / 1e9;
    wait->threads += waiters;
    if (waiters > wait->atOnce)
        wait->atOnce = waiters;
}

void noteWaitsEnd(const StgBlockingQueue *queue, const StgInfo *thunk)
{
    pthread_mutex_lock(&sched_mutex);
    if (isInspecting())
        addWaiters(queue, thunk);
    pthread_mutex_unlock(&sched_mutex);
}

/* The waits that never ended: for the thunks that this thread was still evaluating. */
static void addUnfinishedWaits(const StgTSO *tso)
{
    const StgWord *frame = tso->stackobj->sp;
    for (const StgInfo *info; (info = (const StgInfo *)frame[0]) != INFO(stop_thread);) {
        if (info == INFO(named_upd_frame)) {
            const StgClosure *indirectee = ((const StgThunk *)frame[1])->indirectee;
            if (typeOf(indirectee) == BLOCKING_QUEUE)
                addWaiters((const StgBlockingQueue *)indirectee, (const StgInfo *)frame[2]);
        }
        frame = info == INFO(underflow) ? ((StgStack *)frame[1])->sp : frame + info->words;
    }
}

static void reportWaits(Study *study, Heap *heap)
{
    for (const generation *gen = g0; gen <= oldest_gen; gen++)
        for (const StgTSO *tso = gen->threads; tso != END_TSO_QUEUE; tso = tso->global_link)
            if (tso->what_next != ThreadComplete)
                addUnfinishedWaits(tso);
    for (size_t i = 0; i < waits.count; i++) {
        /* This tells the names that the address is an info pointer, and not a closure's. */
        heapInfoAt(heap, waits.items[i].code);
        studyAddWait(study, heap, &waits.items[i]);
    }
    free(waits.items);
    waits = (__typeof__(waits)){0};
}

void startContentionWatch(void)
{
    waits.count = 0;
    sample_before_gc = false;
    if (isWatchingBlackholes())
        beforeReport(reportWaits);
}

/* A collection removes the BLACKHOLEs of finished thunks. So that they are counted too, every other
 * sample is taken just before one, unless the user has chosen the samples with -i. */
void contentionBeforeGC(void)
{
    if (!isWatchingBlackholes() || rts_flags.options.interval >= 0 || !isSampleAlarmRinging())
        return;
    sample_before_gc = !sample_before_gc;
    if (sample_before_gc)
        answerSampleAlarm(false);
}
