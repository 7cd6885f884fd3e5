#include "report/html/FindingsHtml.h"

#include "report/Vocabulary.h"
#include "report/html/Markup.h"
#include "report/html/PageData.h"
#include "report/text/Prose.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { GROWTH_POINTS = 128, GROUPS_ON_CARD = 4 };

static const json_t *findingsOf(FindingList list)
{
    return field(list.process, list.ignored ? "ignored_findings" : "findings");
}

static bool isKind(const json_t *finding, FindingKind kind)
{
    return strcmp(stringAt(finding, "kind"), findingKindName(kind)) == 0;
}

static const char *standingOf(FindingList list, const json_t *finding)
{
    return list.ignored ? "ignored" : *stringAt(finding, "doubt") ? "unsure" : "sure";
}

static void putId(Text *out, FindingList list, size_t index)
{
    if (list.processIndex > 0)
        textFormat(out, "process-%zu-", list.processIndex);
    textFormat(out, "%s-%zu", list.ignored ? "ignored" : "finding", index + 1);
}

static void putKind(Text *out, const json_t *finding)
{
    htmlName(out, "<span class=kind>", stringAt(finding, "kind"), NAME_COLUMNS, "</span> ");
}

static void putProcess(Text *out, const json_t *process)
{
    const json_t *target = field(process, "target");
    textFormat(out, "<span>process %" PRIu64, countAt(target, "pid"));
    htmlName(out, ", ", basename(stringOf(json_array_get(field(target, "command"), 0))),
             NAME_COLUMNS, "");
    textPut(out, "</span>");
}

void htmlSummaryRows(Text *out, FindingList list, bool namesProcess)
{
    const json_t *findings = findingsOf(list);
    for (size_t i = 0; i < json_array_size(findings) && i < list.limit; i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *standing = standingOf(list, finding);
        Text words = {0};
        textFormat(out, "<li class=%s>", standing);
        putKind(out, finding);
        textPut(out, "<div><a href=#");
        putId(out, list, i);
        textPut(out, ">");
        proseFinding(&words, finding);
        htmlWords(out, "", &words, "");
        textPut(out, "</a><p class=facts>");
        if (strcmp(standing, "sure") != 0)
            textFormat(out, "<b>%s</b>", standing);
        if (namesProcess)
            putProcess(out, list.process);
        proseLocation(&words, finding);
        htmlWords(out, "<span>", &words, "</span>");
        textPut(out, "</p></div>\n");
    }
}

/* A list of [seconds, bytes], which the script draws. A budget is about the whole heap. */
static void putGrowth(Text *out, const json_t *process, const json_t *finding)
{
    bool isBudget = isKind(finding, FINDING_OVER_BUDGET);
    const json_t *points = isBudget ? field(process, "samples") : field(finding, "history");
    const char *key = isBudget ? "live_bytes" : "bytes";
    textFormat(out, " data-bytes=%" PRIu64 " data-growth=[", countAt(finding, "bytes"));
    for (size_t i = 0; i < json_array_size(points) && i < GROWTH_POINTS; i++) {
        const json_t *point = pageThinned(points, key, i, GROWTH_POINTS);
        textFormat(out, "%s[%.9g,%" PRIu64 "]", i ? "," : "", realAt(point, "seconds"),
                   countAt(point, key));
    }
    textPut(out, "]");
}

/* Only the page's own process has a section of blocks to link to. */
static void putLostGroups(Text *out, FindingList list)
{
    const json_t *groups = field(field(list.process, "blocks"), "lost_groups");
    size_t count = json_array_size(groups);
    for (size_t i = 0; i < count && i < GROUPS_ON_CARD; i++) {
        const json_t *group = json_array_get(groups, i);
        textFormat(out, "%s%s", i ? "<br>" : "<dt>Groups<dd>",
                   figureOf(countAt(group, "blocks"), "block").text);
        htmlName(out, " at <code>", stringAt(group, "address"), NAME_COLUMNS, "</code>");
        htmlName(out, ", descriptor <code>", stringAt(group, "descriptor"), NAME_COLUMNS,
                 "</code>");
    }
    if (count > 0 && list.processIndex == 0)
        textPut(out, "<br><a href=#blocks>All lost groups</a>");
    else if (count > GROUPS_ON_CARD)
        textFormat(out, "<br>and %zu more, which the JSON report lists", count - GROUPS_ON_CARD);
}

