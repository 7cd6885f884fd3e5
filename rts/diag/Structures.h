/* One sample's live data, split into the structures where it accumulates.
 *
 * Going down the Forest through large subtrees, a structure begins at the first node that is
 * recursive (a list, a tree, a chain of thunks), that is a wide array or a record of parallel ones,
 * or that has no large child. A deep stack is a structure. What is left under the roots is gathered
 * by kind of root, and many threads or stable pointers of one kind are gathered whole, so that
 * their number can be followed.
 *
 * Note [Pools of workers]
 * Threads are gathered by what they wait on, but a pool of busy workers is spread over those
 * gatherings differently in each sample. So whether a thread is gathered whole goes by its weight
 * alone, and the sum of the gatherings is judged too.
 */
#pragma once

#include "diag/Forest.h"
#include "diag/Results.h"
#include "diag/Strings.h"

typedef enum StructureKind {
    STRUCTURE_DATA,
    STRUCTURE_STACK,
    STRUCTURE_THREADS,
    STRUCTURE_STABLE_POINTERS,
    STRUCTURE_WEAK_POINTERS,
    STRUCTURE_OTHER, /* small CAFs, doomed threads and the runtime's own: never a leak */
} StructureKind;

typedef enum Measure {
    MEASURE_BYTES,
    MEASURE_OBJECTS,
    MEASURE_MEMBERS,    /* threads, stable pointers or frames */
    MEASURE_UPDATES,    /* the update frames among those */
    MEASURE_THUNKS,     /* reachable from its thunks, themselves included */
    MEASURE_LAZY_BYTES, /* its thunks, and what is under them in the Forest */
    MEASURE_THREADS_HELD,
    MEASURE_PINNED_OBJECTS,
    MEASURE_PINNED_WASTE, /* its share of the dead space in nearly empty pinned blocks */
    /* These two combine by maximum, the others by sum. */
    MEASURE_DEPTH,   /* see Thunks.h */
    MEASURE_NESTING, /* the most thunks on one path of the Forest: unlike depth, blind to cycles */
    MEASURE_COUNT
} Measure;

typedef struct Measures {
    uint64_t of[MEASURE_COUNT];
} Measures;

void addMeasures(Measures *sum, const Measures *part);

enum { MAX_PATH_STEPS = 24 };

/* Whether a path goes through something that lasts: a CAF or a mutable variable. */
typedef enum Quality { QUALITY_PASSING, QUALITY_GUESSED, QUALITY_LASTING } Quality;

/* Its strings are kept in the study's Strings, so it outlives the sample. */
typedef struct Description {
    struct {
        const char *name;
        uint64_t repeats;
    } steps[MAX_PATH_STEPS];
    unsigned stepCount;
    unsigned holderSteps; /* the steps before the structure itself */
    Quality quality;
    Place place;      /* of its own code if it has any, else of the code that holds it */
    Place thunkPlace; /* of its commonest thunk */
    Addr thunkCode;
    const char *subject;
    bool isDoomed; /* its path starts at a thread that nothing can wake */
    bool isSwept;  /* it is the workload of a Control.Reaper, which a thread sweeps on a timer */
    bool isTable;  /* it begins with an array, or just above one */
    bool isMakersPlace; /* `place` is of its own code */
} Description;

typedef struct Structure {
    StructureKind kind;
    uint64_t family; /* what it is made of; the same from sample to sample */
    uint64_t anchor; /* what holds it: the nearest mutable variable, or else the root */
    bool isRest;     /* the smaller structures of its family, together */
    Measures measures;
    Description description;
    double sharedFraction; /* see Finding; negative if not measured */

    /* For this sample only. */
    const Tree *tree;
    uint32_t head;  /* a node of the Forest, or NO_NODE */
    bool entangled; /* otherwise its thunks and all that they reach are trees, and its own */
    Cell headCell;
    uint64_t headWords;
    Frequent types;
    const Tree *typical; /* of a crowd of threads, the one that holds its middle word; or NULL */
    uint64_t wordsPassed;
    uint64_t route;    /* a hash of the fields that its path takes */
    uint64_t contents; /* see probeBuffer */
} Structure;

typedef struct Structures {
    VECTOR(Structure) all; /* largest first */
    /* By node of the Forest. `owners` has an index into `all`, and the LAZY flag. */
    uint32_t *cells, *owners;
    uint32_t nodeCount;
    Leftovers roots;
    bool totalsOnly; /* lets measureThunks leave out the depths of single nodes where it can */
} Structures;

/* A thunk, or under one. */
#define LAZY 0x80000000u

/* Leaves MEASURE_DEPTH at the nesting, and MEASURE_THUNKS at the thunks owned, for measureThunks
 * to raise. After a failure too, the Structures must be freed. */
bool findStructures(Structures *structures, Graph *graph, Strings *strings, Error *error);
/* The same, for one of a run's samples. `recursions` starts empty, and gathers the return addresses
 * that were seen to recur: see Note [Pieces] in Kin.h. */
bool findStructuresAgain(Structures *structures, Graph *graph, Strings *strings, Table *recursions,
                         Error *error);
/* Frees the arrays by node, which only the thunk analyses need. */
void structuresDropNodes(Structures *structures);
void structuresFree(Structures *structures);
