#include "diag/structures/ChargeLoop.h"

#include "diag/structures/Libraries.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { PROBES = 256, PROBED_WORDS = 64 * PROBES };
enum { VALUES_OF_DATA_FIELD = 64 };

/* In `threadsApart`, beside a thread's number. */
#define WAS_MET 0x80000000u

static uint64_t *currentMeasures(Charger *charger)
{
    return currentAccount(charger)->measures.of;
}

static TypeTally *findTally(Charger *charger, const Info *info)
{
    uint64_t key = (uint64_t)charger->account << 32 | info->id;
    const uint32_t *known = tableFind(&charger->tallyAt, key);
    uint32_t at = known ? *known : charger->tallies.count;
    bool found =
        rootSearchMeetInfo(&charger->search, info) &&
        (known || (VECTOR_PUSH(charger->tallies, (TypeTally){info, charger->account, 0, 0}) &&
                   tablePut(&charger->tallyAt, key, at)));
    while (found && charger->lastTally.count <= info->id)
        found = VECTOR_PUSH(charger->lastTally, 0);
    charger->search.failed |= !found;
    if (!found)
        return NULL;
    charger->lastTally.items[info->id] = at + 1;
    return &charger->tallies.items[at];
}

INLINE void addToTally(Charger *charger, const Info *info, uint64_t objects, uint64_t words)
{
    uint32_t last = info->id < charger->lastTally.count ? charger->lastTally.items[info->id] : 0;
    TypeTally *tally = last && charger->tallies.items[last - 1].account == charger->account
                           ? &charger->tallies.items[last - 1]
                           : findTally(charger, info);
    if (tally) {
        tally->objects += objects;
        tally->words += words;
    }
}

static void postKind(Charger *charger, PlainKind *kind)
{
    if (kind->count > 0)
        addToTally(charger, kind->info, kind->count, kind->count * kind->words);
    kind->count = 0;
}

void chargePost(Charger *charger)
{
    while (charger->kindsCounted.count > 0) {
        PlainKind *kind =
            &charger->kinds[charger->kindsCounted.items[--charger->kindsCounted.count]];
        postKind(charger, kind);
        kind->isListed = false;
    }
    uint64_t bytes = (charger->words - charger->wordsPosted) * WORD_BYTES;
    uint64_t *of = currentMeasures(charger);
    of[MEASURE_BYTES] += bytes;
    of[MEASURE_USED_BYTES] += bytes;
    of[MEASURE_LAZY_BYTES] += charger->isLazy ? bytes : 0;
    charger->wordsPosted = charger->words;
}

void chargeBegin(Charger *charger, uint32_t account, unsigned deferrals)
{
    charger->account = account;
    charger->isLazy = currentAccount(charger)->isLazy;
    charger->followsThunks = false;
    charger->deferrals =
        deferrals | (currentAccount(charger)->defersVariables ? DEFER_VARIABLES : 0);
}

static unsigned deferralOf(const Info *info)
{
    if (info->traits & IS_THUNK)
        return DEFER_THUNKS;
    if (info->traits & IS_CELL || info->known == KNOWN_BOX)
        return DEFER_VARIABLES;
    return info->traits & IS_FUNCTION || info->type == CT_PAP ? DEFER_FUNCTIONS : 0;
}

static unsigned deferralOfNode(const Graph *graph, const Closure *node)
{
    unsigned deferral = deferralOf(node->info);
    return deferral == DEFER_THUNKS && !graphIsThunk(graph, node) ? 0 : deferral;
}

static void learn(Charger *charger, const Info *info)
{
    if (!isPlain(info) || info->wholeWords > BLOCK_BYTES / WORD_BYTES || charger->observer)
        return;
    PlainKind *kind = &charger->kinds[plainSlot(info->address)];
    postKind(charger, kind);
    *kind = (PlainKind){info->address,
                        info,
                        0,
                        info->wholeWords,
                        info->wholeFirstPointer,
                        info->pointers,
                        deferralOf(info),
                        knownIsSlice(info->known),
                        kind->isListed};
}

/* NULL if the cell needs the decoder. */
INLINE PlainKind *plainKindAt(const Charger *charger, Cell cell, const uint64_t **words)
{
    const HeapIndex *index = &charger->graph->index;
    const uint64_t *megablock = index->words[cell >> CELL_SHIFT];
    if (UNLIKELY(!megablock || index->uses[blockOf(cell)] != USE_OBJECTS))
        return NULL;
    uint64_t at = cell % CELLS_PER_MEGABLOCK, header = megablock[at];
    PlainKind *kind = &charger->kinds[plainSlot(header)];
    *words = megablock + at;
    return UNLIKELY(kind->address != header || at + kind->words > CELLS_PER_MEGABLOCK) ? NULL
                                                                                       : kind;
}

