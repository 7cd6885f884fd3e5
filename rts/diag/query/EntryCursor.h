/* The entries of a list, an array or a known container, in their order. It needs only a bare heap,
 * and each step is bounded, though a cyclic container has no last one. */
#pragma once

#include "diag/structures/Libraries.h"

typedef enum EntryShape {
    ENTRY_VALUE,
    ENTRY_PAIR,    /* `key` and `value` */
    ENTRY_INT_KEY, /* `key` is the number itself */
    ENTRY_INT,     /* that, and there is no value */
    ENTRY_REST,    /* `value` is a part of the container that is unevaluated or does not decode */
} EntryShape;

typedef struct Entry {
    EntryShape shape;
    uint64_t key, value;
} Entry;

enum { MAX_PENDING_RUNS = 160 };

typedef struct EntryCursor {
    Heap *heap;
    Known container;
    uint64_t top;
    uint64_t prefix, bitmap; /* what is left of a leaf of an IntSet */
    size_t depth;
    struct PendingRun {
        const uint64_t *next;
        uint64_t count;
        uint32_t role, level;
    } pending[MAX_PENDING_RUNS];
} EntryCursor;

/* False if the closure is no container. `entries` must stay where it is. */
bool entriesOpen(EntryCursor *entries, Heap *heap, const Closure *container);
bool nextEntry(EntryCursor *entries, Entry *entry);
