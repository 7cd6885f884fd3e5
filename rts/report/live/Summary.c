#include "report/live/Summary.h"

#include "report/ReportFiles.h"
#include "report/json/OtherProcesses.h"
#include "report/text/Prose.h"
#include "report/text/Screen.h"

#include <unistd.h>

enum { HOLDINGS_SHOWN = 5, FINDINGS_SHOWN = 3 };

static void showSizes(const Screen *screen, const json_t *process)
{
    const json_t *sample = processLatestSample(process);
    if (!sample)
        return;
    textPut(screen->out, "  ");
    screenSay(screen, BOLD, figureBytes(countAt(sample, "live_bytes")).text);
    textFormat(screen->out, " live, %s mapped, %s resident; %s; %s in %s\n",
               figureBytes(countAt(field(sample, "fragmentation"), "mapped")).text,
               figureBytes(countAt(sample, "rss_bytes")).text,
               figureOf(countAt(field(process, "leftovers"), "threads"), "thread").text,
               figureOf(countAt(process, "samples_taken"), "sample").text,
               figureSeconds(realAt(sample, "seconds")).text);
}

static void showLines(const Screen *screen)
{
    const json_t *document = screen->document, *process = document;
    for (size_t i = 1; !processIsRunning(process) && processAt(document, i); i++)
        process = processAt(document, i);
    screenSay(screen, BOLD, "rtscope: ");
    proseVerdict(screen->out, document);
    textPut(screen->out, "\n");
    showSizes(screen, process);
    for (size_t i = 0; i < lengthAt(process, "latest_holdings") && i < HOLDINGS_SHOWN; i++)
        showHolding(screen, json_array_get(field(process, "latest_holdings"), i));
    for (size_t i = 0; i < lengthAt(document, "findings") && i < FINDINGS_SHOWN; i++) {
        const json_t *finding = json_array_get(field(document, "findings"), i);
        textPut(screen->out, "  ");
        screenSay(screen, RED, stringAt(finding, "kind"));
        textPut(screen->out, ": ");
        proseFinding(screen->out, finding);
        textPut(screen->out, "\n");
    }
    screenSay(screen, DIM, "Ctrl-C gives the full report, and leaves the program running.");
    textPut(screen->out, "\n");
}

/* Wrapping is off while the lines are written, so that each takes one row and can be erased. */
static void replace(Summary *summary, const Text *lines)
{
    Text text = {0};
    if (summary->lines > 0)
        textFormat(&text, "\r\033[%zuA\033[J", summary->lines);
    summary->lines = 0;
    if (lines->length > 0)
        textFormat(&text, "\033[?7l%s\033[?7h", textString(lines));
    Output terminal = outputStandard(STDERR_FILENO);
    if (tcgetpgrp(STDERR_FILENO) == getpgrp() && outputAppend(&terminal, &text, &(Error){0}))
        for (size_t i = 0; i < lines->length; i++)
            summary->lines += lines->bytes[i] == '\n';
    textFree(&text);
}

void summaryDraw(Summary *summary, const json_t *document, const Options *options)
{
    Text lines = {0};
    Output terminal = outputStandard(STDERR_FILENO);
    TextStyle style = styleFor(document, options, &terminal);
    style.complete = false;
    showLines(&(Screen){&lines, document, &style});
    if (!lines.failed)
        replace(summary, &lines);
    textFree(&lines);
}

void summaryErase(Summary *summary)
{
    if (summary->lines > 0)
        replace(summary, &(Text){0});
}
