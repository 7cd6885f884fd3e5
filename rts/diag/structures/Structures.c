#include "diag/structures/Structures.h"

#include "diag/structures/Heads.h"

enum {
    CROWD = 32,        /* this many like roots are gathered with all that they hold */
    OUTLIER_SHARE = 8, /* ...except one that holds an eighth of their data, or of all threads */
    PEERS = 8,         /* ...or a thread that weighs far more than the eighth heaviest */
    PEER_RATIO = 4,
    DEEP_FRAMES = 256,
    RANKS = 6, /* structures of one route that are kept apart */
    KEPT_APART = 96,
};

/* A node on the way to structures. What it holds that is small goes to `owner`. */
typedef struct Passage {
    const Tree *tree;
    uint32_t owner, depth;
} Passage;

typedef struct Splitter {
    const Forest *forest;
    Structures *structures;
    Table gathered;     /* from the route of some roots to their structure */
    Table wordsPassed;  /* from a gathering to the weight of its members so far */
    Table slotsOfFrame; /* from a return address to the large subtrees that such frames hold */
    Table passageAt;
    uint64_t *isPassage;
    VECTOR(Passage) passages;
    bool failed;
} Splitter;

static uint64_t wordsUnder(const Forest *forest, uint32_t node)
{
    return node == NO_NODE ? 0 : forest->words[node];
}

/* Adds to a count in a table, and returns what it was before. */
static uint32_t addTo(Splitter *splitter, Table *table, uint64_t key, uint32_t amount)
{
    const uint32_t *known = tableFind(table, key);
    uint32_t before = known ? *known : 0;
    splitter->failed |= !tablePut(table, key, before + amount);
    return before;
}

/* On failure, structure 0 stands in, if there is one. */
static uint32_t addStructure(Splitter *splitter, Structure structure)
{
    structure.headWords = wordsUnder(splitter->forest, structure.head);
    structure.headCell =
        structure.head == NO_NODE ? NO_CELL : splitter->forest->cells[structure.head];
    if (VECTOR_PUSH(splitter->structures->all, structure))
        return splitter->structures->all.count - 1;
    splitter->failed = true;
    return 0;
}

/* Deep stacks are of one family with the other threads, since a stack starts shallow. */
static Structure ofRoots(StructureKind kind, uint64_t sort, const Tree *tree, uint32_t head)
{
    uint64_t route = hashMix(kind, sort);
    uint64_t family = hashMix(STRUCTURE_KINDS, kind == STRUCTURE_STACK ? STRUCTURE_THREADS : kind);
    return (Structure){kind, LIFETIME_LASTING,
                       .keys = {[KEY_OWNER] = route, [KEY_ROUTE] = route, [KEY_FAMILY] = family},
                       .tree = tree, .head = head};
}

uint64_t keyOfThreads(ThreadState state)
{
    return ofRoots(STRUCTURE_THREADS, state, NULL, NO_NODE).keys[KEY_ROUTE];
}

uint64_t keyOfDoomedThreads(void)
{
    return ofRoots(STRUCTURE_OTHER, ROOT_THREAD, NULL, NO_NODE).keys[KEY_ROUTE];
}

static Structure *gatheringOf(Splitter *splitter, const Tree *tree)
{
    const GraphRoot *root = tree->root;
    StructureKind kind = root->kind == ROOT_WEAK ? STRUCTURE_WEAK_POINTERS : STRUCTURE_OTHER;
    uint64_t sort = root->kind;
    if (root->kind == ROOT_THREAD && !root->doomed) {
        kind = STRUCTURE_THREADS;
        sort = tree->thread.state;
    } else if (root->kind == ROOT_STABLE_POINTER) {
        kind = STRUCTURE_STABLE_POINTERS;
        const Info *value = valueOfRoot(splitter->forest->graph, root);
        sort = value ? familyOf(value) : 0;
    }
    const uint32_t *known = tableFind(&splitter->gathered, hashMix(kind, sort));
    uint32_t number = known ? *known : addStructure(splitter, ofRoots(kind, sort, tree, NO_NODE));
    splitter->failed |= !known && !tablePut(&splitter->gathered, hashMix(kind, sort), number);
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
        gathering->measures.of[MEASURE_ROOTS]++;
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
    bitClaim(splitter->structures->isStart, node);
    splitter->failed |= !tablePut(&splitter->structures->starts, node, owner);
}

