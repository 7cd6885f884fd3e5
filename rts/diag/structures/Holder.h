/* What holds a structure, in terms that are the same in every sample.
 *
 * Note [Keys]
 * The collector moves objects, so a structure cannot be known again by its address. Nor is it
 * matched with earlier ones by its size, which would let the thing measured choose its own series.
 * It gets a few keys instead, each worked out from one sample alone, and a series is the sum of all
 * that have one key. For the Map in `envUsers :: IORef (State {byName :: Map Text User})`:
 *
 *   type     the closure that has most of its bytes, whatever holds it
 *   family   what its first node is: a constructor of Data.Map
 *   route    that, and the steps to it from its nearest variable or its root: MUT_VAR, State's
 * field owner    that, and the field that holds the variable: Env's `envUsers` rank     its route,
 * and its place by size among those with that route
 *
 * A narrow key keeps a small leak apart from large neighbours. A wide one holds still while data
 * changes hands: when a thread has taken an MVar, or holds a tree in pieces, or a queue moves its
 * entries from one list to the other. Frames, functions, thunks and indirections come and go, so
 * they are no steps of a route. A route ends at the first recursive node or array, since the way
 * through a container changes as it is rebalanced.
 */
#pragma once

#include "diag/graph/Forest.h"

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

/* The longest path from a root to the head of a structure. */
enum { MAX_HEAD_DEPTH = 64 };

/* The nodes from a root down to the head of a structure. */
typedef struct Trail {
    uint32_t nodes[MAX_HEAD_DEPTH + 1];
    size_t count;
    const Closure *frame; /* by which it leaves a stack, or NULL */
} Trail;

Trail trailTo(const Forest *forest, uint32_t head);

/* Sets the keys from KEY_OWNER to KEY_FAMILY. `family` is that of the head. */
Lifetime holderKeys(const Forest *forest, const Tree *tree, const Trail *trail, uint64_t family,
                    uint64_t keys[KEY_LEVELS]);

/* The MVar that a thread seems to have taken the data out of, or 0. */
Addr emptyMVarBeside(const Forest *forest, const Tree *tree, const Trail *trail);

/* Whether a frame of a thread runs on behalf of a thunk. It walks the stack. */
bool isInComputation(const Forest *forest, const Tree *tree, const Closure *frame);
