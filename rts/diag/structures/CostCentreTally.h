/* For a -prof build: the cost-centre stack that allocated the most of each structure. The runtime
 * charges threads and their stacks to itself, so those count under the stack that the thread is in.
 */
#pragma once

#include "base/Table.h"
#include "heap/Closure.h"

/* What one cost-centre stack allocated of one account. */
typedef struct CostShare {
    Addr stack;
    uint32_t owner;
    uint64_t words;
} CostShare;

/* Zeroed, it is empty. */
typedef struct CostCentreTally {
    VECTOR(CostShare) shares;
    size_t last; /* the one that was added to last, and its key */
    uint64_t lastKey;
    Table indices;        /* into `shares`, by a hash of owner and stack */
    Table threadOfChunks; /* the index of a STACK's thread among the heap's roots */
} CostCentreTally;

/* Each is false if memory ran out. */
bool costCentreTallyOpen(CostCentreTally *tally, Heap *heap);
bool costCentreTallyAdd(CostCentreTally *tally, Heap *heap, uint32_t owner, Closure node,
                        uint64_t words);
bool costCentreTallyAddShare(CostCentreTally *tally, CostShare share);
void costCentreTallyFree(CostCentreTally *tally);
