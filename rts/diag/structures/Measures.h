/* What is counted of a structure in one sample. */
#pragma once

#include <stdint.h>

/* A link is a thunk with at least this many thunks nested in it, itself included. */
enum { LINK_DEPTH = 8 };

typedef enum Measure {
    MEASURE_BYTES,
    MEASURE_OBJECTS,
    MEASURE_USED_BYTES,  /* grows evenly where arrays grow in steps: see Note [Used bytes] */
    MEASURE_ROOTS,       /* threads or stable pointers */
    MEASURE_FRAMES,      /* of those threads */
    MEASURE_STACK_BYTES, /* the frames alone, without what they point at */
    MEASURE_THUNKS,
    MEASURE_LAZY_BYTES, /* the thunks, and all that is under them */
    MEASURE_LINKS,
    MEASURE_LINK_BYTES,   /* the links and their own arguments: the least that forcing would free */
    MEASURE_STREAM_BYTES, /* all its bytes, if it is a list whose tail is still to be evaluated */
    MEASURE_ENTRIES,
    MEASURE_SLICE_BYTES,  /* what its Texts and ByteStrings use */
    MEASURE_BUFFER_BYTES, /* the arrays that those keep */
    MEASURE_THREADS_HELD,
    MEASURE_PINNED_OBJECTS,
    MEASURE_PINNED_WASTE, /* its share of the dead space in nearly empty pinned blocks */
    MEASURE_DEAD_WEAKS,   /* of foreign memory: finalizers that wait for the next major GC */
    /* These two combine by maximum, the others by sum. */
    MEASURE_DEPTH, /* the most thunks on one path */
    MEASURE_TYPES, /* about how many constructors, functions and thunks it is made of */
    MEASURE_COUNT
} Measure;

typedef struct Measures {
    uint64_t of[MEASURE_COUNT];
} Measures;

static inline void addMeasures(Measures *sum, const Measures *part)
{
    for (int i = 0; i < MEASURE_COUNT; i++) {
        if (i < MEASURE_DEPTH)
            sum->of[i] += part->of[i];
        else if (part->of[i] > sum->of[i])
            sum->of[i] = part->of[i];
    }
}
