/* The rows that a report and the answer to a query both have. */
#pragma once

#include "report/Vocabulary.h"
#include "report/json/JsonBuilder.h"

static inline void putCensusRow(Builder *b, json_t *rows, const CensusRow *census)
{
    json_t *row = putObject(b, rows, NULL);
    putString(b, row, "name", census->name);
    putCount(b, row, "objects", census->objects);
    putCount(b, row, "bytes", census->bytes);
}

static inline json_t *putWasteRow(Builder *b, json_t *rows, const WasteRow *waste)
{
    json_t *row = putObject(b, rows, NULL);
    putString(b, row, "kind", wasteKindKey(waste->kind));
    putCount(b, row, "bytes", waste->bytes);
    putString(b, row, "holder", waste->holder);
    putCount(b, row, "objects", waste->objects);
    putCount(b, row, "used_bytes", waste->usedBytes);
    return row;
}
