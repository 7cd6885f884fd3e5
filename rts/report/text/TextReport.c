/* The text report: the verdict, then the evidence, then what limits it. To fit one screen it
 * shortens lists, and says so; it never leaves out a caveat. */
#include "report/Vocabulary.h"
#include "report/json/OtherProcesses.h"
#include "report/text/DiffText.h"
#include "report/text/Prose.h"
#include "report/text/Screen.h"
#include "report/text/WasteText.h"

#include <string.h>

enum {
    FULL_FINDINGS = 3,
    BRIEF_FINDINGS = 2,
    SMALL_HOLDING_BYTES = 64 * 1024, /* a Handle and the IO manager are smaller */
    LOST_GROUPS = 20,
    OTHER_PROCESSES = 5,
    HOLDINGS = 3,
    CHANGES = 5,
    COMPLETE_HOLDINGS = 20,
    DETAIL_INDENT = 12,
    BYTES_PER_BLOCK = 4096,
};

static size_t shownOf(const Screen *screen, size_t count, size_t limit)
{
    return screen->style->complete || count < limit ? count : limit;
}

static void showVerdict(const Screen *screen)
{
    const json_t *document = screen->document;
    static const Colour COLOURS[] = {
        [VERDICT_GOOD] = GREEN, [VERDICT_UNSURE] = YELLOW, [VERDICT_BAD] = RED};
    screenSay(screen, BOLD, documentIsStgrun(document) ? "stgrun: " : "rtscope: ");
    screenColour(screen, COLOURS[verdictOf(document)]);
    proseVerdict(screen->out, document);
    screenColour(screen, PLAIN);
    textPut(screen->out, "\n  ");
    Text run = {0};
    proseRun(&run, document);
    screenWrapText(screen, &run, 2);
}

static void showLabel(const Screen *screen, Colour colour, const char *label)
{
    textPut(screen->out, "   ");
    screenSay(screen, colour, label);
    textFormat(screen->out, "%*s", (int)(DETAIL_INDENT - 3 - strlen(label)), "");
}

/* Says nothing if there are no words. Frees them. */
static void showDetail(const Screen *screen, Colour colour, const char *label, Text *words)
{
    if (words->length > 0 || words->failed) {
        showLabel(screen, colour, label);
        screenWrapText(screen, words, DETAIL_INDENT);
    }
    textFree(words);
}

static void showLostGroups(const Screen *screen)
{
    const json_t *blocks = field(screen->document, "blocks");
    const json_t *groups = field(blocks, "lost_groups");
    size_t shown = shownOf(screen, json_array_size(groups), LOST_GROUPS);
    uint64_t rest = countAt(blocks, "lost");
    for (size_t i = 0; i < shown; i++) {
        const json_t *group = json_array_get(groups, i);
        uint64_t size = countAt(group, "blocks");
        rest -= size < rest ? size : rest;
        Text line = {0};
        textPut(&line, "descriptor ");
        textName(&line, stringAt(group, "descriptor"), 24);
        textFormat(&line, ": %s", figureOf(size, "block").text);
        if (size <= UINT64_MAX / BYTES_PER_BLOCK)
            textFormat(&line, " (%s)", figureBytes(size * BYTES_PER_BLOCK).text);
        textPut(&line, *stringAt(group, "address") ? " at " : "");
        textName(&line, stringAt(group, "address"), 24);
        showDetail(screen, CYAN, "group", &line);
        if (*stringAt(group, "allocated_by")) {
            textFormat(screen->out, "%*sallocated by ", DETAIL_INDENT, "");
            screenName(screen, stringAt(group, "allocated_by"));
        }
    }
    if (shown > 0 && rest > 0)
        textFormat(screen->out, "%*sand %s in other groups\n", DETAIL_INDENT, "",
                   figureOf(rest, "block").text);
}

static bool isLostBlocks(const json_t *finding)
{
    return strcmp(stringAt(finding, "kind"), findingKindName(FINDING_LOST_BLOCKS)) == 0;
}

static void showHeadline(const Screen *screen, size_t index, const json_t *finding)
{
    textFormat(screen->out, "%zu. ", index + 1);
    screenColour(screen, RED);
    textName(screen->out, stringAt(finding, "kind"), 30);
    screenColour(screen, PLAIN);
    textPut(screen->out, ": ");
    Text words = {0};
    proseFinding(&words, finding);
    screenWrapText(screen, &words, 3);
}

static void showHolder(const Screen *screen, const json_t *object, size_t lines)
{
    json_t *steps = proseHolder(object);
    screen->out->failed |= !steps && *stringAt(object, "holder");
    screenPath(screen, steps, lines);
    json_decref(steps);
}

static void showSource(const Screen *screen, const json_t *place)
{
    Text words = {0};
    proseSource(&words, place);
    if (words.length > 0) {
        showLabel(screen, CYAN, "");
        screenName(screen, textString(&words));
    }
    screen->out->failed |= words.failed;
    textFree(&words);
}

