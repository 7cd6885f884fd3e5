/* A process's address space as a Memory. It reads the process on demand, so by itself it shows one
 * moment only for as long as that stands still. */
#pragma once

#include "attach/process/Proc.h"
#include "heap/Heap.h"

typedef struct Snapshot {
    Memory *memory;        /* memoryClose frees everything */
    struct Source *source; /* belongs to `memory` */
} Snapshot;

/* `files` must stay open as long as the snapshot. */
bool snapshotOpen(Snapshot *snapshot, Proc proc, CodeFiles *files, const Registers *threads,
                  size_t threadCount, Error *error);

/* What spoils a snapshot that is read after its moment, beside the end of the program. */
typedef struct Guard {
    RtsProbe probe;
    GcCounters moment;
    bool allowsMinorGcs;
    const bool *cancel; /* another thread may set it */
} Guard;

/* After this, the snapshot no longer needs the caller's `proc`. */
void snapshotGuard(Snapshot *snapshot, const Guard *guard);

/* Copies all that an analysis of the heap can need, after which the process may run on or exit.
 * Unless the runtime was `settled`, what it says of its nursery is not believed. False if memory
 * ran out, or if the snapshot is spoiled. */
bool snapshotCopyAll(Snapshot *snapshot, Heap *heap, bool settled);
