#include "diag/structures/Structures.h"

#include "diag/structures/CostCentreTally.h"
#include "diag/structures/MadeOf.h"

#include <string.h>

enum {
    KEPT_APART = 96, /* structures, beside the gatherings */
    PEER_RATIO = 2,  /* see findStrays */
    NUMBERED = 8,    /* heads with one path; any more are summed */
};

/* An account on its way to a structure. */
typedef struct Part {
    uint64_t keys[KEY_LEVELS];
    uint32_t order;     /* the step by which it is numbered */
    uint32_t largest;   /* the account that speaks for those with its KEY_PATH */
    uint64_t bytes;     /* of them all, if it is that one */
    uint32_t structure; /* or NO_ACCOUNT */
    bool isStray;
} Part;

typedef struct Assembly {
    Structures *structures;
    Graph *graph;
    Division division;
    Part *parts; /* by account */
    StructureOptions options;
    CostCentreTally costCentres;
    NearVariables near;
} Assembly;

static const Account *accountAt(const Assembly *assembly, uint32_t account)
{
    return &assembly->division.charger.accounts.items[account];
}

static uint64_t bytesOf(const Assembly *assembly, uint32_t account)
{
    return accountAt(assembly, account)->measures.of[MEASURE_BYTES];
}

static void observe(void *context, uint32_t account, bool isLazy, Cell cell, const Closure *node)
{
    Assembly *assembly = context;
    Heap *heap = assembly->graph->heap;
    assembly->division.charger.search.failed |=
        (assembly->options.listsNodes &&
         !VECTOR_PUSH(assembly->structures->nodes, (ChargedNode){cell, account, isLazy})) ||
        (heap->target->layout->profileWords &&
         !costCentreTallyAdd(&assembly->costCentres, heap, account, *node,
                             graphWeight(assembly->graph, node)));
}

uint64_t keyOfThreads(ThreadState state)
{
    return hashMix(STRUCTURE_THREADS, state);
}

uint64_t keyOfDoomedThreads(void)
{
    return hashMix(STRUCTURE_OTHER, ROOT_THREAD);
}

/* Deep stacks are of one family with the other threads, since a stack starts shallow. */
static void keysOfRoots(const Purpose *purpose, const Origin *origin, uint64_t keys[KEY_LEVELS])
{
    bool isStack = purpose->kind == STRUCTURE_STACK;
    keys[KEY_FAMILY] = hashMix(STRUCTURE_KINDS, isStack ? STRUCTURE_THREADS : purpose->kind);
    keys[KEY_OWNER] = keys[KEY_ROUTE] = hashMix(purpose->kind, purpose->sort);
    keys[KEY_PATH] = hashMix(
        keys[KEY_ROUTE], isStack && origin->commonestFrame ? origin->commonestFrame->address : 0);
}

/* What a thread has taken out of an MVar has the keys that it would have if it were there. */
static void putBack(const Assembly *assembly, Trail *trail, uint32_t *order)
{
    Addr mvar = emptyMVarBeside(assembly->graph, trail);
    Cell cell;
    uint32_t step = mvar && heapCellOf(assembly->graph->heap, mvar, &cell)
                        ? planVariableAt(&assembly->division.plan, cell)
                        : NO_STEP;
    if (step == NO_STEP ||
        assembly->division.plan.steps.items[step].depth + trail->count > MAX_TRAIL)
        return;
    Trail taken = *trail;
    *order = step;
    trailTo(&assembly->division, step, trail);
    memcpy(trail->steps + trail->count, taken.steps, taken.count * sizeof *taken.steps);
    trail->count += taken.count;
}

static bool isPrivateToThread(const Division *division, const Purpose *purpose)
{
    const PlanStep *steps = division->plan.steps.items;
    for (uint32_t at = purpose->step; at != NO_STEP; at = steps[at].parent)
        if (steps[at].isShared && steps[at].keeper == KEEPER_VARIABLE)
            return false;
    return (purpose->kind == STRUCTURE_DATA || purpose->kind == STRUCTURE_STACK) &&
           division->origins.items[purpose->origin].root.kind == ROOT_THREAD;
}

/* In any sample, a few workers of a pool are doing something else than the crowd. They are known by
 * weighing little more than its members, and what they hold is gathered too. */
