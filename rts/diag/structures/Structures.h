/* One sample's live data, split into the structures where it accumulates.
 *
 * Going down the Forest through large subtrees, a structure begins at the first node that is
 * recursive (a list, a tree, a chain of thunks), that is a wide array or a record of parallel ones,
 * or that has no large child. A deep stack is a structure. What is left under the roots is gathered
 * by kind of root, and many threads or stable pointers of one kind are gathered whole, so that
 * their number can be followed. Every live object belongs to exactly one structure.
 */
#pragma once

#include "base/Table.h"
#include "diag/Results.h"
#include "diag/structures/Holder.h"
#include "diag/structures/Measures.h"
#include "diag/structures/Variables.h"

typedef enum StructureKind {
    STRUCTURE_DATA,
    STRUCTURE_STACK,
    STRUCTURE_THREADS,
    STRUCTURE_STABLE_POINTERS,
    STRUCTURE_WEAK_POINTERS,
    STRUCTURE_OTHER,   /* small CAFs, doomed threads and the runtime's own: never a leak */
    STRUCTURE_FOREIGN, /* memory outside the heap, which has a row in a SampleTable too */
    STRUCTURE_KINDS
} StructureKind;

enum { TYPE_BITS = 512 };

typedef struct Structure {
    StructureKind kind;
    Lifetime lifetime;
    uint64_t keys[KEY_LEVELS];
    Measures measures;
    const Tree *tree; /* of a gathering, the newest; valid while the Forest is */
    uint32_t head;    /* a node of the Forest, or NO_NODE */
    Cell headCell;
    Variables variables;
    uint64_t headWords;
    Frequent types;
    uint64_t typesSeen[TYPE_BITS / 64]; /* a bit for each, by a hash */
    const Tree *typical; /* of a crowd of threads, the one that holds its middle word; or NULL */
    uint64_t threadsHeldKey; /* the route of the threads in MEASURE_THREADS_HELD */
} Structure;

typedef struct Structures {
    VECTOR(Structure) all; /* largest first */
    Leftovers roots;
    /* Until structuresMeasure: the nodes at which a structure begins or goes on, with its index. */
    uint64_t *isStart;
    Table starts;
    /* For structuresMeasure itself. */
    /* After it, by node of the Forest. `owners` has an index into `all`, and the LAZY flag. */
    uint32_t *cells, *owners;
    uint32_t nodeCount;
} Structures;

/* A thunk, or under one. */
#define LAZY 0x80000000u

/* Finds the structures and their keys. False if memory ran out; they must be freed either way. */
bool structuresFind(Structures *structures, const Forest *forest);
/* Counts what is in each. It uses up the Forest, which can then only be closed. */
void structuresMeasure(Structures *structures, Forest *forest);
void structuresFree(Structures *structures);

/* The route of all threads that wait in this way. */
uint64_t keyOfThreads(ThreadState state);
/* The route of those that nothing can wake. */
uint64_t keyOfDoomedThreads(void);
