#include "heap/Index.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCKS_PER_MEGABLOCK = MEGABLOCK_BYTES / BLOCK_BYTES, MAX_SPAN = 1 << 27 };

static BlockUse useOf(BlockOwner owner)
{
    switch (owner) {
    case OWNER_FREE:
    case OWNER_REMEMBERED_SET:
        return USE_NONE;
    case OWNER_PINNED:
        return USE_PINNED;
    case OWNER_COMPACT:
        return USE_COMPACT;
    default:
        return USE_OBJECTS;
    }
}

static void recordUses(const Heap *heap)
{
    uint64_t blocks = heap->megablocks.count * BLOCKS_PER_MEGABLOCK;
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        Cell cell;
        if (!heapCellOf(heap, group->start, &cell))
            continue;
        uint64_t first = blockOf(cell), room = blocks - first;
        memset(heap->index->uses + first, useOf(group->owner),
               group->blocks < room ? group->blocks : room);
    }
}

bool heapIndexBuild(Heap *heap, Error *error)
{
    size_t count = heap->megablocks.count;
    const Addr *megablocks = heap->megablocks.items;
    uint64_t span = count ? ((megablocks[count - 1] - megablocks[0]) >> MEGABLOCK_SHIFT) + 1 : 0;
    if (span > MAX_SPAN)
        return failWith(error, "the megablocks are spread over more than 128 TiB");
    HeapIndex *index = heap->index = calloc(1, sizeof *index);
    if (!index)
        return failNoMemory(error);
    index->biases = calloc(span + 1, sizeof *index->biases);
    index->words = calloc(count + 1, sizeof *index->words);
    index->uses = calloc(count + 1, BLOCKS_PER_MEGABLOCK);
    if (!index->biases || !index->words || !index->uses) {
        heapIndexFree(heap);
        return failNoMemory(error);
    }
    index->low = count ? megablocks[0] : 0;
    index->span = span;
    for (size_t i = 0; i < count; i++)
        index->biases[(megablocks[i] - index->low) >> MEGABLOCK_SHIFT] =
            (i << CELL_SHIFT) - megablocks[i] / WORD_BYTES;
    recordUses(heap);
    return true;
}

void heapIndexFree(Heap *heap)
{
    if (!heap->index)
        return;
    free(heap->index->biases);
    free(heap->index->words);
    free(heap->index->uses);
    free(heap->index);
    heap->index = NULL;
}

static int compareGroup(const void *key, const void *item)
{
    Addr address = *(const Addr *)key;
    const BlockGroup *group = item;
    return address < group->start ? -1 : address >= groupEnd(group);
}

const BlockGroup *heapGroupAt(const Heap *heap, Addr address)
{
    if (heap->groups.count == 0)
        return NULL;
    return bsearch(&address, heap->groups.items, heap->groups.count, sizeof(BlockGroup),
                   compareGroup);
}

static bool holdsObjects(const Heap *heap, Addr megablock)
{
    static const uint8_t unused[BLOCKS_PER_MEGABLOCK] = {USE_NONE};
    Cell cell;
    return heapCellOf(heap, megablock, &cell) &&
           memcmp(heap->index->uses + blockOf(cell), unused, sizeof unused) != 0;
}

/* Two megablocks make a huge page, so they are fetched together if both are in use. */
const uint64_t *heapLoadMegablock(Heap *heap, uint64_t number)
{
    Addr address = heap->megablocks.items[number], pair = address & -(Addr)HUGE_PAGE_BYTES;
    if (holdsObjects(heap, pair) && holdsObjects(heap, pair + MEGABLOCK_BYTES))
        memoryView(heap->memory, pair, HUGE_PAGE_BYTES);
    heap->index->words[number] = memoryView(heap->memory, address, MEGABLOCK_BYTES);
    return heap->index->words[number];
}
