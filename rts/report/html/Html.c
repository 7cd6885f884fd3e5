/* The web page. The verdict, the findings and the caveats are plain HTML; the script in page/ draws
 * the rest from embedded JSON, and puts names into the page only as text nodes.
 *
 * Note [The size of the page]
 * Every string has a bounded length, and every list a length bounded by `detail`. A page that is
 * too large is built again with half the detail, so the limit holds for any document. */
#include "report/Render.h"
#include "report/Vocabulary.h"
#include "report/html/PageData.h"
#include "report/json/OtherProcesses.h"
#include "report/text/Prose.h"

#include <string.h>

enum { MAX_PAGE_BYTES = 4900000, FULL_DETAIL = 4096, NAME_COLUMNS = 200, PATH_STEPS = 60 };

/* Paths are from the top of the source tree, where the compiler runs. */
__asm__(".pushsection .rodata\n"
        ".globl rtscopePageStyle, rtscopePageScript\n"
        ".hidden rtscopePageStyle, rtscopePageScript\n"
        "rtscopePageStyle:\n"
        ".incbin \"rts/report/html/page/page.css\"\n"
        ".byte 0\n"
        "rtscopePageScript:\n"
        ".incbin \"rts/report/html/page/widgets.js\"\n"
        ".incbin \"rts/report/html/page/charts.js\"\n"
        ".incbin \"rts/report/html/page/sections.js\"\n"
        ".byte 0\n"
        ".popsection");
extern const char rtscopePageStyle[] __attribute__((visibility("hidden")));
extern const char rtscopePageScript[] __attribute__((visibility("hidden")));

static void putEscaped(Text *out, const char *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strchr("<>&\"", words[i]))
            textFormat(out, "&#%d;", words[i]);
        else
            textAppend(out, words + i, 1);
    }
}

/* Appends nothing if there are no words. Frees them. */
static void putWords(Text *out, const char *open, Text *words, const char *close)
{
    if (words->length > 0) {
        textPut(out, open);
        putEscaped(out, words->bytes, words->length);
        textPut(out, close);
    }
    out->failed |= words->failed;
    textFree(words);
}

static void putName(Text *out, const char *open, const char *name, size_t columns,
                    const char *close)
{
    Text words = {0};
    textName(&words, name, columns);
    putWords(out, open, &words, close);
}

static void putPath(Text *out, const char *open, const json_t *path, const char *close)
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
        putName(out, "<li><code>", stringOf(json_array_get(path, i)), NAME_COLUMNS, "</code>");
    }
    textFormat(out, "</ol>%s", close);
}

static void putFinding(Text *out, const json_t *document, const json_t *finding, bool ignored)
{
    Text words = {0};
    textFormat(out, "<article class=\"finding%s\"><h3>", ignored ? " ignored" : "");
    putName(out, "<span class=kind>", stringAt(finding, "kind"), NAME_COLUMNS, "</span> ");
    proseFinding(&words, finding);
    putWords(out, "", &words, "");
    textPut(out, "</h3><dl>");
    putName(out, "<dt>Ignored<dd><code>--ignore=", stringAt(finding, "ignored_by"), NAME_COLUMNS,
            "</code>");
    json_t *holder = proseHolder(finding);
    out->failed |= !holder && *stringAt(finding, "holder");
    putPath(out, "<dt>Held by<dd>", holder, "");
    json_decref(holder);
    if (holderHidesPath(finding))
        putPath(out, "<details><summary>closure by closure</summary>", field(finding, "path"),
                "</details>");
    if (strcmp(stringAt(finding, "kind"), findingKindName(FINDING_LOST_BLOCKS)) == 0)
        textPut(out, "<dt>Groups<dd>in the JSON, and for the page's own process under "
                     "<a href=#blocks>Blocks</a>");
    proseShared(&words, finding);
    putWords(out, "<dt>Shared<dd>", &words, "");
    proseWhere(&words, document, finding);
    bool adds = flagAt(finding, "place_adds");
    putWords(out, adds ? "<dt>Added at<dd>" : "<dt>Where<dd>", &words, "");
    proseSource(&words, finding);
    putWords(out, "<pre class=source>", &words, "</pre>");
    proseCaller(&words, finding);
    putWords(out, "<dt>Called from<dd>", &words, "");
    proseWriter(&words, finding);
    putWords(out, adds ? "<dt>And at<dd>" : "<dt>Added at<dd>", &words, "");
    proseMaker(&words, finding);
    putWords(out, "<dt>Built at<dd>", &words, "");
    putName(out, "<dt>Such as<dd><code>", stringAt(finding, "examples"), NAME_COLUMNS, "</code>");
    proseCostCentres(&words, finding);
    putWords(out, "<dt>Cost centres<dd>", &words, "");
    putName(out, "<dt class=doubt>Unsure<dd>", stringAt(finding, "doubt"), 600, "");
    proseCure(&words, document, finding);
    putWords(out, "<dt>Cure<dd>", &words, "");
    textPut(out, "</dl></article>\n");
}

static void putFindings(Text *out, const json_t *document, bool ignored, size_t limit)
{
    const json_t *findings = field(document, ignored ? "ignored_findings" : "findings");
    size_t count = json_array_size(findings);
    for (size_t i = 0; i < count && i < limit; i++)
        putFinding(out, document, json_array_get(findings, i), ignored);
    if (count > limit)
        textFormat(out, "<p class=hint>And %zu more%s, which the JSON report lists.</p>\n",
                   count - limit, ignored ? " ignored" : "");
}

