#include "diag/snapshot/Fragmentation.h"

#include "diag/snapshot/Census.h"
#include "heap/Segments.h"

#include <string.h>

enum {
    SPARSE_BYTES = MEGABLOCK_BYTES / 4, /* a megablock with less live data is nearly empty */
    MAX_KEEPERS = 10,
};

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* A compact region weighs all of its groups, and is counted where its own closure is. */
static uint64_t liveBytesIn(const Graph *graph, const BlockGroup *group)
{
    uint64_t capacity = groupEnd(group) - group->start;
    Cell region;
    if (group->owner == OWNER_COMPACT)
        return graphEdge(graph, group->start, &region) ? capacity : 0;
    return smaller(groupLiveBytes(graph, group), capacity);
}

/* One segment, as a row. It has no slot size if it is empty. */
static SizeClassRow measureSegment(const Graph *graph, const BlockGroup *group)
{
    Segment segment;
    if (!segmentOf(graph->heap, group, &segment))
        return (SizeClassRow){0};
    countUsedSlots(graph->heap, group, &segment);
    uint64_t live = smaller(groupLiveNodes(graph, group), segment.slots);
    uint64_t used = segment.usedSlots > live ? segment.usedSlots : live;
    return (SizeClassRow){used ? segment.slotBytes : 0, 1, live, used - live, segment.slots - used,
                          liveBytesIn(graph, group)};
}

static void addGroup(Fragmentation *parts, const Graph *graph, const BlockGroup *group)
{
    uint64_t live = liveBytesIn(graph, group);
    uint64_t capacity = groupEnd(group) - group->start;
    uint64_t used = smaller(group->free - group->start, capacity);
    if (group->flags & GROUP_SEGMENT) {
        SizeClassRow row = measureSegment(graph, group);
        used = smaller(live + row.deadSlots * row.slotBytes, capacity);
    }
    used = used > live ? used : live;
    parts->live += live;
    switch (group->owner) {
    case OWNER_FREE:
        *(group->blocks >= USABLE_BLOCKS ? &parts->freeMegablocks : &parts->freeBlocks) += capacity;
        break;
    case OWNER_NURSERY:
        parts->nursery += capacity - live;
        break;
    case OWNER_GENERATION:
    case OWNER_COMPACT:
        parts->garbage += used - live;
        parts->slop += capacity - used;
        break;
    case OWNER_LARGE:
        *(live > 0 ? &parts->slop : &parts->garbage) += used - live;
        parts->slop += capacity - used;
        break;
    case OWNER_PINNED:
        *(live > 0 ? &parts->pinnedDead : &parts->garbage) += used - live;
        parts->slop += capacity - used;
        break;
    default:
        parts->overhead += capacity - live;
    }
}

Fragmentation measureFragmentation(const Graph *graph)
{
    const Heap *heap = graph->heap;
    Fragmentation parts = {.mapped = (uint64_t)heap->megablocks.count * MEGABLOCK_BYTES};
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        addGroup(&parts, graph, group);
        if (group->start % MEGABLOCK_BYTES == (Addr)FIRST_BLOCK * BLOCK_BYTES) {
            bool unused = group->owner == OWNER_FREE && group->blocks >= USABLE_BLOCKS;
            *(unused ? &parts.freeMegablocks : &parts.overhead) +=
                (uint64_t)FIRST_BLOCK * BLOCK_BYTES;
        }
    }
    return parts;
}

/* Spreads a group over the megablocks that it covers. */
static void addToRows(const Graph *graph, const BlockGroup *group, MegablockRow *rows)
{
    Cell cell;
    if (!heapCellOf(graph->heap, group->start, &cell))
        return;
    uint64_t blocks = countedBlocks(group), live = liveBytesIn(graph, group);
    for (uint64_t i = cell >> CELL_SHIFT; blocks > 0 && i < graph->heap->megablocks.count; i++) {
        uint64_t blocksHere = smaller(blocks, USABLE_BLOCKS);
        uint64_t liveHere = smaller(live, MEGABLOCK_BYTES);
        rows[i].blocks[group->owner] += blocksHere;
        rows[i].liveBytes += liveHere;
        blocks -= blocksHere;
        live -= liveHere;
    }
}

static bool isUnmovable(BlockOwner owner)
{
    return owner == OWNER_PINNED || owner == OWNER_LARGE || owner == OWNER_COMPACT;
}

static bool isSparse(const MegablockRow *row)
{
    unsigned unmovable = 0;
    for (int owner = 0; owner < OWNER_COUNT; owner++)
        unmovable += isUnmovable(owner) ? row->blocks[owner] : 0;
    return unmovable > 0 && row->liveBytes > 0 && row->liveBytes < SPARSE_BYTES &&
           row->blocks[OWNER_NURSERY] == 0;
}

