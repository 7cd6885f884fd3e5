#include "report/query/Answers.h"

#include "diag/query/Largest.h"
#include "heap/Value.h"
#include "report/json/Document.h"
#include "report/text/ValueText.h"

#include <errno.h>
#include <string.h>

enum { MANY_ROWS = 100000, MANY_VALUES = 1000 };

void putText(Builder *b, json_t *parent, const char *key, Text *text)
{
    b->failed |= text->failed;
    putString(b, parent, key, textString(text));
    textFree(text);
}

void putClosureName(const Asked *asked, json_t *row, const Closure *closure)
{
    Text name = {0};
    textClosureName(&name, asked->heap, closure);
    putText(asked->b, row, "closure", &name);
}

void putBriefValue(const Asked *asked, json_t *row, const char *key, Addr pointer)
{
    Text value = {0};
    textValue(&value, asked->heap, pointer, (ValueStyle){.depth = 4, .elements = 16, .bytes = 300});
    putText(asked->b, row, key, &value);
}

void putObjectRow(const Asked *asked, json_t *row, Addr pointer)
{
    Closure closure;
    putAddress(asked->b, row, "address", untagged(pointer));
    putCount(asked->b, row, "retained_bytes",
             retainedBytes(asked->queries, graphTarget(&asked->queries->graph, pointer)));
    if (valueAt(asked->heap, pointer, &closure) || closureAt(asked->heap, pointer, &closure))
        putClosureName(asked, row, &closure);
    putBriefValue(asked, row, "value", pointer);
}

void putRanking(const Asked *asked, const char *key, const Ranking *ranking)
{
    asked->b->failed |= ranking->failed;
    putCount(asked->b, asked->answer, "count", ranking->count);
    json_t *rows = putArray(asked->b, asked->answer, key);
    for (size_t i = 0; i < ranking->first.count && !asked->b->failed; i++)
        putObjectRow(asked, putObject(asked->b, rows, NULL),
                     heapAddressOf(asked->heap, rankedCell(asked->queries, ranking, i)));
}

static bool queryLargest(const Asked *asked)
{
    HeapQueries *queries = asked->queries;
    putCount(asked->b, asked->answer, "count", queries->largest.count);
    json_t *rows = putArray(asked->b, asked->answer, "largest");
    for (size_t i = 0; i < queries->largest.count && i < asked->query.limit; i++) {
        Cell cell = queries->tree.cells[queries->largest.items[i].number];
        RootPath path = pathToCell(queries, cell);
        json_t *row = putObject(asked->b, rows, NULL);
        putString(asked->b, row, "holder",
                  rootPathWords(&queries->graph, &queries->strings, &path));
        putAddress(asked->b, row, "address", heapAddressOf(asked->heap, cell));
        putCount(asked->b, row, "retained_bytes", retainedBytes(queries, cell));
        putCount(asked->b, row, "rest_bytes",
                 (uint64_t)queries->largest.items[i].restWords * WORD_BYTES);
    }
    return true;
}

static bool queryWaste(const Asked *asked)
{
    const Waste *waste = &asked->queries->waste;
    putCount(asked->b, asked->answer, "count", waste->count);
    putCount(asked->b, asked->answer, "bytes", waste->bytes);
    json_t *rows = putArray(asked->b, asked->answer, "waste");
    for (size_t i = 0; i < waste->count && i < asked->query.limit; i++) {
        json_t *row = putWasteRow(asked->b, rows, &waste->rows[i]);
        putAddress(asked->b, row, "address", waste->rows[i].example);
        putBriefValue(asked, row, "value", waste->rows[i].example);
    }
    return true;
}

typedef enum Argument { NO_ARGUMENT, AN_ADDRESS, MAYBE_AN_ADDRESS, A_NAME, A_TEXT } Argument;

static const struct {
    const char *name;
    Argument argument;
    unsigned tables;
    uint64_t limit;
    AnswerQuery *answer;
} VERBS[QUERY_VERBS] = {
    [QUERY_NONE] = {.name = ""},
    [QUERY_CENSUS] = {"census", NO_ARGUMENT, 0, MANY_ROWS, queryCensus},
    [QUERY_SITES] = {"sites", NO_ARGUMENT, 0, MANY_ROWS, querySites},
    [QUERY_LARGEST] = {"largest", NO_ARGUMENT, TABLE_LARGEST | TABLE_PATHS, MANY_ROWS,
                       queryLargest},
    [QUERY_HOLDERS] = {"holders", A_NAME, TABLE_PATHS, MANY_ROWS, queryHolders},
    [QUERY_INSTANCES] = {"instances", A_NAME, TABLE_SIZES, MANY_VALUES, queryInstances},
    [QUERY_SHOW] = {"show", AN_ADDRESS, TABLE_SIZES | TABLE_PATHS, MANY_VALUES, queryShow},
    [QUERY_RETAINED] = {"retained", MAYBE_AN_ADDRESS, TABLE_SIZES, MANY_VALUES, queryRetained},
    [QUERY_REFERRERS] = {"referrers", AN_ADDRESS, TABLE_SIZES | TABLE_REFERRERS, MANY_VALUES,
                         queryReferrersOf},
    [QUERY_PATH] = {"path", AN_ADDRESS, TABLE_PATHS, MANY_ROWS, queryPath},
    [QUERY_FIND] = {"find", A_TEXT, TABLE_SIZES | TABLE_STRINGS, MANY_VALUES, queryFind},
    [QUERY_THREADS] = {"threads", NO_ARGUMENT, TABLE_SIZES, MANY_ROWS, queryThreads},
    [QUERY_WASTE] = {"waste", NO_ARGUMENT, TABLE_WASTE, MANY_ROWS, queryWaste},
};

