/* The queries about one object: show, retained, referrers and path. */
#include "report/query/Answers.h"

#include "diag/query/Children.h"
#include "diag/query/EntryCursor.h"
#include "diag/query/TypeNames.h"
#include "diag/structures/HolderWords.h"
#include "heap/Value.h"
#include "heap/names/FieldNames.h"
#include "report/json/Document.h"
#include "report/text/NumberText.h"
#include "report/text/ValueText.h"

/* The name of the pointer with that number, from 1; or NULL. */
static const char *nameOfSlot(Heap *heap, const Closure *closure, uint64_t slot)
{
    static const char *const NAMES[][4] = {
        [KNOWN_CONS] = {"head", "tail"},
        [KNOWN_MAP_BIN] = {"key", "value", "left", "right"},
        [KNOWN_SET_BIN] = {"element", "left", "right"},
        [KNOWN_INT_MAP_BIN] = {"left", "right"},
        [KNOWN_INT_MAP_TIP] = {"value"},
        [KNOWN_HASH_LEAF] = {"key", "value"},
        [KNOWN_SEQ_DEEP] = {"prefix", "middle", "suffix"},
    };
    Known known = closure->info->known;
    if (!(closure->info->traits & IS_CONSTRUCTOR) || slot > closure->info->pointers)
        return NULL;
    return known == KNOWN_NONE       ? fieldName(heap, closure->info, slot - 1)
           : known < COUNT_OF(NAMES) ? NAMES[known][slot - 1]
                                     : NULL;
}

typedef struct FieldList {
    const Asked *asked;
    json_t *rows;
    uint64_t count;
    const Closure *frame; /* that the next pointers belong to, or NULL */
} FieldList;

static json_t *addField(FieldList *list, uint64_t slot, const char *name)
{
    const Asked *asked = list->asked;
    json_t *row = putObject(asked->b, list->rows, NULL);
    Text frame = {0};
    putCount(asked->b, row, "slot", slot);
    if (list->frame) {
        textClosureName(&frame, asked->heap, list->frame);
        putText(asked->b, row, "name", &frame);
    } else {
        putString(asked->b, row, "name",
                  *name ? name : nameOfSlot(asked->heap, &asked->closure, slot));
    }
    return row;
}

static void addPointers(void *context, const uint64_t *fields, uint64_t count)
{
    FieldList *list = context;
    for (uint64_t i = 0; i < count && list->count + i < list->asked->query.limit; i++)
        putObjectRow(list->asked, addField(list, list->count + i + 1, ""), fields[i]);
    list->count += count;
}

static bool hasPlainFields(const Info *info)
{
    return info->traits & (IS_CONSTRUCTOR | IS_FUNCTION | IS_THUNK) && info->words &&
           info->type != CT_THUNK_STATIC;
}

static void addPlainFields(FieldList *list)
{
    const Asked *asked = list->asked;
    FieldCursor cursor = fieldCursor(asked->heap, &asked->closure);
    for (ClosureField field; nextField(&cursor, &field);) {
        if (list->count++ >= asked->query.limit)
            continue;
        json_t *row = addField(list, field.slot, field.name);
        if (field.type == REP_POINTER) {
            putObjectRow(asked, row, field.bits);
            continue;
        }
        Text value = {0};
        putString(asked->b, row, "address", NULL);
        textUnboxedField(&value, asked->heap, &field);
        putText(asked->b, row, "value", &value);
        if (field.type == REP_WORD) {
            textWordAsNumber(&value, field.bits);
            putText(asked->b, row, "as_number", &value);
        }
    }
}

static void putFields(const Asked *asked)
{
    FieldList list = {asked, .rows = putArray(asked->b, asked->answer, "fields")};
    Frames frames;
    Closure frame;
    if (asked->closure.info->type == CT_STACK && framesOf(asked->heap, &asked->closure, &frames)) {
        for (list.frame = &frame; nextFrame(asked->heap, &frames, &frame);)
            framePointers(asked->heap, &frame, addPointers, &list);
    } else if (hasPlainFields(asked->closure.info)) {
        addPlainFields(&list);
    } else {
        closurePointers(asked->heap, &asked->closure, addPointers, NULL, &list);
    }
    putCount(asked->b, asked->answer, "count", list.count);
}

