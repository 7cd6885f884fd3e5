#include "diag/structures/Division.h"

#include "base/CycleCheck.h"
#include "diag/graph/Frequent.h"

enum {
    CROWD = 16, /* like roots */
    PLANNED_OF_CROWD = 2,
    FRAMES_COMPARED = 6, /* threads are alike if they wait in one way, under these frames */
    DEEP_FRAMES = 256,
    YOUNG_FRAMES = 32, /* of a deep stack, these are planned beside the oldest */
    RECURRENCES = 8,   /* of a frame among either, that make it part of a recursion */
    CROWD_PRIORITY = TIERS * KEEPERS,
};

typedef enum TaskKind {
    TASK_STEP,
    TASK_FIELDS, /* of a step that is no head */
    TASK_ROOT,
    TASK_MEMBER, /* a root in a crowd */
    TASK_STACK,
    TASK_DEFERRED
} TaskKind;

typedef struct Task {
    TaskKind kind;
    uint32_t index, account;
} Task;

typedef struct TaskQueue {
    VECTOR(Task) tasks;
    size_t next;
} TaskQueue;

typedef struct Divider {
    Division *division;
    Charger *charger;
    Graph *graph;
    TaskQueue queues[CROWD_PRIORITY + 1];
    Table gatherings, accountOfVariables;
    size_t rootsTaken, stepsTaken;
    VECTOR(uint32_t) waiting; /* the roots that are threads set apart */
    struct {
        Origin origin;
        uint32_t account;
        uint64_t bytesBefore;
    } member; /* of a crowd, which is being charged */
} Divider;

#define ADD(divider, vector, ...)                                                                  \
    (!((divider)->charger->search.failed |= !VECTOR_PUSH(vector, __VA_ARGS__)))

static bool hasFailed(const Divider *divider)
{
    return divider->charger->search.failed;
}

static void enqueue(Divider *divider, unsigned priority, Task task)
{
    (void)ADD(divider, divider->queues[priority].tasks, task);
}

static uint64_t *measuresOf(Divider *divider, uint32_t account)
{
    return divider->charger->accounts.items[account].measures.of;
}

static uint32_t addAccount(Divider *divider, Account account, Purpose purpose)
{
    return ADD(divider, divider->division->purposes, purpose)
               ? chargerAddAccount(divider->charger, account)
               : NO_ACCOUNT;
}

/* NO_ACCOUNT after a failure. The newest root speaks for a gathering. */
static uint32_t joinGathering(Divider *divider, const Origin *origin)
{
    Division *division = divider->division;
    const GraphRoot *root = &origin->root;
    StructureKind kind = root->kind == ROOT_WEAK ? STRUCTURE_WEAK_POINTERS : STRUCTURE_OTHER;
    uint64_t sort = root->kind;
    Closure value;
    bool hasValue = root->cell != NO_CELL &&
                    graphValue(divider->graph, heapAddressOf(divider->graph->heap, root->cell),
                               &value) != NO_CELL;
    if (root->kind == ROOT_THREAD && !root->doomed) {
        kind = STRUCTURE_THREADS;
        sort = origin->thread.state;
    } else if (root->kind == ROOT_STABLE_POINTER) {
        kind = STRUCTURE_STABLE_POINTERS;
        sort = hasValue ? familyOf(value.info) : 0;
    }
    const uint32_t *known = tableFind(&divider->gatherings, hashMix(kind, sort));
    uint32_t account = known ? *known : division->purposes.count;
    Purpose purpose = {kind, KEEPER_NONE, division->origins.count, account, NO_STEP, .sort = sort};
    if (!known && ADD(divider, division->origins, *origin) &&
        ADD(divider, division->origins, (Origin){.root.cell = NO_CELL}) &&
        addAccount(divider, (Account){.container = NO_ACCOUNT}, purpose) != NO_ACCOUNT)
        divider->charger->search.failed |=
            !tablePut(&divider->gatherings, hashMix(kind, sort), account);
    if (hasFailed(divider))
        return NO_ACCOUNT;
    Origin *newest = &division->origins.items[division->purposes.items[account].origin];
    if (root->kind == ROOT_WEAK ? hasValue && value.info->type == CT_WEAK
                                : origin->thread.id >= newest->thread.id)
        *newest = *origin;
    measuresOf(divider, account)[MEASURE_ROOTS]++;
    return account;
}

