#include "report/query/Listing.h"

#include "report/json/Document.h"
#include "report/text/Prose.h"
#include "report/text/WasteText.h"

#include <string.h>

enum { MAX_PROSE_LINES = 6, LABEL_COLUMNS = 10, KEY_COLUMNS = 32, THREADS_NAMED = 3 };

#define EACH_ROW(row, answer, key)                                                                 \
    for (size_t at = 0; ((row) = json_array_get(field(answer, key), at)); at++)

void listingFree(Listing *listing)
{
    free(listing->lines.items);
    poolFree(&listing->pool);
    *listing = (Listing){.columns = listing->columns};
}

void listingAdd(Listing *listing, LineKind kind, Query link, Text *text)
{
    link.name = poolString(&listing->pool, link.name);
    Line line = {poolString(&listing->pool, textString(text)), kind, link};
    listing->pool.failed |= text->failed || !VECTOR_PUSH(listing->lines, line);
    textFree(text);
}

/* A line ends at a space, if one is near its end. */
static size_t bytesThatFit(const char *text, size_t columns)
{
    size_t count = textFitting(text, columns);
    const char *space = text[count] ? memrchr(text, ' ', count + 1) : NULL;
    return space && space > text + count / 2 ? (size_t)(space - text) : count;
}

void listingSay(Listing *listing, LineKind kind, const char *label, const char *words)
{
    Text safe = {0}, line = {0};
    int indent = *label ? LABEL_COLUMNS : 0;
    size_t room =
        listing->columns > 2 * (size_t)LABEL_COLUMNS ? listing->columns - indent : SIZE_MAX;
    textName(&safe, words, SIZE_MAX);
    const char *rest = textString(&safe);
    for (int i = 0; i == 0 || *rest; i++) {
        size_t count = i + 1 == MAX_PROSE_LINES ? strlen(rest) : bytesThatFit(rest, room);
        textFormat(&line, "%-*s%.*s", indent, i ? "" : label, (int)count, rest);
        listingAdd(listing, kind, (Query){0}, &line);
        rest += count + (rest[count] == ' ');
    }
    listing->pool.failed |= safe.failed;
    textFree(&safe);
}

static void heading(Listing *listing, const char *words)
{
    Text line = {0};
    if (listing->lines.count > 0 &&
        listing->lines.items[listing->lines.count - 1].kind != LINE_HEADING)
        listingAdd(listing, LINE_PLAIN, (Query){0}, &line);
    textPut(&line, words);
    listingAdd(listing, LINE_HEADING, (Query){0}, &line);
}

static void sayText(Listing *listing, LineKind kind, const char *label, Text *words)
{
    listing->pool.failed |= words->failed;
    listingSay(listing, kind, label, textString(words));
    textFree(words);
}

static void putField(Text *line, const json_t *row, const char *key)
{
    textName(line, stringAt(row, key), SIZE_MAX);
}

/* The end of a holder says the most, so one that is too long for its line loses its middle. */
static void putHolder(const Listing *listing, Text *line, const json_t *row)
{
    static const char ARROW[] = " -> ";
    const char *holder = stringAt(row, "holder"), *root = strstr(holder, ARROW), *rest = root;
    size_t start = line->length;
    putField(line, row, "holder");
    while (listing->columns && textColumn(line) > listing->columns && rest &&
           (rest = strstr(rest + 1, ARROW))) {
        Text shorter = {0};
        textFormat(&shorter, "%.*s -> ...%s", (int)(root - holder), holder, rest);
        textTruncate(line, start);
        textName(line, textString(&shorter), SIZE_MAX);
        line->failed |= shorter.failed;
        textFree(&shorter);
    }
}

static Query linkOf(const json_t *row)
{
    Addr address = addressFromText(stringAt(row, "address"));
    return (Query){address ? QUERY_SHOW : QUERY_NONE, .address = address};
}

/* Says how many rows the limit has left out: `count` less `shown`, or some if `more`. */
static void sayOmitted(Listing *listing, uint64_t count, size_t shown, bool more)
{
    Text line = {0};
    if (count <= shown && !more)
        return;
    textFormat(&line, "... and %s%smore", count > shown ? figureCount(count - shown).text : "",
               count > shown ? " " : "");
    listingAdd(listing, LINE_FAINT, (Query){0}, &line);
    listing->hasMore = true;
}