static void passThrough(Splitter *splitter, uint32_t node, Passage passage)
{
    splitter->failed |= !VECTOR_PUSH(splitter->passages, passage) ||
                        !tablePut(&splitter->passageAt, node, splitter->passages.count - 1);
    bitClaim(splitter->isPassage, node);
}

static void countFrames(Structure *structure, const Tree *tree)
{
    structure->measures.of[MEASURE_FRAMES] += tree->frames;
    structure->measures.of[MEASURE_STACK_BYTES] += tree->stackWords * WORD_BYTES;
}

static void enterStack(Splitter *splitter, Passage passage)
{
    const Tree *tree = passage.tree;
    if (tree->frames >= DEEP_FRAMES) {
        Structure stack = ofRoots(STRUCTURE_STACK, 0, tree, tree->stack);
        stack.lifetime = LIFETIME_THREAD;
        countFrames(&stack, tree);
        passage.owner = addStructure(splitter, stack);
        startAt(splitter, tree->stack, passage.owner);
    }
    passThrough(splitter, tree->stack, passage);
}

/* The older chunks of a stack are a part of it, and so is the data in each frame of a recursion. */
static bool belongsToStack(const Splitter *splitter, const Tree *tree, uint32_t node)
{
    const Forest *forest = splitter->forest;
    if (tree->stack == NO_NODE || forest->parents[node] != tree->stack)
        return false;
    if (forestNode(forest, node).info->type == CT_STACK)
        return true;
    const Closure *frame = tree->frames >= DEEP_FRAMES ? forestFrameHolding(forest, node) : NULL;
    const uint32_t *slots = frame ? tableFind(&splitter->slotsOfFrame, frame->info->address) : NULL;
    return slots && *slots >= CROWD;
}

static uint32_t addData(Splitter *splitter, const Tree *tree, uint32_t head, uint64_t family)
{
    Structure data = {STRUCTURE_DATA, .tree = tree, .head = head};
    Trail trail = trailTo(splitter->forest, head);
    data.lifetime = holderKeys(splitter->forest, tree, &trail, family, data.keys);
    return addStructure(splitter, data);
}

/* Decides about a large node that a root or a passage leads to. */
static void enter(Splitter *splitter, uint32_t node, Passage from)
{
    const Tree *tree = from.tree;
    uint64_t family = 0;
    from.depth++;
    if (node == tree->stack)
        enterStack(splitter, from);
    else if (belongsToStack(splitter, tree, node))
        return;
    else if ((node != tree->top || !tree->thread.stack) &&
             (beginsStructure(splitter->forest, node, &family) || from.depth >= MAX_HEAD_DEPTH))
        startAt(splitter, node, addData(splitter, tree, node, family));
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
    return gathering->kind != STRUCTURE_OTHER && gathering->measures.of[MEASURE_ROOTS] >= CROWD &&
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
        uint32_t words = forest->words[tree->top];
        bool inCrowd = !keepsThreads && isInCrowd(gathering, words, amongPeers);
        if (inCrowd && tree->stack != NO_NODE &&
            addTo(splitter, &splitter->wordsPassed, owner, words) <= gathering->headWords / 2)
            gathering->typical = tree;
        bool isEntered = !inCrowd && forestIsLarge(forest, tree->top);
        if (!isEntered || tree->frames < DEEP_FRAMES || !forestIsLarge(forest, tree->stack))
            countFrames(gathering, tree);
        startAt(splitter, tree->top, owner);
        if (isEntered)
            enter(splitter, tree->top, (Passage){tree, owner, 0});
    }
}

