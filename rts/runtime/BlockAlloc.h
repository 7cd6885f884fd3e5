/* Blocks: 4 KiB each, 252 to a megablock, after the four that hold their descriptors.
 *
 * Group: adjacent blocks, known by the first one's descriptor (the head), whose `blocks` is their
 * number. The last descriptor of a longer group has blocks = 0 and links to the head; those between
 * mean nothing. A free group has free = FREE_GROUP.
 * Megablock group: a group of 252 blocks or more. It fills whole megablocks, and only the first of
 * them has descriptors. */
#pragma once

#include <pthread.h>

#include "Closures.h"
#include "MBlock.h"

enum {
    BLOCK_SHIFT = 12,
    BLOCK_SIZE = 1 << BLOCK_SHIFT,
    BLOCK_SIZE_W = BLOCK_SIZE / sizeof(StgWord),
    FIRST_BLOCK_NO = 4,
    BLOCKS_PER_MBLOCK = 252,
    NUM_FREE_LISTS = 8,
};
enum { BF_EVACUATED = 1, BF_LARGE = 2, BF_PINNED = 4 };
#define FREE_GROUP ((StgPtr)-1)

typedef struct bdescr {
    StgPtr start;
    StgPtr free; /* the first unused word */
    struct bdescr *link;
    union {
        struct bdescr *back;      /* on a doubly linked list */
        struct bdescr *next_scan; /* in to-space: the block that was filled next */
    } u;
    struct generation *gen;
    uint16_t gen_no, dest_no, node, flags;
    uint32_t blocks;
    uint32_t padding[3];
} bdescr;

_Static_assert(sizeof(bdescr) == 64, "bdescr");
ASSERT_OFFSET(bdescr, gen, 32);
ASSERT_OFFSET(bdescr, flags, 46);
ASSERT_OFFSET(bdescr, blocks, 48);

/* [i]: free groups of 2^i to 2^(i+1) - 1 blocks, doubly linked. No two of them are adjacent. */
extern bdescr *free_list[NUM_FREE_LISTS];
/* Free megablock groups, in address order. No two of them are adjacent. */
extern bdescr *free_mblock_list;
/* Blocks in allocated groups, now and at most. A megablock counts as 252. */
extern StgWord n_alloc_blocks, hw_alloc_blocks;

/* Guards all of the above, the megablock allocator and generation 0's large objects. */
extern pthread_mutex_t sm_mutex;

/* For callers that hold sm_mutex, or have the world stopped. n is at least 1. When the OS has no
 * memory left, allocGroup ends the process and allocGroupMightFail returns NULL. */
bdescr *allocGroup(StgWord n);
bdescr *allocGroupMightFail(StgWord n);
void freeGroup(bdescr *bd);
void freeChain(bdescr *bd);
/* Unmaps up to n free megablocks. */
void returnMemoryToOS(StgWord n);
/* Forgets every group and unmaps every megablock. */
void resetBlockAllocator(void);

/* These take sm_mutex themselves. */
bdescr *allocGroup_lock(StgWord n);
void freeGroup_lock(bdescr *bd);

static inline bdescr *Bdescr(const void *p)
{
    return (bdescr *)((StgWord)p & ~MBLOCK_MASK) + (((StgWord)p & MBLOCK_MASK) >> BLOCK_SHIFT);
}

static inline bdescr *firstBdescr(void *mblock)
{
    return (bdescr *)mblock + FIRST_BLOCK_NO;
}

/* The megablocks that a group of this many blocks takes. */
static inline StgWord blocksToMBlocks(StgWord blocks)
{
    return ((blocks + FIRST_BLOCK_NO) * BLOCK_SIZE + MBLOCK_MASK) >> MBLOCK_SHIFT;
}

static inline StgWord mblockGroupBlocks(StgWord mblocks)
{
    return mblocks * (MBLOCK_SIZE / BLOCK_SIZE) - FIRST_BLOCK_NO;
}

static inline void linkGroup(bdescr *bd, bdescr **list)
{
    bd->link = *list;
    bd->u.back = NULL;
    if (*list)
        (*list)->u.back = bd;
    *list = bd;
}

static inline void unlinkGroup(bdescr *bd, bdescr **list)
{
    *(bd->u.back ? &bd->u.back->link : list) = bd->link;
    if (bd->link)
        bd->link->u.back = bd->u.back;
}