static void sayCounted(Listing *listing, const json_t *answer, const char *key)
{
    sayOmitted(listing, countAt(answer, "count"), lengthAt(answer, key), false);
}

static Text beginObject(const json_t *row)
{
    Text line = {0};
    uint64_t bytes = countAt(row, "retained_bytes");
    textFormat(&line, "%9s  %-12s  ", bytes ? figureBytes(bytes).text : "",
               stringAt(row, "address"));
    return line;
}

/* A value does not always begin with its constructor, and then that comes first. */
static void addObject(Listing *listing, const json_t *row, Text *line, bool withClosure)
{
    const char *closure = stringAt(row, "closure"), *value = stringAt(row, "value");
    putField(line, row, "root");
    textPut(line, *stringAt(row, "root") ? " -> " : "");
    if (withClosure && *closure != '(' && *value != '_' && *value != '<' &&
        strncmp(value, closure, strlen(closure)) != 0) {
        putField(line, row, "closure");
        textPut(line, ": ");
    }
    putField(line, row, "value");
    if (field(row, "as_number"))
        textFormat(line, "  (%s, if it is one number)", stringAt(row, "as_number"));
    listingAdd(listing, LINE_PLAIN, linkOf(row), line);
}

static void listObjects(Listing *listing, const json_t *answer, const char *key, bool withClosure)
{
    const json_t *row;
    heading(listing, " retained  address       value");
    EACH_ROW (row, answer, key) {
        Text line = beginObject(row);
        addObject(listing, row, &line, withClosure);
    }
}

static void listKinds(Listing *listing, const json_t *answer, const char *key, const char *title)
{
    const json_t *row;
    heading(listing, poolFormat(&listing->pool, "    bytes       objects  %s", title));
    EACH_ROW (row, answer, key) {
        Text line = {0};
        textFormat(&line, "%9s %13s  ", figureBytes(countAt(row, "bytes")).text,
                   figureCount(countAt(row, "objects")).text);
        putField(&line, row, "name");
        listingAdd(listing, LINE_PLAIN, (Query){QUERY_INSTANCES, .name = stringAt(row, "name")},
                   &line);
    }
    sayCounted(listing, answer, key);
}

static void listLargest(Listing *listing, const json_t *answer)
{
    const json_t *row;
    heading(listing, " retained  address       largest holders");
    EACH_ROW (row, answer, "largest") {
        Text line = beginObject(row);
        putHolder(listing, &line, row);
        if (countAt(row, "rest_bytes") < countAt(row, "retained_bytes"))
            textFormat(&line, "  (%s in small parts)",
                       figureBytes(countAt(row, "rest_bytes")).text);
        listingAdd(listing, LINE_PLAIN, linkOf(row), &line);
    }
    sayCounted(listing, answer, "largest");
}

static void listInstances(Listing *listing, const Query *query, const json_t *answer)
{
    Text words = {0};
    uint64_t count = countAt(answer, "count");
    textFormat(&words, "%s of %s%s", figureOf(count, "live instance").text, query->name,
               count ? "" : "; `census` and `sites` list the names");
    sayText(listing, LINE_PLAIN, "", &words);
    if (count > 0)
        listObjects(listing, answer, "instances", false);
    sayCounted(listing, answer, "instances");
}

static void saySubject(Listing *listing, const json_t *answer)
{
    Text words = {0};
    const char *state = stringAt(answer, "state");
    textFormat(&words, "%s  %s", stringAt(answer, "address"), stringAt(answer, "closure"));
    if (field(answer, "bytes"))
        textFormat(&words, ", %s", figureBytes(countAt(answer, "bytes")).text);
    if (strcmp(state, "live") != 0)
        textPut(&words,
                strcmp(state, "static") == 0 ? ", static" : ", garbage: no root reaches it");
    else if (field(answer, "retained_bytes"))
        textFormat(&words, ", retains %s", figureBytes(countAt(answer, "retained_bytes")).text);
    size_t first = listing->lines.count;
    sayText(listing, LINE_PLAIN, "object", &words);
    if (field(answer, "fields") && first < listing->lines.count)
        listing->lines.items[first].link = linkOf(answer);
    if (*stringAt(answer, "holder"))
        listingSay(listing, LINE_PLAIN, "held by", stringAt(answer, "holder"));
}

static void putSlot(Text *line, const json_t *row)
{
    textFormat(line, "#%-2llu ", (unsigned long long)countAt(row, "slot"));
    putField(line, row, "name");
    textPut(line, *stringAt(row, "name") ? " " : "");
}

