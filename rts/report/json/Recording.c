#include "report/json/Recording.h"

#include "diag/leaks/Findings.h"
#include "report/Vocabulary.h"
#include "report/json/JsonBuilder.h"
#include "report/json/WriterJson.h"

#include <stdlib.h>
#include <string.h>

/* Format 1 does not say its number. It has no units, and its narrowest key is a rank by size, which
 * serves in the same way as a path's. */
enum { RECORDING_FORMAT = 2 };

static const char *const MEASURES[MEASURE_COUNT] = {
    [MEASURE_BYTES] = "bytes",
    [MEASURE_OBJECTS] = "objects",
    [MEASURE_USED_BYTES] = "used_bytes",
    [MEASURE_ROOTS] = "roots",
    [MEASURE_FRAMES] = "frames",
    [MEASURE_STACK_BYTES] = "stack_bytes",
    [MEASURE_THUNKS] = "thunks",
    [MEASURE_LAZY_BYTES] = "lazy_bytes",
    [MEASURE_LINKS] = "links",
    [MEASURE_LINK_BYTES] = "link_bytes",
    [MEASURE_STREAM_BYTES] = "stream_bytes",
    [MEASURE_ENTRIES] = "entries",
    [MEASURE_SLICE_BYTES] = "slice_bytes",
    [MEASURE_BUFFER_BYTES] = "buffer_bytes",
    [MEASURE_THREADS_HELD] = "threads_held",
    [MEASURE_PINNED_OBJECTS] = "pinned_objects",
    [MEASURE_PINNED_WASTE] = "pinned_waste",
    [MEASURE_DEAD_WEAKS] = "dead_weaks",
    [MEASURE_DEPTH] = "depth",
    [MEASURE_TYPES] = "types",
};
static const char *const KINDS[STRUCTURE_KINDS] = {
    [STRUCTURE_DATA] = "data",
    [STRUCTURE_STACK] = "stack",
    [STRUCTURE_THREADS] = "threads",
    [STRUCTURE_STABLE_POINTERS] = "stable-pointers",
    [STRUCTURE_WEAK_POINTERS] = "weak-pointers",
    [STRUCTURE_OTHER] = "other",
    [STRUCTURE_FOREIGN] = "foreign",
};
static const char *const LIFETIMES[] = {[LIFETIME_COMPUTATION] = "computation",
                                        [LIFETIME_THREAD] = "thread",
                                        [LIFETIME_TAKEN] = "taken",
                                        [LIFETIME_LASTING] = "lasting"};
static const char *const KEYS[KEY_LEVELS] = {
    [KEY_PATH] = "path_key", [KEY_OWNER] = "owner",    [KEY_ROUTE] = "route",
    [KEY_FAMILY] = "family", [KEY_TYPE] = "commonest", [KEY_HEAP] = "heap"};

static const Field ROW[] = {
    {"kind", FIELD_STRING, .required = true},
    {"lifetime", FIELD_STRING, .required = true},
    {"path_key", .type = FIELD_ADDRESS}, /* required, once the recording is upgraded */
    {"owner", FIELD_ADDRESS, .required = true},
    {"route", FIELD_ADDRESS, .required = true},
    {"family", FIELD_ADDRESS, .required = true},
    {"commonest", FIELD_ADDRESS, .required = true},
    {"heap", FIELD_ADDRESS, .required = true},
    {"measures", FIELD_COUNTS, .required = true},
    {"path", FIELD_STRINGS, .required = true},
    {MORE_OF(PLACE_FIELDS)},
    {"thunk", GROUP_OF(PLACE_FIELDS)},
    {"made_of", FIELD_OBJECTS, CENSUS_FIELDS, .byHand = true},
    {"shared_fraction", .type = FIELD_REAL},
    {0},
};

static const Field TABLE[] = {
    {"seconds", VALUE_OF(SampleTable, seconds), .required = true},
    {"clock", VALUE_OF(SampleTable, clock), .required = true},
    {"idle", VALUE_OF(SampleTable, idle), .required = true},
    {"exit", VALUE_OF(SampleTable, isExit)},
    {"late", VALUE_OF(SampleTable, isLate)},
    {"rows", FIELD_OBJECTS, ROW, .required = true, .byHand = true},
    {0},
};

const Field RECORDING_FIELDS[] = {
    {"end_clock", VALUE_OF(History, endClock)},
    {"deliberate", VALUE_OF(History, deliberate)},
    {"finished", VALUE_OF(History, finished)},
    {"tables", FIELD_OBJECTS, TABLE, .required = true, .byHand = true},
    {0},
};

