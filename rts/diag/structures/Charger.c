#include "diag/structures/Charger.h"

#include "diag/structures/Entries.h"
#include "diag/structures/Libraries.h"

#define INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    VISITS_PER_POLL = 1 << 14,
    SPARSE_PINNED_WORDS = BLOCK_BYTES / WORD_BYTES / 4,
    PROBES = 256,
    PROBED_WORDS = 64 * PROBES,
    SKELETON_PENDING = 512,
    SKELETON_BATCH = 4096,
    COUNTED_VARIABLES = 64, /* up to this many, the containers in them have their entries counted */
    STREAM_CELLS = 256,
    SORTED_LEVEL_BYTES = 512,
};

/* In `threadsApart`, beside a thread's number. */
#define WAS_MET 0x80000000u

/* A plain info table, and its closures that are not in a tally yet. See Note [Plain closures]. */
typedef struct PlainKind {
    Addr address;
    const Info *info;
    uint64_t count;
    uint16_t words, first, pointers;
    uint8_t deferral;
    bool isSlice : 1, isListed : 1;
} PlainKind;

static Account *currentAccount(Charger *charger)
{
    return &charger->accounts.items[charger->account];
}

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

/* Every public call ends with this, so that its account is up to date. */
static void post(Charger *charger)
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

static void begin(Charger *charger, uint32_t account, unsigned deferrals)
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

static bool decode(Charger *charger, Cell cell, Closure *node)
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
            !(graph->index.uses[blockOf(cell)] & (USE_OBJECTS | USE_PINNED)) ||
            !closureInCell(graph->heap, untagged(pointer), cell, &node))
            return;
        if (node.info->type == CT_ARR_WORDS) {
            bitClaim(graph->marks, cell);
            uint64_t weight = countNode(charger, cell, &node);
            currentMeasures(charger)[MEASURE_BUFFER_BYTES] += weight * WORD_BYTES;
        }
    }
}

static void countSlowly(Charger *charger, Cell cell, const Closure *node)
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

static void meetSlowly(Charger *charger, Via via, uint64_t pointer)
{
    Graph *graph = charger->graph;
    Cell cell = rootSearchFollow(&charger->search, pointer);
    Closure node;
    if (cell == NO_CELL || bitIsSet(graph->marks, cell) || !decode(charger, cell, &node))
        return;
    bool isBytes = node.info->type == CT_ARR_WORDS;
    learn(charger, node.info);
    if (!isBytes && (node.info->type == CT_TSO ? meetThreadApart(charger, cell, &node)
                                               : defersNode(charger, via, cell, &node)))
        return;
    bitClaim(graph->marks, cell);
    countSlowly(charger, cell, &node);
    if (!isBytes)
        workPush(&graph->work, cell);
}

/* Out of line, and with no struct to build, so that the loop stays in registers. */
static __attribute__((noinline)) void
meetOutsideLoop(Charger *charger, Cell holder, const Info *info, uint32_t field, uint64_t pointer)
{
    meetSlowly(charger, (Via){holder, info, field}, pointer);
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
            if (hasFields && (cell ^ via.cell) >= CELLS_PER_MEGABLOCK)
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

INLINE bool mustStop(Charger *charger)
{
    if (UNLIKELY(++charger->visits % VISITS_PER_POLL == 0))
        charger->search.failed |= heapIsSpoiled(charger->graph->heap);
    return charger->search.failed;
}

static void drainStack(Charger *charger)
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
        if (decode(charger, cell, &node))
            expandSlowly(charger, cell, &node);
        cell = NO_CELL;
    }
}

static void drain(Charger *charger)
{
    do
        drainStack(charger);
    while (!charger->search.failed && workStackUnspill(&charger->graph->work));
}

/* Counts and expands a cell that was marked unread. True if it is a thunk. */
INLINE bool visit(Charger *charger, Cell cell)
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
    if (!decode(charger, cell, &node)) {
        bitTake(charger->graph->marks, cell);
        return false;
    }
    learn(charger, node.info);
    countSlowly(charger, cell, &node);
    expandSlowly(charger, cell, &node);
    return graphIsThunk(charger->graph, &node);
}

bool chargeAlone(Charger *charger, uint32_t account, Cell cell, bool isLazy)
{
    Closure node;
    if (bitIsSet(charger->graph->marks, cell) || !decode(charger, cell, &node))
        return false;
    begin(charger, account, 0);
    bool isThunk = graphIsThunk(charger->graph, &node);
    charger->isLazy = isLazy || isThunk;
    addMeasures(&currentAccount(charger)->measures,
                &(Measures){{[MEASURE_THUNKS] = isThunk, [MEASURE_DEPTH] = isThunk}});
    bitClaim(charger->graph->marks, cell);
    countSlowly(charger, cell, &node);
    post(charger);
    return true;
}

