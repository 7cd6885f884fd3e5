/* `rtscope query` and `rtscope diff`, and the opening of a heap, which the browser shares. */
#pragma once

#include "attach/Arguments.h"
#include "attach/core/WholeHeap.h"
#include "diag/query/HeapQueries.h"

typedef struct Inspection {
    WholeHeap whole;
    HeapQueries queries;
    double began;
    bool showsProgress;
} Inspection;

/* Opens the core, or takes one snapshot of the process and lets it go. After a failure too, the
 * Inspection must be closed. */
bool inspectionOpen(Inspection *inspection, const Arguments *arguments, Error *error);
/* Marks the heap, and opens `queries`. */
bool inspectionMark(Inspection *inspection, Error *error);
/* On a terminal, says on stderr which step has begun. NULL clears that line. */
void inspectionProgress(void *inspection, const char *step);
void inspectionClose(Inspection *inspection);

bool queryCommand(const Arguments *arguments, Error *error);
/* `exceeded`: live data grew by more than the tolerance. */
bool diffCommand(const Arguments *arguments, bool *exceeded, Error *error);
