/* Cheney's algorithm, with no recursion: the work left to do is the unscanned part of to-space, a
 * list of large objects linked by their descriptors, and a list of static closures linked by their
 * static links. A copied object's header becomes its new address + 1. */
#include "Evac.h"

#include <string.h>

typedef struct {
    bdescr *scan_block; /* the oldest block with objects to scavenge */
    StgPtr scan;
} ToSpace;

/* A static link is 0 outside a major collection. Inside, it is the next closure + STATIC_MARK. */
enum { STATIC_MARK = 1, FORWARDED = 1 };

static struct {
    bool major;
    bool points_to_young; /* of the object being scavenged */
    StgWord copied_words;
    ToSpace to[N_GENERATIONS];
    bdescr **condemned_large;
    bdescr *pending_large;
    StgClosure *pending_statics, *scavenged_statics;
} gc;

void startEvacuation(bool major, bdescr **condemned_large_objects)
{
    memset(&gc, 0, sizeof gc);
    gc.major = major;
    gc.condemned_large = condemned_large_objects;
    /* Promoted objects go on filling the block where the last collection stopped. */
    bdescr *partial = oldest_gen->blocks;
    if (partial)
        gc.to[oldest_gen->no] = (ToSpace){partial, partial->free};
}

static bdescr *extendToSpace(generation *gen)
{
    bdescr *bd = allocGroup(1);
    initBdescr(bd, gen, BF_EVACUATED);
    if (gen->blocks)
        gen->blocks->u.next_scan = bd;
    else
        gc.to[gen->no] = (ToSpace){bd, bd->start};
    bd->link = gen->blocks;
    gen->blocks = bd;
    gen->n_blocks++;
    return bd;
}

static inline StgWord objectWords(const StgClosure *p, const StgInfoTable *table)
{
    StgWord payload = table->layout.payload.ptrs + table->layout.payload.nptrs;
    switch (table->type) {
    case THUNK ... THUNK_2_0:
        return WORDS_OF(StgThunk) + payload;
    case PAP:
        return WORDS_OF(StgPAP) + ((const StgPAP *)p)->n_args;
    case AP:
        return WORDS_OF(StgAP) + ((const StgAP *)p)->n_args;
    case ARR_WORDS:
        return WORDS_OF(StgArrBytes) + (((const StgArrBytes *)p)->bytes + 7) / 8;
    case MUT_ARR_PTRS_CLEAN:
    case MUT_ARR_PTRS_DIRTY:
        return WORDS_OF(StgMutArrPtrs) + ((const StgMutArrPtrs *)p)->size;
    case TSO:
        return WORDS_OF(StgTSO);
    case STACK:
        return WORDS_OF(StgStack) + ((const StgStack *)p)->stack_size;
    default:
        return 1 + payload;
    }
}

static inline StgClosure *copyObject(StgClosure *from, generation *gen)
{
    const StgInfoTable *table = tableOf(from->info);
    StgWord words = objectWords(from, table);
    bdescr *bd = gen->blocks;
    if (UNLIKELY(!bd || bd->free + words > bd->start + BLOCK_SIZE_W))
        bd = extendToSpace(gen);
    StgPtr to = bd->free;
    bd->free += words;
    gen->n_words += words;
    gc.copied_words += words;
    memcpy(to, from, words * sizeof(StgWord));
    if (table->type == STACK)
        ((StgStack *)to)->sp = to + (((StgStack *)from)->sp - (StgPtr)from);
    from->info = (const StgInfo *)((StgWord)to | FORWARDED);
    return (StgClosure *)to;
}

static void keepLarge(bdescr *bd)
{
    linkGroup(bd, &bd->gen->large_objects);
    bd->gen->n_large_blocks += bd->blocks;
    bd->gen->n_large_words += bd->free - bd->start;
}

static void evacuateLarge(bdescr *bd)
{
    unlinkGroup(bd, &gc.condemned_large[bd->gen_no]);
    initBdescr(bd, &generations[bd->dest_no], bd->flags | BF_EVACUATED);
    if (bd->flags & BF_PINNED) {
        keepLarge(bd);
    } else {
        bd->link = gc.pending_large;
        gc.pending_large = bd;
    }
}

