/* The threads of one traced process. One thread of ours makes every call; when that thread
 * ends, however it ends, the kernel lets them all go and they run on as if we had never been there.
 *
 * A thread is *still* when it can run none of its own code until we allow it: it is stopped, or
 * inside a traced system call, or stopped by job control. A thread is *left* when it sleeps in a
 * call that an interrupt could change; it may wake at any time. A process is *held* when each of
 * its threads is one or the other.
 */
#pragma once

#include "attach/process/Proc.h"
#include "base/Arch.h"

#include <signal.h>

typedef enum Stop {
    STOP_NONE,
    STOP_TRAP,   /* between two instructions, or about to restart a call: registers may be set */
    STOP_ENTRY,  /* at the start of a system call */
    STOP_RETURN, /* at its end */
    STOP_CLONE,  /* `message` is the new thread or process */
    STOP_EXEC,
    STOP_EXIT,  /* `message` is its wait status; the memory is still there */
    STOP_GROUP, /* by job control */
} Stop;

typedef struct Tracee {
    pid_t tid;
    Stop stop;
    KernelRegisters regs; /* at its last stop; of a left thread, what /proc shows */
    unsigned long message;
    double queuedSeconds; /* as procQueuedSeconds last said */
    bool fresh;           /* tracerNext has yet to return this stop */
    bool member;          /* a thread of the process */
    bool inCall, listening, exiting, gone;
    bool interrupted; /* by us, and we have yet to see what that did to its call */
    bool leftInCall;
    uint64_t switches; /* its TaskState's at the last look, if it slept then; otherwise 0 */
    double lookedAt;
    /* For Note [Forgotten calls]. */
    bool traced;     /* it was last resumed to stop at its next call */
    uint64_t sleeps; /* its TaskState's when /proc last showed it in a call, or 0 */
    unsigned handlers, callsToTrace;
} Tracee;

/* The last time that the process was given a signal. */
typedef struct Delivery {
    double time;
    pid_t sender;
} Delivery;

/* One process. */
typedef struct Tracer {
    struct TraceTree *tree;
    pid_t pid;
    Proc kept; /* see tracerKeepFiles */
    VECTOR(Tracee *) tracees;
    bool traceCalls; /* threads that are resumed stop at each system call */
    bool holding;
    bool pinned;       /* the hold outlasts tracerResume */
    bool cutCallShort; /* and could not mend it, as we are passive */
    Addr callStub;     /* see Inject.h; 0 until it is written */
    int stopSignal;    /* what last stopped it by job control */
    bool ended;        /* or was let go */
    int status;        /* once ended, as from wait */
    uint64_t stops;    /* so far */
    Delivery deliveries[NSIG];
    /* See Breakpoint.h. The thread is stopped during the call, and resumed after it. */
    void (*onBreakpoint)(void *context, const Tracee *tracee, int descriptor);
    void *breakpointContext;
    uint64_t breakpointSignals; /* a bit for each signal that a breakpoint has been given */
} Tracer;

/* For TraceTree.c, which has seen the thread stop with this code. */
void tracerTakeStop(Tracer *tracer, Tracee *tracee, int code);
/* A thread that has newly stopped, or NULL. A Tracee is valid until the next call. */
Tracee *tracerNext(Tracer *tracer);
/* Unless the process is pinned: ends a hold, and resumes each thread whose stop has been seen. */
void tracerResume(Tracer *tracer);

/* False if the process is ending, or if a thread does not stop within `seconds`: it may be waiting
 * for a disk, or for a child of vfork. */
bool tracerHold(Tracer *tracer, double seconds);
/* Whether an interrupt has yet to stop its thread, whose call we may then have to mend. */
bool tracerAwaitsInterrupts(const Tracer *tracer);
bool tracerLeftThreads(const Tracer *tracer);
/* Whether a left thread has run since the hold began, so that the memory may have changed. */
bool tracerWasDisturbed(const Tracer *tracer);
/* Between holds: interrupts the left threads that now allow it, so that their calls can be traced.
 * True if any has run since the last look. */
bool tracerCatchWakers(Tracer *tracer);
void tracerDetach(Tracee *tracee);

/* A thread by which to reach the process's memory: the first may have exited before the rest. */
pid_t tracerLiveThread(const Tracer *tracer);
/* Opens the files of Proc, which then stay open until exec. False if we may not read the process.
 */
bool tracerKeepFiles(Tracer *tracer);
Proc tracerProc(const Tracer *tracer);
/* Whether each thread sleeps in a system call, or is stopped by job control. */
bool tracerIsIdle(const Tracer *tracer);
/* Whether it is stopped at an exec, so that its memory is already another program's. */
bool tracerHasExeced(const Tracer *tracer);
bool tracerIsJobStopped(const Tracer *tracer);

/* Takes one of the signals, which are blocked, or returns 0 at the deadline. */
int awaitSignal(const sigset_t *signals, double deadline, siginfo_t *info);
