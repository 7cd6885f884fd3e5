#include "diag/structures/Plan.h"

#include "diag/structures/Libraries.h"

enum {
    WIDE_ARRAY_WORDS = 18,
    WIDE_WORDS = 256, /* of any other closure */
    MAX_SINCE_VARIABLE = 10,
    ANCESTORS_COMPARED = 8,
    MIXED_THUNKS = 4, /* of any code, among those, make a chain */
    STEPS_PER_SEARCH = 512,
    MAX_STEPS = 1 << 15,
    MAX_STEPS_WITH_CAFS = MAX_STEPS / 2, /* a large program has thousands of constants */
};

bool isInsideHead(const Plan *plan, uint32_t step)
{
    while ((step = plan->steps.items[step].parent) != NO_STEP)
        if (plan->steps.items[step].isHead)
            return true;
    return false;
}

static bool isKnownHead(const Graph *graph, const Closure *node)
{
    Known known = node->info->known;
    Container container = containerOfKnown(known);
    Closure tail;
    if (known == KNOWN_CONS)
        return graphValue(graph, node->words[node->info->firstPointer + 1], &tail) != NO_CELL &&
               tail.info->known == KNOWN_CONS;
    return known == KNOWN_CHAN_ITEM || known == KNOWN_TCHAN_ITEM || knownIsSlice(known) ||
           container == CONTAINER_LIST ||
           (container >= CONTAINER_MAP && container <= CONTAINER_ARRAY);
}

static bool isWrapper(const PlanStep *step)
{
    return step->isPassing || step->info->traits & IS_CELL || step->info->known == KNOWN_BOX;
}

/* The ancestor at which the repetition that a new step shows begins, or NO_STEP. */
static uint32_t startOfRepetition(const Plan *plan, const PlanStep *step)
{
    const PlanStep *steps = plan->steps.items;
    unsigned compared = 0, alike = 1, thunks = step->isThunk;
    uint32_t start = NO_STEP;
    for (uint32_t at = isWrapper(step) ? NO_STEP : step->parent;
         at != NO_STEP && compared < ANCESTORS_COMPARED; at = steps[at].parent) {
        thunks = steps[at].info->traits & IS_CELL ? 0 : thunks;
        if (isWrapper(&steps[at]))
            continue;
        compared++;
        if ((steps[at].info->identity == step->info->identity && ++alike >= 3) |
            (thunks > 0 && steps[at].isThunk && ++thunks >= MIXED_THUNKS))
            start = at;
    }
    for (uint32_t at = start; at != NO_STEP && (steps[at].isThunk || steps[at].isPassing);
         at = steps[at].parent)
        start = steps[at].isThunk ? at : start;
    return start;
}

/* A hash table or the like keeps its keys and its values in arrays of one size. */
static bool isSecondColumn(const Plan *plan, const PlanStep *step)
{
    const PlanStep *steps = plan->steps.items;
    if (!(step->info->traits & IS_ARRAY) || step->words < WIDE_WORDS || step->parent == NO_STEP ||
        !(steps[step->parent].info->traits & IS_CONSTRUCTOR))
        return false;
    for (size_t at = plan->steps.count; at-- > 0 && steps[at].parent == step->parent;)
        if (steps[at].info->traits & IS_ARRAY && steps[at].words == step->words)
            return true;
    return false;
}

/* A variable has one step. Anything else has one for each priority by which it is reached. */
static bool isNew(Plan *plan, const PlanStep *step)
{
    unsigned priority = step->info->traits & IS_CELL ? 0 : priorityOf(step->tier, step->keeper);
    uint64_t key = step->cell * TIERS * KEEPERS + priority;
    const uint32_t *known = tableFind(&plan->stepAt, key);
    if (known && !isInsideHead(plan, *known)) {
        plan->steps.items[*known].isShared |= *known < plan->firstOfRoot;
        return false;
    }
    plan->search->failed |= !tablePut(&plan->stepAt, key, plan->steps.count);
    return !plan->search->failed;
}

