#include "diag/waste/Savings.h"

#include "base/Table.h"
#include "diag/structures/Libraries.h"
#include "diag/waste/CharLists.h"

#include <string.h>

enum { MAX_SAVED_WORDS = (1 << 30) - 1, TEXT_BOX_WORDS = 4, MAX_PROBES = 64, MIN_SLACK_WORDS = 4 };
enum { FOREIGN_PTR_BOXES = 2 };

typedef struct Search {
    Savings *savings;
    const Graph *graph;
    /* By cell. `sliced` has the buffers of slices, and the boxes that a ByteString has between. */
    uint64_t *arrays, *slices, *sliced, *slicedTwice, *usedWhole, *counted;
    uint64_t *written; /* byte arrays that are written to, and so cannot be shared */
    bool *isWriter;    /* by Info.id: see writesToItsArrays */
    uint64_t arrayCount, sliceCount;
    /* Open addressing: the upper half of a hash, and the first cell that has those contents. */
    uint64_t *firsts, firstCount;
} Search;

static uint64_t atMost(uint64_t value, uint64_t limit)
{
    return value < limit ? value : limit;
}

static Saving *savingOf(const Search *search, Cell cell)
{
    return &search->savings->byRank[graphRank(search->graph, cell)];
}

static void record(Search *search, Cell cell, WasteKind kind, uint64_t words, uint64_t usedBytes)
{
    words = atMost(words, MAX_SAVED_WORDS);
    *savingOf(search, cell) = (Saving){words, kind, atMost(usedBytes, UINT32_MAX)};
    bitClaim(search->savings->wasteful, cell);
    search->savings->bytes += words * WORD_BYTES;
}

/* The size of a new byte array. */
static uint64_t wordsOfCopy(const Info *like, uint64_t bytes)
{
    return like->profileWords + BYTES_FIRST_WORD + (bytes + WORD_BYTES - 1) / WORD_BYTES;
}

/* Until it is recorded, a buffer's Saving has the size of the copies. */
static void addSlice(Search *search, Cell cell)
{
    const Graph *graph = search->graph;
    Closure node = graphNode(graph, cell);
    Slice slice;
    Cell box, buffer;
    if (!graphEdge(graph, node.words[node.info->firstPointer], &box))
        return;
    if (!sliceOf(graph->heap, &node, &slice) || !graphEdge(graph, slice.buffer.address, &buffer)) {
        bitClaim(search->usedWhole, box);
        return;
    }
    uint64_t words = wordsOfCopy(node.info, slice.bytes);
    if (!bitClaim(search->sliced, buffer))
        bitClaim(search->slicedTwice, buffer);
    bitClaim(search->sliced, box);
    bitClaim(search->slices, cell);
    Saving *copies = savingOf(search, buffer);
    copies->words = atMost(copies->words + words, MAX_SAVED_WORDS);
    copies->usedBytes = atMost(copies->usedBytes + slice.bytes, UINT32_MAX);
    search->sliceCount++;
}

/* The heap does not say that a byte array is mutable, but the type of its holder may: the buffers
 * of a Handle or from mallocForeignPtr, the tables of the IO manager, and the mutable arrays of the
 * libraries. */
static bool writesToItsArrays(const Info *info)
{
    static const char *const PARTS[] = {
        ".IO.Buffer.", ".ForeignPtr.MallocPtr", ".Event.",           ".STUArray",
        ".MVector",    ".MutableByteArray",     ".MutablePrimArray", ".FastMutInt"};
    enum { PARTS_OF_BASE = 3 };
    for (size_t i = 0; info->traits & IS_CONSTRUCTOR && i < COUNT_OF(PARTS); i++)
        if (strstr(info->censusName, PARTS[i]) &&
            (i >= PARTS_OF_BASE || strstr(info->censusName, ":GHC.")))
            return true;
    return false;
}

