/* Static closures, numbered densely for the life of a Target, with the references among them.
 *
 * A large program can reach hundreds of thousands, through SRTs, and every sample must follow them
 * all to learn which CAFs are alive. Few of them ever change, so each is decoded only once. */
#pragma once

#include "base/Table.h"
#include "heap/Info.h"

typedef struct Static {
    Addr address;
    const Info *info; /* under which its edges were stored; NULL if they are not */
    uint32_t firstEdge, edgeCount;
    uint64_t lastWalk; /* the caller's, to mark it as seen */
} Static;

/* Zeroed, it is empty. */
typedef struct Statics {
    Table numbers;
    VECTOR(Static) byNumber;
    VECTOR(uint32_t) edges;
    uint64_t walks;
} Statics;

struct Heap;

/* False if memory ran out. */
bool staticsNumber(Statics *statics, Addr address, uint32_t *number);
/* Whether the closure's edges, which this may store, are all that it refers to in this heap. If
 * not, as for a CAF that has been evaluated, the caller must read it. Moves `byNumber` and `edges`.
 */
bool staticsHaveEdges(struct Heap *heap, uint32_t number);
void staticsFree(Statics *statics);
