/* When --max-live calls for an extra sample: when the heap, less the garbage that the last sample
 * found in it, is over the limit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Arithmetic only. Sizes are of what the generations hold, garbage included. */
typedef struct BudgetWatch {
    uint64_t limit;                       /* 0: none, or a sample has been over it */
    uint64_t garbage;                     /* that the heap is known to hold */
    uint64_t heapBytes, majors;           /* at the last look */
    uint64_t sampledBytes, sampledMajors; /* at the last sample */
    bool awaitsAnalysis;
} BudgetWatch;

/* Between collections: whether live data may be over the limit, unseen by any sample. */
bool budgetWatchLook(BudgetWatch *watch, uint64_t heapBytes, uint64_t majors);
void budgetWatchSampled(BudgetWatch *watch, uint64_t heapBytes, uint64_t majors);
/* The result of the last sample. It is ignored unless one is awaited. */
void budgetWatchAnalysed(BudgetWatch *watch, uint64_t liveBytes, bool isExact);