static const char *const SHAPES_NAMED[SHAPES] = {
    [SHAPE_DATA] = "data",     [SHAPE_THUNKS] = "thunks",       [SHAPE_SPINE] = "spine",
    [SHAPE_FRAMES] = "frames", [SHAPE_FUNCTIONS] = "functions", [SHAPE_METHOD] = "method",
    [SHAPE_WEAK] = "weak"};

static void putUnit(Builder *b, json_t *object, const Unit *unit)
{
    putString(b, object, "shape", SHAPES_NAMED[unit->shape]);
    putCount(b, object, "repeats", unit->repeats);
    putString(b, object, "container", containerKey(unit->keeper));
    putString(b, object, "slot", unit->slot);
    putPlace(b, putObject(b, object, "code"), &unit->code);
    putPlace(b, putObject(b, object, "holder"), &unit->holder);
    putPlace(b, putObject(b, object, "outer"), &unit->outer);
    if (unit->declaration.location)
        putPlace(b, putObject(b, object, "declaration"), &unit->declaration);
}

static void putContents(Builder *b, json_t *row, const Contents *contents)
{
    putFlag(b, row, "queue", contents->isQueue);
    putString(b, row, "holder", contents->holder);
    putString(b, row, "collection", contents->collection);
    putString(b, row, "element", contents->element);
    putString(b, putObject(b, row, "thunk"), "holder", contents->thunkHolder);
}

static void putRow(Builder *b, json_t *object, const Row *row)
{
    putString(b, object, "kind", KINDS[row->kind]);
    putString(b, object, "lifetime", LIFETIMES[row->lifetime]);
    for (KeyLevel level = 0; level < KEY_LEVELS; level++)
        putAddress(b, object, KEYS[level], row->keys[level]);
    json_t *measures = putObject(b, object, "measures");
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (row->measures.of[measure] > 0)
            putCount(b, measures, MEASURES[measure], row->measures.of[measure]);
    putAddress(b, object, "threads_held", row->threadsHeldKey);
    putStrings(b, object, "path", row->path.steps, row->path.count);
    putPlace(b, object, &row->place);
    putPlaces(b, object, "makers", row->makers, row->makerCount);
    json_t *madeOf = row->madeOfCount > 0 ? putArray(b, object, "made_of") : NULL;
    for (size_t i = 0; i < row->madeOfCount; i++)
        putCensusRow(b, madeOf, &row->madeOf[i]);
    putCostCentres(b, object, &row->costCentres);
    putContents(b, object, &row->contents);
    putUnit(b, putObject(b, object, "unit"), &row->unit);
    if (row->likelyWriter.location)
        putPlace(b, putObject(b, object, "likely_writer"), &row->likelyWriter);
    putFlag(b, object, "place_holds", row->placeHolds);
    putString(b, object, "subject", row->subject);
    putString(b, object, "examples", row->examples);
    putString(b, object, "container", containerKey(row->dataKeeper));
    if (row->sharedFraction >= 0)
        putReal(b, object, "shared_fraction", row->sharedFraction);
}

void putRecording(Builder *b, json_t *document, const History *history)
{
    json_t *recording =
        writeFields(b, putObject(b, document, "recording"), RECORDING_FIELDS, history);
    putCount(b, recording, "format", RECORDING_FORMAT);
    putWriteSites(b, recording, &history->writeSites);
    json_t *tables = putArray(b, recording, "tables");
    for (const SampleTable *table = history->tables; table < history->tables + history->count;
         table++) {
        json_t *object = writeFields(b, putObject(b, tables, NULL), TABLE, table);
        json_t *rows = putArray(b, object, "rows");
        for (size_t i = 0; i < table->rowCount && !b->failed; i++)
            putRow(b, putObject(b, rows, NULL), &table->rows[i]);
    }
}

/* `count` if the word is not among them. */
static unsigned numberOf(const char *word, const char *const words[], unsigned count)
{
    unsigned at = 0;
    while (at < count && strcmp(word, words[at]) != 0)
        at++;
    return at;
}

uint64_t hexAt(const json_t *object, const char *key)
{
    return strtoull(stringAt(object, key), NULL, 16);
}

