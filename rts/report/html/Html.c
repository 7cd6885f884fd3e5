/* The web page. The verdict, the findings and the caveats are plain HTML; the script in page/ draws
 * the rest from embedded JSON, and puts names into the page only as text nodes.
 *
 * Note [The size of the page]
 * Every string has a bounded length, and every list a length bounded by `detail`. A page that is
 * too large is built again with half the detail, so the limit holds for any document. */
#include "report/Render.h"
#include "report/html/FindingsHtml.h"
#include "report/html/Markup.h"
#include "report/html/PageData.h"
#include "report/json/OtherProcesses.h"
#include "report/text/Prose.h"

#include <string.h>

enum { MAX_PAGE_BYTES = 4900000, FULL_DETAIL = 4096 };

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
        ".incbin \"rts/report/html/page/flame.js\"\n"
        ".incbin \"rts/report/html/page/heap.js\"\n"
        ".incbin \"rts/report/html/page/blocks.js\"\n"
        ".incbin \"rts/report/html/page/sections.js\"\n"
        ".byte 0\n"
        ".popsection");
extern const char rtscopePageStyle[] __attribute__((visibility("hidden")));
extern const char rtscopePageScript[] __attribute__((visibility("hidden")));

/* Of the processes that the page has room for; NULL past the last. */
static const json_t *shownProcess(const json_t *document, size_t index, size_t detail)
{
    return index <= detail / 32 ? processAt(document, index) : NULL;
}

static size_t rowsFor(size_t processIndex, size_t detail)
{
    return processIndex == 0 ? detail / 16 : detail / 256;
}

static FindingList listOf(const json_t *document, size_t index, bool ignored, size_t detail)
{
    return (FindingList){processAt(document, index), index, ignored, rowsFor(index, detail)};
}

static void putCaveats(Text *out, const json_t *document, size_t limit)
{
    Text caveats = {0};
    const json_t *sanity = field(document, "sanity"), *faults = field(sanity, "faults");
    textPut(out, "<ul class=notes>");
    for (size_t i = 0; i < json_array_size(faults) && i < limit; i++)
        htmlName(out, "<li class=fault>", stringOf(json_array_get(faults, i)), NOTE_COLUMNS, "\n");
    proseCaveats(&caveats, document, true);
    if (flagAt(sanity, "checked") && countAt(sanity, "fault_count") == 0)
        textPut(&caveats, "the sanity checks found no fault\n");
    const char *line = textString(&caveats);
    for (size_t i = 0; *line && i < limit; i++) {
        size_t length = strcspn(line, "\n");
        Text words = {0};
        textAppend(&words, line, length);
        htmlProse(out, "<li>", &words, "");
        line += length + (line[length] != '\0');
    }
    textPut(out, *line ? "<li>and more notes, which the JSON report lists</ul>\n" : "</ul>\n");
    out->failed |= caveats.failed;
    textFree(&caveats);
}

/* A report lists waste only if that is a large part of the heap, so it is then no all-clear. */
static bool hasWaste(const json_t *document)
{
    return lengthAt(document, "waste") > 0 && countAt(field(document, "waste_totals"), "bytes") > 0;
}

static void putWasteTotal(Text *out, const json_t *document)
{
    const json_t *totals = field(document, "waste_totals");
    textFormat(out, "%s of %s live could be saved", figureBytes(countAt(totals, "bytes")).text,
               figureBytes(countAt(totals, "live_bytes")).text);
}

static void putHead(Text *out, const json_t *document)
{
    Text words = {0};
    textPut(out, "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
                 "<meta name=viewport content=\"width=device-width, initial-scale=1\">\n"
                 "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
                 "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n");
    proseVerdict(&words, document);
    htmlWords(out, "<title>rtscope: ", &words, "</title>\n");
    textFormat(out, "<style>\n%s</style>\n", rtscopePageStyle);
}

static void putHeader(Text *out, const json_t *document)
{
    static const char *const HEADINGS[] = {[VERDICT_GOOD] = "<header><h1 class=good>",
                                           [VERDICT_UNSURE] = "<header><h1 class=unsure>",
                                           [VERDICT_BAD] = "<header><h1 class=bad>"};
    Text words = {0};
    Verdict verdict = verdictOf(document);
    proseVerdict(&words, document);
    if (verdict == VERDICT_GOOD && hasWaste(document)) {
        verdict = VERDICT_UNSURE;
        textPut(&words, ", but ");
        putWasteTotal(&words, document);
    }
    htmlWords(out, HEADINGS[verdict], &words, "</h1>\n");
    proseRun(&words, document);
    htmlWords(out, "<p>", &words, "</p>\n");
    const json_t *command = field(field(document, "target"), "command");
    for (size_t i = 0; i < json_array_size(command); i++)
        textFormat(&words, "%s%s", i ? " " : "", stringOf(json_array_get(command, i)));
    htmlName(out, "<p><code>", textString(&words), 2 * (size_t)NAME_COLUMNS, "</code></p>\n");
    out->failed |= words.failed;
    textFree(&words);
    textPut(out, "</header>\n");
}

static void putSummaryRows(Text *out, const json_t *document, bool ignored, size_t detail)
{
    for (size_t i = 0; shownProcess(document, i, detail); i++)
        htmlSummaryRows(out, listOf(document, i, ignored, detail), processAt(document, 1));
}

static void putSummary(Text *out, const json_t *document, size_t detail)
{
    textPut(out, "<ol id=summary>");
    putSummaryRows(out, document, false, detail);
    if (hasWaste(document)) {
        textPut(out, "<li class=unsure><span class=kind>waste</span><div><a href=#waste>");
        putWasteTotal(out, document);
        textPut(out, "</a></div>\n");
    }
    putSummaryRows(out, document, true, detail);
    textPut(out, "</ol>\n");
}

static void putCards(Text *out, const json_t *document, size_t index, size_t detail)
{
    htmlCards(out, listOf(document, index, false, detail));
    htmlCards(out, listOf(document, index, true, detail));
}

static void putOtherProcesses(Text *out, const json_t *document, size_t detail)
{
    if (!processAt(document, 1))
        return;
    textPut(out, "<section id=processes><h2>Other processes</h2>\n");
    const json_t *other;
    size_t index = 1;
    for (; (other = shownProcess(document, index, detail)); index++) {
        Text words = {0};
        proseProcess(&words, other);
        htmlWords(out, "<h3>", &words, "</h3>\n");
        proseRun(&words, other);
        htmlWords(out, "<p class=hint>", &words, "</p>\n");
        if (processIsNotable(other))
            putCaveats(out, other, rowsFor(index, detail));
        putCards(out, document, index, detail);
    }
    if (processAt(document, index))
        textFormat(out, "<p class=hint>And %zu more, which the JSON report lists.</p>\n",
                   lengthAt(document, "other_processes") + 1 - index);
    textPut(out, "</section>\n");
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

static void putPage(Text *out, const json_t *document, size_t detail)
{
    putHead(out, document);
    textPut(out, "<nav id=nav><b>rtscope</b><a href=#findings>Findings</a></nav>\n"
                 "<main id=main>\n<section id=findings>\n");
    putHeader(out, document);
    putSummary(out, document, detail);
    putCaveats(out, document, rowsFor(0, detail));
    putCards(out, document, 0, detail);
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
