/* Reading a saved report. The file is not trusted: each field that we know is checked against the
 * shapes below, so that a damaged report is refused and never rendered as a healthy one. Fields
 * that we do not know are kept, and an optional field may be null. */
#include "report/json/Document.h"

#include <errno.h>
#include <string.h>

enum { MAX_REPORT_MIB = 256 };

typedef enum Type { COUNT, REAL, FLAG, STRING, STRINGS, COUNTS, OBJECT, OBJECTS } Type;

/* A list of these ends with a NULL key. */
typedef struct Field {
    const char *key;
    Type type;
    bool required;
    const struct Field *shape; /* of an OBJECT, or of each of OBJECTS */
} Field;

#define NEEDS(key, type)                                                                           \
    {                                                                                              \
        key, type, true, NULL                                                                      \
    }
#define MAY(key, type)                                                                             \
    {                                                                                              \
        key, type, false, NULL                                                                     \
    }
#define PLACE                                                                                      \
    MAY("location", STRING), MAY("name", STRING), MAY("name_is_guess", FLAG), MAY("type", STRING), \
        MAY("source", STRING)

static const Field CENSUS_ROW[] = {
    NEEDS("name", STRING), MAY("objects", COUNT), NEEDS("bytes", COUNT), {0}};
static const Field RETAINER_ROW[] = {
    NEEDS("set", STRINGS), NEEDS("bytes", COUNT), MAY("id", COUNT), {0}};
static const Field SAMPLE[] = {
    MAY("seconds", REAL),
    NEEDS("live_bytes", COUNT),
    MAY("marked_bytes", COUNT),
    MAY("pinned_padding", COUNT),
    MAY("objects", COUNT),
    MAY("pause_ms", REAL),
    MAY("after_major_gc", FLAG),
    MAY("moment", STRING),
    MAY("approximate", FLAG),
    MAY("invalid_closures", COUNT),
    MAY("rss_bytes", COUNT),
    MAY("work_stack_peak", COUNT),
    MAY("work_stack_spills", COUNT),
    MAY("fragmentation", COUNTS),
    {"census", OBJECTS, false, CENSUS_ROW},
    {"retainers", OBJECTS, false, RETAINER_ROW},
    {0},
};

static const Field TARGET[] = {
    NEEDS("runtime", STRING),
    MAY("version", STRING),
    MAY("threaded", FLAG),
    MAY("version_tested", FLAG),
    MAY("command", STRINGS),
    MAY("ending", STRING),
    MAY("pid", COUNT),
    MAY("launcher", FLAG),
    MAY("seconds", REAL),
    MAY("unseen_seconds", REAL),
    {0},
};
static const Field REQUESTED[] = {
    MAY("fragmentation", FLAG),
    MAY("blackholes", FLAG),
    MAY("sanity", FLAG),
    MAY("retainers", FLAG),
    {0},
};

static const Field LOST_GROUP[] = {
    NEEDS("descriptor", STRING),
    NEEDS("blocks", COUNT),
    MAY("address", STRING),
    MAY("allocated_by", STRING),
    {0},
};
static const Field BLOCKS[] = {
    MAY("seconds", REAL),
    NEEDS("megablocks", COUNT),
    NEEDS("owned", COUNT),
    NEEDS("free", COUNT),
    NEEDS("lost", COUNT),
    MAY("unchecked", COUNT),
    MAY("unchecked_because", STRING),
    MAY("by_owner", COUNTS),
    {"lost_groups", OBJECTS, false, LOST_GROUP},
    {0},
};

static const Field POINT[] = {
    NEEDS("seconds", REAL), NEEDS("bytes", COUNT), MAY("thunks", COUNT), MAY("depth", COUNT), {0}};
static const Field A_PLACE[] = {PLACE, {0}};
static const Field FINDING[] = {
    NEEDS("kind", STRING),
    NEEDS("bytes", COUNT),
    MAY("count", COUNT),
    MAY("path", STRINGS),
    PLACE,
    MAY("place_holds", FLAG),
    MAY("subject", STRING),
    MAY("container", STRING),
    MAY("place_adds", FLAG),
    {"allocated_at", OBJECTS, false, A_PLACE},
    {"cost_centre_stack", OBJECTS, false, A_PLACE},
    MAY("cost_centre_share", REAL),
    MAY("holder", STRING),
    MAY("entries", COUNT),
    MAY("collection", STRING),
    MAY("element", STRING),
    MAY("examples", STRING),
    MAY("cause", STRING),
    MAY("evidence", STRING),
    MAY("foreign_bytes", COUNT),
    MAY("budget_bytes", COUNT),
    MAY("held_bytes", COUNT),
    MAY("bytes_per_second", REAL),
    MAY("depth", COUNT),
    MAY("waited_seconds", REAL),
    MAY("shared_fraction", REAL),
    MAY("doubt", STRING),
    MAY("ignored_by", STRING),
    {"history", OBJECTS, false, POINT},
    {0},
};

