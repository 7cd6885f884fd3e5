/* The check has a traversal of its own, because a Graph keeps no edge that it could not follow.
 *
 * Note [Where closures start]
 *
 * A stock runtime leaves the rest of an updated thunk as it was, so blocks cannot be parsed from
 * start to end. Instead, a pointer into the middle of a closure is caught in one of two ways:
 * nearly always the word there is no info pointer; and if it is one, two reachable closures
 * overlap. A second pass then finds who points at the inner one.
 *
 * Note [Hints]
 *
 * A thread that is stopped at an arbitrary instruction may be filling in an object, so its
 * registers are no roots here. The slots of its stack may be stale, and a transaction's last entry
 * unwritten. Each of those is a hint: never a fault itself, and followed only after all else, to a
 * whole closure in the heap that lies inside no other. Not into the nursery block being filled,
 * though, where closures of an earlier cycle still look whole.
 */
#include "diag/sanity/Sanity.h"

#include "base/Table.h"
#include "diag/graph/Bits.h"
#include "diag/graph/WorkStack.h"
#include "diag/sanity/SanityBlocks.h"
#include "heap/Closure.h"
#include "heap/Poison.h"
#include "heap/Segments.h"

#include <inttypes.h>
#include <string.h>

enum { WORK_STACK = 16384, CARD_SHIFT = 7, ARRAY_FIRST_WORD = 3, CONTINUATION_ARITY = 2 };
enum { FETCHED_AHEAD = 8, NEAR_BYTES = 4096 };

typedef enum Flaw {
    FLAW_NONE,
    FLAW_NO_CLOSURE,
    FLAW_NO_OBJECTS, /* in a block that holds none */
    FLAW_UNUSED,     /* past the block's free pointer */
    FLAW_OVERRUNS,
    FLAW_NOT_IN_SLOT,
    FLAW_NOT_PINNABLE,
    FLAW_TAG,
    FLAW_INTERIOR,
    FLAW_FORGOTTEN,
    FLAW_CLEAN_ARRAY,
    FLAW_CLEAN_CARD,
} Flaw;

typedef struct Edge {
    Addr from;        /* a closure, or 0 for a root */
    const char *root; /* what kind of root */
    uint64_t word;    /* the field's number in the closure, or the root's number */
    Addr to;
    Flaw flaw;
} Edge;

typedef struct Checker {
    Heap *heap;
    FaultList list;
    bool running;       /* Haskell code is */
    bool checksBarrier; /* the remembered sets are not being changed */
    unsigned oldest;
    uint32_t *groupNumbers; /* by block, plus one; 0 for the descriptors */
    uint64_t *marks, *remembered, *interior;
    WorkStack work;
    Table statics, rememberedStatics;
    VECTOR(Addr) staticsToScan, hints;
    Edge bad[MAX_LISTED_FAULTS];
    uint64_t badCount;
    bool secondPass, failed;

    Closure source; /* the closure whose fields are being visited */
    unsigned sourceGeneration;
    bool sourceHints; /* see Note [Hints] */
} Checker;

const char *ownerName(BlockOwner owner)
{
    static const char *const names[OWNER_COUNT] = {
        [OWNER_LOST] = "lost",
        [OWNER_UNCHECKED] = "owner unknown",
        [OWNER_FREE] = "free",
        [OWNER_NURSERY] = "nursery",
        [OWNER_GENERATION] = "small objects",
        [OWNER_LARGE] = "large object",
        [OWNER_PINNED] = "pinned objects",
        [OWNER_COMPACT] = "compact region",
        [OWNER_REMEMBERED_SET] = "remembered set",
        [OWNER_RUNTIME] = "runtime's own data",
    };
    return names[owner];
}

bool tagFits(const Info *info, Addr pointer)
{
    uint64_t tag = pointer & POINTER_TAG_MASK, number = (uint64_t)info->constructorNumber + 1;
    if (info->traits & IS_CONSTRUCTOR)
        return tag == 0 || tag == (number < POINTER_TAG_MASK ? number : POINTER_TAG_MASK);
    if (info->type == CT_CONTINUATION)
        return tag == 0 || tag == CONTINUATION_ARITY;
    return tag == 0 || (info->traits & IS_FUNCTION && tag == info->arity);
}

