#include "explore/Terminal.h"

#include "base/Utf8.h"
#include "diag/query/TypeNames.h"
#include "report/Output.h"

#include <errno.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

/* Below the page: the part of the cursor's line that does not fit, and then the keys. */
enum { TITLE_ROWS = 1, DETAIL_ROWS = 2, KEY_ROWS = 2, ESCAPE_MS = 50, MAX_INPUT_BYTES = 4000 };
enum { HEADING_COLOUR = 1, ALARM_COLOUR };

/* All of our output is UTF-8, whatever locale an ssh session has lost on its way. */
SCREEN *terminalOpen(Error *error)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    SCREEN *screen = newterm(NULL, stdout, stdin);
    if (!screen) {
        failWith(error, "the terminal type \"%.100s\" is not known here; try TERM=xterm",
                 getenv("TERM") ?: "");
        return NULL;
    }
    cbreak();
    noecho();
    keypad(stdscr, true);
    set_escdelay(ESCAPE_MS);
    curs_set(0);
    Output output = outputStandard(STDOUT_FILENO);
    if (outputWantsColour(&output) && start_color() == OK && use_default_colors() == OK) {
        init_pair(HEADING_COLOUR, COLOR_CYAN, -1);
        init_pair(ALARM_COLOUR, COLOR_RED, -1);
    }
    return screen;
}

void terminalClose(SCREEN *screen)
{
    endwin();
    delscreen(screen);
}

size_t terminalPageRows(void)
{
    int rows = LINES - TITLE_ROWS - DETAIL_ROWS - KEY_ROWS;
    return rows > 0 ? rows : 1;
}

/* Fills a row. Returns what did not fit, which `marksCut` shows with a sign at the edge. */
static const char *drawRow(int row, attr_t look, const char *text, bool marksCut)
{
    size_t columns = COLS, length = strlen(text);
    if (row < 0 || row >= LINES || columns < 2)
        return text + length;
    size_t count = textFitting(text, columns);
    bool isCut = marksCut && count < length;
    count = isCut ? textFitting(text, columns - 1) : count;
    wattrset(stdscr, look);
    mvwhline(stdscr, row, 0, ' ' | look, COLS);
    mvwaddnstr(stdscr, row, 0, text, (int)count);
    if (isCut)
        mvwaddch(stdscr, row, COLS - 1, '>' | A_REVERSE);
    return text + count;
}

/* For text that may not be printable. Frees it. */
static void drawText(int row, attr_t look, Text *text)
{
    Text safe = {0};
    textName(&safe, textString(text), SIZE_MAX);
    drawRow(row, look, textString(&safe), true);
    textFree(&safe);
    textFree(text);
}

static void drawTitle(const Browser *browser)
{
    const Page *page = currentPage(browser);
    const Query *query = &page->query;
    Text title = {0};
    textFormat(&title, " rtscope  %s  ", browser->subject);
    textPut(&title, page->kind == PAGE_QUERY      ? queryVerbName(query->verb)
                    : page->kind == PAGE_OVERVIEW ? "overview"
                                                  : "help");
    if (query->name && query->verb != QUERY_RETAINED)
        textFormat(&title, " %s", shortTypeName(browser->queries, query->name));
    else if (query->address)
        textFormat(&title, " 0x%llx", (unsigned long long)query->address);
    textFormat(&title, "  (%zu/%zu%s)", page->cursor + 1, page->listing.lines.count,
               page->listing.hasMore ? ", m for more" : "");
    drawText(0, A_REVERSE, &title);
}

