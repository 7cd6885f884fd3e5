/* Sorts all objects by their shortest paths, less what differs between like objects.
 *
 * Note [Folded paths]
 * A million Sessions have a million paths, through different nodes of one HashMap. A folded path
 * keeps only the steps that a programmer would name: a field of a record, a container as a whole, a
 * variable, and the last of a run of thunks. So those Sessions all have one:
 *
 *     thread 6 -> Store.byUser -> TVar -> HashMap
 *
 * A chain must not give each of its links a path of its own. A constructor that points to its own
 * kind is no step. When a path ends in the same steps three times, the third round is dropped. That
 * still tells the first two links from the others, which is wanted where a record keeps an older
 * version of itself, or one object leads to a whole table of its kind. But if most objects of a
 * constructor lie below two others or more, they form a chain or a tree. All between its first step
 * and its last is then dropped.
 *
 * An object's folded path depends only on its parent's path and type, the slot, and its own type.
 * So each such step is worked out once, and the search pays two array look-ups for an object.
 */
#pragma once

#include "diag/graph/Graph.h"

typedef enum StepKind {
    STEP_ROOT,
    STEP_RECORD,
    STEP_CONTAINER,
    STEP_VARIABLE,
    STEP_CLOSURE,
    STEP_GAP, /* stands for the middle of a very long path */
} StepKind;

typedef struct Step {
    StepKind kind;
    uint32_t slot; /* of a record, from 1, or 0 for the record itself; of a root, its index */
    const Info *info;
    uint64_t key; /* equal for equal steps */
} Step;

/* A path is its last step and the path before it, which has a lower number. */
typedef struct FoldedPath {
    Step step;
    uint32_t before, length;
    uint32_t roots; /* of a STEP_ROOT: how many like roots it stands for */
    uint32_t plain; /* the same path without its chains */
} FoldedPath;

/* The objects of one info table that have one path. */
typedef struct Cohort {
    const Info *info;
    uint32_t path;                /* after foldedFinish, a plain one */
    uint32_t firstExit, lastSlot; /* its pointer i is left by exit firstExit + min(i, lastSlot) */
    uint64_t objects, words;
    uint32_t uncountedObjects, uncountedWords; /* those of them that a census leaves out */
} Cohort;

/* One pointer of a cohort's objects, or a root. As a rule it always leads to one type. */
typedef struct Exit {
    const Info *lastInfo; /* of the last object that was reached by it, and its cohort */
    uint32_t lastCohort;
    uint32_t from; /* a cohort; for a root, its path */
    bool isRoot;
    bool lastIsAlike; /* that object has the constructor or the code of the one before it */
} Exit;

/* Zeroed, it is empty. */
typedef struct FoldedPaths {
    VECTOR(FoldedPath) paths;
    VECTOR(Cohort) cohorts;
    VECTOR(Exit) exits;
    Table pathNumbers, cohortNumbers, cohortsByExit;
    uint32_t *rootExits; /* by the index of a root */
    size_t mostExits;    /* beyond these, a new path keeps only its root and its last step */
    bool failed;
} FoldedPaths;

/* False if memory ran out. After that too, the FoldedPaths must be closed. */
bool foldedOpen(FoldedPaths *folded, const Graph *graph);
void foldedClose(FoldedPaths *folded);

/* Sets the exit's lastInfo and lastCohort. False if memory ran out. */
bool foldedFollow(FoldedPaths *folded, uint32_t exit, const Info *info);

/* Counts an object that was reached by an exit. Gives its cohort, or NULL if memory ran out. */
static inline const Cohort *foldedArrive(FoldedPaths *folded, uint32_t exit, const Node *node)
{
    if (__builtin_expect(folded->exits.items[exit].lastInfo != node->info, 0) &&
        !foldedFollow(folded, exit, node->info))
        return NULL;
    Cohort *cohort = &folded->cohorts.items[folded->exits.items[exit].lastCohort];
    cohort->objects += node->weight > 0;
    cohort->words += node->weight;
    return cohort;
}

/* After the last arrival. False if memory ran out. */
bool foldedFinish(FoldedPaths *folded);

enum { MAX_FOLDED_STEPS = 16 };

/* The steps to a cohort's objects, from the root to their own type. Gives their number. */
size_t stepsTo(const FoldedPaths *folded, const Cohort *cohort, Step steps[MAX_FOLDED_STEPS + 1]);
/* How many like roots the first of those stands for. */
uint32_t rootsOf(const FoldedPaths *folded, const Cohort *cohort);
