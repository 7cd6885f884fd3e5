/* Report to JSON. */
#include "report/json/Document.h"

#include "diag/HeapSize.h"
#include "report/json/Recording.h"
#include "report/json/ReportFields.h"

#include <string.h>

void putVerdict(Builder *b, json_t *document, const Report *report)
{
    writeFields(b, document, VERDICT_FIELDS, report);
}

/* They fall well short if they miss a fifth of the peak, and that is more than slight. */
void proseShortSamples(Text *out, const json_t *document)
{
    uint64_t most = documentPeakBytes(document),
             sampled = countAt(field(document, "peak"), "live_bytes");
    if (lengthAt(document, "samples") > 0 && most - sampled >= SLIGHT_GROWTH_BYTES &&
        most - sampled >= most / 5)
        textFormat(
            out,
            "The runtime's maximum residency is %s, but the largest sample has only %s, so what "
            "made the peak may not be shown",
            figureBytes(most).text, figureBytes(sampled).text);
}

static void noteShortSamples(Builder *b, json_t *document)
{
    Text note = {0};
    proseShortSamples(&note, document);
    if (note.length > 0)
        putString(b, field(document, "notes"), NULL, textString(&note));
    b->failed |= note.failed;
    textFree(&note);
}

json_t *documentOf(const Report *report, const RunFacts *run, Error *error)
{
    DocumentSource source = {*report, *run, .options = *run->options,
                             .generator = "rtscope " RTSCOPE_VERSION};
    source.report.runtime = report->runtime ?: "";
    source.report.version = report->version ?: "";
    while (run->command[source.commandCount])
        source.commandCount++;
    if (run->process)
        source.process = *run->process;

    Builder builder = {.options = run->options}, *b = &builder;
    json_t *document = json_object();
    putCount(b, document, "format", DOCUMENT_FORMAT);
    writeFields(b, document, DOCUMENT_FIELDS, &source);
    if (report->dominatorCount > 0)
        put(b, json_array_get(field(document, "dominators"), 0), "parent", json_null());
    noteShortSamples(b, document);
    if (run->options->record && report->history)
        putRecording(b, document, report->history);
    if (run->diff)
        put(b, document, "diff", json_incref(run->diff));
    if (!b->failed)
        return document;
    json_decref(document);
    failNoMemory(error);
    return NULL;
}

bool documentHasValues(const json_t *document)
{
    return flagAt(field(document, "requested"), "values");
}

uint64_t documentPeakBytes(const json_t *document)
{
    uint64_t counted = countAt(document, "max_residency_bytes");
    uint64_t sampled = countAt(field(document, "peak"), "live_bytes");
    return counted > sampled ? counted : sampled;
}

static bool mentions(const json_t *finding, const char *text)
{
    const json_t *path = field(finding, "path");
    for (size_t i = 0; i < json_array_size(path); i++)
        if (strstr(stringOf(json_array_get(path, i)), text))
            return true;
    return strstr(stringAt(finding, "holder"), text) ||
           strstr(stringAt(finding, "location"), text) || strstr(stringAt(finding, "name"), text) ||
           strstr(stringAt(finding, "subject"), text);
}

static const char *ruleAccepting(const json_t *finding, const Options *options)
{
    const char *kind = stringAt(finding, "kind");
    size_t length = strlen(kind);
    for (size_t i = 0; i < options->ignoreCount; i++) {
        const char *rule = options->ignores[i];
        if (strcspn(rule, ":") == length && memcmp(rule, kind, length) == 0 &&
            (!rule[length] || mentions(finding, rule + length + 1)))
            return rule;
    }
    return NULL;
}

bool documentIgnore(json_t *document, const Options *options, Error *error)
{
    Builder builder = {0}, *b = &builder;
    json_t *all = field(document, "findings"), *kept = json_array();
    json_t *ignored = field(document, "ignored_findings");
    if (!json_is_array(ignored))
        ignored = putArray(b, document, "ignored_findings");
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *finding = json_array_get(all, i);
        const char *rule = ruleAccepting(finding, options);
        if (rule)
            putString(b, finding, "ignored_by", rule);
        put(b, rule ? ignored : kept, NULL, json_incref(finding));
    }
    put(b, document, "findings", kept);
    return !b->failed || failNoMemory(error);
}

static int appendJson(const char *bytes, size_t count, void *text)
{
    textAppend(text, bytes, count);
    return 0;
}

void textJson(Text *text, const json_t *value, size_t flags)
{
    if (json_dump_callback(value, appendJson, text, flags | JSON_REAL_PRECISION(15)) != 0)
        text->failed = true;
}
