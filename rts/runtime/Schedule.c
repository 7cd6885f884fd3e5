/* The scheduler loop, which every capability runs.
 *
 * Note [Stopping the world]
 * A capability holds sched_mutex whenever it is not in the interpreter or waiting for work. So
 * whoever holds the lock while n_running is 0 has the world stopped. To get there, set a flag that
 * the loop tests before it starts a thread, and interrupt every capability: the last one to come
 * back does the work. The loop clears its interrupt before it reads the flags, so none is missed.
 */
#include "Schedule.h"

#include <stdlib.h>

#include "Interpreter.h"
#include "RtsFlags.h"
#include "Threads.h"
#include "Timer.h"

enum { WANT_MINOR_GC = 1, WANT_MAJOR_GC = 2 };

pthread_mutex_t sched_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;
static unsigned gc_requests; /* atomic */
static bool interrupted;     /* atomic */

static struct {
    bool in_run, shutting_down;
    uint32_t n_running;
    StgTSO *main_thread;
    StgTSO *sleepers_hd, *sleepers_tl; /* the first to wake comes first */
    RunOutcome outcome;
} sched;

static void interruptCapabilities(void)
{
    for (uint32_t i = 0; i < n_capabilities; i++)
        __atomic_store_n(&capabilities[i]->interrupt, true, __ATOMIC_SEQ_CST);
}

void requestGC(bool major)
{
    __atomic_fetch_or(&gc_requests, major ? WANT_MAJOR_GC : WANT_MINOR_GC, __ATOMIC_SEQ_CST);
    interruptCapabilities();
}

static bool isGCRequested(void)
{
    return __atomic_load_n(&gc_requests, __ATOMIC_SEQ_CST) != 0;
}

void interruptRun(void)
{
    STORE_RELEASE(&interrupted, true);
}

void tickScheduler(void)
{
    for (uint32_t i = 0; i < n_capabilities; i++)
        STORE_RELEASE(&capabilities[i]->context_switch, true);
    interruptCapabilities();
    /* Requests are made without the lock, so it falls to the tick to wake idle capabilities. */
    if (isGCRequested() || LOAD_ACQUIRE(&interrupted))
        pthread_cond_broadcast(&work_arrived);
}

static void setOutcome(const RunOutcome *outcome)
{
    if (!sched.in_run)
        return;
    sched.in_run = false;
    sched.outcome = *outcome;
    interruptCapabilities();
    pthread_cond_broadcast(&work_arrived);
}

static void lockAndSetOutcome(const RunOutcome *outcome)
{
    pthread_mutex_lock(&sched_mutex);
    setOutcome(outcome);
    pthread_mutex_unlock(&sched_mutex);
}

void endRun(RunEnding ending, int status, const SourcePos *pos, const char *format, ...)
{
    RunOutcome outcome = {.ending = ending, .status = status};
    va_list args;
    va_start(args, format);
    vsetError(&outcome.error, pos, format, args);
    va_end(args);
    lockAndSetOutcome(&outcome);
}

void exitRun(int status)
{
    lockAndSetOutcome(&(RunOutcome){.ending = RUN_EXITED, .status = status});
}

static RunOutcome heapExhausted(void)
{
    RunOutcome outcome = {.ending = RUN_HEAP_EXHAUSTED, .status = EXIT_HEAP_OVERFLOW};
    if (rts_flags.max_heap_bytes)
        setError(&outcome.error, NULL,
                 "heap exhausted: the limit is %zu bytes; raise it with +RTS -M<size>",
                 rts_flags.max_heap_bytes);
    else
        setError(&outcome.error, NULL, "heap exhausted: the operating system refused more memory");
    return outcome;
}

void endRunHeapExhausted(void)
{
    RunOutcome outcome = heapExhausted();
    lockAndSetOutcome(&outcome);
}

static void setLink(Capability *cap, StgTSO *tso, StgTSO *next)
{
    tso->link = next;
    dirtyTSO(cap, tso);
}

/* Inserts after `previous`, or at the front if that is END_TSO_QUEUE. */
static void insertThread(Capability *cap, StgTSO **hd, StgTSO **tl, StgTSO *previous, StgTSO *tso)
{
    if (previous == END_TSO_QUEUE) {
        setLink(cap, tso, *hd);
        *hd = tso;
    } else {
        setLink(cap, tso, previous->link);
        setLink(cap, previous, tso);
    }
    if (previous == *tl)
        *tl = tso;
}

