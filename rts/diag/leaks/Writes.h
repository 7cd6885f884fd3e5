/* What passes between a study and whoever can watch the program run: the study names suspects, and
 * gets back sightings of the code that writes to them. See docs/sampling.md. */
#pragma once

#include "diag/Results.h"
#include "diag/structures/Variables.h"

enum { MAX_SUSPECTS = 8, MAX_CODES = 24, MAX_BUILT = 16 };

typedef enum SuspectKind {
    SUSPECT_VARIABLES,
    /* For the others, the call that makes one is watched. */
    SUSPECT_WEAK_POINTERS,
    SUSPECT_STABLE_POINTERS,
    SUSPECT_THREADS,
    SUSPECT_MALLOC,
    SUSPECT_KINDS
} SuspectKind;

typedef struct Maker {
    Addr entry;             /* 0 if there is no such symbol */
    unsigned sizeArguments; /* a bit for each argument that is a factor of the bytes asked for */
} Maker;

typedef struct Suspect {
    uint32_t id; /* the same for one structure throughout a run */
    SuspectKind kind;
    Variables variables;
    Maker makers[2];
    bool risesSteadily; /* in each of the last few samples */
} Suspect;

typedef struct Suspects {
    Suspect items[MAX_SUSPECTS];
    size_t count;
    uint64_t collections, majorCollections; /* the variables move when these change */
} Suspects;

typedef enum WriteEffect {
    WRITE_UNKNOWN,
    WRITE_ADDS,
    WRITE_TRIMS,
    WRITE_REPLACES, /* with as much as was there */
    WRITE_UNDONE,   /* what a call made has gone again */
    WRITE_EFFECTS
} WriteEffect;

/* The code that a thread was in, innermost first. */
typedef struct CallStack {
    Addr instruction;      /* that writes, or calls a C function; or 0 */
    Addr codes[MAX_CODES]; /* info pointers: of its frames, and of the action of a transaction */
    unsigned count;
    Addr transaction; /* that action's, or 0 */
} CallStack;

typedef struct Sighting {
    uint32_t suspect;
    WriteEffect effect;
    Container through; /* the kind of variable, or CONTAINER_CHANNEL; else CONTAINER_NONE */
    CallStack stack;
    Addr built[MAX_BUILT]; /* see listBuilt */
    bool isVague;          /* only the first read or the commit of a transaction was seen */
    uint64_t made;  /* a thread's id, a stable pointer, an address, or a finalizer's info pointer */
    uint64_t bytes; /* asked of malloc */
    const char *path; /* with `line`, from stgrun, which knows the position itself; else NULL */
    unsigned line;
} Sighting;

typedef VECTOR(Sighting) Sightings;

/* Compares the values of a variable before and after a write, in a bounded number of steps. The
 * Heap is one with no megablocks. */
WriteEffect effectOfWrite(Heap *heap, Addr before, Addr after);

/* Adds the info pointers of the objects that only the new value has, outermost first. The list ends
 * at its first zero. */
void listBuilt(Heap *heap, Addr before, Addr after, Addr built[MAX_BUILT]);

/* Adds the frames that parse from here on. */
void callStackAdd(CallStack *stack, Heap *heap, Frames frames);
