/* Large heaps of the shapes that overflow a recursive traversal, or make a simple one quadratic. */
#pragma once

#include "Synth.h"
#include "diag/Study.h"

/* clang-format off */
#define SHAPES(X) \
    X(PAPS) X(APS) X(THUNKS) X(CONSTRUCTORS) X(FRAMES) /* chains; the last is one stack */ \
    X(STACK_CHUNKS) X(AP_STACKS) X(SELECTORS) X(INDIRECTIONS) X(VARIABLES) /* more chains */ \
    X(COMB)            /* a list whose elements come after its tail, and so pile up */ \
    X(WIDE_ARRAY) X(TREE) \
    X(BUCKETS)         /* an array of short lists */ \
    X(LADDER)          /* each thunk points at the next two */ \
    X(RING)            /* thunks that point both ways */ \
    X(SHARED_ELEMENTS) /* a list and an array with the same elements */ \
    X(SHARED_TAIL)     /* many retainers, each with its own way into one list */ \
    X(WEB)             /* each node points at one that all share, and at several at random */ \
    X(THREADS) X(RUNNING_STACK) X(STABLE_POINTERS) \
    X(WEAK_CHAIN)      /* each value is the next key */

typedef enum Shape {
#define AS_ENUM(name) SHAPE_##name,
    SHAPES(AS_ENUM)
#undef AS_ENUM
    SHAPE_COUNT
} Shape;
/* clang-format on */

const char *shapeName(Shape shape);

/* Adds `count` links of a shape, with a root. Every closure that it adds is live; their number is
 * the result. */
uint64_t shapeAdd(Synth *synth, Shape shape, uint64_t count);

StudyOptions everyAnalysis(size_t workStack);
