/* One thread analyses snapshots while the programs run on, in the order in which they were taken.
 * Each program has an Analyst there, which owns its Recorder. Between jobs, the thread renews the
 * outputs. One other thread at a time may call these functions. */
#pragma once

#include "attach/Arguments.h"
#include "attach/sampling/Job.h"
#include "diag/BudgetWatch.h"
#include "report/Run.h"

typedef struct AnalysisThread AnalysisThread;
typedef struct Analyst Analyst;

/* For the whole process. Left to itself, malloc comes to serve arrays of up to 32 MiB from memory
 * that it clears in full and keeps afterwards; this way each costs only the pages that it uses. */
void analystTuneAllocator(void);

/* Opens the outputs. `arguments` must outlive it. Each step of a job raises SIGCHLD in our own
 * process, so that one wait serves for both. */
AnalysisThread *analysisOpen(const Arguments *arguments, char *const command[], Error *error);
/* After each of its analysts. */
void analysisClose(AnalysisThread *thread);
/* A line for the report, about the run as a whole. */
void analysisNote(AnalysisThread *thread, const char *text);
/* Has the thread renew the outputs and print the text, once the job in hand is done. */
void analysisReportNow(AnalysisThread *thread);
/* Writes the outputs, from the programs that analystFinish has reported. */
bool analysisFinish(AnalysisThread *thread, RunTotals *totals, Error *error);

/* Costs little, and gives NULL only for lack of memory. `command` must outlive it. `isFirst`: the
 * program runs in the process that we started or attached to. */
Analyst *analystOpen(AnalysisThread *thread, char *const command[], pid_t pid, bool isFirst);
/* Opens the study and the profile. Call it before the first job. */
bool analystBegin(Analyst *analyst, Error *error);
void analystClose(Analyst *analyst);

/* Takes over the snapshot. Waits if too many jobs are waiting. */
void analystSubmit(Analyst *analyst, const Job *job);
/* Jobs that are not finished. */
unsigned analystWaiting(Analyst *analyst);
void analystAwait(Analyst *analyst, unsigned waiting);
/* Hands back the `clone` of one job that has no more use for it. Call it until it fails between
 * submits. */
bool analystCollect(Analyst *analyst, pid_t *clone);
/* The processor time of the analyses that have ended since the last call. */
double analystTakeSeconds(Analyst *analyst);
/* As studySeesRise, after the last analysis that has ended. */
bool analystSeesRise(Analyst *analyst);
/* The suspects of the last analysis that has ended. False if they were taken already. */
bool analystTakeSuspects(Analyst *analyst, Suspects *suspects);
/* As studyCannotWatch. `note` must last until analystFinish. */
void analystCannotWatch(Analyst *analyst, const char *note);
/* The number of samples recorded, those of blocks alone too. */
unsigned analystSamples(Analyst *analyst);
/* Tells the watch what the sample from this time showed, once no job is waiting. */
void analystInform(Analyst *analyst, BudgetWatch *watch, double seconds);
/* True once the heap has been refused so often that more samples would be a waste. */
bool analystGaveUp(Analyst *analyst);

/* Someone now waits for the report: the jobs that are left leave out what it can do without. */
void analystHurry(Analyst *analyst);

/* A line for the report. `text` must last until analystFinish. */
void analystNote(Analyst *analyst, const char *text);

/* Why there is no sample, if some were tried. */
const char *analystRefusal(Analyst *analyst);
/* As runFinishProcess, once every job is done. */
bool analystFinish(Analyst *analyst, const ProcessFacts *facts, size_t *findings, Error *error);