bool chargeDecode(Charger *charger, Cell cell, Closure *node)
{
    Heap *heap = charger->graph->heap;
    bool decodes = closureInCell(heap, heapAddressOf(heap, cell), cell, node);
    charger->graph->invalidClosures += !decodes;
    return decodes;
}

/* Note [Used bytes]
 * A hash table or a buffer doubles now and then, so its bytes rise in steps that look like a cache
 * that has filled. This measure leaves out large arrays of pointers, whose entries are objects of
 * their own, and counts the part of a large byte array that is not zero. */
static uint64_t unusedWords(const Heap *heap, const Closure *node, uint64_t weight)
{
    if (node->info->type != CT_ARR_WORDS)
        return node->info->traits & IS_ARRAY ? weight : 0;
    uint64_t zeros = 0, word;
    for (uint64_t i = 0; i < PROBES; i++)
        zeros +=
            memoryWord(heap->memory, node->address + weight * i / PROBES * WORD_BYTES, &word) &&
            word == 0;
    return weight * zeros / PROBES;
}

static uint64_t countNode(Charger *charger, Cell cell, const Closure *node)
{
    Graph *graph = charger->graph;
    uint64_t weight = node->info->type == CT_ARR_WORDS ? wholeSize(node) : graphWeight(graph, node);
    addToTally(charger, node->info, weight != 0, weight);
    graph->blockWords[blockOf(cell)] += weight;
    charger->words += weight;
    if (UNLIKELY(weight >= PROBED_WORDS))
        currentMeasures(charger)[MEASURE_USED_BYTES] -=
            unusedWords(graph->heap, node, weight) * WORD_BYTES;
    if (graph->index.uses[blockOf(cell)] == USE_PINNED && !charger->pinnedBy[blockOf(cell)])
        charger->pinnedBy[blockOf(cell)] = charger->account + 1;
    if (UNLIKELY(charger->observer))
        charger->observer(charger->observerContext, charger->account, charger->isLazy, cell, node);
    return weight;
}

/* Note [Reading by sweeps]
 * A table that has been updated for a while has its nodes all over the heap. Through a cache, each
 * look at a far node would fetch a piece of the heap for one object. So such a node is postponed
 * unread, and a sweep finds it with its neighbours. It is then not known what held it, which
 * matters only if it is to be deferred. So this is done for what is plainly data:
 *
 *   - a slice's buffer in a pinned block. It waits marked;
 *   - the nodes of a strict spine: see Note [Skeletons];
 *   - an evaluated value, in a field that has held many such and no function or variable in this
 *     account. It waits unmarked. If it is one after all, it is deferred as if a root held it. */
static FieldRecord *recordOfField(Charger *charger, Via via)
{
    uint32_t field = via.info->traits & IS_CONSTRUCTOR ? via.field : 0;
    FieldRecord *record = &charger->fieldRecords[hashMix(via.info->id, field) % FIELD_RECORDS];
    if (record->account != charger->account)
        *record = (FieldRecord){.account = charger->account};
    return record;
}

static __attribute__((noinline)) bool postponesUnread(Charger *charger, const Info *holder,
                                                      uint32_t field, Cell cell)
{
    if (!holder || !(holder->traits & (IS_CONSTRUCTOR | IS_ARRAY)))
        return false;
    FieldRecord *record = recordOfField(charger, (Via){NO_CELL, holder, field});
    if (record->hasDeferred || record->values < VALUES_OF_DATA_FIELD) {
        record->values += record->values < VALUES_OF_DATA_FIELD;
        return false;
    }
    workStackPostpone(&charger->graph->work, cell);
    return true;
}

static void countBuffer(Charger *charger, Cell cell, const Closure *buffer)
{
    uint64_t weight = countNode(charger, cell, buffer);
    currentMeasures(charger)[MEASURE_BUFFER_BYTES] += weight * WORD_BYTES;
}

