#include "diag/Structures.h"

#include "diag/Describe.h"
#include "diag/Family.h"
#include "diag/Spares.h"

enum {
    CROWD = 32,        /* this many like roots are gathered with all that they hold */
    OUTLIER_SHARE = 8, /* ...except one that holds an eighth of their data, or of all threads */
    PEERS = 8,         /* ...or a thread that weighs far more than the eighth heaviest */
    PEER_RATIO = 4,
    DEEP_STACK_BYTES = 96 * 1024,
    KEPT_PER_FAMILY = 6,
    KEPT_IN_ALL = 96,
    LOTS = 256,
    SPARSE_PINNED_WORDS = BLOCK_BYTES / WORD_BYTES / 4,
};

/* A node on the way to structures. What it holds that is small goes to `owner`. */
typedef struct Passage {
    const Tree *tree;
    uint32_t owner, depth;
} Passage;

typedef struct Splitter {
    Forest *forest;
    Structures *structures;
    Table *recursions;
    Table gathered; /* from a family of roots to its structure */
    Table starts;   /* from a node to the structure that it begins or joins */
    Table wholes;   /* from a stack and a family to the structure that its pieces join */
    Table passageAt;
    uint64_t *isStart, *isPassage;
    VECTOR(Passage) passages;
    uint32_t *renumbered;
    bool failed;
} Splitter;

void addMeasures(Measures *sum, const Measures *part)
{
    for (int i = 0; i < MEASURE_COUNT; i++) {
        if (i < MEASURE_DEPTH)
            sum->of[i] += part->of[i];
        else if (part->of[i] > sum->of[i])
            sum->of[i] = part->of[i];
    }
}

static uint64_t wordsUnder(const Forest *forest, uint32_t node)
{
    return node == NO_NODE ? 0 : forest->words[node];
}

/* On failure, structure 0 stands in, if there is one. */
static uint32_t addStructure(Splitter *splitter, StructureKind kind, uint64_t family,
                             const Tree *tree, uint32_t head)
{
    Structure structure = {.kind = kind, .tree = tree, .head = head, .sharedFraction = -1};
    structure.family = hashMix(kind, family);
    structure.headWords = wordsUnder(splitter->forest, head);
    structure.headCell = head == NO_NODE ? NO_CELL : splitter->forest->cells[head];
    if (VECTOR_PUSH(splitter->structures->all, structure))
        return splitter->structures->all.count - 1;
    splitter->failed = true;
    return 0;
}

static Structure *gatheringOf(Splitter *splitter, const Tree *tree)
{
    const GraphRoot *root = tree->root;
    StructureKind kind = root->kind == ROOT_WEAK ? STRUCTURE_WEAK_POINTERS : STRUCTURE_OTHER;
    uint64_t family = root->kind;
    if (root->kind == ROOT_THREAD && !root->doomed) {
        kind = STRUCTURE_THREADS;
        family = tree->thread.state;
    } else if (root->kind == ROOT_STABLE_POINTER) {
        kind = STRUCTURE_STABLE_POINTERS;
        const Info *value = valueOfRoot(splitter->forest->graph, root);
        family = value ? familyOf(value) : 0;
    }
    const uint32_t *known = tableFind(&splitter->gathered, hashMix(kind, family));
    uint32_t number = known ? *known : addStructure(splitter, kind, family, tree, NO_NODE);
    splitter->failed |= !known && !tablePut(&splitter->gathered, hashMix(kind, family), number);
    return splitter->failed ? NULL : &splitter->structures->all.items[number];
}

static void countRoots(Splitter *splitter)
{
    const Forest *forest = splitter->forest;
    Leftovers *roots = &splitter->structures->roots;
    for (size_t i = 0; i < forest->trees.count; i++) {
        const Tree *tree = &forest->trees.items[i];
        Structure *gathering = gatheringOf(splitter, tree);
        if (!gathering)
            return;
        uint64_t words = wordsUnder(forest, tree->top);
        gathering->measures.of[MEASURE_MEMBERS]++;
        gathering->headWords += words;
        gathering->tree = tree; /* the newest speaks for them all */
        gathering->head = tree->top;
        if (tree->root->kind == ROOT_STABLE_POINTER) {
            roots->stablePointers++;
            roots->stablePointerBytes += words * WORD_BYTES;
        } else if (tree->root->kind == ROOT_THREAD) {
            roots->threads++;
            roots->threadBytes += words * WORD_BYTES;
        }
    }
}

