/* One moment of a program that waits to be analysed, with what was seen as it was taken. */
#pragma once

#include "attach/process/Snapshot.h"
#include "attach/sampling/WaitWatch.h"
#include "diag/Study.h"
#include "heap/Survey.h"

/* See Note [How a sample is taken] in Capture.c. */
typedef enum JobKind {
    JOB_COPIED,    /* the snapshot has all of the heap */
    JOB_CACHED,    /* it reads the rest from the program, through a cache */
    JOB_COPY_REST, /* it is to copy the rest from the program first */
    JOB_ON_DEMAND, /* it copies what it needs from the program, as most is dead at an exit */
    JOB_SURVEY,    /* no sample, but a survey for the next */
    JOB_BLOCKS,    /* no sample: there is memory only to check the blocks */
} JobKind;

typedef struct Job {
    JobKind kind;
    Snapshot snapshot;
    Heap *heap;    /* or NULL; its Target is still the tracer's */
    Error refusal; /* why there is none */
    Layout layout; /* by which it was read */
    Target *target;
    Survey *survey;
    uint64_t cacheBytes;
    SampleFacts facts;
    Waits waits;         /* seen since the last job */
    Sightings sightings; /* likewise */
    bool settled;        /* the runtime was at rest, so a failure is no accident of timing */
    bool saves;          /* it is exact, and so may be saved as a core */
} Job;

static inline void jobFree(Job *job)
{
    heapClose(job->heap);
    memoryClose(job->snapshot.memory);
    free(job->waits.items);
    free(job->sightings.items);
}
