/* What points to a closure. */
#pragma once

#include "diag/query/Subject.h"

/* A root, or one field of a live closure. */
typedef struct Referrer {
    const GraphRoot *root; /* NULL for a field */
    Addr address;
    uint64_t word; /* the field's place in the closure; the header is word 0 */
} Referrer;

/* Free it with free(referrers.first.items). */
typedef struct Referrers {
    VECTOR(Referrer) first; /* the roots, and then the fields by address */
    uint64_t count;         /* of all, listed or not */
} Referrers;

/* Lists at most `limit`. A weak pointer's fields count too. It reads every live closure once. */
bool queryReferrers(const Graph *graph, Subject subject, uint64_t limit, Referrers *referrers,
                    Error *error);
