/* Megablocks: aligned megabytes, mapped from the OS and unmapped when they are freed.
 * Callers hold sm_mutex, or the world is stopped. */
#pragma once

#include "Words.h"

/* The map divides the address space into regions: of 4 GiB, or with 32 bits of 128 MiB. */
#if UINTPTR_MAX > UINT32_MAX
enum { ADDRESS_BITS = 48, REGION_SHIFT = 32 };
#define HEAP_BASE ((StgWord)0x4200000000)
#else
enum { ADDRESS_BITS = 32, REGION_SHIFT = 27 };
#define HEAP_BASE ((StgWord)0x42000000)
#endif

enum {
    MBLOCK_SHIFT = 20,
    N_REGIONS = 1 << (ADDRESS_BITS - REGION_SHIFT),
    MBLOCKS_PER_REGION = 1 << (REGION_SHIFT - MBLOCK_SHIFT),
};
#define MBLOCK_SIZE ((StgWord)1 << MBLOCK_SHIFT)
#define MBLOCK_MASK (MBLOCK_SIZE - 1)

/* For each region, NULL or one byte for each megablock: 1 if it is mapped. Entries are stored
 * with release, so they can be loaded with acquire and no lock. */
extern uint8_t *mblock_map[N_REGIONS];
extern StgWord mblocks_allocated, peak_mblocks_allocated;

/* Where the next megablocks go, if the OS has that address free. Set it to leave a hole. */
extern StgWord next_mblock_address;

/* n adjacent megablocks, or NULL if the OS refuses. */
void *getMBlocks(uint32_t n);

/* Any run of mapped megablocks, however they were obtained. */
void freeMBlocks(void *first, uint32_t n);

/* Unmaps everything and starts afresh. */
void freeAllMBlocks(void);

static inline bool HEAP_ALLOCED(const void *p)
{
    const uint8_t *region = mblock_map[((StgWord)p >> REGION_SHIFT) % N_REGIONS];
    return region && region[((StgWord)p >> MBLOCK_SHIFT) % MBLOCKS_PER_REGION];
}
