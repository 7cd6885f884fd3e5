/* The closure that a query is about.
 *
 * The queries in this folder take a Graph that the caller keeps open, so that many of
 * them cost one marking. They give plain data, and no text. */
#pragma once

#include "diag/graph/Graph.h"

typedef struct Subject {
    Addr address;  /* of the closure, without a tag */
    Cell cell;     /* NO_CELL if it is no node: it is static, garbage, or no closure at all */
    bool isInside; /* the pointer that was given leads into the closure, not to its start */
} Subject;

/* An address inside a live closure, such as one that C code was given, stands for that closure. */
Subject querySubject(const Graph *graph, Addr pointer);
