/* The storage manager: who owns which blocks, and how objects get their memory. */
#include "Storage.h"

#include <stdlib.h>

#include "Messages.h"
#include "RtsFlags.h"
#include "Schedule.h"

generation *generations, *g0, *oldest_gen;
Capability **capabilities;
uint32_t n_capabilities;
StgIndStatic *caf_list;

void initBdescr(bdescr *bd, generation *gen, uint16_t flags)
{
    bd->gen = gen;
    bd->gen_no = gen->no;
    /* A new object stays young through its first collection, and is promoted by its second. */
    bd->dest_no = flags & BF_EVACUATED ? gen->to->no : gen->no;
    bd->flags = flags;
}

static bdescr *newNurseryBlock(Capability *cap)
{
    bdescr *bd = allocGroup_lock(1);
    initBdescr(bd, g0, 0);
    cap->nursery.n_blocks++;
    return bd;
}

static void useNurseryBlock(Capability *cap, bdescr *bd)
{
    cap->current_nursery = bd;
    cap->hp_lim = rts_flags.gc_stress ? bd->start : bd->start + BLOCK_SIZE_W;
}

static StgWord nurseryWords(const Capability *cap)
{
    StgWord words = 0;
    for (const bdescr *bd = cap->nursery.blocks; bd; bd = bd->link)
        words += bd->free - bd->start;
    return words;
}

void resetNursery(Capability *cap)
{
    cap->allocated_words += nurseryWords(cap);
    StgWord wanted = rts_flags.nursery_bytes / BLOCK_SIZE;
    bdescr **link = &cap->nursery.blocks;
    for (StgWord i = 0; i == 0 || i < wanted; i++) {
        if (!*link)
            *link = newNurseryBlock(cap);
        (*link)->free = (*link)->start;
        link = &(*link)->link;
    }
    freeChain(*link);
    *link = NULL;
    cap->nursery.n_blocks = wanted;
    useNurseryBlock(cap, cap->nursery.blocks);
}

static Capability *newCapability(uint32_t no)
{
    Capability *cap = stgCalloc(1, sizeof *cap);
    cap->no = no;
    cap->run_queue_hd = cap->run_queue_tl = END_TSO_QUEUE;
    resetNursery(cap);
    return cap;
}

void initStorage(void)
{
    generations = stgCalloc(N_GENERATIONS, sizeof(generation));
    g0 = &generations[0];
    oldest_gen = &generations[N_GENERATIONS - 1];
    for (uint32_t g = 0; g < N_GENERATIONS; g++)
        generations[g] = (generation){.no = g, .threads = END_TSO_QUEUE, .to = oldest_gen};
    oldest_gen->max_blocks = rts_flags.max_heap_bytes ? 0 : MIN_OLD_GEN_BLOCKS;
    n_capabilities = rts_flags.capabilities;
    capabilities = stgCalloc(n_capabilities, sizeof(Capability *));
    for (uint32_t i = 0; i < n_capabilities; i++)
        capabilities[i] = newCapability(i);
}

void freeStorage(void)
{
    revertUnmarkedCAFs();
    for (uint32_t i = 0; i < n_capabilities; i++)
        free(capabilities[i]);
    free(capabilities);
    free(generations);
    capabilities = NULL;
    n_capabilities = 0;
    generations = g0 = oldest_gen = NULL;
    resetBlockAllocator();
}

/* An empty group on generation 0's large objects, or NULL. */
static bdescr *newLargeGroup(StgWord words, uint16_t flags)
{
    StgWord blocks = (words + BLOCK_SIZE_W - 1) / BLOCK_SIZE_W;
    pthread_mutex_lock(&sm_mutex);
    bdescr *bd = allocGroupMightFail(blocks);
    if (bd) {
        initBdescr(bd, g0, flags);
        linkGroup(bd, &g0->large_objects);
        g0->n_large_blocks += bd->blocks;
        g0->n_new_large_words += blocks * BLOCK_SIZE_W;
    }
    bool enough = g0->n_new_large_words * sizeof(StgWord) >= rts_flags.nursery_bytes;
    pthread_mutex_unlock(&sm_mutex);
    if (enough)
        requestGC(false);
    return bd;
}

static void *takeFromLargeGroup(Capability *cap, bdescr *bd, StgWord words)
{
    StgPtr p = bd->free;
    bd->free += words;
    __atomic_fetch_add(&bd->gen->n_large_words, words, __ATOMIC_RELAXED);
    cap->allocated_words += words;
    if (rts_flags.gc_stress)
        requestGC(false);
    return p;
}

