#include "diag/structures/Contents.h"

#include "diag/structures/Codes.h"
#include "diag/structures/Entries.h"
#include "diag/structures/HolderWords.h"
#include "diag/structures/Libraries.h"
#include "heap/Value.h"

#include <string.h>

enum {
    HEAD_NODES = 6, /* wrappers and variables that may come before a container's first node */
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

static const char *wordsToThunks(const Graph *graph, Strings *strings, const Structure *structure)
{
    const ThunkChain *chain = &structure->chain;
    Closure head = graphNode(graph, structure->headCell);
    Spine way = {{structure->headCell}, .count = 1};
    if (chain->holder != NO_CELL && !graphIsThunk(graph, &head)) {
        way.count = 0;
        spineAddWay(&way, graph, structure->headCell, chain->holder, chain->top);
        Cell thunk = graphValue(graph, heapAddressOf(graph->heap, way.cells[way.count - 1]), &head);
        if (thunk != NO_CELL)
            way.cells[way.count++] = thunk;
    }
    return wordsBy(graph, strings, &structure->trail, way.cells, way.count);
}

/* These say nothing that could be searched for, so what they hold is named. */
static bool isPlainWrapper(const Closure *value)
{
    return isNamed(value, "Just") || isNamed(value, "Right") || isNamed(value, "Left") ||
           (value->info->traits & IS_CONSTRUCTOR && strncmp(value->info->name, "(,", 2) == 0);
}

/* The first constructor of the program's own within such wrappers. */
static bool unwrap(Heap *heap, const Closure *wrapper, Closure *inner)
{
    Closure queue[HEAD_NODES] = {*wrapper};
    for (size_t at = 0, count = isPlainWrapper(wrapper); at < count; at++) {
        Fields fields = fieldsOf(heap, &queue[at]);
        for (size_t i = 0; i < fields.count; i++) {
            if (!selectedAt(heap, fields.items[i], inner) ||
                !(inner->info->traits & IS_CONSTRUCTOR))
                continue;
            if (isPlainWrapper(inner) && count < HEAD_NODES)
                queue[count++] = *inner;
            else if (inner->info->known == KNOWN_NONE && !strstr(inner->info->censusName, ":GHC."))
                return true;
        }
    }
    return false;
}

static const char *typeOfValue(Heap *heap, uint64_t pointer)
{
    static const char *const BOXES[][2] = {
        {"I#", "Int"}, {"C#", "Char"}, {"D#", "Double"}, {"W#", "Word"}, {"IS", "Integer"}};
    Closure value, inner;
    if (!closureAt(heap, pointer, &value) ||
        (value.info->traits & IS_INDIRECTION &&
         !closureAt(heap, value.words[INDIRECTEE_WORD], &value)))
        return NULL;
    if (!(value.info->traits & IS_CONSTRUCTOR))
        return value.info->traits & IS_THUNK      ? "unevaluated"
               : value.info->traits & IS_FUNCTION ? "function"
                                                  : NULL;
    if (value.info->known == KNOWN_SEQ_NODE) /* of a Seq's inner level, while that is forced */
        return NULL;
    if (unwrap(heap, &value, &inner))
        return inner.info->name;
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
    Contents contents = {0};
    const Spine *spine = &structure->spine;
    if (structure->kind != STRUCTURE_DATA)
        return contents;
    if (structure->chain.top != NO_CELL)
        contents.thunkHolder = wordsToThunks(graph, strings, structure);
    size_t at = containerAt(graph, spine);
    contents.holder = wordsBy(graph, strings, &structure->trail, spine->cells, at + 1);
    if (structure->lifetime == LIFETIME_TAKEN) /* only its path can say that this is a guess */
        contents.holder = contents.thunkHolder = NULL;
    if (structure->measures.of[MEASURE_ENTRIES] > 0)
        describeEntries(graph, strings, spine->cells[at], &contents);
    Known known = graphNode(graph, spine->cells[at]).info->known;
    contents.isQueue = containerOfKnown(known) == CONTAINER_CHANNEL ||
                       (known == KNOWN_CONS && structure->isInQueue);
    return contents;
}
