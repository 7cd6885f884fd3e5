/* Counts what is in each structure, in two passes over the Forest.
 *
 * Note [Used bytes]
 * A hash table or a buffer doubles now and then, so its bytes are a staircase with a long last
 * step, which looks like a cache that has filled. What it has in use rises evenly. So that measure
 * leaves out large arrays of pointers, whose entries are objects of their own, and counts the part
 * of a large byte array that is not zero.
 */
#include "diag/structures/Structures.h"

#include "diag/structures/Libraries.h"

#include <string.h>

enum {
    LOTS = 256,
    SPARSE_PINNED_WORDS = BLOCK_BYTES / WORD_BYTES / 4,
    PROBES = 256,
    PROBED_WORDS = 64 * PROBES,
};

/* Nodes of one owner and one info table, which are added to the owner together. */
typedef struct Lot {
    const Info *info; /* NULL if there are none */
    uint32_t owner;   /* with the LAZY flag */
    uint32_t depth;   /* the greatest */
    uint64_t words, linkWords, unusedWords;
    uint32_t nodes, weightless, links;
} Lot;

static void addLot(Structures *structures, const Lot *lot)
{
    if (!lot->info)
        return;
    Structure *structure = &structures->all.items[lot->owner & ~LAZY];
    addMeasures(&structure->measures,
                &(Measures){{
                    [MEASURE_BYTES] = lot->words * WORD_BYTES,
                    [MEASURE_OBJECTS] = lot->nodes - lot->weightless,
                    [MEASURE_USED_BYTES] = (lot->words - lot->unusedWords) * WORD_BYTES,
                    [MEASURE_THUNKS] = lot->info->traits & IS_THUNK ? lot->nodes : 0,
                    [MEASURE_LAZY_BYTES] = lot->owner & LAZY ? lot->words * WORD_BYTES : 0,
                    [MEASURE_LINKS] = lot->links,
                    [MEASURE_LINK_BYTES] = lot->linkWords * WORD_BYTES,
                    [MEASURE_DEPTH] = lot->depth,
                }});
    frequentAdd(&structure->types, lot->info, lot->words);
    structure->measures.of[MEASURE_TYPES] +=
        bitClaim(structure->typesSeen, (hashMix(0, lot->info->identity) >> 32) % TYPE_BITS);
}

static bool isSlice(const Forest *forest, uint32_t node)
{
    const Info *info = forest->common[forest->kinds[node]];
    return knownIsSlice((info ?: forestNode(forest, node).info)->known);
}

/* A buffer counts once, for the slice that claimed it. A ByteString has a constructor between. */
static uint32_t sliceAbove(const Forest *forest, uint32_t buffer)
{
    uint32_t node = forest->parents[buffer];
    if (node == NO_NODE || isSlice(forest, node))
        return node;
    node = forest->parents[node];
    return node != NO_NODE && isSlice(forest, node) ? node : NO_NODE;
}

static Measures *measuresOf(Structures *structures, uint32_t owner)
{
    return &structures->all.items[owner & ~LAZY].measures;
}

static inline Lot *lotFor(Structures *structures, Lot *lots, uint32_t owner, const Info *info)
{
    Lot *lot = &lots[(info->id + 37 * owner + (owner >> 24)) % LOTS];
    if (__builtin_expect(lot->info != info || lot->owner != owner, 0)) {
        addLot(structures, lot);
        *lot = (Lot){.info = info, .owner = owner};
    }
    return lot;
}

static void measurePinned(const Graph *graph, Cell cell, uint64_t words, Measures *measures)
{
    uint64_t live = graph->blockWords[blockOf(cell)];
    if (live == 0 || live > SPARSE_PINNED_WORDS)
        return;
    measures->of[MEASURE_PINNED_OBJECTS]++;
    measures->of[MEASURE_PINNED_WASTE] += (BLOCK_BYTES - live * WORD_BYTES) * words / live;
}

static uint64_t unusedWords(const Graph *graph, Cell cell, const Node *node)
{
    if (node->info->type != CT_ARR_WORDS)
        return node->info->traits & IS_ARRAY ? node->weight : 0;
    Addr start = heapAddressOf(graph->heap, cell);
    uint64_t zeros = 0, word;
    for (uint64_t i = 0; i < PROBES; i++)
        zeros += memoryWord(graph->heap->memory, start + node->weight * i / PROBES * WORD_BYTES,
                            &word) &&
                 word == 0;
    return node->weight * zeros / PROBES;
}

/* In a depth, which is the most thunks on one path down from a node: that node is a link. */
#define IS_LINK 0x80000000u

/* A path ends where another structure begins, and at a mutable object, since forcing a thunk does
 * not force what a variable holds. Only thunks are left with a depth. */
