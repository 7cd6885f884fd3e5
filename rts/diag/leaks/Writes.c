/* Note [Adding or trimming]
 * A new value shares nearly everything with the old one: Map.insert copies one path, and (x :) adds
 * one cell. So both are walked breadth first, marking what each reaches, until all that is left to
 * visit is reached by both. What only the new value has, less what only the old one has, is what
 * the write added. The walk stays out of other variables, threads and static closures.
 */
#include "diag/leaks/Writes.h"

#include "base/Table.h"
#include "diag/structures/Libraries.h"

#include <stdlib.h>

enum { MAX_NODES = 512, MAX_EDGES = 4096, MAP_SIZE_WORD = 5, SET_SIZE_WORD = 4 };
enum { IN_OLD = 1, IN_NEW = 2, IN_BOTH = 3 };

typedef struct Compared {
    Closure closure;
    uint8_t sides;
    uint16_t firstEdge, endEdge;
} Compared;

typedef struct Comparison {
    Heap *heap;
    Table numbers;
    Compared nodes[MAX_NODES];
    uint16_t edges[MAX_EDGES];
    unsigned count, edgeCount;
    uint8_t sides;    /* of the node being visited */
    uint8_t cutSides; /* those that had more than there was room for */
} Comparison;

/* A node that turns out to be shared may have been visited already, and so may its children. */
static void markShared(Comparison *comparison, unsigned first)
{
    uint16_t pending[MAX_NODES] = {first};
    comparison->nodes[first].sides = IN_BOTH;
    for (unsigned count = 1; count > 0;) {
        const Compared *node = &comparison->nodes[pending[--count]];
        for (unsigned edge = node->firstEdge; edge < node->endEdge; edge++) {
            Compared *child = &comparison->nodes[comparison->edges[edge]];
            if (child->sides != IN_BOTH)
                pending[count++] = comparison->edges[edge];
            child->sides = IN_BOTH;
        }
    }
}

/* The megablocks are in a mapping with no name, or in stgrun's ClosureMemory in none. */
static bool isPartOfValue(const Heap *heap, const Closure *closure)
{
    const Mapping *mapping = memoryMappingAt(heap->memory, closure->address);
    bool isStatic = mapping && (mapping->name[0] || heap->target->layout->namesAtInfoPointer);
    return !isStatic && closure->info->type != CT_TSO;
}

static void reach(Comparison *comparison, Addr pointer)
{
    Closure closure;
    if (!valueAt(comparison->heap, pointer, &closure) || !isPartOfValue(comparison->heap, &closure))
        return;
    const uint32_t *known = tableFind(&comparison->numbers, closure.address);
    unsigned number = known ? *known : comparison->count;
    if (number == MAX_NODES || comparison->edgeCount == MAX_EDGES ||
        !tablePut(&comparison->numbers, closure.address, number)) {
        comparison->cutSides |= comparison->sides;
        return;
    }
    comparison->edges[comparison->edgeCount++] = number;
    if (!known)
        comparison->nodes[comparison->count++] = (Compared){closure, .sides = comparison->sides};
    else if ((comparison->nodes[number].sides | comparison->sides) == IN_BOTH)
        markShared(comparison, number);
}

static void reachFields(void *context, const uint64_t *fields, uint64_t count)
{
    Comparison *comparison = context;
    for (uint64_t i = 0; i < count && !(comparison->cutSides & comparison->sides); i++)
        reach(comparison, fields[i]);
}

/* NULL if memory ran out. */
static Comparison *compareValues(Heap *heap, Addr before, Addr after)
{
    Comparison *comparison = calloc(1, sizeof *comparison);
    if (!comparison)
        return NULL;
    comparison->heap = heap;
    comparison->sides = IN_NEW;
    reach(comparison, after);
    comparison->sides = IN_OLD;
    reach(comparison, before);
    for (Compared *node = comparison->nodes; node < comparison->nodes + comparison->count; node++) {
        const Info *info = node->closure.info;
        if (node->sides == IN_BOTH || info->traits & IS_CELL || info->type == CT_WEAK)
            continue;
        comparison->sides = node->sides;
        node->firstEdge = node->endEdge = comparison->edgeCount;
        closurePointers(comparison->heap, &node->closure, reachFields, NULL, comparison);
        node->endEdge = comparison->edgeCount;
    }
    return comparison;
}

