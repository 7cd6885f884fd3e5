#include "diag/query/TextSearch.h"

#include "base/Utf8.h"
#include "diag/structures/Libraries.h"
#include "diag/waste/CharLists.h"

#include <string.h>

/* Slices may overlap, so the search stops after this many times the heap's size. */
enum { MAX_READINGS = 4 };

typedef struct Search {
    const Graph *graph;
    const char *utf8;
    size_t utf8Bytes, units, codeCount;
    uint16_t utf16[MAX_SOUGHT_BYTES];
    uint32_t codes[MAX_SOUGHT_BYTES];
    uint64_t bytesLeft, limit;
    uint64_t *buffers; /* by cell: the arrays that slices use */
    Matches *matches;
    bool failed;
} Search;

static bool encode(Search *search, Error *error)
{
    if (search->utf8Bytes == 0 || search->utf8Bytes > MAX_SOUGHT_BYTES)
        return failWith(error, "the text to find must have 1 to %d bytes", MAX_SOUGHT_BYTES);
    for (size_t at = 0, length; at < search->utf8Bytes; at += length) {
        uint32_t code;
        if (!(length = utf8Decode(search->utf8 + at, search->utf8Bytes - at, &code)))
            return failWith(error, "the text to find is not UTF-8");
        search->codes[search->codeCount++] = code;
        if (code > UINT16_MAX)
            search->utf16[search->units++] = 0xd800 + ((code - 0x10000) >> 10);
        search->utf16[search->units++] = code > UINT16_MAX ? 0xdc00 + code % 1024 : code;
    }
    return true;
}

static bool bytesHold(Search *search, Addr start, uint64_t count, bool utf16)
{
    search->matches->isPartial |= count > search->bytesLeft;
    if (search->matches->isPartial)
        return false;
    search->bytesLeft -= count;
    const void *bytes = count ? memoryView(search->graph->heap->memory, start, count) : NULL;
    return bytes && (utf16 ? memmem(bytes, count, search->utf16, 2 * search->units)
                           : memmem(bytes, count, search->utf8, search->utf8Bytes));
}

static bool stringHolds(Search *search, Cell head)
{
    uint32_t last[MAX_SOUGHT_BYTES]; /* a ring */
    size_t count = search->codeCount;
    CharCursor cursor = charCursor(search->graph->heap, heapAddressOf(search->graph->heap, head));
    for (uint64_t seen = 0; nextChar(&cursor, &last[seen % MAX_SOUGHT_BYTES]);) {
        size_t alike = 0;
        for (seen++; seen >= count && alike < count &&
                     last[(seen - count + alike) % MAX_SOUGHT_BYTES] == search->codes[alike];)
            alike++;
        search->matches->isPartial |= search->bytesLeft < WORD_BYTES;
        if (alike == count || search->matches->isPartial)
            return alike == count;
        search->bytesLeft -= WORD_BYTES;
    }
    return false;
}

static bool nodeHolds(Search *search, Cell cell)
{
    Heap *heap = search->graph->heap;
    Closure node = graphNode(search->graph, cell);
    Slice slice;
    Cell buffer;
    if (node.info->type == CT_ARR_WORDS) {
        Addr start = wordAddress(&node, BYTES_FIRST_WORD);
        return !bitIsSet(search->buffers, cell) &&
               (bytesHold(search, start, node.words[1], false) ||
                bytesHold(search, start, node.words[1], true));
    }
    if (!sliceOf(heap, &node, &slice) || !heapCellOf(heap, slice.buffer.address, &buffer))
        return false;
    bitClaim(search->buffers, buffer);
    return bytesHold(search, slice.start, slice.bytes, slice.isUtf16);
}

static void addMatch(Search *search, Cell cell)
{
    search->matches->isPartial |= search->matches->cells.count == search->limit;
    if (!search->matches->isPartial)
        search->failed |= !VECTOR_PUSH(search->matches->cells, cell);
}

/* The slices in one pass, and the arrays in another. */
static void searchNodes(Search *search, const HeapQueries *queries, bool arrays)
{
    const FoldedPaths *folded = &queries->paths.folded;
    bool *wanted = calloc(folded->cohorts.count + 1, sizeof *wanted), any = false;
    search->failed |= !wanted;
    for (size_t i = 0; wanted && i < folded->cohorts.count; i++) {
        const Info *info = folded->cohorts.items[i].info;
        any |= wanted[i] = arrays ? info->type == CT_ARR_WORDS : knownIsSlice(info->known);
    }
    const uint32_t *cohorts = queries->cohorts;
    for (uint32_t n = 1, count = any ? queries->tree.count : 0; n < count; n++) {
        if (!wanted[cohorts[n]])
            continue;
        if (nodeHolds(search, queries->tree.cells[n]))
            addMatch(search, queries->tree.cells[n]);
        if (search->matches->isPartial)
            break;
    }
    free(wanted);
}

bool searchText(const HeapQueries *queries, const char *text, uint64_t limit, Matches *matches,
                Error *error)
{
    const Graph *graph = &queries->graph;
    uint64_t cells = heapCells(graph->heap);
    *matches = (Matches){0};
    Search search = {graph,          text,
                     strlen(text),   .bytesLeft = cells * WORD_BYTES * MAX_READINGS,
                     .limit = limit, .matches = matches};
    if (!encode(&search, error))
        return false;
    if (!(search.buffers = bitsNew(cells)))
        return failNoMemory(error);
    searchNodes(&search, queries, false);
    BitCursor cursor = bitCursor(queries->stringHeads, cells);
    for (Cell cell; !matches->isPartial && bitNext(&cursor, &cell);)
        if (stringHolds(&search, cell))
            addMatch(&search, cell);
    searchNodes(&search, queries, true);
    free(search.buffers);
    return !search.failed || failNoMemory(error);
}
