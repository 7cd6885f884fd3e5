/* Generations, capabilities, allocation and the write barrier.
 *
 * Capability: what one OS thread needs to run Haskell threads. Functions that take one may be
 * called only by the OS thread that holds it.
 * Allocation never collects. When the nursery runs low it asks for a collection, which takes place
 * once every capability has reached a safe point, so C code need not guard its pointers. */
#pragma once

#include "BlockAlloc.h"
#include "Builtins.h"

enum {
    N_GENERATIONS = 2,
    LARGE_OBJECT_WORDS = BLOCK_SIZE * 8 / 10 / sizeof(StgWord),
    MIN_OLD_GEN_BLOCKS = 256,
};

/* The fields marked unused keep GHC's offsets, and are always zero. */
typedef struct generation {
    uint32_t no;
    bdescr *blocks;
    StgWord n_blocks, n_words;
    bdescr *large_objects; /* doubly linked; pinned blocks too */
    StgWord n_large_blocks, n_large_words, n_new_large_words;
    StgWord unused_compact_regions[4];
    StgWord max_blocks; /* beyond this size, the next collection takes in this generation */
    StgTSO *threads;
    void *unused_weak_ptr_list;
    struct generation *to;
    uint32_t collections, unused_par_collections;
    uint32_t unused_rest[24];
} generation;

ASSERT_OFFSET(generation, large_objects, 32);
ASSERT_OFFSET(generation, max_blocks, 96);
ASSERT_OFFSET(generation, threads, 104);
ASSERT_OFFSET(generation, collections, 128);
_Static_assert(sizeof(generation) == 232, "generation");

typedef struct {
    bdescr *blocks;
    StgWord n_blocks;
} nursery;

typedef struct Capability {
    uint32_t no;
    bool interrupt;      /* atomic: stop at the next safe point */
    bool context_switch; /* atomic: the running thread has had its turn */
    StgTSO *current_tso; /* NULL between threads */
    bdescr *current_nursery;
    StgPtr hp_lim; /* how far current_nursery->free may go without allocateSlow */
    nursery nursery;
    bdescr *pinned_object_block;         /* being filled; also on a generation's large_objects */
    bdescr *mut_lists[N_GENERATIONS];    /* [g]: objects of g that may point to younger ones */
    StgTSO *run_queue_hd, *run_queue_tl; /* guarded by sched_mutex */
    uint64_t allocated_words;            /* but for those still in the nursery */
    StgClosure *args[2 * MAX_ARITY];     /* of the call being made; dead at a safe point */
    pthread_t worker;
} Capability;

extern generation *generations, *g0, *oldest_gen;
extern Capability **capabilities;
extern uint32_t n_capabilities;
/* The CAFs that have been entered. This list is not a root. */
extern StgIndStatic *caf_list;

void initStorage(void);
void freeStorage(void);

void *allocateSlow(Capability *cap, StgWord words);
/* For sizes that the program chooses: NULL if the size is beyond -M, or the OS refuses. */
void *allocateMightFail(Capability *cap, StgWord words);
/* The same, for an object without pointers that never moves and is aligned to 16 bytes. */
void *allocatePinned(Capability *cap, StgWord words);

static inline void *allocate(Capability *cap, StgWord words)
{
    bdescr *bd = cap->current_nursery;
    StgPtr p = bd->free;
    if (UNLIKELY(words >= LARGE_OBJECT_WORDS || p + words > cap->hp_lim))
        return allocateSlow(cap, words);
    bd->free = p + words;
    return p;
}

static inline StgClosure *allocateBox(Capability *cap, const StgInfo *info, int64_t value)
{
    StgBox *box = allocate(cap, WORDS_OF(StgBox));
    *box = (StgBox){info, value};
    return withTag(box, 1);
}

/* Puts an old or static object on the remembered set. Doing so twice is harmless. */
void recordMutable(Capability *cap, const void *object);

/* The write barrier, for a heap object whose pointer field has changed. */
static inline void recordIfOld(Capability *cap, const void *object)
{
    if (Bdescr(object)->gen_no != 0)
        recordMutable(cap, object);
}

/* The write barrier for objects with a clean and a dirty header: it records them only once. */
static inline void dirtyObject(Capability *cap, void *object, const StgInfo *dirty)
{
    StgClosure *p = object;
    if (infoOf(p) != dirty) {
        STORE_RELEASE(&p->info, dirty);
        recordIfOld(cap, p);
    }
}

/* Points a CAF that the caller has claimed at a new BLACKHOLE, and returns that. */
StgThunk *newCAF(Capability *cap, StgIndStatic *caf, const StgInfo *saved_info);

/* The rest need the world stopped. */

/* Turns each entered CAF that the collector has not marked back into a thunk. */
void revertUnmarkedCAFs(void);
/* Empties the nursery and gives it its proper size. */
void resetNursery(Capability *cap);
void initBdescr(bdescr *bd, generation *gen, uint16_t flags);
uint64_t totalAllocatedBytes(void);
/* GHC's figure: copied objects, large objects, and the occupied part of pinned blocks. */
StgWord liveBytes(void);
StgWord liveBlocks(void);
