/* One process of a run: its study, and the outputs that grow with each of its samples, which are
 * the heap profile and the eventlog. A Run opens and closes it. One thread at a time may use it. */
#pragma once

#include "diag/Study.h"
#include "report/Failures.h"
#include "report/Options.h"

typedef struct Recorder Recorder;
struct json_t;

Study *recorderStudy(Recorder *recorder);

/* Analyses a heap, and appends it to the profile and the eventlog. If one of those cannot be
 * written the study goes on, and runFinish gives the error. */
bool recorderSample(Recorder *recorder, Heap *heap, const SampleFacts *facts, Error *error);

/* The last sample, whole; NULL if there is none, or if it failed. */
const Sample *recorderLastSample(const Recorder *recorder);

/* Takes over a diff from diffOf, of the first heap and the last, for the report. */
void recorderSetDiff(Recorder *recorder, struct json_t *diff);

/* The rest is for Run.c. */

typedef struct SampleTotals {
    uint64_t samples;
    double pausedSeconds;
} SampleTotals;

/* The options and the run's outputs must outlive it. Its profile goes to `name`.hp. A `pid` of 0
 * leaves the facts of the process out of its report. */
struct Outputs;
Recorder *recorderOpen(const Options *options, struct Outputs *ofRun, char *const command[],
                       int pid, const char *name, Error *error);
void recorderClose(Recorder *recorder);

SampleTotals recorderTotals(const Recorder *recorder);
/* The report so far, marked as unfinished. A brief one has little but the findings and the latest
 * sample. A new reference, or NULL. */
struct json_t *recorderReportSoFar(Recorder *recorder, bool brief, Error *error);
/* The final report, likewise. It ends the process's own outputs, and adds their failures. */
struct json_t *recorderFinish(Recorder *recorder, const ProcessFacts *facts, Failures *failures,
                              Error *error);
