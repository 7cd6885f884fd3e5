/* An answer as lines for people: the table of `rtscope query`, or a page of the browser. */
#pragma once

#include "report/query/Query.h"
#include "report/text/Text.h"

typedef enum LineKind { LINE_PLAIN, LINE_HEADING, LINE_ALARM, LINE_FAINT } LineKind;

typedef struct Line {
    const char *text; /* printable UTF-8, which may be wider than the screen */
    LineKind kind;
    Query link; /* where it leads; as a rule, to `show` of its object. It has no limit */
} Line;

/* Zeroed, it is empty. */
typedef struct Listing {
    VECTOR(Line) lines;
    Pool pool;      /* pool.failed: some line was lost */
    size_t columns; /* at which prose is wrapped; 0 for no wrapping */
    bool hasMore;   /* a higher limit would give more rows */
} Listing;

void listingFree(Listing *listing);

/* Takes the text, and frees it. */
void listingAdd(Listing *listing, LineKind kind, Query link, Text *text);
/* Adds the words, which may be the target's, wrapped beside an ASCII start. The first line has the
 * link. */
void listingWrap(Listing *listing, LineKind kind, Query link, const char *start, const char *words);
/* The same after a short label, with no link. */
void listingSay(Listing *listing, LineKind kind, const char *label, const char *words);

void listAnswer(Listing *listing, const Query *query, const json_t *answer);
/* For a document from documentOfHeap. */
void listFindings(Listing *listing, const json_t *document);

/* With `columns`, a longer line is wrapped. */
void textListing(Text *out, const Listing *listing);
