#include "diag/snapshot/BlockTotals.h"

enum { MAX_LISTED = 1000 };

static LostGroup describeLost(const Heap *heap, const BlockGroup *group, Pool *pool)
{
    char site[256];
    LostGroup lost = {descriptorOf(group->start), group->start, group->blocks, NULL};
    if (heap->allocationSite)
        lost.allocatedBy =
            poolString(pool, heap->allocationSite(heap, lost.descriptor, site, sizeof site));
    return lost;
}

BlockTotals countBlocks(const Heap *heap, Pool *pool)
{
    BlockTotals totals = {.megablocks = heap->megablocks.count};
    LostGroup *listed = NULL;
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        totals.byOwner[group->owner] += countedBlocks(group);
        if (group->owner != OWNER_LOST || totals.lostGroupCount == MAX_LISTED)
            continue;
        listed = listed ? listed : poolAlloc(pool, MAX_LISTED, sizeof *listed);
        if (listed)
            listed[totals.lostGroupCount++] = describeLost(heap, group, pool);
    }
    totals.lostGroups = listed;
    totals.lost = totals.byOwner[OWNER_LOST];
    totals.unchecked = totals.byOwner[OWNER_UNCHECKED];
    totals.free = totals.byOwner[OWNER_FREE];
    for (int owner = OWNER_FREE + 1; owner < OWNER_COUNT; owner++)
        totals.owned += totals.byOwner[owner];
    if (totals.unchecked > 0)
        totals.uncheckedBecause = poolString(pool, heap->unchecked);
    return totals;
}
