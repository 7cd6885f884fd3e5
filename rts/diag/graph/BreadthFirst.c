#include "diag/graph/BreadthFirst.h"

enum { FETCH_AHEAD = 2 * PREFETCH_STEPS };

bool breadthFirstOpen(BreadthFirst *search, Forest *forest)
{
    uint64_t cells = heapCells(forest->graph->heap);
    *search = (BreadthFirst){forest, graphUnclaimed(forest->graph), bitsNew(cells),
                             .nearThreads = bitsNew(blockOf(cells))};
    return search->unclaimed && search->threads && search->nearThreads;
}

void breadthFirstClose(BreadthFirst *search)
{
    free(search->unclaimed);
    free(search->threads);
    free(search->nearThreads);
    *search = (BreadthFirst){0};
}

bool breadthFirstSetThreadApart(BreadthFirst *search, Cell thread)
{
    if (!bitTake(search->unclaimed, thread))
        return false;
    bitClaim(search->threads, thread);
    bitClaim(search->nearThreads, blockOf(thread));
    return true;
}

/* Takes and returns the forest's count, to keep it in a register. */
static inline __attribute__((always_inline)) uint32_t
claimCell(BreadthFirst *search, Forest *forest, uint32_t count, uint32_t parent, Cell cell)
{
    Claim claim = graphClaimCell(forest->graph, search->unclaimed, &cell);
    if (claim == CLAIM_NEW) {
        forest->cells[count] = cell;
        forest->parents[count++] = parent;
    } else if (claim == CLAIM_TAKEN) {
        bitClaim(forest->sharers, parent);
        if (bitIsSet(search->nearThreads, blockOf(cell)) && bitIsSet(search->threads, cell))
            search->failed |= !VECTOR_PUSH(forest->threadHolders, parent);
    }
    return count;
}

static inline __attribute__((always_inline)) uint32_t
claimFields(BreadthFirst *search, Forest *forest, uint32_t count, uint32_t parent, const Node *node)
{
    Cell cell;
    for (const uint64_t *field = node->fields; field < node->fields + node->count; field++)
        if (graphCell(forest->graph, *field, &cell))
            count = claimCell(search, forest, count, parent, cell);
    return count;
}

/* Returns the weight. */
static inline uint32_t describe(Forest *forest, uint32_t at, const Node *node)
{
    uint8_t kind = kindFor(node->info);
    if (forest->common[kind] == node->info && node->weight == node->info->wholeWords)
        forest->kinds[at] = kind;
    return forest->words[at] = node->weight;
}

/* Expands the nodes that wait, and all that they claim. Returns their weight. */
static uint64_t expandAll(BreadthFirst *search)
{
    Forest *forest = search->forest;
    const Graph *graph = forest->graph;
    uint64_t total = 0;
    uint32_t count = forest->count;
    for (uint32_t at = search->expanded; at < count; at++) {
        if (graphIsCancelled(graph, at)) {
            search->failed = true;
            break;
        }
        Node node;
        if (count - at <= FETCH_AHEAD) {
            node = graphRead(graph, forest->cells[at]);
        } else {
            graphPrefetch(graph, forest->cells[at + FETCH_AHEAD]);
            node = graphReadFetched(graph, forest->cells[at]);
        }
        total += describe(forest, at, &node);
        count = claimFields(search, forest, count, at, &node);
    }
    search->expanded = forest->count = count;
    return total;
}

static uint32_t append(Forest *forest, Cell cell, uint32_t parent)
{
    forest->cells[forest->count] = cell;
    forest->parents[forest->count] = parent;
    return forest->count++;
}

uint32_t breadthFirstAddAlone(BreadthFirst *search, Cell cell, uint32_t parent)
{
    Forest *forest = search->forest;
    uint32_t node = append(forest, cell, parent);
    forest->words[node] = forestNode(forest, node).size;
    search->expanded = forest->count;
    return node;
}

uint64_t breadthFirstFrom(BreadthFirst *search, Cell cell, uint32_t parent)
{
    bitTake(search->unclaimed, cell);
    append(search->forest, cell, parent);
    return expandAll(search);
}

void breadthFirstBelow(BreadthFirst *search, uint32_t node)
{
    Forest *forest = search->forest;
    Node parent = graphRead(forest->graph, forest->cells[node]);
    forest->count = claimFields(search, forest, forest->count, node, &parent);
    expandAll(search);
}