static Origin originOf(const Graph *graph, uint32_t root)
{
    Origin origin = {.root = graph->roots.items[root]};
    Closure tso =
        origin.root.kind == ROOT_THREAD ? graphNode(graph, origin.root.cell) : (Closure){0};
    if (tso.info && tso.info->type == CT_TSO)
        origin.thread = threadOf(graph->heap, &tso);
    return origin;
}

/* The frames of a stack that are worth planning. */
typedef struct KeptFrames {
    Closure youngest[YOUNG_FRAMES];
    Closure oldest[DEEP_FRAMES]; /* by their number from the youngest, in a ring */
} KeptFrames;

static void countFrames(Heap *heap, Origin *origin, KeptFrames *kept)
{
    uint64_t byType[CT_COUNT] = {0};
    Frequent frequent = {0};
    CycleCheck lap = {0};
    Closure chunk, frame;
    Frames frames;
    for (Addr at = origin->thread.stack;
         at && !hasCycled(&lap, at) && closureAt(heap, at, &chunk) &&
         chunk.info->type == CT_STACK && framesOf(heap, &chunk, &frames);) {
        origin->stackWords += chunk.size;
        for (at = 0; nextFrame(heap, &frames, &frame) && !(at = olderChunk(&frame));) {
            if (kept && origin->frames < YOUNG_FRAMES)
                kept->youngest[origin->frames] = frame;
            if (kept)
                kept->oldest[origin->frames % DEEP_FRAMES] = frame;
            origin->frames++;
            byType[frame.info->type]++;
            if (frame.info->type != CT_UPDATE_FRAME)
                frequentAdd(&frequent, frame.info, 1);
        }
    }
    origin->updateFrames = byType[CT_UPDATE_FRAME];
    origin->commonestFrame = frequentBest(&frequent, 0);
    origin->likeFrames = origin->commonestFrame ? byType[origin->commonestFrame->type] : 0;
}

static void addFrames(Divider *divider, uint32_t account, const Origin *origin)
{
    measuresOf(divider, account)[MEASURE_FRAMES] += origin->frames;
    measuresOf(divider, account)[MEASURE_STACK_BYTES] += origin->stackWords * WORD_BYTES;
}

typedef struct Slots {
    Division *division;
    uint32_t next;
} Slots;

static void planSlots(void *context, const uint64_t *fields, uint64_t count)
{
    Slots *slots = context;
    for (uint64_t i = 0; i < count; i++)
        planFrom(&slots->division->plan, fields[i], slots->division->sources.count - 1,
                 slots->next++, KEEPER_THREAD);
}

static void planFrame(Divider *divider, StepSource source, const Closure *frame)
{
    Division *division = divider->division;
    size_t before = division->plan.steps.count;
    source.frame = *frame;
    if (!ADD(divider, division->sources, source))
        return;
    framePointers(divider->graph->heap, frame, planSlots, &(Slots){division, 0});
    division->sources.count -= division->plan.steps.count == before;
}

static bool recurs(const Origin *origin, const KeptFrames *kept, const Closure *frame)
{
    unsigned amongOldest = 0, amongYoungest = 0;
    for (size_t i = 0; i < DEEP_FRAMES; i++)
        amongOldest += kept->oldest[i].info == frame->info;
    for (size_t i = 0; i < YOUNG_FRAMES; i++)
        amongYoungest += kept->youngest[i].info == frame->info;
    return frame->info == origin->commonestFrame || amongOldest >= RECURRENCES ||
           amongYoungest >= RECURRENCES;
}

