/* Decides which rows of a History are leaks, of which kind, and how sure that is. */
#pragma once

#include "diag/leaks/Leak.h"

typedef struct Verdict {
    Leaks leaks;
    Sums heap;            /* all rows of the Haskell heap */
    const char *unjudged; /* why growth cannot be ruled out, or NULL */
    uint64_t batchBytes;  /* see Report */
    const char *note;     /* on growth that is no finding, or NULL */
    Pool *pool;
} Verdict;

/* The Verdict and its leaks are in `pool`; only `leaks.all.items` must be freed. NULL if the pool
 * has failed. */
Verdict *judgeHistory(const History *history, Pool *pool);
