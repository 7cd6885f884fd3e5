/* --eventlog: the samples as the events of GHC's own heap profiler. Each is written as it comes. */
#pragma once

#include "base/Table.h"
#include "diag/Results.h"
#include "report/Options.h"
#include "report/export/Events.h"

typedef struct HeapLog {
    Output *file;
    char *const *command;
    const Options *options;
    /* The rest starts as zero. */
    Events events;
    uint64_t samples;
    Table tables; /* with -hi: from the hash of a site's name to the id of the table for it */
} HeapLog;

bool heapLogAppend(HeapLog *log, const Heap *heap, const Sample *sample, Error *error);
/* Works with no samples too. */
bool heapLogEnd(HeapLog *log, Error *error);
void heapLogFree(HeapLog *log);