static void freeComparison(Comparison *comparison)
{
    if (comparison)
        tableFree(&comparison->numbers);
    free(comparison);
}

static WriteEffect effectOfGain(int64_t gain)
{
    return gain > 0 ? WRITE_ADDS : gain < 0 ? WRITE_TRIMS : WRITE_REPLACES;
}

/* The number of entries of a Map or a Set, or -1. */
static int64_t entriesOf(const Closure *value)
{
    Known known = value->info->known;
    uint64_t word = known == KNOWN_MAP_BIN ? MAP_SIZE_WORD : SET_SIZE_WORD;
    return (known == KNOWN_MAP_BIN || known == KNOWN_SET_BIN) && word < value->size
               ? (int64_t)value->words[word]
               : -1;
}

WriteEffect effectOfWrite(Heap *heap, Addr before, Addr after)
{
    Closure old, new;
    if (!valueAt(heap, before, &old) || !valueAt(heap, after, &new))
        return WRITE_UNKNOWN;
    if (entriesOf(&old) >= 0 && entriesOf(&new) >= 0 && entriesOf(&old) != entriesOf(&new))
        return effectOfGain(entriesOf(&new) - entriesOf(&old));
    Comparison *comparison = compareValues(heap, before, after);
    if (!comparison)
        return WRITE_UNKNOWN;
    int64_t gain = 0;
    for (const Compared *node = comparison->nodes; node < comparison->nodes + comparison->count;
         node++)
        if (node->sides != IN_BOTH)
            gain += (node->sides == IN_NEW ? 1 : -1) * (int64_t)node->closure.size;
    uint8_t cut = comparison->cutSides;
    /* A walk of the old value runs on ahead for a while before it is known to be shared. */
    const uint32_t *oldNode = tableFind(&comparison->numbers, old.address);
    const uint32_t *newNode = tableFind(&comparison->numbers, new.address);
    if (oldNode && comparison->nodes[*oldNode].sides == IN_BOTH)
        cut &= IN_NEW;
    if (newNode && comparison->nodes[*newNode].sides == IN_BOTH)
        cut &= IN_OLD;
    freeComparison(comparison);
    return cut == IN_BOTH ? WRITE_UNKNOWN : effectOfGain(cut ? (cut == IN_NEW ? 1 : -1) : gain);
}

void listBuilt(Heap *heap, Addr before, Addr after, Addr built[MAX_BUILT])
{
    Comparison *comparison = compareValues(heap, before, after);
    for (unsigned i = 0; comparison && i < comparison->count; i++) {
        Addr info = comparison->nodes[i].closure.info->address;
        unsigned at = 0;
        while (at < MAX_BUILT && built[at] && built[at] != info)
            at++;
        if (at < MAX_BUILT && comparison->nodes[i].sides == IN_NEW)
            built[at] = info;
    }
    freeComparison(comparison);
}

static void addCode(CallStack *stack, Addr code)
{
    if (stack->count < MAX_CODES && (stack->count == 0 || stack->codes[stack->count - 1] != code))
        stack->codes[stack->count++] = code;
}

typedef struct ActionSearch {
    Heap *heap;
    Addr code;
} ActionSearch;

static void seekAction(void *context, const uint64_t *fields, uint64_t count)
{
    ActionSearch *search = context;
    Closure action;
    if (search->code || count == 0 || !valueAt(search->heap, fields[0], &action))
        return;
    if (action.info->type != CT_PAP ||
        closureAt(search->heap, action.words[PAP_FUNCTION_WORD], &action))
        search->code = action.info->address;
}

void callStackAdd(CallStack *stack, Heap *heap, Frames frames)
{
    enum { FRAMES_SEARCHED = 256 };
    Closure frame;
    for (int i = 0; i < FRAMES_SEARCHED && olderFrame(heap, &frames, &frame) &&
                    frame.info->type != CT_STOP_FRAME;
         i++) {
        ActionSearch search = {heap, 0};
        if (frame.info->type == CT_ATOMICALLY_FRAME) {
            framePointers(heap, &frame, seekAction, &search);
            stack->transaction = search.code;
        }
        addCode(stack, search.code ?: frame.info->address);
    }
}