void chargeFields(Charger *charger, uint32_t account, Cell cell)
{
    begin(charger, account, DEFER_FUNCTIONS | DEFER_THUNKS);
    workPush(&charger->graph->work, cell);
    drain(charger);
    post(charger);
}

void chargeData(Charger *charger, uint32_t account, Via via, Cell cell)
{
    begin(charger, account, DEFER_FUNCTIONS | DEFER_THUNKS);
    meetSlowly(charger, via, heapAddressOf(charger->graph->heap, cell));
    drain(charger);
    post(charger);
}

/* Note [Skeletons]
 * Few containers know their size, and only the last cell of a list tells whether it is a stream. To
 * learn those things later would take a second pass. So the nodes of the container at a head are
 * visited first, in batches, and each batch is followed by what its entries lead to. */
typedef struct Bone {
    Via via;
    uint64_t pointer;
} Bone;

typedef struct SkeletonWalk {
    Charger *charger;
    ListType list;
    Skeleton skeleton; /* of the node in hand */
    Via via;
    size_t count;
    Bone *pending;
} SkeletonWalk;

static inline void sortFields(void *context, const uint64_t *fields, uint64_t count)
{
    SkeletonWalk *walk = context;
    for (uint64_t i = 0; i < count; i++, walk->via.field++) {
        if (walk->via.field - walk->skeleton.first < walk->skeleton.count &&
            walk->count < SKELETON_PENDING)
            walk->pending[walk->count++] = (Bone){walk->via, fields[i]};
        else
            meetRun(walk->charger, walk->via, fields + i, 1);
    }
}

static void chargeSkeleton(Charger *charger, Via via, Cell head)
{
    Graph *graph = charger->graph;
    Bone pending[SKELETON_PENDING];
    pending[0] = (Bone){via, heapAddressOf(graph->heap, head)};
    SkeletonWalk walk = {charger, .count = 1, .pending = pending};
    bool isContainer = findContainer(graph, head, &walk.list);
    uint64_t entries = 0, items = 0;
    Cell last = NO_CELL, cell;
    for (uint64_t nodes = 1; walk.count > 0 && !mustStop(charger); nodes++) {
        Closure node;
        if (nodes % SKELETON_BATCH == 0)
            drain(charger);
        const Bone bone = pending[--walk.count];
        if (!isContainer || !indexCellOf(&graph->index, bone.pointer, &cell) ||
            bitIsSet(graph->marks, cell) || graph->index.uses[blockOf(cell)] != USE_OBJECTS ||
            !closureInCell(graph->heap, untagged(bone.pointer), cell, &node) ||
            !skeletonOf(graph, &node, walk.list, &walk.skeleton)) {
            meetRun(charger, bone.via, &bone.pointer, 1);
            continue;
        }
        bitClaim(graph->marks, cell);
        countSlowly(charger, cell, &node);
        entries += walk.skeleton.entries;
        items += walk.skeleton.isItem;
        last = walk.skeleton.isItem ? cell : last;
        size_t before = walk.count;
        walk.via = (Via){cell, node.info, 0};
        graphPrefetchAround(node.words);
        if (isPlain(node.info))
            sortFields(&walk, node.words + node.info->firstPointer, node.info->pointers);
        else
            graphFields(graph, &node, sortFields, NULL, &walk);
        if (!isPlain(node.info) && !(node.info->traits & IS_ARRAY) && walk.count > before)
            pending[before].via = bone.via; /* past an indirection */
    }
    drain(charger);
    Account *account = currentAccount(charger);
    account->measures.of[MEASURE_ENTRIES] += entries;
    account->lastItem = account->lastItem == NO_CELL ? last : account->lastItem;
    account->isStream |= items >= STREAM_CELLS && endsInThunk(graph, last, walk.list);
}

void chargeHead(Charger *charger, uint32_t account, Via via, Cell cell)
{
    begin(charger, account, DEFER_FUNCTIONS | DEFER_THUNKS);
    chargeSkeleton(charger, via, cell);
    post(charger);
}

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const Cell *)left, *(const Cell *)right);
}

