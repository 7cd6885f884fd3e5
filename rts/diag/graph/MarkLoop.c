#include "diag/graph/MarkLoop.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum { BLOCKS = MEGABLOCK_BYTES / BLOCK_BYTES, POSTPONED_PER_LOOK = 61 };

static void findStretches(MarkLoop *loop)
{
    Heap *heap = loop->graph->heap;
    const Addr *megablocks = heap->megablocks.items;
    size_t count = heap->megablocks.count;
    for (size_t first = 0, end = 1; first < count; first = end++) {
        end = stretchEnd(heap, first);
        Cell cell = (Cell)first << CELL_SHIFT;
        Stretch stretch = {megablocks[first] / WORD_BYTES, (end - first) << CELL_SHIFT, cell, NULL};
        for (size_t i = first; i < end; i++)
            loop->views[i] = (StretchView){stretch, loop->graph->marks + cell / 64,
                                           loop->blocks + blockOf(cell), false};
    }
    loop->current = &loop->views[count];
}

bool markLoopOpen(MarkLoop *loop, Graph *graph, SlowPath slow)
{
    size_t megablocks = graph->heap->megablocks.count + 1;
    *loop = (MarkLoop){graph, slow, calloc(megablocks, sizeof(StretchView)),
                       .blocks = calloc(megablocks, BLOCKS * sizeof(uint32_t)),
                       .kinds = calloc(PLAIN_SLOTS, sizeof(PlainCount))};
    if (!loop->views || !loop->blocks || !loop->kinds)
        return false;
    /* An empty slot holds an address that belongs in another. */
    loop->kinds[0].address = loop->recentStatics[0] = WORD_BYTES;
    findStretches(loop);
    return true;
}

static void flushCount(Graph *graph, const PlainCount *kind)
{
    if (kind->count > 0)
        graph->byInfo.items[kind->info->id].plain += kind->count;
}

/* The loop's weights take in the graph's few and replace them, so most pages of those stay
 * untouched. A megablock with a node in it has been admitted. */
static void addToGraph(MarkLoop *loop)
{
    Graph *graph = loop->graph;
    for (size_t i = 0; i < PLAIN_SLOTS; i++)
        flushCount(graph, &loop->kinds[i]);
    for (size_t i = 0; i < graph->heap->megablocks.count; i++)
        for (size_t block = i * BLOCKS; loop->views[i].admitted && block < (i + 1) * BLOCKS;
             block++)
            loop->blocks[block] += graph->blockWords[block] - (loop->blocks[block] > 0);
    free(graph->blockWords);
    graph->blockWords = loop->blocks;
    loop->blocks = NULL;
}

void markLoopClose(MarkLoop *loop)
{
    if (loop->current)
        addToGraph(loop);
    free(loop->views);
    free(loop->blocks);
    free(loop->kinds);
    *loop = (MarkLoop){0};
}

void markLoopLearn(MarkLoop *loop, const Info *info)
{
    size_t slot = plainSlot(info->address);
    PlainCount *kind = &loop->kinds[slot];
    if (kind->info == info || loop->graph->plain[slot] != info || info->wholeWords > BLOCK_WORDS)
        return;
    flushCount(loop->graph, kind);
    uint16_t end = info->pointers > 0 ? info->wholeFirstPointer + info->pointers : 0;
    *kind = (PlainCount){info->address, 0, info, info->wholeWords, info->wholeFirstPointer, end};
}

/* Opens a megablock's ordinary blocks to the loop. Its last block stays shut, so that no closure
 * that the loop reads can run past the megablock's end. */
static void admit(MarkLoop *loop, uint64_t number)
{
    Heap *heap = loop->graph->heap;
    const Stretch *stretch = &loop->views[number].stretch;
    Cell cell = number << CELL_SHIFT;
    loop->views[number].admitted = true;
    const uint64_t *words = heap->collecting ? NULL : heapWordsAt(heap, cell);
    if (!words)
        return;
    if (!stretch->words) {
        StretchView *first = &loop->views[stretch->firstCell >> CELL_SHIFT];
        for (uint64_t i = 0; i < stretch->wordCount >> CELL_SHIFT; i++)
            first[i].stretch.words = words - (cell - stretch->firstCell);
    }
    for (uint64_t block = blockOf(cell); block < blockOf(cell) + BLOCKS - 1; block++)
        loop->blocks[block] = (heap->index->uses[block] & (USE_OBJECTS | USE_PINNED)) != 0;
}

static __attribute__((noinline, cold)) void markPointerSlowly(MarkLoop *loop, uint64_t pointer)
{
    Cell cell;
    if (!indexCellOf(&loop->graph->index, pointer, &cell))
        loop->recentStatics[pointer / WORD_BYTES % RECENT_STATICS] = untagged(pointer);
    else if (!loop->views[cell >> CELL_SHIFT].admitted)
        admit(loop, cell >> CELL_SHIFT);
    loop->slow.markPointer(loop->slow.context, pointer);
}

static __attribute__((noinline, cold)) void visitNodeSlowly(MarkLoop *loop, Cell cell)
{
    if (!loop->views[cell >> CELL_SHIFT].admitted)
        admit(loop, cell >> CELL_SHIFT);
    loop->slow.visitNode(loop->slow.context, cell);
}

