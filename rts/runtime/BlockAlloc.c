/* The block allocator. Groups smaller than a megablock are allocated and freed in constant time;
 * megablock groups cost a walk of free_mblock_list. Groups are cut from the end of a free group, so
 * that its head stays where it is. */
#include "BlockAlloc.h"

#include <string.h>

#include "Messages.h"

bdescr *free_list[NUM_FREE_LISTS];
bdescr *free_mblock_list;
StgWord n_alloc_blocks, hw_alloc_blocks;
pthread_mutex_t sm_mutex = PTHREAD_MUTEX_INITIALIZER;

static char *mblockOf(const bdescr *bd)
{
    return (char *)((StgWord)bd & ~MBLOCK_MASK);
}

static bdescr *initMBlock(char *mblock)
{
    bdescr *first = firstBdescr(mblock);
    for (int i = 0; i < BLOCKS_PER_MBLOCK; i++)
        first[i] = (bdescr){.start = (StgPtr)(mblock + (FIRST_BLOCK_NO + i) * BLOCK_SIZE)};
    return first;
}

static void setGroupSize(bdescr *head, StgWord blocks)
{
    head->blocks = blocks;
    if (blocks > 1 && blocks <= BLOCKS_PER_MBLOCK) {
        bdescr *tail = head + blocks - 1;
        *tail = (bdescr){.start = tail->start, .link = head};
    }
}

static unsigned floorLog2(StgWord n)
{
    return 63 - __builtin_clzl(n);
}

static void addFreeGroup(bdescr *bd, StgWord blocks)
{
    bd->free = FREE_GROUP;
    setGroupSize(bd, blocks);
    linkGroup(bd, &free_list[floorLog2(blocks)]);
}

static void removeFreeGroup(bdescr *bd)
{
    unlinkGroup(bd, &free_list[floorLog2(bd->blocks)]);
}

/* Takes the last n megablocks of the free group at *link. */
static char *cutMBlocks(bdescr **link, StgWord n)
{
    bdescr *bd = *link;
    StgWord left = blocksToMBlocks(bd->blocks) - n;
    if (left)
        bd->blocks = mblockGroupBlocks(left);
    else
        *link = bd->link;
    return mblockOf(bd) + left * MBLOCK_SIZE;
}

static bdescr *allocMegaGroup(StgWord mblocks)
{
    StgWord blocks = mblockGroupBlocks(mblocks);
    bdescr **best = NULL;
    for (bdescr **link = &free_mblock_list; *link; link = &(*link)->link) {
        if ((*link)->blocks >= blocks && (!best || (*link)->blocks < (*best)->blocks))
            best = link;
        if ((*link)->blocks == blocks)
            break;
    }
    char *first = best ? cutMBlocks(best, mblocks) : getMBlocks(mblocks);
    if (!first)
        return NULL;
    bdescr *bd = initMBlock(first);
    setGroupSize(bd, blocks);
    return bd;
}

/* A free group that is sure to have n blocks, taken off its list. */
static bdescr *takeFreeGroup(StgWord n)
{
    for (unsigned i = floorLog2(2 * n - 1); i < NUM_FREE_LISTS; i++) {
        bdescr *bd = free_list[i];
        if (bd) {
            removeFreeGroup(bd);
            return bd;
        }
    }
    return allocMegaGroup(1);
}

static bdescr *allocSmallGroup(StgWord n)
{
    bdescr *source = takeFreeGroup(n);
    if (!source)
        return NULL;
    StgWord left = source->blocks - n;
    if (left)
        addFreeGroup(source, left);
    setGroupSize(source + left, n);
    return source + left;
}

static StgWord countedBlocks(const bdescr *bd)
{
    return bd->blocks < BLOCKS_PER_MBLOCK ? bd->blocks
                                          : blocksToMBlocks(bd->blocks) * BLOCKS_PER_MBLOCK;
}

