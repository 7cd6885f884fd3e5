#include "diag/dominators/DepthFirst.h"

/* In place of a field's number: the node's edges are `listed`. */
#define LISTED UINT32_MAX

typedef struct Searcher {
    Dominators *tree;
    uint64_t *unseen; /* by cell */
    uint64_t *sharers, *lateSharers;
    /* The steps that wait, one for a node at most: the fields of a cell from some field on. */
    uint32_t *cells, *fields;
    size_t depth;
    VECTOR(uint32_t) listed; /* cells; each node's stand above a LISTED */
    bool failed;
} Searcher;

static inline void postpone(Searcher *searcher, uint32_t cell, uint32_t field)
{
    searcher->cells[searcher->depth] = cell;
    searcher->fields[searcher->depth++] = field;
}

static inline uint32_t addNode(Dominators *tree, Cell cell, uint32_t parent)
{
    uint32_t number = tree->count++;
    tree->numbers[graphRank(tree->graph, cell)] = number;
    tree->dominator[number] = parent;
    return number;
}

/* Gathering a node's fields again for each of them would be quadratic. */
static void listEdges(Searcher *searcher, Cell cell, const Node *node)
{
    const Graph *graph = searcher->tree->graph;
    bitClaim(searcher->lateSharers, graphRank(graph, cell));
    postpone(searcher, cell, LISTED);
    searcher->failed |= !VECTOR_PUSH(searcher->listed, LISTED);
    for (uint64_t field = node->count; field-- > 0;)
        if (graphEdge(graph, node->fields[field], &cell) && bitIsSet(searcher->unseen, cell))
            searcher->failed |= !VECTOR_PUSH(searcher->listed, cell);
}

/* Goes down from a node's field for as long as there are new nodes. A leaf is no detour. `from`
 * is the node's number, or 0 to have it looked up if need be. */
static void descend(Searcher *searcher, Cell cell, uint32_t from, uint64_t field)
{
    Dominators *tree = searcher->tree;
    const Graph *graph = tree->graph;
    uint64_t *sharers = field > 0 ? searcher->lateSharers : searcher->sharers;
    Node node = graphRead(graph, cell);
    while (field < node.count) {
        if (__builtin_expect(node.fields == graph->gathered || node.count >= LISTED, 0)) {
            listEdges(searcher, cell, &(Node){.fields = node.fields, .count = node.count});
            return;
        }
        Cell target;
        Claim claim = graphClaim(graph, searcher->unseen, node.fields[field++], &target);
        if (claim == CLAIM_TAKEN)
            bitClaim(sharers, graphRank(graph, cell));
        if (claim != CLAIM_NEW)
            continue;
        from = from ? from : dominatorsNumber(tree, cell);
        uint32_t number = addNode(tree, target, from);
        Node child = graphRead(graph, target);
        if (child.count == 0)
            continue;
        if (field < node.count)
            postpone(searcher, cell, field);
        cell = target, from = number, node = child, field = 0, sharers = searcher->sharers;
    }
}

static void enter(Searcher *searcher, Cell cell, uint32_t parent)
{
    if (bitTake(searcher->unseen, cell))
        descend(searcher, cell, addNode(searcher->tree, cell, parent), 0);
}

static void followListed(Searcher *searcher, Cell cell)
{
    uint32_t target = searcher->listed.items[--searcher->listed.count];
    if (target == LISTED)
        return;
    postpone(searcher, cell, LISTED);
    enter(searcher, target, dominatorsNumber(searcher->tree, cell));
}

static void searchFrom(Searcher *searcher, Cell root)
{
    enter(searcher, root, 0);
    while (searcher->depth > 0 && !searcher->failed) {
        size_t top = --searcher->depth;
        if (searcher->fields[top] != LISTED)
            descend(searcher, searcher->cells[top], 0, searcher->fields[top]);
        else
            followListed(searcher, searcher->cells[top]);
    }
}

bool searchDepthFirst(Dominators *tree, DepthFirst *search)
{
    const Graph *graph = tree->graph;
    Searcher searcher = {tree, .sharers = search->sharers, search->lateSharers, tree->cells,
                         tree->retainedWords};
    searcher.unseen = graphUnclaimed(graph);
    searcher.failed = !searcher.unseen;
    search->firstWeak = 1;
    tree->dominator[0] = 0;
    for (size_t i = 0; i < graph->roots.count && !searcher.failed; i++) {
        const GraphRoot *root = &graph->roots.items[i];
        if (root->cell != NO_CELL)
            searchFrom(&searcher, root->cell);
        if (root->kind != ROOT_WEAK)
            search->firstWeak = tree->count;
    }
    search->count = tree->count;
    free(searcher.listed.items);
    free(searcher.unseen);
    return !searcher.failed;
}