static const Field HOLDING[] = {
    MAY("seconds", REAL),
    MAY("path", STRINGS),
    PLACE,
    MAY("holder", STRING),
    MAY("trend", STRING),
    MAY("reported", FLAG),
    NEEDS("bytes", COUNT),
    MAY("objects", COUNT),
    MAY("thunks", COUNT),
    MAY("depth", COUNT),
    {"history", OBJECTS, false, POINT},
    {0},
};

static const Field DOMINATOR[] = {
    MAY("name", STRING),        MAY("parent", COUNT),           MAY("objects", COUNT),
    NEEDS("self_bytes", COUNT), NEEDS("retained_bytes", COUNT), {0},
};

static const Field THUNK_NODE[] = {
    MAY("closure", STRING),
    PLACE,
    MAY("is_thunk", FLAG),
    MAY("objects", COUNT),
    MAY("bytes", COUNT),
    MAY("depth", COUNT),
    MAY("reachable_thunks", COUNT),
    {0},
};
static const Field THUNK_EDGE[] = {
    NEEDS("from", COUNT), NEEDS("to", COUNT), MAY("pointers", COUNT), {0}};
static const Field THUNK_GRAPH[] = {
    {"nodes", OBJECTS, true, THUNK_NODE}, {"edges", OBJECTS, true, THUNK_EDGE}, {0}};

static const Field KEEPER[] = {
    MAY("name", STRING), MAY("objects", COUNT), MAY("bytes", COUNT), MAY("megablocks", COUNT), {0}};
static const Field MEGABLOCK[] = {
    NEEDS("address", STRING), MAY("live_bytes", COUNT), NEEDS("blocks", COUNTS), {0}};
static const Field SIZE_CLASS[] = {
    NEEDS("slot_bytes", COUNT),
    MAY("segments", COUNT),
    MAY("live_slots", COUNT),
    MAY("dead_slots", COUNT),
    MAY("unused_slots", COUNT),
    MAY("live_bytes", COUNT),
    {0},
};
static const Field MEGABLOCK_USE[] = {
    MAY("seconds", REAL),
    MAY("empty_segments", COUNT),
    {"size_classes", OBJECTS, false, SIZE_CLASS},
    MAY("returnable", COUNT),
    MAY("sparse", COUNT),
    MAY("peak_megablocks", COUNT),
    MAY("peak_unused_bytes", COUNT),
    MAY("peak_is_exact", FLAG),
    {"keepers", OBJECTS, false, KEEPER},
    {"map", OBJECTS, false, MEGABLOCK},
    {0},
};

static const Field INDIRECTEE[] = {
    NEEDS("state", STRING), MAY("indirectee", STRING), NEEDS("count", COUNT), {0}};
static const Field CONTENTION[] = {
    PLACE, MAY("threads", COUNT), MAY("most_at_once", COUNT), MAY("waited_seconds", REAL), {0}};
static const Field BLACKHOLES[] = {
    MAY("measured", FLAG),
    {"indirectees", OBJECTS, false, INDIRECTEE},
    {"contention", OBJECTS, false, CONTENTION},
    {0},
};

static const Field WASTE_ROW[] = {
    NEEDS("kind", STRING), NEEDS("bytes", COUNT),    MAY("holder", STRING),
    MAY("objects", COUNT), MAY("used_bytes", COUNT), {0},
};
static const Field CHANGE[] = {
    NEEDS("name", STRING), NEEDS("bytes_before", COUNT), NEEDS("bytes_after", COUNT), {0}};
static const Field DIFF[] = {
    NEEDS("live_bytes_before", COUNT),
    NEEDS("live_bytes_after", COUNT),
    {"changes", OBJECTS, true, CHANGE},
    {"holders", OBJECTS, true, CHANGE},
    {0},
};

static const Field SANITY[] = {
    MAY("checked", FLAG), MAY("fault_count", COUNT), MAY("faults", STRINGS), {0}};

