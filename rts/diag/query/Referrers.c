#include "diag/query/Referrers.h"

enum { GROUP_NODES = 64, GROUP_WORDS = 32 };

/* The word of a filter that stands for an address, and three bits of it. */
typedef struct Probe {
    uint64_t word, bits;
} Probe;

static inline Probe probeFor(uint64_t pointer)
{
    uint64_t hash = pointer / WORD_BYTES * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9;
    return (Probe){(hash >> 32) % GROUP_WORDS,
                   1ull << (hash >> 58) | 1ull << (hash >> 52 & 63) | 1ull << (hash >> 46 & 63)};
}

typedef struct Filler {
    const Graph *graph;
    uint64_t *words;
} Filler;

static inline void addAddress(uint64_t *words, uint64_t pointer)
{
    Probe probe = probeFor(pointer);
    words[probe.word] |= probe.bits;
}

/* A pointer into a compact region, or to a copied closure, stands for two addresses. */
static void addFields(void *context, const uint64_t *fields, uint64_t count)
{
    const Filler *filler = context;
    Cell cell;
    for (uint64_t i = 0; i < count; i++) {
        addAddress(filler->words, fields[i]);
        if (graphEdge(filler->graph, fields[i], &cell))
            addAddress(filler->words, heapAddressOf(filler->graph->heap, cell));
    }
}

bool referrerFilterOpen(ReferrerFilter *filter, Graph *graph, Error *error)
{
    *filter = (ReferrerFilter){.groups = (graph->nodes + GROUP_NODES - 1) / GROUP_NODES};
    if (!graphNumber(graph, error))
        return false;
    uint64_t bytes = (filter->groups + 1) * GROUP_WORDS * WORD_BYTES, rank = 0;
    filter->bits = onHugePages(calloc(bytes, 1), bytes);
    filter->firstCells = nodeArray(filter->groups);
    if (!filter->bits || !filter->firstCells)
        return failNoMemory(error);
    BitCursor cursor = bitCursor(graph->marks, heapCells(graph->heap));
    for (Cell cell; bitNext(&cursor, &cell); rank++) {
        uint64_t *words = filter->bits + rank / GROUP_NODES * GROUP_WORDS;
        if (rank % GROUP_NODES == 0)
            filter->firstCells[rank / GROUP_NODES] = cell;
        Node node;
        if (graph->pointsStraight && graphReadPlain(graph, cell, &node) &&
            node.info->type != CT_WEAK) {
            for (uint64_t i = 0; i < node.count; i++)
                addAddress(words, node.fields[i]);
        } else {
            Closure closure = graphNode(graph, cell);
            graphLearn(graph, closure.info);
            closurePointers(graph->heap, &closure, addFields, NULL, &(Filler){graph, words});
        }
    }
    return true;
}

void referrerFilterClose(ReferrerFilter *filter)
{
    free(filter->bits);
    free(filter->firstCells);
    *filter = (ReferrerFilter){0};
}

typedef struct Search {
    const Graph *graph;
    Subject subject;
    uint64_t limit;
    Referrers *found;
    Closure holder;
    uint64_t slots; /* of the holder, so far */
    bool failed;
} Search;

static void add(Search *search, Referrer referrer)
{
    if (search->found->count++ < search->limit)
        search->failed |= !VECTOR_PUSH(search->found->first, referrer);
}

static void matchFields(void *context, const uint64_t *fields, uint64_t count)
{
    Search *search = context;
    const Graph *graph = search->graph;
    bool straight = graph->pointsStraight && search->holder.info->type != CT_WEAK;
    for (uint64_t i = 0; i < count; i++) {
        Cell cell;
        if (untagged(fields[i]) == search->subject.address ||
            (!straight && graphEdge(graph, fields[i], &cell) && cell == search->subject.cell))
            add(search, (Referrer){NULL, search->holder.address, fields + i - search->holder.words,
                                   search->slots + i + 1});
    }
    search->slots += count;
}

static void searchGroup(Search *search, Cell cell)
{
    const Graph *graph = search->graph;
    BitCursor cursor = bitCursor(graph->marks, heapCells(graph->heap));
    cursor.word = cell / 64;
    cursor.rest = graph->marks[cell / 64] & UINT64_MAX << cell % 64;
    for (int i = 0; i < GROUP_NODES && bitNext(&cursor, &cell); i++) {
        search->holder = graphNode(graph, cell);
        search->slots = 0;
        closurePointers(graph->heap, &search->holder, matchFields, NULL, search);
    }
}

bool queryReferrers(const Graph *graph, const ReferrerFilter *filter, Subject subject,
                    uint64_t limit, uint64_t enough, Referrers *referrers, Error *error)
{
    *referrers = (Referrers){0};
    if (subject.cell != NO_CELL)
        subject.address = heapAddressOf(graph->heap, subject.cell);
    Search search = {graph, subject, limit, .found = referrers};
    for (size_t i = 0; subject.cell != NO_CELL && i < graph->roots.count; i++)
        if (graph->roots.items[i].cell == subject.cell)
            add(&search, (Referrer){.root = &graph->roots.items[i]});
    Probe probe = probeFor(subject.address);
    for (uint64_t group = 0; group < filter->groups && referrers->count <= enough; group++)
        if ((filter->bits[group * GROUP_WORDS + probe.word] & probe.bits) == probe.bits)
            searchGroup(&search, filter->firstCells[group]);
    return !search.failed || failNoMemory(error);
}
