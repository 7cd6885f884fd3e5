#include "diag/leaks/Tabulate.h"

#include "diag/structures/ForeignMemory.h"

#include <math.h>

static Unit unitOfStructure(const Graph *graph, Strings *strings, const Structure *structure)
{
    const Trail *trail = &structure->trail;
    Addr stack = structure->typical.thread.stack ?: trail->origin.thread.stack;
    const ThunkChain *chain = &structure->chain;
    uint64_t bytes = structure->measures.of[MEASURE_BYTES];
    Heap *heap = graph->heap;
    if (bytes < LEAST_STRUCTURE_BYTES)
        return (Unit){0};
    if (structure->kind == STRUCTURE_WEAK_POINTERS)
        return unitOfWeakPointers(heap, strings);
    if (structure->kind != STRUCTURE_DATA)
        return stack ? unitOfStack(heap, strings, stack) : (Unit){0};
    Addr way[MAX_TRAIL + MAX_WAY];
    size_t count = 0;
    for (; count < trail->count; count++)
        way[count] = heapAddressOf(heap, trail->steps[count].cell);
    /* Chains may lie too deep in a large container for the search to come upon them. */
    Spine inside = {0};
    if (trail->steps[count - 1].info->known != KNOWN_NONE && chain->holder != NO_CELL &&
        chain->linkWords * WORD_BYTES > bytes / 2)
        spineAddWay(&inside, graph, trail->steps[count - 1].cell, chain->holder, chain->top);
    for (size_t i = 1; i < inside.count; i++)
        way[count++] = heapAddressOf(heap, inside.cells[i]);
    return unitOfData(heap, strings,
                      &(Whereabouts){way, count, trail->frame.info ? &trail->frame : NULL,
                                     trail->origin.root.caf});
}

static void addMadeOf(Row *row, const Structure *structure, Pool *pool)
{
    enum { LEAST_BYTES = 1 << 20 };
    if (row->measures.of[MEASURE_BYTES] < LEAST_BYTES)
        return;
    CensusRow *types = poolCopy(pool, structure->madeOf, MADE_OF_TYPES, sizeof *types);
    for (; types && row->madeOfCount < MADE_OF_TYPES && types[row->madeOfCount].name;
         row->madeOfCount++)
        types[row->madeOfCount].name = poolString(pool, types[row->madeOfCount].name);
    row->madeOf = types;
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
    size_t depth = description->costCentreCount;
    const Place *stack = poolCopy(pool, description->costCentres, depth, sizeof(Place));
    row.costCentres = (CostCentres){{stack, stack ? depth : 0}, description->costCentreShare};
    addMadeOf(&row, structure, pool);
    memcpy(row.keys, structure->keys, sizeof row.keys);
    return row;
}

/* It is no part of the heap, so even its widest key is its own. */
static Row foreignRow(uint64_t bytes, uint64_t deadWeaks)
{
    static const char *steps[] = {"memory outside the Haskell heap"};
    Row row = {STRUCTURE_FOREIGN, LIFETIME_LASTING,
               .measures.of = {[MEASURE_BYTES] = bytes, [MEASURE_DEAD_WEAKS] = deadWeaks},
               .path = {steps, COUNT_OF(steps)}, .sharedFraction = -1};
    for (KeyLevel level = 0; level < KEY_LEVELS; level++)
        row.keys[level] = STRUCTURE_FOREIGN;
    return row;
}

/* Descriptions name threads and stable pointers by number, and a long run has no end of those. So
 * their strings belong to the table, and go when the history drops it. */
SampleTable tabulate(const Structures *structures, const Graph *graph, const SampleFacts *facts)
{
    SampleTable table = {facts->seconds, facts->seconds - facts->stalledSeconds,
                         fmax(facts->idleSeconds, 0), .isExit = facts->moment != MOMENT_RUNNING,
                         .isLate = facts->moment == MOMENT_FINISHED};
    size_t count = structures->all.count;
    table.rows = poolAlloc(&table.pool, count + 1, sizeof *table.rows);
    if (!table.rows)
        return table;
    Strings words = {0};
    for (size_t i = 0; i < count; i++) {
        const Structure *structure = &structures->all.items[i];
        Description description = describeStructure(graph, &words, structure);
        table.rows[table.rowCount++] = rowOf(structure, &description, &table.pool);
        table.rows[i].unit = unitOfStructure(graph, &words, structure);
        if (structure->kind != STRUCTURE_DATA && table.rows[i].unit.code.location)
            table.rows[i].place = table.rows[i].unit.code;
        if (structure->headCell != NO_CELL)
            table.rows[i].head = heapAddressOf(graph->heap, structure->headCell);
    }
    poolAdopt(&table.pool, &words.pool);
    stringsFree(&words);
    uint64_t foreign = foreignBytes(graph->heap, facts->rssBytes);
    if (foreign > 0)
        table.rows[table.rowCount++] = foreignRow(foreign, graph->deadWeaks);
    return table;
}
