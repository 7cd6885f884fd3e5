/* Note [Leads]
 * In a heavily shared heap most pointers lead to a node that is claimed already, at a random place,
 * and the bitmap that says so outgrows the cache. But the collector copies breadth first too, so
 * the neighbours of such a node are as a rule claimed as well. A second bitmap, a 64th of the size,
 * marks the words of the first that were found spent: empty, and with no thread near. Where nodes
 * share, they are expanded a batch at a time. The pointers that the small bitmap cannot settle are
 * the batch's leads. They are fetched together, and then claimed in their order, so the
 * Forest is the same as without batches.
 */
#include "diag/Flood.h"

enum { BATCH = 2 * PREFETCH_STEPS, BURST = 8 * BATCH, MAX_LEADS = 256 };

typedef struct Lead {
    uint32_t cell, parent;
} Lead;

bool floodOpen(Flood *flood, Forest *forest)
{
    uint64_t cells = heapCells(forest->graph->heap);
    *flood = (Flood){forest, graphUnclaimed(forest->graph), bitsNew(cells), bitsNew(blockOf(cells)),
                     .spent = bitsNew(bitsWords(cells))};
    return flood->unclaimed && flood->threads && flood->nearThreads && flood->spent;
}

void floodClose(Flood *flood)
{
    free(flood->unclaimed);
    free(flood->threads);
    free(flood->nearThreads);
    free(flood->spent);
    *flood = (Flood){0};
}

bool floodSetThreadApart(Flood *flood, Cell thread)
{
    if (!bitTake(flood->unclaimed, thread))
        return false;
    bitClaim(flood->threads, thread);
    bitClaim(flood->nearThreads, blockOf(thread));
    return true;
}

/* Takes and returns the forest's count, to keep it in a register. */
static inline __attribute__((always_inline)) uint32_t
claimCell(Flood *flood, Forest *forest, uint32_t count, uint32_t parent, Cell cell)
{
    Claim claim = graphClaimCell(forest->graph, flood->unclaimed, &cell);
    if (claim == CLAIM_NEW) {
        forest->cells[count] = cell;
        forest->parents[count++] = parent;
    } else if (claim == CLAIM_TAKEN) {
        bitClaim(forest->sharers, parent);
        if (bitIsSet(flood->nearThreads, blockOf(cell)) && bitIsSet(flood->threads, cell))
            flood->failed |= !VECTOR_PUSH(forest->threadHolders, parent);
    }
    return count;
}

static inline __attribute__((always_inline)) uint32_t
claimFields(Flood *flood, Forest *forest, uint32_t count, uint32_t parent, const Node *node)
{
    Cell cell;
    for (const uint64_t *field = node->fields; field < node->fields + node->count; field++)
        if (graphCell(forest->graph, *field, &cell))
            count = claimCell(flood, forest, count, parent, cell);
    return count;
}

/* Returns the weight. */
static inline uint32_t describe(Forest *forest, uint32_t at, const Node *node)
{
    uint8_t kind = kindFor(node->info);
    if (forest->common[kind] == node->info && node->weight == node->info->words)
        forest->kinds[at] = kind;
    return forest->words[at] = node->weight;
}

/* Whether a lead is new is hard to guess, so there is no branch on that. */
static void claimLeads(Flood *flood, const Lead *leads, size_t leadCount)
{
    Forest *forest = flood->forest;
    uint32_t count = forest->count;
    bool straight = forest->graph->pointsStraight;
    for (size_t i = 0; i < leadCount; i++)
        prefetchFar(&flood->unclaimed[leads[i].cell / 64]);
    for (size_t i = 0; i < leadCount; i++) {
        uint32_t cell = leads[i].cell, parent = leads[i].parent, word = cell / 64;
        if (__builtin_expect(!straight || bitIsSet(flood->nearThreads, blockOf(cell)), 0)) {
            count = claimCell(flood, forest, count, parent, cell);
            continue;
        }
        uint64_t isNew = bitIsSet(flood->unclaimed, cell);
        uint64_t left = flood->unclaimed[word] &= ~((uint64_t)1 << cell % 64);
        flood->spent[word / 64] |= (uint64_t)(left == 0) << word % 64;
        forest->sharers[parent / 64] |= (isNew ^ 1) << parent % 64;
        forest->cells[count] = cell;
        forest->parents[count] = parent;
        count += isNew;
    }
    forest->count = count;
}

