/* What holds a structure, in terms that are the same in every sample.
 *
 * Note [Keys]
 * The collector moves objects, so a structure cannot be known again by its address. Nor is it
 * matched with earlier ones by its size, which would let the thing measured choose its own series.
 * It gets a few keys instead, each worked out from one sample alone, and a series is the sum of all
 * that have one key. For the Map in `envUsers :: IORef (State {byName :: Map Text User})`:
 *
 * - type: the closure that has most of its bytes, whatever holds it.
 * - family: what its first node is, here a constructor of Data.Map.
 * - route: that, and the steps to it from its nearest variable or its root: MUT_VAR, `byName`.
 * - owner: that, and the field that holds the variable: `envUsers`.
 * - path: that, all the fields above the variable, and the code of a head that is a thunk. Slots of
 *   frames change as a thread runs, but keep their order. So what is still alike is numbered from
 *   the oldest frame, and no two rows of a table share this key.
 *
 * A narrow key keeps a small leak apart from large neighbours. A wide one holds still while data
 * changes hands: when a thread holds a tree in pieces, or a queue moves its entries from one list
 * to the other. Frames, functions, thunks and indirections come and go, so they are no steps of a
 * route. A route ends at the first container, since the way through one changes with its entries.
 */
#pragma once

#include "diag/structures/Plan.h"
#include "heap/Thread.h"

/* From the narrowest to the widest. */
typedef enum KeyLevel {
    KEY_PATH,
    KEY_OWNER,
    KEY_ROUTE,
    KEY_FAMILY,
    KEY_TYPE,
    KEY_HEAP,
    KEY_LEVELS
} KeyLevel;

typedef enum Lifetime {
    LIFETIME_COMPUTATION, /* a frame holds it, or its variable, on behalf of a thunk */
    LIFETIME_THREAD,      /* any other frame holds it */
    LIFETIME_TAKEN,       /* it seems to be the value of an MVar that is taken just now */
    LIFETIME_LASTING,     /* a variable, a CAF or the runtime holds it */
} Lifetime;

/* A root, and for a thread what its stack has. */
typedef struct Origin {
    GraphRoot root;
    Thread thread; /* its `stack` is 0 for any other root */
    uint64_t stackWords, frames, updateFrames;
    const Info *commonestFrame;
    uint64_t likeFrames; /* those of its closure type */
} Origin;

typedef struct TrailStep {
    Cell cell;
    const Info *info;
    uint32_t field; /* of the step before, or of the frame */
    bool isPassing; /* an indirection or the like */
} TrailStep;

/* Beyond MAX_HEAD_DEPTH, there is room for a way into a container. */
enum { MAX_TRAIL = MAX_HEAD_DEPTH + 16 };

/* The nodes from a root down to the head of a structure, but for a thread's TSO and stack. */
typedef struct Trail {
    Origin origin;
    Closure frame; /* by which it leaves a stack; else its `info` is NULL */
    size_t count;
    TrailStep steps[MAX_TRAIL];
} Trail;

/* Thunks are one family, functions another, arrays a third; constructors go by their module. */
uint64_t familyOf(const Info *info);

/* The nearest above the head, or NULL. */
const TrailStep *variableAbove(const Trail *trail);
/* The step before, past boxes and indirections; NULL if that is the root or the frame. */
const TrailStep *holderOfStep(const Trail *trail, const TrailStep *step);

/* Sets the keys from KEY_PATH to KEY_FAMILY. It does not read the heap. */
void holderKeys(const Trail *trail, uint64_t keys[KEY_LEVELS]);

/* The MVar that a thread seems to have taken the data out of, or 0. */
Addr emptyMVarBeside(const Graph *graph, const Trail *trail);
Lifetime lifetimeOfTrail(const Graph *graph, const Trail *trail);
