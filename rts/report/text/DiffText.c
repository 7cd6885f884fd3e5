#include "report/text/DiffText.h"

enum { INDENT = 38, NAME_COLUMNS = 400 };

void proseGrowth(Text *out, const json_t *diff)
{
    uint64_t before = countAt(diff, "live_bytes_before"), after = countAt(diff, "live_bytes_after");
    uint64_t change = after > before ? after - before : before - after;
    const char *what = flagAt(diff, "by_max_residency") ? "maximum residency" : "live data";
    if (change == 0) {
        textFormat(out, "%s stayed at %s", what, figureBytes(after).text);
        return;
    }
    textFormat(out, "%s %s by %s", what, after > before ? "grew" : "shrank",
               figureBytes(change).text);
    if (before > 0)
        textFormat(out, " (%.*f%%)", change < before / 10, 100 * (double)change / (double)before);
    textFormat(out, ", from %s to %s", figureBytes(before).text, figureBytes(after).text);
}

static void showRows(const Screen *screen, const json_t *rows, const char *by, size_t limit)
{
    size_t count = json_array_size(rows);
    if (count == 0)
        return;
    screenHeading(screen, "     change      before       after   ");
    screenSay(screen, BOLD, by);
    textPut(screen->out, "\n");
    for (size_t i = 0; i < count && i < limit; i++) {
        const json_t *row = json_array_get(rows, i);
        uint64_t before = countAt(row, "bytes_before"), after = countAt(row, "bytes_after");
        Text change = {0}, name = {0};
        textFormat(&change, "%c%s", after > before ? '+' : '-',
                   figureBytes(after > before ? after - before : before - after).text);
        screenColour(screen, after > before ? RED : GREEN);
        textFormat(screen->out, "%*s", change.length < 11 ? 11 - (int)change.length : 0, "");
        textAbsorb(screen->out, &change);
        screenColour(screen, PLAIN);
        textFormat(screen->out, " %11s %11s   ", figureBytes(before).text, figureBytes(after).text);
        textName(&name, stringAt(row, "name"), NAME_COLUMNS);
        screenWrapText(screen, &name, INDENT + 2);
    }
    if (count > limit)
        textFormat(screen->out, "... and %s\n", figureOf(count - limit, "smaller change").text);
}

void showChanges(const Screen *screen, const json_t *diff, size_t rows)
{
    showRows(screen, field(diff, "holders"), "by holder", rows);
    showRows(screen, field(diff, "changes"), "by type", rows);
}