static const BlockGroup *groupOfCell(const Checker *checker, Cell cell)
{
    uint32_t number = checker->groupNumbers[blockOf(cell)];
    return number ? &checker->heap->groups.items[number - 1] : NULL;
}

static bool holdsObjects(const BlockGroup *group)
{
    return group && group->owner != OWNER_LOST && group->owner != OWNER_FREE &&
           group->owner != OWNER_REMEMBERED_SET && group->owner != OWNER_RUNTIME;
}

static bool liesInASlot(const Heap *heap, const BlockGroup *group, const Closure *closure)
{
    Segment segment;
    return segmentOf(heap, group, &segment) && closure->address >= segment.firstSlot &&
           (closure->address - segment.firstSlot) % segment.slotBytes == 0 &&
           wholeSize(closure) <= segment.slotBytes / WORD_BYTES;
}

static Flaw flawInHeap(Checker *checker, Addr pointer, Cell cell, const BlockGroup *group)
{
    Addr address = untagged(pointer);
    Closure closure;
    if (!holdsObjects(group))
        return FLAW_NO_OBJECTS;
    bool bounded = group->owner != OWNER_COMPACT && group->owner != OWNER_UNCHECKED &&
                   !(checker->running && group->generation == 0);
    if (bounded && address >= group->free)
        return FLAW_UNUSED;
    if (!closureInCell(checker->heap, address, cell, &closure))
        return FLAW_NO_CLOSURE;
    if (bounded && wholeSize(&closure) > (group->free - address) / WORD_BYTES)
        return FLAW_OVERRUNS;
    if (group->flags & GROUP_SEGMENT && !liesInASlot(checker->heap, group, &closure))
        return FLAW_NOT_IN_SLOT;
    if (group->owner == OWNER_PINNED && closure.info->type != CT_ARR_WORDS)
        return FLAW_NOT_PINNABLE;
    if (checker->secondPass && bitIsSet(checker->interior, cell))
        return FLAW_INTERIOR;
    return tagFits(closure.info, pointer) ? FLAW_NONE : FLAW_TAG;
}

/* GHC's megablocks lie in one reservation, where those given back may keep their contents. */
static bool isBetweenMegablocks(const Heap *heap, Addr address)
{
    return !heap->target->layout->namesAtInfoPointer &&
           (address - heap->index->low) >> MEGABLOCK_SHIFT < heap->index->span;
}

static Flaw flawOutside(Checker *checker, Addr pointer)
{
    Closure closure;
    if (isBetweenMegablocks(checker->heap, pointer))
        return FLAW_NO_OBJECTS;
    if (!closureAt(checker->heap, pointer, &closure))
        return FLAW_NO_CLOSURE;
    return tagFits(closure.info, pointer) ? FLAW_NONE : FLAW_TAG;
}

/* For a field of the source that leads to a younger generation. An old array is always remembered,
 * but the collector looks only at a dirty one, and of a large one only at the marked cards. */
static Flaw flawInBarrier(const Checker *checker, uint64_t word)
{
    const Closure *source = &checker->source;
    ClosureType type = source->info->type;
    Cell cell;
    if (heapCellOf(checker->heap, source->address, &cell)
            ? !bitIsSet(checker->remembered, cell)
            : !tableFind(&checker->rememberedStatics, source->address))
        return FLAW_FORGOTTEN;
    if (type == CT_MUT_ARR_PTRS_CLEAN || type == CT_SMALL_MUT_ARR_PTRS_CLEAN)
        return FLAW_CLEAN_ARRAY;
    if (type != CT_MUT_ARR_PTRS_DIRTY)
        return FLAW_NONE;
    uint64_t card = (ARRAY_FIRST_WORD + source->words[1]) * WORD_BYTES +
                    ((word - ARRAY_FIRST_WORD) >> CARD_SHIFT);
    bool marked = card < source->size * WORD_BYTES && ((const uint8_t *)source->words)[card];
    return marked ? FLAW_NONE : FLAW_CLEAN_CARD;
}

