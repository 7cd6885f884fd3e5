#include "diag/structures/Entries.h"

#include "diag/structures/Libraries.h"
#include "heap/Value.h"

enum {
    WRAPPERS = 3,          /* boxes and variables before a container */
    CELLS_TO_END = 16384,  /* how far a consumer may have left the head behind, and hold the rest */
    NODES_TO_ENTRIES = 256 /* within which the first entries are looked for */
};

static bool isCounted(Known known)
{
    Container container = containerOfKnown(known);
    return known == KNOWN_CHAN_ITEM || known == KNOWN_TCHAN_ITEM || container == CONTAINER_LIST ||
           (container >= CONTAINER_MAP && container <= CONTAINER_ARRAY);
}

static ListType listTypeOf(const Graph *graph, const Closure *node)
{
    const Info *info = node->info;
    Closure next;
    if (info->known == KNOWN_CONS)
        return (ListType){info->identity, 1};
    for (uint32_t field = isCounted(info->known) ? 0 : info->pointers; field-- > 0;)
        if (graphValue(graph, node->words[info->firstPointer + field], &next) != NO_CELL &&
            next.info->identity == info->identity)
            return (ListType){info->identity, field};
    return (ListType){0};
}

bool findContainer(const Graph *graph, Cell cell, ListType *list)
{
    uint64_t pointer = heapAddressOf(graph->heap, cell);
    Closure node;
    for (int i = 0; i <= WRAPPERS && graphValue(graph, pointer, &node) != NO_CELL; i++) {
        const Info *info = node.info;
        if (info->traits & IS_CONSTRUCTOR && info->known != KNOWN_BOX) {
            *list = listTypeOf(graph, &node);
            return list->identity || isCounted(info->known);
        }
        if (!(info->traits & (IS_CELL | IS_CONSTRUCTOR)) || valueWordOf(info) >= node.size)
            break;
        pointer = node.words[valueWordOf(info)];
    }
    return false;
}

/* The word after the pointers, or one after that. */
static uint64_t numberIn(const Closure *node, uint32_t at)
{
    at += node->info->firstPointer + node->info->pointers;
    return at < node->size ? node->words[at] : 0;
}

static Skeleton skeletonOfKnown(const Closure *node)
{
    switch (node->info->known) {
    case KNOWN_CONS:
    case KNOWN_CHAN_ITEM:
    case KNOWN_TCHAN_ITEM:
        return (Skeleton){1, 1, 1, true};
    case KNOWN_MAP_BIN:
    case KNOWN_SET_BIN:
    case KNOWN_SEQ_DEEP:
        return (Skeleton){.entries = numberIn(node, 0)};
    case KNOWN_VECTOR:
        return (Skeleton){.entries = numberIn(node, 1)};
    case KNOWN_INT_MAP_TIP:
    case KNOWN_HASH_LEAF:
    case KNOWN_HASH_PAIR:
        return (Skeleton){.entries = 1};
    case KNOWN_INT_SET_TIP:
        return (Skeleton){.entries = __builtin_popcountll(numberIn(node, 1))};
    case KNOWN_INT_MAP_BIN:
    case KNOWN_INT_SET_BIN:
    case KNOWN_HASH_BRANCH:
    case KNOWN_HASH_COLLISION:
    case KNOWN_BOX:
        return (Skeleton){.count = UINT32_MAX};
    default:
        return (Skeleton){0};
    }
}

bool skeletonOf(const Graph *graph, const Closure *node, ListType list, Skeleton *skeleton)
{
    const Info *info = node->info;
    if (info->traits & IS_CONSTRUCTOR) {
        *skeleton = info->identity == list.identity && info->known != KNOWN_CONS
                        ? (Skeleton){0, list.tail, 1, true}
                        : skeletonOfKnown(node);
        return skeleton->entries > 0 || skeleton->count > 0;
    }
    *skeleton = info->traits & IS_CELL
                    ? (Skeleton){.first = valueWordOf(info) - info->firstPointer, .count = 1}
                    : (Skeleton){.count = UINT32_MAX};
    return info->traits & (IS_CELL | IS_ARRAY) || graphPassesTo(graph, node);
}

bool endsInThunk(const Graph *graph, Cell item, ListType list)
{
    Closure node = graphNode(graph, item);
    for (int i = 0; i < CELLS_TO_END && node.info->identity == list.identity; i++)
        if (list.tail >= node.info->pointers ||
            graphValue(graph, node.words[node.info->firstPointer + list.tail], &node) == NO_CELL)
            return false;
    return node.info->traits & (IS_THUNK | IS_INDIRECTION);
}

typedef struct Search {
    Entries entries;
    uint64_t pending[NODES_TO_ENTRIES];
    size_t count;
} Search;

static void follow(Search *search, const uint64_t *fields, uint64_t count)
{
    for (count = count < FIRST_ENTRIES ? count : FIRST_ENTRIES;
         count-- > 0 && search->count < COUNT_OF(search->pending);)
        search->pending[search->count++] = fields[count];
}

static void addEntry(Entries *entries, uint64_t key, uint64_t value)
{
    if (entries->listed < FIRST_ENTRIES) {
        entries->keys[entries->listed] = key;
        entries->values[entries->listed++] = value;
    }
}

static void searchNode(Search *search, Heap *heap, const Closure *node, bool isFirst)
{
    uint64_t count = node->info->pointers;
    const uint64_t *fields = node->info->traits & IS_ARRAY ? arrayElements(heap, node, &count)
                                                           : node->words + node->info->firstPointer;
    switch (node->info->known) {
    case KNOWN_CONS:
    case KNOWN_CHAN_ITEM:
    case KNOWN_TCHAN_ITEM:
        addEntry(&search->entries, fields[0], fields[0]);
        follow(search, fields + 1, 1);
        break;
    case KNOWN_MAP_BIN:
    case KNOWN_SET_BIN:
        addEntry(&search->entries, fields[0], fields[count - 3]);
        follow(search, fields + count - 2, 2);
        break;
    case KNOWN_SEQ_DEEP:
        follow(search, fields + count - 1, 1);
        follow(search, fields, 1);
        break;
    case KNOWN_SEQ_NODE: /* only the two outer digits, whose fields are elements */
        for (uint64_t i = 0; !isFirst && i < count; i++)
            addEntry(&search->entries, fields[i], fields[i]);
        break;
    case KNOWN_INT_MAP_TIP:
    case KNOWN_HASH_LEAF:
    case KNOWN_HASH_PAIR:
        addEntry(&search->entries, fields[0], fields[count - 1]);
        break;
    default:
        if (node->info->traits & (IS_ARRAY | IS_CELL) || skeletonOfKnown(node).count > 0)
            follow(search, fields, count);
    }
}

Entries firstEntriesOf(const Graph *graph, Cell container)
{
    Search search = {.pending = {heapAddressOf(graph->heap, container)},
                     .count = graphNode(graph, container).info->known != KNOWN_NONE};
    Closure node;
    for (int i = 0;
         i < NODES_TO_ENTRIES && search.count > 0 && search.entries.listed < FIRST_ENTRIES; i++)
        if (graphValue(graph, search.pending[--search.count], &node) != NO_CELL)
            searchNode(&search, graph->heap, &node, i == 0);
    return search.entries;
}
