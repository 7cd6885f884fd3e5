/* Mark and sweep, over block groups instead of objects.
 *
 * Invariant: between collections, each group is on exactly one list, which is either an owner's or
 * a free list. So a group that no list leads to can never be freed by the runtime.
 *
 * The mark is BF_KNOWN in a group's first descriptor, and the sweep clears it again. The cost is
 * two visits of each group's descriptor. No block is read.
 */
#include "LostBlocks.h"

#include <string.h>

#include "Storage.h"
#include "Trace.h"

static bool isDescriptor(const bdescr *bd)
{
    StgWord offset = (StgWord)bd & MBLOCK_MASK;
    return (StgWord)bd >> REGION_SHIFT < N_REGIONS && HEAP_ALLOCED(bd) &&
           offset % sizeof *bd == 0 && offset / sizeof *bd - FIRST_BLOCK_NO < BLOCKS_PER_MBLOCK;
}

/* A damaged list ends at a link that leads to no descriptor, or back to a marked one. */
static void markList(bdescr *bd)
{
    for (; isDescriptor(bd) && !(bd->flags & BF_KNOWN); bd = bd->link)
        bd->flags |= BF_KNOWN;
}

/* A capability's pinned block needs no entry: it is on a list of large objects too. */
static void markOwnedGroups(void)
{
    for (uint32_t g = 0; g < N_GENERATIONS; g++) {
        markList(generations[g].blocks);
        markList(generations[g].large_objects);
    }
    for (uint32_t i = 0; i < n_capabilities; i++) {
        markList(capabilities[i]->nursery.blocks);
        for (uint32_t g = 0; g < N_GENERATIONS; g++)
            markList(capabilities[i]->mut_lists[g]);
    }
}

static void markFreeGroups(void)
{
    for (uint32_t i = 0; i < NUM_FREE_LISTS; i++)
        markList(free_list[i]);
    markList(free_mblock_list);
}

/* Goes from each group's first descriptor to the next one's. Returns the last megablock that these
 * groups cover: the later ones of a megablock group hold data where descriptors would be. */
static char *sweepMBlock(char *mblock, LostGroupVisitor *visit, void *context)
{
    bdescr *first = firstBdescr(mblock);
    for (StgWord i = 0; i < BLOCKS_PER_MBLOCK; i += first[i].blocks ? first[i].blocks : 1) {
        if (first[i].flags & BF_KNOWN)
            first[i].flags &= ~BF_KNOWN;
        else
            visit(&first[i], context);
    }
    return mblock + (blocksToMBlocks(first->blocks) - 1) * MBLOCK_SIZE;
}

void findLostGroups(LostGroupVisitor *visit, void *context)
{
    markOwnedGroups();
    markFreeGroups();
    for (char *mblock = getFirstMBlock(); mblock; mblock = getNextMBlock(mblock))
        mblock = sweepMBlock(mblock, visit, context);
}

static void traceLostGroup(const bdescr *group, void *unused)
{
    (void)unused;
    const AllocationSite *site = group->site;
    if (site)
        debugBelch("block: lost %u at %s, allocated by %s (%s:%u)", group->blocks,
                   showAddress(group->start).text, site->function, basename(site->file),
                   site->line);
    else
        debugBelch("block: lost %u at %s", group->blocks, showAddress(group->start).text);
}

void traceLostGroups(void)
{
    findLostGroups(traceLostGroup, NULL);
}
