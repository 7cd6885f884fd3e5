#include "diag/structures/Contents.h"

#include "diag/structures/Entries.h"
#include "diag/structures/HolderWords.h"
#include "diag/structures/Lines.h"
#include "diag/structures/Variables.h"

#include <string.h>

enum {
    HEAD_NODES = 6,  /* wrappers and variables that may come before a container's first node */
    THUNK_STEPS = 8, /* the nodes above a thunk that its holder's words show */
    LONG_RUN = 32,
};

/* The way from a root to a structure, and perhaps on into it. */
typedef struct Way {
    Cell cells[MAX_HEAD_DEPTH + HEAD_NODES + THUNK_STEPS + 2];
    size_t count;
} Way;

static const Info *infoOfNode(const Forest *forest, uint32_t node)
{
    return graphRead(forest->graph, forest->cells[node]).info;
}

static bool isUnevaluated(const Forest *forest, uint32_t node)
{
    Node read = graphRead(forest->graph, forest->cells[node]);
    return read.info->traits & IS_THUNK && read.weight > 0;
}

/* What the heaviest path of a structure has. */
typedef struct Spine {
    const Info *thunk; /* the commonest, or NULL */
    uint64_t nodes, functions;
} Spine;

static Spine spineOf(const Forest *forest, uint32_t node)
{
    Spine spine = {0};
    Frequent thunks = {0};
    do {
        Node read = forestGlance(forest, node);
        spine.nodes++;
        spine.functions += read.info->traits & IS_FUNCTION || read.info->type == CT_PAP;
        if (read.info->traits & IS_THUNK && read.weight > 0)
            frequentAdd(&thunks, read.info, 1);
    } while ((node = forest->heavy[node]) != 0);
    spine.thunk = frequentBest(&thunks, 0);
    return spine;
}

static bool isTail(const Forest *forest, uint32_t cell, uint32_t child)
{
    Node node = graphRead(forest->graph, forest->cells[cell]);
    Cell first;
    return !graphEdge(forest->graph, node.fields[0], &first) || first != forest->cells[child];
}

/* `top` is the first of some thunks and indirections, and `parent` holds it. */
static Cause causeOfThunks(const Forest *forest, uint32_t parent, uint32_t top)
{
    const Info *info = infoOfNode(forest, parent);
    Known known = info->known;
    if (info->traits & IS_FUNCTION || info->type == CT_PAP)
        return CAUSE_CLOSURE_CHAIN;
    if (known == KNOWN_SEQ_DEEP || (known == KNOWN_CONS && isTail(forest, parent, top)))
        return CAUSE_LAZY_SPINE;
    return info->traits & IS_CONSTRUCTOR && known == KNOWN_NONE ? CAUSE_LAZY_FIELD
                                                                : CAUSE_LAZY_WRITE;
}

/* The way goes on to the thunk, without the middle of a long structure. */
static const char *wordsToThunk(const Forest *forest, Strings *strings, const Structure *structure,
                                Way way, uint32_t thunk)
{
    uint32_t above[THUNK_STEPS];
    size_t count = 0;
    for (; count < THUNK_STEPS && thunk > structure->head; thunk = forest->parents[thunk])
        above[count++] = thunk;
    while (count > 0)
        way.cells[way.count++] = forest->cells[above[--count]];
    return holderWords(forest->graph, strings, structure->tree->root, way.cells, way.count);
}

