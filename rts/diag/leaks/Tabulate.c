#include "diag/leaks/Tabulate.h"

#include "diag/graph/SpareArrays.h"
#include "diag/structures/CostCentreTally.h"
#include "diag/structures/ForeignMemory.h"

#include <math.h>

static Unit unitOfStructure(const Forest *forest, Strings *strings, const Structure *structure)
{
    Heap *heap = forest->graph->heap;
    const Tree *tree = structure->typical ?: structure->tree;
    if (structure->kind == STRUCTURE_WEAK_POINTERS)
        return unitOfWeakPointers(heap, strings);
    if (structure->kind != STRUCTURE_DATA)
        return tree->stack == NO_NODE
                   ? (Unit){0}
                   : unitOfStack(heap, strings, forestNode(forest, tree->stack).address);
    Addr way[MAX_HEAD_DEPTH + 1];
    Trail trail = trailTo(forest, structure->head);
    for (size_t i = 0; i < trail.count; i++)
        way[i] = forestNode(forest, trail.nodes[i]).address;
    return unitOfData(heap, strings,
                      &(Whereabouts){way, trail.count, trail.frame, tree->root->caf});
}

static bool describeAndMeasure(Breakdown *breakdown, Forest *forest, Strings *strings)
{
    Structures *structures = &breakdown->structures;
    breakdown->descriptions = calloc(structures->all.count + 1, sizeof(Description));
    breakdown->units = calloc(structures->all.count + 1, sizeof(Unit));
    if (!breakdown->descriptions || !breakdown->units)
        return false;
    for (size_t i = 0; i < structures->all.count; i++)
        breakdown->units[i] = unitOfStructure(forest, strings, &structures->all.items[i]);
    for (size_t i = 0; i < structures->all.count; i++)
        breakdown->descriptions[i] = describePath(forest, strings, &structures->all.items[i]);
    structuresMeasure(structures, forest);
    for (size_t i = 0; i < structures->all.count; i++)
        describeContents(forest->graph->heap, strings, &structures->all.items[i],
                         &breakdown->descriptions[i]);
    return tallyCostCentres(structures, forest->graph, strings, breakdown->descriptions);
}

bool breakDown(Breakdown *breakdown, Graph *graph, Strings *strings, Error *error)
{
    Forest forest;
    *breakdown = (Breakdown){0};
    bool done =
        forestOpen(&forest, graph, error) && ((structuresFind(&breakdown->structures, &forest) &&
                                               describeAndMeasure(breakdown, &forest, strings)) ||
                                              failNoMemory(error));
    leaveArray(graph, &forest.parents);
    leaveArray(graph, &forest.heavy);
    forestClose(&forest);
    return done;
}

void breakdownDropNodes(Breakdown *breakdown, Graph *graph)
{
    leaveArray(graph, &breakdown->structures.cells);
    leaveArray(graph, &breakdown->structures.owners);
    breakdown->structures.nodeCount = 0;
}

void breakdownFree(Breakdown *breakdown)
{
    structuresFree(&breakdown->structures);
    free(breakdown->descriptions);
    free(breakdown->units);
    breakdown->units = NULL;
    breakdown->descriptions = NULL;
}

static Row rowOf(const Structure *structure, const Description *description, Pool *pool)
{
    Row row = {structure->kind,
               structure->lifetime,
               .measures = structure->measures,
               .variables = structure->variables,
               .threadsHeldKey = structure->threadsHeldKey,
               .path = pathOf(description, pool),
               .place = description->place,
               .makers =
                   poolCopy(pool, description->makers, description->makerCount, sizeof(Place)),
               .makerCount = description->makerCount,
               .contents = description->contents,
               .subject = description->subject,
               .dataKeeper = keeperOfData(description),
               .sharedFraction = -1,
               .placeHolds = structure->kind == STRUCTURE_DATA && !description->isMakersPlace};
    row.measures.of[MEASURE_ENTRIES] = description->contents.entries;
    size_t depth = description->costCentreCount;
    const Place *stack = poolCopy(pool, description->costCentres, depth, sizeof(Place));
    row.costCentres = (CostCentres){{stack, stack ? depth : 0}, description->costCentreShare};
    memcpy(row.keys, structure->keys, sizeof row.keys);
    return row;
}

/* It is no part of the heap, so even its widest key is its own. */
static Row foreignRow(uint64_t bytes)
{
    static const char *steps[] = {"memory outside the Haskell heap"};
    Row row = {STRUCTURE_FOREIGN, LIFETIME_LASTING, .measures.of[MEASURE_BYTES] = bytes,
               .path = {steps, COUNT_OF(steps)}, .sharedFraction = -1};
    for (KeyLevel level = 0; level < KEY_LEVELS; level++)
        row.keys[level] = STRUCTURE_FOREIGN;
    return row;
}

SampleTable tabulate(const Breakdown *breakdown, const Heap *heap, const SampleFacts *facts)
{
    SampleTable table = {facts->seconds, facts->seconds - facts->stalledSeconds,
                         fmax(facts->idleSeconds, 0), .isExit = facts->moment != MOMENT_RUNNING,
                         .isLate = facts->moment == MOMENT_FINISHED};
    size_t count = breakdown->structures.all.count;
    table.rows = poolAlloc(&table.pool, count + 1, sizeof *table.rows);
    if (!table.rows)
        return table;
    for (size_t i = 0; i < count; i++)
        table.rows[table.rowCount++] =
            rowOf(&breakdown->structures.all.items[i], &breakdown->descriptions[i], &table.pool);
    for (size_t i = 0; i < count; i++)
        if (breakdown->structures.all.items[i].headCell != NO_CELL)
            table.rows[i].head = heapAddressOf(heap, breakdown->structures.all.items[i].headCell);
    for (size_t i = 0; i < count; i++)
        table.rows[i].unit = breakdown->units[i];
    uint64_t foreign = foreignBytes(heap, facts->rssBytes);
    if (foreign > 0)
        table.rows[table.rowCount++] = foreignRow(foreign);
    return table;
}
