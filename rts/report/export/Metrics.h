/* --metrics: the latest state of a run in Prometheus's text format. docs/production.md lists the
 * metrics. */
#pragma once

#include "report/json/Document.h"

/* What the study has cost so far. It differs from run to run, so it is in no document. */
typedef struct OwnCost {
    bool known;
    double processorSeconds, pausedSeconds;
    uint64_t residentBytes; /* 0 if we are a part of the program */
} OwnCost;

/* `path` is that of the file, whose name tells this run's series from those of another. */
void renderMetrics(Text *out, const json_t *document, const char *path, const OwnCost *cost);
