/* Who owns each block. First the megablocks are cut into groups by their descriptors, and every
 * group is taken to be lost. Then each list claims its groups. A group can be claimed once, which
 * bounds every walk. Only descriptors and the headers of compact regions are read. */
#include "heap/HeapReader.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SLOTS = MEGABLOCK_BYTES / BLOCK_BYTES };

typedef struct GroupTable {
    HeapReader *reader;
    Heap *heap;
    uint32_t *groupNumbers; /* by block: the number of the group it starts plus one, or 0 */
    /* By group. A list of them is far quicker to follow here than through the descriptors. */
    Addr *links;
    size_t lastMegablock;
} GroupTable;

static Addr groupEnd(const BlockGroup *group)
{
    return group->start + (uint64_t)group->blocks * BLOCK_BYTES;
}

static void setFree(BlockGroup *group, Addr free)
{
    if (free >= group->start && free <= groupEnd(group))
        group->free = free;
}

/* How many megablocks a group of that size spans if it starts there; 0 if it cannot. */
static size_t megablocksSpanned(const Heap *heap, size_t megablock, unsigned slot, uint64_t blocks)
{
    if (blocks == 0 || slot + blocks <= SLOTS)
        return blocks != 0;
    size_t count = (slot + blocks) / SLOTS;
    const Addr *addresses = heap->megablocks.items + megablock;
    bool fits = slot == FIRST_BLOCK && (slot + blocks) % SLOTS == 0 &&
                count <= heap->megablocks.count - megablock &&
                addresses[count - 1] == addresses[0] + (count - 1) * MEGABLOCK_BYTES;
    return fits ? count : 0;
}

/* Adds the groups that start in a megablock. Gives the megablocks covered; 0 if memory ran out. */
static size_t cutMegablock(GroupTable *table, size_t megablock, const Descriptor *descriptors)
{
    Heap *heap = table->heap;
    size_t covered = 1;
    for (uint64_t slot = FIRST_BLOCK; slot < SLOTS;) {
        const Descriptor *descriptor = &descriptors[slot];
        Addr start = heap->megablocks.items[megablock] + slot * BLOCK_BYTES;
        BlockGroup group = {.start = start, .free = start, .blocks = 1, .owner = OWNER_LOST};
        size_t spanned = megablocksSpanned(heap, megablock, slot, descriptor->blocks);
        if (!spanned || descriptor->start != start) {
            noteMismatch(table->reader, "the block descriptor at 0x%" PRIx64 " is damaged",
                         descriptorOf(start));
        } else {
            covered = spanned;
            group.blocks = descriptor->blocks;
            if (descriptor->free != FREE_GROUP_MARK) {
                group.flags = descriptor->flags & ~(GROUP_UNCOUNTED | GROUP_SEGMENT);
                group.generation = descriptor->generationNumber;
                setFree(&group, descriptor->free);
            } else if (table->reader->inventory->freeByMark) {
                group.owner = OWNER_FREE;
            }
            table->groupNumbers[megablock * SLOTS + slot] = heap->groups.count + 1;
            table->links[heap->groups.count] = descriptor->link;
        }
        if (!VECTOR_PUSH(heap->groups, group))
            return 0;
        slot += group.blocks;
    }
    return covered;
}

/* To keep the descriptors takes fresh pages, which cost more than all else here. */
static const Descriptor *readDescriptors(Heap *heap, Addr megablock, Descriptor buffer[SLOTS])
{
    if (!heap->target->readsSparingly)
        return memoryView(heap->memory, megablock, SLOTS * sizeof *buffer);
    return memoryReadSource(heap->memory, megablock, buffer, SLOTS * sizeof *buffer) ? buffer
                                                                                     : NULL;
}

static bool cutMegablocks(GroupTable *table, Error *error)
{
    Heap *heap = table->heap;
    Descriptor buffer[SLOTS];
    for (size_t i = 0; i < heap->megablocks.count;) {
        Addr address = heap->megablocks.items[i];
        const Descriptor *descriptors = readDescriptors(heap, address, buffer);
        if (!descriptors)
            return failWith(error, "the megablock at 0x%" PRIx64 " cannot be read", address);
        size_t covered = cutMegablock(table, i, descriptors);
        if (!covered)
            return failNoMemory(error);
        i += covered;
    }
    return true;
}

static int compareAddresses(const void *a, const void *b)
{
    return COMPARE(*(const Addr *)a, *(const Addr *)b);
}

/* The group whose first descriptor is at that address, or NULL. */
static BlockGroup *groupOf(GroupTable *table, Addr address)
{
    const Heap *heap = table->heap;
    Addr offset = address % MEGABLOCK_BYTES, base = address - offset;
    if (offset % DESCRIPTOR_BYTES || offset >= SLOTS * DESCRIPTOR_BYTES || !heap->megablocks.count)
        return NULL;
    if (heap->megablocks.items[table->lastMegablock] != base) {
        const Addr *found = bsearch(&base, heap->megablocks.items, heap->megablocks.count,
                                    sizeof base, compareAddresses);
        if (!found)
            return NULL;
        table->lastMegablock = found - heap->megablocks.items;
    }
    size_t slot = offset / DESCRIPTOR_BYTES;
    uint32_t number = table->groupNumbers[table->lastMegablock * SLOTS + slot];
    return number ? &heap->groups.items[number - 1] : NULL;
}

