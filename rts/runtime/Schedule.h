/* The scheduler.
 *
 * Run: the time from the start of a main thread until it finishes or something ends the run. The
 * caller's OS thread serves capability 0, and workers serve the others. Between runs the world is
 * stopped, and other threads stay as they are.
 * Safe point: where a running thread looks at cap->interrupt: on entry to a body, and on return. */
#pragma once

#include "GC.h"
#include "Messages.h"

typedef enum {
    RUN_FINISHED,
    RUN_EXITED, /* the program called exit */
    RUN_FAILED, /* a run-time error, or <<loop>> */
    RUN_DEADLOCKED,
    RUN_HEAP_EXHAUSTED,
    RUN_STACK_EXHAUSTED,
    RUN_INTERRUPTED,
} RunEnding;

typedef struct {
    RunEnding ending;
    int status;        /* for the process to exit with */
    StgClosure *value; /* RUN_FINISHED: the main thread's result */
    RtsError error;    /* empty after RUN_FINISHED and RUN_EXITED */
} RunOutcome;

/* Guards the run queues, the sleepers, MVars, blocking queues and every thread that is not running.
 * Take it before sm_mutex. */
extern pthread_mutex_t sched_mutex;

void initScheduler(void);
void stopScheduler(void);

/* Makes a run, with a new main thread that evaluates the closure. */
RunOutcome scheduleMainThread(StgClosure *closure);

/* Asks for the world to be stopped and the heap collected, and returns at once. Any OS thread may
 * call it, whatever locks it holds. Between runs, the request waits for the next run. */
void requestGC(bool major);
/* Collects at once. Only between runs. */
void collectBetweenRuns(bool major);
/* Ends the run as RUN_INTERRUPTED, by the next tick. Safe in a signal handler. */
void interruptRun(void);
/* Ends the time slices. For the ticker. */
void tickScheduler(void);

/* For a running thread, which must then leave the interpreter. The first ending stands. */
void endRun(RunEnding ending, int status, const SourcePos *pos, const char *format, ...)
    PRINTF_LIKE(4, 5);
void exitRun(int status);
void endRunHeapExhausted(void);
#define failRun(pos, ...) endRun(RUN_FAILED, 1, pos, __VA_ARGS__)

/* The caller of these holds sched_mutex. */
void makeRunnable(Capability *cap, StgTSO *tso);
void addSleeper(Capability *cap, StgTSO *tso, uint64_t wake_at);
void visitSchedulerRoots(RootVisitor *visit);
