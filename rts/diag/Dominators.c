/* Semidominators by path compression, then each immediate dominator as the nearest common ancestor
 * of a node's parent and its semidominator (the Semi-NCA method of Georgiadis and Tarjan).
 *
 * Note [Dominators in sixteen bytes an object]
 * Only the edges that lead back to an earlier node of the depth-first search are stored, and most
 * objects of a lazy heap have none. While they exist, so do just three arrays: path compression
 * destroys the parents, and they are rebuilt from the tree's shape, kept in two bits a node.
 *
 * The usual walk up to the common ancestor is quadratic when a long list shares its elements with
 * another structure. So each node has a skew-binary jump pointer, which makes the walk logarithmic.
 */
#include "diag/Dominators.h"

#define UNUSED UINT32_MAX
/* Marks a node's number where a label or a Step could hold something else. */
#define NUMBER 0x80000000u

/* Work that waits: the fields of `cell` from `field` on; or, with NUMBER, one edge to `cell`. */
typedef struct Step {
    uint32_t cell, field;
} Step;

typedef struct Pair {
    uint32_t from, other;
} Pair;

typedef struct Builder {
    Dominators *tree;
    uint32_t *ancestor; /* first the parents, at last the dominators */
    /* First 0, or the least NUMBER that has an edge down to the node, or the head of its list of
     * edges. Then semidominators. */
    uint32_t *label;
    uint64_t *shape; /* for each node, a clear bit for each step up from the last, then a set one */
    uint64_t shapeBits;
    VECTOR(Step) pending;
    VECTOR(Pair) edges; /* from a node, and the next edge to the same one; edge 0 is unused */
    uint32_t firstWeak;
    bool failed;
} Builder;

static void storeEdge(Builder *builder, uint32_t from, uint32_t to)
{
    if (builder->edges.count < NUMBER &&
        VECTOR_PUSH(builder->edges, (Pair){from, builder->label[to]}))
        builder->label[to] = builder->edges.count - 1;
    else
        builder->failed = true;
}

/* Turns a label that is a NUMBER into a list of that one edge. */
static void listLabel(Builder *builder, uint32_t node)
{
    uint32_t label = builder->label[node];
    if (label & NUMBER) {
        builder->label[node] = 0;
        storeEdge(builder, label & ~NUMBER, node);
    }
}

static void addEdge(Builder *builder, uint32_t from, uint32_t to)
{
    if (to < builder->firstWeak || from == to || builder->ancestor[to] == from)
        return;
    uint32_t *label = &builder->label[to];
    if (from > to || (*label != 0 && !(*label & NUMBER))) {
        listLabel(builder, to);
        storeEdge(builder, from, to);
    } else if (*label == 0 || (from | NUMBER) < *label) {
        *label = from | NUMBER;
    }
}

static inline void postpone(Builder *builder, Step step)
{
    if (__builtin_expect(!VECTOR_PUSH(builder->pending, step), 0))
        builder->failed = true;
}

/* The new node's number, or 0 if the edge leads to an old one. */
static inline __attribute__((always_inline)) uint32_t follow(Builder *builder, Dominators *tree,
                                                             uint32_t from, Cell cell)
{
    uint32_t *known = &tree->numbers[graphRank(tree->graph, cell)];
    if (*known != 0) {
        addEdge(builder, from, *known);
        return 0;
    }
    uint32_t number = *known = tree->count++;
    uint64_t bit = builder->shapeBits;
    builder->ancestor[number] = from;
    for (uint32_t up = number - 1; up != from; up = builder->ancestor[up])
        bit++;
    builder->shape[bit / 64] |= (uint64_t)1 << bit % 64;
    builder->shapeBits = bit + 1;
    return number;
}

/* Gathering a node's fields again for each of them would be quadratic. */
static void postponeEach(Builder *builder, uint32_t from, Node node)
{
    for (Cell cell; node.count-- > 0;)
        if (graphEdge(builder->tree->graph, node.fields[node.count], &cell))
            postpone(builder, (Step){cell, from | NUMBER});
}

/* Goes down from a node's field for as long as there are new nodes. A leaf is no detour. */
static void descend(Builder *builder, Cell cell, uint32_t from, uint64_t field)
{
    Dominators *tree = builder->tree;
    const Graph *graph = tree->graph;
    Node node = graphRead(graph, cell);
    while (field < node.count) {
        if (__builtin_expect(node.fields == graph->gathered || node.count >= NUMBER, 0)) {
            postponeEach(builder, from, node);
            return;
        }
        Cell target;
        if (!graphEdge(graph, node.fields[field++], &target))
            continue;
        uint32_t number = follow(builder, tree, from, target);
        if (number == 0)
            continue;
        if (graphIsCancelled(graph, number)) {
            builder->failed = true;
            return;
        }
        Node child = graphRead(graph, target);
        if (child.count == 0)
            continue;
        if (field < node.count)
            postpone(builder, (Step){cell, field});
        cell = target, from = number, node = child, field = 0;
    }
}