/* What the frames of a recursion hold is a part of the stack. */
static void planThread(Divider *divider, uint32_t root, bool isInCrowd)
{
    Division *division = divider->division;
    Origin origin = originOf(divider->graph, root);
    KeptFrames kept;
    countFrames(divider->graph->heap, &origin, &kept);
    uint32_t gathering = joinGathering(divider, &origin), stack = NO_ACCOUNT;
    StepSource source = {division->origins.count, gathering, NO_ACCOUNT, .isInCrowd = isInCrowd};
    if (!ADD(divider, division->origins, origin))
        return;
    if (origin.frames >= DEEP_FRAMES && !isInCrowd)
        stack = addAccount(
            divider, (Account){.container = NO_ACCOUNT},
            (Purpose){STRUCTURE_STACK, KEEPER_THREAD, source.origin, gathering, .step = NO_STEP});
    if (hasFailed(divider))
        return;
    addFrames(divider, stack == NO_ACCOUNT ? gathering : stack, &origin);
    planBeginRoot(&division->plan);
    for (uint64_t at = origin.frames; at-- > 0;) {
        bool isOld = origin.frames - at <= DEEP_FRAMES;
        at = isOld || at < YOUNG_FRAMES ? at : YOUNG_FRAMES - 1;
        const Closure *frame = isOld ? &kept.oldest[at % DEEP_FRAMES] : &kept.youngest[at];
        source.stack = stack != NO_ACCOUNT && recurs(&origin, &kept, frame) ? stack : NO_ACCOUNT;
        planFrame(divider, source, frame);
    }
    chargeAlone(divider->charger, gathering, origin.root.cell, false);
    if (stack != NO_ACCOUNT)
        enqueue(divider, priorityOf(TIER_DATA, KEEPER_OTHER), (Task){TASK_STACK, root, stack});
    enqueue(divider, priorityOf(TIER_DATA, KEEPER_NONE), (Task){TASK_ROOT, root, gathering});
}

typedef struct Likeness {
    uint64_t id, key;
    uint32_t root;
} Likeness;

/* It also meets the code of the youngest frames, so that most CAFs are known from the start. */
static Likeness likenessOf(Divider *divider, uint32_t root)
{
    Heap *heap = divider->graph->heap;
    Thread thread = originOf(divider->graph, root).thread;
    Likeness likeness = {thread.id, thread.state, root};
    Closure stack, frame;
    Frames frames;
    if (!closureAt(heap, thread.stack, &stack) || !framesOf(heap, &stack, &frames))
        return likeness;
    for (int i = 0; i < YOUNG_FRAMES && olderFrame(heap, &frames, &frame); i++) {
        likeness.key =
            i < FRAMES_COMPARED ? hashMix(likeness.key, frame.info->address) : likeness.key;
        if (frame.info->srt)
            rootSearchMeetStatic(&divider->charger->search, frame.info->srt);
    }
    return likeness;
}

static int oldestFirst(const void *left, const void *right)
{
    const Likeness *a = left, *b = right;
    return a->id != b->id ? COMPARE(a->id, b->id) : COMPARE(a->root, b->root);
}

/* Adds one, and returns the new count. */
static uint32_t countIn(Divider *divider, Table *counts, uint64_t key)
{
    const uint32_t *known = tableFind(counts, key);
    uint32_t count = known ? *known + 1 : 1;
    divider->charger->search.failed |= !tablePut(counts, key, count);
    return count;
}

static void setApart(Divider *divider, uint32_t root)
{
    Graph *graph = divider->graph;
    Cell cell = graph->roots.items[root].cell;
    chargerSetThreadApart(divider->charger, cell, root);
    if (needsWaking(graph->heap, heapAddressOf(graph->heap, cell)))
        (void)ADD(divider, divider->waiting, root);
    else
        enqueue(divider, CROWD_PRIORITY, (Task){TASK_MEMBER, root, NO_ACCOUNT});
}

