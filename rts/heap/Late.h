/* A heap whose old generation is read after its moment, while the program runs on. See
 * Note [Reading in place] in Late.c. */
#pragma once

#include "base/Table.h"
#include "heap/Index.h"
#include "heap/Survey.h"

typedef struct Late {
    uint16_t *oldBytes; /* for each block, how many of its bytes held old objects at the moment */
    Addr spaceStart;    /* of the addresses that megablocks may have, then or later */
    uint64_t spaceBytes;
    Table remembered; /* the blocks and static pages with an old object that led to a young one */
} Late;

/* Whether the old generation stands still between two major GCs. */
bool lateIsPossible(const Heap *heap);
/* About how much lateBegin would copy. */
uint64_t lateBytesToCopy(Heap *heap, const Survey *survey, bool settled);
/* While the program is held: copies all that can change, and sets heap->late. The survey must be of
 * the time since the last major GC, or empty. Unless the runtime is `settled`, what it says of its
 * nursery is not believed. False if memory ran out. */
bool lateBegin(Heap *heap, const Survey *survey, bool settled);
void lateFree(Late *late);

/* Whether a pointer leads to what was old or static at the moment, and so is still there. */
static inline bool lateWasThere(const Heap *heap, uint64_t pointer)
{
    Cell cell;
    return !heapCellOf(heap, pointer, &cell)
               ? pointer - heap->late->spaceStart >= heap->late->spaceBytes
               : pointer % BLOCK_BYTES < heap->late->oldBytes[blockOf(cell)];
}

/* False if the closure at this address was copied at the moment, as it might lead to a young one.
 */
static inline bool lateMayDiffer(const Heap *heap, Addr address)
{
    return lateWasThere(heap, address) &&
           !tableFind(&heap->late->remembered, address / BLOCK_BYTES);
}

/* How many words from this address to the end of its block were old. */
static inline uint64_t lateWordsFrom(const Heap *heap, Addr address)
{
    Cell cell;
    uint64_t end = heapCellOf(heap, address, &cell) ? heap->late->oldBytes[blockOf(cell)] : 0;
    return end > address % BLOCK_BYTES ? (end - address % BLOCK_BYTES) / WORD_BYTES : 0;
}
