/* The threads of one traced process. One thread of ours makes every call; when that thread ends,
 * however it ends, the kernel lets them all go and they run on as if we had never been there.
 *
 * A thread is *still* when it can run none of its own code until we allow it: it is stopped, or
 * inside a traced system call, or stopped by job control. The process is *held* when all are.
 */
#pragma once

#include "attach/Proc.h"

#include <signal.h>
#include <sys/user.h>

typedef enum Stop {
    STOP_NONE,
    STOP_TRAP,   /* between two instructions, or about to restart a call: registers may be set */
    STOP_ENTRY,  /* at the start of a system call */
    STOP_RETURN, /* at its end */
    STOP_CLONE,  /* `message` is the new thread */
    STOP_EXEC,
    STOP_EXIT,  /* `message` is its wait status; the memory is still there */
    STOP_HOOK,  /* it has run the exit hook */
    STOP_GROUP, /* by job control */
} Stop;

typedef struct Tracee {
    pid_t tid;
    Stop stop;
    struct user_regs_struct regs; /* at its last stop */
    unsigned long message;
    double queuedSeconds; /* as procQueuedSeconds last said */
    bool fresh;           /* tracerNext has yet to return this stop */
    bool member;          /* a thread of the process */
    bool clone;           /* a copy of the process that we made; see Inject.h */
    bool dismissed;       /* such a copy, on its way out */
    bool inCall, listening, exiting, gone;
} Tracee;

/* The last time that the process was given a signal. */
typedef struct Delivery {
    double time;
    pid_t sender;
} Delivery;

typedef struct Tracer {
    pid_t pid;
    VECTOR(Tracee *) tracees;
    bool traceCalls; /* threads that are resumed stop at each system call */
    bool holding;
    Addr hookAt;    /* a SIGURG raised here is the exit hook's, not the program's */
    int stopSignal; /* what last stopped it by job control */
    bool ended;
    int status;     /* once ended, as from wait */
    uint64_t stops; /* so far */
    Delivery deliveries[NSIG];
} Tracer;

/* Starts tracing every thread, without stopping any. SIGCHLD must be blocked. */
bool tracerSeize(Tracer *tracer, pid_t pid, Error *error);
void tracerFree(Tracer *tracer);

/* A thread that has newly stopped, or NULL; never waits. The program's signals are passed on along
 * the way. A Tracee is valid until the next call. */
Tracee *tracerNext(Tracer *tracer);
/* Ends a hold, and resumes each thread whose stop has been seen. */
void tracerResume(Tracer *tracer);

/* False if the process is ending, or if a thread does not stop within `seconds`: it may be waiting
 * for a disk, or for a child of vfork. */
bool tracerHold(Tracer *tracer, double seconds);
/* During a hold: takes a still thread to STOP_TRAP, running none of its code. */
bool tracerPark(Tracer *tracer, Tracee *tracee);
/* During a hold: resumes one stopped thread with a ptrace request, and waits for its next stop. */
bool tracerStep(Tracer *tracer, Tracee *tracee, int request);
/* During a hold: waits for the first stop of a thread that was just created. */
Tracee *tracerAwait(Tracer *tracer, pid_t tid);
void tracerDetach(Tracee *tracee);
/* Kills a clone. */
void tracerDismiss(Tracer *tracer, pid_t clone);

/* A thread by which to reach the process's memory: the first may have exited before the rest. */
pid_t tracerLiveThread(const Tracer *tracer);
/* Whether each thread sleeps in a traced system call, or is stopped by job control. */
bool tracerIsIdle(const Tracer *tracer);
bool tracerIsJobStopped(const Tracer *tracer);
bool tracerHasClones(const Tracer *tracer);
/* Whether the thread was stopped in a call that the kernel will start again. */
bool traceeWillRestart(const Tracee *tracee);

/* Takes one of the signals, which are blocked, or returns 0 at the deadline. */
int awaitSignal(const sigset_t *signals, double deadline, siginfo_t *info);
