/* Checks that a heap is one that the collector could work on: `stgrun -DS` and `--sanity`.
 *
 * From the roots and the remembered sets, every pointer must reach the start of a closure, in the
 * used part of a block that holds objects, with a tag that fits. One that leads to a younger
 * generation must be remembered. Stacks must parse. Free groups must be linked, sized and merged as
 * the allocator expects, and every block must have an owner. Garbage is not checked.
 *
 * A list of blocks or roots that is broken outright never gets this far: heapOpen refuses the heap,
 * and its error is the fault.
 */
#pragma once

#include "diag/Results.h"

enum { MAX_LISTED_FAULTS = 10 };

/* The strings of the result are in the pool. In mid-GC nothing is `checked`. While Haskell code
 * runs, its stacks, the remembered sets and the free lists are left out. The heap is not changed.
 * False only if memory ran out. */
bool checkSanity(Heap *heap, Pool *pool, Sanity *sanity, Error *error);

/* A pointer with no tag fits any closure. */
bool tagFits(const Info *info, Addr pointer);
/* What a group holds, in words: "large object". */
const char *ownerName(BlockOwner owner);