/* An array's entries are its fields, and a String's are in its value. */
static void putEntries(const Asked *asked)
{
    EntryCursor entries;
    Entry entry;
    Closure value;
    if (!closureBehind(asked->heap, asked->closure.address, &value) ||
        value.info->traits & IS_ARRAY || !entriesOpen(&entries, asked->heap, &value))
        return;
    json_t *rows = putArray(asked->b, asked->answer, "entries");
    bool more = nextEntry(&entries, &entry);
    if (more && entries.container == KNOWN_CONS &&
        closureBehind(asked->heap, entry.value, &value) && isNamed(&value, "C#"))
        return;
    for (uint64_t i = 0; more && i < asked->query.limit; i++, more = nextEntry(&entries, &entry)) {
        json_t *row = putObject(asked->b, rows, NULL);
        Text key = {0};
        if (entry.shape == ENTRY_PAIR) {
            putBriefValue(asked, row, "key", entry.key);
        } else if (entry.shape != ENTRY_VALUE) {
            textFormat(&key, entry.shape == ENTRY_REST ? "the rest" : "%" PRId64,
                       (int64_t)entry.key);
            putText(asked->b, row, "key", &key);
        }
        if (entry.shape != ENTRY_INT)
            putObjectRow(asked, row, entry.value);
    }
    putFlag(asked->b, asked->answer, "more", more);
}

static RootPath putHolder(const Asked *asked)
{
    HeapQueries *queries = asked->queries;
    RootPath path = pathToCell(queries, asked->subject.cell);
    putString(asked->b, asked->answer, "holder",
              path.root ? rootPathWords(&queries->graph, &queries->strings, &path) : NULL);
    return path;
}

bool queryShow(const Asked *asked)
{
    Text value = {0};
    textValue(&value, asked->heap, asked->closure.address, WHOLE_VALUE);
    putText(asked->b, asked->answer, "value", &value);
    putCount(asked->b, asked->answer, "bytes", wholeSize(&asked->closure) * WORD_BYTES);
    putCount(asked->b, asked->answer, "retained_bytes",
             retainedBytes(asked->queries, asked->subject.cell));
    putHolder(asked);
    putFields(asked);
    putEntries(asked);
    return true;
}

static void nameRoots(const Asked *asked)
{
    HeapQueries *queries = asked->queries;
    const json_t *rows = field(asked->answer, "retained");
    Table rowOf = {0};
    for (size_t i = 0; i < json_array_size(rows); i++)
        asked->b->failed |=
            !tablePut(&rowOf, addressFromText(stringAt(json_array_get(rows, i), "address")), i);
    for (size_t i = queries->graph.roots.count; i-- > 0;) {
        const GraphRoot *root = &queries->graph.roots.items[i];
        const uint32_t *row = root->cell == NO_CELL
                                  ? NULL
                                  : tableFind(&rowOf, heapAddressOf(asked->heap, root->cell));
        if (row)
            putString(asked->b, json_array_get(rows, *row), "root",
                      describeRoot(&queries->graph, &queries->strings, root));
    }
    tableFree(&rowOf);
}

static void putGroups(const Asked *asked, const Children *children)
{
    json_t *rows = putArray(asked->b, asked->answer, "groups");
    uint64_t own = children->retainedBytes;
    for (size_t i = 0; i < children->types.count; i++) {
        const TypeGroup *group = &children->types.items[i];
        json_t *row = putObject(asked->b, rows, NULL);
        putString(asked->b, row, "name", group->info->censusName);
        putString(asked->b, row, "short_name",
                  shortTypeName(asked->queries, group->info->censusName));
        putCount(asked->b, row, "objects", group->objects);
        putCount(asked->b, row, "retained_bytes", group->retainedBytes);
        own -= group->retainedBytes;
    }
    putCount(asked->b, asked->answer, "own_bytes", own);
}

