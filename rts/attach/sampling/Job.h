/* One snapshot that waits to be analysed, with what was seen as it was taken. */
#pragma once

#include "attach/process/Snapshot.h"
#include "attach/sampling/WaitWatch.h"
#include "diag/Study.h"

typedef struct Job {
    Snapshot snapshot;
    Target *target; /* the analyst's alone until no job is waiting */
    SampleFacts facts;
    Waits waits;         /* seen since the last job; taken over with the snapshot */
    Sightings sightings; /* likewise */
    bool settled;        /* the runtime was at rest, so a failure is no accident of timing */
    bool disturbed;      /* a thread may have run Haskell code while the snapshot was taken */
    bool inInnerNamespace;
    pid_t clone; /* what the snapshot reads from, or 0 */
    pid_t program;
    RtsProbe probe;
    /* If not 0, a copy of this size did not fit. The snapshot reads the program itself, which must
     * be held until the job is done, and only its blocks are checked. */
    uint64_t lackedBytes;
} Job;
