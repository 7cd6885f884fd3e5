/* The first step of dividing a heap: breadth first from each root, through records, closures and
 * variables, to the heads of the structures. It marks nothing, so two roots may both lead to one
 * head; Structures.c then gives it to the one whose Priority comes first.
 *
 * A head is a known container, a wide array, a node whose type comes twice more just below it, the
 * first of several thunks, or whatever lies too far below the last variable.
 */
#pragma once

#include "base/Table.h"
#include "diag/graph/RootSearch.h"

#define NO_STEP UINT32_MAX

/* The longest path from a root to a head. */
enum { MAX_HEAD_DEPTH = 56 };

/* What lies between some data and its keeper. The lower has the better claim. */
typedef enum Tier { TIER_DATA, TIER_FUNCTION, TIER_THUNK, TIERS } Tier;

/* The nearest variable, or else the root. Within a Tier, the lower has the better claim. */
typedef enum Keeper {
    KEEPER_VARIABLE,
    KEEPER_CAF,
    KEEPER_STABLE_POINTER,
    KEEPER_THREAD,
    KEEPER_OTHER,
    KEEPER_NONE, /* what is left over near the roots */
    KEEPERS
} Keeper;

static inline unsigned priorityOf(Tier tier, Keeper keeper)
{
    return tier * KEEPERS + keeper;
}

typedef struct PlanStep {
    Cell cell;
    const Info *info;
    uint32_t parent;
    uint32_t field;  /* among the pointers of its parent, or of its frame */
    uint32_t source; /* the caller's number for its root or frame */
    uint32_t words;
    uint8_t tier, keeper;
    uint8_t depth, sinceVariable;
    bool isHead;
    bool isPassing; /* an indirection or the like, which the next GC removes */
    bool isThunk;
    bool isShared; /* another root leads here too */
} PlanStep;

/* Zeroed but for the first two fields, it is empty. A parent comes before its children. */
typedef struct Plan {
    Graph *graph;
    RootSearch *search;
    VECTOR(PlanStep) steps;
    VECTOR(uint32_t) postponed;
    Table stepAt;
    size_t firstOfRoot; /* the steps before this one are of other roots */
} Plan;

/* Says that the following calls of planFrom are for another root. */
static inline void planBeginRoot(Plan *plan)
{
    plan->firstOfRoot = plan->steps.count;
}

/* Adds the steps below a root or a slot of a frame. It goes through a function only if a frame
 * holds that, as it does the closure of a loop. */
void planFrom(Plan *plan, uint64_t pointer, uint32_t source, uint32_t field, Keeper keeper);
/* Goes on below the other functions, and below thunks. So a variable is known by a path through
 * those only if it has no other. */
void planBelowClosures(Plan *plan);
void planFree(Plan *plan);

/* The step of a variable, or NO_STEP. */
uint32_t planVariableAt(const Plan *plan, Cell cell);

/* A step may be made before a node above it turns out to be a head. It then counts for nothing. */
bool isInsideHead(const Plan *plan, uint32_t step);
