/* Recognising the runtime in a traced process, and turning one moment of it into a job. */
#pragma once

#include "attach/process/ExitHook.h"
#include "attach/process/Inject.h"
#include "attach/sampling/Analyst.h"
#include "attach/sampling/GcTimer.h"
#include "attach/sampling/IdleTimer.h"
#include "attach/sampling/WriteWatch.h"

typedef struct Capture {
    const Arguments *arguments;
    Tracer *tracer;
    Analyst *analyst;
    double start; /* on clockNow's clock */
    CodeFiles files;
    Target *target;
    ExitHook hook;
    bool probed;
    RtsProbe probe;
    WaitWatch watch;
    WriteWatch writes;
    double heldSeconds; /* for analyses, so that the suspects could not move */
    bool holds;         /* for the analysis of the next sample */
    IdleTimer idle;
    BudgetWatch budget;
    GcTimer majors;       /* its seconds are those since the last sample */
    double waitedSeconds; /* so far, for us or for a processor */
    SampleFacts last;
    unsigned jobs;          /* submitted so far */
    uint64_t lackedBytes;   /* of the last snapshot that there was no memory for, or 0 */
    unsigned spoiled;       /* snapshots since the last job that were dropped, as a thread woke */
    double unreadableSince; /* on clockNow's clock; 0 while the kernel lets us read */
} Capture;

/* How long a thread may take to stop before we give up a sample. */
#define HOLD_SECONDS 2.0

/* Whether the mappings show the address space that GHC's runtime reserves as it starts. */
bool captureSeesReservation(Capture *capture);
/* Opens the Target, and installs the stubs unless we are passive. */
bool captureRecognise(Capture *capture, Error *error);
/* Whether the process holds a runtime, even one that captureRecognise refuses. */
bool captureIsHaskell(Capture *capture);
/* Holds the process if the runtime's counters have yet to be found. */
bool captureProbe(Capture *capture, Error *error);
/* Pulses also time the major GCs. */
bool capturePulse(Capture *capture, RtsPulse *pulse);
/* Whether --max-live calls for a sample now. */
bool captureMayBeOverBudget(Capture *capture, const RtsPulse *pulse);
/* Whether a snapshot would fit in the memory at hand. */
bool captureHasRoom(const Capture *capture);

/* Holds the process and submits a snapshot. `at` is the thread whose stop marks the moment, or
 * NULL. `settled`: no thread is running Haskell code or collecting. The pause counts from `since`.
 */
bool captureSample(Capture *capture, SampleFacts facts, Tracee *at, bool settled, double since);
/* Kills the clones that have been read. */
void captureCollect(Capture *capture);
/* Watches the suspects that the analyst has named since the last call. */
void captureWatchWrites(Capture *capture, double analysisSeconds);
void captureFree(Capture *capture);