static void planRoot(Divider *divider, uint32_t root, uint32_t gathering)
{
    static const Keeper KEEPER_OF[] = {
        [ROOT_THREAD] = KEEPER_THREAD, [ROOT_STABLE_POINTER] = KEEPER_STABLE_POINTER,
        [ROOT_CAF] = KEEPER_CAF,       [ROOT_WEAK] = KEEPER_OTHER,
        [ROOT_RUNTIME] = KEEPER_OTHER, [ROOT_REGISTER] = KEEPER_OTHER};
    Division *division = divider->division;
    Origin origin = originOf(divider->graph, root);
    bool isInCrowd =
        origin.root.kind != ROOT_CAF && measuresOf(divider, gathering)[MEASURE_ROOTS] >= CROWD;
    if (origin.root.cell == NO_CELL)
        return;
    if (isInCrowd && division->purposes.items[gathering].planned++ >= PLANNED_OF_CROWD) {
        enqueue(divider, CROWD_PRIORITY, (Task){TASK_ROOT, root, gathering});
        return;
    }
    StepSource source = {division->origins.count, gathering, NO_ACCOUNT, .isInCrowd = isInCrowd};
    if (!ADD(divider, division->origins, origin) || !ADD(divider, division->sources, source))
        return;
    planBeginRoot(&division->plan);
    planFrom(&division->plan, heapAddressOf(divider->graph->heap, origin.root.cell),
             division->sources.count - 1, 0, KEEPER_OF[origin.root.kind]);
    enqueue(divider, priorityOf(TIER_DATA, KEEPER_NONE), (Task){TASK_ROOT, root, gathering});
}

/* Those of a range that are CAFs, or those that are neither CAFs nor threads. */
static void planRoots(Divider *divider, size_t first, size_t end, bool cafs)
{
    VECTOR(uint32_t) gatherings = {0};
    for (size_t i = first; i < end && !hasFailed(divider); i++) {
        Origin origin = originOf(divider->graph, i);
        bool isChosen = cafs ? origin.root.kind == ROOT_CAF
                             : origin.root.kind != ROOT_CAF && origin.root.kind != ROOT_THREAD;
        (void)ADD(divider, gatherings, isChosen ? joinGathering(divider, &origin) : NO_ACCOUNT);
    }
    for (size_t i = 0; i < gatherings.count && !hasFailed(divider); i++)
        if (gatherings.items[i] != NO_ACCOUNT)
            planRoot(divider, first + i, gatherings.items[i]);
    free(gatherings.items);
}

/* A variable is known by the first root that leads to it: a CAF, then a thread that is in no crowd.
 */
static void planFirstRoots(Divider *divider)
{
    Graph *graph = divider->graph;
    RootSearch *search = &divider->charger->search;
    VECTOR(Likeness) threads = {0};
    Table alike = {0}, planned = {0};
    for (size_t i = 0; i < graph->heap->roots.count && !hasFailed(divider); i++) {
        size_t root = graph->roots.count;
        if (graph->heap->roots.items[i].kind == ROOT_THREAD)
            rootSearchAdd(search, (GraphRoot){.kind = ROOT_THREAD},
                          graph->heap->roots.items[i].closure);
        if (graph->roots.count > root && ADD(divider, threads, likenessOf(divider, root)))
            countIn(divider, &alike, threads.items[threads.count - 1].key);
    }
    sortArray(threads.items, threads.count, sizeof(Likeness), oldestFirst);
    rootSearchAddCafs(search);
    divider->rootsTaken = graph->roots.count;
    planRoots(divider, 0, divider->rootsTaken, true);
    for (int crowds = 0; crowds <= 1; crowds++) {
        for (size_t i = 0; i < threads.count && !hasFailed(divider); i++) {
            Likeness thread = threads.items[i];
            if ((*tableFind(&alike, thread.key) >= CROWD) != crowds)
                continue;
            if (!crowds || countIn(divider, &planned, thread.key) <= PLANNED_OF_CROWD)
                planThread(divider, thread.root, crowds);
            else
                setApart(divider, thread.root);
        }
    }
    planRoots(divider, 0, divider->rootsTaken, false);
    free(threads.items);
    tableFree(&alike);
    tableFree(&planned);
}