/* An array may lie inside a ForeignPtr and its contents. */
static void markWritten(Search *search, Cell holder, unsigned boxes)
{
    Node node = graphRead(search->graph, holder);
    Cell cell;
    for (uint64_t i = 0; i < node.count; i++) {
        if (!graphEdge(search->graph, node.fields[i], &cell))
            continue;
        const Info *info = graphNode(search->graph, cell).info;
        if (info->type == CT_ARR_WORDS)
            bitClaim(search->written, cell);
        else if (boxes > 0 && strstr(info->censusName, ".ForeignPtr."))
            markWritten(search, cell, boxes - 1);
    }
}

static void listArraysAndSlices(Search *search)
{
    const Graph *graph = search->graph;
    BitCursor cursor = bitCursor(graph->marks, heapCells(graph->heap));
    for (Cell cell; bitNext(&cursor, &cell);) {
        const Info *info = graphRead(graph, cell).info;
        if (info->type == CT_ARR_WORDS)
            search->arrayCount += bitClaim(search->arrays, cell);
        else if (knownIsSlice(info->known))
            addSlice(search, cell);
        else if (info->id < graph->byInfo.count && search->isWriter[info->id])
            markWritten(search, cell, FOREIGN_PTR_BOXES);
    }
}

static void markUsers(Search *search, const Node *user, uint64_t from)
{
    Cell cell;
    for (uint64_t i = from; i < user->count; i++)
        if (graphEdge(search->graph, user->fields[i], &cell) && bitIsSet(search->sliced, cell))
            bitClaim(search->usedWhole, cell);
}

/* Anything but a slice may use all of a buffer, through its box too. */
static void findOtherUsers(Search *search)
{
    const Graph *graph = search->graph;
    uint64_t cells = heapCells(graph->heap);
    for (size_t i = 0; i < graph->roots.count; i++)
        if (graph->roots.items[i].cell != NO_CELL)
            bitClaim(search->usedWhole, graph->roots.items[i].cell);
    BitCursor cursor = bitCursor(graph->marks, cells);
    for (Cell cell; bitNext(&cursor, &cell);) {
        Node node = graphRead(graph, cell);
        markUsers(search, &node, bitIsSet(search->sliced, cell) || knownIsSlice(node.info->known));
    }
    cursor = bitCursor(search->sliced, cells);
    for (Cell cell; bitNext(&cursor, &cell);)
        if (bitIsSet(search->usedWhole, cell)) {
            Node box = graphRead(graph, cell);
            markUsers(search, &box, 0);
        }
}

/* Those that copies of their slices would make smaller by at least one part in `parts`. */
static void recordSlices(Search *search, uint64_t parts)
{
    BitCursor cursor = bitCursor(search->sliced, heapCells(search->graph->heap));
    for (Cell cell; bitNext(&cursor, &cell);) {
        if (!bitIsSet(search->arrays, cell) || bitIsSet(search->usedWhole, cell) ||
            bitIsSet(search->savings->wasteful, cell))
            continue;
        Saving copies = *savingOf(search, cell);
        uint64_t words = graphRead(search->graph, cell).weight;
        if (copies.words < MAX_SAVED_WORDS && (uint64_t)copies.words + MIN_SLACK_WORDS <= words &&
            words - copies.words >= words / parts)
            record(search, cell, WASTE_SLICE, words - copies.words, copies.usedBytes);
    }
}

typedef bool AreEqual(const Search *search, Cell first, Cell second);

/* Whether an earlier cell has the same contents. If none has, this one is remembered. */
static bool isRepeat(Search *search, Cell cell, uint64_t hash, AreEqual *areEqual)
{
    uint64_t tag = hash >> 32 | 1;
    for (uint64_t probe = 0; probe < MAX_PROBES; probe++) {
        uint64_t *slot = &search->firsts[((hash >> 16) + probe) % search->firstCount];
        if (*slot == 0) {
            *slot = tag << 32 | cell;
            return false;
        }
        if (*slot >> 32 == tag && areEqual(search, (uint32_t)*slot, cell))
            return true;
    }
    return false;
}

