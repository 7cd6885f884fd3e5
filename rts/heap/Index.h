/* From an address to its bytes and its kind of block, in constant time.
 *
 * Mapped megablocks are numbered densely, so every heap word has a dense number too: its Cell.
 * Bitmaps over the heap are indexed by Cell.
 */
#pragma once

#include "heap/Heap.h"

typedef uint64_t Cell;

enum { CELL_SHIFT = MEGABLOCK_SHIFT - 3, CELLS_PER_MEGABLOCK = 1 << CELL_SHIFT };

typedef enum BlockUse { USE_NONE, USE_OBJECTS = 1, USE_PINNED = 2, USE_COMPACT = 4 } BlockUse;

typedef struct HeapIndex {
    Addr low;
    uint64_t span;          /* in megablocks, from `low` */
    uint64_t *biases;       /* over the span: a word's Cell less its address in words; or 0 */
    const uint64_t **words; /* by number; NULL until first needed */
    uint8_t *uses;          /* a BlockUse for each block */
} HeapIndex;

/* Builds heap->index from the megablocks and groups. */
bool heapIndexBuild(Heap *heap, Error *error);
void heapIndexFree(Heap *heap);

/* The group that holds an address, or NULL. */
const BlockGroup *heapGroupAt(const Heap *heap, Addr address);
const uint64_t *heapLoadMegablock(Heap *heap, uint64_t number);

static inline uint64_t heapCells(const Heap *heap)
{
    return (uint64_t)heap->megablocks.count << CELL_SHIFT;
}

/* False for an address outside the megablocks. */
static inline bool indexCellOf(const HeapIndex *index, Addr address, Cell *cell)
{
    uint64_t slot = (address - index->low) >> MEGABLOCK_SHIFT;
    if (slot >= index->span || index->biases[slot] == 0)
        return false;
    *cell = address / WORD_BYTES + index->biases[slot];
    return true;
}

static inline bool heapCellOf(const Heap *heap, Addr address, Cell *cell)
{
    return indexCellOf(heap->index, address, cell);
}

static inline Addr heapAddressOf(const Heap *heap, Cell cell)
{
    return heap->megablocks.items[cell >> CELL_SHIFT] + (cell & (CELLS_PER_MEGABLOCK - 1)) * 8;
}

/* Blocks are numbered densely too. */
static inline uint64_t blockOf(Cell cell)
{
    return cell / (BLOCK_BYTES / WORD_BYTES);
}

static inline Addr groupEnd(const BlockGroup *group)
{
    return group->start + (uint64_t)group->blocks * BLOCK_BYTES;
}

static inline BlockUse heapUseOf(const Heap *heap, Cell cell)
{
    return heap->index->uses[blockOf(cell)];
}

/* The words from a cell to the end of its megablock, or NULL if the source lacks them. */
static inline const uint64_t *heapWordsAt(Heap *heap, Cell cell)
{
    const uint64_t *words = heap->index->words[cell >> CELL_SHIFT];
    if (__builtin_expect(!words, 0) && !(words = heapLoadMegablock(heap, cell >> CELL_SHIFT)))
        return NULL;
    return words + (cell & (CELLS_PER_MEGABLOCK - 1));
}
