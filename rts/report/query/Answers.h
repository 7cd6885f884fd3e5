/* What the files that answer queries share. */
#pragma once

#include "report/json/Rows.h"
#include "report/query/Query.h"

typedef struct Asked {
    HeapQueries *queries;
    Heap *heap;
    Query query;
    Subject subject; /* of a verb that takes an address */
    Closure closure;
    Builder *b;
    json_t *answer;
    Error *error;
} Asked;

/* Each fills `answer`. For lack of memory it may set Builder.failed and give true. */
typedef bool AnswerQuery(const Asked *asked);
AnswerQuery queryCensus, querySites, queryHolders, queryInstances, queryFind; /* Kinds.c */
AnswerQuery queryShow, queryRetained, queryReferrersOf, queryPath;            /* Objects.c */
AnswerQuery queryThreads;                                                     /* ThreadDump.c */

/* Gives the text to an object or an array, and frees it. */
void putText(Builder *b, json_t *parent, const char *key, Text *text);
/* Sets "closure". */
void putClosureName(const Asked *asked, json_t *row, const Closure *closure);
/* Sets a key to a value of about a line. */
void putBriefValue(const Asked *asked, json_t *row, const char *key, Addr pointer);
/* Sets "address", "retained_bytes", "closure" and "value". It needs TABLE_SIZES. */
void putObjectRow(const Asked *asked, json_t *row, Addr pointer);
/* The objects of a Ranking as such rows, and their "count". */
struct Ranking;
void putRanking(const Asked *asked, const char *key, const struct Ranking *ranking);
