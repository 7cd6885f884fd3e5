/* The one pass that marks a heap and divides it among accounts. Structures.c makes rows of those.
 *
 * Note [Who is charged with shared data]
 * A sample often falls while a thread is at work on the very structure that leaks. Its stack then
 * points into the middle of a list, or at a new version of a Map that shares most of the old one.
 * A dominator tree hands all that to a common ancestor, so its figures jump about from sample to
 * sample. Here, shared data goes to what holds it most plainly and lastingly:
 *
 * 1. Plan.c finds the heads near the roots. Each gets an account.
 * 2. Heads claim the data below them: first those that a variable holds, then those of CAFs, of
 *    stable pointers, and of threads from the oldest, and within a stack from the oldest frame.
 * 3. Then, in the same order, comes what can be reached only through a function, and last what can
 *    be reached only through a thunk. See Note [Deferring].
 *
 * The variables that one field holds inside a container get an account of their own. What is left
 * near the roots is gathered by the kind of root. So is all that a crowd of like roots holds, so
 * that their number can be followed; only two members are planned, to find what the crowd shares.
 *
 * A thread of a crowd is walked once something that can wake it has been reached, or else last, as
 * doomed. Any other thread is taken to be alive: so few are no finding in either case.
 */
#pragma once

#include "diag/structures/Charger.h"
#include "diag/structures/Holder.h"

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

/* What an account is for. */
typedef struct Purpose {
    StructureKind kind;
    Keeper keeper;
    uint32_t origin;    /* of a gathering, the newest; and the next Origin is its heaviest member */
    uint32_t gathering; /* the account of its root's gathering */
    uint32_t step;      /* its head; or NO_STEP */
    uint32_t deferred;  /* if the account has a `container`, its variables */
    /* Of a gathering. */
    uint64_t sort, mostBytes;
    unsigned planned;
} Purpose;

/* A root, or a frame of one, at which steps begin. */
typedef struct StepSource {
    uint32_t origin, gathering;
    uint32_t stack; /* the account of the recursion that the frame is in, or NO_ACCOUNT */
    bool isInCrowd;
    Closure frame;
} StepSource;

typedef struct Division {
    Charger charger;
    Plan plan;
    VECTOR(Purpose) purposes; /* by account */
    VECTOR(Origin) origins;
    VECTOR(StepSource) sources;
} Division;

/* After chargerOpen, and before chargerFinish, which tells of any failure. */
void divideHeap(Division *division);
void divisionFree(Division *division);

void trailTo(const Division *division, uint32_t step, Trail *trail);