/* A recording from before there were units has a cause where this has "queue". */
static Contents contentsIn(const json_t *row)
{
    return (Contents){.holder = json_string_value(field(row, "holder")),
                      .collection = json_string_value(field(row, "collection")),
                      .element = json_string_value(field(row, "element")),
                      .thunkHolder = json_string_value(field(field(row, "thunk"), "holder")),
                      .isQueue = flagAt(row, "queue") ||
                                 causeNamed(stringAt(row, "cause")) == CAUSE_SLOW_CONSUMER};
}

/* A recording from before there were units has the causes that its rows would have. */
static Unit unitOfOlderRow(const json_t *row)
{
    const json_t *thunk = field(row, "thunk");
    Cause ofThunks = causeNamed(stringAt(thunk, "cause"));
    Unit unit = {.keeper = containerNamed(stringAt(thunk, "container")), .code = placeIn(thunk)};
    if (causeNamed(stringAt(row, "cause")) == CAUSE_CLOSURE_CHAIN)
        return (Unit){SHAPE_FUNCTIONS, LONG_RUN_OF_FUNCTIONS, .code = placeIn(row)};
    if (flagAt(row, "place_holds"))
        unit.holder = placeIn(row);
    if (countAt(field(row, "measures"), "frames") > 0)
        unit.code = placeIn(row);
    else if (ofThunks != CAUSE_UNKNOWN)
        unit.shape = ofThunks == CAUSE_LAZY_SPINE      ? SHAPE_SPINE
                     : ofThunks == CAUSE_CLOSURE_CHAIN ? SHAPE_FUNCTIONS
                                                       : SHAPE_THUNKS;
    return unit;
}

static Unit unitIn(const json_t *row)
{
    const json_t *unit = field(row, "unit");
    if (!unit)
        return unitOfOlderRow(row);
    return (Unit){numberOf(stringAt(unit, "shape"), SHAPES_NAMED, SHAPES) % SHAPES,
                  (uint32_t)countAt(unit, "repeats"),
                  containerNamed(stringAt(unit, "container")),
                  json_string_value(field(unit, "slot")),
                  placeIn(field(unit, "code")),
                  placeIn(field(unit, "holder")),
                  placeIn(field(unit, "declaration")),
                  .outer = placeIn(field(unit, "outer"))};
}

static const Place *placesIn(const json_t *array, Pool *pool)
{
    Place *places = poolAlloc(pool, json_array_size(array), sizeof *places);
    for (size_t i = 0; places && i < json_array_size(array); i++)
        places[i] = placeIn(json_array_get(array, i));
    return places;
}

static const CensusRow *censusIn(const json_t *array, Pool *pool)
{
    CensusRow *rows = poolAlloc(pool, json_array_size(array), sizeof *rows);
    for (size_t i = 0; rows && i < json_array_size(array); i++)
        readFields(json_array_get(array, i), CENSUS_FIELDS, &rows[i]);
    return rows;
}

/* The row borrows the document's strings. */
static bool readRow(const json_t *object, Pool *pool, Row *row, Error *error)
{
    const json_t *path = field(object, "path"), *shared = field(object, "shared_fraction");
    *row = (Row){
        numberOf(stringAt(object, "kind"), KINDS, COUNT_OF(KINDS)),
        numberOf(stringAt(object, "lifetime"), LIFETIMES, COUNT_OF(LIFETIMES)),
        .threadsHeldKey = hexAt(object, "threads_held"),
        .contents = contentsIn(object),
        .unit = unitIn(object),
        .likelyWriter = placeIn(field(object, "likely_writer")),
        .path = {poolAlloc(pool, json_array_size(path), sizeof(char *)), json_array_size(path)},
        .place = placeIn(object),
        .makers = placesIn(field(object, "makers"), pool),
        .makerCount = lengthAt(object, "makers"),
        .madeOf = censusIn(field(object, "made_of"), pool),
        .madeOfCount = lengthAt(object, "made_of"),
        .costCentres = {{placesIn(field(object, "cost_centre_stack"), pool),
                         lengthAt(object, "cost_centre_stack")},
                        realAt(object, "cost_centre_share")},
        .subject = json_string_value(field(object, "subject")),
        .examples = json_string_value(field(object, "examples")),
        .dataKeeper = containerNamed(stringAt(object, "container")),
        .sharedFraction = json_is_number(shared) ? json_number_value(shared) : -1,
        .placeHolds = flagAt(object, "place_holds")};
    if (pool->failed)
        return failNoMemory(error);
    for (size_t i = 0; i < row->path.count; i++)
        row->path.steps[i] = stringOf(json_array_get(path, i));
    for (KeyLevel level = 0; level < KEY_LEVELS; level++)
        row->keys[level] = hexAt(object, KEYS[level]);
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        row->measures.of[measure] = countAt(field(object, "measures"), MEASURES[measure]);
    if (!field(object, KEYS[KEY_PATH]))
        return failWith(error, "the recording has a row whose path_key is missing");
    return (row->kind < COUNT_OF(KINDS) && row->lifetime < COUNT_OF(LIFETIMES)) ||
           failWith(error, "the recording has a row of an unknown kind or lifetime");
}

