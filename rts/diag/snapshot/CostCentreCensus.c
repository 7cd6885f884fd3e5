#include "diag/snapshot/CostCentreCensus.h"

#include "base/Table.h"
#include "diag/snapshot/Census.h"
#include "heap/CostCentres.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct StackTally {
    Addr stack;
    uint64_t objects, bytes;
} StackTally;

typedef struct Tallies {
    VECTOR(StackTally) all;
    Table indices;
    Addr pinned; /* the runtime's own stack for pinned blocks */
    bool failed;
} Tallies;

static void add(Tallies *tallies, Addr stack, uint64_t objects, uint64_t bytes)
{
    const uint32_t *known = tableFind(&tallies->indices, stack);
    if (known) {
        tallies->all.items[*known].objects += objects;
        tallies->all.items[*known].bytes += bytes;
        return;
    }
    tallies->failed |= !VECTOR_PUSH(tallies->all, (StackTally){stack, objects, bytes}) ||
                       !tablePut(&tallies->indices, stack, tallies->all.count - 1);
}

static bool findPinned(void *context, Addr stack, const CostCentre *centre)
{
    Tallies *tallies = context;
    if (strcmp(centre->label, "PINNED") == 0 && strcmp(centre->module, "SYSTEM") == 0)
        tallies->pinned = stack;
    return !tallies->pinned;
}

/* Before 9.2, GHC does not look inside a pinned block, and takes all of it for one object. It
 * also leaves out threads and their stacks. */
static void addGroup(Tallies *tallies, const Graph *graph, const BlockGroup *group)
{
    Cell first;
    if (groupLiveBytes(graph, group) == 0 || groupIsUncounted(graph, group) ||
        !heapCellOf(graph->heap, group->start, &first))
        return;
    uint64_t cells = (groupEnd(group) - group->start) / WORD_BYTES;
    bool isOld = !graph->heap->target->layout->censusOfArrays;
    if (isOld && group->flags & BLOCK_PINNED &&
        (group->owner == OWNER_PINNED || group->owner == OWNER_LARGE)) {
        add(tallies, tallies->pinned, groupLiveNodes(graph, group),
            (cells - PROFILE_WORDS) * WORD_BYTES);
        return;
    }
    BitCursor cursor = bitCursor(graph->marks + first / 64, cells - 1);
    for (uint64_t offset; bitNext(&cursor, &offset);) {
        Closure node = graphNode(graph, first + offset);
        bool ofThread = node.info->type == CT_TSO || node.info->type == CT_STACK;
        if (graphWeight(graph, &node) > 0 && !(ofThread && isOld))
            add(tallies, costCentreStackOf(&node), 1, node.size * WORD_BYTES);
    }
}

/* Innermost first, without MAIN. The stack of a module's constants is "Module.CAF". */
static const char *bandName(Memory *memory, Addr stack, unsigned labelLength, Pool *pool)
{
    CostCentre centre, outer;
    if (!costCentreOf(memory, stack, &centre))
        return "UNKNOWN";
    if (!centre.stack.parent)
        return "MAIN";
    uint64_t id = centre.stack.id;
    const char *label = "";
    for (bool more = true; more && strlen(label) <= labelLength && !pool->failed; centre = outer) {
        more = costCentreOf(memory, centre.stack.parent, &outer) && outer.stack.parent;
        if (strcmp(centre.label, "CAF") == 0)
            label = poolFormat(pool, "%s%s.CAF", label, centre.module);
        else
            label = poolFormat(pool, "%s%s%s", label, centre.label, more ? "/" : "");
    }
    if (strlen(label) <= labelLength)
        return poolFormat(pool, "(%" PRIu64 ")%s", id, label);
    return poolFormat(pool, "(%" PRIu64 ")%.*s...", id, labelLength > 4 ? (int)labelLength - 4 : 0,
                      label);
}

bool takeCostCentreCensus(const Graph *graph, unsigned labelLength, Pool *pool, Sample *sample)
{
    Heap *heap = graph->heap;
    Tallies tallies = {0};
    if (!heap->target->layout->censusOfArrays)
        tallies.failed = !visitCostCentres(heap, findPinned, &tallies);
    for (size_t i = 0; i < heap->groups.count && !tallies.failed; i++)
        addGroup(&tallies, graph, &heap->groups.items[i]);
    CensusRow *rows = tallies.failed ? NULL : poolAlloc(pool, tallies.all.count + 1, sizeof *rows);
    for (size_t i = 0; rows && i < tallies.all.count; i++) {
        const StackTally *tally = &tallies.all.items[i];
        rows[i] = (CensusRow){bandName(heap->memory, tally->stack, labelLength, pool),
                              tally->objects, tally->bytes, NULL};
    }
    if (rows) {
        sample->census = rows;
        sample->censusCount = sortCensus(rows, tallies.all.count);
    }
    free(tallies.all.items);
    tableFree(&tallies.indices);
    return rows && !pool->failed;
}