static StgTSO *popThread(StgTSO **hd, StgTSO **tl)
{
    StgTSO *tso = *hd;
    *hd = tso->link;
    if (*hd == END_TSO_QUEUE)
        *tl = END_TSO_QUEUE;
    tso->link = END_TSO_QUEUE;
    return tso;
}

void makeRunnable(Capability *cap, StgTSO *tso)
{
    tso->why_blocked = NotBlocked;
    tso->block_info.closure = END_TSO_QUEUE;
    insertThread(cap, &cap->run_queue_hd, &cap->run_queue_tl, cap->run_queue_tl, tso);
    pthread_cond_signal(&work_arrived);
}

void addSleeper(Capability *cap, StgTSO *tso, uint64_t wake_at)
{
    tso->why_blocked = BlockedOnDelay;
    tso->block_info.target = wake_at;
    StgTSO *previous = sched.sleepers_tl;
    if (previous != END_TSO_QUEUE && previous->block_info.target > wake_at) {
        previous = END_TSO_QUEUE;
        for (StgTSO *t = sched.sleepers_hd; t->block_info.target <= wake_at; t = t->link)
            previous = t;
    }
    insertThread(cap, &sched.sleepers_hd, &sched.sleepers_tl, previous, tso);
    /* An idle capability may be waiting for a later time. */
    pthread_cond_signal(&work_arrived);
}

static void wakeSleepers(Capability *cap)
{
    if (sched.sleepers_hd == END_TSO_QUEUE)
        return;
    uint64_t now = monotonicNanoseconds();
    while (sched.sleepers_hd != END_TSO_QUEUE && sched.sleepers_hd->block_info.target <= now)
        makeRunnable(cap, popThread(&sched.sleepers_hd, &sched.sleepers_tl));
}

/* From the capability's own queue, or else from another's. NULL if no thread can run. */
static StgTSO *takeRunnableThread(Capability *cap)
{
    wakeSleepers(cap);
    for (uint32_t i = 0; i < n_capabilities; i++) {
        Capability *owner = capabilities[(cap->no + i) % n_capabilities];
        if (owner->run_queue_hd != END_TSO_QUEUE)
            return popThread(&owner->run_queue_hd, &owner->run_queue_tl);
    }
    return NULL;
}

void visitSchedulerRoots(RootVisitor *visit)
{
    visit((StgClosure **)&sched.main_thread);
    visit((StgClosure **)&sched.sleepers_hd);
    visit((StgClosure **)&sched.sleepers_tl);
    for (uint32_t i = 0; i < n_capabilities; i++) {
        visit((StgClosure **)&capabilities[i]->run_queue_hd);
        visit((StgClosure **)&capabilities[i]->run_queue_tl);
    }
}

static void finishThread(StgTSO *tso, StgClosure *result)
{
    tso->what_next = ThreadComplete;
    if (tso == sched.main_thread)
        setOutcome(&(RunOutcome){.ending = RUN_FINISHED, .value = result});
}

/* A thread that stopped only for a collection keeps its turn. */
static void requeueThread(Capability *cap, StgTSO *tso)
{
    bool had_turn = __atomic_exchange_n(&cap->context_switch, false, __ATOMIC_RELAXED);
    StgTSO *previous = had_turn ? cap->run_queue_tl : END_TSO_QUEUE;
    insertThread(cap, &cap->run_queue_hd, &cap->run_queue_tl, previous, tso);
}

static void runThread(Capability *cap, StgTSO *tso)
{
    tso->cap = cap;
    cap->current_tso = tso;
    dirtyTSO(cap, tso);
    dirtyStack(cap, tso->stackobj);
    sched.n_running++;
    pthread_mutex_unlock(&sched_mutex);

    StgClosure *result = NULL;
    ThreadStop stop = interpret(cap, &result);

    pthread_mutex_lock(&sched_mutex);
    sched.n_running--;
    cap->current_tso = NULL;
    if (stop == STOP_PREEMPTED)
        requeueThread(cap, tso);
    else if (stop == STOP_FINISHED)
        finishThread(tso, result);
    if (!sched.in_run)
        pthread_cond_broadcast(&work_arrived);
}

