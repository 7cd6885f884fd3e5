/* The steps of heapFromInventory, and what they share. */
#pragma once

#include "heap/Inventory.h"

typedef struct HeapReader {
    Heap *heap;
    const Inventory *inventory;
    bool mismatch; /* something did not add up */
    Error firstMismatch;
} HeapReader;

void noteMismatch(HeapReader *reader, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Fills heap->groups. A group that no list holds is left OWNER_LOST. */
bool readBlocks(HeapReader *reader, Error *error);
/* Fills heap->roots and heap->runningStacks. Needs the index. False only if memory ran out. */
bool readRoots(HeapReader *reader);
