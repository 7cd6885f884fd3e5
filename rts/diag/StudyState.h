/* What Study.c and StudySample.c share. */
#pragma once

#include "diag/Budget.h"
#include "diag/HeapSize.h"
#include "diag/Notes.h"
#include "diag/Study.h"
#include "diag/Timeline.h"
#include "diag/leaks/Sightings.h"
#include "diag/snapshot/Retainers.h"

/* A result that comes from one sample, and is replaced when a larger one comes. */
typedef struct KeptResult {
    Pool pool;
    uint64_t size;
    bool present;
} KeptResult;

struct Study {
    StudyOptions options;
    Strings strings;
    Timeline timeline;
    RetainerProfiler retainers;
    History history;
    SuspectLog suspects;
    BlackholeLog blackholes;
    Budget budget;
    HeapSize size;
    Sample sample;
    Pool samplePool, conclusions, faults;
    KeptResult blockTotals, dominators, thunkGraph, megablocks, waste;
    uint64_t peakMegablocks, peakBlocks;
    uint64_t bytesAtRest; /* of the last sample of a program at rest that got a dominator tree */
    bool peakIsExact, seesRise;
    Report report;
    Notes notes;
};

static inline bool studyRanOutOfMemory(const Study *study)
{
    return study->strings.pool.failed || study->blockTotals.pool.failed ||
           study->dominators.pool.failed || study->thunkGraph.pool.failed ||
           study->megablocks.pool.failed;
}
