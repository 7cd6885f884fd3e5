#include "diag/structures/Contents.h"

#include "diag/structures/Entries.h"
#include "diag/structures/HolderWords.h"
#include "diag/structures/Libraries.h"
#include "diag/structures/Lines.h"

#include <string.h>

enum {
    HEAD_NODES = 6, /* wrappers and variables that may come before a container's first node */
    LONG_RUN = 32,
};

/* The words for a structure's trail, and then for some nodes of which the first is its head. */
static const char *wordsBy(const Graph *graph, Strings *strings, const Trail *trail,
                           const Cell *inside, size_t count)
{
    Cell cells[MAX_TRAIL + MAX_WAY];
    size_t length = trail->count - 1;
    for (size_t i = 0; i < length; i++)
        cells[i] = trail->steps[i].cell;
    for (size_t i = 0; i < count && i < MAX_WAY; i++)
        cells[length++] = inside[i];
    return holderWords(graph, strings, &trail->origin.root, cells, length);
}

static Cause causeOfThunks(const Graph *graph, const Closure *holder, Cell top)
{
    const Info *info = holder->info;
    Known known = info->known;
    Closure first;
    if (info->traits & IS_FUNCTION || info->type == CT_PAP)
        return CAUSE_CLOSURE_CHAIN;
    if (known == KNOWN_SEQ_DEEP ||
        (known == KNOWN_CONS && graphValue(graph, holder->words[info->firstPointer], &first) !=
                                    graphValue(graph, heapAddressOf(graph->heap, top), &first)))
        return CAUSE_LAZY_SPINE;
    return info->traits & IS_CONSTRUCTOR && known == KNOWN_NONE ? CAUSE_LAZY_FIELD
                                                                : CAUSE_LAZY_WRITE;
}

/* Of the thunks along a chain, one of the commonest kind. */
static Closure typicalThunk(const Graph *graph, const Structure *structure)
{
    Spine spine = {0};
    Frequent thunks = {0};
    spineFollow(&spine, graph, &structure->typesSeen, structure->chain.middle);
    for (size_t i = 0; i < spine.count; i++) {
        Closure node = graphNode(graph, spine.cells[i]);
        if (graphIsThunk(graph, &node))
            frequentAdd(&thunks, node.info, node.info->type == CT_THUNK_SELECTOR ? 2 : 3);
    }
    for (size_t i = 0; i < spine.count; i++)
        if (graphNode(graph, spine.cells[i]).info == frequentBest(&thunks, 0))
            return graphNode(graph, spine.cells[i]);
    return graphNode(graph, structure->chain.middle);
}

static void describeThunks(const Graph *graph, Strings *strings, const Structure *structure,
                           Contents *contents)
{
    const ThunkChain *chain = &structure->chain;
    Closure thunk = typicalThunk(graph, structure), head = graphNode(graph, structure->headCell);
    contents->thunkCode = thunk.info->address;
    offerPlace(&contents->thunkPlace, graph->heap, strings, thunk.info->address);
    borrowLine(&contents->thunkPlace, graph->heap, strings, &thunk);
    Spine way = {{structure->headCell}, .count = 1};
    if (chain->holder != NO_CELL && !graphIsThunk(graph, &head)) {
        way.count = 0;
        spineAddWay(&way, graph, structure->headCell, chain->holder, chain->top);
        if (way.count < MAX_WAY &&
            graphValue(graph, heapAddressOf(graph->heap, way.cells[way.count - 1]), &head) !=
                NO_CELL)
            way.cells[way.count++] = graphTarget(graph, head.address);
    }
    contents->thunkHolder = wordsBy(graph, strings, &structure->trail, way.cells, way.count);
    contents->ofThunks = CAUSE_LAZY_WRITE;
    if (chain->holder == NO_CELL)
        return;
    Closure holder = graphNode(graph, chain->holder);
    contents->ofThunks = causeOfThunks(graph, &holder, chain->top);
    contents->thunkKeeper = containerOf(holder.info);
}

