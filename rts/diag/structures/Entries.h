/* The skeleton of a container: the nodes that are its own, as against those of its entries. */
#pragma once

#include "diag/graph/Graph.h"

enum { FIRST_ENTRIES = 16 };

/* A constructor with a field of its own type, from a library or not. Zeroed, it is none. */
typedef struct ListType {
    uint64_t identity;
    uint32_t tail; /* among its pointers */
} ListType;

/* What one node adds to a container. */
typedef struct Skeleton {
    uint64_t entries;      /* all of them, if the node knows the container's size */
    uint32_t first, count; /* the pointers that lead to more nodes which must be counted */
    bool isItem;           /* a cell of a list or a channel */
} Skeleton;

/* Whether a known container or a list begins here, or in the variable that is here. */
bool findContainer(const Graph *graph, Cell cell, ListType *list);
/* For a node that a skeleton leads to. False if it is none of its own, as a thunk is not. */
bool skeletonOf(const Graph *graph, const Closure *node, ListType list, Skeleton *skeleton);
/* Whether a list's last tail is unevaluated. False too if that is very far from this cell. */
bool endsInThunk(const Graph *graph, Cell item, ListType list);

typedef struct Entries {
    /* Pointers. An entry without a key has its value for one. */
    uint64_t keys[FIRST_ENTRIES], values[FIRST_ENTRIES];
    size_t listed;
} Entries;

/* Those that are evaluated; none if the closure is no known container. */
Entries firstEntriesOf(const Graph *graph, Cell container);