/* To fit a screen, only the first place has its source line. */
static void showPlaces(const Screen *screen, const json_t *finding, bool inFull)
{
    ShownPlace places[MAX_PLACES] = {{finding, "where", PLACE_BUILDS}};
    size_t count = placesOf(finding, places);
    for (size_t i = 0; i == 0 || (inFull && i < count); i++) {
        Text words = {0};
        prosePlace(&words, places[i].place);
        if (inFull && i == 0 && !*stringAt(places[i].place, "location"))
            proseMissingLine(&words, screen->document, finding);
        showDetail(screen, CYAN, places[i].label, &words);
        if (inFull && (i == 0 || screen->style->complete))
            showSource(screen, places[i].place);
        if (inFull && places[i].role == PLACE_ADDS)
            proseCallerOf(&words, finding, places[i].place);
        showDetail(screen, CYAN, "from", &words);
    }
}

static void showContents(const Screen *screen, const json_t *finding)
{
    Text words = {0};
    textName(&words, stringAt(finding, "examples"), 200);
    showDetail(screen, CYAN, "such as", &words);
    proseCostCentres(&words, finding);
    showDetail(screen, CYAN, "built", &words);
}

/* `groupsShown` is set once the lost groups, of which a report has one list, have been shown. */
static void showFinding(const Screen *screen, size_t index, bool inFull, bool *groupsShown)
{
    const json_t *finding = json_array_get(field(screen->document, "findings"), index);
    showHeadline(screen, index, finding);
    if (isLostBlocks(finding) && !*groupsShown) {
        showLostGroups(screen);
        *groupsShown = true;
    }
    if (lengthAt(finding, "path") > 0 && !isLostBlocks(finding)) {
        showLabel(screen, CYAN, "held by");
        showHolder(screen, finding, screen->style->complete ? 20 : inFull ? 2 : 1);
    }
    if (screen->style->complete && holderHidesPath(finding)) {
        showLabel(screen, CYAN, "path");
        screenPath(screen, field(finding, "path"), 20);
    }
    Text words = {0};
    if (inFull && !isLostBlocks(finding)) {
        proseShared(&words, finding);
        showDetail(screen, CYAN, "shared", &words);
    }
    if (!isLostBlocks(finding)) /* each group has said where it came from */
        showPlaces(screen, finding, inFull);
    if (inFull)
        showContents(screen, finding);
    textName(&words, stringAt(finding, "doubt"), 400);
    showDetail(screen, YELLOW, "unsure", &words);
    proseCure(&words, screen->document, finding);
    showDetail(screen, GREEN, "cure", &words);
}

static void showFindings(const Screen *screen)
{
    size_t count = lengthAt(screen->document, "findings");
    size_t full = shownOf(screen, count, count > FULL_FINDINGS ? FULL_FINDINGS - 1 : count);
    size_t shown = shownOf(screen, count, full + BRIEF_FINDINGS);
    bool groupsShown = false;
    for (size_t i = 0; i < shown; i++) {
        textPut(screen->out, i <= full ? "\n" : "");
        showFinding(screen, i, i < full, &groupsShown);
    }
    if (shown < count)
        textFormat(screen->out, "... and %s. ", figureOf(count - shown, "more finding").text);
    if (full < count)
        textPut(screen->out, "--leak-report=FILE and --html=FILE give every finding in full.\n");
}

static bool isWorthALine(const Screen *screen, const json_t *holding)
{
    return !flagAt(holding, "reported") &&
           (screen->style->complete || countAt(holding, "bytes") >= SMALL_HOLDING_BYTES);
}

void showHolding(const Screen *screen, const json_t *holding)
{
    textFormat(screen->out, "  %9s  %-15s  ", figureBytes(countAt(holding, "bytes")).text,
               proseTrend(holding));
    showHolder(screen, holding, screen->style->complete ? 4 : 1);
}

/* Where two types are nearly all of it, its holder has said enough. */
static void showMadeOf(const Screen *screen, const json_t *holding)
{
    enum { HOLDER_COLUMN = 30, WORDS_COLUMNS = 70, MOST_PERCENT_OF_TWO = 90 };
    const json_t *types = field(holding, "made_of");
    double percent = (double)countAt(holding, "bytes") / 100;
    double two = (double)countAt(json_array_get(types, 0), "bytes") +
                 (double)countAt(json_array_get(types, 1), "bytes");
    if (json_array_size(types) < 3 || percent == 0 || two > MOST_PERCENT_OF_TWO * percent)
        return;
    Text words = {0};
    for (size_t i = 0; i < json_array_size(types); i++) {
        const json_t *type = json_array_get(types, i);
        size_t before = words.length;
        textFormat(&words, "%s%.0f%% ", i ? ", " : "made of ",
                   (double)countAt(type, "bytes") / percent);
        textBareType(&words, stringAt(type, "name"));
        if (i > 1 && words.length > WORDS_COLUMNS) {
            textTruncate(&words, before);
            break;
        }
    }
    textFormat(screen->out, "%*s", HOLDER_COLUMN, "");
    screenWrapText(screen, &words, HOLDER_COLUMN + 2);
}

