/* A finding's places in words. Each function appends printable text on one line. */
#pragma once

#include "report/json/Document.h"

typedef struct ShownPlace {
    const json_t *place;
    const char *label; /* "repeats", "held at", "added at" or "built at"; with no line, "where" */
    PlaceRole role;
} ShownPlace;

/* The best first. A report from before "places" has them drawn from its other fields. */
size_t placesOf(const json_t *finding, ShownPlace places[MAX_PLACES]);

bool placesShareLine(const json_t *a, const json_t *b);
/* The number at the end of its location, or 0. */
unsigned long placeLine(const json_t *place);
/* "server/src/Cache.hs:12", as terminals and editors take it; without a file, its location. */
void proseLocation(Text *out, const json_t *place);
/* That, with its name and type. Appends nothing if it has neither name nor location. */
void prosePlace(Text *out, const json_t *place);
/* "33 | modifyTVar' ...", or nothing. */
void proseSource(Text *out, const json_t *place);
/* How to get a line for a finding that has none. It goes on from prosePlace, and may be nothing. */
void proseMissingLine(Text *out, const json_t *document, const json_t *finding);
/* The finding's own place, or how to get one, for a line that has no label. */
void proseWhere(Text *out, const json_t *document, const json_t *finding);
/* The code that called a place which was seen adding to the finding, or nothing. */
void proseCallerOf(Text *out, const json_t *finding, const json_t *place);
