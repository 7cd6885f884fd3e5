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
    BlockTotals books = {.megablocks = heap->megablocks.count};
    LostGroup *listed = NULL;
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        books.byOwner[group->owner] += countedBlocks(group);
        if (group->owner != OWNER_LOST || books.lostGroupCount == MAX_LISTED)
            continue;
        listed = listed ? listed : poolAlloc(pool, MAX_LISTED, sizeof *listed);
        if (listed)
            listed[books.lostGroupCount++] = describeLost(heap, group, pool);
    }
    books.lostGroups = listed;
    books.lost = books.byOwner[OWNER_LOST];
    books.unchecked = books.byOwner[OWNER_UNCHECKED];
    books.free = books.byOwner[OWNER_FREE];
    for (int owner = OWNER_FREE + 1; owner < OWNER_COUNT; owner++)
        books.owned += books.byOwner[owner];
    if (books.unchecked > 0)
        books.uncheckedBecause = poolString(pool, heap->unchecked);
    return books;
}
