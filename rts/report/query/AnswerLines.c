/* The lines of each kind of answer. */
#include "report/query/Listing.h"

#include "report/json/Document.h"
#include "report/text/Prose.h"
#include "report/text/WasteText.h"

#include <string.h>

enum { KEY_COLUMNS = 32, THREADS_NAMED = 3, VALUE_LINES = 6 };

#define EACH_ROW(row, answer, key)                                                                 \
    for (size_t at = 0; ((row) = json_array_get(field(answer, key), at)); at++)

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
        textName(&line, stringOf(json_array_get(field(answer, "short_names"), at)), SIZE_MAX);
        listingAdd(listing, LINE_PLAIN, (Query){QUERY_HOLDERS, .name = stringAt(row, "name")},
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

/* For rows that the limit has left out, so that those shown still add up to the whole. */
static void sayRest(Listing *listing, uint64_t rows, uint64_t bytes, uint64_t objects)
{
    Text line = {0};
    if (rows == 0)
        return;
    textFormat(&line, "%9s %13s  ... and %s more", figureBytes(bytes).text,
               objects ? figureCount(objects).text : "", figureCount(rows).text);
    listingAdd(listing, LINE_FAINT, (Query){0}, &line);
    listing->hasMore = true;
}

static void sayInstances(Listing *listing, const Query *query, const json_t *answer, uint64_t count)
{
    Text words = {0};
    textFormat(&words, "%s of %s", figureOf(count, "live instance").text,
               stringAt(answer, "short_name"));
    if (query->heldBy)
        textFormat(&words, " held by %s", query->heldBy);
    if (count == 0)
        textPut(&words, query->heldBy ? "; `holders` lists the holders"
                                      : "; `census` and `sites` list the names");
    else if (field(answer, "bytes"))
        textFormat(&words, ", %s", figureBytes(countAt(answer, "bytes")).text);
    sayText(listing, LINE_PLAIN, "", &words);
}

static void listHolderRows(Listing *listing, const Query *query, const json_t *answer)
{
    const json_t *row;
    uint64_t objects = countAt(answer, "objects"), bytes = countAt(answer, "bytes");
    sayInstances(listing, query, answer, objects);
    if (objects > 0)
        heading(listing, "    bytes       objects  held by");
    EACH_ROW (row, answer, "holders") {
        const char *holder = stringAt(row, "holder");
        listingWrap(listing, LINE_PLAIN,
                    (Query){countAt(row, "objects") ? QUERY_INSTANCES : QUERY_NONE,
                            .name = query->name, .heldBy = holder},
                    poolFormat(&listing->pool, "%9s %13s  ",
                               figureBytes(countAt(row, "bytes")).text,
                               figureCount(countAt(row, "objects")).text),
                    holder);
        objects -= countAt(row, "objects");
        bytes -= countAt(row, "bytes");
    }
    sayRest(listing, countAt(answer, "count") - lengthAt(answer, "holders"), bytes, objects);
}

static void listInstances(Listing *listing, const Query *query, const json_t *answer)
{
    sayInstances(listing, query, answer, countAt(answer, "count"));
    if (countAt(answer, "count") > 0)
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
    Text value = {0}; /* a long one would push the fields off the screen, so it follows them */
    bool mayCut = listing->columns && lengthAt(answer, "fields") > 0;
    textName(&value, stringAt(answer, "value"), mayCut ? VALUE_LINES * listing->columns : SIZE_MAX);
    bool isCut = value.length < strlen(stringAt(answer, "value"));
    sayText(listing, LINE_PLAIN, "value", &value);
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
    if (isCut) {
        heading(listing, "the value in full");
        listingSay(listing, LINE_PLAIN, "", stringAt(answer, "value"));
    }
}

static void listGroups(Listing *listing, const Query *query, const json_t *answer)
{
    const json_t *row;
    uint64_t restBytes = 0, restObjects = 0, rest = 0;
    if (lengthAt(answer, "groups") > 0)
        heading(listing, query->name ? " retained       objects  what they keep, by type"
                                     : " retained       objects  all children, by type");
    EACH_ROW (row, answer, "groups") {
        if (at >= query->limit) {
            rest++;
            restBytes += countAt(row, "retained_bytes");
            restObjects += countAt(row, "objects");
            continue;
        }
        Text line = {0};
        textFormat(&line, "%9s %13s  ", figureBytes(countAt(row, "retained_bytes")).text,
                   figureCount(countAt(row, "objects")).text);
        putField(&line, row, "short_name");
        Query link = {QUERY_RETAINED, query->address,
                      .name = poolFormat(&listing->pool, "%s%s%s", query->name ?: "",
                                         query->name ? "\n" : "", stringAt(row, "name"))};
        listingAdd(listing, LINE_PLAIN, link, &line);
    }
    sayRest(listing, rest, restBytes, restObjects);
}

static void listChildren(Listing *listing, const json_t *answer, bool isGroup)
{
    const json_t *row;
    uint64_t rest =
        countAt(answer, "retained_bytes") - (isGroup ? 0 : countAt(answer, "own_bytes"));
    if (lengthAt(answer, "retained") > 0)
        heading(listing, isGroup ? " retained  address       the largest of them"
                                 : " retained  address       largest children");
    EACH_ROW (row, answer, "retained") {
        Text line = beginObject(row);
        addObject(listing, row, &line, true);
        rest -= countAt(row, "retained_bytes");
    }
    sayRest(listing, countAt(answer, "count") - lengthAt(answer, "retained"), rest, 0);
}

/* Whether a few objects say more than their types would. */
static bool hasLargeChildren(const json_t *answer)
{
    enum { FEW = 5 };
    uint64_t bytes = 0;
    for (size_t i = 0; i < FEW; i++)
        bytes += countAt(json_array_get(field(answer, "retained"), i), "retained_bytes");
    return bytes >= (countAt(answer, "retained_bytes") - countAt(answer, "own_bytes")) / 4 * 3;
}

static void sayGroup(Listing *listing, const json_t *answer)
{
    Text words = {0};
    const json_t *type;
    textPut(&words, field(answer, "address") ? stringAt(answer, "closure") : "the roots");
    EACH_ROW (type, answer, "group")
        textFormat(&words, " -> %s", stringOf(type));
    sayText(listing, LINE_PLAIN, "group", &words);
    textFormat(&words, "%s of %s; with what they keep, %s",
               figureOf(countAt(answer, "objects"), "object").text,
               figureBytes(countAt(answer, "own_bytes")).text,
               figureBytes(countAt(answer, "retained_bytes")).text);
    sayText(listing, LINE_PLAIN, " ", &words);
}

static void listRetained(Listing *listing, const Query *query, const json_t *answer)
{
    if (query->name)
        sayGroup(listing, answer);
    else if (field(answer, "address"))
        saySubject(listing, answer);
    else
        listingSay(listing, LINE_PLAIN, "",
                   poolFormat(&listing->pool, "What the roots hold, and what several share: %s",
                              figureBytes(countAt(answer, "retained_bytes")).text));
    if (countAt(answer, "count") == 0)
        listingSay(listing, LINE_FAINT, "", "Nothing else would be freed with it.");
    bool typesFirst = query->name || !hasLargeChildren(answer);
    if (typesFirst)
        listGroups(listing, query, answer);
    listChildren(listing, answer, query->name != NULL);
    if (!typesFirst)
        listGroups(listing, query, answer);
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

/* The runtime's frames are named by their closure type or by a symbol of its own. */
static bool isFrameOfRuntime(const json_t *frame)
{
    const char *name = stringOf(frame);
    size_t word = strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
    return strncmp(name, "stg_", 4) == 0 ||
           (word > 6 && !name[word] && strcmp(name + word - 6, "_FRAME") == 0);
}

static void listFrames(Listing *listing, const json_t *frames)
{
    const json_t *frame;
    for (size_t i = 0; (frame = json_array_get(frames, i));) {
        Text line = {0};
        size_t run = 0;
        while (isFrameOfRuntime(json_array_get(frames, i + run)))
            run++;
        textFormat(&line, "%11s", "");
        if (run > 0)
            textFormat(&line, "(%s of the runtime)", figureOf(run, "frame").text);
        else
            textName(&line, stringOf(frame), SIZE_MAX);
        listingAdd(listing, !run && strstr(stringOf(frame), " at ") ? LINE_PLAIN : LINE_FAINT,
                   (Query){0}, &line);
        i += run ?: 1;
    }
}

static void listThreadGroups(Listing *listing, const json_t *answer)
{
    const json_t *threads = field(answer, "threads"), *group;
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
        listFrames(listing, field(first, "frames"));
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
        [QUERY_LARGEST] = listLargest, [QUERY_SHOW] = listShow, [QUERY_REFERRERS] = listReferrers,
        [QUERY_PATH] = listPath,       [QUERY_FIND] = listFind, [QUERY_THREADS] = listThreadGroups,
        [QUERY_WASTE] = listWaste,
    };
    if (LISTERS[query->verb])
        LISTERS[query->verb](listing, answer);
    else if (query->verb == QUERY_RETAINED)
        listRetained(listing, query, answer);
    else if (query->verb == QUERY_HOLDERS)
        listHolderRows(listing, query, answer);
    else if (query->verb == QUERY_INSTANCES)
        listInstances(listing, query, answer);
    else
        listKinds(listing, answer, "census", query->verb == QUERY_SITES ? "site" : "type");
    const json_t *note;
    EACH_ROW (note, answer, "notes")
        listingSay(listing, LINE_FAINT, "note", stringOf(note));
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
    proseDamage(&line, document);
    if (line.length > 0)
        sayText(listing, LINE_ALARM, "", &line);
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
