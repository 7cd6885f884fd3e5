/* --sarif: the findings as SARIF 2.1.0, in the subset that GitHub's code scanning shows.
 *
 * GitHub needs a location for each result, shows a related location only if the message links to
 * it, and knows a result again only by its primaryLocationLineHash. It takes no notice of
 * suppressions, so the findings that the user accepts are left out. */
#include "base/Table.h"
#include "report/Gate.h"
#include "report/Ignore.h"
#include "report/Render.h"
#include "report/Vocabulary.h"
#include "report/json/JsonBuilder.h"
#include "report/json/OtherProcesses.h"
#include "report/text/Prose.h"

#include <ctype.h>
#include <string.h>

enum { MAX_RESULTS = 5000 /* GitHub shows no more */, NAME_COLUMNS = 80, WORDS_COLUMNS = 400 };

static const char SCHEMA[] = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                             "sarif-schema-2.1.0.json";
static const char CORRUPT_HEAP[] = "corrupt-heap";

static const char *const DESCRIPTIONS[FINDING_KINDS] = {
    [FINDING_LOST_BLOCKS] = "Blocks of the heap that nothing owns",
    [FINDING_THUNK_CHAIN] = "Unevaluated thunks pile up",
    [FINDING_GROWTH] = "A structure keeps growing",
    [FINDING_STABLE_POINTERS] = "Stable pointers are never freed",
    [FINDING_THREADS] = "Threads pile up",
    [FINDING_STACK] = "A thread's stack keeps growing",
    [FINDING_PINNED_FRAGMENTATION] = "Small pinned objects keep nearly empty blocks",
    [FINDING_BLACKHOLE_CONTENTION] = "Threads wait for a shared thunk",
    [FINDING_FOREIGN_MEMORY] = "Memory grows outside the Haskell heap",
    [FINDING_OVER_BUDGET] = "Live data exceeds --max-live",
};

typedef struct Sarif {
    Builder builder;
    const json_t *document;
    json_t *results;
    Table linesSeen, identitiesSeen; /* the latter counts the results that have each */
} Sarif;

/* Frees the words. */
static void putMessage(Builder *b, json_t *parent, const char *key, Text *words)
{
    putString(b, putObject(b, parent, key), "text", textString(words));
    b->failed |= words->failed;
    textFree(words);
}

static void putRule(Builder *b, json_t *rules, const char *id, const char *what, const char *help)
{
    json_t *rule = putObject(b, rules, NULL);
    putString(b, rule, "id", id);
    putString(b, putObject(b, rule, "shortDescription"), "text", what);
    putString(b, putObject(b, rule, "fullDescription"), "text", what);
    putString(b, putObject(b, rule, "help"), "text", help);
    putString(b, putObject(b, rule, "defaultConfiguration"), "level", "error");
}

static void putTool(Builder *b, json_t *run)
{
    json_t *driver = putObject(b, putObject(b, run, "tool"), "driver");
    putString(b, driver, "name", "rtscope");
    putString(b, driver, "semanticVersion", RTSCOPE_VERSION);
    json_t *rules = putArray(b, driver, "rules");
    for (FindingKind kind = 0; kind < FINDING_KINDS; kind++)
        putRule(b, rules, findingKindName(kind), DESCRIPTIONS[kind],
                "rtscope saw this in the heap of a running program. The message has the cure, and "
                "the line for --ignore-file that would accept it.");
    putRule(b, rules, CORRUPT_HEAP, "The heap is corrupt",
            "Look for foreign code or an unsafe array operation that writes out of bounds.");
}

/* In a message, braces are placeholders and "](" makes a link. Frees the words. */
static void appendLiterally(Text *message, Text *words)
{
    for (const char *at = textString(words); *at; at++) {
        textAppend(message, at, 1);
        if (*at == '{' || *at == '}')
            textAppend(message, at, 1);
        else if (*at == ']' && at[1] == '(')
            textPut(message, " ");
    }
    message->failed |= words->failed;
    textFree(words);
}

/* Nothing, if there are no words. */
static void appendLine(Text *message, const char *label, Text *words)
{
    bool any = words->length > 0;
    textPut(message, any ? label : "");
    appendLiterally(message, words);
    textPut(message, any ? "." : "");
}

static const char *programOf(const json_t *process)
{
    const char *name =
        basename(stringOf(json_array_get(field(field(process, "target"), "command"), 0)));
    return *name ? name : "program";
}

static void appendUri(Text *uri, const char *path, size_t length)
{
    for (const char *at = path + strspn(path, "/"); at < path + length; at++)
        if (isascii(*at) && (isalnum((unsigned char)*at) || strchr("/-._~", *at)))
            textAppend(uri, at, 1);
        else
            textFormat(uri, "%%%02X", (unsigned char)*at);
}

