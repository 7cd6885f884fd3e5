/* Counts the entries of a known container. */
#pragma once

#include "diag/graph/Graph.h"
#include "diag/structures/Libraries.h"

enum { FIRST_ENTRIES = 16 };

typedef struct Entries {
    uint64_t count; /* those that are evaluated; 0 if the closure is no known container */
    /* Pointers of the first few. An entry without a key has its value for one. */
    uint64_t keys[FIRST_ENTRIES], values[FIRST_ENTRIES];
    size_t listed;
} Entries;

Entries entriesOf(const Graph *graph, Cell container);