/* Of a byte array, or of a slice. */
static Slice contentsOf(const Search *search, Cell cell)
{
    Closure node = graphNode(search->graph, cell);
    Slice slice = {0};
    if (node.info->type == CT_ARR_WORDS)
        return (Slice){node, wordAddress(&node, BYTES_FIRST_WORD), .bytes = node.words[1]};
    return sliceOf(search->graph->heap, &node, &slice) ? slice : (Slice){0};
}

/* NULL if there are none. */
static const char *bytesOf(const Search *search, const Slice *slice)
{
    if (!slice->buffer.info || slice->bytes == 0)
        return NULL;
    if (slice->buffer.size > BLOCK_BYTES / WORD_BYTES / 2)
        return memoryView(search->graph->heap->memory, slice->start, slice->bytes);
    return (const char *)slice->buffer.words + (slice->start - wordAddress(&slice->buffer, 0));
}

static bool areEqualArrays(const Search *search, Cell first, Cell second)
{
    Slice one = contentsOf(search, first), other = contentsOf(search, second);
    const char *a = bytesOf(search, &one), *b = bytesOf(search, &other);
    return a && b && one.bytes == other.bytes && memcmp(a, b, one.bytes) == 0;
}

/* Four sums side by side, since each step of one must wait for the step before. */
static uint64_t hashOfBytes(const char *bytes, uint64_t count)
{
    uint64_t sums[4] = {count}, words[COUNT_OF(sums)], at = 0;
    for (; count - at >= sizeof words; at += sizeof words) {
        memcpy(words, bytes + at, sizeof words);
        for (size_t i = 0; i < COUNT_OF(sums); i++)
            sums[i] = hashMix(sums[i], words[i]);
    }
    return hashText(hashMix(hashMix(sums[0], sums[1]), hashMix(sums[2], sums[3])), bytes + at,
                    count - at);
}

static bool repeatsBytes(Search *search, Cell cell, const Slice *contents)
{
    const char *bytes = bytesOf(search, contents);
    return bytes && isRepeat(search, cell, hashOfBytes(bytes, contents->bytes), areEqualArrays);
}

static bool hasOneSlice(const Search *search, Cell buffer)
{
    return bitIsSet(search->sliced, buffer) && !bitIsSet(search->slicedTwice, buffer) &&
           !bitIsSet(search->usedWhole, buffer);
}

/* A strict Text or ByteString would go with its buffer. A chunk of a lazy one would stay. */
static uint64_t wordsOfBoxes(const Search *search, Cell slice, Cell buffer)
{
    Node node = graphRead(search->graph, slice);
    Cell box;
    if (node.count != 1 || !graphEdge(search->graph, node.fields[0], &box))
        return 0;
    return node.weight + (box == buffer ? 0 : graphRead(search->graph, box).weight);
}

/* A buffer often has room to spare, with anything in it, so its one slice stands for it. */
static void recordDuplicateArrays(Search *search)
{
    const Graph *graph = search->graph;
    const uint64_t *wasteful = search->savings->wasteful;
    BitCursor cursor = bitCursor(search->slices, heapCells(graph->heap));
    for (Cell cell, buffer; bitNext(&cursor, &cell);) {
        Slice slice = contentsOf(search, cell);
        if (graphEdge(graph, slice.buffer.address, &buffer) && hasOneSlice(search, buffer) &&
            !bitIsSet(wasteful, buffer) && repeatsBytes(search, cell, &slice))
            record(search, buffer, WASTE_DUPLICATE,
                   wholeSize(&slice.buffer) + wordsOfBoxes(search, cell, buffer), 0);
    }
    cursor = bitCursor(search->arrays, heapCells(graph->heap));
    for (Cell cell; bitNext(&cursor, &cell);) {
        if (bitIsSet(wasteful, cell) || hasOneSlice(search, cell) ||
            bitIsSet(search->written, cell))
            continue;
        Slice whole = contentsOf(search, cell);
        if (repeatsBytes(search, cell, &whole))
            record(search, cell, WASTE_DUPLICATE, wholeSize(&whole.buffer), 0);
    }
}