static BlockGroup *claim(GroupTable *table, const BlockList *list, Addr address, Addr *link)
{
    BlockGroup *group = groupOf(table, address);
    if (!group || group->owner != OWNER_LOST) {
        if (!list->guessed || address != list->head)
            noteMismatch(table->reader, "the list of %s holds 0x%" PRIx64 ", which %s", list->name,
                         address,
                         !group                       ? "is no block descriptor"
                         : group->owner == OWNER_FREE ? "is free"
                                                      : "is on a list already");
        return NULL;
    }
    if (list->owner == OWNER_PINNED && !(group->flags & BLOCK_PINNED))
        noteMismatch(table->reader, "the list of %s holds 0x%" PRIx64 ", which is not pinned",
                     list->name, address);
    bool shared = list->owner == OWNER_LARGE && group->flags & BLOCK_PINNED && group->blocks == 1;
    group->owner = shared ? OWNER_PINNED : list->owner;
    group->flags |= list->flags;
    *link = table->links[group - table->heap->groups.items];
    return group;
}

/* Claims the later groups of a compact region, and gives their blocks. The region itself, not the
 * descriptor, knows how full the group is that it adds to. */
static uint64_t claimRegion(GroupTable *table, const BlockList *list, BlockGroup *first)
{
    Memory *memory = table->heap->memory;
    uint64_t blocks = 0, region = 0, free = 0, next, unused;
    if (list->owner == OWNER_COMPACT &&
        memoryWord(memory, first->start + COMPACT_BLOCK_OWNER_OFFSET, &region))
        memoryWord(memory, region + wordOffset(table->heap->target->layout, COMPACT_FREE_WORD),
                   &free);
    for (BlockGroup *group = first; group;) {
        group->generation = first->generation;
        if (free > group->free)
            setFree(group, free);
        if (!memoryWord(memory, group->start + COMPACT_BLOCK_NEXT_OFFSET, &next))
            noteMismatch(table->reader, "the compact region at 0x%" PRIx64 " cannot be read",
                         group->start);
        group = next ? claim(table, list, descriptorOf(next), &unused) : NULL;
        blocks += group ? group->blocks : 0;
    }
    return blocks;
}

static void claimList(GroupTable *table, const BlockList *list)
{
    uint64_t blocks = 0;
    bool empty = list->empty;
    for (Addr address = list->head, link; address; address = link) {
        BlockGroup *group = claim(table, list, address, &link);
        if (!group)
            return;
        blocks += group->blocks;
        if (empty)
            group->free = group->start;
        if (address == list->current) {
            setFree(group, list->free);
            empty = true;
        }
        if (list->shape == LIST_COMPACTS)
            blocks += claimRegion(table, list, group);
        if (list->shape == LIST_SINGLE)
            break;
    }
    if (list->counted && blocks != list->blocks)
        noteMismatch(table->reader,
                     "the list of %s holds %" PRIu64 " blocks, but the runtime counts %" PRIu64,
                     list->name, blocks, list->blocks);
}

static void claimLists(GroupTable *table, bool guessed)
{
    const Inventory *inventory = table->reader->inventory;
    for (size_t i = 0; i < inventory->lists.count; i++)
        if (inventory->lists.items[i].guessed == guessed)
            claimList(table, &inventory->lists.items[i]);
}

/* See Note [Beside the nonmoving collector]. Freeing a group clears its generation, but not its
 * flags, so a group that foreign code has taken since may still bear them. */
static void claimNonmoving(GroupTable *table, BlockGroup *group)
{
    Addr address = descriptorOf(group->start), generation, unused;
    if (group->owner != OWNER_LOST || !(group->flags & BLOCK_NONMOVING) ||
        !memoryWord(table->heap->memory, address + offsetof(Descriptor, generation), &generation) ||
        generation != table->heap->nonmoving.generation)
        return;
    BlockList list = {"the nonmoving collector's groups", address, OWNER_LARGE, .guessed = true};
    if (group->flags & BLOCK_COMPACT) {
        list.owner = group->owner = OWNER_COMPACT;
        claimRegion(table, &list, group);
    } else if (group->flags & BLOCK_LARGE) {
        claim(table, &list, address, &unused);
    } else if (group->start % SEGMENT_BYTES == 0 && group->blocks == SEGMENT_BYTES / BLOCK_BYTES) {
        group->owner = OWNER_GENERATION;
        group->flags |= GROUP_SEGMENT;
        group->free = groupEnd(group);
    }
}

bool readBlocks(HeapReader *reader, Error *error)
{
    size_t count = reader->heap->megablocks.count + 1;
    GroupTable table = {.reader = reader,
                        .heap = reader->heap,
                        .links = calloc(count, SLOTS * sizeof *table.links),
                        .groupNumbers = calloc(count, SLOTS * sizeof *table.groupNumbers)};
    bool done = false;
    if (table.links && table.groupNumbers)
        done = cutMegablocks(&table, error);
    else
        failNoMemory(error);
    if (done) {
        claimLists(&table, false);
        for (size_t i = 0; table.heap->nonmoving.generation && i < table.heap->groups.count; i++)
            claimNonmoving(&table, &table.heap->groups.items[i]);
        claimLists(&table, true);
    }
    free(table.links);
    free(table.groupNumbers);
    return done;
}