static void reachStatic(Checker *checker, Addr address)
{
    if (!tableFind(&checker->statics, address))
        checker->failed |= !tablePut(&checker->statics, address, 0) ||
                           !VECTOR_PUSH(checker->staticsToScan, address);
}

static void checkEdge(Checker *checker, Edge edge)
{
    Cell cell;
    bool inHeap = heapCellOf(checker->heap, edge.to, &cell);
    const BlockGroup *group = inHeap ? groupOfCell(checker, cell) : NULL;
    edge.flaw = inHeap ? flawInHeap(checker, edge.to, cell, group) : flawOutside(checker, edge.to);
    if (edge.flaw == FLAW_NONE || edge.flaw == FLAW_TAG) {
        if (!group)
            reachStatic(checker, untagged(edge.to));
        else if (group->owner != OWNER_COMPACT && bitClaim(checker->marks, cell))
            workPush(&checker->work, cell);
    }
    if (edge.flaw == FLAW_NONE && edge.from && group && checker->checksBarrier &&
        group->generation < checker->sourceGeneration && !(group->flags & GROUP_UNCOUNTED))
        edge.flaw = flawInBarrier(checker, edge.word);
    if (edge.flaw == FLAW_NONE || (checker->secondPass && edge.flaw != FLAW_INTERIOR))
        return;
    if (checker->badCount < MAX_LISTED_FAULTS)
        checker->bad[checker->badCount] = edge;
    checker->badCount++;
}

/* Lets the waits for a closure's far targets overlap. */
PREFETCHER fetchTarget(const Checker *checker, Addr pointer)
{
    Cell cell;
    if (pointer - checker->source.address + NEAR_BYTES < 2 * (Addr)NEAR_BYTES ||
        !heapCellOf(checker->heap, pointer, &cell))
        return;
    const uint64_t *loaded = checker->heap->index->words[cell >> CELL_SHIFT];
    if (loaded)
        __builtin_prefetch(loaded + cell % CELLS_PER_MEGABLOCK);
    __builtin_prefetch(&checker->marks[cell / 64]);
    __builtin_prefetch(groupOfCell(checker, cell));
}

static void visitFields(void *context, const uint64_t *fields, uint64_t count)
{
    Checker *checker = context;
    const Closure *source = &checker->source;
    for (uint64_t i = 0, fetched = 0; i < count; i++) {
        while (fetched < count && fetched < i + FETCHED_AHEAD)
            fetchTarget(checker, fields[fetched++]);
        Edge edge = {source->address, .word = fields + i - source->words, .to = fields[i]};
        if (checker->sourceHints)
            checker->failed |= !VECTOR_PUSH(checker->hints, edge.to);
        else
            checkEdge(checker, edge);
    }
}

static void visitSrt(void *context, Addr closure)
{
    reachStatic(context, closure);
}

static const char *whereIs(Checker *checker, Addr address)
{
    Pool *pool = checker->list.pool;
    Cell cell;
    if (!heapCellOf(checker->heap, address, &cell))
        return isBetweenMegablocks(checker->heap, address) ? "a megablock that was given back"
                                                           : "outside the heap";
    const BlockGroup *group = groupOfCell(checker, cell);
    if (!group)
        return "among the block descriptors";
    return poolFormat(pool, "block 0x%" PRIx64 ": %s%s", group->start, ownerName(group->owner),
                      holdsObjects(group) ? poolFormat(pool, ", generation %u", group->generation)
                                          : "");
}

/* "MUT_VAR at 0x4200005010 (block 0x4200005000: small objects, generation 1)" */
static const char *describe(Checker *checker, Addr pointer, bool named)
{
    Closure closure;
    named = named && closureAt(checker->heap, pointer, &closure);
    return poolFormat(checker->list.pool, "%s%s0x%" PRIx64 " (%s)", named ? closure.info->name : "",
                      named ? " at " : "", pointer, whereIs(checker, pointer));
}

static void faultInClosure(Checker *checker, const Closure *closure, const char *problem, Addr at)
{
    bool listed = checker->list.sanity->listedCount < MAX_LISTED_FAULTS;
    addFault(&checker->list, "%s %s 0x%" PRIx64,
             listed ? describe(checker, closure->address, true) : "", problem, at);
}

