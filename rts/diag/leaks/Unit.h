/* Note [Units]
 * A leak is something that repeats: a thunk that holds the thunk before it, a frame for each turn
 * of a loop. That is its unit. The unit, and whatever holds the first one, tell the cause and the
 * lines to look at; Advice.c has the table.
 *
 * A few thousand objects are enough to see what repeats, so no more are read.
 */
#pragma once

#include "diag/Results.h"
#include "diag/Strings.h"
#include "heap/Closure.h"

typedef enum Shape {
    SHAPE_DATA,      /* constructors and arrays */
    SHAPE_THUNKS,    /* with selectors and boxes between them */
    SHAPE_SPINE,     /* the same, as the rest of a list or a Seq */
    SHAPE_FUNCTIONS, /* that wrap functions */
    SHAPE_FRAMES,
    SHAPE_METHOD, /* frames or functions that a default (*>) leaves behind */
    SHAPE_WEAK,   /* weak pointers, many to each key */
    SHAPES
} Shape;

enum {
    FEWEST_REPEATS = 8,          /* thunks, functions or frames in a row that are a chain */
    LONG_RUN_OF_FUNCTIONS = 100, /* more than combinators nest in one entry of a table */
};

/* Its strings are kept in the study's Strings. */
typedef struct Unit {
    Shape shape;
    uint32_t repeats;  /* in a row, of those that were read; 0 for a thunk in each entry */
    Container keeper;  /* what holds the first; CONTAINER_NONE for a frame or a closure */
    const char *slot;  /* where a record holds it, such as "field rsSlowest of RouteStats" */
    Place code;        /* of the unit */
    Place holder;      /* the first code on the way from the root that holds it as data */
    Place declaration; /* of that field */
    Place outer;       /* other code that has a part in it: further out, or the loop */
    /* The last variable and the last named fields on the way to it. They are not recorded. */
    Container variable;
    const char *fields[2];
} Unit;

/* Where a structure is. */
typedef struct Whereabouts {
    const Addr *way; /* closures from below the root down to its head */
    size_t wayCount;
    const Closure *frame; /* by which the way leaves a thread, or NULL */
    Addr caf;             /* from which it starts, or 0 */
} Whereabouts;

Unit unitOfData(Heap *heap, Strings *strings, const Whereabouts *where);
/* Its shape is SHAPE_DATA unless the stack is deep. */
Unit unitOfStack(Heap *heap, Strings *strings, Addr stack);
Unit unitOfWeakPointers(Heap *heap, Strings *strings);