const char *queryVerbName(QueryVerb verb)
{
    return VERBS[verb].name;
}

uint64_t queryUsualLimit(QueryVerb verb)
{
    return VERBS[verb].limit;
}

Addr addressFromText(const char *text)
{
    if (strncmp(text, "0x", 2) != 0 || text[2 + strspn(text + 2, "0123456789abcdefABCDEF")])
        return 0;
    errno = 0;
    Addr address = strtoull(text, NULL, 16);
    return errno ? 0 : address;
}

static bool failForVerb(const char *word, Error *error)
{
    Text verbs = {0};
    for (QueryVerb verb = QUERY_NONE + 1; verb < QUERY_VERBS; verb++)
        textFormat(&verbs, "%s%s", verbs.length ? ", " : "", VERBS[verb].name);
    failWith(error, "unknown query %.100s; the queries are %s", word, textString(&verbs));
    textFree(&verbs);
    return false;
}

bool queryParse(Query *query, const char *verb, const char *argument, Error *error)
{
    static const char *const WANTED[] = {[AN_ADDRESS] = "an address, such as 0x4200105388",
                                         [MAYBE_AN_ADDRESS] = "an address, or nothing",
                                         [A_NAME] = "a constructor, a closure type or a place",
                                         [A_TEXT] = "the text to look for",
                                         [NO_ARGUMENT] = "no argument"};
    *query = (Query){QUERY_NONE + 1, .address = addressFromText(argument ?: "")};
    while (strcmp(VERBS[query->verb].name, verb) != 0)
        if (++query->verb == QUERY_VERBS)
            return failForVerb(verb, error);
    Argument wanted = VERBS[query->verb].argument;
    query->name = wanted >= A_NAME ? argument : NULL;
    bool fits = !argument          ? wanted == NO_ARGUMENT || wanted == MAYBE_AN_ADDRESS
                : wanted >= A_NAME ? *argument != '\0'
                                   : wanted != NO_ARGUMENT && query->address != 0;
    return fits || failWith(error, "`%s` takes %s", verb, WANTED[wanted]);
}

static bool findSubject(Asked *asked)
{
    Argument argument = VERBS[asked->query.verb].argument;
    Addr address = asked->query.address;
    const Graph *graph = &asked->queries->graph;
    asked->subject = (Subject){.cell = NO_CELL};
    if (argument != AN_ADDRESS && (argument != MAYBE_AN_ADDRESS || !address))
        return true;
    asked->subject = querySubject(graph, address);
    if (!closureAt(asked->heap, asked->subject.address, &asked->closure)) {
        if (asked->subject.cell == NO_CELL)
            return failWith(asked->error,
                            "there is no object at 0x%" PRIx64 ". An address is good only within "
                            "one core; `rtscope attach --save=FILE PID` makes one",
                            address);
        asked->closure = graphNode(graph, asked->subject.cell);
    }
    Cell cell;
    putAddress(asked->b, asked->answer, "address", asked->subject.address);
    putClosureName(asked, asked->answer, &asked->closure);
    putString(asked->b, asked->answer, "state",
              asked->subject.cell != NO_CELL                           ? "live"
              : heapCellOf(asked->heap, asked->subject.address, &cell) ? "garbage"
                                                                       : "static");
    return true;
}

json_t *queryAnswer(HeapQueries *queries, const Query *query, Error *error)
{
    Builder builder = {0};
    Heap *heap = queries->graph.heap;
    Asked asked = {queries, heap, *query, .b = &builder, .answer = json_object(), .error = error};
    bool done = findSubject(&asked) && queriesNeed(queries, VERBS[query->verb].tables, error) &&
                VERBS[query->verb].answer(&asked);
    putFlag(&builder, asked.answer, "approximate", heapIsApproximate(heap));
    json_t *notes = putArray(&builder, asked.answer, "notes");
    for (size_t i = 0; namesNote(heap->target->names, i); i++)
        putString(&builder, notes, NULL, namesNote(heap->target->names, i));
    if (done && (builder.failed || queries->strings.pool.failed || memoryExhausted(heap->memory)))
        done = failNoMemory(error);
    if (!done)
        json_decref(asked.answer);
    return done ? asked.answer : NULL;
}
