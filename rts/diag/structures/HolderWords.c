#include "diag/structures/HolderWords.h"

#include "diag/structures/Libraries.h"
#include "heap/Thread.h"
#include "heap/names/FieldNames.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MAX_LABEL = 48, MAX_WORDS = 14, FIRST_WORDS = 4, WORD_BYTES_MAX = 96 };

static void threadName(const Graph *graph, const GraphRoot *root, char *name, size_t size)
{
    Closure tso = graphNode(graph, root->cell);
    Thread thread = tso.info->type == CT_TSO ? threadOf(graph->heap, &tso) : (Thread){0};
    char text[MAX_LABEL + 1];
    threadReadLabel(graph->heap, &thread, text, sizeof text);
    snprintf(name, size, text[0] ? "thread %" PRIu64 " (%s)" : "thread %" PRIu64, thread.id, text);
}

const char *describeRoot(const Graph *graph, Strings *strings, const GraphRoot *root)
{
    char name[256];
    Place place;
    switch (root->kind) {
    case ROOT_THREAD:
        threadName(graph, root, name, sizeof name);
        break;
    case ROOT_STABLE_POINTER:
        snprintf(name, sizeof name, "stable pointer %" PRIu32, root->index);
        break;
    case ROOT_CAF:
        place = stringsPlace(strings, graph->heap, root->caf);
        snprintf(name, sizeof name, place.name && !place.nameIsGuess ? "CAF %s" : "CAF",
                 place.name);
        break;
    case ROOT_WEAK:
        return stringsKeep(strings, "weak pointer");
    case ROOT_REGISTER:
        return stringsKeep(strings, "a running thread");
    default:
        return stringsKeep(strings, "the runtime");
    }
    return stringsKeep(strings, name);
}

typedef enum Part { PART_CLOSURE, PART_VARIABLE, PART_CONTAINER, PART_RECORD } Part;

typedef struct Word {
    Part part;
    Known known;
    char text[WORD_BYTES_MAX];
} Word;

typedef struct Words {
    Word items[MAX_WORDS];
    size_t count;
    bool isCut;
} Words;

static const Word *lastWord(const Words *words)
{
    static const Word none = {PART_RECORD, KNOWN_NONE, ""};
    return words->count > 0 ? &words->items[words->count - 1] : &none;
}

/* A function that merely captures a record or a variable says nothing. */
static void addWord(Words *words, Part part, Known known, const char *text)
{
    while (part != PART_CLOSURE && part != PART_CONTAINER && lastWord(words)->part == PART_CLOSURE)
        words->count--;
    if (strcmp(lastWord(words)->text, text) == 0)
        return;
    if (words->count == MAX_WORDS) {
        memmove(&words->items[FIRST_WORDS], &words->items[FIRST_WORDS + 1],
                (--words->count - FIRST_WORDS) * sizeof(Word));
        words->isCut = true;
    }
    Word *word = &words->items[words->count++];
    *word = (Word){part, known, ""};
    snprintf(word->text, sizeof word->text, "%s", text);
}

static void addRecord(Words *words, const Graph *graph, const Closure *record, Cell next)
{
    const Info *info = record->info;
    char text[WORD_BYTES_MAX];
    uint32_t slot = 0;
    for (Cell cell; slot < info->pointers; slot++)
        if (graphEdge(graph, record->words[info->firstPointer + slot], &cell) && cell == next)
            break;
    const char *field = slot < info->pointers ? fieldName(graph->heap, info, slot) : NULL;
    if (field)
        snprintf(text, sizeof text, "%.46s.%.46s", info->name, field);
    else if (slot < info->pointers && info->pointers > 1)
        snprintf(text, sizeof text, "%.80s#%" PRIu32, info->name, slot + 1);
    else
        snprintf(text, sizeof text, "%s", info->name);
    addWord(words, next == NO_CELL ? PART_CONTAINER : PART_RECORD, KNOWN_NONE, text);
}

/* The variables and arrays of a container, and the thunks in its spine, are a part of it. */
static bool isInside(Known container, const Info *info)
{
    if (info->traits & IS_CELL)
        return containerOfKnown(container) == CONTAINER_CHANNEL;
    return info->traits & IS_ARRAY &&
           (containerOfKnown(container) == CONTAINER_HASH_MAP || container == KNOWN_VECTOR);
}

static void addContainer(Words *words, Known known)
{
    const char *name = knownTypeName(known);
    if (known == KNOWN_TIMER_MANAGER)
        words->count = 0;
    size_t before = words->count;
    while (before > 0 && (words->items[before - 1].part == PART_CLOSURE ||
                          (words->items[before - 1].part == PART_VARIABLE &&
                           containerOfKnown(known) == CONTAINER_CHANNEL)))
        before--;
    bool continues = before > 0 && strcmp(words->items[before - 1].text, name) == 0;
    if (continues || containerOfKnown(known) == CONTAINER_CHANNEL)
        words->count = before;
    Known last = lastWord(words)->known;
    if (known != KNOWN_CONS || (last != KNOWN_TQUEUE && last != KNOWN_TBQUEUE))
        addWord(words, PART_CONTAINER, known, name);
}

static void addNode(Words *words, const Graph *graph, Cell cell, Cell next)
{
    static const char *const VARIABLES[] = {
        [CONTAINER_IOREF] = "IORef", [CONTAINER_MVAR] = "MVar", [CONTAINER_TVAR] = "TVar"};
    Closure node = graphNode(graph, cell);
    const Info *info = node.info;
    Known known = info->known, last = lastWord(words)->known;
    bool isBuffer = knownIsSlice(last);
    if (info->type == CT_TSO || info->type == CT_STACK || info->traits & IS_INDIRECTION ||
        graphWeight(graph, &node) == 0 || known == KNOWN_BOX || isInside(last, info) ||
        (isBuffer && known == KNOWN_NONE) || last == KNOWN_TIMER_MANAGER)
        return;
    if (known != KNOWN_NONE)
        addContainer(words, known);
    else if (info->traits & IS_CELL)
        addWord(words, PART_VARIABLE, known, VARIABLES[containerOf(info)]);
    else if (info->traits & IS_CONSTRUCTOR)
        addRecord(words, graph, &node, next);
    else if (info->traits & (IS_THUNK | IS_FUNCTION) || info->type == CT_PAP)
        addWord(words, PART_CLOSURE, known, info->traits & IS_THUNK ? "thunk" : "function");
    else
        addWord(words, PART_CONTAINER, known,
                info->traits & IS_ARRAY      ? "array"
                : info->type == CT_ARR_WORDS ? "bytes"
                                             : info->name);
}

const char *holderWords(const Graph *graph, Strings *strings, const GraphRoot *root,
                        const Cell *cells, size_t count)
{
    Words words = {0};
    for (size_t i = 0; i < count; i++)
        addNode(&words, graph, cells[i], i + 1 < count ? cells[i + 1] : NO_CELL);
    char text[(MAX_WORDS + 4) * (WORD_BYTES_MAX + 4)];
    int length = snprintf(text, sizeof text, "%.255s", describeRoot(graph, strings, root));
    for (size_t i = 0; i < words.count; i++)
        length += snprintf(text + length, sizeof text - length, "%s -> %s",
                           words.isCut && i == FIRST_WORDS ? " -> ..." : "", words.items[i].text);
    return stringsKeep(strings, text);
}