/* The elements of a long list or a wide array would fill the work stack while their info table is
 * unknown, so now and then one is looked at early. That must evict no PlainCount: the loop may need
 * it.
 */
static __attribute__((noinline, cold)) void postpone(MarkLoop *loop, Cell cell,
                                                     const PlainCount *slot)
{
    workPush(&loop->graph->work, cell);
    if (!slot->info && ++loop->postponed % POSTPONED_PER_LOOK == 0)
        loop->slow.meetNode(loop->slow.context, cell);
}

/* The loop's state. It stays in registers, because all that takes it is inlined. */
typedef struct Cursor {
    MarkLoop *loop;
    PlainCount *kinds;
    StretchView here; /* a copy of loop->current */
} Cursor;

#define INLINE static inline __attribute__((always_inline))

/* Gives the cell's place in its stretch. */
INLINE uint64_t moveTo(Cursor *cursor, Cell cell)
{
    cursor->loop->current = &cursor->loop->views[cell >> CELL_SHIFT];
    cursor->here = *cursor->loop->current;
    return cell - cursor->here.stretch.firstCell;
}

INLINE void tally(const Cursor *cursor, PlainCount *kind, uint64_t at)
{
    kind->count++;
    cursor->here.blocks[at / BLOCK_WORDS] += kind->words;
}

/* Finds a pointer's place in the stretch. False if it has been dealt with another way. */
INLINE bool locate(Cursor *cursor, uint64_t pointer, uint64_t *at)
{
    MarkLoop *loop = cursor->loop;
    *at = pointer / WORD_BYTES - cursor->here.stretch.firstWord;
    if (*at >= cursor->here.stretch.wordCount) {
        Cell cell;
        if (loop->recentStatics[pointer / WORD_BYTES % RECENT_STATICS] == untagged(pointer))
            return false;
        if (UNLIKELY(!indexCellOf(&loop->graph->index, pointer, &cell))) {
            markPointerSlowly(loop, pointer);
            return false;
        }
        *at = moveTo(cursor, cell);
    }
    if (!UNLIKELY(cursor->here.blocks[*at / BLOCK_WORDS] == 0))
        return true;
    markPointerSlowly(loop, pointer);
    cursor->here = *loop->current;
    return false;
}

/* Marks some fields. Leaves are counted at once; the first other node is counted and returned; and
 * the rest wait on the work stack. So a list's tail waits for its head. If that node is the last
 * field, as on a list or a chain, its own fields follow at once. */
INLINE const uint64_t *markRun(Cursor *cursor, const uint64_t *field, const uint64_t *end)
{
    const uint64_t *next = NULL;
    for (uint64_t at; field < end;) {
        if (!locate(cursor, *field++, &at) || !bitClaim(cursor->here.marks, at))
            continue;
        const uint64_t *words = cursor->here.stretch.words + at;
        PlainCount *kind = &cursor->kinds[plainSlot(words[0])];
        graphPrefetchAround(words);
        if (UNLIKELY(kind->address != words[0])) {
            postpone(cursor->loop, cursor->loop->current->stretch.firstCell + at, kind);
            continue;
        }
        if (kind->end && next) {
            workPush(&cursor->loop->graph->work, cursor->loop->current->stretch.firstCell + at);
            continue;
        }
        tally(cursor, kind, at);
        if (kind->end && field == end) {
            field = firstField(words, kind->first);
            end = words + kind->end;
        } else if (kind->end) {
            next = words;
        }
    }
    return next;
}

/* Follows a node that has been counted, for as long as markRun gives another. */
INLINE void follow(Cursor *cursor, const uint64_t *words)
{
    while (words) {
        const PlainCount *kind = &cursor->kinds[plainSlot(words[0])];
        words = markRun(cursor, firstField(words, kind->first), words + kind->end);
    }
}

/* Counts a node from the work stack and gives its words. NULL if the caller has had to visit it. */
INLINE const uint64_t *countNode(Cursor *cursor, Cell cell)
{
    uint64_t at = cell - cursor->loop->current->stretch.firstCell;
    if (UNLIKELY(at >= cursor->here.stretch.wordCount))
        at = moveTo(cursor, cell);
    if (!UNLIKELY(cursor->here.blocks[at / BLOCK_WORDS] == 0)) {
        const uint64_t *words = cursor->here.stretch.words + at;
        PlainCount *kind = &cursor->kinds[plainSlot(words[0])];
        if (!UNLIKELY(kind->address != words[0])) {
            tally(cursor, kind, at);
            return words;
        }
    }
    visitNodeSlowly(cursor->loop, cell);
    cursor->here = *cursor->loop->current;
    return NULL;
}

void markLoopFields(MarkLoop *loop, const uint64_t *fields, uint64_t count)
{
    Cursor cursor = {loop, loop->kinds, *loop->current};
    follow(&cursor, markRun(&cursor, fields, fields + count));
}

void markLoopDrain(MarkLoop *loop)
{
    Cursor cursor = {loop, loop->kinds, *loop->current};
    for (Cell cell; workPop(&loop->graph->work, &cell);)
        follow(&cursor, countNode(&cursor, cell));
}
