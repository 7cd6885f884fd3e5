/* Opens the heap, and does what each key asks for. */
#include "explore/Explore.h"

#include "attach/cli/Inspect.h"
#include "explore/Terminal.h"
#include "report/json/Moment.h"

#include <string.h>
#include <unistd.h>

static void search(Browser *browser)
{
    Text text = {0};
    if (terminalAsk(browser, "Constructor, place, text or address: ", &text)) {
        Addr address = addressFromText(textString(&text));
        browserOpen(browser, PAGE_QUERY,
                    address ? (Query){QUERY_SHOW, .address = address}
                            : (Query){QUERY_FIND, .name = textString(&text)});
    }
    textFree(&text);
}

static void save(Browser *browser)
{
    Text path = {0};
    Addr object = browserObject(browser);
    if (browserCanSave(browser, object) && terminalAsk(browser, "Save to the new file: ", &path))
        browserSave(browser, object, textString(&path));
    textFree(&path);
}

/* `d`, `r`, `p` and `i`, which ask about the object or the type at the cursor. */
static void askAboutRow(Browser *browser, wint_t letter)
{
    Addr object = browserObject(browser);
    const char *type = browserType(browser);
    if (object && letter != 'i')
        browserOpen(browser, PAGE_QUERY,
                    (Query){letter == 'd'   ? QUERY_RETAINED
                            : letter == 'r' ? QUERY_REFERRERS
                                            : QUERY_PATH,
                            .address = object});
    else if (type && letter == 'd')
        browserOpen(browser, PAGE_QUERY,
                    browserLink(browser).verb ? browserLink(browser) : currentPage(browser)->query);
    else if (type)
        browserOpen(browser, PAGE_QUERY,
                    (Query){letter == 'i' ? QUERY_INSTANCES : QUERY_HOLDERS, .name = type});
    else
        failWith(&browser->notice, "This row is no %s. Move to one, or open it with Enter",
                 letter == 'i' ? "type" : "object");
}

static void scrollBy(Page *page, int direction, size_t lines)
{
    size_t last = page->listing.lines.count - 1;
    size_t *places[] = {&page->cursor, &page->top};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        size_t room = direction < 0 ? *places[i] : last - *places[i];
        *places[i] += direction * (lines < room ? lines : room);
    }
}

/* Each other key does what one letter does. */
static wint_t letterFor(Key key)
{
    static const struct {
        Key key;
        char letter;
    } SAME[] = {{{KEY_UP, true}, 'k'},        {{KEY_DOWN, true}, 'j'},  {{KEY_LEFT, true}, 'h'},
                {{KEY_BACKSPACE, true}, 'h'}, {{KEY_RIGHT, true}, 'l'}, {{KEY_ENTER, true}, 'l'},
                {{KEY_NPAGE, true}, ' '},     {{KEY_PPAGE, true}, 'b'}, {{KEY_HOME, true}, 'g'},
                {{KEY_END, true}, 'G'},       {{KEY_F(1), true}, '?'},  {{'\n', false}, 'l'},
                {{ESCAPE, false}, 'h'},       {{DELETE, false}, 'h'},   {{'\b', false}, 'h'}};
    for (size_t i = 0; i < COUNT_OF(SAME); i++)
        if (SAME[i].key.code == key.code && SAME[i].key.isSpecial == key.isSpecial)
            return SAME[i].letter;
    return key.isSpecial ? 0 : key.code;
}

static void obey(Browser *browser, wint_t letter)
{
    static const QueryVerb VIEWS[] = {QUERY_CENSUS, QUERY_SITES, QUERY_THREADS, QUERY_WASTE,
                                      QUERY_RETAINED};
    size_t rows = terminalPageRows();
    switch (letter) {
    case 'j':
    case 'k':
        browserStep(browser, letter == 'j' ? 1 : -1, rows / 2);
        break;
    case ' ':
    case 'b':
    case 'g':
    case 'G':
        scrollBy(currentPage(browser), letter == ' ' || letter == 'G' ? 1 : -1,
                 letter == ' ' || letter == 'b' ? rows : SIZE_MAX);
        break;
    case 'l':
        if (browserLink(browser).verb != QUERY_NONE)
            browserOpen(browser, PAGE_QUERY, browserLink(browser));
        break;
    case 'h':
        browserBack(browser);
        break;
    case 'd':
    case 'r':
    case 'p':
    case 'i':
        askAboutRow(browser, letter);
        break;
    case '1':
    case '?':
        browserOpen(browser, letter == '1' ? PAGE_OVERVIEW : PAGE_HELP, (Query){0});
        break;
    case '2' ... '6':
        browserOpen(browser, PAGE_QUERY, (Query){.verb = VIEWS[letter - '2']});
        break;
    case 'm':
        browserRefresh(browser, true);
        break;
    case '/':
        search(browser);
        break;
    case 's':
        save(browser);
        break;
    case '\f':
        clearok(curscr, true);
        break;
    default:
        break;
    }
}

static bool browse(Browser *browser, Error *error)
{
    if (!browserOpen(browser, PAGE_OVERVIEW, (Query){0}))
        return failWith(error, "%s", browser->notice.message);
    SCREEN *screen = terminalOpen(error);
    if (!screen)
        return false;
    Key key;
    for (terminalDraw(browser); terminalKey(&key) && letterFor(key) != 'q'; terminalDraw(browser)) {
        browser->notice.message[0] = '\0';
        obey(browser, letterFor(key));
    }
    terminalClose(screen);
    return true;
}

bool exploreCommand(const Arguments *arguments, Error *error)
{
    Output output = outputStandard(STDOUT_FILENO);
    if (!isatty(STDIN_FILENO) || !outputIsTerminal(&output))
        return failWith(error, "explore needs a terminal: over ssh give -t, and in a script use "
                               "`rtscope query`");
    char subject[80];
    snprintf(subject, sizeof subject, "%s%s", arguments->pid ? "process " : "",
             basename(arguments->operands[0]));
    Inspection inspection;
    const WholeHeap *whole = &inspection.whole;
    StudyOptions wanted = {.findings = true, .sourceFolder = arguments->options.sourceFolder};
    json_t *report = NULL;
    if (inspectionOpen(&inspection, arguments, error) && inspectionMark(&inspection, error)) {
        inspectionProgress(&inspection, "findings");
        report = documentOfHeap(whole->heap, &whole->facts, subject, &wanted, error);
    }
    bool done = report && queriesNeed(&inspection.queries, ALL_TABLES, error);
    inspectionProgress(&inspection, NULL);
    inspection.showsProgress = false;
    Browser browser = {&inspection.queries, report, .subject = subject};
    done = done && browse(&browser, error);
    browserFree(&browser);
    json_decref(report);
    inspectionClose(&inspection);
    return done;
}
