/* The megablock allocator. A byte of mblock_map is set exactly while its megablock is mapped. */
#include "MBlock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

uint8_t *mblock_map[N_REGIONS];
StgWord mblocks_allocated, peak_mblocks_allocated;
StgWord next_mblock_address = HEAP_BASE;

static char *mapNear(StgWord hint, size_t size)
{
    void *p = mmap((void *)hint, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return p == MAP_FAILED ? NULL : p;
}

/* If the OS ignores the hint and picks an unaligned address, map more and trim both ends. */
static char *mapAligned(size_t size)
{
    char *p = mapNear(next_mblock_address, size);
    if (((StgWord)p & MBLOCK_MASK) == 0)
        return p;
    munmap(p, size);
    p = mapNear(0, size + MBLOCK_SIZE);
    if (!p)
        return NULL;
    size_t before = -(StgWord)p & MBLOCK_MASK;
    if (before)
        munmap(p, before);
    munmap(p + before + size, MBLOCK_SIZE - before);
    return p + before;
}

static bool addRegions(StgWord first, size_t size)
{
    for (StgWord r = first >> REGION_SHIFT; r <= (first + size - 1) >> REGION_SHIFT; r++) {
        if (!mblock_map[r])
            STORE_RELEASE(&mblock_map[r], calloc(MBLOCKS_PER_REGION, 1));
        if (!mblock_map[r])
            return false;
    }
    return true;
}

static void setMapped(StgWord first, uint32_t n, bool mapped)
{
    for (StgWord m = first >> MBLOCK_SHIFT; n > 0; m++, n--)
        STORE_RELEASE(&mblock_map[m / MBLOCKS_PER_REGION][m % MBLOCKS_PER_REGION], mapped);
}

void *getMBlocks(uint32_t n)
{
    size_t size;
    if (__builtin_mul_overflow(n, MBLOCK_SIZE, &size))
        return NULL;
    char *first = mapAligned(size);
    if (!first)
        return NULL;
    if (!addRegions((StgWord)first, size)) {
        munmap(first, size);
        return NULL;
    }
    setMapped((StgWord)first, n, true);
    next_mblock_address = (StgWord)first + size;
    mblocks_allocated += n;
    if (mblocks_allocated > peak_mblocks_allocated)
        peak_mblocks_allocated = mblocks_allocated;
    return first;
}

void freeMBlocks(void *first, uint32_t n)
{
    setMapped((StgWord)first, n, false);
    mblocks_allocated -= n;
    munmap(first, n * MBLOCK_SIZE);
}

void freeAllMBlocks(void)
{
    for (StgWord r = 0; r < N_REGIONS; r++) {
        if (!mblock_map[r])
            continue;
        for (StgWord m = 0; m < MBLOCKS_PER_REGION; m++) {
            if (mblock_map[r][m])
                freeMBlocks((void *)(r << REGION_SHIFT | m << MBLOCK_SHIFT), 1);
        }
        free(mblock_map[r]);
        mblock_map[r] = NULL;
    }
    peak_mblocks_allocated = 0;
    next_mblock_address = HEAP_BASE;
}