static void checkShape(Checker *checker, const Closure *closure, bool parsed)
{
    bool isStack = closure->info->type == CT_STACK;
    Frames frames;
    Closure frame, last = {0};
    if (parsed && !isStack)
        return;
    if (!framesOf(checker->heap, closure, &frames)) {
        faultInClosure(checker, closure,
                       isStack ? "does not contain its own stack pointer,"
                               : "has a payload that does not parse; its header is",
                       closure->words[isStack ? STACK_SP_WORD : 0]);
        return;
    }
    /* A finished thread has one frame, of another kind, that holds its result. */
    for (bool first = true; nextFrame(checker->heap, &frames, &frame); first = false)
        last = first ? last : frame;
    if (frames.next != frames.end)
        faultInClosure(checker, closure, "has no valid frame at", frames.address);
    else if (!parsed)
        faultInClosure(checker, closure, "has a call frame that does not fit its function, before",
                       frames.address);
    else if (last.info && last.info->type != CT_STOP_FRAME && last.info->type != CT_UNDERFLOW_FRAME)
        faultInClosure(checker, closure, "ends without a stop or underflow frame, at",
                       last.address);
}

static bool isRunningStack(const Heap *heap, Addr address)
{
    for (size_t i = 0; i < heap->runningStacks.count; i++)
        if (heap->runningStacks.items[i].stack == address)
            return true;
    return false;
}

static void scan(Checker *checker, Addr address, unsigned generation)
{
    Closure *source = &checker->source;
    if (!closureAt(checker->heap, address, source))
        return;
    checker->sourceGeneration = generation;
    checker->sourceHints = checker->running && (source->info->type == CT_TREC_CHUNK ||
                                                isRunningStack(checker->heap, address));
    if (source->info->srt)
        visitSrt(checker, source->info->srt);
    bool parsed = closurePointers(checker->heap, source, visitFields, visitSrt, checker);
    if (!checker->sourceHints && !checker->secondPass)
        checkShape(checker, source, parsed);
}

static void drain(Checker *checker)
{
    for (Cell cell;;) {
        if (workPop(&checker->work, &cell))
            scan(checker, heapAddressOf(checker->heap, cell),
                 groupOfCell(checker, cell)->generation);
        else if (checker->staticsToScan.count > 0)
            scan(checker, checker->staticsToScan.items[--checker->staticsToScan.count],
                 checker->oldest);
        else
            return;
    }
}

typedef void VisitEntry(Checker *checker, uint64_t number, Addr entry);

static void visitRemembered(Checker *checker, VisitEntry *visit)
{
    Heap *heap = checker->heap;
    uint64_t number = 0;
    for (size_t i = 0; checker->checksBarrier && i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        Addr entry;
        for (Addr at = group->start; group->owner == OWNER_REMEMBERED_SET && at < group->free &&
                                     memoryWord(heap->memory, at, &entry);
             at += WORD_BYTES)
            visit(checker, number++, entry);
    }
}

static void remember(Checker *checker, uint64_t number, Addr entry)
{
    Cell cell;
    (void)number;
    if (heapCellOf(checker->heap, entry, &cell))
        bitClaim(checker->remembered, cell);
    else
        checker->failed |= !tablePut(&checker->rememberedStatics, untagged(entry), 0);
}

static void checkEntry(Checker *checker, uint64_t number, Addr entry)
{
    checkEdge(checker, (Edge){.root = "remembered set entry", .word = number, .to = entry});
}

/* The closure, among those reached so far, that holds an address and starts before it. */
static bool enclosingClosure(Checker *checker, Addr address, Closure *closure)
{
    Cell cell;
    const BlockGroup *group =
        heapCellOf(checker->heap, address, &cell) ? groupOfCell(checker, cell) : NULL;
    for (Addr at = address; group && at > group->start;) {
        at -= WORD_BYTES;
        if (bitIsSet(checker->marks, --cell))
            return closureAt(checker->heap, at, closure) &&
                   address < wordAddress(closure, closure->size);
    }
    return false;
}

