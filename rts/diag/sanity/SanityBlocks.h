/* The part of checkSanity that needs only block descriptors. */
#pragma once

#include "diag/Results.h"

typedef struct FaultList {
    Pool *pool;
    Sanity *sanity; /* its `faults` has room for MAX_LISTED_FAULTS */
} FaultList;

void addFault(FaultList *list, const char *format, ...) __attribute__((format(printf, 2, 3)));
void checkBlocks(const Heap *heap, FaultList *list);