static void searchFrom(Builder *builder, Cell root)
{
    Dominators *tree = builder->tree;
    postpone(builder, (Step){root, NUMBER});
    while (builder->pending.count > 0 && !builder->failed) {
        Step step = builder->pending.items[--builder->pending.count];
        bool isEdge = step.field & NUMBER;
        uint32_t from = isEdge ? follow(builder, tree, step.field & ~NUMBER, step.cell)
                               : dominatorsNumber(tree, step.cell);
        if (from != 0)
            descend(builder, step.cell, from, isEdge ? 0 : step.field);
    }
}

static void searchFromRoots(Builder *builder)
{
    const Graph *graph = builder->tree->graph;
    builder->failed |= !VECTOR_PUSH(builder->edges, (Pair){UNUSED, 0});
    for (size_t i = 0; i < graph->roots.count; i++) {
        const GraphRoot *root = &graph->roots.items[i];
        if (root->kind == ROOT_WEAK && builder->firstWeak == 0)
            builder->firstWeak = builder->tree->count;
        if (root->cell != NO_CELL)
            searchFrom(builder, root->cell);
    }
    free(builder->pending.items);
}

/* The least semidominator on the path from a node up through the nodes after `limit`. The path is
 * compressed: its links are reversed on the way up, and so need no stack on the way down. */
static uint32_t leastAbove(const Builder *builder, uint32_t node, uint32_t limit)
{
    uint32_t *ancestor = builder->ancestor, *label = builder->label, below = UNUSED;
    while (ancestor[node] > limit) {
        uint32_t above = ancestor[node];
        ancestor[node] = below;
        below = node;
        node = above;
    }
    uint32_t top = ancestor[node], least = label[node];
    while (below != UNUSED) {
        node = below;
        below = ancestor[node];
        ancestor[node] = top;
        least = label[node] = label[node] < least ? label[node] : least;
    }
    return least;
}

/* Leaves in `edges` a pair (semidominator, node) for each node that had an edge. */
static void findSemidominators(Builder *builder)
{
    for (uint32_t node = builder->tree->count; node-- > 1;) {
        listLabel(builder, node);
        uint32_t semi = builder->ancestor[node], first = builder->label[node];
        for (uint32_t at = first; at != 0;) {
            Pair *edge = &builder->edges.items[at];
            uint32_t least = edge->from < node ? edge->from : leastAbove(builder, edge->from, node);
            semi = least < semi ? least : semi;
            edge->from = UNUSED;
            at = edge->other;
        }
        builder->label[node] = semi;
        if (first != 0)
            builder->edges.items[first] = (Pair){semi, node};
    }
}

static void restoreParents(Builder *builder)
{
    uint64_t bit = 0;
    for (uint32_t node = 1; node < builder->tree->count; node++) {
        uint32_t parent = node - 1;
        while (!bitIsSet(builder->shape, bit++))
            parent = builder->ancestor[parent];
        builder->ancestor[node] = builder->label[node] = parent;
    }
    for (size_t i = 0; i < builder->edges.count; i++)
        if (builder->edges.items[i].from != UNUSED)
            builder->label[builder->edges.items[i].other] = builder->edges.items[i].from;
}

/* Each node's label gives way to its jump pointer. */
static void findDominators(const Builder *builder, uint32_t *depth)
{
    uint32_t *dominator = builder->ancestor, *jump = builder->label;
    for (uint32_t node = 1; node < builder->tree->count; node++) {
        uint32_t semi = builder->label[node], above = dominator[node];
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
    tree->numbers = nodeArray(graph->nodes);
    tree->dominator = nodeArray(graph->nodes);
    tree->retainedWords = nodeArray(graph->nodes);
    Builder builder = {tree, tree->dominator, tree->retainedWords, bitsNew(2 * graph->nodes + 2),
                       .failed = false};
    builder.failed = !tree->numbers || !builder.ancestor || !builder.label || !builder.shape;
    if (!builder.failed)
        searchFromRoots(&builder);
    if (!builder.failed) {
        findSemidominators(&builder);
        restoreParents(&builder);
    }
    free(builder.edges.items);
    free(builder.shape);
    tree->cells = builder.failed || graphIsCancelled(graph, 0) ? NULL : nodeArray(graph->nodes);
    if (!tree->cells)
        return failNoMemory(error);
    findDominators(&builder, tree->cells);
    weigh(tree);
    return true;
}

void dominatorsClose(Dominators *tree)
{
    free(tree->numbers);
    free(tree->cells);
    free(tree->dominator);
    free(tree->retainedWords);
    *tree = (Dominators){0};
}
