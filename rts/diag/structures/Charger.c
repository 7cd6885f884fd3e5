#include "diag/structures/ChargeLoop.h"
#include "diag/structures/Entries.h"

enum {
    SPARSE_PINNED_WORDS = BLOCK_BYTES / WORD_BYTES / 4,
    SKELETON_PENDING = 512,
    SKELETON_BATCH = 4096,
    COUNTED_VARIABLES = 64, /* up to this many, the containers in them have their entries counted */
    STREAM_CELLS = 256,
    SORTED_LEVEL_BYTES = 512,
};

bool chargeAlone(Charger *charger, uint32_t account, Cell cell, bool isLazy)
{
    Closure node;
    if (bitIsSet(charger->graph->marks, cell) || !chargeDecode(charger, cell, &node))
        return false;
    chargeBegin(charger, account, 0);
    bool isThunk = graphIsThunk(charger->graph, &node);
    charger->isLazy = isLazy || isThunk;
    addMeasures(&currentAccount(charger)->measures,
                &(Measures){{[MEASURE_THUNKS] = isThunk, [MEASURE_DEPTH] = isThunk}});
    bitClaim(charger->graph->marks, cell);
    chargeCount(charger, cell, &node);
    chargeDrain(charger); /* a slice's buffer may wait */
    chargePost(charger);
    return true;
}

void chargeFields(Charger *charger, uint32_t account, Cell cell)
{
    chargeBegin(charger, account, DEFER_FUNCTIONS | DEFER_THUNKS);
    workPush(&charger->graph->work, cell);
    chargeDrain(charger);
    chargePost(charger);
}

void chargeData(Charger *charger, uint32_t account, Via via, Cell cell)
{
    chargeBegin(charger, account, DEFER_FUNCTIONS | DEFER_THUNKS);
    chargeMeet(charger, via, heapAddressOf(charger->graph->heap, cell));
    chargeDrain(charger);
    chargePost(charger);
}

/* Note [Skeletons]
 * Few containers know their size, and only the last cell of a list tells whether it is a stream. To
 * learn those things later would take a second pass. So the nodes of the container at a head are
 * visited first, in batches, and each batch is followed by what its entries lead to.
 *
 * The spine of a tree is strict, so its nodes lead only to more nodes. Through a cache, those that
 * lie far away are read by sweeps. */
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

static bool postponesBone(SkeletonWalk *walk, uint64_t pointer)
{
    const Info *holder = walk->via.info;
    Cell cell;
    if (walk->list.identity || holder->known == KNOWN_BOX ||
        !(holder->traits & (IS_CONSTRUCTOR | IS_ARRAY)) ||
        !indexCellOf(&walk->charger->graph->index, pointer, &cell) ||
        !areFarApart(cell, walk->via.cell))
        return false;
    workStackPostpone(&walk->charger->bones, cell);
    return true;
}

static inline void sortFields(void *context, const uint64_t *fields, uint64_t count)
{
    SkeletonWalk *walk = context;
    for (uint64_t i = 0; i < count; i++, walk->via.field++) {
        if (walk->via.field - walk->skeleton.first >= walk->skeleton.count ||
            walk->count == SKELETON_PENDING)
            chargeMeetFields(walk->charger, walk->via, fields + i, 1);
        else if (!walk->charger->readsBySweeps || !postponesBone(walk, fields[i]))
            walk->pending[walk->count++] = (Bone){walk->via, fields[i]};
    }
}

static bool hasBones(SkeletonWalk *walk)
{
    Charger *charger = walk->charger;
    Cell cell;
    if (walk->count == 0 && charger->readsBySweeps && workPop(&charger->bones, &cell))
        walk->pending[walk->count++] =
            (Bone){{.cell = NO_CELL}, heapAddressOf(charger->graph->heap, cell)};
    return walk->count > 0;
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
    for (uint64_t nodes = 1; hasBones(&walk) && !mustStop(charger); nodes++) {
        Closure node;
        if (nodes % SKELETON_BATCH == 0)
            (charger->readsBySweeps ? chargeDrainStack : chargeDrain)(charger);
        const Bone bone = pending[--walk.count];
        if (!isContainer || !indexCellOf(&graph->index, bone.pointer, &cell) ||
            bitIsSet(graph->marks, cell) || graph->index.uses[blockOf(cell)] != USE_OBJECTS ||
            !closureInCell(graph->heap, untagged(bone.pointer), cell, &node) ||
            !skeletonOf(graph, &node, walk.list, &walk.skeleton)) {
            chargeMeetFields(charger, bone.via, &bone.pointer, 1);
            continue;
        }
        bitClaim(graph->marks, cell);
        chargeCount(charger, cell, &node);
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
    chargeDrain(charger);
    Account *account = currentAccount(charger);
    account->measures.of[MEASURE_ENTRIES] += entries;
    account->lastItem = account->lastItem == NO_CELL ? last : account->lastItem;
    account->isStream |= items >= STREAM_CELLS && endsInThunk(graph, last, walk.list);
}

void chargeHead(Charger *charger, uint32_t account, Via via, Cell cell)
{
    chargeBegin(charger, account, DEFER_FUNCTIONS | DEFER_THUNKS);
    chargeSkeleton(charger, via, cell);
    chargePost(charger);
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

static inline void prefetchCell(const Graph *graph, Cell cell)
{
    Addr megablock = (Addr)graph->index.words[cell >> CELL_SHIFT];
    __builtin_prefetch((const void *)(megablock + cell % CELLS_PER_MEGABLOCK * WORD_BYTES));
}

/* Returns the number of thunks. Unless it `drains`, only they and their arguments are counted. */
static inline uint64_t visitLevel(Charger *charger, bool drains, Cell *lowest)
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
        bool isThunk = chargeVisit(charger, at.cell);
        thunks += isThunk;
        *lowest = isThunk && at.cell < *lowest ? at.cell : *lowest;
        if (drains)
            chargeDrainStack(charger);
    }
    if (drains)
        chargeDrain(charger);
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
            chargeDrain(charger);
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
    chargeBegin(charger, account,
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
    chargePost(charger);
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
    charger->readsBySweeps = memoryUsesCache(heap->memory);
    charger->search.failed |= charger->readsBySweeps &&
                              !workStackOpen(&charger->bones, CELLS_PER_UNSPILL, heapCells(heap));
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
    workStackClose(&charger->bones);
    tableFree(&charger->tallyAt);
    tableFree(&charger->deferredAt);
    tableFree(&charger->threadsApart);
    *charger = (Charger){0};
}
