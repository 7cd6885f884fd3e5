/* One collection from start to end: condemn generations, evacuate the roots, free what is left,
 * and decide when the next major collection is due.
 *
 * The roots are the unfinished threads and the stable pointers, and in a minor collection the
 * remembered sets. CAFs are not roots: code keeps them alive through its SRT. */
#include "GC.h"

#include "Evac.h"
#include "RtsFlags.h"
#include "Schedule.h"
#include "StablePtr.h"
#include "Stats.h"

/* The old generation may grow to this many times the live data between major collections. */
enum { OLD_GEN_FACTOR = 2 };

typedef struct {
    bdescr *blocks[N_GENERATIONS];
    bdescr *large_objects[N_GENERATIONS];
    StgTSO *threads[N_GENERATIONS];
} FromSpace;

static void clearEvacuated(bdescr *list)
{
    for (bdescr *bd = list; bd; bd = bd->link)
        bd->flags &= ~BF_EVACUATED;
}

static void condemn(generation *gen, FromSpace *from)
{
    from->blocks[gen->no] = gen->blocks;
    from->large_objects[gen->no] = gen->large_objects;
    from->threads[gen->no] = gen->threads;
    clearEvacuated(gen->blocks);
    clearEvacuated(gen->large_objects);
    *gen = (generation){.no = gen->no,
                        .max_blocks = gen->max_blocks,
                        .threads = END_TSO_QUEUE,
                        .to = gen->to,
                        .collections = gen->collections};
}

/* Moves each unfinished thread to the list of the generation where it ends up. */
static void evacuateThreads(StgTSO *list)
{
    while (list != END_TSO_QUEUE) {
        StgTSO *tso = list;
        list = tso->global_link;
        tso->global_link = END_TSO_QUEUE;
        if (tso->what_next == ThreadComplete)
            continue;
        evacuate((StgClosure **)&tso);
        generation *gen = Bdescr(tso)->gen;
        tso->global_link = gen->threads;
        gen->threads = tso;
    }
}

/* Scavenging records on capability 0, whose list is the first to be taken away. */
static void consumeMutLists(bool major)
{
    for (uint32_t i = 0; i < n_capabilities; i++) {
        bdescr *list = capabilities[i]->mut_lists[oldest_gen->no];
        capabilities[i]->mut_lists[oldest_gen->no] = NULL;
        if (!major)
            scavengeMutList(list);
        freeChain(list);
    }
}

static void freeFromSpace(const FromSpace *from)
{
    for (uint32_t i = 0; i < n_capabilities; i++) {
        Capability *cap = capabilities[i];
        if (cap->pinned_object_block && !(cap->pinned_object_block->flags & BF_EVACUATED))
            cap->pinned_object_block = NULL;
        resetNursery(cap);
    }
    for (uint32_t g = 0; g < N_GENERATIONS; g++) {
        freeChain(from->blocks[g]);
        freeChain(from->large_objects[g]);
    }
}

static StgWord nurseryBlocks(void)
{
    return n_capabilities * (rts_flags.nursery_bytes / BLOCK_SIZE);
}

/* Returns whether the live data and the nurseries fit in -M. */
static bool resizeOldGeneration(void)
{
    StgWord live = liveBlocks();
    StgWord size = live * OLD_GEN_FACTOR;
    oldest_gen->max_blocks = size > MIN_OLD_GEN_BLOCKS ? size : MIN_OLD_GEN_BLOCKS;
    if (!rts_flags.max_heap_bytes)
        return true;
    StgWord room = rts_flags.max_heap_bytes / BLOCK_SIZE - nurseryBlocks();
    if (oldest_gen->max_blocks > room)
        oldest_gen->max_blocks = room;
    return live <= room;
}

/* Keeps what the next major collection is likely to need: a full old generation, and a copy of
 * the live data. */
static void releaseSpareMemory(void)
{
    StgWord blocks = oldest_gen->max_blocks + liveBlocks() + 2 * nurseryBlocks();
    StgWord needed = blocks / BLOCKS_PER_MBLOCK + 1;
    if (mblocks_allocated > needed)
        returnMemoryToOS(mblocks_allocated - needed);
}

static bool isMajorDue(void)
{
    if (rts_flags.gc_stress && g0->collections > 3 * oldest_gen->collections)
        return true;
    return oldest_gen->n_blocks + oldest_gen->n_large_blocks > oldest_gen->max_blocks;
}

bool collectGarbage(bool force_major)
{
    bool major = force_major || isMajorDue();
    uint32_t oldest = major ? oldest_gen->no : 0;
    statStartGC();

    FromSpace from = {0};
    for (uint32_t g = 0; g <= oldest; g++)
        condemn(&generations[g], &from);
    startEvacuation(major, from.large_objects);
    for (uint32_t g = 0; g <= oldest; g++)
        evacuateThreads(from.threads[g]);
    visitSchedulerRoots(evacuate);
    visitStablePtrs(evacuate);
    consumeMutLists(major);
    StgWord copied_words = finishEvacuation();
    freeFromSpace(&from);
    generations[oldest].collections++;

    bool fits = true;
    if (major) {
        fits = resizeOldGeneration();
        releaseSpareMemory();
    }
    statEndGC(oldest, copied_words);
    return fits;
}