/* A buffer counts once, for the slice that marks it. A ByteString has a constructor between. */
static void measureSlice(Charger *charger, const Closure *slice)
{
    Graph *graph = charger->graph;
    Closure node = *slice;
    Cell cell;
    currentMeasures(charger)[MEASURE_SLICE_BYTES] += sliceBytes(slice);
    for (int hops = 0; hops < 2 && node.info->traits & IS_CONSTRUCTOR && node.info->pointers > 0;
         hops++) {
        uint64_t pointer = node.words[node.info->firstPointer];
        if (!indexCellOf(&graph->index, pointer, &cell) || bitIsSet(graph->marks, cell) ||
            !(graph->index.uses[blockOf(cell)] & (USE_OBJECTS | USE_PINNED)))
            return;
        if (charger->readsBySweeps && graph->index.uses[blockOf(cell)] == USE_PINNED) {
            bitClaim(graph->marks, cell);
            workStackPostpone(&graph->work, cell);
            return;
        }
        if (!closureInCell(graph->heap, untagged(pointer), cell, &node))
            return;
        if (node.info->type == CT_ARR_WORDS) {
            bitClaim(graph->marks, cell);
            countBuffer(charger, cell, &node);
        }
    }
}

void chargeCount(Charger *charger, Cell cell, const Closure *node)
{
    countNode(charger, cell, node);
    if (knownIsSlice(node->info->known))
        measureSlice(charger, node);
}

INLINE void countPlain(Charger *charger, PlainKind *kind, Cell cell, const uint64_t *words)
{
    kind->count++;
    charger->words += kind->words;
    charger->graph->blockWords[blockOf(cell)] += kind->words;
    if (UNLIKELY(!kind->isListed)) {
        kind->isListed = true;
        charger->kindsCounted.items[charger->kindsCounted.count++] = kind - charger->kinds;
    }
    if (kind->isSlice)
        measureSlice(charger, &(Closure){0, kind->info, words + kind->info->profileWords,
                                         kind->info->words});
}

static uint64_t keyOfField(Via via, unsigned deferral)
{
    if (via.info && via.info->traits & IS_CONSTRUCTOR)
        return hashMix(via.info->identity, (uint64_t)via.field << 8 | deferral);
    return (uint64_t)(via.info ? via.info->traits : 0) << 8 | deferral;
}

static Deferred *findDeferred(Charger *charger, uint64_t key, Deferral deferral)
{
    uint32_t *recent =
        &charger->recentDeferred[(key ^ key >> 32) % COUNT_OF(charger->recentDeferred)];
    Deferred *deferred = *recent ? &charger->deferred.items[*recent - 1] : NULL;
    if (deferred && deferred->key == key && deferred->account == charger->account)
        return deferred;
    const uint32_t *known = tableFind(&charger->deferredAt, hashMix(key, charger->account));
    uint32_t at = known ? *known : charger->deferred.count;
    Deferred added = {key, charger->account, deferral, .fullest = NO_CELL,
                      .chain = {.holder = NO_CELL, .top = NO_CELL, .middle = NO_CELL}};
    if (!known && !(VECTOR_PUSH(charger->deferred, added) &&
                    tablePut(&charger->deferredAt, hashMix(key, charger->account), at)))
        return NULL;
    *recent = at + 1;
    return &charger->deferred.items[at];
}

INLINE void defer(Charger *charger, Via via, Cell cell, Deferral deferral)
{
    if (deferral == DEFER_THUNKS && charger->followsThunks) {
        bitClaim(charger->graph->marks, cell);
        charger->search.failed |= !cellListAdd(&charger->nextLevel, cell);
        return;
    }
    if (charger->readsBySweeps && deferral != DEFER_THUNKS && via.info)
        recordOfField(charger, via)->hasDeferred = true;
    Deferred *deferred = findDeferred(charger, keyOfField(via, deferral), deferral);
    bool added = deferred &&
                 (deferred->cells.bytes.count > 0 ||
                  VECTOR_PUSH(charger->filled, deferred - charger->deferred.items)) &&
                 cellListAdd(&deferred->cells, cell);
    charger->search.failed |= !added;
    ThunkChain *chain = added ? &deferred->chain : NULL;
    if (chain && (cell < chain->top || (cell == chain->top && via.cell < chain->holder))) {
        chain->top = cell;
        chain->holder = via.cell;
        deferred->via = via;
    }
}

static bool meetThreadApart(Charger *charger, Cell cell, const Closure *tso)
{
    uint32_t *number = tableFind(&charger->threadsApart, cell);
    if (!number)
        return false;
    currentAccount(charger)->threadsHeld[threadOf(charger->graph->heap, tso).state]++;
    charger->search.failed |= !(*number & WAS_MET) && !VECTOR_PUSH(charger->threadsMet, *number);
    *number |= WAS_MET;
    return true;
}

