/* What the nonmoving collector adds to the inventory. See Note [Beside the nonmoving collector].
 *
 * Its own work is kept in queues, which are chains of 16-block groups: one for marking, and one for
 * each capability's write barrier, whose full groups wait on a list for the marker.
 */
#include "heap/ghc/Ghc.h"

#include <string.h>

enum {
    QUEUE_GROUP_BLOCKS = 16,
    SMALLEST_SLOT_SHIFT = 3,
    LARGEST_SLOT_SHIFT = 14,
};

typedef struct Allocator {
    Addr filled, savedFilled, active;
    uint16_t slotBytes, slots;
    uint32_t reciprocal;
} Allocator;

/* Each size class has an allocator. They ascend from one word to the largest size. */
static bool readAllocators(const Ghc *ghc, Addr address, Nonmoving *nonmoving)
{
    uint16_t sizes[COUNT_OF(nonmoving->slotBytes)] = {0};
    Allocator allocator;
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        if (!memoryRead(ghc->memory, address + i * sizeof allocator, &allocator,
                        sizeof allocator) ||
            (i ? allocator.slotBytes <= sizes[i - 1] : allocator.slotBytes != WORD_BYTES) ||
            allocator.slots != slotsInSegment(allocator.slotBytes))
            return false;
        sizes[i] = allocator.slotBytes;
        if (sizes[i] == 1 << LARGEST_SLOT_SHIFT) {
            memcpy(nonmoving->slotBytes, sizes, sizeof sizes);
            return true;
        }
    }
    return false;
}

static bool findSizeClasses(const Ghc *ghc, Nonmoving *nonmoving)
{
    if (!ghc->target->layout->numbersSizeClasses) {
        for (unsigned shift = SMALLEST_SLOT_SHIFT; shift <= LARGEST_SLOT_SHIFT; shift++)
            nonmoving->slotBytes[shift] = 1 << shift;
        return true;
    }
    for (size_t i = 0; i < ghc->pointers.count; i++)
        if (readAllocators(ghc, ghc->pointers.items[i], nonmoving))
            return true;
    return false;
}

static bool startsThreadList(Ghc *ghc, Addr address)
{
    const Info *info = ghcInfoOf(ghc, address);
    return info &&
           (spanHolds(ghc->space, address) ? info->type == CT_TSO
                                           : strcmp(info->censusName, "END_TSO_QUEUE") == 0);
}

/* While it marks, the collector keeps the oldest generation's threads on two lists of its own.
 * Their variables lie side by side, and are the only two we need that do not start as zero. */
static Addr findThreadLists(Ghc *ghc)
{
    Span data = ghc->target->rtsMap->data;
    for (Addr at = data.end - 2 * (Addr)WORD_BYTES; spanHolds(data, at); at -= WORD_BYTES) {
        Addr heads[2];
        if (memoryRead(ghc->memory, at, heads, sizeof heads) &&
            (heads[0] == heads[1] || spanHolds(ghc->space, heads[0]) ||
             spanHolds(ghc->space, heads[1])) &&
            startsThreadList(ghc, heads[0]) && startsThreadList(ghc, heads[1]))
            return at;
    }
    return 0;
}

static bool addIfQueue(const Ghc *ghc, Inventory *inventory, Addr head)
{
    Descriptor first;
    if (!ghcDescriptor(ghc, head, &first) || first.blocks != QUEUE_GROUP_BLOCKS ||
        first.free != first.start)
        return false;
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"the nonmoving collector's work", head, OWNER_RUNTIME,
                              .guessed = true, .empty = true});
    return true;
}

/* A variable points to the waiting groups, and one to the marker's queue for as long as it marks.
 * Two more hold the oldest generation's weak pointers. */
static void searchVariables(const Ghc *ghc, Inventory *inventory)
{
    for (size_t i = 0; i < ghc->pointers.count; i++) {
        Addr pointer = ghc->pointers.items[i];
        if (spanHolds(ghc->space, pointer)) {
            if (!addIfQueue(ghc, inventory, pointer))
                INVENTORY_ADD(inventory, guessedWeakLists, pointer);
        } else if (spanHolds(ghc->space, ghcWord(ghc, pointer + WORD_BYTES))) {
            inventory->nonmoving.marking |= addIfQueue(ghc, inventory, ghcWord(ghc, pointer));
        }
    }
}

bool ghcFindNonmoving(Ghc *ghc, Inventory *inventory, Error *error)
{
    RtsMap *map = ghc->target->rtsMap;
    Nonmoving *nonmoving = &inventory->nonmoving;
    if (!map->markersThreads)
        map->markersThreads = findThreadLists(ghc);
    if (!map->markersThreads || !findSizeClasses(ghc, nonmoving))
        return failWith(error, "the nonmoving collector's %s cannot be found",
                        map->markersThreads ? "size classes" : "lists of threads");
    INVENTORY_ADD(inventory, threadLists, ghcWord(ghc, map->markersThreads));
    INVENTORY_ADD(inventory, threadLists, ghcWord(ghc, map->markersThreads + WORD_BYTES));
    for (size_t i = 0; i < ghc->collectors.count; i++)
        addIfQueue(ghc, inventory,
                   ghcWord(ghc, ghc->collectors.items[i].capability + CAPABILITY_NONMOVING_QUEUE));
    searchVariables(ghc, inventory);
    inventory->mayBeCollecting |= nonmoving->marking;
    if (nonmoving->marking && nonmoving->mayBeAtWork)
        inventory->unsettled = "the nonmoving collector was marking";
    return true;
}

/* Even while it waits for a lock, the collector may hold a queue that it is freeing, the rest of a
 * compact region whose first group it has freed, or a remembered set that it is sifting. */
void ghcSpareCollectorsGroups(Heap *heap)
{
    for (size_t i = 0; i < heap->groups.count; i++) {
        BlockGroup *group = &heap->groups.items[i];
        if (group->owner == OWNER_LOST &&
            (group->blocks == QUEUE_GROUP_BLOCKS || group->flags & BLOCK_COMPACT ||
             (group->blocks == 1 && heap->nonmoving.marking))) {
            group->owner = OWNER_UNCHECKED;
            heap->unchecked = "the nonmoving collector may have been freeing them";
        }
    }
}