static bool findStrays(Assembly *assembly)
{
    const Division *division = &assembly->division;
    const Purpose *purposes = division->purposes.items;
    uint64_t most = 0, *bytes = calloc(division->origins.count + 1, sizeof *bytes);
    for (size_t i = 0; bytes && i < division->purposes.count; i++) {
        most = purposes[i].gathering == i && purposes[i].mostBytes > most ? purposes[i].mostBytes
                                                                          : most;
        assembly->parts[i].isStray = isPrivateToThread(division, &purposes[i]);
        bytes[purposes[i].origin] += assembly->parts[i].isStray ? bytesOf(assembly, i) : 0;
    }
    for (size_t i = 0; bytes && i < division->purposes.count; i++)
        assembly->parts[i].isStray &= bytes[purposes[i].origin] < PEER_RATIO * most;
    bool done = bytes;
    free(bytes);
    return done;
}

static int byPathThenOrder(const void *left, const void *right)
{
    const Part *a = *(Part *const *)left, *b = *(Part *const *)right;
    if (a->keys[KEY_PATH] != b->keys[KEY_PATH])
        return COMPARE(a->keys[KEY_PATH], b->keys[KEY_PATH]);
    return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a, b);
}

static void keysOfAccount(Assembly *assembly, uint32_t account)
{
    const Division *division = &assembly->division;
    const Purpose *purpose = &division->purposes.items[account];
    Part *part = &assembly->parts[account];
    Trail trail;
    part->order = purpose->step;
    if (purpose->kind != STRUCTURE_DATA) {
        keysOfRoots(purpose, &division->origins.items[purpose->origin], part->keys);
        return;
    }
    trailTo(division, purpose->step, &trail);
    putBack(assembly, &trail, &part->order);
    holderKeys(&trail, part->keys);
}

/* The variables in a container have its keys, but for the narrowest. */
static bool findKeys(Assembly *assembly)
{
    const Division *division = &assembly->division;
    VECTOR(Part *) heads = {0};
    bool done = true;
    for (uint32_t i = 0; done && i < division->purposes.count; i++) {
        if (accountAt(assembly, i)->container != NO_ACCOUNT || assembly->parts[i].isStray)
            continue;
        keysOfAccount(assembly, i);
        done =
            division->purposes.items[i].gathering == i || VECTOR_PUSH(heads, &assembly->parts[i]);
    }
    sortArray(heads.items, heads.count, sizeof *heads.items, byPathThenOrder);
    for (uint64_t i = 0, number = 0, before = 0; i < heads.count; i++) {
        uint64_t *key = &heads.items[i]->keys[KEY_PATH];
        number = i == 0 || *key != before ? 0 : number + (number < NUMBERED);
        before = *key;
        *key = hashMix(*key, number);
    }
    free(heads.items);
    for (uint32_t i = 0; i < division->purposes.count; i++) {
        uint32_t container = accountAt(assembly, i)->container;
        uint64_t *keys = assembly->parts[i].keys;
        if (container == NO_ACCOUNT)
            continue;
        memcpy(keys, assembly->parts[container].keys, sizeof assembly->parts->keys);
        keys[KEY_PATH] =
            hashMix(keys[KEY_PATH],
                    division->charger.deferred.items[division->purposes.items[i].deferred].key);
    }
    return done;
}

static bool sumByPath(Assembly *assembly)
{
    Part *parts = assembly->parts;
    size_t count = assembly->division.purposes.count;
    Table largest = {0};
    bool done = findStrays(assembly) && findKeys(assembly);
    for (uint32_t i = 0; done && i < count; i++) {
        const uint32_t *known = tableFind(&largest, parts[i].keys[KEY_PATH]);
        if (!known || bytesOf(assembly, i) > bytesOf(assembly, *known))
            done = tablePut(&largest, parts[i].keys[KEY_PATH], i);
    }
    for (uint32_t i = 0; done && i < count; i++) {
        parts[i].largest = *tableFind(&largest, parts[i].keys[KEY_PATH]);
        parts[i].structure = NO_ACCOUNT;
        parts[parts[i].largest].bytes += parts[i].isStray ? 0 : bytesOf(assembly, i);
    }
    tableFree(&largest);
    return done;
}

static int largestFirst(const void *left, const void *right)
{
    const Part *a = *(Part *const *)left, *b = *(Part *const *)right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a, b);
}