/* The selected line has a mark too, for terminals that show no attributes. */
static void drawPage(const Page *page)
{
    static const attr_t LOOKS[] = {[LINE_PLAIN] = A_NORMAL,
                                   [LINE_HEADING] = A_BOLD,
                                   [LINE_ALARM] = A_BOLD,
                                   [LINE_FAINT] = A_DIM};
    int rows = (int)terminalPageRows();
    for (int i = 0; i < rows && page->top + i < page->listing.lines.count; i++) {
        const Line *line = &page->listing.lines.items[page->top + i];
        bool selected = page->top + i == page->cursor;
        int colour = line->kind == LINE_HEADING ? HEADING_COLOUR
                     : line->kind == LINE_ALARM ? ALARM_COLOUR
                                                : 0;
        attr_t look = LOOKS[line->kind] | (COLORS > 0 ? COLOR_PAIR(colour) : 0);
        Text text = {0};
        textFormat(&text, "%c%s", selected ? '>' : ' ', line->text);
        const char *rest =
            drawRow(TITLE_ROWS + i, selected ? A_REVERSE : look, textString(&text), true);
        for (int row = 0; selected && *rest && row < DETAIL_ROWS; row++)
            rest = drawRow(TITLE_ROWS + rows + row, A_BOLD, rest, row + 1 == DETAIL_ROWS);
        textFree(&text);
    }
}

void terminalDraw(Browser *browser)
{
    browser->columns = COLS > 1 ? COLS - 1 : 1;
    browserRefresh(browser, false);
    Page *page = currentPage(browser);
    size_t rows = terminalPageRows(), count = page->listing.lines.count;
    size_t margin = rows / 4, lowest = count > rows ? count - rows : 0;
    if (page->cursor + margin >= page->top + rows)
        page->top = page->cursor + margin + 1 - rows;
    if (page->cursor < page->top + margin)
        page->top = page->cursor > margin ? page->cursor - margin : 0;
    page->top = page->top < lowest ? page->top : lowest;
    erase();
    drawTitle(browser);
    drawPage(page);
    drawRow(LINES - 2, A_REVERSE,
            " Enter open  Left back  d down  r up  p path  / search  s save  q quit", true);
    Text last = {0};
    textFormat(&last, " %s",
               browser->notice.message[0]
                   ? browser->notice.message
                   : "1 overview  2 types  3 sites  4 threads  5 waste  6 roots  ? help");
    drawText(LINES - 1, browser->notice.message[0] ? A_BOLD : A_REVERSE, &last);
    refresh();
}

bool terminalKey(Key *key)
{
    int result;
    do
        errno = 0;
    while ((result = get_wch(&key->code)) == ERR && (errno == EINTR || errno == EILSEQ));
    key->isSpecial = result == KEY_CODE_YES;
    return result != ERR;
}

static void dropLastCharacter(Text *text)
{
    size_t length = text->length;
    while (length > 0 && (text->bytes[--length] & 0xc0) == 0x80)
        continue;
    textTruncate(text, length);
}

/* A long answer shows its end. */
static void drawQuestion(const char *prompt, const Text *answer)
{
    const char *shown = textString(answer);
    while (*shown && ((*shown & 0xc0) == 0x80 ||
                      strlen(prompt) + utf8Columns(shown, strlen(shown)) + 2 > (size_t)COLS))
        shown++;
    Text line = {0};
    textFormat(&line, " %s%s", prompt, shown);
    drawText(LINES - 1, A_NORMAL, &line);
    refresh();
}

bool terminalAsk(Browser *browser, const char *prompt, Text *answer)
{
    enum { CONTROL_U = 'U' - '@' };
    Key key = {0};
    bool entered = false;
    curs_set(1);
    for (drawQuestion(prompt, answer); terminalKey(&key); drawQuestion(prompt, answer)) {
        char bytes[MAX_UTF8_BYTES];
        wint_t plain = key.isSpecial ? 0 : key.code, special = key.isSpecial ? key.code : 0;
        entered = plain == '\n' || special == KEY_ENTER;
        if (entered || plain == ESCAPE)
            break;
        if (special == KEY_RESIZE)
            terminalDraw(browser);
        else if (special == KEY_BACKSPACE || plain == DELETE || plain == '\b')
            dropLastCharacter(answer);
        else if (plain == CONTROL_U)
            textTruncate(answer, 0);
        else if (plain >= ' ' && answer->length < MAX_INPUT_BYTES)
            textAppend(answer, bytes, utf8Encode(plain, bytes));
    }
    curs_set(0);
    return entered && answer->length > 0 && !answer->failed;
}