static void putCaveats(Text *out, const json_t *document, size_t limit)
{
    Text caveats = {0};
    const json_t *sanity = field(document, "sanity"), *faults = field(sanity, "faults");
    textPut(out, "<ul class=notes>");
    for (size_t i = 0; i < json_array_size(faults) && i < limit; i++)
        putName(out, "<li class=fault>", stringOf(json_array_get(faults, i)), 600, "\n");
    proseCaveats(&caveats, document, true);
    if (flagAt(sanity, "checked") && countAt(sanity, "fault_count") == 0)
        textPut(&caveats, "the sanity checks found no fault\n");
    const char *line = textString(&caveats);
    for (size_t i = 0; *line && i < limit; i++) {
        size_t length = strcspn(line, "\n");
        textPut(out, "<li>");
        putEscaped(out, line, length);
        line += length + (line[length] != '\0');
    }
    textPut(out, *line ? "<li>and more notes, which the JSON report lists</ul>\n" : "</ul>\n");
    out->failed |= caveats.failed;
    textFree(&caveats);
}

static void putHeader(Text *out, const json_t *document)
{
    Text words = {0};
    textPut(out, "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
                 "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
                 "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                 "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n");
    proseVerdict(&words, document);
    putWords(out, "<title>rtscope: ", &words, "</title>\n");
    textFormat(out, "<style>\n%s</style>\n<nav id=nav><b>rtscope</b></nav>\n<main id=main>\n",
               rtscopePageStyle);
    static const char *const HEADINGS[] = {[VERDICT_GOOD] = "<header><h1 class=good>",
                                           [VERDICT_UNSURE] = "<header><h1 class=unsure>",
                                           [VERDICT_BAD] = "<header><h1 class=bad>"};
    proseVerdict(&words, document);
    putWords(out, HEADINGS[verdictOf(document)], &words, "</h1>\n");
    proseRun(&words, document);
    putWords(out, "<p>", &words, "</p>\n");
    const json_t *command = field(field(document, "target"), "command");
    for (size_t i = 0; i < json_array_size(command); i++)
        textFormat(&words, "%s%s", i ? " " : "", stringOf(json_array_get(command, i)));
    putName(out, "<p><code>", textString(&words), 2 * NAME_COLUMNS, "</code></p>\n");
    out->failed |= words.failed;
    textFree(&words);
    textPut(out, "</header>\n");
}

/* Inside a script element only "<" can end the data, and in JSON it occurs only in strings. */
static void putData(Text *out, const json_t *document, size_t detail)
{
    json_t *data = pageDataOf(document, detail);
    Text json = {0};
    textJson(&json, data, JSON_COMPACT);
    json_decref(data);
    textPut(out, "<script type=application/json id=data>");
    for (const char *rest = textString(&json); *rest;) {
        size_t length = strcspn(rest, "<");
        textAppend(out, rest, length);
        textPut(out, rest[length] ? "\\u003c" : "");
        rest += length + (rest[length] != '\0');
    }
    textPut(out, "</script>\n");
    out->failed |= json.failed;
    textFree(&json);
}

/* The charts are of the top level alone. */
static void putOtherProcesses(Text *out, const json_t *document, size_t detail)
{
    const json_t *others = field(document, "other_processes");
    size_t count = json_array_size(others), limit = detail / 32;
    if (count == 0)
        return;
    textPut(out, "<section id=processes><h2>Other processes</h2>\n");
    for (size_t i = 0; i < count && i < limit; i++) {
        const json_t *other = json_array_get(others, i);
        Text words = {0};
        proseProcess(&words, other);
        putWords(out, "<h3>", &words, "</h3>\n");
        proseRun(&words, other);
        putWords(out, "<p class=hint>", &words, "</p>\n");
        putFindings(out, other, false, detail / 256);
        putFindings(out, other, true, detail / 256);
        if (processIsNotable(other))
            putCaveats(out, other, detail / 256);
    }
    if (count > limit)
        textFormat(out, "<p class=hint>And %zu more, which the JSON report lists.</p>\n",
                   count - limit);
    textPut(out, "</section>\n");
}

static void putPage(Text *out, const json_t *document, size_t detail)
{
    putHeader(out, document);
    textPut(out, "<section id=findings>\n");
    putFindings(out, document, false, detail / 16);
    putFindings(out, document, true, detail / 16);
    putCaveats(out, document, detail / 16);
    textPut(out, "</section>\n");
    putOtherProcesses(out, document, detail);
    textPut(out, "<noscript><p>The charts and tables need JavaScript.</p></noscript>\n"
                 "</main>\n");
    putData(out, document, detail);
    textFormat(out, "<script>\n\"use strict\";\n%s</script>\n</html>\n", rtscopePageScript);
}

void renderHtml(Text *out, const json_t *document)
{
    size_t start = out->length;
    for (size_t detail = FULL_DETAIL; detail > 0; detail /= 2) {
        textTruncate(out, start);
        putPage(out, document, detail);
        if (out->failed || out->length - start <= MAX_PAGE_BYTES)
            return;
    }
}