static bool chargeFewVariables(Charger *charger, const CellList *cells, Via via, Cell *fullest)
{
    Cell few[COUNTED_VARIABLES];
    size_t count = 0;
    for (CellCursor at = {0}; cellListNext(cells, &at); few[count++] = at.cell)
        if (count == COUNTED_VARIABLES)
            return false;
    sortArray(few, count, sizeof *few, ascending);
    for (uint64_t i = 0, most = 0; i < count; i++) {
        uint64_t before = charger->words;
        chargeSkeleton(charger, via, few[i]);
        *fullest = charger->words - before > most ? few[i] : *fullest;
        most = *fullest == few[i] && charger->words > before ? charger->words - before : most;
    }
    return true;
}

/* All are marked before any is read: one that another leads to is on the first level still. */
static void markLevel(Charger *charger, const CellList *cells)
{
    cellListClear(&charger->level);
    for (CellCursor at = {0}; !charger->search.failed && cellListNext(cells, &at);)
        if (bitClaim(charger->graph->marks, at.cell))
            charger->search.failed |= !cellListAdd(&charger->level, at.cell);
}

/* A long level is read in the order of addresses, or each thunk would be a miss of the cache. */
static void sortLevel(Charger *charger)
{
    WorkStack *work = &charger->graph->work;
    for (CellCursor at = {0}; cellListNext(&charger->level, &at);)
        workStackPostpone(work, at.cell);
    cellListClear(&charger->level);
    for (; workStackUnspill(work); work->count = 0)
        for (size_t i = 0; i < work->count; i++)
            charger->search.failed |= !cellListAdd(&charger->level, work->cells[i]);
}

INLINE void prefetchCell(const Graph *graph, Cell cell)
{
    Addr megablock = (Addr)graph->index.words[cell >> CELL_SHIFT];
    __builtin_prefetch((const void *)(megablock + cell % CELLS_PER_MEGABLOCK * WORD_BYTES));
}

/* Returns the number of thunks. Unless it `drains`, only they and their arguments are counted. */
INLINE uint64_t visitLevel(Charger *charger, bool drains, Cell *lowest)
{
    uint64_t thunks = 0;
    bool isLong = charger->level.bytes.count >= SORTED_LEVEL_BYTES;
    CellCursor ahead = {0};
    if (isLong)
        sortLevel(charger);
    for (int i = 0; isLong && i < PREFETCH_STEPS; i++)
        cellListNext(&charger->level, &ahead);
    for (CellCursor at = {0}; cellListNext(&charger->level, &at) && !mustStop(charger);) {
        if (isLong && cellListNext(&charger->level, &ahead))
            prefetchCell(charger->graph, ahead.cell);
        bool isThunk = visit(charger, at.cell);
        thunks += isThunk;
        *lowest = isThunk && at.cell < *lowest ? at.cell : *lowest;
        if (drains)
            drainStack(charger);
    }
    if (drains)
        drain(charger);
    return thunks;
}

/* See Note [Levels of thunks]. */
static void followLevels(Charger *charger, ThunkChain *chain)
{
    uint64_t widths[LINK_DEPTH], depth = 0, thunks = 0, links = 0, linkWords = 0;
    Cell middle = NO_CELL, nextMiddle = NO_CELL;
    charger->isLazy = charger->followsThunks = true;
    while (charger->level.bytes.count > 0 && !charger->search.failed) {
        bool isDeep = depth + 1 >= LINK_DEPTH;
        uint64_t before = charger->words;
        Cell lowest = NO_CELL;
        cellListClear(&charger->nextLevel);
        uint64_t width = widths[depth % LINK_DEPTH] = visitLevel(charger, !isDeep, &lowest);
        if (isDeep) {
            uint64_t above = widths[(depth + 1) % LINK_DEPTH], words = charger->words - before;
            links += width < above ? width : above;
            linkWords += width <= above ? words : words / width * above;
            drain(charger);
        }
        thunks += width;
        depth += width > 0;
        if (width > 0 && (depth & (depth - 1)) == 0) {
            middle = nextMiddle;
            nextMiddle = lowest;
        }
        CellList done = charger->level;
        charger->level = charger->nextLevel;
        charger->nextLevel = done;
    }
    addMeasures(&currentAccount(charger)->measures,
                &(Measures){{[MEASURE_THUNKS] = thunks,
                             [MEASURE_LINKS] = links,
                             [MEASURE_LINK_BYTES] = linkWords * WORD_BYTES,
                             [MEASURE_DEPTH] = depth}});
    *chain = (ThunkChain){.middle = middle == NO_CELL ? nextMiddle : middle,
                          .words = charger->words - charger->wordsPosted,
                          .linkWords = linkWords,
                          .depth = depth};
}