/* A fetch that misses the TLB holds up all that follows it, so only those that come close together
 * overlap. */
PREFETCHER fetchBurst(const Forest *forest, uint32_t first)
{
    const Stretch *stretch = &forest->graph->stretch;
    Addr origin = (Addr)stretch->words - stretch->firstCell * WORD_BYTES;
    for (uint64_t at = first; at < (uint64_t)first + BURST && at < forest->count; at++)
        prefetchFar((const void *)(origin + (Addr)forest->cells[at] * WORD_BYTES));
}

/* The next batch must be in the Forest too. Returns the weight. */
static __attribute__((noinline)) uint64_t expandBatch(Flood *flood, uint32_t first)
{
    Forest *forest = flood->forest;
    const Graph *graph = forest->graph;
    Lead leads[MAX_LEADS];
    size_t count = 0;
    uint64_t total = 0;
    if (first % BURST == 0)
        fetchBurst(forest, first + 2 * BATCH);
    for (uint32_t at = first; at < first + BATCH; at++) {
        graphPrefetch(graph, forest->cells[at + BATCH]);
        Node node = graphReadFetched(graph, forest->cells[at]);
        total += describe(forest, at, &node);
        uint64_t shares = 0;
        Cell cell;
        for (const uint64_t *field = node.fields; field < node.fields + node.count; field++) {
            if (!graphCell(graph, *field, &cell))
                continue;
            uint64_t spent = bitIsSet(flood->spent, cell / 64);
            shares |= spent;
            leads[count] = (Lead){cell, at};
            count += !spent;
            if (count == MAX_LEADS) {
                claimLeads(flood, leads, count);
                count = 0;
            }
        }
        forest->sharers[at / 64] |= shares << at % 64;
    }
    claimLeads(flood, leads, count);
    return total;
}

/* Whether many of some nodes just before this one had an edge that is not in the Forest. */
static inline bool followsSharers(const Forest *forest, uint32_t at)
{
    return at >= 64 && __builtin_popcountll(forest->sharers[at / 64 - 1]) >= 16;
}

/* Expands the nodes that wait, and all that they claim. Returns their weight. */
static uint64_t expandAll(Flood *flood)
{
    Forest *forest = flood->forest;
    const Graph *graph = forest->graph;
    uint64_t total = 0;
    uint32_t count = forest->count;
    for (uint32_t at = flood->expanded; at < count;) {
        if (graphIsCancelled(graph, at)) {
            flood->failed = true;
            break;
        }
        Node node;
        if (count - at <= BATCH) {
            node = graphRead(graph, forest->cells[at]);
        } else if (at % BATCH == 0 && count - at >= 2 * BATCH && followsSharers(forest, at)) {
            forest->count = count;
            total += expandBatch(flood, at);
            count = forest->count;
            at += BATCH;
            continue;
        } else {
            graphPrefetch(graph, forest->cells[at + BATCH]);
            node = graphReadFetched(graph, forest->cells[at]);
        }
        total += describe(forest, at, &node);
        count = claimFields(flood, forest, count, at++, &node);
    }
    flood->expanded = forest->count = count;
    return total;
}

static uint32_t append(Forest *forest, Cell cell, uint32_t parent)
{
    forest->cells[forest->count] = cell;
    forest->parents[forest->count] = parent;
    return forest->count++;
}

uint32_t floodAddAlone(Flood *flood, Cell cell, uint32_t parent)
{
    Forest *forest = flood->forest;
    uint32_t node = append(forest, cell, parent);
    forest->words[node] = forestNode(forest, node).size;
    flood->expanded = forest->count;
    return node;
}

uint64_t floodFrom(Flood *flood, Cell cell, uint32_t parent)
{
    bitTake(flood->unclaimed, cell);
    append(flood->forest, cell, parent);
    return expandAll(flood);
}

void floodBelow(Flood *flood, uint32_t node)
{
    Forest *forest = flood->forest;
    Node parent = graphRead(forest->graph, forest->cells[node]);
    forest->count = claimFields(flood, forest, forest->count, node, &parent);
    expandAll(flood);
}
