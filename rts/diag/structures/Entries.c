#include "diag/structures/Entries.h"

enum { MAX_PENDING = 1024 };

typedef struct Walk {
    const Graph *graph;
    Entries entries;
    Cell pending[MAX_PENDING];
    size_t count;
    bool isSized; /* its first node gave the count, so the rest is only for the first entries */
} Walk;

static void follow(Walk *walk, const uint64_t *fields, uint64_t count)
{
    for (Cell cell; count-- > 0 && walk->count < MAX_PENDING;)
        if (graphEdge(walk->graph, fields[count], &cell))
            walk->pending[walk->count++] = cell;
}

static void addEntry(Walk *walk, uint64_t key, uint64_t value)
{
    Entries *entries = &walk->entries;
    entries->count += !walk->isSized;
    if (entries->listed < FIRST_ENTRIES) {
        entries->keys[entries->listed] = key;
        entries->values[entries->listed++] = value;
    }
}

/* The word after the pointers, or the one after that. */
static uint64_t numberIn(const Walk *walk, Cell cell, uint32_t at)
{
    Closure node = graphNode(walk->graph, cell);
    at += node.info->firstPointer + node.info->pointers;
    return at < node.size ? node.words[at] : 0;
}

static void takeSize(Walk *walk, Cell cell, uint32_t at)
{
    walk->entries.count = walk->isSized ? walk->entries.count : numberIn(walk, cell, at);
    walk->isSized = true;
}

static void visit(Walk *walk, Cell cell)
{
    Node node = graphRead(walk->graph, cell);
    const uint64_t *fields = node.fields;
    Known known = node.info->known;
    if (known != KNOWN_NONE && node.count < node.info->pointers)
        return;
    switch (known) {
    case KNOWN_CONS:
    case KNOWN_CHAN_ITEM:
    case KNOWN_TCHAN_ITEM:
        addEntry(walk, fields[0], fields[0]);
        follow(walk, fields + 1, 1);
        break;
    case KNOWN_MAP_BIN:
    case KNOWN_SET_BIN:
        takeSize(walk, cell, 0);
        addEntry(walk, fields[0], fields[node.count - 3]);
        follow(walk, fields + node.count - 2, 2);
        break;
    case KNOWN_SEQ_DEEP:
        takeSize(walk, cell, 0);
        follow(walk, fields, 1);
        break;
    case KNOWN_SEQ_NODE: /* only the first digit, whose fields are elements */
        for (uint64_t i = 0; walk->isSized && i < node.count; i++)
            addEntry(walk, fields[i], fields[i]);
        break;
    case KNOWN_VECTOR:
        takeSize(walk, cell, 1);
        break;
    case KNOWN_INT_MAP_TIP:
    case KNOWN_HASH_LEAF:
    case KNOWN_HASH_PAIR:
        addEntry(walk, fields[0], fields[node.count - 1]);
        break;
    case KNOWN_INT_SET_TIP:
        walk->entries.count += __builtin_popcountll(numberIn(walk, cell, 1));
        break;
    case KNOWN_INT_MAP_BIN:
    case KNOWN_INT_SET_BIN:
    case KNOWN_HASH_BRANCH:
    case KNOWN_HASH_COLLISION:
    case KNOWN_BOX:
        follow(walk, fields, node.count);
        break;
    default: /* the arrays of a HashMap, the variables of a channel, finished thunks */
        if (node.info->traits & (IS_ARRAY | IS_CELL) || node.weight == 0)
            follow(walk, fields, node.count);
    }
}

Entries entriesOf(const Graph *graph, Cell container)
{
    Walk walk = {graph, .pending = {container}, .count = 1};
    Known known = graphNode(graph, container).info->known;
    /* A list may run in a circle. */
    for (uint64_t steps = 0; known != KNOWN_NONE && walk.count > 0 &&
                             !(walk.isSized && walk.entries.listed == FIRST_ENTRIES);
         steps++) {
        if (steps > graph->nodes)
            return (Entries){0};
        visit(&walk, walk.pending[--walk.count]);
    }
    return walk.entries;
}
