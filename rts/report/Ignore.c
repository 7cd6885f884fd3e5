#include "report/Ignore.h"

#include "report/ReadFile.h"
#include "report/json/OtherProcesses.h"
#include "report/json/ReportFields.h"
#include "report/text/PlaceText.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_MIB = 1, RULE_COLUMNS = 300, FINDINGS_COMPARED = 100 };

static const char BLANKS[] = " \t";

static char *trimmed(char *text)
{
    text += strspn(text, BLANKS);
    for (char *end = strchr(text, '\0'); end > text && strchr(BLANKS, end[-1]);)
        *--end = '\0';
    return text;
}

/* A # in the middle of a word of the TEXT belongs to it, as in "Env#3" or "I#". */
static void cutComment(char *line)
{
    const char *colon = strchrnul(line, ':');
    for (char *hash = line; (hash = strchr(hash, '#')); hash++)
        if (hash <= colon + 1 || strchr(BLANKS, hash[-1])) {
            *hash = '\0';
            return;
        }
}

static bool addLine(IgnoreRules *rules, char *line, const char *path, uint64_t number, Error *error)
{
    cutComment(line);
    char *text = strchr(line, ':');
    if (text)
        *text++ = '\0';
    const char *kind = trimmed(line);
    if (!*kind && !text)
        return true;
    IgnoreRule rule = {
        poolFormat(&rules->pool, "%s%s%s", kind, text ? ":" : "", text ? trimmed(text) : ""), path,
        number};
    Error cause;
    if (rules->pool.failed || !VECTOR_PUSH(rules->rules, rule))
        return failNoMemory(error);
    return optionsCheckRule(rule.text, &cause) ||
           failWith(error, "%.150s:%" PRIu64 ": \"%.60s\": %.250s", path, number, rule.text,
                    cause.message);
}

static bool loadFile(IgnoreRules *rules, const char *path, Error *error)
{
    Text text = {0};
    Error cause;
    bool done =
        (readTextFile(path, MAX_FILE_MIB, &text, &cause) &&
         (strlen(textString(&text)) == text.length || failWith(&cause, "it is not text"))) ||
        failWith(error, "cannot read %.200s: %.290s", path, cause.message);
    uint64_t number = 0;
    for (char *line = text.bytes, *next; done && line && *line; line = next) {
        char *end = line + strcspn(line, "\r\n");
        next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        done = addLine(rules, line, path, ++number, error);
    }
    textFree(&text);
    return done;
}

bool ignoreLoad(IgnoreRules *rules, const Options *options, Error *error)
{
    *rules = (IgnoreRules){0};
    for (size_t i = 0; i < options->ignoreCount; i++)
        if (!VECTOR_PUSH(rules->rules, ((IgnoreRule){.text = options->ignores[i]})))
            return failNoMemory(error);
    for (size_t i = 0; i < options->ignoreFileCount; i++)
        if (!loadFile(rules, options->ignoreFiles[i], error))
            return false;
    return true;
}

void ignoreFree(IgnoreRules *rules)
{
    free(rules->rules.items);
    poolFree(&rules->pool);
}

/* Line 12 is not line 120. */
static bool locationMentions(const char *location, const char *text)
{
    const char *colon = strrchr(text, ':'), *found = strstr(location, text);
    bool namesLine = colon && isdigit((unsigned char)colon[1]);
    return found && !(namesLine && isdigit((unsigned char)found[strlen(text)]));
}

/* Only a text with a slash is sought in the file's path, whose folders could have any name. */
static bool mentions(const json_t *finding, const char *text)
{
    const json_t *step;
    for (size_t i = 0; (step = json_array_get(field(finding, "path"), i)); i++)
        if (strstr(stringOf(step), text))
            return true;
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s:%lu", stringAt(finding, "file"), placeLine(finding));
    return strstr(stringAt(finding, "holder"), text) || strstr(stringAt(finding, "name"), text) ||
           strstr(stringAt(finding, "subject"), text) ||
           locationMentions(stringAt(finding, "location"), text) ||
           (strchr(text, '/') && locationMentions(path, text));
}

static bool accepts(const char *rule, const json_t *finding)
{
    const char *kind = stringAt(finding, "kind");
    size_t length = strlen(kind);
    return strcspn(rule, ":") == length && memcmp(rule, kind, length) == 0 &&
           (!rule[length] || mentions(finding, rule + length + 1));
}

static const char *ruleAccepting(const IgnoreRules *rules, const json_t *finding)
{
    for (size_t i = 0; i < rules->rules.count; i++)
        if (accepts(rules->rules.items[i].text, finding))
            return rules->rules.items[i].text;
    return NULL;
}

