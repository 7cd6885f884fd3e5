/* Bitmaps over the heap, indexed by Cell, and arrays over its nodes. They come from calloc, so
 * parts that are never touched cost no memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

/* Zeroed, with two entries to spare. Huge pages make filling a long one several times cheaper. */
static inline uint32_t *nodeArray(uint64_t nodes)
{
    const uintptr_t hugePage = 2 << 20;
    uint32_t *array = calloc(nodes + 2, sizeof *array);
    uintptr_t from = ((uintptr_t)array + hugePage - 1) & ~(hugePage - 1);
    uintptr_t to = ((uintptr_t)array + nodes * sizeof *array) & ~(hugePage - 1);
    if (array && from < to)
        madvise((void *)from, to - from, MADV_HUGEPAGE);
    return array;
}

static inline uint64_t bitsWords(uint64_t bits)
{
    return bits / 64 + 1;
}

static inline uint64_t *bitsNew(uint64_t bits)
{
    return calloc(bitsWords(bits), sizeof(uint64_t));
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
