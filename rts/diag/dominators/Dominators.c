/* A depth-first search, then semidominators, then each immediate dominator as the nearest common
 * ancestor of a node's parent and its semidominator (the Semi-NCA method of Georgiadis and Tarjan).
 * The steps share four arrays of 32 bits a node.
 *
 * The usual walk up to the common ancestor is quadratic when a long list shares its elements with
 * another structure. So once the walks have taken a step for every four nodes, the nodes get
 * skew-binary jump pointers, which make a walk logarithmic.
 */
#include "diag/dominators/Semidominators.h"
#include "diag/graph/SpareArrays.h"

/* Each node's parent gives way to its dominator. False if that takes too many steps. */
static bool walkUp(const Dominators *tree, const uint32_t *semis)
{
    uint32_t *dominator = tree->dominator, count = tree->count;
    for (uint32_t node = 1, steps = count / 4; node < count; node++)
        for (; dominator[node] > semis[node]; dominator[node] = dominator[dominator[node]])
            if (steps-- == 0)
                return false;
    return true;
}

/* Finishes that work. Each node's semidominator gives way to its jump pointer. */
static void jumpUp(const Dominators *tree, uint32_t *jump, uint32_t *depth)
{
    uint32_t *dominator = tree->dominator;
    for (uint32_t node = 1, count = tree->count; node < count; node++) {
        uint32_t semi = jump[node], above = dominator[node];
        while (above > semi)
            above = jump[above] > semi ? jump[above] : dominator[above];
        dominator[node] = above;
        depth[node] = depth[above] + 1;
        uint32_t far = jump[above];
        jump[node] = depth[above] - depth[far] == depth[far] - depth[jump[far]] ? jump[far] : above;
    }
}

static void weigh(Dominators *tree)
{
    const Graph *graph = tree->graph;
    BitCursor cursor = bitCursor(graph->marks, heapCells(graph->heap));
    uint32_t rank = 0;
    for (Cell cell; bitNext(&cursor, &cell);) {
        __builtin_prefetch(&tree->cells[tree->numbers[rank + PREFETCH_STEPS]]);
        __builtin_prefetch(&tree->retainedWords[tree->numbers[rank + PREFETCH_STEPS]]);
        uint32_t number = tree->numbers[rank++];
        tree->cells[number] = cell;
        tree->retainedWords[number] = graphRead(graph, cell).weight;
    }
    tree->retainedWords[0] = 0;
    for (uint32_t node = tree->count; node-- > 1;)
        tree->retainedWords[tree->dominator[node]] += tree->retainedWords[node];
}

bool dominatorsOpen(Dominators *tree, Graph *graph, Error *error)
{
    *tree = (Dominators){.graph = graph, .count = 1};
    if (!graphNumber(graph, error))
        return false;
    tree->numbers = takeZeroedArray(graph);
    tree->dominator = takeArray(graph);
    tree->cells = takeArray(graph);
    tree->retainedWords = takeArray(graph);
    DepthFirst search = {graph, .numbers = tree->numbers, tree->dominator, bitsNew(graph->nodes),
                         bitsNew(graph->nodes)};
    bool done = tree->numbers && tree->dominator && tree->cells && tree->retainedWords &&
                search.sharers && search.lateSharers && searchDepthFirst(tree, &search) &&
                findSemidominators(&search, tree->cells, tree->retainedWords);
    free(search.sharers);
    free(search.lateSharers);
    if (!done)
        return failNoMemory(error);
    if (!walkUp(tree, tree->cells))
        jumpUp(tree, tree->cells, tree->retainedWords);
    weigh(tree);
    return true;
}

void dominatorsClose(Dominators *tree)
{
    freeArray(tree->graph, tree->numbers);
    freeArray(tree->graph, tree->cells);
    freeArray(tree->graph, tree->dominator);
    freeArray(tree->graph, tree->retainedWords);
    *tree = (Dominators){0};
}
