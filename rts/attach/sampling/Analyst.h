/* The study of one program: its jobs go in, are done on the AnalysisThread, and tell the sampler
 * what they found. The tracer's thread makes every call, and none waits for a job. */
#pragma once

#include "attach/sampling/AnalysisThread.h"
#include "attach/sampling/Job.h"

typedef struct Analyst Analyst;

/* What the jobs have come to so far. */
typedef struct Progress {
    unsigned submitted, done;
    unsigned samples;  /* that were recorded, those of blocks alone too */
    unsigned refusals; /* of a heap at rest */
    unsigned spoiled;  /* jobs that the program's running on made void */
    double seconds;    /* of processor time */
    /* Of the last sample. */
    double sampleSeconds;
    uint64_t liveBytes;
    bool isExact, seesRise;
} Progress;

/* Costs little, and gives NULL only for lack of memory. `arguments` and `command` must outlive it.
 * `isFirst`: the program runs in the process that we started or attached to. */
Analyst *analystOpen(AnalysisThread *thread, const Arguments *arguments, char *const command[],
                     pid_t pid, bool isFirst);
/* Opens the study and the profile. Call it before the first job. */
bool analystBegin(Analyst *analyst, Error *error);

/* Takes over the job, also if that fails for lack of memory. */
bool analystSubmit(Analyst *analyst, Job *job);
Progress analystProgress(Analyst *analyst);
/* Jobs that are not done. */
unsigned analystWaiting(Analyst *analyst);
/* The suspects of the last analysis that has ended. False if they were taken already. */
bool analystTakeSuspects(Analyst *analyst, Suspects *suspects);
/* The live bytes of the core that --save has so far. */
uint64_t analystSavedBytes(Analyst *analyst);
/* True once the heap has been refused so often that more samples would be a waste. */
bool analystGaveUp(Analyst *analyst);

/* A line for the report. `text` must last until analystFinish. */
void analystNote(Analyst *analyst, const char *text);
/* As studyCannotWatch, and likewise. */
void analystCannotWatch(Analyst *analyst, const char *note);

/* The rest only when no job is waiting. */

/* Why there is no sample, if some were tried. */
const char *analystRefusal(const Analyst *analyst);
/* As runFinishProcess. */
bool analystFinish(Analyst *analyst, const ProcessFacts *facts, size_t *findings, Error *error);
void analystClose(Analyst *analyst);