typedef struct Keepers {
    KeeperRow rows[MAX_KEEPERS];
    uint64_t lastMegablock[MAX_KEEPERS];
    size_t count;
} Keepers;

/* Only a handful of closure types are ever large or pinned, so a short list holds them. */
static void addKeeper(Keepers *keepers, const char *name, uint64_t bytes, uint64_t megablock)
{
    size_t at = 0;
    while (at < keepers->count && strcmp(keepers->rows[at].name, name) != 0)
        at++;
    if (at == MAX_KEEPERS)
        return;
    if (at == keepers->count)
        keepers->rows[keepers->count++].name = name;
    keepers->rows[at].objects++;
    keepers->rows[at].bytes += bytes;
    keepers->rows[at].megablocks += keepers->lastMegablock[at] != megablock + 1;
    keepers->lastMegablock[at] = megablock + 1;
}

static bool findKeepers(const Graph *graph, uint64_t megablock, Keepers *keepers)
{
    Cell first = megablock << CELL_SHIFT;
    BitCursor cursor = bitCursor(graph->marks + first / 64, CELLS_PER_MEGABLOCK - 1);
    bool found = false;
    for (uint64_t offset; bitNext(&cursor, &offset);) {
        Closure node = graphNode(graph, first + offset);
        const BlockGroup *group = heapGroupAt(graph->heap, node.address);
        if (!group || !isUnmovable(group->owner))
            continue;
        const char *name = group->owner == OWNER_PINNED ? "pinned ARR_WORDS" : node.info->name;
        addKeeper(keepers, name, wholeSize(&node) * WORD_BYTES, megablock);
        found = true;
    }
    return found;
}

static int byMegablocks(const void *left, const void *right)
{
    const KeeperRow *a = left, *b = right;
    return a->megablocks != b->megablocks ? COMPARE(b->megablocks, a->megablocks)
                                          : strcmp(a->name, b->name);
}

static int bySlotBytes(const void *left, const void *right)
{
    return COMPARE(((const SizeClassRow *)left)->slotBytes,
                   ((const SizeClassRow *)right)->slotBytes);
}

static void sumSizeClasses(const Graph *graph, Pool *pool, MegablockUse *use)
{
    const Heap *heap = graph->heap;
    SizeClassRow *rows = poolAlloc(pool, COUNT_OF(heap->nonmoving.slotBytes), sizeof *rows);
    for (size_t i = 0; rows && i < heap->groups.count; i++) {
        if (!(heap->groups.items[i].flags & GROUP_SEGMENT))
            continue;
        SizeClassRow one = measureSegment(graph, &heap->groups.items[i]), *row = rows;
        use->emptySegments += one.slotBytes == 0;
        if (one.slotBytes == 0)
            continue;
        while (row->segments > 0 && row->slotBytes != one.slotBytes)
            row++;
        use->sizeClassCount += row->segments++ == 0;
        row->slotBytes = one.slotBytes;
        row->liveSlots += one.liveSlots;
        row->deadSlots += one.deadSlots;
        row->unusedSlots += one.unusedSlots;
        row->liveBytes += one.liveBytes;
    }
    sortArray(rows, use->sizeClassCount, sizeof *rows, bySlotBytes);
    use->sizeClasses = rows;
}

MegablockUse mapMegablocks(const Graph *graph, Pool *pool)
{
    const Heap *heap = graph->heap;
    MegablockRow *rows = poolAlloc(pool, heap->megablocks.count, sizeof *rows);
    if (!rows)
        return (MegablockUse){0};
    MegablockUse use = {.rows = rows, .count = heap->megablocks.count};
    for (size_t i = 0; i < heap->groups.count; i++)
        addToRows(graph, &heap->groups.items[i], rows);
    Keepers keepers = {0};
    for (size_t i = 0; i < use.count; i++) {
        rows[i].address = heap->megablocks.items[i];
        use.returnable += rows[i].blocks[OWNER_FREE] == USABLE_BLOCKS;
        use.sparse += isSparse(&rows[i]) && findKeepers(graph, i, &keepers);
    }
    sortArray(keepers.rows, keepers.count, sizeof *keepers.rows, byMegablocks);
    for (size_t i = 0; i < keepers.count; i++)
        keepers.rows[i].name = poolString(pool, keepers.rows[i].name);
    use.keepers = poolCopy(pool, keepers.rows, keepers.count, sizeof *keepers.rows);
    use.keeperCount = keepers.count;
    if (heap->nonmoving.generation)
        sumSizeClasses(graph, pool, &use);
    return use;
}
