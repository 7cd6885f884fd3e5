#include "report/text/WasteText.h"

#include "report/Vocabulary.h"

#include <string.h>

enum { ROWS = 3, INDENT = 13, HOLDER_COLUMNS = 400 };

static bool isKind(const json_t *row, WasteKind kind)
{
    return strcmp(stringAt(row, "kind"), wasteKindKey(kind)) == 0;
}

void proseWaste(Text *out, const json_t *row)
{
    uint64_t objects = countAt(row, "objects");
    Figure used = figureBytes(countAt(row, "used_bytes"));
    if (isKind(row, WASTE_SLICE))
        textFormat(out, "%s kept only by slices, which use %s: copy them",
                   figureOf(objects, "buffer").text, used.text);
    else if (isKind(row, WASTE_STRING))
        textFormat(out, "%s with %s of text: use Text", figureOf(objects, "String").text,
                   used.text);
    else if (isKind(row, WASTE_DUPLICATE))
        textFormat(out, "%s of strings or byte arrays: share them",
                   figureOf(objects, "duplicate").text);
    else
        textName(out, stringAt(row, "kind"), HOLDER_COLUMNS);
}

void showWaste(const Screen *screen)
{
    const json_t *rows = field(screen->document, "waste");
    const json_t *totals = field(screen->document, "waste_totals");
    size_t count = json_array_size(rows);
    if (count == 0)
        return;
    screenHeading(screen, "Waste");
    textFormat(screen->out, ": %s of %s live could be saved; `rtscope query` shows the values\n",
               figureBytes(countAt(totals, "bytes")).text,
               figureBytes(countAt(totals, "live_bytes")).text);
    for (size_t i = 0; i < count && (i < ROWS || screen->style->complete); i++) {
        const json_t *row = json_array_get(rows, i);
        Text words = {0};
        if (countAt(row, "bytes") < countAt(totals, "bytes") / 100 && i > 0)
            break;
        textFormat(screen->out, "  %9s  ", figureBytes(countAt(row, "bytes")).text);
        proseWaste(&words, row);
        screenWrapText(screen, &words, INDENT);
        textFormat(screen->out, "%*s", INDENT, "");
        textName(&words, stringAt(row, "holder"), HOLDER_COLUMNS);
        screenWrapText(screen, &words, INDENT + 2);
    }
}
