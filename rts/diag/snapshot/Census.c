/* The collector does not copy large objects or pinned blocks, and does not look inside them. So
 * its live figure has the whole occupied part of each that holds a live object, and its -hT has
 * pinned data as whole blocks of ARR_WORDS. With -prof, its live figure has each object's profiling
 * header, and its heap profiles leave that out.
 *
 * Note [The runtime's own figures]
 * A major GC counts what its generations hold. That leaves out the pinned blocks that are still
 * being filled, and the thread that it makes afterwards to run finalizers; so does our census of
 * such a sample. It takes in a little that nothing reaches by the time we look: the stacks of
 * threads that it has just woken with an exception, and objects that two collector threads both
 * copied. So the live bytes of such a sample are the runtime's count, and `markedBytes` is ours.
 */
#include "diag/snapshot/Census.h"

#include <inttypes.h>
#include <string.h>

uint64_t groupLiveBytes(const Graph *graph, const BlockGroup *group)
{
    Cell cell;
    if (group->owner == OWNER_FREE || !heapCellOf(graph->heap, group->start, &cell))
        return 0;
    uint64_t words = 0, blocks = blockOf(heapCells(graph->heap));
    for (uint64_t i = blockOf(cell); i < blockOf(cell) + group->blocks && i < blocks; i++)
        words += graph->blockWords[i];
    return words * WORD_BYTES;
}

uint64_t groupLiveNodes(const Graph *graph, const BlockGroup *group)
{
    Cell cell;
    if (!heapCellOf(graph->heap, group->start, &cell))
        return 0;
    uint64_t nodes = 0, end = cell + (groupEnd(group) - group->start) / WORD_BYTES;
    for (; cell < end; cell += 64)
        nodes += __builtin_popcountll(graph->marks[cell / 64]);
    return nodes;
}

bool groupIsUncounted(const Graph *graph, const BlockGroup *group)
{
    return graph->afterMajorGc && (group->owner == OWNER_NURSERY || group->flags & GROUP_UNCOUNTED);
}

/* Takes the objects that the runtime does not count out of rows that are indexed by Info.id. */
static void leaveOutUncounted(const Graph *graph, CensusRow *rows)
{
    for (size_t i = 0; i < graph->heap->groups.count; i++) {
        const BlockGroup *group = &graph->heap->groups.items[i];
        Cell first;
        if (!groupIsUncounted(graph, group) || groupLiveBytes(graph, group) == 0 ||
            !heapCellOf(graph->heap, group->start, &first))
            continue;
        for (Cell cell = first; cell < first + (group->free - group->start) / WORD_BYTES; cell++) {
            if (!bitIsSet(graph->marks, cell))
                continue;
            Closure node = graphNode(graph, cell);
            CensusRow *row = node.info->id < graph->byInfo.count ? &rows[node.info->id] : NULL;
            if (row && row->objects > 0 && row->bytes >= wholeSize(&node) * WORD_BYTES) {
                row->objects--;
                row->bytes -= wholeSize(&node) * WORD_BYTES;
            }
        }
    }
}

static uint64_t profileBytes(const Graph *graph)
{
    return (uint64_t)graph->heap->target->layout->profileWords * WORD_BYTES;
}

typedef struct Unmoved {
    uint64_t occupiedExtra; /* occupied, beyond the live objects themselves */
    uint64_t pinnedExtra;   /* in whole pinned blocks, beyond them */
} Unmoved;

/* From 9.2, GHC's -hT has only the first array of a block that several share, which hides the rest.
 * We do not follow it there, and count all that is occupied. */
static uint64_t pinnedBytesInCensus(const Heap *heap, const BlockGroup *group)
{
    if (!heap->target->layout->censusOfArrays)
        return group->flags & BLOCK_PINNED ? groupEnd(group) - group->start : 0;
    return group->owner == OWNER_PINNED ? group->free - group->start : 0;
}

static Unmoved measureUnmoved(const Graph *graph)
{
    Unmoved unmoved = {0};
    for (size_t i = 0; i < graph->heap->groups.count; i++) {
        const BlockGroup *group = &graph->heap->groups.items[i];
        if (group->owner != OWNER_PINNED && group->owner != OWNER_LARGE)
            continue;
        uint64_t live = groupLiveBytes(graph, group);
        if (live == 0 || groupIsUncounted(graph, group))
            continue;
        if (group->free - group->start > live)
            unmoved.occupiedExtra += group->free - group->start - live;
        uint64_t inCensus = pinnedBytesInCensus(graph->heap, group);
        if (inCensus > live)
            unmoved.pinnedExtra += inCensus - live;
        if (inCensus > 0 && profileBytes(graph)) /* the block is one object, with one header */
            unmoved.pinnedExtra += (groupLiveNodes(graph, group) - 1) * profileBytes(graph);
    }
    return unmoved;
}