/* Its file; else what its location has before the line; else, with no line, the program's name. */
static void appendFile(Text *uri, const json_t *process, const json_t *place)
{
    const char *location = stringAt(place, "location"), *file = stringAt(place, "file");
    if (placeLine(place) > 0 && *file)
        appendUri(uri, file, strlen(file));
    else if (placeLine(place) > 0)
        appendUri(uri, location, (size_t)(strrchr(location, ':') - location));
    if (uri->length == 0)
        appendUri(uri, programOf(process), strlen(programOf(process)));
}

static size_t codePoints(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static json_t *putLocation(Builder *b, json_t *array, const json_t *process, const json_t *place)
{
    Text uri = {0};
    appendFile(&uri, process, place);
    json_t *location = putObject(b, array, NULL);
    json_t *physical = putObject(b, location, "physicalLocation");
    json_t *artifact = putObject(b, physical, "artifactLocation");
    putString(b, artifact, "uri", textString(&uri));
    putString(b, artifact, "uriBaseId", "%SRCROOT%");
    b->failed |= uri.failed;
    textFree(&uri);
    json_t *region = putObject(b, physical, "region");
    const char *source = stringAt(place, "source");
    putCount(b, region, "startLine", placeLine(place) ?: 1);
    putCount(b, region, "startColumn", 1 + strspn(source, " \t"));
    putCount(b, region, "endLine", placeLine(place) ?: 1);
    putCount(b, region, "endColumn", 1 + codePoints(source));
    return location;
}

/* A pull request can show only a line of the project. NULL if no place has a line. */
static const json_t *primaryPlace(const ShownPlace *places, size_t count)
{
    const json_t *primary = NULL;
    for (size_t i = 0; i < count; i++) {
        const json_t *place = places[i].place;
        if (placeLine(place) > 0 && *stringAt(place, "file"))
            return place;
        primary = primary ?: placeLine(place) > 0 ? place : NULL;
    }
    return primary;
}

/* FNV-1a, of all but the blanks. Users' alerts are stored by it, so it must never change. */
static const uint64_t FNV_BASIS = 0xcbf29ce484222325, FNV_PRIME = 0x100000001b3;

static uint64_t hashWords(uint64_t hash, const char *text)
{
    for (; *text; text++)
        if (*text != ' ' && *text != '\t')
            hash = (hash ^ (unsigned char)*text) * FNV_PRIME;
    return (hash ^ '\n') * FNV_PRIME;
}

/* It has no line number, size or thread's number, nor a name that the compiler may number anew,
 * unless there is nothing else. */
static uint64_t identityOf(Builder *b, const json_t *process, const json_t *finding,
                           const json_t *place)
{
    Text words = {0};
    appendFile(&words, process, place);
    textPut(&words, "\n");
    holderField(&words, finding);
    const char *code = *stringAt(place, "source") ? stringAt(place, "source")
                       : place                    ? stringAt(place, "name")
                                                  : stringAt(finding, "subject");
    uint64_t hash = hashWords(
        hashWords(hashWords(FNV_BASIS, stringAt(finding, "kind")), textString(&words)), code);
    b->failed |= words.failed;
    textFree(&words);
    return hash;
}

/* NULL if another process has given the same result, or there are too many. */
static json_t *beginResult(Sarif *sarif, const json_t *process, const char *rule, uint64_t identity,
                           const json_t *place)
{
    Builder *b = &sarif->builder;
    uint64_t line = identity + placeLine(place);
    const uint32_t *owner = tableFind(&sarif->linesSeen, line),
                   *before = tableFind(&sarif->identitiesSeen, identity);
    uint32_t pid = (uint32_t)countAt(field(process, "target"), "pid"),
             number = before ? *before + 1 : 1;
    if ((owner && *owner != pid) || json_array_size(sarif->results) == MAX_RESULTS)
        return NULL;
    b->failed |= !tablePut(&sarif->linesSeen, line, pid) ||
                 !tablePut(&sarif->identitiesSeen, identity, number);
    char fingerprint[32];
    snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64 ":%" PRIu32, identity, number);
    json_t *result = putObject(b, sarif->results, NULL);
    putString(b, result, "ruleId", rule);
    putString(b, result, "level", "error");
    putLocation(b, putArray(b, result, "locations"), process, place);
    putString(b, putObject(b, result, "partialFingerprints"), "primaryLocationLineHash",
              fingerprint);
    return result;
}

static void appendPlaces(Builder *b, Text *message, json_t *result, const json_t *process,
                         const ShownPlace *places, size_t count)
{
    json_t *related = putArray(b, result, "relatedLocations");
    for (size_t i = 0; i < count; i++) {
        Text words = {0}, label = {0};
        bool isLink =
            placeLine(places[i].place) > 0 && places[i].place != primaryPlace(places, count);
        textFormat(message, isLink ? "\n[%c%s](%zu): " : "\n%c%s: ", toupper(*places[i].label),
                   places[i].label + 1, i);
        prosePlace(&words, places[i].place);
        appendLine(message, "", &words);
        if (!isLink)
            continue;
        json_t *location = putLocation(b, related, process, places[i].place);
        putCount(b, location, "id", i);
        textPut(&label, places[i].label);
        putMessage(b, location, "message", &label);
    }
}