static void chargeStepAlone(Divider *divider, uint32_t at)
{
    const PlanStep *step = &divider->division->plan.steps.items[at];
    uint32_t gathering = divider->division->sources.items[step->source].gathering;
    if (chargeAlone(divider->charger, gathering, step->cell, step->tier == TIER_THUNK))
        enqueue(divider, priorityOf(step->tier, KEEPER_NONE), (Task){TASK_FIELDS, at, gathering});
}

/* The way to each variable is marked at once. Otherwise the first table with an entry that mentions
 * the program's environment would be charged with everything. */
static void enqueueSteps(Divider *divider)
{
    const Plan *plan = &divider->division->plan;
    planBelowClosures(&divider->division->plan);
    for (; divider->stepsTaken < plan->steps.count && !hasFailed(divider); divider->stepsTaken++) {
        const PlanStep *step = &plan->steps.items[divider->stepsTaken];
        if (isInsideHead(plan, divider->stepsTaken))
            continue;
        enqueue(divider, priorityOf(step->tier, step->keeper),
                (Task){TASK_STEP, divider->stepsTaken, NO_ACCOUNT});
        if (step->info->traits & IS_CELL && !step->isHead)
            for (uint32_t at = divider->stepsTaken; at != NO_STEP;
                 at = plan->steps.items[at].parent)
                if (plan->steps.items[at].tier == TIER_DATA)
                    chargeStepAlone(divider, at);
    }
}

/* NO_ACCOUNT if the head is to have one of its own. */
static uint32_t accountSharedBy(const Division *division, uint32_t head)
{
    const PlanStep *steps = division->plan.steps.items;
    const StepSource *source = &division->sources.items[steps[head].source];
    for (uint32_t at = head; at != NO_STEP; at = steps[at].parent)
        if (source->isInCrowd ? steps[at].isShared : steps[at].info->traits & IS_CELL)
            return NO_ACCOUNT;
    return source->isInCrowd ? source->gathering : source->stack;
}

static void chargeStep(Divider *divider, uint32_t at)
{
    Division *division = divider->division;
    const PlanStep *steps = division->plan.steps.items, *step = &steps[at], *below = step;
    const StepSource *source = &division->sources.items[step->source];
    if (bitIsSet(divider->graph->marks, step->cell))
        return;
    if (!step->isHead) {
        chargeStepAlone(divider, at);
        return;
    }
    uint32_t account = accountSharedBy(division, at);
    if (account == NO_ACCOUNT)
        account = addAccount(
            divider,
            (Account){.container = NO_ACCOUNT,
                      .defersVariables = true,
                      .isLazy = step->tier == TIER_THUNK},
            (Purpose){STRUCTURE_DATA, step->keeper, source->origin, source->gathering, .step = at});
    while (below->parent != NO_STEP && steps[below->parent].isPassing)
        below = &steps[below->parent];
    Via via = below->parent == NO_STEP
                  ? (Via){.cell = NO_CELL}
                  : (Via){steps[below->parent].cell, steps[below->parent].info, below->field};
    if (account != NO_ACCOUNT)
        chargeHead(divider->charger, account, via, step->cell);
}