static void findHeads(Splitter *splitter)
{
    const Forest *forest = splitter->forest;
    for (size_t i = 0; i < forest->origins.count; i++)
        addTo(splitter, &splitter->slotsOfFrame, forest->origins.items[i].frame.info->address, 1);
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

/* Sets the rank key, which those that are to be summed share. Structures come here largest first.
 */
static void rank(Splitter *splitter, Table *seen, Structure *structure, size_t keptSoFar)
{
    uint64_t *keys = structure->keys;
    if (structure->kind == STRUCTURE_DATA && keptSoFar >= KEPT_APART)
        keys[KEY_OWNER] = keys[KEY_ROUTE] = keys[KEY_FAMILY];
    uint32_t larger = addTo(splitter, seen, keys[KEY_ROUTE], 1);
    keys[KEY_PATH] =
        hashMix(keys[KEY_ROUTE], larger < RANKS && keptSoFar < KEPT_APART ? larger : RANKS);
}

/* Keeps the largest few of each route apart, and sums the others. */
static void keepLargest(Splitter *splitter, Structure **order, Structure *kept, uint32_t *numbers)
{
    Structures *structures = splitter->structures;
    Table seen = {0}, keptAt = {0};
    size_t count = 0;
    for (size_t i = 0; i < structures->all.count; i++)
        order[i] = &structures->all.items[i];
    sortArray(order, structures->all.count, sizeof *order, byHeadWords);
    for (size_t i = 0; i < structures->all.count; i++) {
        rank(splitter, &seen, order[i], count);
        const uint32_t *known = tableFind(&keptAt, order[i]->keys[KEY_PATH]);
        numbers[order[i] - structures->all.items] = known ? *known : count;
        if (known) {
            addMeasures(&kept[*known].measures, &order[i]->measures);
        } else {
            splitter->failed |= !tablePut(&keptAt, order[i]->keys[KEY_PATH], count);
            kept[count++] = *order[i];
        }
    }
    for (TableSlot *slot = structures->starts.slots,
                   *end = slot ? slot + structures->starts.size : NULL;
         slot < end; slot++)
        if (slot->used)
            slot->value = numbers[slot->value];
    free(structures->all.items);
    structures->all.items = kept;
    structures->all.count = structures->all.capacity = count;
    tableFree(&seen);
    tableFree(&keptAt);
}

static void selectLargest(Splitter *splitter)
{
    size_t room = splitter->structures->all.count + 1;
    Structure **order = calloc(room, sizeof *order), *kept = calloc(room, sizeof *kept);
    uint32_t *numbers = calloc(room, sizeof *numbers);
    splitter->failed |= !order || !kept || !numbers;
    if (splitter->failed)
        free(kept);
    else
        keepLargest(splitter, order, kept, numbers);
    free(order);
    free(numbers);
}

/* What needs a walk of a stack or a list is left until only a few structures remain. */
static void examine(const Forest *forest, Structure *structure)
{
    Trail trail = trailTo(forest, structure->head);
    if (trail.frame && isInComputation(forest, structure->tree, trail.frame))
        structure->lifetime = LIFETIME_COMPUTATION;
    structure->variables = variablesOf(forest, structure->tree, structure->head);
    if (isStream(forest, structure->head))
        structure->measures.of[MEASURE_STREAM_BYTES] = structure->headWords * WORD_BYTES;
}

bool structuresFind(Structures *structures, const Forest *forest)
{
    *structures = (Structures){.isStart = bitsNew(forest->count)};
    Splitter splitter = {forest, structures, .isPassage = bitsNew(forest->count)};
    splitter.failed = !structures->isStart || !splitter.isPassage;
    if (!splitter.failed)
        findHeads(&splitter);
    selectLargest(&splitter);
    for (size_t i = 0; i < structures->all.count && !splitter.failed; i++)
        if (structures->all.items[i].kind == STRUCTURE_DATA)
            examine(forest, &structures->all.items[i]);
    tableFree(&splitter.gathered);
    tableFree(&splitter.wordsPassed);
    tableFree(&splitter.slotsOfFrame);
    tableFree(&splitter.passageAt);
    free(splitter.isPassage);
    free(splitter.passages.items);
    return !splitter.failed;
}

void structuresFree(Structures *structures)
{
    free(structures->cells);
    free(structures->owners);
    free(structures->isStart);
    tableFree(&structures->starts);
    free(structures->all.items);
    *structures = (Structures){0};
}