/* An indirection is deferred with its value, so that the field which holds both is known. */
static bool defersNode(Charger *charger, Via via, Cell cell, const Closure *node)
{
    Graph *graph = charger->graph;
    Closure value = *node;
    uint64_t pointer = isPlain(node->info) ? 0 : graphPassesTo(graph, node);
    Cell valueCell = pointer ? graphValue(graph, pointer, &value) : cell;
    unsigned deferral = valueCell == NO_CELL || bitIsSet(graph->marks, valueCell)
                            ? 0
                            : deferralOfNode(graph, &value) & charger->deferrals;
    if (!deferral || (pointer && deferral == DEFER_THUNKS && charger->followsThunks))
        return false;
    defer(charger, via, cell, deferral);
    if (pointer)
        defer(charger, via, valueCell, deferral);
    return true;
}

/* The value of a thunk was made long after the thunk. See Note [Reading by sweeps]. */
static bool postponesValue(Charger *charger, Via via, Cell cell, const Closure *node)
{
    uint64_t pointer = node->info->traits & IS_INDIRECTION ? node->words[INDIRECTEE_WORD] : 0;
    Cell value;
    return pointer != untagged(pointer) && indexCellOf(&charger->graph->index, pointer, &value) &&
           areFarApart(cell, value) &&
           (bitIsSet(charger->graph->marks, value) ||
            postponesUnread(charger, via.info, via.field, value));
}

void chargeMeet(Charger *charger, Via via, uint64_t pointer)
{
    Graph *graph = charger->graph;
    Cell cell = rootSearchFollow(&charger->search, pointer);
    Closure node;
    if (cell == NO_CELL || bitIsSet(graph->marks, cell) || !chargeDecode(charger, cell, &node))
        return;
    bool isDone = node.info->type == CT_ARR_WORDS ||
                  (charger->readsBySweeps && postponesValue(charger, via, cell, &node));
    learn(charger, node.info);
    if (!isDone && (node.info->type == CT_TSO ? meetThreadApart(charger, cell, &node)
                                              : defersNode(charger, via, cell, &node)))
        return;
    bitClaim(graph->marks, cell);
    chargeCount(charger, cell, &node);
    if (!isDone)
        workPush(&graph->work, cell);
}

/* Out of line, and with no struct to build, so that the loop stays in registers. */
static __attribute__((noinline)) void
meetOutsideLoop(Charger *charger, Cell holder, const Info *info, uint32_t field, uint64_t pointer)
{
    chargeMeet(charger, (Via){holder, info, field}, pointer);
}

static __attribute__((noinline)) void deferOutsideLoop(Charger *charger, Cell holder,
                                                       const Info *info, uint32_t field, Cell cell,
                                                       Deferral deferral)
{
    defer(charger, (Via){holder, info, field}, cell, deferral);
}

/* Marks and counts what some fields point at. Of those that have fields in turn, it returns the
 * first and leaves the others on the work stack. So a list's tail waits for its head.
 *
 * The collector interleaves the lists of a table. To follow each to its end would read all their
 * megablocks once for each list, so what lies in another megablock waits for a sweep. */
INLINE Cell meetFields(Charger *charger, Via via, const uint64_t *fields, uint64_t count)
{
    Graph *graph = charger->graph;
    Cell next = NO_CELL, cell;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t pointer = fields[i];
        if (!indexCellOf(&graph->index, pointer, &cell)) {
            Addr *recent =
                &charger->recentStatics[pointer / WORD_BYTES % COUNT_OF(charger->recentStatics)];
            if (UNLIKELY(*recent != untagged(pointer)))
                rootSearchMeetStatic(&charger->search, *recent = untagged(pointer));
            continue;
        }
        if (bitIsSet(graph->marks, cell))
            continue;
        bool isFar = areFarApart(cell, via.cell);
        if (UNLIKELY(isFar) && charger->readsBySweeps && pointer != untagged(pointer) &&
            postponesUnread(charger, via.info, via.field + i, cell))
            continue;
        const uint64_t *words;
        PlainKind *kind = plainKindAt(charger, cell, &words);
        if (!kind) {
            meetOutsideLoop(charger, via.cell, via.info, via.field + i, pointer);
        } else if (kind->deferral & charger->deferrals) {
            deferOutsideLoop(charger, via.cell, via.info, via.field + i, cell, kind->deferral);
        } else {
            bitClaim(graph->marks, cell);
            graphPrefetchAround(words);
            bool hasFields = kind->pointers > 0;
            countPlain(charger, kind, cell, words);
            if (hasFields && isFar)
                workStackPostpone(&graph->work, cell);
            else if (hasFields && next != NO_CELL)
                workPush(&graph->work, cell);
            else if (hasFields)
                next = cell;
        }
    }
    return next;
}

