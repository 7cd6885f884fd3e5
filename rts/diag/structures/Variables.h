/* The mutable variables through which a program can add to a structure. */
#pragma once

#include "heap/Value.h"

struct Graph;
struct Structure;

enum { MAX_VARIABLES = 3 };

/* MUT_VARs, MVARs or TVARs. Those of the oldest generation stay put until the next major GC, and a
 * young one until the next GC, which may be long in a program that allocates little. */
typedef struct Variables {
    Addr addresses[MAX_VARIABLES];
    bool isYoung[MAX_VARIABLES];
    unsigned count;
    bool endChannel; /* each points at a channel's last link: its write end, or a reader's end */
} Variables;

/* One that is near the roots, where the ends of channels and queues are looked for. */
typedef struct NearVariable {
    Cell cell;
    Addr holder; /* a closure or a stack; or 0 */
    bool isTVar;
} NearVariable;

typedef VECTOR(NearVariable) NearVariables;

Variables variablesOf(const struct Graph *graph, const struct Structure *structure,
                      const NearVariables *near);

/* The variable that a pointer leads to, which may be in its box. */
bool variableAt(Heap *heap, Addr pointer, Closure *variable);
/* The link that follows one of a channel. False if this is the last, which holds no item yet. */
bool nextLink(Heap *heap, const Closure *link, Closure *next);

/* Whether the last TVar on the way to a list seems to be one end of a TQueue or a TBQueue. */
bool isInQueue(const struct Graph *graph, const struct Structure *structure,
               const NearVariables *near);
