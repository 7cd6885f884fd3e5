/* The questions of `rtscope query`, the browser and gdb, and their answers as JSON.
 * docs/explore.md lists the fields. Listing.h turns an answer into lines for people. */
#pragma once

#include "diag/query/HeapQueries.h"

#include <jansson.h>

typedef enum QueryVerb {
    QUERY_NONE,
    QUERY_CENSUS,
    QUERY_SITES,
    QUERY_LARGEST,
    QUERY_HOLDERS,
    QUERY_INSTANCES,
    QUERY_SHOW,
    QUERY_RETAINED,
    QUERY_REFERRERS,
    QUERY_PATH,
    QUERY_FIND,
    QUERY_THREADS,
    QUERY_WASTE,
    QUERY_VERBS
} QueryVerb;

typedef struct Query {
    QueryVerb verb;
    Addr address; /* for `retained`, 0 means the roots */
    /* For `holders`, `instances` and `find`. For `retained` it may give a group below the object,
     * as census names with a newline between them: see Children.h. */
    const char *name;
    uint64_t limit;     /* rows */
    const char *heldBy; /* for `instances`, or NULL: see keepHeldBy */
} Query;

/* `argument` may be NULL. The limit is left at 0. */
bool queryParse(Query *query, const char *verb, const char *argument, Error *error);
/* "0x4200105388"; 0 if the text is no address. */
Addr addressFromText(const char *text);
const char *queryVerbName(QueryVerb verb);
/* For JSON, when the user gives none. */
uint64_t queryUsualLimit(QueryVerb verb);

/* A new reference, or NULL. It makes the tables that it needs. */
json_t *queryAnswer(HeapQueries *queries, const Query *query, Error *error);