/* See Note [Hints]. The block being filled counts as full. */
static void followHint(Checker *checker, Addr pointer)
{
    Addr address = untagged(pointer);
    const BlockGroup *group = heapGroupAt(checker->heap, address);
    Closure before;
    Cell cell;
    if (!group || address >= group->free || !heapCellOf(checker->heap, address, &cell) ||
        (group->owner == OWNER_LARGE && address != group->start) ||
        (group->owner == OWNER_NURSERY && group->free == groupEnd(group)) ||
        flawInHeap(checker, pointer, cell, group) != FLAW_NONE ||
        enclosingClosure(checker, address, &before))
        return;
    checkEdge(checker, (Edge){.to = pointer});
    drain(checker);
}

static void traverse(Checker *checker)
{
    const Heap *heap = checker->heap;
    for (size_t i = 0; i < heap->roots.count; i++) {
        const Root *root = &heap->roots.items[i];
        bool stable = root->kind == ROOT_STABLE_POINTER;
        Edge edge = {.root = stable ? "stable pointer" : "the runtime's root",
                     .word = stable ? root->index : i,
                     .to = root->closure};
        if (root->kind != ROOT_REGISTER)
            checkEdge(checker, edge);
    }
    visitRemembered(checker, checkEntry);
    drain(checker);
    while (checker->hints.count > 0)
        followHint(checker, checker->hints.items[--checker->hints.count]);
}

/* See Note [Where closures start]. */
static void checkOverlaps(Checker *checker)
{
    Heap *heap = checker->heap;
    uint64_t cells = heapCells(heap);
    BitCursor cursor = bitCursor(checker->marks, cells);
    Closure closure;
    for (Cell cell, end = 0; bitNext(&cursor, &cell);) {
        if (cell < end)
            checker->secondPass |= bitClaim(checker->interior, cell);
        else if (closureInCell(heap, heapAddressOf(heap, cell), cell, &closure))
            end = cell + wholeSize(&closure);
    }
    if (!checker->secondPass)
        return;
    memset(checker->marks, 0, bitsWords(cells) * sizeof *checker->marks);
    tableFree(&checker->statics);
    traverse(checker);
}

/* The array that was overrun may be dead by now, so this looks at every word. */
static bool byteArrayBefore(Checker *checker, Addr address, Closure *array)
{
    const BlockGroup *group = heapGroupAt(checker->heap, address);
    for (Addr at = address;
         holdsObjects(group) && at > group->start && address - at < BLOCK_BYTES;) {
        at -= WORD_BYTES;
        if (closureAt(checker->heap, at, array))
            return array->info->type == CT_ARR_WORDS;
    }
    return false;
}

static const char *whyNoClosure(Checker *checker, Addr pointer)
{
    Pool *pool = checker->list.pool;
    Addr address = untagged(pointer);
    uint64_t header;
    Closure before;
    if (poisonReason(pointer))
        return poolFormat(pool, "is poison, read from dead memory: %s", poisonReason(pointer));
    if (!memoryWord(checker->heap->memory, address, &header))
        return "cannot be read";
    if (poisonReason(header))
        return poolFormat(pool, "is dead memory: %s", poisonReason(header));
    if (enclosingClosure(checker, address, &before))
        return poolFormat(pool, "is inside the %s at 0x%" PRIx64, before.info->name,
                          before.address);
    const Info *info = heapInfoAt(checker->heap, header);
    const char *why =
        info ? poolFormat(pool, "has the header of %s, but no size that fits", info->name)
             : poolFormat(pool, "is not a closure: its header is 0x%" PRIx64, header);
    if (!byteArrayBefore(checker, address, &before))
        return why;
    return poolFormat(
        pool, "%s; was the byte array before it overrun (%" PRIu64 " bytes at 0x%" PRIx64 ")?", why,
        before.words[1], wordAddress(&before, BYTES_FIRST_WORD));
}

