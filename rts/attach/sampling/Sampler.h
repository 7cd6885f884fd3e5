/* Decides, from a traced process's stops and from the clock, when to take a sample. The tracer's
 * thread makes every call. */
#pragma once

#include "attach/sampling/Capture.h"
#include "attach/sampling/ProgramClock.h"
#include "attach/sampling/WriteWatch.h"
#include "diag/BudgetWatch.h"
#include "diag/Pacer.h"

typedef enum Phase {
    PHASE_LOADING, /* since exec, calls are traced until a runtime reserves its heap */
    PHASE_FOREIGN, /* none did, or the calls were not traced; we look now and then */
    PHASE_FORKED,  /* a copy of a Haskell program, which may be about to call exec */
    PHASE_RUNNING,
    PHASE_EXITING, /* since the exit hook, calls are traced until the runtime is about to go */
    PHASE_OVER,    /* no more samples */
} Phase;

/* The wait for the end of a GC, while a sample is due. */
typedef struct Seek {
    bool active;
    double began, gcBegan;
    uint64_t stopsBefore;
    GcCounters counters;        /* at its start, or at the end of the last GC since */
    uint64_t unforced;          /* the word that we zeroed to force a major GC, or 0 */
    bool passedMinorGc;         /* one that was under way when we did */
    uint64_t collectionsUnseen; /* those since `counters` that an untraced thread may have made */
    double retry; /* after a moment that was of no use, no other is taken before this time */
} Seek;

typedef struct Sampler {
    const Arguments *arguments;
    Tracer *tracer;
    Analyst *analyst;
    double start; /* on clockNow's clock */
    Runtime runtime;
    Capture capture;
    ProgramClock clock;
    Pacer pacer;
    BudgetWatch budget;
    WaitWatch waits;
    WriteWatch writes;
    Progress seen;       /* what the pacer has been told */
    double lastSample;   /* its time in SampleFacts */
    double ownSeconds;   /* the processor time of the holds since the pacer's last sample */
    double pinnedSince;  /* on clockNow's clock; 0 if it is not pinned */
    double watchersHold; /* the seconds for which it was held so that suspects could not move */
    bool owesSample;     /* the last job was a survey, or was spoiled */
    Phase phase;
    Seek seek;
    double wake, hookDue, ended; /* on clockNow's clock */
    bool tracedLoading;          /* it began in PHASE_LOADING */
    bool tracedFromStart;        /* and so did its runtime */
    unsigned loadingCalls, attempts;
    double lastEvent, lastThreadExit;
    uint64_t watchGrant; /* stops allowed for watching for the exit without a hook */
    bool resetSigint;    /* the last sigaction gave SIGINT its default */
    bool gcsAreSilent;   /* they make no system call */
    bool owesExitSample;
    bool mayBeOverBudget; /* that is why the next sample is wanted */
    uint64_t majorsAtExit;
    bool isHaskell; /* as far as we know; it may still be one that we cannot sample */
    Error refusal;  /* why there is no runtime to sample; empty if we cannot say */
} Sampler;

/* A Sampler serves one program: after an exec, the process needs a new one. */
void samplerInit(Sampler *sampler, const Arguments *arguments, Tracer *tracer, Analyst *analyst);
/* Only when no job is waiting. */
void samplerFree(Sampler *sampler);

/* For a process that runs already. Fails, with `refusal`, if it has no runtime that we can read. */
bool samplerAttach(Sampler *sampler);
/* For a process that is stopped at an exec. */
void samplerOnExec(Sampler *sampler, bool tracesLoading);
/* For a child of fork, at its first stop. A Haskell program's is studied if it lasts, and with
 * `catchesExit` also if it exits sooner by way of its runtime. */
void samplerOnFork(Sampler *sampler, Sampler *parent, bool catchesExit);
/* The program has gone, or we have left it. */
void samplerEnd(Sampler *sampler);
/* After that: for how long we followed it, and for how much of that time it could not be read. */
double samplerSeconds(const Sampler *sampler);
double samplerUnseenSeconds(const Sampler *sampler);
/* Takes no more samples, and undoes what we changed in the process. */
void samplerLeave(Sampler *sampler);

/* When samplerTick next has work. */
double samplerWake(const Sampler *sampler);
/* Either may hold the process; the caller then resumes it. */
void samplerTick(Sampler *sampler);
void samplerOnStop(Sampler *sampler, Tracee *tracee);
/* Learns from the jobs that are done, and sets what the tracer stops at next. Call it before
 * resuming. */
void samplerSettle(Sampler *sampler);
