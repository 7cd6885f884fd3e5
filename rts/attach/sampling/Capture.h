/* Turns one moment of a traced program into a job, and keeps the program held for as long as a job
 * needs that. The tracer's thread makes every call. */
#pragma once

#include "attach/sampling/Analyst.h"
#include "attach/sampling/Runtime.h"

/* Zeroed but for `arguments` and `analyst`, it has taken none. It may be moved. */
typedef struct Capture {
    const Arguments *arguments;
    Analyst *analyst;
    struct Shared *shared; /* with the jobs */
    /* Numbers of jobs, counted from 1 as they are submitted. */
    unsigned lastReader; /* that reads the program itself */
    unsigned lastSurvey;
    unsigned awaited; /* the program is pinned until it is done */
    bool watchesLeftThreads;
    unsigned setbacks;     /* samples in a row that a major GC has spoiled */
    unsigned disturbances; /* and those that a waking thread has */
    Progress seen;
    uint64_t treeBytes; /* of the heap, when it was last copied for a dominator tree */
    bool lackedMemory;  /* for even the blocks of the last heap */
} Capture;

typedef struct Request {
    SampleFacts facts;
    bool atLandmark;    /* no thread can get at the heap */
    bool settled;       /* no thread is running Haskell code or collecting */
    bool collectsOften; /* as pacerSeesFrequentMajors */
    bool holds;         /* keep the program held until the analysis is done */
} Request;

/* Whether another job could be taken now, without a pile of copies. */
bool captureIsReady(const Capture *capture, const GcCounters *counters, bool isPeak);
/* Whether a sample would fit in the memory at hand. */
bool captureHasRoom(const GcCounters *counters);

/* For a process that is held. False if the moment is of no use; otherwise the job must be given to
 * captureSubmit. */
bool captureTake(Capture *capture, Runtime *runtime, const Request *request, Job *job);
void captureSubmit(Capture *capture, Job *job);

/* Pins the process, or lets it go, as the jobs need. Call it before each tracerResume. */
void captureSettle(Capture *capture, Tracer *tracer);
/* Only when no job is waiting. */
void captureFree(Capture *capture);
