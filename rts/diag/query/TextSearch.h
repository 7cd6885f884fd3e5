/* Finds the strings and byte arrays that hold some text. */
#pragma once

#include "diag/query/HeapQueries.h"

enum { MAX_SOUGHT_BYTES = 256 };

/* Free it with free(matches.cells.items). */
typedef struct Matches {
    VECTOR(Cell) cells;
    bool isPartial; /* the search stopped early */
} Matches;

/* Looks in each Text, ByteString and String, and in the byte arrays that none of those uses, where
 * the text may be in UTF-8 or UTF-16. It needs TABLE_SIZES and TABLE_STRINGS. */
bool searchText(const HeapQueries *queries, const char *text, uint64_t limit, Matches *matches,
                Error *error);
