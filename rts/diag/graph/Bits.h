/* Bitmaps over the heap, indexed by Cell, and arrays over its nodes. They come from calloc, so
 * parts that are never touched cost no memory. */
#pragma once

#include "base/Memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Huge pages make a long array cheaper to fill and to jump about in. */
static inline void *onHugePages(void *array, uint64_t bytes)
{
    const uintptr_t hugePage = HUGE_PAGE_BYTES;
    uintptr_t from = ((uintptr_t)array + hugePage - 1) & ~(hugePage - 1);
    uintptr_t to = ((uintptr_t)array + bytes) & ~(hugePage - 1);
    if (array && from < to)
        madvise((void *)from, to - from, MADV_HUGEPAGE);
    return array;
}

/* gcc takes a function that only prefetches for one that does nothing, unless it is inlined. */
#define PREFETCHER static inline __attribute__((always_inline)) void

/* For many random places at once. It fetches into the second-level cache, which can wait for far
 * more lines than the first. */
PREFETCHER prefetchFar(const void *address)
{
    __builtin_prefetch(address, 0, 2);
}

enum { SPARE_NODES = 34 };

/* Zeroed, with entries to spare, so that a loop may look ahead of its end. */
static inline uint32_t *nodeArray(uint64_t nodes)
{
    return onHugePages(calloc(nodes + SPARE_NODES, sizeof(uint32_t)), nodes * sizeof(uint32_t));
}

static inline uint64_t bitsWords(uint64_t bits)
{
    return bits / 64 + 1;
}

static inline uint64_t *bitsNew(uint64_t bits)
{
    return calloc(bitsWords(bits), sizeof(uint64_t));
}

/* Zeroed, with an entry for each word of a bitmap over the heap. One huge page stands for 128 MiB
 * of heap, used or free, so only a heap of many times that size gets them. */
static inline void *denseArray(uint64_t cells, size_t entryBytes)
{
    uint64_t entries = bitsWords(cells);
    return onHugePages(calloc(entries, entryBytes), cells >> 28 ? entries * entryBytes : 0);
}

static inline bool bitIsSet(const uint64_t *bits, uint64_t at)
{
    return bits[at / 64] >> at % 64 & 1;
}

/* Sets a bit. True if it was clear. */
static inline bool bitClaim(uint64_t *bits, uint64_t at)
{
    uint64_t word = bits[at / 64];
    if (word >> at % 64 & 1)
        return false;
    bits[at / 64] = word | (uint64_t)1 << at % 64;
    return true;
}

/* Clears a bit. True if it was set. */
static inline bool bitTake(uint64_t *bits, uint64_t at)
{
    uint64_t word = bits[at / 64];
    if (!(word >> at % 64 & 1))
        return false;
    bits[at / 64] = word & ~((uint64_t)1 << at % 64);
    return true;
}

/* Visits the set bits in ascending order. */
typedef struct BitCursor {
    const uint64_t *bits;
    uint64_t word, words, rest;
} BitCursor;

static inline BitCursor bitCursor(const uint64_t *bits, uint64_t count)
{
    return (BitCursor){bits, 0, bitsWords(count), bits[0]};
}

static inline bool bitNext(BitCursor *cursor, uint64_t *at)
{
    while (cursor->rest == 0) {
        if (cursor->word + 1 == cursor->words)
            return false;
        cursor->rest = cursor->bits[++cursor->word];
    }
    *at = cursor->word * 64 + __builtin_ctzll(cursor->rest);
    cursor->rest &= cursor->rest - 1;
    return true;
}