static const Field ROW[] = {
    NEEDS("kind", STRING),
    NEEDS("lifetime", STRING),
    NEEDS("rank", STRING),
    NEEDS("owner", STRING),
    NEEDS("route", STRING),
    NEEDS("family", STRING),
    NEEDS("commonest", STRING),
    NEEDS("heap", STRING),
    NEEDS("measures", COUNTS),
    NEEDS("path", STRINGS),
    PLACE,
    {"thunk", OBJECT, false, A_PLACE},
    MAY("shared_fraction", REAL),
    {0},
};
static const Field TABLE[] = {NEEDS("seconds", REAL),       NEEDS("clock", REAL),
                              NEEDS("idle", REAL),          MAY("exit", FLAG),
                              {"rows", OBJECTS, true, ROW}, {0}};
static const Field RECORDING[] = {MAY("end_clock", REAL),
                                  MAY("deliberate", FLAG),
                                  MAY("finished", FLAG),
                                  {"tables", OBJECTS, true, TABLE},
                                  {0}};

static const Field DOCUMENT[] = {
    MAY("generator", STRING),
    {"target", OBJECT, true, TARGET},
    {"requested", OBJECT, false, REQUESTED},
    {"findings", OBJECTS, true, FINDING},
    {"ignored_findings", OBJECTS, false, FINDING},
    MAY("notes", STRINGS),
    MAY("growth_judged", FLAG),
    MAY("samples_taken", COUNT),
    {"blocks", OBJECT, true, BLOCKS},
    MAY("leftovers", COUNTS),
    {"peak", OBJECT, true, SAMPLE},
    {"samples", OBJECTS, true, SAMPLE},
    {"holdings", OBJECTS, false, HOLDING},
    {"latest_holdings", OBJECTS, false, HOLDING},
    MAY("unfinished", FLAG),
    {"dominators", OBJECTS, false, DOMINATOR},
    {"thunk_graph", OBJECT, false, THUNK_GRAPH},
    {"megablock_use", OBJECT, false, MEGABLOCK_USE},
    {"waste", OBJECTS, false, WASTE_ROW},
    MAY("waste_totals", COUNTS),
    MAY("waste_seconds", REAL),
    MAY("dominators_seconds", REAL),
    {"diff", OBJECT, false, DIFF},
    {"blackholes", OBJECT, false, BLACKHOLES},
    {"sanity", OBJECT, false, SANITY},
    MAY("run_notes", STRINGS),
    {"other_processes", OBJECTS, false, (const Field[]){{0}}}, /* see checkOtherProcesses */
    {"recording", OBJECT, false, RECORDING},
    {0},
};

static bool isCount(const json_t *value)
{
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static bool allOfType(const json_t *array, json_type type)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_typeof(json_array_get(array, i)) != type)
            return false;
    return json_is_array(array);
}

static bool allCounts(json_t *object)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!isCount(json_object_iter_value(at)))
            return false;
    return json_is_object(object);
}

/* What the value should have been, or NULL if it is. */
static const char *mismatch(json_t *value, Type type)
{
    double real = json_number_value(value);
    switch (type) {
    case COUNT:
        return isCount(value) ? NULL : "a whole number, 0 or more";
    case REAL:
        return json_is_number(value) && real >= 0 && real <= 1e18 ? NULL
                                                                  : "a number from 0 to 1e18";
    case FLAG:
        return json_is_boolean(value) ? NULL : "true or false";
    case STRING:
        return json_is_string(value) ? NULL : "a string";
    case STRINGS:
        return allOfType(value, JSON_STRING) ? NULL : "an array of strings";
    case COUNTS:
        return allCounts(value) ? NULL : "an object of whole numbers, 0 or more";
    case OBJECT:
        return json_is_object(value) ? NULL : "an object";
    default:
        return allOfType(value, JSON_OBJECT) ? NULL : "an array of objects";
    }
}

