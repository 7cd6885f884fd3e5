#include "report/html/Markup.h"

#include <string.h>

enum { PATH_STEPS = 60 };

static void putEscaped(Text *out, const char *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strchr("<>&\"", words[i]))
            textFormat(out, "&#%d;", words[i]);
        else
            textAppend(out, words + i, 1);
    }
}

/* One word in backticks is Haskell's, as in step `catch` handler, and keeps them. */
static void putQuoting(Text *out, const char *words, size_t count)
{
    const char *end = words + count, *open, *close;
    while ((open = memchr(words, '`', end - words)) &&
           (close = memchr(open + 1, '`', end - open - 1))) {
        bool isCommand = memchr(open, ' ', close - open);
        putEscaped(out, words, open - words);
        textPut(out, isCommand ? "<code>" : "<code>`");
        putEscaped(out, open + 1, close - open - 1);
        textPut(out, isCommand ? "</code>" : "`</code>");
        words = close + 1;
    }
    putEscaped(out, words, end - words);
}

static void enclose(Text *out, const char *open, Text *words, const char *close,
                    void put(Text *, const char *, size_t))
{
    if (words->length > 0) {
        textPut(out, open);
        put(out, words->bytes, words->length);
        textPut(out, close);
    }
    out->failed |= words->failed;
    textFree(words);
}

void htmlWords(Text *out, const char *open, Text *words, const char *close)
{
    enclose(out, open, words, close, putEscaped);
}

void htmlProse(Text *out, const char *open, Text *words, const char *close)
{
    enclose(out, open, words, close, putQuoting);
}

void htmlName(Text *out, const char *open, const char *name, size_t columns, const char *close)
{
    Text words = {0};
    textName(&words, name, columns);
    htmlWords(out, open, &words, close);
}

void htmlPath(Text *out, const char *open, const json_t *path, const char *close)
{
    size_t count = json_array_size(path);
    if (count == 0)
        return;
    textFormat(out, "%s<ol class=path>", open);
    for (size_t i = 0; i < count; i++) {
        if (i == PATH_STEPS && i + 1 < count) {
            textPut(out, "<li><code>...</code>");
            i = count - 1;
        }
        htmlName(out, "<li><code>", stringOf(json_array_get(path, i)), NAME_COLUMNS, "</code>");
    }
    textFormat(out, "</ol>%s", close);
}
