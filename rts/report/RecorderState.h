/* What the parts of the recorder share. */
#pragma once

#include "report/Recorder.h"
#include "report/ReportFiles.h"
#include "report/export/HeapLog.h"
#include "report/export/Profile.h"
#include "report/live/Summary.h"

/* Times are on clockNow's clock. */
typedef struct Renewal {
    double due, glanceDue;
    Table findingsSeen;
    Summary summary;
    bool showsSummary, isFailing, isOver;
} Renewal;

struct Recorder {
    Options options;
    Pool pool;
    char **command;
    Study *study;
    Outputs outputs;
    Profile profile;
    HeapLog log; /* its file is NULL until the first sample */
    Outcome profiling, logging, protecting;
    RunTotals totals;
    int pid;       /* 0 unless it is of one process of a run */
    double origin; /* the time 0 of its samples, on clockNow's clock */
    const Sample *last;
    bool sampled, hasNews;
    bool progressShown;
    json_t *diff;  /* or NULL */
    Recorder *run; /* the recorder of the whole run, if this is of one of its processes */
    /* Of a whole run: */
    json_t *documents, *notes;
    size_t dropped;
    VECTOR(Recorder *) running; /* those of its processes that are not finished */
    Renewal renewal;
    unsigned logsBegun;
    double pausedSeconds;
    bool isInProgram; /* the analyses run in the program's own process, which waits for them */
    VECTOR(const char *) profileNames;
};

OwnCost recorderCost(const Recorder *run);
void renewalBegin(Recorder *recorder);
void renewalEnd(Recorder *run);