/* Gives each account a structure, and each structure the keys of the account that speaks for it. */
static bool chooseStructures(Assembly *assembly)
{
    const Purpose *purposes = assembly->division.purposes.items;
    Structures *structures = assembly->structures;
    Part *parts = assembly->parts;
    size_t count = assembly->division.purposes.count;
    VECTOR(Part *) large = {0};
    bool done = true;
    for (uint32_t i = 0; done && i < count; i++)
        if (purposes[i].gathering == i ||
            parts[i].bytes >= (assembly->options.keepsSmall ? 1 : LEAST_STRUCTURE_BYTES))
            done = VECTOR_PUSH(large, &parts[i]);
    sortArray(large.items, large.count, sizeof *large.items, largestFirst);
    for (size_t i = 0; i < large.count; i++)
        if (i < KEPT_APART || purposes[large.items[i] - parts].gathering == large.items[i] - parts)
            large.items[i]->structure = structures->all.count++;
    free(large.items);
    structures->all.items = calloc(structures->all.count + 1, sizeof(Structure));
    for (uint32_t i = 0; done && i < count; i++) {
        uint32_t container = accountAt(assembly, i)->container, largest = parts[i].largest;
        bool isKept = parts[largest].bytes > 0 && parts[largest].structure != NO_ACCOUNT;
        if (parts[i].structure == NO_ACCOUNT)
            parts[i].structure = parts[isKept                    ? largest
                                       : container != NO_ACCOUNT ? container
                                                                 : purposes[i].gathering]
                                     .structure;
        if (!isKept && purposes[i].gathering != i)
            parts[i].bytes = 0;
    }
    return done && structures->all.items;
}

static bool speaksForStructure(const Assembly *assembly, uint32_t account)
{
    return assembly->parts[account].bytes > 0 ||
           assembly->division.purposes.items[account].gathering == account;
}

static Structure *structureOf(const Assembly *assembly, uint32_t account)
{
    return &assembly->structures->all.items[assembly->parts[account].structure];
}

static void addWayToVariable(const Assembly *assembly, const Deferred *variables, Trail *trail)
{
    const Graph *graph = assembly->graph;
    Spine way = {0};
    Cell head = trail->steps[trail->count - 1].cell;
    if (variables->chain.top == head || variables->chain.holder == NO_CELL)
        return;
    spineAddWay(&way, graph, head, variables->chain.holder, variables->chain.top);
    for (size_t i = 1; i < way.count; i++) {
        Closure node = graphNode(graph, way.cells[i]);
        trail->steps[trail->count++] =
            (TrailStep){way.cells[i], node.info, 0, graphPassesTo(graph, &node) != 0};
    }
}

static void startStructure(const Assembly *assembly, uint32_t account)
{
    const Division *division = &assembly->division;
    const Purpose *purpose = &division->purposes.items[account];
    Structure *structure = structureOf(assembly, account);
    Trail *trail = &structure->trail;
    memcpy(structure->keys, assembly->parts[account].keys, sizeof structure->keys);
    structure->kind = purpose->kind;
    structure->lifetime = purpose->kind == STRUCTURE_STACK ? LIFETIME_THREAD : LIFETIME_LASTING;
    structure->chain.top = NO_CELL;
    structure->lastItem = accountAt(assembly, account)->lastItem;
    trail->origin = division->origins.items[purpose->origin];
    structure->headCell = trail->origin.root.cell;
    if (purpose->kind == STRUCTURE_THREADS)
        structure->typical = division->origins.items[purpose->origin + 1];
    if (purpose->kind == STRUCTURE_STACK)
        structure->headCell = graphTarget(assembly->graph, trail->origin.thread.stack);
    if (purpose->kind != STRUCTURE_DATA)
        return;
    trailTo(division, purpose->step, trail);
    structure->lifetime = lifetimeOfTrail(assembly->graph, trail);
    const Deferred *variables = accountAt(assembly, account)->container == NO_ACCOUNT
                                    ? NULL
                                    : &division->charger.deferred.items[purpose->deferred];
    if (variables)
        addWayToVariable(assembly, variables, trail);
    structure->headCell = variables && variables->fullest != NO_CELL
                              ? variables->fullest
                              : trail->steps[trail->count - 1].cell;
    structure->headWords = variables ? 0 : bytesOf(assembly, account) / WORD_BYTES;
}

/* They as a rule all wait in one way. */
static void addThreadsHeld(Structure *structure, const Account *account)
{
    uint64_t *held = &structure->measures.of[MEASURE_THREADS_HELD];
    for (ThreadState state = 0; state < COUNT_OF(account->threadsHeld); state++) {
        if (structure->threadsHeldKey == keyOfThreads(state)) {
            *held += account->threadsHeld[state];
        } else if (account->threadsHeld[state] > *held) {
            *held = account->threadsHeld[state];
            structure->threadsHeldKey = keyOfThreads(state);
        }
    }
}