static void startAt(Splitter *splitter, uint32_t node, uint32_t owner)
{
    bitClaim(splitter->isStart, node);
    splitter->failed |= !tablePut(&splitter->starts, node, owner);
}

static void passThrough(Splitter *splitter, uint32_t node, Passage passage)
{
    splitter->failed |= !VECTOR_PUSH(splitter->passages, passage) ||
                        !tablePut(&splitter->passageAt, node, splitter->passages.count - 1);
    bitClaim(splitter->isPassage, node);
}

static void enterStack(Splitter *splitter, Passage passage)
{
    const Tree *tree = passage.tree;
    if (tree->stackWords * WORD_BYTES >= DEEP_STACK_BYTES) {
        passage.owner = addStructure(splitter, STRUCTURE_STACK, 0, tree, tree->stack);
        Measures *measures = &splitter->structures->all.items[passage.owner].measures;
        measures->of[MEASURE_MEMBERS] = tree->frames;
        measures->of[MEASURE_UPDATES] = tree->updateFrames;
        startAt(splitter, tree->stack, passage.owner);
    }
    passThrough(splitter, tree->stack, passage);
}

static bool recursAbove(const Forest *forest, const Tree *tree, const Closure *holder)
{
    Closure stack = forestNode(forest, tree->stack), frame;
    Frames frames;
    if (!framesOf(forest->graph->heap, &stack, &frames))
        return false;
    while (nextFrame(forest->graph->heap, &frames, &frame) && frame.address != holder->address)
        if (frame.info == holder->info)
            return true;
    return false;
}

static bool isHeldByRecursion(Splitter *splitter, const Tree *tree, uint32_t node)
{
    const Closure *holder = forestFrameHolding(splitter->forest, node);
    if (!holder || tableFind(splitter->recursions, holder->info->address))
        return holder != NULL;
    bool recurs = recursAbove(splitter->forest, tree, holder);
    splitter->failed |= recurs && !tablePut(splitter->recursions, holder->info->address, 0);
    return recurs;
}

/* See Note [Pieces] in Kin.h. A stack's slots come here from the oldest frame up. */
static uint32_t structureAt(Splitter *splitter, const Tree *tree, uint32_t node, uint64_t family)
{
    const Forest *forest = splitter->forest;
    const Info *info = forestNode(forest, node).info;
    bool mayBePiece = tree->stack != NO_NODE && forest->parents[node] == tree->stack &&
                      info->traits & IS_CONSTRUCTOR;
    uint64_t key = hashMix(tree->stack, familyOf(info));
    const uint32_t *whole = mayBePiece ? tableFind(&splitter->wholes, key) : NULL;
    bool inRecursion = mayBePiece && isHeldByRecursion(splitter, tree, node);
    if (whole)
        return *whole;
    uint32_t structure = addStructure(splitter, STRUCTURE_DATA, family, tree, node);
    if (inRecursion)
        splitter->failed |= !tablePut(&splitter->wholes, key, structure);
    return structure;
}

/* Decides about a large node that a root or a passage leads to. */
static void enter(Splitter *splitter, uint32_t node, Passage from)
{
    const Forest *forest = splitter->forest;
    const Tree *tree = from.tree;
    uint64_t family = 0;
    from.depth++;
    if (node == tree->stack)
        enterStack(splitter, from);
    else if (forest->parents[node] == tree->stack && tree->stack != NO_NODE &&
             forestNode(forest, node).info->type == CT_STACK)
        return;
    else if ((node != tree->top || !tree->thread.stack) &&
             (beginsStructure(forest, node, &family) || from.depth >= MAX_HEAD_DEPTH))
        startAt(splitter, node, structureAt(splitter, tree, node, family));
    else
        passThrough(splitter, node, from);
}