bool queryRetained(const Asked *asked)
{
    Pool pool = {0};
    const char *types[MAX_GROUP_DEPTH];
    size_t depth = 0;
    json_t *below = asked->query.name ? putArray(asked->b, asked->answer, "group") : NULL;
    for (const char *at = asked->query.name; at && depth < MAX_GROUP_DEPTH; depth++) {
        types[depth] = poolFormat(&pool, "%.*s", (int)strcspn(at, "\n"), at);
        putString(asked->b, below, NULL, shortTypeName(asked->queries, types[depth]));
        at = (at = strchr(at, '\n')) ? at + 1 : NULL;
    }
    Children children = {0};
    Cell cell = asked->subject.cell;
    bool done = (cell == NO_CELL && asked->query.address) ||
                findChildren(asked->queries, cell, types, depth, asked->query.limit, &children);
    putCount(asked->b, asked->answer, "retained_bytes", children.retainedBytes);
    putRanking(asked, "retained", &children.ranking);
    putGroups(asked, &children);
    if (depth > 0)
        putCount(asked->b, asked->answer, "objects", children.members);
    if (!asked->query.address)
        nameRoots(asked);
    done = done && !pool.failed;
    childrenFree(&children);
    poolFree(&pool);
    return done || failNoMemory(asked->error);
}

bool queryReferrersOf(const Asked *asked)
{
    HeapQueries *queries = asked->queries;
    uint64_t limit = asked->query.limit;
    Referrers found;
    bool done = queryReferrers(&queries->graph, &queries->referrers, asked->subject, limit, limit,
                               &found, asked->error);
    json_t *roots = putArray(asked->b, asked->answer, "roots");
    json_t *rows = putArray(asked->b, asked->answer, "referrers");
    for (size_t i = 0; i < found.first.count; i++) {
        const Referrer *referrer = &found.first.items[i];
        Closure holder;
        if (referrer->root) {
            putString(asked->b, roots, NULL,
                      describeRoot(&queries->graph, &queries->strings, referrer->root));
        } else if (closureAt(asked->heap, referrer->address, &holder)) {
            json_t *row = putObject(asked->b, rows, NULL);
            putObjectRow(asked, row, referrer->address);
            putCount(asked->b, row, "slot", referrer->slot);
            putString(asked->b, row, "name", nameOfSlot(asked->heap, &holder, referrer->slot));
        }
    }
    putFlag(asked->b, asked->answer, "more", found.count > limit);
    free(found.first.items);
    return done;
}

/* Each step goes into "path" as words, and into "steps" with its address. */
static void putStep(const Asked *asked, Text *words, Cell cell, uint64_t count)
{
    json_t *step = putObject(asked->b, json_object_get(asked->answer, "steps"), NULL);
    if (cell != NO_CELL) {
        Closure closure = graphNode(&asked->queries->graph, cell);
        putAddress(asked->b, step, "address", closure.address);
        putClosureName(asked, step, &closure);
    } else {
        putString(asked->b, step, "address", NULL);
        putString(asked->b, step, "closure", textString(words));
    }
    putCount(asked->b, step, "count", count);
    if (count > 1)
        textFormat(words, " x %s", figureCount(count).text);
    putText(asked->b, json_object_get(asked->answer, "path"), NULL, words);
}

bool queryPath(const Asked *asked)
{
    const Graph *graph = &asked->queries->graph;
    RootPath path = putHolder(asked);
    Text words = {0};
    putArray(asked->b, asked->answer, "path");
    putArray(asked->b, asked->answer, "steps");
    if (path.root) {
        textPut(&words, describeRoot(graph, &asked->queries->strings, path.root));
        putStep(asked, &words, NO_CELL, 1);
    }
    for (size_t i = 0; i < path.count; i++) {
        if (i == PATH_END_RUNS && path.omitted > 0) {
            textPut(&words, "more closures");
            putStep(asked, &words, NO_CELL, path.omitted);
        }
        textPut(&words, graphNode(graph, path.runs[i].first).info->name);
        putStep(asked, &words, path.runs[i].first, path.runs[i].count);
    }
    return true;
}
