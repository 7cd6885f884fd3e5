/* A process's address space as a Memory. */
#pragma once

#include "attach/process/Proc.h"
#include "heap/Heap.h"

typedef struct Snapshot {
    Memory *memory;        /* memoryClose frees everything */
    struct Source *source; /* belongs to `memory` */
} Snapshot;

/* Reads the process on demand, so it shows one moment only for as long as that stands still. Its
 * files must stay open until the snapshot is frozen or closed. */
bool snapshotOpen(Snapshot *snapshot, Proc proc, CodeFiles *files, const Registers *threads,
                  size_t threadCount, Error *error);

/* Copies every page that the process has written, after which it may run on or exit. If that
 * fails, the snapshot is closed. */
bool snapshotFreeze(Snapshot *snapshot, Error *error);

/* Says that the process is a clone which shares its pages. Call it before any read. */
void snapshotSharesPages(Snapshot *snapshot);
/* Copies all that an analysis of this heap can need, which leaves out free megablocks, so that the
 * clone may go. False, and the snapshot reads on demand as before, if that would be too much, or
 * if another thread sets `*cancel`. `cancel` may be NULL. If the runtime was `settled`, the empty
 * part of its nursery is left out too. */
bool snapshotFreezeHeap(Snapshot *snapshot, Heap *heap, bool settled, const bool *cancel);

/* True if a read failed because the process had gone: results from this snapshot are void. */
bool snapshotLost(const Snapshot *snapshot);