/* Counts a tree's pointers to threads, which begin at `*next` of the Forest's list. */
static size_t threadsHeldBy(const Forest *forest, const Tree *tree, size_t *next)
{
    const Tree *after = tree + 1, *end = forest->trees.items + forest->trees.count;
    while (after < end && after->top == NO_NODE)
        after++;
    size_t first = *next;
    while (*next < forest->threadHolders.count &&
           (after == end || forest->threadHolders.items[*next] < after->top))
        ++*next;
    return *next - first;
}

/* The most that a thread can weigh and still be one of a crowd; 0 if there is no crowd. */
static uint64_t wordsAmongPeers(const Forest *forest)
{
    uint64_t heaviest[PEERS] = {0}; /* ascending */
    size_t threads = 0;
    for (size_t i = 0; i < forest->trees.count; i++) {
        const Tree *tree = &forest->trees.items[i];
        if (tree->root->kind != ROOT_THREAD || tree->root->doomed)
            continue;
        threads++;
        uint64_t words = wordsUnder(forest, tree->top);
        for (size_t at = 0; at < PEERS && heaviest[at] < words; at++) {
            heaviest[at > 0 ? at - 1 : 0] = heaviest[at];
            heaviest[at] = words;
        }
    }
    return threads >= CROWD ? heaviest[0] * PEER_RATIO : 0;
}

static bool isInCrowd(const Structure *gathering, uint64_t words, uint64_t amongPeers)
{
    if (gathering->kind == STRUCTURE_THREADS)
        return words <= amongPeers;
    return gathering->kind != STRUCTURE_OTHER && gathering->measures.of[MEASURE_MEMBERS] >= CROWD &&
           words <= gathering->headWords / OUTLIER_SHARE;
}

static void enterTrees(Splitter *splitter)
{
    const Forest *forest = splitter->forest;
    uint64_t amongPeers = wordsAmongPeers(forest);
    size_t nextHolder = 0;
    for (size_t i = 0; i < forest->trees.count; i++) {
        const Tree *tree = &forest->trees.items[i];
        Structure *gathering = gatheringOf(splitter, tree);
        if (!gathering || tree->top == NO_NODE)
            continue;
        uint32_t owner = gathering - splitter->structures->all.items;
        size_t threads = threadsHeldBy(forest, tree, &nextHolder);
        bool keepsThreads =
            threads >= CROWD && threads > splitter->structures->roots.threads / OUTLIER_SHARE;
        uint64_t words = forest->words[tree->top];
        bool inCrowd = !keepsThreads && isInCrowd(gathering, words, amongPeers);
        if (inCrowd && tree->stack != NO_NODE && gathering->wordsPassed <= gathering->headWords / 2)
            gathering->typical = tree;
        gathering->wordsPassed += inCrowd ? words : 0;
        startAt(splitter, tree->top, owner);
        if (!inCrowd && forestIsLarge(forest, tree->top))
            enter(splitter, tree->top, (Passage){tree, owner, 0});
    }
}

static void findHeads(Splitter *splitter)
{
    const Forest *forest = splitter->forest;
    countRoots(splitter);
    enterTrees(splitter);
    for (uint32_t node = 0; node < forest->count && !splitter->failed; node++) {
        uint32_t parent = forest->parents[node];
        if (forestIsLarge(forest, node) && parent != NO_NODE &&
            bitIsSet(splitter->isPassage, parent))
            enter(splitter, node,
                  splitter->passages.items[*tableFind(&splitter->passageAt, parent)]);
    }
}

static int byHeadWords(const void *left, const void *right)
{
    const Structure *a = *(Structure *const *)left, *b = *(Structure *const *)right;
    return a->headWords != b->headWords ? COMPARE(b->headWords, a->headWords) : COMPARE(a, b);
}

/* Where a structure goes among those kept: at the end if it is new, else the rest that it joins. */
static size_t placeAmong(const Structure *kept, size_t count, Structure *structure)
{
    if (structure->kind != STRUCTURE_DATA && structure->kind != STRUCTURE_STACK)
        return count;
    size_t relatives = 0, last = count;
    for (size_t i = 0; i < count; i++) {
        if (kept[i].family == structure->family) {
            relatives++;
            last = i;
        }
    }
    if (relatives > 0 && kept[last].isRest)
        return last;
    structure->isRest = relatives >= KEPT_PER_FAMILY || count >= KEPT_IN_ALL;
    return count;
}

