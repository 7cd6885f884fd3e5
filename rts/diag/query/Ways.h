/* Sorts all objects by the way to them: their shortest path, less what differs between like
 * objects.
 *
 * Note [Ways]
 * A million Sessions have a million paths, through different nodes of one HashMap. A way keeps only
 * the steps that a programmer would name: a field of a record, a container as a whole, a variable,
 * and the last of a run of thunks. So they all have one way:
 *
 *     thread 6 -> Store.byUser -> TVar -> HashMap
 *
 * A chain must not give each of its links a way of its own. A constructor that points to its own
 * kind is no step. And when a way ends in the same steps twice, the second round is dropped. That
 * still tells the first link from the others, which is wanted where a record keeps an older version
 * of itself. But if a constructor lies three deep below itself, and most of its objects lie below
 * others, it forms a chain or a tree. waysFinish then drops all between its first step and its
 * last.
 *
 * An object's way depends only on its parent's way and type, the slot, and its own type. So each
 * such step is worked out once, and the search pays two array look-ups for an object.
 */
#pragma once

#include "diag/graph/Graph.h"

typedef enum StepKind {
    STEP_ROOT,
    STEP_RECORD,
    STEP_CONTAINER,
    STEP_VARIABLE,
    STEP_CLOSURE,
    STEP_GAP, /* stands for the middle of a very long way */
} StepKind;

typedef struct Step {
    StepKind kind;
    uint32_t slot; /* of a record, from 1, or 0 for the record itself; of a root, its index */
    const Info *info;
    uint64_t key; /* equal for equal steps */
} Step;

/* A way is its last step and the way before it, which has a lower number. */
typedef struct Way {
    Step step;
    uint32_t before, length;
    uint32_t roots;  /* of a STEP_ROOT: how many like roots it stands for */
    uint32_t period; /* the steps of a round that was seen to come again, or 0 */
    uint32_t plain;  /* the same way without its chains */
} Way;

/* The objects of one info table that have one way. */
typedef struct Cohort {
    const Info *info;
    uint32_t way;                 /* after waysFinish, a plain one */
    uint32_t firstExit, lastSlot; /* its pointer i is left by exit firstExit + min(i, lastSlot) */
    uint64_t objects, words;
    uint32_t uncountedObjects, uncountedWords; /* those of them that a census leaves out */
} Cohort;

/* One pointer of a cohort's objects, or a root. As a rule it always leads to one type. */
typedef struct Exit {
    const Info *lastInfo; /* of the last object that was reached by it, and its cohort */
    uint32_t lastCohort;
    uint32_t from; /* a cohort; for a root, its way */
    bool isRoot;
} Exit;

/* Zeroed, it is empty. */
typedef struct Ways {
    VECTOR(Way) ways;
    VECTOR(Cohort) cohorts;
    VECTOR(Exit) exits;
    Table wayNumbers, cohortNumbers, cohortsByExit;
    uint32_t *rootExits; /* by the index of a root */
    size_t mostExits;    /* beyond these, a new way keeps only its root and its last step */
    bool failed;
} Ways;

/* False if memory ran out. After that too, the Ways must be closed. */
bool waysOpen(Ways *ways, const Graph *graph);
void waysClose(Ways *ways);

/* Sets the exit's lastInfo and lastCohort. False if memory ran out. */
bool waysFollow(Ways *ways, uint32_t exit, const Info *info);

/* Counts an object that was reached by an exit. Gives its cohort, or NULL if memory ran out. */
static inline const Cohort *waysArrive(Ways *ways, uint32_t exit, const Node *node)
{
    if (__builtin_expect(ways->exits.items[exit].lastInfo != node->info, 0) &&
        !waysFollow(ways, exit, node->info))
        return NULL;
    Cohort *cohort = &ways->cohorts.items[ways->exits.items[exit].lastCohort];
    cohort->objects += node->weight > 0;
    cohort->words += node->weight;
    return cohort;
}

/* After the last arrival. False if memory ran out. */
bool waysFinish(Ways *ways);

enum { MAX_WAY_STEPS = 16 };

/* The steps to a cohort's objects, from the root to their own type. Gives their number. */
size_t stepsTo(const Ways *ways, const Cohort *cohort, Step steps[MAX_WAY_STEPS + 1]);
/* How many like roots the first of those stands for. */
uint32_t rootsOf(const Ways *ways, const Cohort *cohort);
