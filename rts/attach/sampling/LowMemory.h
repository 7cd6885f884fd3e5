/* What can still be told of a program whose heap there is no memory to copy. */
#pragma once

#include "attach/sampling/Job.h"

/* Zeroed, there has been none. */
typedef struct LowMemory {
    unsigned count;
    uint64_t mostLacked;
    uint64_t firstCounted, mostCounted; /* Heap.countedBytes */
} LowMemory;

/* Does a job that has `lackedBytes`. */
bool lowMemoryCheckBlocks(LowMemory *lowMemory, Study *study, const Job *job, Error *error);
/* Notes what was left out, and how to get it. */
void lowMemoryExplain(const LowMemory *lowMemory, Study *study);
