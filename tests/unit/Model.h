/* A random heap, shared and cyclic, with every kind of closure; and beside it a plain list of its
 * objects and their pointers, for naive algorithms to work on.
 *
 * Every word that is not a pointer holds the address of a dead object, so reading one shows. */
#pragma once

#include "Synth.h"

enum { MAX_OBJECTS = 400, NO_OBJECT = -1 };

typedef struct Field {
    uint32_t word;
    int target;
    bool weak; /* the key, value or finalizer of a WEAK */
} Field;

typedef struct Object {
    Addr address;
    Addr pointer; /* what others hold: maybe tagged, or inside a compact region */
    uint64_t words;
    ClosureType type;
    bool isStatic, isThunk, isMutable;
    bool blocked;           /* a TSO that waits on an MVar */
    uint32_t selectorField; /* THUNK_SELECTOR */
    const char *censusName, *retainerName;
    VECTOR(Field) fields; /* by ascending word */
    VECTOR(int) srts;     /* of its code and of its frames */
} Object;

typedef struct ModelRoot {
    RootKind kind;
    int object;
} ModelRoot;

typedef struct Model {
    Synth *synth;
    Layout layout;
    uint64_t seed;
    Object objects[MAX_OBJECTS]; /* object 0 is the synth's `nil` */
    int count;
    VECTOR(ModelRoot) roots; /* threads and weak pointers too */
    Addr decoy;
    Pool pool;
} Model;

/* The seed also picks the version of GHC, the size and density of the graph, and whether it lies in
 * several stretches of megablocks. The Synth is
 * not finished. */
Model *modelOpen(uint64_t seed);
void modelClose(Model *model);