/* `step` comes with its place and what it inherits. Threads and small leaves get no step. */
static void addStep(Plan *plan, PlanStep step, uint64_t pointer)
{
    Graph *graph = plan->graph;
    Closure node;
    if (plan->search->failed)
        return;
    Pointee pointee = graphResolve(graph, pointer, &step.cell);
    if (pointee == POINTS_OUTSIDE)
        rootSearchMeetStatic(plan->search, untagged(pointer));
    if (pointee != POINTS_INTO_HEAP || bitIsSet(graph->marks, step.cell) ||
        !closureInCell(graph->heap, heapAddressOf(graph->heap, step.cell), step.cell, &node))
        return;
    const Info *info = step.info = node.info;
    bool isLeaf = info->type == CT_ARR_WORDS || (info->words != 0 && info->pointers == 0);
    if (info->type == CT_TSO || info->type == CT_STACK || (isLeaf && node.size < WIDE_WORDS))
        return;
    step.words = node.size < UINT32_MAX ? node.size : UINT32_MAX;
    step.isThunk = graphIsThunk(graph, &node);
    step.isPassing = !step.isThunk && info->traits & (IS_INDIRECTION | IS_THUNK);
    step.depth++;
    step.sinceVariable += !isWrapper(&step);
    if (info->traits & IS_CELL) {
        step.tier = TIER_DATA;
        step.keeper = KEEPER_VARIABLE;
        step.sinceVariable = 0;
    } else if (step.isThunk) {
        step.tier = TIER_THUNK;
    } else if ((info->traits & IS_FUNCTION || info->type == CT_PAP) &&
               step.keeper != KEEPER_THREAD && step.tier == TIER_DATA) {
        step.tier = TIER_FUNCTION;
    }
    step.isHead = isKnownHead(graph, &node) || step.depth >= MAX_HEAD_DEPTH ||
                  node.size >= (info->traits & IS_ARRAY ? WIDE_ARRAY_WORDS : WIDE_WORDS) ||
                  step.sinceVariable >= MAX_SINCE_VARIABLE;
    uint32_t head = isSecondColumn(plan, &step) ? step.parent : startOfRepetition(plan, &step);
    if (head != NO_STEP)
        plan->steps.items[head].isHead = true;
    else if (rootSearchMeetInfo(plan->search, info) && isNew(plan, &step))
        plan->search->failed |= !VECTOR_PUSH(plan->steps, step);
}

typedef struct Expansion {
    Plan *plan;
    PlanStep child;
} Expansion;

static void addChildren(void *context, const uint64_t *fields, uint64_t count)
{
    Expansion *expansion = context;
    for (uint64_t i = 0; i < count && i < WIDE_WORDS; i++, expansion->child.field++)
        addStep(expansion->plan, expansion->child, fields[i]);
}

static void expand(Plan *plan, uint32_t at)
{
    Expansion expansion = {plan, plan->steps.items[at]};
    Closure node = graphNode(plan->graph, expansion.child.cell);
    expansion.child.parent = at;
    expansion.child.field = 0;
    expansion.child.isShared = false;
    graphFields(plan->graph, &node, addChildren, NULL, &expansion);
}

/* When the steps run out, those that are left become heads. */
static void expandFrom(Plan *plan, size_t first, size_t most, bool postpones)
{
    for (size_t at = first; at < plan->steps.count; at++) {
        PlanStep *step = &plan->steps.items[at];
        if (step->isHead || isInsideHead(plan, at))
            continue;
        if (plan->steps.count >= most || plan->steps.count - first >= STEPS_PER_SEARCH)
            step->isHead = !isWrapper(step) || plan->steps.count >= most;
        if (!step->isHead && postpones && step->tier != TIER_DATA)
            plan->search->failed |= !VECTOR_PUSH(plan->postponed, at);
        else if (!step->isHead)
            expand(plan, at);
    }
}

void planFrom(Plan *plan, uint64_t pointer, uint32_t source, uint32_t field, Keeper keeper)
{
    size_t first = plan->steps.count;
    if (first >= MAX_STEPS && keeper != KEEPER_CAF)
        return;
    addStep(plan, (PlanStep){.parent = NO_STEP, .field = field, .source = source, .keeper = keeper},
            pointer);
    expandFrom(plan, first, keeper == KEEPER_CAF ? MAX_STEPS_WITH_CAFS : MAX_STEPS, true);
}

void planBelowClosures(Plan *plan)
{
    plan->firstOfRoot = 0;
    for (size_t i = 0; i < plan->postponed.count; i++) {
        uint32_t at = plan->postponed.items[i];
        size_t first = plan->steps.count;
        plan->steps.items[at].isHead |= first >= MAX_STEPS;
        if (plan->steps.items[at].isHead || isInsideHead(plan, at))
            continue;
        expand(plan, at);
        expandFrom(plan, first, MAX_STEPS, false);
    }
    plan->postponed.count = 0;
}

uint32_t planVariableAt(const Plan *plan, Cell cell)
{
    const uint32_t *known = tableFind(&plan->stepAt, cell * TIERS * KEEPERS);
    return known && !isInsideHead(plan, *known) ? *known : NO_STEP;
}

void planFree(Plan *plan)
{
    free(plan->steps.items);
    free(plan->postponed.items);
    tableFree(&plan->stepAt);
}