INLINE void meetRun(Charger *charger, Via via, const uint64_t *fields, uint64_t count)
{
    Cell next = meetFields(charger, via, fields, count);
    if (next != NO_CELL)
        workPush(&charger->graph->work, next);
}

void chargeMeetFields(Charger *charger, Via via, const uint64_t *fields, uint64_t count)
{
    meetRun(charger, via, fields, count);
}

typedef struct Expansion {
    Charger *charger;
    Via via;
    uint64_t runs;
} Expansion;

static void expandRun(void *context, const uint64_t *fields, uint64_t count)
{
    Expansion *expansion = context;
    meetRun(expansion->charger, expansion->via, fields, count);
    expansion->via.field += count;
    expansion->runs++;
}

static void expandSrt(void *context, Addr closure)
{
    rootSearchMeetStatic(&((Expansion *)context)->charger->search, closure);
}

static void expandSlowly(Charger *charger, Cell cell, const Closure *node)
{
    Graph *graph = charger->graph;
    Expansion expansion = {charger, {cell, node->info, 0}, 0};
    graph->invalidClosures += !graphFields(graph, node, expandRun, expandSrt, &expansion);
    if (expansion.runs > 1 && expansion.via.field > graph->gatheredCapacity)
        graph->gatheredCapacity = expansion.via.field;
}

void chargeDrainStack(Charger *charger)
{
    WorkStack *work = &charger->graph->work;
    for (Cell cell = NO_CELL;
         (cell != NO_CELL || (work->count > 0 && workPop(work, &cell))) && !mustStop(charger);) {
        const uint64_t *words;
        const PlainKind *kind = plainKindAt(charger, cell, &words);
        if (kind) {
            cell = meetFields(charger, (Via){cell, kind->info, 0}, firstField(words, kind->first),
                              kind->pointers);
            continue;
        }
        Closure node;
        if (chargeDecode(charger, cell, &node))
            expandSlowly(charger, cell, &node);
        cell = NO_CELL;
    }
}

/* Counts those cells of a sweep that were postponed unread. */
static void readPostponed(Charger *charger)
{
    Graph *graph = charger->graph;
    Cell cells[CELLS_PER_UNSPILL];
    size_t count = graph->work.count;
    memcpy(cells, graph->work.cells, count * sizeof *cells);
    graph->work.count = 0;
    for (const Cell *cell = cells; cell < cells + count; cell++) {
        const uint64_t *words;
        Closure buffer;
        if (!bitIsSet(graph->marks, *cell)) {
            PlainKind *kind = plainKindAt(charger, *cell, &words);
            if (!kind || kind->deferral & charger->deferrals) {
                chargeMeet(charger, (Via){.cell = NO_CELL}, heapAddressOf(graph->heap, *cell));
                continue;
            }
            bitClaim(graph->marks, *cell);
            countPlain(charger, kind, *cell, words);
        }
        if (graph->index.uses[blockOf(*cell)] != USE_PINNED)
            workPush(&graph->work, *cell);
        else if (chargeDecode(charger, *cell, &buffer))
            countBuffer(charger, *cell, &buffer);
    }
}

void chargeDrain(Charger *charger)
{
    chargeDrainStack(charger);
    while (!mustStop(charger) && workStackUnspill(&charger->graph->work)) {
        if (charger->readsBySweeps)
            readPostponed(charger);
        chargeDrainStack(charger);
    }
}

bool chargeVisit(Charger *charger, Cell cell)
{
    const uint64_t *words;
    PlainKind *kind = plainKindAt(charger, cell, &words);
    if (kind) {
        const Info *info = kind->info;
        countPlain(charger, kind, cell, words);
        meetRun(charger, (Via){cell, info, 0}, words + info->wholeFirstPointer, info->pointers);
        return info->traits & IS_THUNK;
    }
    Closure node;
    if (!chargeDecode(charger, cell, &node)) {
        bitTake(charger->graph->marks, cell);
        return false;
    }
    learn(charger, node.info);
    chargeCount(charger, cell, &node);
    expandSlowly(charger, cell, &node);
    return graphIsThunk(charger->graph, &node);
}