static void serveGCRequests(void)
{
    unsigned requests = __atomic_exchange_n(&gc_requests, 0, __ATOMIC_SEQ_CST);
    if (!collectGarbage(requests & WANT_MAJOR_GC)) {
        RunOutcome outcome = heapExhausted();
        setOutcome(&outcome);
    }
    pthread_cond_broadcast(&work_arrived);
}

void collectBetweenRuns(bool major)
{
    pthread_mutex_lock(&sched_mutex);
    requestGC(major);
    serveGCRequests();
    pthread_mutex_unlock(&sched_mutex);
}

static void reportDeadlock(void)
{
    RunOutcome outcome = {.ending = RUN_DEADLOCKED, .status = EXIT_FAILURE};
    bool on_thunk = sched.main_thread->why_blocked == BlockedOnBlackHole;
    setError(&outcome.error, threadPosition(sched.main_thread), "deadlock: %s",
             on_thunk ? "<<loop>>: the main thread needs a value that no thread can finish"
                      : "thread blocked indefinitely in an MVar operation");
    setOutcome(&outcome);
}

static void reportInterrupt(void)
{
    STORE_RELEASE(&interrupted, false);
    setOutcome(&(RunOutcome){RUN_INTERRUPTED, EXIT_INTERRUPTED, NULL, {"interrupted"}});
}

static void runOrWait(Capability *cap)
{
    StgTSO *tso = takeRunnableThread(cap);
    if (tso)
        runThread(cap, tso);
    else if (sched.sleepers_hd != END_TSO_QUEUE)
        waitUntil(&work_arrived, &sched_mutex, sched.sleepers_hd->block_info.target);
    else if (sched.n_running > 0)
        pthread_cond_wait(&work_arrived, &sched_mutex);
    else
        reportDeadlock();
}

static bool isDone(const Capability *cap)
{
    return cap->no == 0 ? !sched.in_run && sched.n_running == 0 : sched.shutting_down;
}

/* Holds sched_mutex. See Note [Stopping the world]. */
static void schedule(Capability *cap)
{
    while (!isDone(cap)) {
        __atomic_store_n(&cap->interrupt, false, __ATOMIC_SEQ_CST);
        bool wants_gc = isGCRequested();
        if (!sched.in_run || (wants_gc && sched.n_running > 0))
            pthread_cond_wait(&work_arrived, &sched_mutex);
        else if (LOAD_ACQUIRE(&interrupted))
            reportInterrupt();
        else if (wants_gc)
            serveGCRequests();
        else
            runOrWait(cap);
    }
}

RunOutcome scheduleMainThread(StgClosure *closure)
{
    Capability *cap = capabilities[0];
    pthread_mutex_lock(&sched_mutex);
    sched.main_thread = createThread(cap, closure);
    sched.in_run = true;
    makeRunnable(cap, sched.main_thread);
    pthread_cond_broadcast(&work_arrived);
    schedule(cap);
    sched.main_thread = END_TSO_QUEUE;
    RunOutcome outcome = sched.outcome;
    pthread_mutex_unlock(&sched_mutex);
    return outcome;
}

static void *runWorker(void *cap)
{
    pthread_mutex_lock(&sched_mutex);
    schedule(cap);
    pthread_mutex_unlock(&sched_mutex);
    return NULL;
}

void initScheduler(void)
{
    sched.shutting_down = false;
    sched.main_thread = sched.sleepers_hd = sched.sleepers_tl = END_TSO_QUEUE;
    gc_requests = 0;
    STORE_RELEASE(&interrupted, false);
    next_thread_id = 1;
    for (uint32_t i = 1; i < n_capabilities; i++)
        capabilities[i]->worker = startOSThread(runWorker, capabilities[i]);
}

void stopScheduler(void)
{
    pthread_mutex_lock(&sched_mutex);
    sched.shutting_down = true;
    pthread_cond_broadcast(&work_arrived);
    pthread_mutex_unlock(&sched_mutex);
    for (uint32_t i = 1; i < n_capabilities; i++)
        pthread_join(capabilities[i]->worker, NULL);
}