static const char *explain(Checker *checker, const Edge *edge)
{
    static const char *const reasons[] = {
        [FLAW_NO_OBJECTS] = "is where no object can be",
        [FLAW_UNUSED] = "is past the part of its block that is in use",
        [FLAW_OVERRUNS] = "runs past the part of its block that is in use",
        [FLAW_NOT_IN_SLOT] = "does not lie in one slot of its segment",
        [FLAW_NOT_PINNABLE] = "is pinned, but not a byte array",
        [FLAW_FORGOTTEN] = "is younger, but the source is in no remembered set",
        [FLAW_CLEAN_ARRAY] = "is younger, but the array is marked clean",
        [FLAW_CLEAN_CARD] = "is younger, but that element's card is not marked",
    };
    if (edge->flaw == FLAW_NO_CLOSURE || edge->flaw == FLAW_INTERIOR)
        return whyNoClosure(checker, edge->to);
    if (edge->flaw == FLAW_TAG)
        return poolFormat(checker->list.pool, "cannot have tag %d",
                          (int)(edge->to & POINTER_TAG_MASK));
    return reasons[edge->flaw];
}

static void reportEdges(Checker *checker)
{
    Pool *pool = checker->list.pool;
    uint64_t i = 0;
    for (; i < checker->badCount && i < MAX_LISTED_FAULTS; i++) {
        const Edge *edge = &checker->bad[i];
        const char *from = edge->from ? poolFormat(pool, "word %" PRIu64 " of %s", edge->word,
                                                   describe(checker, edge->from, true))
                                      : poolFormat(pool, "%s %" PRIu64, edge->root, edge->word);
        bool named = edge->flaw >= FLAW_OVERRUNS && edge->flaw != FLAW_INTERIOR;
        addFault(&checker->list, "%s points to %s, which %s", from,
                 describe(checker, edge->to, named), explain(checker, edge));
    }
    checker->list.sanity->faultCount += checker->badCount - i;
}

/* A static closure counts as being in the oldest generation. A CAF that is a root needs no entry.
 */
static void indexGroupsAndRemembered(Checker *checker)
{
    const Heap *heap = checker->heap;
    uint64_t blocks = blockOf(heapCells(heap));
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        Cell cell;
        if (!heapCellOf(heap, group->start, &cell))
            continue;
        for (uint64_t b = blockOf(cell); b < blocks && b - blockOf(cell) < group->blocks; b++)
            checker->groupNumbers[b] = i + 1;
        if (group->owner == OWNER_GENERATION && group->generation > checker->oldest)
            checker->oldest = group->generation;
    }
    visitRemembered(checker, remember);
    for (size_t i = 0; i < heap->roots.count; i++)
        if (heap->roots.items[i].kind == ROOT_CAF)
            remember(checker, 0, heap->roots.items[i].closure);
}

bool checkSanity(Heap *heap, Pool *pool, Sanity *sanity, Error *error)
{
    *sanity = (Sanity){0};
    if (heap->collecting)
        return true;
    uint64_t cells = heapCells(heap);
    Checker checker = {.heap = heap,
                       .list = {pool, sanity},
                       .running = heap->runningStacks.count > 0,
                       .groupNumbers = calloc(blockOf(cells) + 1, sizeof(uint32_t)),
                       .marks = bitsNew(cells),
                       .remembered = bitsNew(cells),
                       .interior = bitsNew(cells)};
    checker.checksBarrier = !checker.running && !heap->nonmoving.marking;
    sanity->faults = poolAlloc(pool, MAX_LISTED_FAULTS, sizeof *sanity->faults);
    checker.failed = !checker.groupNumbers || !checker.marks || !checker.remembered ||
                     !checker.interior || !sanity->faults ||
                     !workStackOpen(&checker.work, WORK_STACK, cells);
    if (!checker.failed) {
        indexGroupsAndRemembered(&checker);
        traverse(&checker);
        checkOverlaps(&checker);
        reportEdges(&checker);
        if (!checker.running && !heap->unchecked && !heap->nonmoving.mayBeAtWork)
            checkBlocks(heap, &checker.list);
    }
    free(checker.groupNumbers);
    free(checker.marks);
    free(checker.remembered);
    free(checker.interior);
    workStackClose(&checker.work);
    tableFree(&checker.statics);
    tableFree(&checker.rememberedStatics);
    free(checker.staticsToScan.items);
    free(checker.hints.items);
    sanity->checked = !checker.failed && !pool->failed && !heap->target->infos.pool.failed &&
                      !memoryExhausted(heap->memory);
    return sanity->checked || failNoMemory(error);
}