bool ignoreApply(const IgnoreRules *rules, json_t *process, Error *error)
{
    Builder builder = {0}, *b = &builder;
    json_t *all = field(process, "findings"), *kept = json_array(), *finding;
    json_t *ignored = field(process, "ignored_findings");
    if (!json_is_array(ignored))
        ignored = putArray(b, process, "ignored_findings");
    for (size_t i = 0; (finding = json_array_get(all, i)); i++) {
        const char *rule = ruleAccepting(rules, finding);
        if (rule)
            putString(b, finding, "ignored_by", rule);
        put(b, rule ? ignored : kept, NULL, json_incref(finding));
    }
    put(b, process, "findings", kept);
    return !b->failed || failNoMemory(error);
}

static bool isUsed(const char *rule, const json_t *document)
{
    const json_t *process, *finding;
    for (size_t i = 0; (process = processAt(document, i)); i++)
        for (size_t j = 0; (finding = json_array_get(field(process, "ignored_findings"), j)); j++)
            if (accepts(rule, finding))
                return true;
    return false;
}

bool ignoreListUnused(const IgnoreRules *rules, json_t *document, Error *error)
{
    Builder builder = {0}, *b = &builder;
    json_t *unused = rules->rules.count > 0 ? putArray(b, document, "unused_ignores") : NULL;
    for (size_t i = 0; i < rules->rules.count; i++)
        if (!isUsed(rules->rules.items[i].text, document))
            writeFields(b, putObject(b, unused, NULL), IGNORE_RULE_FIELDS, &rules->rules.items[i]);
    return !b->failed || failNoMemory(error);
}

void holderField(Text *out, const json_t *finding)
{
    const char *found = "";
    size_t length = 0;
    for (const char *step = stringAt(finding, "holder"); step;) {
        size_t word = strcspn(step, " ");
        const char *dot = memrchr(step, '.', word);
        if (isupper((unsigned char)*step) && dot &&
            (islower((unsigned char)dot[1]) || dot[1] == '_')) {
            found = step;
            length = word;
        }
        step = strstr(step, " -> ");
        step = step ? step + strlen(" -> ") : NULL;
    }
    textAppend(out, found, length);
}

/* Whether the text would come back the same from a terminal, by way of a file. */
static bool survivesCopying(const char *text, bool *failed)
{
    Text shown = {0};
    textName(&shown, text, RULE_COLUMNS);
    size_t length = strlen(text);
    bool same = length > 0 && strcmp(textString(&shown), text) == 0 && !strstr(text, " #") &&
                !strchr(" #", *text) && text[length - 1] != ' ';
    *failed |= shown.failed;
    textFree(&shown);
    return same;
}

/* Each process of one program has the same finding, so one at the same line is no other. */
static bool acceptsAnother(const char *rule, const json_t *document, const json_t *own)
{
    const json_t *process, *finding;
    size_t compared = 0;
    for (size_t i = 0; (process = processAt(document, i)); i++)
        for (size_t j = 0; (finding = json_array_get(field(process, "findings"), j)); j++) {
            if (++compared > FINDINGS_COMPARED)
                return false;
            if (finding != own && !(*stringAt(own, "location") && placesShareLine(own, finding)) &&
                accepts(rule, finding))
                return true;
        }
    return false;
}

/* A name is no use if it is a guess, or is that of main, into which anything may be inlined. */
static const char *tellingName(const json_t *finding)
{
    const char *name = stringAt(finding, "name");
    return flagAt(finding, "name_is_guess") || strstr(name, "Main.main") ? "" : name;
}

/* The texts go from the most lasting to the least. If each accepts another finding too, the first
 * is taken. */
void ignoreSuggest(Text *out, const json_t *document, const json_t *finding)
{
    Text holder = {0}, line = {0}, chosen = {0};
    holderField(&holder, finding);
    if (strchr(stringAt(finding, "file"), '/'))
        proseLocation(&line, finding);
    const char *texts[] = {textString(&holder), tellingName(finding), textString(&line),
                           stringAt(finding, "location"), stringAt(finding, "subject")};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char rule[64 + 4 * RULE_COLUMNS];
        snprintf(rule, sizeof rule, "%s:%s", stringAt(finding, "kind"), texts[i]);
        if (!survivesCopying(texts[i], &out->failed) || !accepts(rule, finding))
            continue;
        bool isAlone = !acceptsAnother(rule, document, finding);
        if (isAlone || chosen.length == 0) {
            textTruncate(&chosen, 0);
            textFormat(&chosen, ":%s", texts[i]);
        }
        if (isAlone)
            break;
    }
    textName(out, stringAt(finding, "kind"), RULE_COLUMNS);
    textAbsorb(out, &chosen);
    out->failed |= holder.failed || line.failed;
    textFree(&holder);
    textFree(&line);
}