/* Recurses only as deep as the shapes nest. */
static bool checkShape(const json_t *object, const Field *shape, const char *where, Error *error)
{
    for (const Field *known = shape; known->key; known++) {
        json_t *value = field(object, known->key);
        if (!known->required && (!value || json_is_null(value)))
            continue;
        if (!value)
            return failWith(error, "%s%s is missing", where, known->key);
        const char *expected = mismatch(value, known->type);
        if (expected)
            return failWith(error, "%s%s should be %s", where, known->key, expected);
        char inner[128];
        if (known->type == OBJECT) {
            snprintf(inner, sizeof inner, "%s%s.", where, known->key);
            if (!checkShape(value, known->shape, inner, error))
                return false;
        }
        for (size_t i = 0; known->type == OBJECTS && i < json_array_size(value); i++) {
            snprintf(inner, sizeof inner, "%s%s[%zu].", where, known->key, i);
            if (!checkShape(json_array_get(value, i), known->shape, inner, error))
                return false;
        }
    }
    return true;
}

static bool checkIndices(const json_t *document, Error *error)
{
    const json_t *nodes = field(document, "dominators"), *graph = field(document, "thunk_graph");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        uint64_t parent = countAt(node, "parent");
        if (i == 0 ? parent != 0 : parent >= i || !isCount(field(node, "parent")))
            return failWith(error, "dominators[%zu].parent should be an earlier node", i);
    }
    for (size_t i = 0; i < lengthAt(graph, "edges"); i++) {
        const json_t *edge = json_array_get(field(graph, "edges"), i);
        size_t count = lengthAt(graph, "nodes");
        if (countAt(edge, "from") >= count || countAt(edge, "to") >= count)
            return failWith(error, "thunk_graph.edges[%zu] names a node that is not there", i);
    }
    return true;
}

static bool checkOtherProcesses(const json_t *document, Error *error)
{
    for (size_t i = 0; i < lengthAt(document, "other_processes"); i++) {
        const json_t *other = json_array_get(field(document, "other_processes"), i);
        char where[48];
        snprintf(where, sizeof where, "other_processes[%zu].", i);
        if (!checkShape(other, DOCUMENT, where, error) || !checkIndices(other, error))
            return false;
        if (lengthAt(other, "other_processes") > 0)
            return failWith(error, "%sother_processes should be empty", where);
    }
    return true;
}

static bool checkDocument(const json_t *document, Error *error)
{
    json_int_t format = json_integer_value(field(document, "format"));
    if (format < 1)
        return failWith(error, "not a report from --json: it has no \"format\" number");
    if (format > DOCUMENT_FORMAT)
        return failWith(error,
                        "the report has format %lld and this rtscope reads format %d: "
                        "use a newer rtscope",
                        (long long)format, DOCUMENT_FORMAT);
    return checkShape(document, DOCUMENT, "", error) && checkIndices(document, error) &&
           checkOtherProcesses(document, error);
}

json_t *documentParse(const char *bytes, size_t count, Error *error)
{
    if (count >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0)) {
        failWith(error, "the file is in UTF-16: save it as UTF-8");
        return NULL;
    }
    size_t skip = count >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t syntax;
    errno = 0;
    json_t *document = json_loadb(bytes + skip, count - skip, JSON_REJECT_DUPLICATES, &syntax);
    if (!document && errno == ENOMEM) {
        failNoMemory(error);
    } else if (!document) {
        Text cause = {0}; /* Jansson quotes the file */
        textName(&cause, syntax.text, sizeof syntax.text);
        failWith(error, "not valid JSON at line %d, column %d: %s", syntax.line, syntax.column,
                 textString(&cause));
        textFree(&cause);
    } else if (!checkDocument(document, error)) {
        json_decref(document);
        return NULL;
    }
    return document;
}

static bool readWhole(const char *path, Text *text, Error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return failWith(error, "%s", strerror(errno));
    const size_t limit = (size_t)MAX_REPORT_MIB << 20;
    char chunk[16384];
    while (text->length <= limit && !text->failed && !feof(file) && !ferror(file))
        textAppend(text, chunk, fread(chunk, 1, sizeof chunk, file));
    int cause = ferror(file) ? errno : 0;
    fclose(file);
    if (cause)
        return failWith(error, "%s", strerror(cause));
    if (text->length > limit)
        return failWith(error, "a report can be at most %d MiB", MAX_REPORT_MIB);
    if (text->failed)
        return failNoMemory(error);
    return text->length > 0 || failWith(error, "the file is empty: did the run finish?");
}

json_t *documentRead(const char *path, Error *error)
{
    Text text = {0};
    Error cause;
    json_t *document =
        readWhole(path, &text, &cause) ? documentParse(text.bytes, text.length, &cause) : NULL;
    textFree(&text);
    if (!document)
        failWith(error, "cannot read %.200s: %.290s", path, cause.message);
    return document;
}
