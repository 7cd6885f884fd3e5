/* What points to a closure.
 *
 * Note [A filter in place of reversed edges]
 * A table of reversed edges would take 4 bytes for each pointer in the heap, and a random write to
 * fill each. Instead, every 64 nodes in address order share a Bloom filter of what they point to.
 * The filters take 4 bytes a node, and are filled in one pass. A search then reads one word of each
 * filter, and only the few groups of nodes whose filter has the address.
 */
#pragma once

#include "diag/query/Subject.h"

typedef struct ReferrerFilter {
    uint64_t groups;
    uint64_t *bits;
    uint32_t *firstCells; /* of each group */
} ReferrerFilter;

/* After a failure too, the filter must be closed. */
bool referrerFilterOpen(ReferrerFilter *filter, Graph *graph, Error *error);
void referrerFilterClose(ReferrerFilter *filter);

/* A root, or one field of a live closure. */
typedef struct Referrer {
    const GraphRoot *root; /* NULL for a field */
    Addr address;
    uint64_t word; /* the field's place in the closure; the header is word 0 */
    uint64_t slot; /* its number among the closure's pointers, from 1 */
} Referrer;

/* Free it with free(referrers.first.items). */
typedef struct Referrers {
    VECTOR(Referrer) first; /* the roots, and then the fields by address */
    uint64_t count;         /* of those found, listed or not */
} Referrers;

/* Lists at most `limit`, and stops once it has found more than `enough`. A weak pointer's fields
 * count too. */
bool queryReferrers(const Graph *graph, const ReferrerFilter *filter, Subject subject,
                    uint64_t limit, uint64_t enough, Referrers *referrers, Error *error);