bdescr *allocGroupMightFail(StgWord n)
{
    if (n == 0)
        fatalError(EXIT_INTERNAL_ERROR, "allocGroup: a group needs at least one block");
    if (n > INT32_MAX)
        return NULL;
    bdescr *bd = n < BLOCKS_PER_MBLOCK ? allocSmallGroup(n) : allocMegaGroup(blocksToMBlocks(n));
    if (!bd)
        return NULL;
    *bd = (bdescr){.start = bd->start, .free = bd->start, .blocks = bd->blocks};
    n_alloc_blocks += countedBlocks(bd);
    if (n_alloc_blocks > hw_alloc_blocks)
        hw_alloc_blocks = n_alloc_blocks;
    return bd;
}

bdescr *allocGroup(StgWord n)
{
    bdescr *bd = allocGroupMightFail(n);
    if (!bd)
        outOfMemory();
    return bd;
}

static void mergeWithNextMegaGroup(bdescr *bd)
{
    StgWord mblocks = blocksToMBlocks(bd->blocks);
    bdescr *next = bd->link;
    if (next && mblockOf(next) == mblockOf(bd) + mblocks * MBLOCK_SIZE) {
        bd->blocks = mblockGroupBlocks(mblocks + blocksToMBlocks(next->blocks));
        bd->link = next->link;
    }
}

static void freeMegaGroup(bdescr *bd)
{
    bdescr *previous = NULL;
    bdescr **link = &free_mblock_list;
    while (*link && (StgWord)*link < (StgWord)bd) {
        previous = *link;
        link = &previous->link;
    }
    bd->link = *link;
    *link = bd;
    mergeWithNextMegaGroup(bd);
    if (previous)
        mergeWithNextMegaGroup(previous);
}

static void freeSmallGroup(bdescr *bd)
{
    bdescr *first = firstBdescr(mblockOf(bd));
    bdescr *end = bd + bd->blocks;
    if (end < first + BLOCKS_PER_MBLOCK && end->free == FREE_GROUP) {
        removeFreeGroup(end);
        end += end->blocks;
    }
    if (bd > first) {
        bdescr *previous = bd[-1].blocks ? bd - 1 : bd[-1].link;
        if (previous->free == FREE_GROUP) {
            removeFreeGroup(previous);
            bd = previous;
        }
    }
    if (end - bd < BLOCKS_PER_MBLOCK) {
        addFreeGroup(bd, end - bd);
    } else {
        setGroupSize(bd, BLOCKS_PER_MBLOCK);
        freeMegaGroup(bd);
    }
}

void freeGroup(bdescr *bd)
{
    if (bd->free == FREE_GROUP || bd->blocks == 0)
        fatalError(EXIT_INTERNAL_ERROR, "freeGroup: %p is not an allocated group", (void *)bd);
    n_alloc_blocks -= countedBlocks(bd);
    *bd = (bdescr){.start = bd->start, .free = FREE_GROUP, .blocks = bd->blocks};
    if (bd->blocks < BLOCKS_PER_MBLOCK)
        freeSmallGroup(bd);
    else
        freeMegaGroup(bd);
}

void freeChain(bdescr *bd)
{
    while (bd) {
        bdescr *next = bd->link;
        freeGroup(bd);
        bd = next;
    }
}

bdescr *allocGroup_lock(StgWord n)
{
    pthread_mutex_lock(&sm_mutex);
    bdescr *bd = allocGroup(n);
    pthread_mutex_unlock(&sm_mutex);
    return bd;
}

void freeGroup_lock(bdescr *bd)
{
    pthread_mutex_lock(&sm_mutex);
    freeGroup(bd);
    pthread_mutex_unlock(&sm_mutex);
}

void returnMemoryToOS(StgWord n)
{
    while (n > 0 && free_mblock_list) {
        StgWord available = blocksToMBlocks(free_mblock_list->blocks);
        StgWord taken = available < n ? available : n;
        freeMBlocks(cutMBlocks(&free_mblock_list, taken), taken);
        n -= taken;
    }
}

void resetBlockAllocator(void)
{
    memset(free_list, 0, sizeof free_list);
    free_mblock_list = NULL;
    n_alloc_blocks = hw_alloc_blocks = 0;
    freeAllMBlocks();
}
