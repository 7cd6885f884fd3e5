/* --max-live. A Budget keeps the evidence that live data exceeded the limit.
 *
 * The size of a heap proves nothing, since it may be garbage. The evidence is a sample, in which we
 * mark what is reachable, or the runtime's own count after a major GC. */
#pragma once

#include "diag/leaks/History.h"

/* Zeroed, it has no limit. */
typedef struct Budget {
    uint64_t limit;
    uint64_t provenBytes;  /* the most that was surely live */
    uint64_t likelyBytes;  /* the most in a sample of running Haskell code */
    uint64_t holderSample; /* the live bytes of the sample that `holder` is from */
    Finding holder;
    Pool pool; /* has the holder's strings */
} Budget;

/* `sample` is NULL if only the blocks were read. */
void budgetAddHeap(Budget *budget, const Heap *heap, const Sample *sample);
/* The largest structure of the largest sample is the one to blame. */
void budgetAddTable(Budget *budget, const SampleTable *table, const Sample *sample);
/* The finding borrows from the budget and from `pool`. */
bool findOverBudget(const Budget *budget, Pool *pool, Finding *finding);
