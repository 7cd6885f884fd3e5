/* The tables that a verdict is drawn from, as the "recording" field of a JSON report. With them, a
 * saved run can be judged again with no process and no clock. */
#pragma once

#include "diag/leaks/History.h"
#include "report/json/Document.h"
#include "report/json/Rows.h"

/* For checking a saved one. */
extern const Field RECORDING_FIELDS[];

void putRecording(Builder *b, json_t *document, const History *history);

/* Replaces the findings and holdings of a document that has passed documentParse. Findings that no
 * table shows, such as lost blocks, stay as they are. */
bool replayRecording(json_t *document, Error *error);

/* Reads what putAddress wrote. */
uint64_t hexAt(const json_t *object, const char *key);
