#include "report/query/Listing.h"

#include <string.h>

enum { LABEL_COLUMNS = 10, LEAST_WRAPPED_COLUMNS = 10, RUN_ON_INDENT = 25 };

void listingFree(Listing *listing)
{
    free(listing->lines.items);
    poolFree(&listing->pool);
    *listing = (Listing){.columns = listing->columns};
}

void listingAdd(Listing *listing, LineKind kind, Query link, Text *text)
{
    link.name = poolString(&listing->pool, link.name);
    link.heldBy = poolString(&listing->pool, link.heldBy);
    Line line = {poolString(&listing->pool, textString(text)), kind, link};
    listing->pool.failed |= text->failed || !VECTOR_PUSH(listing->lines, line);
    textFree(text);
}

/* A line ends before an arrow or at a space, if one is near its end. */
static size_t bytesThatFit(const char *text, size_t columns)
{
    size_t count = textFitting(text, columns);
    if (!text[count])
        return count;
    for (size_t at = count; at > count / 2; at--)
        if (strncmp(text + at, " -> ", 4) == 0)
            return at;
    const char *space = memrchr(text, ' ', count + 1);
    return space && space > text + count / 2 ? (size_t)(space - text) : count;
}

static size_t roomAfter(size_t indent, size_t columns)
{
    return columns > indent + LEAST_WRAPPED_COLUMNS ? columns - indent : SIZE_MAX;
}

void listingWrap(Listing *listing, LineKind kind, Query link, const char *start, const char *words)
{
    Text safe = {0}, line = {0};
    size_t indent = strlen(start), room = roomAfter(indent, listing->columns);
    textName(&safe, words, SIZE_MAX);
    const char *rest = textString(&safe);
    for (bool isFirst = true; isFirst || *rest; isFirst = false) {
        size_t count = bytesThatFit(rest, room);
        textFormat(&line, "%-*s%.*s", (int)indent, isFirst ? start : "", (int)count, rest);
        listingAdd(listing, kind, isFirst ? link : (Query){0}, &line);
        rest += count + (rest[count] == ' ');
    }
    listing->pool.failed |= safe.failed;
    textFree(&safe);
}

void listingSay(Listing *listing, LineKind kind, const char *label, const char *words)
{
    listingWrap(listing, kind, (Query){0},
                poolFormat(&listing->pool, "%-*s", *label ? LABEL_COLUMNS : 0, label), words);
}

void textListing(Text *out, const Listing *listing)
{
    for (size_t i = 0; i < listing->lines.count; i++) {
        const char *rest = listing->lines.items[i].text;
        for (int indent = 0; indent == 0 || *rest; indent = RUN_ON_INDENT) {
            size_t count = bytesThatFit(rest, roomAfter(indent, listing->columns));
            textFormat(out, "%*s%.*s\n", indent, "", (int)count, rest);
            rest += count + (rest[count] == ' ');
        }
    }
    out->failed |= listing->pool.failed;
}
