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