/* Keeps the largest few of each family apart, and joins the others. */
static void selectLargest(Splitter *splitter)
{
    Structures *structures = splitter->structures;
    size_t total = structures->all.count, count = 0;
    Structure **order = calloc(total + 1, sizeof *order), *kept = calloc(total + 1, sizeof *kept);
    splitter->renumbered = calloc(total + 1, sizeof *splitter->renumbered);
    if (!order || !kept || !splitter->renumbered) {
        splitter->failed = true;
        free(order);
        free(kept);
        return;
    }
    for (size_t i = 0; i < total; i++)
        order[i] = &structures->all.items[i];
    sortArray(order, total, sizeof *order, byHeadWords);
    for (size_t i = 0; i < total; i++) {
        size_t at = placeAmong(kept, count, order[i]);
        if (at == count)
            kept[count++] = *order[i];
        else
            addMeasures(&kept[at].measures, &order[i]->measures);
        splitter->renumbered[order[i] - structures->all.items] = at;
    }
    free(order);
    free(structures->all.items);
    structures->all.items = kept;
    structures->all.count = structures->all.capacity = count;
}

static void measurePinned(const Graph *graph, Cell cell, uint64_t words, Measures *measures)
{
    uint64_t live = graph->blockWords[blockOf(cell)];
    if (live == 0 || live > SPARSE_PINNED_WORDS)
        return;
    measures->of[MEASURE_PINNED_OBJECTS]++;
    measures->of[MEASURE_PINNED_WASTE] += (BLOCK_BYTES - live * WORD_BYTES) * words / live;
}

/* Nodes of one owner and one info table, which are added to the owner together. */
typedef struct Lot {
    const Info *info; /* NULL if there are none */
    uint32_t owner;   /* with the LAZY flag */
    uint32_t nesting; /* the greatest */
    uint64_t words;
    uint32_t nodes, weightless;
} Lot;

static void addLot(Structures *structures, const Lot *lot)
{
    if (!lot->info)
        return;
    Structure *structure = &structures->all.items[lot->owner & ~LAZY];
    uint64_t *of = structure->measures.of;
    of[MEASURE_BYTES] += lot->words * WORD_BYTES;
    of[MEASURE_OBJECTS] += lot->nodes - lot->weightless;
    of[MEASURE_LAZY_BYTES] += lot->owner & LAZY ? lot->words * WORD_BYTES : 0;
    of[MEASURE_THUNKS] += lot->info->traits & IS_THUNK ? lot->nodes : 0;
    if (lot->nesting > of[MEASURE_NESTING])
        of[MEASURE_DEPTH] = of[MEASURE_NESTING] = lot->nesting;
    frequentAdd(&structure->types, lot->info, lot->words);
}

static inline Lot *lotFor(Structures *structures, Lot *lots, uint32_t owner, const Info *info)
{
    Lot *lot = &lots[(info->id + 37 * owner + (owner >> 24)) % LOTS];
    if (__builtin_expect(lot->info != info || lot->owner != owner, 0)) {
        addLot(structures, lot);
        *lot = (Lot){.info = info, owner};
    }
    return lot;
}

static uint32_t ownerOfStart(const Splitter *splitter, uint32_t node, const uint32_t *owners)
{
    Structure *all = splitter->structures->all.items;
    uint32_t parent = splitter->forest->parents[node];
    uint32_t owner = splitter->renumbered[*tableFind(&splitter->starts, node)];
    if (parent != NO_NODE && owners[parent] & LAZY)
        all[owner].entangled = all[owners[parent] & ~LAZY].entangled = true;
    return owner;
}

/* Uses up the Forest: its `words` become the owners, and its `heavy` the nesting, which is the
 * number of thunks on a node's path since the last mutable object, itself included. */
