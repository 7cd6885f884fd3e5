/* What can still be told of a program whose heap there is no memory to copy. */
#pragma once

#include "attach/Analyst.h"

/* Zeroed, there has been none. */
typedef struct Shortage {
    unsigned count;
    uint64_t mostLacked;
    uint64_t firstCounted, mostCounted; /* Heap.countedBytes */
} Shortage;

/* Does a job that has `lackedBytes`. */
bool shortageCheckBlocks(Shortage *shortage, Study *study, const Job *job, Error *error);
/* Notes what was left out, and how to get it. */
void shortageExplain(const Shortage *shortage, Study *study);
