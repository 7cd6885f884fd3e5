/* The mutable variables through which a program can add to a structure. */
#pragma once

#include "heap/Value.h"

struct Forest;
struct Trail;
struct Tree;

enum { MAX_VARIABLES = 3 };

/* MUT_VARs, MVARs or TVARs. Those of the oldest generation stay put until the next major GC, and a
 * young one until the next GC, which may be long in a program that allocates little. */
typedef struct Variables {
    Addr addresses[MAX_VARIABLES];
    bool isYoung[MAX_VARIABLES];
    unsigned count;
    bool endChannel; /* each points at a channel's last link: its write end, or a reader's end */
} Variables;

/* Of the data that begins at `head`. It needs the Forest whole. */
Variables variablesOf(const struct Forest *forest, const struct Tree *tree, uint32_t head);

/* The variable that a pointer leads to, which may be in its box. */
bool variableAt(Heap *heap, Addr pointer, Closure *variable);
/* The link that follows one of a channel. False if this is the last, which holds no item yet. */
bool nextLink(Heap *heap, const Closure *link, Closure *next);

/* Whether the last TVar on the way to a list seems to be one end of a TQueue or a TBQueue. */
bool isInQueue(const struct Forest *forest, const struct Trail *trail);
