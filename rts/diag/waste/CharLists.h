/* Strings: lists whose elements are evaluated characters. */
#pragma once

#include "base/CycleCheck.h"
#include "diag/graph/Graph.h"

/* A bitmap of the cells at which a String begins: no other cell of one has them for its tail. NULL
 * if memory ran out. The caller frees it. */
uint64_t *findStrings(const Graph *graph);

/* It needs only a bare heap. */
typedef struct CharCursor {
    Heap *heap;
    Addr rest;         /* the list from the next character on */
    Closure cons, box; /* of the last character */
    const Info *boxInfo;
    CycleCheck lap;
} CharCursor;

static inline CharCursor charCursor(Heap *heap, Addr list)
{
    return (CharCursor){heap, .rest = list};
}

/* False at the end, at anything that is not an evaluated character, and in a cycle. */
bool nextChar(CharCursor *cursor, uint32_t *code);
/* After that: whether the rest is []. */
bool charsEnded(const CharCursor *cursor);
