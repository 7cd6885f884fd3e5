#include "heap/names/SourceSpans.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Where misses are allowed, one span in this many may miss. */
enum { SPANS_PER_ALLOWED_MISS = 4 };
enum { MAX_SPANS_KEPT = 512, MAX_BINDING_BYTES = 40, MAX_START_BYTES = MAX_BINDING_BYTES + 44 };

void spanListAdd(SpanList *list, unsigned long line, unsigned long column, const char *binding)
{
    if (line > 0 && column > 0)
        list->pool.failed |= !VECTOR_PUSH(
            list->starts, (SpanStart){line, column, poolString(&list->pool, binding ?: "")});
}

static int compareStarts(const void *left, const void *right)
{
    const SpanStart *a = left, *b = right;
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->column, b->column);
}

SourceSpans spanListFinish(SpanList *list, Pool *pool)
{
    SpanStart *starts = list->starts.items;
    size_t count = 0, length = 0;
    sortArray(starts, list->starts.count, sizeof *starts, compareStarts);
    for (size_t i = 0; i < list->starts.count; i++)
        if (count == 0 || compareStarts(&starts[count - 1], &starts[i]) != 0)
            starts[count++] = starts[i];
        else if (starts[i].binding[0])
            starts[count - 1] = starts[i];
    size_t kept = count < MAX_SPANS_KEPT ? count : MAX_SPANS_KEPT;
    char *text = poolAlloc(&list->pool, kept + 1, MAX_START_BYTES);
    for (size_t i = 1; text && i <= kept; i++) {
        const SpanStart *start = &starts[i * count / kept - 1];
        size_t outermost = strcspn(start->binding, ".\n");
        length += snprintf(
            text + length, MAX_START_BYTES, "%lu:%lu %.*s\n", start->line, start->column,
            (int)(outermost < MAX_BINDING_BYTES ? outermost : MAX_BINDING_BYTES), start->binding);
    }
    SourceSpans spans = {poolString(pool, text),
                         list->unit[0] ? poolString(pool, list->unit) : NULL, list->isOwnFile};
    pool->failed |= list->pool.failed;
    free(starts);
    poolFree(&list->pool);
    return spans;
}

/* GHC counts characters, and a tab goes to the next multiple of 8. */
static bool beginsToken(const char *line, unsigned long wanted)
{
    const unsigned char *start = (const unsigned char *)line, *at = start;
    for (unsigned long column = 1; column < wanted; at++) {
        if (!*at || *at == '\n')
            return false;
        column += *at == '\t' ? TAB_COLUMNS - (column - 1) % TAB_COLUMNS : 1;
        while ((at[1] & 0xc0) == 0x80)
            at++;
    }
    bool isInWord = at > start && isalpha(at[-1]) && isalnum(*at);
    return *at && !isspace(*at) && !isInWord;
}

static bool mayShiftColumns(const char *path, const char *text)
{
    const char *dot = strrchr(path, '.');
    return !dot || strcmp(dot, ".hs") != 0 || strstr(text, "\n#") || strstr(text, "|]") ||
           strstr(text, "{-# LINE") || strstr(text, "-pgmF");
}

Agreement sourceAgreement(const SourceSpans *spans, const char *path, const char *text,
                          bool isNewer)
{
    size_t length = strlen(text), count = 0, misses = 0, missingNames = 0;
    const char *line = text;
    unsigned long number = 1;
    for (const char *at = spans->starts; at && *at && count < MAX_SPANS_KEPT; count++) {
        char *rest;
        for (unsigned long wanted = strtoul(at, &rest, 10); line && number < wanted; number++)
            line = (line = strchr(line, '\n')) ? line + 1 : NULL;
        unsigned long column = strtoul(rest + (*rest == ':'), &rest, 10);
        const char *binding = rest + (*rest == ' ');
        misses += !line || !beginsToken(line, column);
        missingNames += !memmem(text, length, binding, strcspn(binding, "\n"));
        at = (at = strchr(binding, '\n')) ? at + 1 : NULL;
    }
    bool isPreprocessed = mayShiftColumns(path, text);
    size_t allowed = !isNewer && isPreprocessed   ? count
                     : !isNewer || isPreprocessed ? count / SPANS_PER_ALLOWED_MISS
                                                  : 0;
    return (Agreement){misses <= allowed, misses + missingNames};
}
