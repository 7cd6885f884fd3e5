#include "DeadMemory.h"

#include "Track.h"
#include "heap/Poison.h"

static void fill(StgPtr start, StgWord words, StgWord poison)
{
    trackUsable(start, words * sizeof(StgWord));
    for (StgWord i = 0; i < words; i++)
        start[i] = poison;
}

/* The collector copies from the blocks of a generation, but never from a large object. */
void poisonGroup(const bdescr *bd)
{
    bool copied_from = bd->gen && !(bd->flags & BF_LARGE);
    fill(bd->start, (StgWord)bd->blocks * BLOCK_SIZE_W,
         copied_from ? POISON_FROM_SPACE : POISON_FREED);
}

void poisonNursery(const Capability *cap)
{
    for (const bdescr *bd = cap->nursery.blocks; bd; bd = bd->link)
        fill(bd->start, bd->free - bd->start, POISON_NURSERY);
}