static int byName(const void *left, const void *right)
{
    return strcmp(((const CensusRow *)left)->name, ((const CensusRow *)right)->name);
}

static int byBytes(const void *left, const void *right)
{
    const CensusRow *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : byName(a, b);
}

size_t sortCensus(CensusRow *rows, size_t count)
{
    size_t merged = 0;
    sortArray(rows, count, sizeof *rows, byName);
    for (size_t i = 0; i < count; i++) {
        if (merged > 0 && byName(&rows[merged - 1], &rows[i]) == 0) {
            rows[merged - 1].objects += rows[i].objects;
            rows[merged - 1].bytes += rows[i].bytes;
            rows[merged - 1].info = rows[merged - 1].info ?: rows[i].info;
        } else {
            rows[merged++] = rows[i];
        }
    }
    sortArray(rows, merged, sizeof *rows, byBytes);
    return merged;
}

/* A row for each Info.id, and room for one more. */
static CensusRow *rowsByInfo(const Graph *graph, Pool *pool)
{
    CensusRow *rows = poolAlloc(pool, graph->byInfo.count + 1, sizeof *rows);
    if (!rows)
        return NULL;
    for (size_t id = 0; id < graph->byInfo.count; id++) {
        Tally tally = graph->byInfo.items[id];
        const Info *info = graph->heap->target->infos.byId.items[id];
        rows[id] = (CensusRow){info->censusName, tally.objects, tally.words * WORD_BYTES, info};
    }
    leaveOutUncounted(graph, rows);
    return rows;
}

/* Leaves one row for each name, largest first, and gives their number. */
static size_t finishRows(const Graph *graph, CensusRow *rows, Unmoved unmoved, Pool *pool)
{
    size_t count = 0;
    for (size_t id = 0; id < graph->byInfo.count; id++) {
        rows[id].bytes -= rows[id].objects * profileBytes(graph);
        if (rows[id].objects > 0)
            rows[count++] = rows[id];
    }
    if (unmoved.pinnedExtra > 0)
        rows[count++] = (CensusRow){closureTypeName(CT_ARR_WORDS), 0, unmoved.pinnedExtra, NULL};
    count = sortCensus(rows, count);
    for (size_t i = 0; i < count; i++)
        rows[i].name = poolString(pool, rows[i].name);
    return count;
}

void takeCensus(const Graph *graph, Pool *pool, Sample *sample)
{
    Unmoved unmoved = measureUnmoved(graph);
    CensusRow *rows = rowsByInfo(graph, pool);
    if (!rows)
        return;
    sample->markedBytes = unmoved.occupiedExtra;
    sample->objects = 0;
    for (size_t id = 0; id < graph->byInfo.count; id++) {
        sample->markedBytes += rows[id].bytes;
        sample->objects += rows[id].objects;
    }
    bool counted = graph->afterMajorGc && !sample->approximate && graph->heap->countedBytes != 0;
    sample->liveBytes = counted ? graph->heap->countedBytes : sample->markedBytes;
    sample->census = rows;
    sample->censusCount = finishRows(graph, rows, unmoved, pool);
    sample->pinnedPadding = unmoved.pinnedExtra;
    sample->invalidClosures = graph->invalidClosures;
}

/* Only the info-table map says where a constructor was built; DWARF has its declaration. Code with
 * no line and no certain name keeps its address, so that two tables stay apart. */
const char *siteName(const Info *info, const Place *place, Pool *pool)
{
    if (info->traits & IS_CONSTRUCTOR)
        return place->type && place->location
                   ? poolFormat(pool, "%s@%s", info->name, place->location)
                   : info->censusName;
    if (!(info->traits & (IS_THUNK | IS_FUNCTION)))
        return info->name;
    const char *name = place->name && !place->nameIsGuess ? place->name : NULL;
    if (!name && !place->location)
        return poolFormat(pool, "%s@0x%" PRIx64, info->name, info->address);
    return poolFormat(pool, "%s@%s%s%s", info->name, name ? name : "",
                      name && place->location ? "," : "", place->location ? place->location : "");
}

bool takeSiteCensus(const Graph *graph, Pool *pool, Sample *sample)
{
    Target *target = graph->heap->target;
    CensusRow *rows = rowsByInfo(graph, pool);
    for (size_t id = 0; rows && id < graph->byInfo.count; id++) {
        const Info *info = target->infos.byId.items[id];
        Place place;
        if (rows[id].objects == 0)
            continue;
        if (!placeOf(target, graph->heap->memory, info->address, &place))
            return false;
        rows[id].name = siteName(info, &place, pool);
    }
    sample->sites = rows;
    sample->siteCount = rows ? finishRows(graph, rows, measureUnmoved(graph), pool) : 0;
    return !pool->failed;
}
