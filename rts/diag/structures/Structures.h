/* One sample's live data, split into the structures where it accumulates. Every live object belongs
 * to exactly one. Division.h says to which; here, accounts with one KEY_PATH are summed, and small
 * ones are left to what holds them.
 */
#pragma once

#include "diag/Results.h"
#include "diag/graph/Frequent.h"
#include "diag/structures/Division.h"
#include "diag/structures/Spine.h"
#include "diag/structures/Variables.h"

/* Less data than this stays with what holds it. */
enum { LEAST_STRUCTURE_BYTES = 16384 };
enum { MADE_OF_TYPES = 5 };

typedef struct Structure {
    StructureKind kind;
    Lifetime lifetime;
    uint64_t keys[KEY_LEVELS];
    Measures measures;
    Trail trail;    /* of its largest part. Only data has steps; a gathering has its newest root */
    Origin typical; /* of a crowd of threads, the heaviest; else its `thread.stack` is 0 */
    Cell headCell;  /* or NO_CELL */
    uint64_t headWords; /* what was charged from that head; 0 if it had many like it */
    Spine spine;        /* from the head; or from what the typical thread holds */
    ThunkChain chain; /* the deepest, or else the largest; its `top` is NO_CELL if there is none */
    Cell lastItem;    /* of a list or a channel; or NO_CELL */
    Variables variables;
    bool isInQueue;
    Frequent types; /* the heaviest, with their exact words, in descending order */
    uint64_t typeObjects[FREQUENT_SLOTS];
    TypeSet typesSeen;
    CensusRow madeOf[MADE_OF_TYPES]; /* largest first; the unused ones have no name */
    uint64_t threadsHeldKey;         /* the route of the threads in MEASURE_THREADS_HELD */
    Addr costCentreStack;            /* with -prof, the one that allocated the most of it */
    uint64_t costCentreWords;
} Structure;

/* An object, and the index of its structure. */
typedef struct ChargedNode {
    Cell cell;
    uint32_t owner;
    bool isLazy; /* a thunk, or under one */
} ChargedNode;

typedef struct Structures {
    VECTOR(Structure) all; /* largest first */
    Leftovers roots;
    VECTOR(ChargedNode) nodes; /* only if asked for; in the order of charging */
} Structures;

typedef struct StructureOptions {
    bool afterMajorGc;
    size_t workStack;
    bool listsNodes;
    bool keepsSmall; /* for tests: no structure is too small to be kept apart */
} StructureOptions;

/* Marks as graphOpen does, in the same pass. Of threads that are in no crowd, it does not tell
 * which are doomed. After a failure too, the Graph must be closed and the Structures freed. */
bool structuresFind(Structures *structures, Graph *graph, Heap *heap, StructureOptions options,
                    Error *error);
void structuresFree(Structures *structures);

/* The route of all threads that wait in this way. */
uint64_t keyOfThreads(ThreadState state);
/* The route of those that nothing can wake. */
uint64_t keyOfDoomedThreads(void);