static bool areEqualStrings(const Search *search, Cell first, Cell second)
{
    Heap *heap = search->graph->heap;
    CharCursor a = charCursor(heap, heapAddressOf(heap, first));
    CharCursor b = charCursor(heap, heapAddressOf(heap, second));
    for (uint32_t x, y; nextChar(&a, &x);)
        if (!nextChar(&b, &y) || x != y)
            return false;
    return charsEnded(&a) && charsEnded(&b);
}

/* Its weight, unless it is static or another String has counted it. */
static uint64_t claimWords(Search *search, const Closure *closure)
{
    Cell cell;
    return graphCell(search->graph, closure->address, &cell) &&
                   bitIsSet(search->graph->marks, cell) && bitClaim(search->counted, cell)
               ? wholeSize(closure)
               : 0;
}

/* A tail that several Strings share counts for the first of them. */
static void recordString(Search *search, Cell head)
{
    Heap *heap = search->graph->heap;
    CharCursor cursor = charCursor(heap, heapAddressOf(heap, head));
    uint64_t words = 0, bytes = 0, hash = 0;
    bool isWhole = true;
    for (uint32_t code; nextChar(&cursor, &code);) {
        uint64_t own = claimWords(search, &cursor.cons);
        if (!(isWhole = own > 0))
            break;
        words += own + claimWords(search, &cursor.box);
        bytes += 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        hash = hashMix(hash, code);
    }
    if (words == 0)
        return;
    const Info *cons = cursor.cons.info;
    uint64_t asText = cons->profileWords + TEXT_BOX_WORDS + wordsOfCopy(cons, bytes);
    if (isWhole && charsEnded(&cursor) && isRepeat(search, head, hash, areEqualStrings))
        record(search, head, WASTE_DUPLICATE, words, 0);
    else if (words > asText)
        record(search, head, WASTE_STRING, words - asText, bytes);
}

static bool findSavings(Search *search, const uint64_t *stringHeads)
{
    uint64_t cells = heapCells(search->graph->heap);
    listArraysAndSlices(search);
    if (search->sliceCount > 0)
        findOtherUsers(search);
    recordSlices(search, 2);
    uint64_t candidates = search->arrayCount;
    for (uint64_t i = 0; i < bitsWords(cells); i++)
        candidates += __builtin_popcountll(stringHeads[i]);
    search->firstCount = 2 * candidates + MAX_PROBES;
    if (!(search->firsts = calloc(search->firstCount, sizeof *search->firsts)))
        return false;
    recordDuplicateArrays(search);
    recordSlices(search, 8);
    BitCursor cursor = bitCursor(stringHeads, cells);
    for (Cell cell; bitNext(&cursor, &cell);)
        recordString(search, cell);
    return true;
}

bool savingsOpen(Savings *savings, Graph *graph, const uint64_t *stringHeads, Error *error)
{
    *savings = (Savings){.graph = graph};
    if (!graphNumber(graph, error))
        return false;
    uint64_t cells = heapCells(graph->heap);
    savings->wasteful = bitsNew(cells);
    savings->byRank = calloc(graph->nodes + 1, sizeof *savings->byRank);
    Search search = {.savings = savings, .graph = graph};
    uint64_t **bitmaps[] = {&search.arrays,    &search.slices,  &search.sliced, &search.slicedTwice,
                            &search.usedWhole, &search.counted, &search.written};
    search.isWriter = calloc(graph->byInfo.count + 1, sizeof *search.isWriter);
    for (size_t id = 0; search.isWriter && id < graph->byInfo.count; id++)
        search.isWriter[id] = writesToItsArrays(graph->heap->target->infos.byId.items[id]);
    bool done = savings->wasteful && savings->byRank && search.isWriter;
    for (size_t i = 0; i < COUNT_OF(bitmaps); i++)
        done &= (*bitmaps[i] = bitsNew(cells)) != NULL;
    done = done && findSavings(&search, stringHeads);
    for (size_t i = 0; i < COUNT_OF(bitmaps); i++)
        free(*bitmaps[i]);
    free(search.firsts);
    free(search.isWriter);
    return done || failNoMemory(error);
}

void savingsClose(Savings *savings)
{
    free(savings->wasteful);
    free(savings->byRank);
    *savings = (Savings){0};
}