static void chargeList(Divider *divider, uint32_t list)
{
    const Deferred *deferred = &divider->charger->deferred.items[list];
    uint32_t account = deferred->account;
    const uint32_t *known = tableFind(&divider->accountOfVariables, list);
    if (deferred->deferral == DEFER_VARIABLES && !known) {
        Purpose purpose = divider->division->purposes.items[account];
        purpose.keeper = KEEPER_VARIABLE;
        purpose.deferred = list;
        account = addAccount(divider, (Account){.container = account}, purpose);
        divider->charger->search.failed |= !tablePut(&divider->accountOfVariables, list, account);
    } else if (known) {
        account = *known;
    }
    if (!hasFailed(divider))
        chargeDeferred(divider->charger, account, list);
}

/* Its thunks are charged after it, so a member's weight is known only when the next one begins. */
static void weighMember(Divider *divider)
{
    if (divider->member.account == NO_ACCOUNT)
        return;
    Purpose *gathering = &divider->division->purposes.items[divider->member.account];
    uint64_t bytes =
        measuresOf(divider, divider->member.account)[MEASURE_BYTES] - divider->member.bytesBefore;
    if (bytes >= gathering->mostBytes) {
        gathering->mostBytes = bytes;
        divider->division->origins.items[gathering->origin + 1] = divider->member.origin;
    }
    divider->member.account = NO_ACCOUNT;
}

static void chargeMember(Divider *divider, uint32_t root)
{
    Origin origin = originOf(divider->graph, root);
    if (bitIsSet(divider->graph->marks, origin.root.cell))
        return;
    weighMember(divider);
    countFrames(divider->graph->heap, &origin, NULL);
    uint32_t account = joinGathering(divider, &origin);
    if (account == NO_ACCOUNT)
        return;
    divider->member.origin = origin;
    divider->member.account = account;
    divider->member.bytesBefore = measuresOf(divider, account)[MEASURE_BYTES];
    addFrames(divider, account, &origin);
    if (chargeAlone(divider->charger, account, origin.root.cell, false))
        chargeFields(divider->charger, account, origin.root.cell);
}

static void chargeRoot(Divider *divider, Task task)
{
    Origin origin = originOf(divider->graph, task.index);
    Cell cell = origin.root.cell;
    if (task.kind == TASK_STACK &&
        graphResolve(divider->graph, origin.thread.stack, &cell) != POINTS_INTO_HEAP)
        return;
    if (task.kind == TASK_STACK || origin.root.kind != ROOT_THREAD)
        chargeData(divider->charger, task.account, (Via){.cell = NO_CELL}, cell);
    else if (bitIsSet(divider->graph->marks, cell))
        chargeFields(divider->charger, task.account, cell);
}

typedef struct Keyed {
    uint64_t key;
    uint32_t number;
} Keyed;

static int byKey(const void *left, const void *right)
{
    return COMPARE(((const Keyed *)left)->key, ((const Keyed *)right)->key);
}

/* They were filled in an order that depends on the size of the work stack, so they are sorted. */
static void enqueueFilled(Divider *divider)
{
    Charger *charger = divider->charger;
    VECTOR(Keyed) lists = {0};
    for (size_t i = 0; i < charger->filled.count; i++)
        (void)ADD(divider, lists,
                  (Keyed){charger->deferred.items[charger->filled.items[i]].key,
                          charger->filled.items[i]});
    sortArray(lists.items, lists.count, sizeof(Keyed), byKey);
    for (size_t i = 0; i < lists.count; i++) {
        const Deferred *deferred = &charger->deferred.items[lists.items[i].number];
        Keeper keeper = divider->division->purposes.items[deferred->account].keeper;
        enqueue(divider,
                deferred->deferral == DEFER_VARIABLES
                    ? priorityOf(TIER_DATA, KEEPER_VARIABLE)
                    : priorityOf(deferred->deferral == DEFER_THUNKS ? TIER_THUNK : TIER_FUNCTION,
                                 keeper),
                (Task){TASK_DEFERRED, lists.items[i].number, NO_ACCOUNT});
    }
    charger->filled.count = 0;
    free(lists.items);
}

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool enqueueThreadsMet(Divider *divider)
{
    Charger *charger = divider->charger;
    size_t count = charger->threadsMet.count;
    sortArray(charger->threadsMet.items, count, sizeof(uint32_t), ascending);
    for (size_t i = 0; i < count; i++)
        enqueue(divider, CROWD_PRIORITY,
                (Task){TASK_MEMBER, charger->threadsMet.items[i], NO_ACCOUNT});
    charger->threadsMet.count = 0;
    return count > 0;
}

