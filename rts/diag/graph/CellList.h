/* A list of cells, each kept as its distance from the one before, at seven bits to a byte. Cells
 * that a walk meets in turn lie near each other, so most take one or two bytes. Zeroed, it is
 * empty.
 */
#pragma once

#include "heap/Index.h"

typedef struct CellList {
    VECTOR(uint8_t) bytes;
    Cell last;
} CellList;

/* False if memory ran out; the list may then only be freed. */
static inline bool cellListAdd(CellList *list, Cell cell)
{
    uint64_t rest = cell >= list->last ? 2 * (cell - list->last) : 2 * (list->last - cell) - 1;
    list->last = cell;
    for (; rest >= 128; rest >>= 7)
        if (!VECTOR_PUSH(list->bytes, (uint8_t)(rest | 128)))
            return false;
    return VECTOR_PUSH(list->bytes, (uint8_t)rest);
}

static inline void cellListClear(CellList *list)
{
    list->bytes.count = list->last = 0;
}

/* Zeroed, it is before the first cell. */
typedef struct CellCursor {
    size_t at;
    Cell cell;
} CellCursor;

static inline bool cellListNext(const CellList *list, CellCursor *cursor)
{
    uint64_t distance = 0;
    for (unsigned shift = 0; cursor->at < list->bytes.count; shift += 7) {
        uint8_t byte = list->bytes.items[cursor->at++];
        distance |= (uint64_t)(byte & 127) << shift % 64;
        if (byte < 128) {
            cursor->cell += distance & 1 ? -(distance / 2 + 1) : distance / 2;
            return true;
        }
    }
    return false;
}