static void *allocateLarge(Capability *cap, StgWord words, uint16_t flags)
{
    if (rts_flags.max_heap_bytes && words > rts_flags.max_heap_bytes / sizeof(StgWord))
        return NULL;
    bdescr *bd = newLargeGroup(words, flags);
    return bd ? takeFromLargeGroup(cap, bd, words) : NULL;
}

/* Starting on the last block asks for a collection. Should that block fill up before the
 * collection comes, the nursery grows for the time being. */
static void advanceNursery(Capability *cap)
{
    bdescr *bd = cap->current_nursery;
    if (!bd->link)
        bd->link = newNurseryBlock(cap);
    useNurseryBlock(cap, bd->link);
    if (!bd->link->link)
        requestGC(false);
}

void *allocateSlow(Capability *cap, StgWord words)
{
    if (words >= LARGE_OBJECT_WORDS) {
        bdescr *group = newLargeGroup(words, BF_LARGE);
        if (!group)
            outOfMemory();
        return takeFromLargeGroup(cap, group, words);
    }
    if (rts_flags.gc_stress)
        requestGC(false);
    if (cap->current_nursery->free + words > cap->current_nursery->start + BLOCK_SIZE_W)
        advanceNursery(cap);
    StgPtr p = cap->current_nursery->free;
    cap->current_nursery->free += words;
    return p;
}

void *allocateMightFail(Capability *cap, StgWord words)
{
    return words < LARGE_OBJECT_WORDS ? allocate(cap, words) : allocateLarge(cap, words, BF_LARGE);
}

void *allocatePinned(Capability *cap, StgWord words)
{
    if (words >= LARGE_OBJECT_WORDS)
        return allocateLarge(cap, words, BF_LARGE | BF_PINNED);
    bdescr *bd = cap->pinned_object_block;
    StgWord padding = bd ? (bd->free - bd->start) % 2 : 0;
    if (!bd || bd->free + padding + words > bd->start + BLOCK_SIZE_W) {
        padding = 0;
        bd = cap->pinned_object_block = newLargeGroup(BLOCK_SIZE_W, BF_LARGE | BF_PINNED);
        if (!bd)
            return NULL;
    }
    StgPtr p = takeFromLargeGroup(cap, bd, padding + words);
    *p = 0; /* padding is zero, so that the block can be read from end to end */
    return p + padding;
}

void recordMutable(Capability *cap, const void *object)
{
    bdescr **list = &cap->mut_lists[oldest_gen->no];
    if (!*list || (*list)->free == (*list)->start + BLOCK_SIZE_W) {
        bdescr *bd = allocGroup_lock(1);
        bd->link = *list;
        *list = bd;
    }
    *(*list)->free++ = (StgWord)object;
}

StgThunk *newCAF(Capability *cap, StgIndStatic *caf, const StgInfo *saved_info)
{
    StgThunk *bh = allocate(cap, WORDS_OF(StgThunk));
    bh->info = INFO(BLACKHOLE);
    bh->indirectee = (StgClosure *)cap->current_tso;
    caf->indirectee = (StgClosure *)bh;
    caf->saved_info = saved_info;
    caf->next_entered = __atomic_exchange_n(&caf_list, caf, __ATOMIC_RELAXED);
    recordMutable(cap, caf);
    STORE_RELEASE(&caf->info, INFO(IND_STATIC));
    return bh;
}

void revertUnmarkedCAFs(void)
{
    StgIndStatic **link = &caf_list;
    while (*link) {
        StgIndStatic *caf = *link;
        if (caf->static_link) {
            link = &caf->next_entered;
        } else {
            *link = caf->next_entered;
            *caf = (StgIndStatic){.info = caf->saved_info};
        }
    }
}

uint64_t totalAllocatedBytes(void)
{
    uint64_t words = 0;
    for (uint32_t i = 0; i < n_capabilities; i++)
        words += capabilities[i]->allocated_words + nurseryWords(capabilities[i]);
    return words * sizeof(StgWord);
}

StgWord liveBytes(void)
{
    StgWord words = 0;
    for (uint32_t g = 0; g < N_GENERATIONS; g++)
        words += generations[g].n_words + generations[g].n_large_words;
    return words * sizeof(StgWord);
}

StgWord liveBlocks(void)
{
    StgWord blocks = 0;
    for (uint32_t g = 0; g < N_GENERATIONS; g++)
        blocks += generations[g].n_blocks + generations[g].n_large_blocks;
    return blocks;
}
