/* The findings that the user accepts, by --ignore and --ignore-file. */
#pragma once

#include "base/Pool.h"
#include "report/json/Document.h"

typedef struct IgnoreRule {
    const char *text; /* KIND[:TEXT] */
    const char *file; /* NULL for a flag */
    uint64_t line;
} IgnoreRule;

/* Zeroed, it accepts nothing. */
typedef struct IgnoreRules {
    VECTOR(IgnoreRule) rules;
    Pool pool;
} IgnoreRules;

/* Reads the options' files. The rules borrow the options' strings, and must be freed after a
 * failure too. */
bool ignoreLoad(IgnoreRules *rules, const Options *options, Error *error);
void ignoreFree(IgnoreRules *rules);

/* Moves the findings of one process that a rule accepts to "ignored_findings". */
bool ignoreApply(const IgnoreRules *rules, json_t *process, Error *error);
/* Lists in "unused_ignores" the rules that match no finding of any process, if there are rules. */
bool ignoreListUnused(const IgnoreRules *rules, json_t *document, Error *error);

/* Appends a rule that accepts this finding of the document. As far as may be, it accepts no other,
 * and still holds when lines have moved. */
void ignoreSuggest(Text *out, const json_t *document, const json_t *finding);
/* Appends the last step of its holder that names a field, such as "Env.sessions", if any. */
void holderField(Text *out, const json_t *finding);
