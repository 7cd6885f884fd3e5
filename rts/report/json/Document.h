/* The document: a report as JSON. Every output but the profile is rendered from it, so a saved
 * report renders exactly as the run did. docs/reports.md lists its fields. */
#pragma once

#include "diag/Results.h"
#include "report/Options.h"
#include "report/ProcessFacts.h"
#include "report/text/Text.h"

#include <jansson.h>

enum { DOCUMENT_FORMAT = 1 };

/* What the report itself does not know about its run. */
typedef struct RunFacts {
    char *const *command; /* NULL-terminated */
    const char *ending;   /* may be NULL */
    const Options *options;
    const ProcessFacts *process; /* may be NULL */
    json_t *diff;                /* from diffOf, or NULL */
    bool unfinished;
} RunFacts;

/* Each gives a new reference, or NULL. */
json_t *documentOf(const Report *report, const RunFacts *run, Error *error);
json_t *documentRead(const char *path, Error *error);
/* The result has the right type in every field that we know, no negative number, and only indices
 * that are in range, with each dominator after its parent. */
json_t *documentParse(const char *bytes, size_t count, Error *error);

/* Sets, or replaces, the findings, the holdings and whether growth was judged. */
struct Builder;
void putVerdict(struct Builder *b, json_t *document, const Report *report);

/* Whether it may hold the program's own data, as from --values. */
bool documentHasValues(const json_t *document);
/* The most live data that is known of: the runtime's maximum residency, or the largest sample. */
uint64_t documentPeakBytes(const json_t *document);
/* Appends nothing unless the samples fell well short of that. The notes have it already. */
void proseShortSamples(Text *out, const json_t *document);

/* `flags` are Jansson's. */
void textJson(Text *text, const json_t *value, size_t flags);

/* Readers for renderers. A field or an object that is missing reads as zero, false or empty. */
static inline json_t *field(const json_t *object, const char *key)
{
    return json_object_get(object, key);
}

static inline uint64_t countAt(const json_t *object, const char *key)
{
    return (uint64_t)json_integer_value(field(object, key));
}

static inline double realAt(const json_t *object, const char *key)
{
    return json_number_value(field(object, key));
}

static inline bool flagAt(const json_t *object, const char *key)
{
    return json_is_true(field(object, key));
}

static inline size_t lengthAt(const json_t *object, const char *key)
{
    return json_array_size(field(object, key));
}

static inline const char *stringOf(const json_t *value)
{
    const char *string = json_string_value(value);
    return string ? string : "";
}

static inline const char *stringAt(const json_t *object, const char *key)
{
    return stringOf(field(object, key));
}
