#include "diag/structures/Spine.h"

#include "base/Table.h"

enum {
    CHILDREN_SEEN = 16,
    NODES_WEIGHED = 24,
    LONGEST_CYCLE = 4, /* a recursive type comes round within this many nodes */
    LONG_SPINE = 128,
    NODES_SEARCHED = 256,
    ELEMENTS_SEARCHED = 2, /* of each array */
};

static uint64_t bitOfType(const Info *info)
{
    uint64_t identity = info->traits & (IS_CELL | IS_ARRAY) ? info->traits : info->identity;
    return (hashMix(0, identity) >> 32) % TYPE_BITS;
}

bool typeSetAdd(TypeSet *set, const Info *info)
{
    return bitClaim(set->bits, bitOfType(info));
}

typedef struct Children {
    const Graph *graph;
    size_t count, most, skipped;
    Cell cells[CHILDREN_SEEN];
} Children;

static void addChildren(void *context, const uint64_t *fields, uint64_t count)
{
    Children *children = context;
    for (uint64_t i = 0;
         i < count && children->count < children->most && children->skipped < NODES_SEARCHED; i++) {
        bool isEdge = graphEdge(children->graph, fields[i], &children->cells[children->count]);
        children->count += isEdge;
        children->skipped += !isEdge;
    }
}

static Children childrenOf(const Graph *graph, const Closure *node, size_t most)
{
    Children children;
    children.graph = graph;
    children.count = children.skipped = 0;
    children.most = most;
    if (node->info->type != CT_TSO)
        graphFields(graph, node, addChildren, NULL, &children);
    return children;
}

static bool isOfTypes(const TypeSet *types, const Info *info)
{
    return info->type != CT_STACK && info->type != CT_TSO && bitIsSet(types->bits, bitOfType(info));
}

/* The words of the first few nodes below one. */
static uint64_t weigh(const Graph *graph, const TypeSet *types, Cell cell)
{
    Cell queue[NODES_WEIGHED] = {cell};
    uint64_t words = 0;
    for (size_t at = 0, count = 1; at < count; at++) {
        Closure node = graphNode(graph, queue[at]);
        if (!isOfTypes(types, node.info))
            continue;
        words += node.size;
        size_t room = NODES_WEIGHED - count;
        Children children = childrenOf(graph, &node, room < CHILDREN_SEEN ? room : CHILDREN_SEEN);
        for (size_t i = 0; i < children.count; i++)
            queue[count++] = children.cells[i];
    }
    return words;
}

static bool isOnSpine(const Spine *spine, Cell cell)
{
    for (size_t i = 0; i < spine->count; i++)
        if (spine->cells[i] == cell)
            return true;
    return false;
}

/* Of the children that repeat a recent node, the last; else the heaviest; else NO_CELL. */
static Cell nextOnSpine(const Spine *spine, const Graph *graph, const TypeSet *types,
                        const Closure *node, const Info *recent[LONGEST_CYCLE])
{
    Children children = childrenOf(graph, node, CHILDREN_SEEN);
    Cell others[CHILDREN_SEEN], best = NO_CELL;
    size_t count = 0;
    for (size_t i = children.count; i-- > 0;) {
        Closure value;
        Cell cell = children.cells[i];
        if (isOnSpine(spine, cell) ||
            graphValue(graph, heapAddressOf(graph->heap, cell), &value) == NO_CELL ||
            !isOfTypes(types, value.info))
            continue;
        bool repeats = false;
        for (size_t r = 0; r < LONGEST_CYCLE && recent[r] && value.info->pointers > 0; r++)
            repeats |= recent[r]->identity == value.info->identity;
        if (repeats && !spine->cutAt)
            return cell;
        others[count] = cell;
        count += !repeats;
    }
    for (uint64_t i = 0, most = 0; i < count; i++) {
        uint64_t words = count == 1 ? 1 : weigh(graph, types, others[i]);
        best = words > most ? others[i] : best;
        most = words > most ? words : most;
    }
    return best;
}

void spineFollow(Spine *spine, const Graph *graph, const TypeSet *types, Cell cell)
{
    const Info *recent[LONGEST_CYCLE] = {0};
    for (size_t values = 0; cell != NO_CELL && spine->count < MAX_SPINE;) {
        Closure node = graphNode(graph, cell);
        spine->cells[spine->count++] = cell;
        if (graphPassesTo(graph, &node)) {
            Children children = childrenOf(graph, &node, 1);
            cell = children.count > 0 ? children.cells[0] : NO_CELL;
            continue;
        }
        recent[values++ % LONGEST_CYCLE] = node.info;
        spine->cutAt = spine->cutAt ?: spine->count >= LONG_SPINE ? spine->count : 0;
        cell = nextOnSpine(spine, graph, types, &node, recent);
    }
}

static bool areAlike(const Info *a, const Info *b)
{
    return a->traits & IS_CONSTRUCTOR ? a->identity == b->identity : a->traits == b->traits;
}

/* The child that is like another node's, in the same field if that is a constructor's. */
static Cell likeChild(const Graph *graph, const Closure *node, const Closure *model, Cell child)
{
    Closure wanted, value;
    Cell cell;
    bool isRecord = model->info->traits & IS_CONSTRUCTOR;
    Children children = isRecord ? (Children){0} : childrenOf(graph, node, CHILDREN_SEEN);
    Cell childValue = graphValue(graph, heapAddressOf(graph->heap, child), &wanted);
    for (uint32_t i = 0; isRecord && i < model->info->pointers && i < node->info->pointers; i++)
        if (children.count == 0 &&
            graphValue(graph, model->words[model->info->firstPointer + i], &value) == childValue &&
            graphEdge(graph, node->words[node->info->firstPointer + i], &cell))
            children.cells[children.count++] = cell;
    for (size_t i = 0; childValue != NO_CELL && i < children.count; i++)
        if (graphValue(graph, heapAddressOf(graph->heap, children.cells[i]), &value) != NO_CELL &&
            areAlike(wanted.info, value.info))
            return children.cells[i];
    return NO_CELL;
}

void spineAddWay(Spine *spine, const Graph *graph, Cell head, Cell holder, Cell child)
{
    struct {
        Cell cell;
        uint16_t parent, depth;
    } queue[NODES_SEARCHED] = {{head, 0, 0}};
    Closure model = graphNode(graph, holder);
    size_t found = 0, firstAlike = 0;
    Cell like = holder == head ? child : NO_CELL;
    for (size_t at = 0, count = 1; at < count && like == NO_CELL; at++) {
        Closure node = graphNode(graph, queue[at].cell);
        if (areAlike(model.info, node.info)) {
            firstAlike = firstAlike ?: at;
            found = at;
            like = likeChild(graph, &node, &model, child);
        }
        Children children = childrenOf(
            graph, &node, node.info->traits & IS_ARRAY ? ELEMENTS_SEARCHED : CHILDREN_SEEN);
        for (size_t i = 0;
             i < children.count && count < NODES_SEARCHED && queue[at].depth + 3 < MAX_WAY; i++)
            queue[count++] = (__typeof__(*queue)){children.cells[i], at, queue[at].depth + 1};
    }
    size_t last = like != NO_CELL ? found : queue[firstAlike].parent;
    for (size_t at = last, left = queue[last].depth + 1; left-- > 0; at = queue[at].parent)
        spine->cells[spine->count + left] = queue[at].cell;
    spine->count += queue[last].depth + 1;
    if (like == NO_CELL)
        spine->cells[spine->count++] = holder;
    spine->cells[spine->count++] = like == NO_CELL ? child : like;
}