static void showHoldings(const Screen *screen)
{
    const json_t *holdings = field(screen->document, "holdings");
    size_t limit = screen->style->complete ? COMPLETE_HOLDINGS : HOLDINGS, count = 0;
    for (size_t i = 0; i < json_array_size(holdings); i++)
        count += isWorthALine(screen, json_array_get(holdings, i));
    if (count == 0)
        return;
    screenHeading(screen, "Where the memory goes");
    if (count > limit)
        textFormat(screen->out, " (the largest %zu of %zu)", limit, count);
    textPut(screen->out, "\n");
    for (size_t i = 0, shown = 0; i < json_array_size(holdings) && shown < limit; i++) {
        const json_t *holding = json_array_get(holdings, i);
        if (!isWorthALine(screen, holding))
            continue;
        showHolding(screen, holding);
        showMadeOf(screen, holding);
        shown++;
    }
}

static void showLeftovers(const Screen *screen)
{
    Text words = {0};
    proseLeftovers(&words, screen->document);
    if (words.length > 0 || words.failed)
        screenWrapText(screen, &words, 2);
}

static void showInventory(const Screen *screen, const json_t *owners)
{
    Text words = {0};
    for (BlockOwner owner = OWNER_NURSERY; owner < OWNER_COUNT; owner++) {
        uint64_t blocks = countAt(owners, ownerKey(owner));
        if (blocks > 0)
            textFormat(&words, "%s%s %s", words.length ? ", " : "", ownerKey(owner),
                       figureCount(blocks).text);
    }
    textReplace(&words, 0, "_", ' ');
    if (words.length > 0 || words.failed) {
        textPut(screen->out, "  by owner: ");
        screenWrapText(screen, &words, DETAIL_INDENT);
    }
}

static void showBlocks(const Screen *screen)
{
    const json_t *blocks = field(screen->document, "blocks");
    if (countAt(blocks, "megablocks") == 0)
        return;
    screenHeading(screen, "Blocks");
    textFormat(
        screen->out, ": %s owned + %s free + %s lost", figureCount(countAt(blocks, "owned")).text,
        figureCount(countAt(blocks, "free")).text, figureCount(countAt(blocks, "lost")).text);
    if (countAt(blocks, "unchecked") > 0)
        textFormat(screen->out, " + %s not checked",
                   figureCount(countAt(blocks, "unchecked")).text);
    textFormat(screen->out, ", in %s\n", figureOf(countAt(blocks, "megablocks"), "megablock").text);
    if (documentIsStgrun(screen->document) || screen->style->complete)
        showInventory(screen, field(blocks, "by_owner"));
}

static void showCaveats(const Screen *screen)
{
    Text caveats = {0};
    proseCaveats(&caveats, screen->document, screen->style->leaks);
    for (const char *line = textString(&caveats); *line;) {
        size_t length = strcspn(line, "\n");
        screenSay(screen, YELLOW, "note");
        textPut(screen->out, ": ");
        screenWrap(screen, line, length, strlen("note: "));
        line += length + (line[length] != '\0');
    }
    screen->out->failed |= caveats.failed;
    textFree(&caveats);
}

static void showOtherProcess(const Screen *screen)
{
    Text words = {0};
    bool notable = processIsNotable(screen->document);
    textPut(screen->out, notable ? "\n" : "  ");
    proseProcess(&words, screen->document);
    textPut(&words, "; ");
    proseRun(&words, screen->document);
    screenWrapText(screen, &words, 4);
    if (!notable)
        return;
    showFindings(screen);
    if (screen->style->sanity)
        showSanity(screen);
    showCaveats(screen);
}

/* Those with findings come first, and those with nothing to show get one line each. */
static void showOtherProcesses(const Screen *screen)
{
    const json_t *others = field(screen->document, "other_processes");
    size_t count = json_array_size(others), shown = shownOf(screen, count, OTHER_PROCESSES);
    if (count == 0)
        return;
    screenHeading(screen, "Other processes");
    textPut(screen->out, "\n");
    for (size_t i = 0; i < shown; i++)
        showOtherProcess(&(Screen){screen->out, json_array_get(others, i), screen->style});
    if (shown < count)
        textFormat(screen->out, "  ... and %zu more, which --leak-report=FILE lists\n",
                   count - shown);
}

void renderText(Text *out, const json_t *document, const TextStyle *style)
{
    const Screen screen = {out, document, style};
    if (style->leaks) {
        showVerdict(&screen);
        showFindings(&screen);
        showChanges(&screen, field(document, "diff"), shownOf(&screen, COMPLETE_HOLDINGS, CHANGES));
        showHoldings(&screen);
        showWaste(&screen);
        showBlocks(&screen);
        showLeftovers(&screen);
    }
    if (style->retainers)
        showRetainers(&screen);
    if (style->fragmentation)
        showFragmentation(&screen);
    if (style->blackholes)
        showBlackholes(&screen);
    if (style->sanity)
        showSanity(&screen);
    showCaveats(&screen);
    if (!style->leaks)
        return;
    showOtherProcesses(&screen);
    showUnusedRules(&screen);
    if (style->gates)
        showRulesToAdd(&screen);
}