static void putFinding(Sarif *sarif, const json_t *process, const json_t *finding)
{
    Builder *b = &sarif->builder;
    ShownPlace places[MAX_PLACES];
    size_t count = placesOf(finding, places);
    const json_t *primary = primaryPlace(places, count);
    json_t *result = beginResult(sarif, process, stringAt(finding, "kind"),
                                 identityOf(b, process, finding, primary), primary);
    if (!result)
        return;
    if (*stringAt(finding, "doubt"))
        putString(b, result, "level", "warning");
    Text message = {0}, words = {0};
    proseBetween(&words, "In ", programOf(process), ", ");
    proseFinding(&words, finding);
    appendLine(&message, "", &words);
    proseCure(&words, process, finding);
    appendLine(&message, "\nCure: ", &words);
    textName(&words, stringAt(finding, "holder"), WORDS_COLUMNS);
    appendLine(&message, "\nHeld by: ", &words);
    appendPlaces(b, &message, result, process, places, count);
    if (!primary && !*stringAt(finding, "name"))
        proseMissingLine(&words, process, finding);
    appendLine(&message, "\nLine: ", &words);
    textName(&words, stringAt(finding, "doubt"), WORDS_COLUMNS);
    appendLine(&message, "\nUnsure: ", &words);
    textPut(&message, "\nTo accept it, add this line to the file of --ignore-file: ");
    ignoreSuggest(&words, sarif->document, finding);
    appendLiterally(&message, &words);
    putMessage(b, result, "message", &message);
}

static void putCorruption(Sarif *sarif, const json_t *process)
{
    const json_t *sanity = field(process, "sanity");
    uint64_t identity = hashWords(hashWords(FNV_BASIS, CORRUPT_HEAP), programOf(process));
    json_t *result = countAt(sanity, "fault_count") > 0
                         ? beginResult(sarif, process, CORRUPT_HEAP, identity, NULL)
                         : NULL;
    if (!result)
        return;
    Text message = {0}, words = {0};
    proseBetween(&words, "The heap of ", programOf(process), " is corrupt");
    textFormat(&words, " (%s)", figureOf(countAt(sanity, "fault_count"), "fault").text);
    appendLine(&message, "", &words);
    textName(&words, stringOf(json_array_get(field(sanity, "faults"), 0)), WORDS_COLUMNS);
    appendLine(&message, "\nThe first: ", &words);
    putMessage(&sarif->builder, result, "message", &message);
}

/* A run that was not judged must not pass for one in which the earlier findings were gone. */
static void putInvocation(Builder *b, json_t *run, const json_t *document)
{
    RunTotals totals = runTotalsOf(document);
    json_t *invocation = putObject(b, putArray(b, run, "invocations"), NULL);
    putFlag(b, invocation, "executionSuccessful", !totals.unseen && !totals.unjudged);
    json_t *notes = putArray(b, invocation, "toolExecutionNotifications");
    Text caveats = {0};
    proseUnseen(&caveats, document);
    textPut(&caveats, "\n");
    const json_t *process;
    for (size_t i = 0; (process = processAt(document, i)); i++)
        proseCaveats(&caveats, process, true);
    for (const char *line = textString(&caveats); *(line += strspn(line, "\n"));) {
        Text message = {0}, words = {0};
        size_t length = strcspn(line, "\n");
        textAppend(&words, line, length);
        appendLiterally(&message, &words);
        json_t *note = putObject(b, notes, NULL);
        putString(b, note, "level", "note");
        putMessage(b, note, "message", &message);
        line += length;
    }
    b->failed |= caveats.failed;
    textFree(&caveats);
}

void renderSarif(Text *out, const json_t *document)
{
    Sarif sarif = {.document = document};
    Builder *b = &sarif.builder;
    json_t *log = json_object();
    putString(b, log, "$schema", SCHEMA);
    putString(b, log, "version", "2.1.0");
    json_t *run = putObject(b, putArray(b, log, "runs"), NULL);
    putTool(b, run);
    putInvocation(b, run, document);
    putString(b, run, "columnKind", "unicodeCodePoints");
    putString(b,
              putObject(b, putObject(b, putObject(b, run, "originalUriBaseIds"), "%SRCROOT%"),
                        "description"),
              "text", "The top of the project");
    sarif.results = putArray(b, run, "results");
    const json_t *process, *finding;
    for (size_t i = 0; (process = processAt(document, i)); i++) {
        putCorruption(&sarif, process);
        for (size_t j = 0; (finding = json_array_get(field(process, "findings"), j)); j++)
            putFinding(&sarif, process, finding);
    }
    out->failed |= b->failed;
    if (!b->failed)
        textJson(out, log, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    textPut(out, "\n");
    json_decref(log);
    tableFree(&sarif.linesSeen);
    tableFree(&sarif.identitiesSeen);
}