static void listShow(Listing *listing, const json_t *answer)
{
    const json_t *row;
    saySubject(listing, answer);
    listingSay(listing, LINE_PLAIN, "value", stringAt(answer, "value"));
    if (lengthAt(answer, "fields") > 0)
        heading(listing, " retained  address       fields");
    EACH_ROW (row, answer, "fields") {
        Text line = beginObject(row);
        putSlot(&line, row);
        textPut(&line, "= ");
        addObject(listing, row, &line, false);
    }
    sayCounted(listing, answer, "fields");
    if (lengthAt(answer, "entries") > 0)
        heading(listing, " retained  address       entries");
    EACH_ROW (row, answer, "entries") {
        Text line = beginObject(row);
        textName(&line, stringAt(row, "key"), listing->columns ? KEY_COLUMNS : SIZE_MAX);
        textPut(&line, field(row, "key") && field(row, "value") ? " => " : "");
        addObject(listing, row, &line, false);
    }
    sayOmitted(listing, 0, 0, flagAt(answer, "more"));
}

static void listRetained(Listing *listing, const json_t *answer)
{
    if (field(answer, "address"))
        saySubject(listing, answer);
    else
        listingSay(listing, LINE_PLAIN, "", "What the roots hold, and what several of them share");
    if (countAt(answer, "count") > 0)
        listObjects(listing, answer, "retained", true);
    else
        listingSay(listing, LINE_FAINT, "", "Nothing else would be freed with it.");
    sayCounted(listing, answer, "retained");
}

static void listReferrers(Listing *listing, const json_t *answer)
{
    const json_t *row;
    saySubject(listing, answer);
    EACH_ROW (row, answer, "roots")
        listingSay(listing, LINE_PLAIN, "root", stringOf(row));
    if (lengthAt(answer, "referrers") > 0)
        heading(listing, " retained  address       referrers");
    else
        listingSay(listing, LINE_FAINT, "", "No live object points to it.");
    EACH_ROW (row, answer, "referrers") {
        Text line = beginObject(row);
        putSlot(&line, row);
        textPut(&line, "of ");
        addObject(listing, row, &line, true);
    }
    sayOmitted(listing, 0, 0, flagAt(answer, "more"));
}

static void listPath(Listing *listing, const json_t *answer)
{
    const json_t *row;
    saySubject(listing, answer);
    if (lengthAt(answer, "steps") > 0)
        heading(listing, "address       the shortest path from a root");
    EACH_ROW (row, answer, "steps") {
        Text line = {0};
        textFormat(&line, "%-12s  %s", stringAt(row, "address"), at ? "-> " : "");
        putField(&line, row, "closure");
        if (countAt(row, "count") > 1)
            textFormat(&line, " x %s", figureCount(countAt(row, "count")).text);
        listingAdd(listing, LINE_PLAIN, linkOf(row), &line);
    }
}

static void listFind(Listing *listing, const json_t *answer)
{
    if (lengthAt(answer, "names") > 0)
        listKinds(listing, answer, "names", "constructor or place");
    if (lengthAt(answer, "matches") > 0)
        listObjects(listing, answer, "matches", false);
    else if (lengthAt(answer, "names") == 0)
        listingSay(listing, LINE_FAINT, "", "No name, string or byte array has that text.");
    sayOmitted(listing, 0, 0, flagAt(answer, "more"));
}

static void listThread(Listing *listing, const json_t *thread)
{
    Text line = beginObject(thread);
    textFormat(&line, "thread %llu%s", (unsigned long long)countAt(thread, "id"),
               *stringAt(thread, "label") ? " (" : "");
    putField(&line, thread, "label");
    textPut(&line, *stringAt(thread, "label") ? ")" : "");
    listingAdd(listing, LINE_PLAIN, linkOf(thread), &line);
}

