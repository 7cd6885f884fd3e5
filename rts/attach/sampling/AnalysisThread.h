/* One thread does the analyses of a whole run, in the order in which they were asked for, while the
 * programs run on. Between them it renews the outputs. One other thread may call these functions.
 */
#pragma once

#include "attach/Arguments.h"
#include "report/Run.h"

typedef struct AnalysisThread AnalysisThread;

/* Belongs to the thread until `perform` is called, which may free it. */
typedef struct Task {
    void (*perform)(struct Task *task);
    struct Task *next;
} Task;

/* The core of --save, which has the largest sample of any process. */
typedef struct SavedCore {
    Output *output;     /* NULL without that flag */
    uint64_t liveBytes; /* 0 until there is one; any thread may read it atomically */
    bool lackedMemory;
} SavedCore;

/* For the whole process. Left to itself, malloc comes to serve arrays of up to 32 MiB from memory
 * that it clears in full and keeps afterwards; this way each costs only the pages that it uses. */
void analysisTuneAllocator(void);

/* Opens the outputs. `arguments` must outlive it. */
AnalysisThread *analysisOpen(const Arguments *arguments, char *const command[], Error *error);
/* After each of its analysts. */
void analysisClose(AnalysisThread *thread);

/* The end of each task raises SIGCHLD in our own process, so that one wait serves for both. */
void analysisSubmit(AnalysisThread *thread, Task *task);
SavedCore *analysisCore(AnalysisThread *thread);
/* Keeps the thread from renewing the outputs, until analysisUnlockRun. No task takes this lock. */
Run *analysisLockRun(AnalysisThread *thread);
void analysisUnlockRun(AnalysisThread *thread);

/* A line for the report, about the run as a whole. */
void analysisNote(AnalysisThread *thread, const char *text);
/* Has the thread renew the outputs and print the text, once the task in hand is done. */
void analysisReportNow(AnalysisThread *thread);
/* Writes the outputs, from the programs that analystFinish has reported. */
bool analysisFinish(AnalysisThread *thread, RunTotals *totals, Error *error);