static void measureDepths(const Structures *structures, const Forest *forest, uint32_t *depths)
{
    /* The heap is read fastest in this order, so the traits wait in `depths`. */
    for (uint32_t at = 0; at < forest->count; at++)
        depths[at] = forestGlance(forest, at).info->traits;
    uint32_t *below = forest->words;
    memset(below, 0, forest->count * sizeof *below);
    for (uint32_t at = forest->count; at-- > 0;) {
        bool isThunk = depths[at] & IS_THUNK;
        uint32_t depth = depths[at] & IS_MUTABLE ? 0 : below[at] + isThunk;
        uint32_t parent = forest->parents[at];
        depths[at] = !isThunk ? 0 : depth >= LINK_DEPTH ? depth | IS_LINK : depth;
        if (depth > 0 && parent != NO_NODE && depth > below[parent] &&
            !bitIsSet(structures->isStart, at))
            below[parent] = depth;
    }
}

static void measureNodes(Structures *structures, const Forest *forest, const uint32_t *depths,
                         uint32_t *owners)
{
    const Graph *graph = forest->graph;
    Lot lots[LOTS] = {0};
    for (uint32_t at = 0, count = forest->count; at < count; at++) {
        Node node = forestGlance(forest, at);
        uint32_t parent = forest->parents[at], above = parent == NO_NODE ? 0 : owners[parent];
        uint32_t owner = __builtin_expect(bitIsSet(structures->isStart, at), 0)
                             ? *tableFind(&structures->starts, at)
                             : above & ~LAZY;
        if (depths[at] || (above & LAZY && !(node.info->traits & IS_MUTABLE)))
            owner |= LAZY;
        owners[at] = owner;
        Lot *lot = lotFor(structures, lots, owner, node.info);
        lot->nodes++;
        lot->words += node.weight;
        lot->weightless += node.weight == 0;
        if (owner & LAZY) {
            bool isLink = depths[at] & IS_LINK;
            lot->links += isLink;
            lot->linkWords +=
                isLink || (above & LAZY && depths[parent] & IS_LINK) ? node.weight : 0;
            if ((depths[at] & ~IS_LINK) > lot->depth)
                lot->depth = depths[at] & ~IS_LINK;
        }
        if (knownIsSlice(node.info->known)) {
            graphPrefetch(graph, forest->cells[at + 2 * PREFETCH_STEPS]); /* they come in runs */
            Closure slice = forestNode(forest, at);
            measuresOf(structures, owner)->of[MEASURE_SLICE_BYTES] += sliceBytes(&slice);
        }
        if (__builtin_expect(node.weight >= PROBED_WORDS, 0))
            lot->unusedWords += unusedWords(graph, forest->cells[at], &node);
        if (node.info->type != CT_ARR_WORDS)
            continue;
        uint32_t slice = sliceAbove(forest, at);
        if (slice != NO_NODE)
            measuresOf(structures, owners[slice])->of[MEASURE_BUFFER_BYTES] +=
                node.weight * WORD_BYTES;
        if (heapUseOf(graph->heap, forest->cells[at]) == USE_PINNED)
            measurePinned(graph, forest->cells[at], node.weight, measuresOf(structures, owner));
    }
    for (size_t i = 0; i < LOTS; i++)
        addLot(structures, &lots[i]);
}

static bool stateOfHeldThread(const Graph *graph, Cell holder, ThreadState *state)
{
    Node node = graphRead(graph, holder);
    for (Cell cell; node.count-- > 0;) {
        Closure held = graphEdge(graph, node.fields[node.count], &cell) ? graphNode(graph, cell)
                                                                        : (Closure){0};
        if (held.info && held.info->type == CT_TSO) {
            *state = threadOf(graph->heap, &held).state;
            return true;
        }
    }
    return false;
}

/* The threads that a structure holds as a rule all wait in one way; a majority vote finds it. */
static void countThreadsHeld(Structures *structures, const Forest *forest)
{
    for (size_t i = 0; i < forest->threadHolders.count; i++) {
        uint32_t node = forest->threadHolders.items[i];
        Structure *owner = &structures->all.items[structures->owners[node] & ~LAZY];
        uint64_t *held = &owner->measures.of[MEASURE_THREADS_HELD];
        ThreadState state;
        if (!stateOfHeldThread(forest->graph, structures->cells[node], &state))
            continue;
        if (*held == 0)
            owner->threadsHeldKey = keyOfThreads(state);
        *held = owner->threadsHeldKey == keyOfThreads(state) ? *held + 1 : *held - 1;
    }
}

/* The Forest's `heavy` becomes the depths, and its `words` the owners. */
void structuresMeasure(Structures *structures, Forest *forest)
{
    measureDepths(structures, forest, forest->heavy);
    measureNodes(structures, forest, forest->heavy, forest->words);
    structures->cells = forest->cells;
    structures->owners = forest->words;
    structures->nodeCount = forest->count;
    forest->cells = forest->words = NULL;
    countThreadsHeld(structures, forest);
    for (size_t i = 0; i < structures->all.count; i++) {
        Structure *structure = &structures->all.items[i];
        const Info *commonest = frequentBest(&structure->types, 0);
        structure->keys[KEY_TYPE] = structure->kind == STRUCTURE_DATA && commonest
                                        ? commonest->identity
                                        : structure->keys[KEY_FAMILY];
    }
}
