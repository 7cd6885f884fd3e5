#include "report/text/Screen.h"

#include "base/Utf8.h"

#include <string.h>

enum { MOST_COLUMNS = 100, FEWEST_COLUMNS = 60, STEP_COLUMNS = 64, NARROWEST = 20 };

static const char ARROW[] = " -> ";

void screenColour(const Screen *screen, Colour colour)
{
    static const char *const CODES[] = {
        [PLAIN] = "0",    [BOLD] = "1",      [DIM] = "2",  [RED] = "1;31",
        [GREEN] = "1;32", [YELLOW] = "1;33", [CYAN] = "36"};
    if (screen->style->colour)
        textFormat(screen->out, "\033[%sm", CODES[colour]);
}

void screenSay(const Screen *screen, Colour colour, const char *words)
{
    screenColour(screen, colour);
    textPut(screen->out, words);
    screenColour(screen, PLAIN);
}

void screenHeading(const Screen *screen, const char *title)
{
    textPut(screen->out, screen->out->length > 0 ? "\n" : "");
    screenSay(screen, BOLD, title);
}

static size_t widthOf(const Screen *screen)
{
    unsigned columns = screen->style->columns;
    return columns >= FEWEST_COLUMNS && columns < MOST_COLUMNS ? columns : MOST_COLUMNS;
}

static size_t roomLeft(const Screen *screen)
{
    size_t column = textColumn(screen->out);
    return column + NARROWEST < widthOf(screen) ? widthOf(screen) - column : NARROWEST;
}

void screenWrap(const Screen *screen, const char *words, size_t count, size_t indent)
{
    size_t column = textColumn(screen->out);
    for (const char *word = words, *end = words + count; word < end;) {
        const char *space = memchr(word, ' ', (size_t)(end - word));
        size_t length = (size_t)((space ? space : end) - word), width = utf8Columns(word, length);
        if (word > words && column + 1 + width > widthOf(screen)) {
            textFormat(screen->out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (word > words) {
            textPut(screen->out, " ");
            column++;
        }
        textAppend(screen->out, word, length);
        column += width;
        word = space ? space + 1 : end;
    }
    textPut(screen->out, "\n");
}

void screenWrapText(const Screen *screen, Text *words, size_t indent)
{
    screenWrap(screen, textString(words), words->length, indent);
    screen->out->failed |= words->failed;
    textFree(words);
}

void screenName(const Screen *screen, const char *name)
{
    textName(screen->out, name, roomLeft(screen));
    textPut(screen->out, "\n");
}

static size_t stepWidth(const json_t *path, size_t index)
{
    const char *step = stringOf(json_array_get(path, index));
    size_t width = utf8Columns(step, strlen(step));
    return (width < STEP_COLUMNS ? width : STEP_COLUMNS) + strlen(ARROW);
}

static void putStep(const Screen *screen, const char *name, bool first, size_t indent)
{
    Text step = {0};
    textName(&step, name, STEP_COLUMNS);
    size_t width = strlen(ARROW) + utf8Columns(textString(&step), step.length);
    if (!first && textColumn(screen->out) + width > widthOf(screen))
        textFormat(screen->out, "\n%*s", (int)indent, "");
    if (!first)
        screenSay(screen, DIM, ARROW);
    textAbsorb(screen->out, &step);
}

void screenPath(const Screen *screen, const json_t *path, size_t lines)
{
    size_t count = json_array_size(path), indent = textColumn(screen->out);
    size_t budget = lines * roomLeft(screen) + strlen(ARROW), whole = 0;
    for (size_t i = 0; i < count; i++)
        whole += stepWidth(path, i);
    /* Steps [head, tail) are left out. The root and the data always stay. */
    size_t head = count, tail = count;
    if (whole > budget && count > 2) {
        size_t used = stepWidth(path, 0) + stepWidth(path, count - 1) + strlen(ARROW) + 3;
        for (head = 1, tail = count - 1; head < tail;) {
            bool fromTail = count - tail <= head;
            used += stepWidth(path, fromTail ? tail - 1 : head);
            if (used > budget)
                break;
            tail -= fromTail;
            head += !fromTail;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (i < head || i >= tail)
            putStep(screen, stringOf(json_array_get(path, i)), i == 0, indent);
        else if (i == head)
            putStep(screen, "...", false, indent);
    }
    textPut(screen->out, "\n");
}
