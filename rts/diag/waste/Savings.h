/* The objects that take more memory than their contents need, and how much each could save.
 *
 *   slice      a buffer that only Texts and ByteStrings keep, if copies of those would take at most
 *              half of it; or, if it is no duplicate, at most seven eighths
 *   duplicate  any other Text, ByteString, byte array or String with an earlier one's contents
 *   string     any other String, if it would be smaller as a Text in UTF-8
 *
 * No byte counts twice, and a buffer that is known to be written to is no duplicate. A Text or a
 * ByteString that is unpacked into a record cannot be told from any other user of its buffer, so
 * that buffer counts as wholly used. */
#pragma once

#include "diag/Results.h"
#include "diag/graph/Graph.h"

typedef struct Saving {
    uint32_t words : 30, kind : 2; /* a WasteKind */
    uint32_t usedBytes;
} Saving;

typedef struct Savings {
    const Graph *graph;
    uint64_t *wasteful; /* by cell: a byte array, or the first cell of a String */
    Saving *byRank;     /* good where `wasteful` is set */
    uint64_t bytes;     /* of all */
} Savings;

/* `stringHeads` is from findStrings. After a failure too, the Savings must be closed. */
bool savingsOpen(Savings *savings, Graph *graph, const uint64_t *stringHeads, Error *error);
void savingsClose(Savings *savings);