/* NULL for a static closure that cannot lead to a CAF. */
static StgWord *staticLink(StgClosure *p)
{
    const StgInfoTable *table = tableOf(p->info);
    switch (table->type) {
    case THUNK_STATIC:
    case IND_STATIC:
        return &((StgIndStatic *)p)->static_link;
    case FUN_STATIC:
    case CONSTR:
        return (StgWord *)&p->payload[table->layout.payload.ptrs];
    default:
        return NULL;
    }
}

static void markStatic(StgClosure *p)
{
    StgWord *link = staticLink(p);
    if (link && *link == 0) {
        *link = (StgWord)gc.pending_statics | STATIC_MARK;
        gc.pending_statics = p;
    }
}

static inline StgClosure *forwardingAddress(const StgClosure *p)
{
    return (StgWord)p->info & FORWARDED ? untag((const StgClosure *)p->info) : NULL;
}

/* Whether a BLACKHOLE's indirectee is the thunk's value. */
static inline bool isFinished(const StgClosure *indirectee)
{
    if (tagOf(indirectee))
        return true;
    const StgClosure *moved = forwardingAddress(indirectee);
    const StgInfo *info = (moved ? moved : indirectee)->info;
    return info != INFO(TSO) && info != INFO(BLOCKING_QUEUE);
}

void evacuate(StgClosure **pointer)
{
    for (;;) {
        StgClosure *p = untag(*pointer);
        if (!HEAP_ALLOCED(p)) {
            if (gc.major)
                markStatic(p);
            return;
        }
        bdescr *bd = Bdescr(p);
        if (bd->flags & (BF_EVACUATED | BF_LARGE)) {
            if (!(bd->flags & BF_EVACUATED))
                evacuateLarge(bd);
            gc.points_to_young |= bd->gen_no == 0;
            return;
        }
        if (p->info == INFO(BLACKHOLE) && isFinished(p->payload[0])) {
            *pointer = p->payload[0];
            continue;
        }
        StgClosure *to = forwardingAddress(p);
        if (!to)
            to = copyObject(p, &generations[bd->dest_no]);
        gc.points_to_young |= bd->dest_no == 0;
        *pointer = withTag(to, tagOf(*pointer));
        return;
    }
}

static inline void evacuateAll(StgClosure **pointers, StgWord n)
{
    for (StgWord i = 0; i < n; i++)
        evacuate(&pointers[i]);
}

static inline void scavengeSRT(const StgInfo *info)
{
    if (gc.major && tableOf(info)->srt)
        markStatic((StgClosure *)((const char *)info + tableOf(info)->srt));
}

static void scavengeFrame(StgPtr frame)
{
    const StgInfo *info = (const StgInfo *)frame[0];
    const StgInfoTable *table = tableOf(info);
    StgWord small = table->layout.bitmap >> BITMAP_SIZE_BITS;
    const StgWord *bits = &small;
    if (table->type == RET_BIG) {
        const char *bitmap = (const char *)info + table->layout.large_bitmap_offset;
        bits = ((const StgLargeBitmap *)bitmap)->bitmap;
    }
    for (uint32_t i = 0; i + 1 < info->words; i++) {
        if (!(bits[i / 64] >> i % 64 & 1))
            evacuate((StgClosure **)&frame[1 + i]);
    }
    scavengeSRT(info);
}

static void scavengeStack(StgStack *stack)
{
    for (StgPtr p = stack->sp; p < stackEnd(stack); p += ((const StgInfo *)*p)->words)
        scavengeFrame(p);
    stack->dirty = gc.points_to_young;
}

static void scavengeTSO(StgTSO *tso)
{
    evacuate((StgClosure **)&tso->link);
    evacuate((StgClosure **)&tso->stackobj);
    if (tso->why_blocked != BlockedOnDelay)
        evacuate(&tso->block_info.closure);
    tso->dirty = gc.points_to_young;
}

static void scavengeArray(StgMutArrPtrs *array, bool marked_cards_only)
{
    uint8_t *cards = cardsOf(array);
    bool any_young = false;
    for (StgWord card = 0; card < cardCount(array->ptrs); card++) {
        if (marked_cards_only && !cards[card])
            continue;
        StgWord first = card << CARD_BITS;
        StgWord left = array->ptrs - first;
        gc.points_to_young = false;
        evacuateAll(&array->payload[first], left < 1 << CARD_BITS ? left : 1 << CARD_BITS);
        cards[card] = gc.points_to_young;
        any_young |= gc.points_to_young;
    }
    gc.points_to_young = any_young;
    array->info = any_young ? INFO(MUT_ARR_PTRS_DIRTY) : INFO(MUT_ARR_PTRS_CLEAN);
}