static void listThreadGroups(Listing *listing, const json_t *answer)
{
    const json_t *threads = field(answer, "threads"), *group, *frame;
    size_t next = 0;
    EACH_ROW (group, answer, "groups") {
        const json_t *first = json_array_get(threads, next);
        uint64_t count = countAt(group, "threads"), named = 0;
        Text line = {0};
        heading(listing, poolFormat(&listing->pool, "%9s  %s: %s",
                                    figureBytes(countAt(group, "retained_bytes")).text,
                                    figureOf(count, "thread").text, stringAt(first, "state")));
        for (; countAt(json_array_get(threads, next), "group") == at + 1; next++)
            if (named < THREADS_NAMED && ++named)
                listThread(listing, json_array_get(threads, next));
        if (count > named) {
            textFormat(&line, "%25sand %s like them", "", figureCount(count - named).text);
            listingAdd(listing, LINE_FAINT, (Query){0}, &line);
        }
        for (size_t i = 0; (frame = json_array_get(field(first, "frames"), i)); i++) {
            textFormat(&line, "%11s", "");
            textName(&line, stringOf(frame), SIZE_MAX);
            listingAdd(listing, strstr(stringOf(frame), " at ") ? LINE_PLAIN : LINE_FAINT,
                       (Query){0}, &line);
        }
    }
    sayOmitted(listing, 0, 0, flagAt(answer, "more"));
}

static void listWaste(Listing *listing, const json_t *answer)
{
    const json_t *row;
    if (lengthAt(answer, "waste") == 0)
        listingSay(listing, LINE_FAINT, "", "No duplicate, slice or long String was found.");
    else
        heading(listing, poolFormat(&listing->pool, "  to save  waste, %s in all",
                                    figureBytes(countAt(answer, "bytes")).text));
    EACH_ROW (row, answer, "waste") {
        Text line = {0};
        textFormat(&line, "%9s  ", figureBytes(countAt(row, "bytes")).text);
        proseWaste(&line, row);
        listingAdd(listing, LINE_PLAIN, linkOf(row), &line);
        textFormat(&line, "%11sheld by ", "");
        putHolder(listing, &line, row);
        listingAdd(listing, LINE_FAINT, (Query){0}, &line);
        textFormat(&line, "%11ssuch as %s ", "", stringAt(row, "address"));
        putField(&line, row, "value");
        listingAdd(listing, LINE_FAINT, (Query){0}, &line);
    }
    sayCounted(listing, answer, "waste");
}

void listAnswer(Listing *listing, const Query *query, const json_t *answer)
{
    static void (*const LISTERS[QUERY_VERBS])(Listing *, const json_t *) = {
        [QUERY_LARGEST] = listLargest,
        [QUERY_SHOW] = listShow,
        [QUERY_RETAINED] = listRetained,
        [QUERY_REFERRERS] = listReferrers,
        [QUERY_PATH] = listPath,
        [QUERY_FIND] = listFind,
        [QUERY_THREADS] = listThreadGroups,
        [QUERY_WASTE] = listWaste,
    };
    if (LISTERS[query->verb])
        LISTERS[query->verb](listing, answer);
    else if (query->verb == QUERY_INSTANCES)
        listInstances(listing, query, answer);
    else
        listKinds(listing, answer, "census", query->verb == QUERY_SITES ? "site" : "type");
}

void listFindings(Listing *listing, const json_t *document)
{
    const json_t *finding;
    Text line = {0};
    const json_t *peak = field(document, "peak");
    textFormat(&line, "%s live in %s; %s", figureBytes(countAt(peak, "live_bytes")).text,
               figureOf(countAt(peak, "objects"), "object").text,
               lengthAt(document, "findings")
                   ? figureOf(lengthAt(document, "findings"), "finding").text
                   : "no finding, but one moment cannot show growth");
    sayText(listing, LINE_PLAIN, "", &line);
    if (flagAt(peak, "approximate"))
        listingSay(listing, LINE_FAINT, "", "The program was at work, so this is approximate.");
    EACH_ROW (finding, document, "findings") {
        listingAdd(listing, LINE_PLAIN, (Query){0}, &line);
        putField(&line, finding, "kind");
        textPut(&line, ": ");
        proseFinding(&line, finding);
        listingAdd(listing, LINE_ALARM, linkOf(finding), &line);
        if (*stringAt(finding, "holder"))
            listingSay(listing, LINE_PLAIN, "  held by", stringAt(finding, "holder"));
        proseWhere(&line, document, finding);
        if (line.length > 0)
            sayText(listing, LINE_PLAIN, "  where", &line);
    }
    textFree(&line);
}

void textListing(Text *out, const Listing *listing)
{
    for (size_t i = 0; i < listing->lines.count; i++) {
        textName(out, listing->lines.items[i].text, listing->columns ?: SIZE_MAX);
        textPut(out, "\n");
    }
    out->failed |= listing->pool.failed;
}
