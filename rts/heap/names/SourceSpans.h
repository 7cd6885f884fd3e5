/* What a compiled module says of one source file, and whether a text agrees with that.
 *
 * Note [Does the source match the program?]
 * No build records a checksum of its source. But DWARF and the info-table map both give the line
 * and column at which each span begins, and a span begins at a token. If lines have been added or
 * removed since, or the text is another file of the same name, many spans begin in a blank, in the
 * middle of a word, or past the end. An edit that moves no span goes unseen, and moves no line.
 *
 * A preprocessor or a quasi-quote can shift columns in a file that is unchanged, so such a file is
 * allowed some misses. So is a file that is older than the program, which is likely its source.
 */
#pragma once

#include "base/Pool.h"
#include "heap/names/ZDecode.h"

enum { TAB_COLUMNS = 8 };

/* It is text, so that a saved core can keep it. Zeroed, it says nothing. */
typedef struct SourceSpans {
    const char *starts; /* lines of "LINE:COLUMN BINDING", ascending; the binding may be empty */
    const char *unit;   /* of the module, as "shop-0.1-inplace"; NULL for main, or if unknown */
    bool isOwnFile;     /* the file is the module's, and not one that was inlined into it */
} SourceSpans;

typedef struct SpanStart {
    unsigned long line, column; /* from 1 */
    const char *binding;
} SpanStart;

/* Gathers them. Zeroed, it is empty. */
typedef struct SpanList {
    VECTOR(SpanStart) starts;
    char unit[MAX_NAME_BYTES];
    bool isOwnFile;
    Pool pool; /* pool.failed: some span was lost */
} SpanList;

/* `binding` is the one that the span lies in, as "main.go", or NULL. */
void spanListAdd(SpanList *list, unsigned long line, unsigned long column, const char *binding);
/* Frees the list. Of many spans, an even sample is kept. */
SourceSpans spanListFinish(SpanList *list, Pool *pool);

typedef struct Agreement {
    bool agrees;
    size_t misses; /* of spans and of their bindings' names: of two texts, the likelier has fewer */
} Agreement;

Agreement sourceAgreement(const SourceSpans *spans, const char *path, const char *text,
                          bool isNewer);