static const char *typeOfValue(Heap *heap, uint64_t pointer)
{
    static const char *const BOXES[][2] = {
        {"I#", "Int"}, {"C#", "Char"}, {"D#", "Double"}, {"W#", "Word"}, {"IS", "Integer"}};
    Closure value;
    if (!closureAt(heap, pointer, &value) ||
        (value.info->traits & IS_INDIRECTION &&
         !closureAt(heap, value.words[INDIRECTEE_WORD], &value)))
        return NULL;
    if (!(value.info->traits & IS_CONSTRUCTOR))
        return value.info->traits & IS_THUNK      ? "unevaluated"
               : value.info->traits & IS_FUNCTION ? "function"
                                                  : NULL;
    for (size_t i = 0; i < COUNT_OF(BOXES); i++)
        if (strcmp(value.info->name, BOXES[i][0]) == 0)
            return BOXES[i][1];
    return knownTypeName(value.info->known) ?: value.info->name;
}

static void describeEntries(const Graph *graph, Strings *strings, Cell container,
                            Contents *contents)
{
    Entries entries = firstEntriesOf(graph, container);
    memcpy(contents->firstKeys, entries.keys, sizeof contents->firstKeys);
    contents->collection = knownTypeName(graphNode(graph, container).info->known);
    const char *type = entries.listed > 0 ? typeOfValue(graph->heap, entries.values[0]) : NULL;
    for (size_t i = 1; type && i < entries.listed; i++)
        if (strcmp(type, typeOfValue(graph->heap, entries.values[i]) ?: "") != 0)
            type = NULL;
    contents->element = stringsKeep(strings, type);
}

static Cause causeOfData(const Graph *graph, const Structure *structure, Known known)
{
    size_t functions = 0;
    if (structure->measures.of[MEASURE_STREAM_BYTES] > 0)
        return CAUSE_RETAINED_HEAD;
    if (containerOfKnown(known) == CONTAINER_CHANNEL ||
        (known == KNOWN_CONS && structure->isInQueue))
        return CAUSE_SLOW_CONSUMER;
    for (size_t i = 0; i < structure->spine.count; i++) {
        const Info *info = graphNode(graph, structure->spine.cells[i]).info;
        functions += info->traits & IS_FUNCTION || info->type == CT_PAP;
    }
    bool wraps = structure->spine.cutAt && structure->keys[KEY_FAMILY] == IS_FUNCTION;
    return wraps || (functions >= LONG_RUN && functions > structure->spine.count / 4)
               ? CAUSE_CLOSURE_CHAIN
               : CAUSE_NEVER_REMOVED;
}

/* Where on the spine a known container begins, if only wrappers come before it; else 0. */
static size_t containerAt(const Graph *graph, const Spine *spine)
{
    for (size_t i = 0; i < HEAD_NODES && i < spine->count; i++) {
        Closure node = graphNode(graph, spine->cells[i]);
        Known known = node.info->known;
        if (known != KNOWN_NONE && known != KNOWN_BOX)
            return i;
        if (known == KNOWN_NONE && !(node.info->traits & IS_CELL) && !graphPassesTo(graph, &node))
            break;
    }
    return 0;
}

Contents contentsOf(const Graph *graph, Strings *strings, const Structure *structure)
{
    Contents contents = {CAUSE_NEVER_REMOVED, .ofThunks = CAUSE_UNKNOWN};
    const Spine *spine = &structure->spine;
    if (structure->kind != STRUCTURE_DATA)
        return contents;
    if (structure->chain.top != NO_CELL)
        describeThunks(graph, strings, structure, &contents);
    size_t at = containerAt(graph, spine);
    contents.holder = wordsBy(graph, strings, &structure->trail, spine->cells, at + 1);
    if (structure->lifetime == LIFETIME_TAKEN) /* only its path can say that this is a guess */
        contents.holder = contents.thunkHolder = NULL;
    if (structure->measures.of[MEASURE_ENTRIES] > 0)
        describeEntries(graph, strings, spine->cells[at], &contents);
    contents.ofData = causeOfData(graph, structure, graphNode(graph, spine->cells[at]).info->known);
    return contents;
}