void chargeDeferred(Charger *charger, uint32_t account, uint32_t deferred)
{
    Deferred taken = charger->deferred.items[deferred];
    charger->deferred.items[deferred].cells = (CellList){0};
    begin(charger, account,
          DEFER_THUNKS | (taken.deferral == DEFER_VARIABLES ? DEFER_FUNCTIONS : 0));
    bool isDone = taken.deferral == DEFER_VARIABLES &&
                  chargeFewVariables(charger, &taken.cells, taken.via, &taken.fullest);
    charger->deferred.items[deferred].fullest = taken.fullest;
    if (!isDone)
        markLevel(charger, &taken.cells);
    free(taken.cells.bytes.items);
    if (taken.deferral == DEFER_THUNKS) {
        ThunkChain more;
        followLevels(charger, &more);
        ThunkChain *chain = &charger->deferred.items[deferred].chain;
        chain->words += more.words;
        chain->linkWords += more.linkWords;
        chain->middle = more.depth > chain->depth ? more.middle : chain->middle;
        chain->depth = more.depth > chain->depth ? more.depth : chain->depth;
    } else if (!isDone) {
        visitLevel(charger, true, &(Cell){NO_CELL});
    }
    post(charger);
}

uint32_t chargerAddAccount(Charger *charger, Account account)
{
    account.lastItem = NO_CELL;
    if (VECTOR_PUSH(charger->accounts, account))
        return charger->accounts.count - 1;
    charger->search.failed = true;
    return NO_ACCOUNT;
}

void chargerSetThreadApart(Charger *charger, Cell thread, uint32_t number)
{
    charger->search.failed |= !tablePut(&charger->threadsApart, thread, number);
}

bool chargerOpen(Charger *charger, Graph *graph, Heap *heap, bool afterMajorGc, size_t workStack)
{
    *charger = (Charger){graph, .kinds = calloc(PLAIN_SLOTS, sizeof(PlainKind)),
                         .kindsCounted.items = calloc(PLAIN_SLOTS, sizeof(uint32_t)),
                         .pinnedBy = calloc(blockOf(heapCells(heap)) + 1, sizeof(uint32_t))};
    rootSearchOpen(&charger->search, graph, heap, afterMajorGc, workStack);
    charger->search.failed |= !charger->kinds || !charger->kindsCounted.items || !charger->pinnedBy;
    /* An empty slot holds an address that belongs in another. */
    if (!charger->search.failed)
        charger->kinds[0].address = charger->recentStatics[0] = WORD_BYTES;
    return !charger->search.failed;
}

static void chargeSparseBlocks(Charger *charger)
{
    const Graph *graph = charger->graph;
    enum { MARK_WORDS = BLOCK_BYTES / WORD_BYTES / 64 };
    for (uint64_t block = 0; block < blockOf(heapCells(graph->heap)); block++) {
        if (graph->index.uses[block] != USE_PINNED || !charger->pinnedBy[block] ||
            graph->blockWords[block] > SPARSE_PINNED_WORDS)
            continue;
        uint64_t *of = charger->accounts.items[charger->pinnedBy[block] - 1].measures.of;
        of[MEASURE_PINNED_WASTE] += BLOCK_BYTES - (uint64_t)graph->blockWords[block] * WORD_BYTES;
        for (uint64_t i = 0; i < MARK_WORDS; i++)
            of[MEASURE_PINNED_OBJECTS] +=
                __builtin_popcountll(graph->marks[block * MARK_WORDS + i]);
    }
}

bool chargerFinish(Charger *charger, Error *error)
{
    Graph *graph = charger->graph;
    for (size_t i = 0; !charger->search.failed && i < charger->tallies.count; i++) {
        const TypeTally *tally = &charger->tallies.items[i];
        graph->byInfo.items[tally->info->id].objects += tally->objects;
        graph->byInfo.items[tally->info->id].words += tally->words;
        charger->accounts.items[tally->account].measures.of[MEASURE_OBJECTS] += tally->objects;
    }
    if (!charger->search.failed)
        chargeSparseBlocks(charger);
    return rootSearchFinish(&charger->search, error);
}

void chargerFree(Charger *charger)
{
    for (size_t i = 0; i < charger->deferred.count; i++)
        free(charger->deferred.items[i].cells.bytes.items);
    void *arrays[] = {
        charger->accounts.items,     charger->deferred.items,       charger->tallies.items,
        charger->filled.items,       charger->threadsMet.items,     charger->kinds,
        charger->kindsCounted.items, charger->lastTally.items,      charger->pinnedBy,
        charger->level.bytes.items,  charger->nextLevel.bytes.items};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
    tableFree(&charger->tallyAt);
    tableFree(&charger->deferredAt);
    tableFree(&charger->threadsApart);
    *charger = (Charger){0};
}
