/* --metrics: the latest state of a run in Prometheus's text format. docs/production.md lists the
 * metrics. */
#pragma once

#include "report/json/Document.h"

enum { MAX_PROGRAMS = 8 };

/* The samples that have been taken of all the processes of one name. */
typedef struct SampleCount {
    const char *program; /* NULL for all those beyond MAX_PROGRAMS */
    uint64_t samples;
} SampleCount;

/* What the study has cost so far. It differs from run to run, so it is in no document. */
typedef struct OwnCost {
    bool known;
    double processorSeconds, pausedSeconds;
    uint64_t residentBytes; /* 0 if we are a part of the program */
    /* In the order in which the programs began. A document could not give counters that never
     * fall: it leaves processes out, and orders the rest by their findings. */
    SampleCount counts[MAX_PROGRAMS + 1];
    size_t programCount;
} OwnCost;

/* `path` is that of the file, whose name tells this run's series from those of another. */
void renderMetrics(Text *out, const json_t *document, const char *path, const OwnCost *cost);
