/* Chooses the structures whose writers are worth watching. */
#pragma once

#include "diag/leaks/History.h"

typedef struct SuspectRecord {
    uint64_t pathKey, ownerKey;
    SuspectKind kind;
    uint64_t size, sizeWhenSeen; /* when it was last named, and when an add was last seen */
    unsigned adds, named;
    bool isTimers;
} SuspectRecord;

/* Zeroed, it is empty. */
typedef struct SuspectLog {
    VECTOR(SuspectRecord) records; /* by id */
    Table ids;
    double lastSeconds;   /* of the table that was last looked at */
    const char *obstacle; /* why some suspect could not be watched, as a note; or NULL */
} SuspectLog;

/* Those of the last table, which was drawn from `heap`. False if that table is not new. */
bool findSuspects(SuspectLog *log, const History *history, const Heap *heap, Suspects *suspects);
/* Whether there is an obstacle, and a finding that might have had writers without it. */
bool lacksWriters(const SuspectLog *log, const Report *report);
void suspectLogFree(SuspectLog *log);