static bool readTable(const json_t *object, History *history, Error *error)
{
    const json_t *rows = field(object, "rows");
    SampleTable table = {.rowCount = json_array_size(rows)};
    readFields(object, TABLE, &table);
    const SampleTable *before = history->count > 0 ? &history->tables[history->count - 1] : NULL;
    if (before && (table.clock < before->clock || before->isExit))
        return failWith(error, "the recording's tables are not in the order of time");
    if (table.rowCount > MAX_ROWS)
        return failWith(error, "a table of a recording can have at most %d rows", MAX_ROWS);
    table.rows = poolAlloc(&table.pool, table.rowCount, sizeof *table.rows);
    bool done = table.rows;
    if (!done)
        failNoMemory(error);
    for (size_t i = 0; done && i < table.rowCount; i++)
        done = readRow(json_array_get(rows, i), &table.pool, &table.rows[i], error);
    historyAdd(history, &table);
    return done;
}

static void keepUntabled(Builder *b, json_t *findings, const json_t *earlier)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        json_t *finding = json_array_get(earlier, i);
        const char *name = stringAt(finding, "kind");
        FindingKind kind = findingKindNamed(name, strlen(name));
        json_object_del(finding, "ignored_by");
        if (kind == FINDING_LOST_BLOCKS || kind == FINDING_BLACKHOLE_CONTENTION ||
            kind == FINDING_OVER_BUDGET)
            put(b, findings, NULL, json_incref(finding));
    }
}

static bool judgeAgain(json_t *document, const History *history, Error *error)
{
    Builder b = {0};
    Pool pool = {0};
    Report report = {0};
    json_t *findings = json_incref(field(document, "findings"));
    json_t *ignored = json_incref(field(document, "ignored_findings"));
    drawFindings(history, NULL, 0, &pool, &report);
    putVerdict(&b, document, &report);
    keepUntabled(&b, field(document, "findings"), findings);
    keepUntabled(&b, field(document, "findings"), ignored);
    b.failed |= pool.failed;
    json_decref(findings);
    json_decref(ignored);
    poolFree(&pool);
    return !b.failed || failNoMemory(error);
}

static bool renameRanks(const json_t *objects)
{
    for (size_t i = 0; i < json_array_size(objects); i++) {
        json_t *object = json_array_get(objects, i), *rank = field(object, "rank");
        if (rank && (json_object_set(object, KEYS[KEY_PATH], rank) != 0 ||
                     json_object_del(object, "rank") != 0))
            return false;
    }
    return true;
}

/* It keeps its number, and all else that it has: unitIn and contentsIn read that as it is. */
static bool upgrade(const json_t *recording, Error *error)
{
    const json_t *tables = field(recording, "tables");
    uint64_t format = field(recording, "format") ? countAt(recording, "format") : 1;
    if (format < 1 || format > RECORDING_FORMAT)
        return failWith(error, "the recording is of a format that only a later rtscope can replay");
    bool done = format > 1 || renameRanks(field(recording, "write_sites"));
    for (size_t i = 0; done && format == 1 && i < json_array_size(tables); i++)
        done = renameRanks(field(json_array_get(tables, i), "rows"));
    return done || failNoMemory(error);
}

bool replayRecording(json_t *document, Error *error)
{
    const json_t *recording = field(document, "recording"), *tables = field(recording, "tables");
    if (!tables)
        return failWith(error, "the report holds no recording: give --record to the run itself");
    History *history = calloc(1, sizeof *history);
    if (!history)
        return failNoMemory(error);
    bool done = upgrade(recording, error) && readWriteSites(recording, &history->writeSites, error);
    for (size_t i = 0; done && i < json_array_size(tables); i++)
        done = readTable(json_array_get(tables, i), history, error);
    double lastClock = history->endClock;
    readFields(recording, RECORDING_FIELDS, history);
    history->endClock = fmax(history->endClock, lastClock);
    done = done && judgeAgain(document, history, error);
    historyFree(history);
    free(history);
    return done;
}