static void addAccount(const Assembly *assembly, uint32_t number)
{
    const Account *account = accountAt(assembly, number);
    Structure *structure = structureOf(assembly, number);
    uint64_t *of = structure->measures.of, bytes = bytesOf(assembly, number);
    addMeasures(&structure->measures, &account->measures);
    of[MEASURE_STREAM_BYTES] += account->isStream && structure->kind == STRUCTURE_DATA ? bytes : 0;
    if (assembly->parts[number].keys[KEY_PATH] != structure->keys[KEY_PATH] ||
        structure->kind != STRUCTURE_DATA)
        of[MEASURE_ENTRIES] -= account->measures.of[MEASURE_ENTRIES];
    addThreadsHeld(structure, account);
    if (account->container != NO_ACCOUNT && structureOf(assembly, account->container) != structure)
        addThreadsHeld(structureOf(assembly, account->container), account);
    const Division *division = &assembly->division;
    RootKind root = division->origins.items[division->purposes.items[number].origin].root.kind;
    Leftovers *roots = &assembly->structures->roots;
    if (root == ROOT_STABLE_POINTER) {
        roots->stablePointers += account->measures.of[MEASURE_ROOTS];
        roots->stablePointerBytes += bytes;
    } else if (root == ROOT_THREAD) {
        roots->threads += account->measures.of[MEASURE_ROOTS];
        roots->threadBytes += bytes;
    }
}

static int byOwnerThenInfo(const void *left, const void *right)
{
    const TypeTally *a = left, *b = right;
    return a->account != b->account ? COMPARE(a->account, b->account)
                                    : COMPARE(a->info->address, b->info->address);
}

static void addType(Structure *structure, const TypeTally *tally)
{
    Frequent *types = &structure->types;
    structure->measures.of[MEASURE_TYPES] += typeSetAdd(&structure->typesSeen, tally->info);
    for (size_t at = FREQUENT_SLOTS; at-- > 0 && types->weights[at] < tally->words;) {
        if (at + 1 < FREQUENT_SLOTS) {
            types->infos[at + 1] = types->infos[at];
            types->weights[at + 1] = types->weights[at];
            structure->typeObjects[at + 1] = structure->typeObjects[at];
        }
        types->infos[at] = tally->info;
        types->weights[at] = tally->words;
        structure->typeObjects[at] = tally->objects;
    }
}

static void addTypes(Assembly *assembly)
{
    TypeTally *tallies = assembly->division.charger.tallies.items;
    size_t count = assembly->division.charger.tallies.count;
    for (size_t i = 0; i < count; i++)
        tallies[i].account = assembly->parts[tallies[i].account].structure;
    findMadeOf(assembly->structures, tallies, count);
    sortArray(tallies, count, sizeof *tallies, byOwnerThenInfo);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && byOwnerThenInfo(&tallies[i], &tallies[i + 1]) == 0) {
            tallies[i + 1].objects += tallies[i].objects;
            tallies[i + 1].words += tallies[i].words;
        } else {
            addType(&assembly->structures->all.items[tallies[i].account], &tallies[i]);
        }
    }
}

static bool isGreater(const ThunkChain *a, const ThunkChain *b)
{
    if (a->linkWords != b->linkWords)
        return a->linkWords > b->linkWords;
    return a->words != b->words ? a->words > b->words : a->top < b->top;
}

static void chooseChains(const Assembly *assembly)
{
    const Charger *charger = &assembly->division.charger;
    for (size_t i = 0; i < charger->deferred.count; i++) {
        const Deferred *deferred = &charger->deferred.items[i];
        ThunkChain *best = &structureOf(assembly, deferred->account)->chain;
        if (deferred->chain.depth > 0 && isGreater(&deferred->chain, best))
            *best = deferred->chain;
    }
}

static bool chooseCostCentres(const Assembly *assembly)
{
    CostCentreTally sums = {0};
    bool done = true;
    for (size_t i = 0; done && i < assembly->costCentres.shares.count; i++) {
        CostShare share = assembly->costCentres.shares.items[i];
        share.owner = assembly->parts[share.owner].structure;
        done = costCentreTallyAddShare(&sums, share);
    }
    for (size_t i = 0; done && i < sums.shares.count; i++) {
        CostShare share = sums.shares.items[i];
        Structure *structure = &assembly->structures->all.items[share.owner];
        if (share.words > structure->costCentreWords ||
            (share.words == structure->costCentreWords &&
             share.stack < structure->costCentreStack)) {
            structure->costCentreWords = share.words;
            structure->costCentreStack = share.stack;
        }
    }
    costCentreTallyFree(&sums);
    return done;
}