static void measureNodes(Splitter *splitter)
{
    Forest *forest = splitter->forest;
    Structures *structures = splitter->structures;
    const Graph *graph = forest->graph;
    const uint32_t *cells = forest->cells, *parents = forest->parents;
    uint32_t *owners = forest->words, *nesting = forest->heavy;
    Lot lots[LOTS] = {0};
    for (uint32_t at = 0, count = forest->count; at < count; at++) {
        Node node = forestGlance(forest, at);
        uint32_t parent = parents[at], above = parent == NO_NODE ? 0 : owners[parent];
        uint32_t owner = __builtin_expect(bitIsSet(splitter->isStart, at), 0)
                             ? ownerOfStart(splitter, at, owners)
                             : above & ~LAZY;
        bool isThunk = node.info->traits & IS_THUNK;
        if (isThunk || (above & LAZY && !(node.info->traits & IS_MUTABLE))) {
            nesting[at] = (above & LAZY ? nesting[parent] : 0) + isThunk;
            if (bitIsSet(forest->sharers, at))
                structures->all.items[owner].entangled = true;
            owner |= LAZY;
        }
        owners[at] = owner;
        Lot *lot = lotFor(structures, lots, owner, node.info);
        lot->nodes++;
        lot->words += node.weight;
        if (isThunk && nesting[at] > lot->nesting)
            lot->nesting = nesting[at];
        if (__builtin_expect(node.weight == 0, 0))
            lot->weightless++;
        if (node.info->type == CT_ARR_WORDS && heapUseOf(graph->heap, cells[at]) == USE_PINNED)
            measurePinned(graph, cells[at], node.weight,
                          &structures->all.items[owner & ~LAZY].measures);
    }
    for (size_t i = 0; i < LOTS; i++)
        addLot(structures, &lots[i]);
    for (size_t i = 0; i < forest->threadHolders.count; i++) {
        uint32_t owner = owners[forest->threadHolders.items[i]] & ~LAZY;
        splitter->structures->all.items[owner].measures.of[MEASURE_THREADS_HELD]++;
    }
}

static void split(Splitter *splitter, Strings *strings)
{
    Forest *forest = splitter->forest;
    Structures *structures = splitter->structures;
    findHeads(splitter);
    if (!splitter->failed)
        selectLargest(splitter);
    if (splitter->failed)
        return;
    for (size_t i = 0; i < structures->all.count; i++)
        describePath(forest, strings, &structures->all.items[i]);
    measureNodes(splitter);
    for (size_t i = 0; i < structures->all.count; i++) {
        describeContents(forest->graph->heap, strings, &structures->all.items[i]);
        structures->all.items[i].tree = structures->all.items[i].typical = NULL;
    }
    structures->cells = forest->cells;
    structures->owners = forest->words;
    structures->nodeCount = forest->count;
    forest->cells = forest->words = NULL;
}

bool findStructuresAgain(Structures *structures, Graph *graph, Strings *strings, Table *recursions,
                         Error *error)
{
    Forest forest;
    Splitter splitter = {.forest = &forest, .structures = structures, .recursions = recursions};
    *structures = (Structures){0};
    bool done = forestOpen(&forest, graph, error);
    if (done) {
        splitter.isStart = bitsNew(forest.count);
        splitter.isPassage = bitsNew(forest.count);
        splitter.failed = !splitter.isStart || !splitter.isPassage;
        if (!splitter.failed)
            split(&splitter, strings);
        done = !splitter.failed || failNoMemory(error);
    }
    leaveArray(graph, &forest.parents);
    leaveArray(graph, &forest.heavy);
    forestClose(&forest);
    tableFree(&splitter.gathered);
    tableFree(&splitter.starts);
    tableFree(&splitter.wholes);
    tableFree(&splitter.passageAt);
    free(splitter.isStart);
    free(splitter.isPassage);
    free(splitter.passages.items);
    free(splitter.renumbered);
    return done;
}

bool findStructures(Structures *structures, Graph *graph, Strings *strings, Error *error)
{
    Table recursions = {0};
    bool done = findStructuresAgain(structures, graph, strings, &recursions, error);
    tableFree(&recursions);
    return done;
}

void structuresDropNodes(Structures *structures)
{
    free(structures->cells);
    free(structures->owners);
    structures->cells = structures->owners = NULL;
    structures->nodeCount = 0;
}

void structuresFree(Structures *structures)
{
    structuresDropNodes(structures);
    free(structures->all.items);
    *structures = (Structures){0};
}