static void putHolder(Text *out, const json_t *finding)
{
    json_t *holder = proseHolder(finding);
    out->failed |= !holder && *stringAt(finding, "holder");
    htmlPath(out, "<dt>Held by<dd>", holder, "");
    json_decref(holder);
    if (holderHidesPath(finding))
        htmlPath(out, "<details><summary>closure by closure</summary>", field(finding, "path"),
                 "</details>");
    Text words = {0};
    proseShared(&words, finding);
    htmlWords(out, "<dt>Shared<dd>", &words, "");
}

/* The page has room for the whole line, which a terminal has not. */
static void putSource(Text *out, const json_t *place)
{
    char open[48];
    snprintf(open, sizeof open, "<pre class=source>%lu | ", placeLine(place));
    if (placeLine(place) > 0)
        htmlName(out, open, stringAt(place, "source"), NAME_COLUMNS, "</pre>");
}

static void putPlaces(Text *out, const json_t *process, const json_t *finding)
{
    ShownPlace places[MAX_PLACES] = {{finding, "where", PLACE_BUILDS}};
    size_t count = placesOf(finding, places);
    for (size_t i = 0; i == 0 || i < count; i++) {
        Text words = {0};
        char term[32];
        snprintf(term, sizeof term, "<dt>%c%s<dd>", toupper(*places[i].label), places[i].label + 1);
        prosePlace(&words, places[i].place);
        if (i == 0 && !*stringAt(places[i].place, "location"))
            proseMissingLine(&words, process, finding);
        htmlProse(out, term, &words, "");
        putSource(out, places[i].place);
        if (places[i].role == PLACE_ADDS)
            proseCallerOf(&words, finding, places[i].place);
        htmlWords(out, "<dt>Called from<dd>", &words, "");
    }
}

static void putCard(Text *out, FindingList list, size_t index)
{
    const json_t *finding = json_array_get(findingsOf(list), index);
    Text words = {0};
    textFormat(out, "<article class=\"finding %s\" id=", standingOf(list, finding));
    putId(out, list, index);
    putGrowth(out, list.process, finding);
    textPut(out, "><h3>");
    putKind(out, finding);
    proseFinding(&words, finding);
    htmlWords(out, "", &words, "");
    textPut(out, "</h3><dl>");
    htmlName(out, "<dt>Ignored<dd><code>--ignore=", stringAt(finding, "ignored_by"), NAME_COLUMNS,
             "</code>");
    putHolder(out, finding);
    if (isKind(finding, FINDING_LOST_BLOCKS))
        putLostGroups(out, list);
    if (isKind(finding, FINDING_PINNED_FRAGMENTATION))
        textPut(out, "<dt>Size<dd>counts whole blocks, so it has their unused ends, which the live "
                     "bytes leave out");
    putPlaces(out, list.process, finding);
    htmlName(out, "<dt>Such as<dd><code>", stringAt(finding, "examples"), NAME_COLUMNS, "</code>");
    proseCostCentres(&words, finding);
    htmlWords(out, "<dt>Cost centres<dd>", &words, "");
    textName(&words, stringAt(finding, "doubt"), NOTE_COLUMNS);
    htmlProse(out, "<dt class=doubt>Unsure<dd>", &words, "");
    proseCure(&words, list.process, finding);
    htmlProse(out, "<dt>Cure<dd>", &words, "");
    textPut(out, "</dl></article>\n");
}

void htmlCards(Text *out, FindingList list)
{
    size_t count = json_array_size(findingsOf(list));
    for (size_t i = 0; i < count && i < list.limit; i++)
        putCard(out, list, i);
    if (count > list.limit)
        textFormat(out, "<p class=hint>And %zu more%s, which the JSON report lists.</p>\n",
                   count - list.limit, list.ignored ? " ignored" : "");
}
