/* Follows the memory that a program uses outside its Haskell heap, such as that from malloc. We
 * cannot say who holds it, so its growth is a note and no finding. */
#pragma once

#include "diag/Trend.h"

/* Zeroed, it is empty. */
typedef struct Outside {
    double seconds[MAX_POINTS];
    uint64_t bytes[MAX_POINTS];
    size_t count;
} Outside;

void outsideAdd(Outside *outside, const Heap *heap, const SampleFacts *facts);

/* What it gained, if it is still growing and that is enough to matter; or 0. */
uint64_t outsideGrowth(const Outside *outside);