static void describeThunks(const Forest *forest, Strings *strings, const Structure *structure,
                           const Way *way, const Info *commonest, Contents *contents)
{
    uint32_t thunk = structure->head;
    while (forestGlance(forest, thunk).info != commonest || !isUnevaluated(forest, thunk))
        thunk = forest->heavy[thunk];
    Closure closure = forestNode(forest, thunk);
    contents->thunkCode = commonest->address;
    offerPlace(&contents->thunkPlace, forest->graph->heap, strings, commonest->address);
    borrowLine(&contents->thunkPlace, forest->graph->heap, strings, &closure);
    uint32_t top = thunk, parent = forest->parents[top];
    for (; parent != NO_NODE && infoOfNode(forest, parent)->traits & (IS_THUNK | IS_INDIRECTION);
         parent = forest->parents[top])
        top = parent;
    contents->thunkHolder = wordsToThunk(forest, strings, structure, *way, top);
    contents->ofThunks = parent == NO_NODE ? CAUSE_LAZY_WRITE : causeOfThunks(forest, parent, top);
    if (parent != NO_NODE)
        contents->thunkKeeper = containerOf(infoOfNode(forest, parent));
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
    Entries entries = entriesOf(graph, container);
    if (entries.count == 0)
        return;
    contents->entries = entries.count;
    memcpy(contents->firstKeys, entries.keys, sizeof contents->firstKeys);
    contents->collection = knownTypeName(graphNode(graph, container).info->known);
    const char *type = entries.listed > 0 ? typeOfValue(graph->heap, entries.values[0]) : NULL;
    for (size_t i = 1; type && i < entries.listed; i++)
        if (strcmp(type, typeOfValue(graph->heap, entries.values[i]) ?: "") != 0)
            type = NULL;
    contents->element = stringsKeep(strings, type);
}

static Cause causeOfData(const Forest *forest, const Structure *structure, const Trail *trail,
                         Known known, Spine spine)
{
    if (structure->measures.of[MEASURE_STREAM_BYTES] > 0)
        return CAUSE_RETAINED_HEAD;
    if (containerOfKnown(known) == CONTAINER_CHANNEL ||
        (known == KNOWN_CONS && isInQueue(forest, trail)))
        return CAUSE_SLOW_CONSUMER;
    return spine.functions >= LONG_RUN && spine.functions > spine.nodes / 4 ? CAUSE_CLOSURE_CHAIN
                                                                            : CAUSE_NEVER_REMOVED;
}

/* The node at which a known container begins, if only wrappers come before it or it has the head
 * for its array; else the head. */
static uint32_t containerAt(const Forest *forest, uint32_t head)
{
    uint32_t node = head, parent = forest->parents[head];
    if (parent != NO_NODE && infoOfNode(forest, head)->traits & IS_ARRAY &&
        infoOfNode(forest, parent)->known != KNOWN_NONE)
        return parent;
    for (int i = 0; i < HEAD_NODES && node != 0; i++, node = forest->heavy[node]) {
        const Info *info = infoOfNode(forest, node);
        Known known = info->known;
        if (known != KNOWN_NONE && known != KNOWN_BOX)
            return node;
        if (known == KNOWN_NONE && !(info->traits & (IS_CELL | IS_INDIRECTION)) &&
            info->type != CT_THUNK_SELECTOR)
            break;
    }
    return head;
}

Contents contentsOf(const Forest *forest, Strings *strings, const Structure *structure)
{
    Contents contents = {CAUSE_NEVER_REMOVED, .ofThunks = CAUSE_UNKNOWN};
    if (structure->kind != STRUCTURE_DATA)
        return contents;
    Trail trail = trailTo(forest, structure->head);
    Way way = {.count = trail.count};
    for (size_t i = 0; i < trail.count; i++)
        way.cells[i] = forest->cells[trail.nodes[i]];
    Spine spine = spineOf(forest, structure->head);
    if (spine.thunk)
        describeThunks(forest, strings, structure, &way, spine.thunk, &contents);
    uint32_t container = containerAt(forest, structure->head);
    for (uint32_t node = structure->head; node < container;)
        way.cells[way.count++] = forest->cells[node = forest->heavy[node]];
    contents.holder =
        holderWords(forest->graph, strings, structure->tree->root, way.cells, way.count);
    if (structure->lifetime == LIFETIME_TAKEN) /* only its path can say that this is a guess */
        contents.holder = contents.thunkHolder = NULL;
    describeEntries(forest->graph, strings, forest->cells[container], &contents);
    contents.ofData =
        causeOfData(forest, structure, &trail, infoOfNode(forest, container)->known, spine);
    return contents;
}