static inline void scavengeFields(StgClosure *p, bool remembered)
{
    const StgInfoTable *table = tableOf(p->info);
    uint32_t ptrs = table->layout.payload.ptrs;
    switch (table->type) {
    case THUNK ... THUNK_STATIC:
        scavengeSRT(p->info);
        evacuateAll(((StgThunk *)p)->payload, ptrs);
        break;
    case FUN ... FUN_STATIC:
        scavengeSRT(p->info);
        evacuateAll(p->payload, ptrs);
        break;
    case PAP: /* every argument of every function is a pointer */
        evacuate(&((StgPAP *)p)->fun);
        evacuateAll(((StgPAP *)p)->payload, ((StgPAP *)p)->n_args);
        break;
    case AP:
        evacuate(&((StgAP *)p)->fun);
        evacuateAll(((StgAP *)p)->payload, ((StgAP *)p)->n_args);
        break;
    case MVAR_CLEAN:
    case MVAR_DIRTY:
        evacuateAll(p->payload, ptrs);
        p->info = gc.points_to_young ? INFO(MVAR_DIRTY) : INFO(MVAR_CLEAN);
        break;
    case MUT_VAR_CLEAN:
    case MUT_VAR_DIRTY:
        evacuateAll(p->payload, ptrs);
        p->info = gc.points_to_young ? INFO(MUT_VAR_DIRTY) : INFO(MUT_VAR_CLEAN);
        break;
    case MUT_ARR_PTRS_CLEAN:
    case MUT_ARR_PTRS_DIRTY:
        scavengeArray((StgMutArrPtrs *)p, remembered);
        break;
    case TSO:
        scavengeTSO((StgTSO *)p);
        break;
    case STACK:
        scavengeStack((StgStack *)p);
        break;
    default:
        evacuateAll(p->payload, ptrs);
    }
}

static inline void scavenge(StgClosure *p, bool old, bool remembered)
{
    gc.points_to_young = false;
    scavengeFields(p, remembered);
    if (old && gc.points_to_young)
        recordMutable(capabilities[0], p);
}

void scavengeMutList(const bdescr *list)
{
    for (const bdescr *bd = list; bd; bd = bd->link) {
        for (StgPtr entry = bd->start; entry < bd->free; entry++)
            scavenge((StgClosure *)*entry, true, true);
    }
}

/* This and the next two return whether they found any work. */
static bool scavengeToSpace(uint32_t g)
{
    ToSpace *to = &gc.to[g];
    bool worked = false;
    while (to->scan_block) {
        while (to->scan < to->scan_block->free) {
            StgClosure *p = (StgClosure *)to->scan;
            to->scan += objectWords(p, tableOf(p->info));
            scavenge(p, g != 0, false);
            worked = true;
        }
        bdescr *next = to->scan_block->u.next_scan;
        if (!next)
            break;
        *to = (ToSpace){next, next->start};
    }
    return worked;
}

static bool scavengeLargeObject(void)
{
    bdescr *bd = gc.pending_large;
    if (!bd)
        return false;
    gc.pending_large = bd->link;
    keepLarge(bd);
    scavenge((StgClosure *)bd->start, bd->gen_no != 0, false);
    return true;
}

static bool scavengeStatic(void)
{
    StgClosure *p = gc.pending_statics;
    if (!p)
        return false;
    StgWord *link = staticLink(p);
    gc.pending_statics = untag((StgClosure *)*link);
    *link = (StgWord)gc.scavenged_statics | STATIC_MARK;
    gc.scavenged_statics = p;
    scavenge(p, true, false);
    return true;
}

static void unmarkStatics(void)
{
    for (StgClosure *p = gc.scavenged_statics; p;) {
        StgWord *link = staticLink(p);
        p = untag((StgClosure *)*link);
        *link = 0;
    }
}

StgWord finishEvacuation(void)
{
    while (scavengeToSpace(1) || scavengeToSpace(0) || scavengeLargeObject() || scavengeStatic())
        continue;
    if (gc.major) {
        revertUnmarkedCAFs();
        unmarkStatics();
    }
    return gc.copied_words;
}