static bool listNearVariables(Assembly *assembly)
{
    const Division *division = &assembly->division;
    const PlanStep *steps = division->plan.steps.items;
    for (size_t i = 0; i < division->plan.steps.count; i++) {
        if (!(steps[i].info->traits & IS_CELL))
            continue;
        uint32_t parent = steps[i].parent;
        const Origin *origin =
            &division->origins.items[division->sources.items[steps[i].source].origin];
        Addr holder = parent == NO_STEP ? origin->thread.stack
                                        : heapAddressOf(assembly->graph->heap, steps[parent].cell);
        if (!VECTOR_PUSH(assembly->near,
                         (NearVariable){steps[i].cell, holder, steps[i].info->type == CT_TVAR}))
            return false;
    }
    return true;
}

/* The spine goes by way of the thunks if much is below them. */
static void findSpine(const Graph *graph, Structure *structure)
{
    const ThunkChain *chain = &structure->chain;
    Spine *spine = &structure->spine;
    Cell start = structure->kind == STRUCTURE_THREADS
                     ? graphTarget(graph, structure->typical.thread.stack)
                     : structure->headCell;
    bool isData = structure->kind == STRUCTURE_DATA;
    Closure head = isData ? graphNode(graph, start) : (Closure){0};
    if (isData && chain->top != NO_CELL && chain->holder != NO_CELL &&
        !graphIsThunk(graph, &head) &&
        chain->words * WORD_BYTES > structure->measures.of[MEASURE_BYTES] / 3) {
        spineAddWay(spine, graph, start, chain->holder, chain->top);
        start = chain->depth >= LINK_DEPTH ? chain->middle : spine->cells[spine->count - 1];
        spine->count--;
    }
    if (isData || structure->kind == STRUCTURE_THREADS ||
        structure->kind == STRUCTURE_STABLE_POINTERS)
        spineFollow(spine, graph, &structure->typesSeen, start);
}

static void examine(const Assembly *assembly, Structure *structure)
{
    const Info *commonest = structure->types.infos[0];
    bool isData = structure->kind == STRUCTURE_DATA;
    structure->keys[KEY_TYPE] =
        isData && commonest ? commonest->identity : structure->keys[KEY_FAMILY];
    findSpine(assembly->graph, structure);
    if (isData) {
        structure->variables = variablesOf(assembly->graph, structure, &assembly->near);
        structure->isInQueue = isInQueue(assembly->graph, structure, &assembly->near);
    }
}

static bool assemble(Assembly *assembly)
{
    Structures *structures = assembly->structures;
    size_t accounts = assembly->division.purposes.count;
    assembly->parts = calloc(accounts + 1, sizeof(Part));
    if (!assembly->parts || !sumByPath(assembly) || !chooseStructures(assembly) ||
        !listNearVariables(assembly))
        return false;
    for (uint32_t i = 0; i < accounts; i++)
        if (speaksForStructure(assembly, i))
            startStructure(assembly, i);
    for (uint32_t i = 0; i < accounts; i++)
        addAccount(assembly, i);
    addTypes(assembly);
    chooseChains(assembly);
    for (size_t i = 0; i < structures->all.count; i++)
        examine(assembly, &structures->all.items[i]);
    for (size_t i = 0; i < structures->nodes.count; i++)
        structures->nodes.items[i].owner =
            assembly->parts[structures->nodes.items[i].owner].structure;
    return chooseCostCentres(assembly);
}

bool structuresFind(Structures *structures, Graph *graph, Heap *heap, StructureOptions options,
                    Error *error)
{
    *structures = (Structures){0};
    Assembly assembly = {structures, graph, .options = options};
    Charger *charger = &assembly.division.charger;
    bool isProfiled = heap->target->layout->profileWords;
    chargerOpen(charger, graph, heap, options.afterMajorGc, options.workStack);
    charger->search.failed |= isProfiled && !costCentreTallyOpen(&assembly.costCentres, heap);
    charger->observer = isProfiled || options.listsNodes ? observe : NULL;
    charger->observerContext = &assembly;
    if (!charger->search.failed)
        divideHeap(&assembly.division);
    bool done = chargerFinish(charger, error) && (assemble(&assembly) || failNoMemory(error));
    structures->all.count = done ? structures->all.count : 0;
    divisionFree(&assembly.division);
    costCentreTallyFree(&assembly.costCentres);
    free(assembly.parts);
    free(assembly.near.items);
    return done;
}

void structuresFree(Structures *structures)
{
    free(structures->all.items);
    free(structures->nodes.items);
    *structures = (Structures){0};
}