static bool runTask(Divider *divider)
{
    TaskQueue *queue = divider->queues, *end = queue + COUNT_OF(divider->queues);
    while (queue < end && queue->next == queue->tasks.count)
        queue++;
    if (queue == end)
        return false;
    Task task = queue->tasks.items[queue->next++];
    if (queue->next == queue->tasks.count)
        queue->next = queue->tasks.count = 0;
    if (task.kind == TASK_STEP)
        chargeStep(divider, task.index);
    else if (task.kind == TASK_FIELDS)
        chargeFields(divider->charger, task.account,
                     divider->division->plan.steps.items[task.index].cell);
    else if (task.kind == TASK_DEFERRED)
        chargeList(divider, task.index);
    else if (task.kind == TASK_MEMBER)
        chargeMember(divider, task.index);
    else
        chargeRoot(divider, task);
    if (divider->charger->filled.count > 0)
        enqueueFilled(divider);
    return true;
}

/* Until there is no task, no new root, and no weak pointer whose key has been reached. */
static void settle(Divider *divider)
{
    RootSearch *search = &divider->charger->search;
    while (!hasFailed(divider)) {
        rootSearchAddCafs(search);
        size_t first = divider->rootsTaken, end = divider->graph->roots.count;
        if (first < end) {
            divider->rootsTaken = end;
            planRoots(divider, first, end, true);
            planRoots(divider, first, end, false);
        } else if (divider->stepsTaken < divider->division->plan.steps.count) {
            enqueueSteps(divider);
        } else if (!runTask(divider) && !enqueueThreadsMet(divider) &&
                   !rootSearchAddWeaks(search)) {
            return;
        }
    }
}

void divideHeap(Division *division)
{
    Graph *graph = division->charger.graph;
    Divider divider = {division, &division->charger, graph, .member.account = NO_ACCOUNT};
    division->plan = (Plan){graph, .search = &division->charger.search};
    planFirstRoots(&divider);
    settle(&divider);
    for (size_t i = 0; i < divider.waiting.count; i++) {
        GraphRoot *root = &graph->roots.items[divider.waiting.items[i]];
        root->doomed = !bitIsSet(graph->marks, root->cell);
        if (root->doomed)
            enqueue(&divider, CROWD_PRIORITY,
                    (Task){TASK_MEMBER, divider.waiting.items[i], NO_ACCOUNT});
    }
    settle(&divider);
    weighMember(&divider);
    for (size_t i = 0; i < COUNT_OF(divider.queues); i++)
        free(divider.queues[i].tasks.items);
    free(divider.waiting.items);
    tableFree(&divider.gatherings);
    tableFree(&divider.accountOfVariables);
}

void divisionFree(Division *division)
{
    chargerFree(&division->charger);
    planFree(&division->plan);
    free(division->purposes.items);
    free(division->origins.items);
    free(division->sources.items);
}

void trailTo(const Division *division, uint32_t step, Trail *trail)
{
    const PlanStep *steps = division->plan.steps.items;
    const StepSource *source = &division->sources.items[steps[step].source];
    trail->origin = division->origins.items[source->origin];
    trail->frame = source->frame;
    trail->count = steps[step].depth;
    for (; step != NO_STEP; step = steps[step].parent)
        trail->steps[steps[step].depth - 1] = (TrailStep){steps[step].cell, steps[step].info,
                                                          steps[step].field, steps[step].isPassing};
}
