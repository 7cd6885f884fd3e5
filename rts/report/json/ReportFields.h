/* The fields of a document. docs/reports.md says what each means. */
#pragma once

#include "report/json/Document.h"
#include "report/json/Fields.h"

/* All that a document is written from. */
typedef struct DocumentSource {
    Report report;
    RunFacts run;
    size_t commandCount;
    Options options;
    ProcessFacts process;
    const char *generator;
} DocumentSource;

/* Of a DocumentSource. Writing it needs Builder.options. */
extern const Field DOCUMENT_FIELDS[];
/* Of a Report: the part that a replay replaces. */
extern const Field VERDICT_FIELDS[];
extern const Field IGNORE_RULE_FIELDS[];
