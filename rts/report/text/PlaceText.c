#include "report/text/PlaceText.h"

#include "report/Vocabulary.h"
#include "report/text/BuildAdvice.h"
#include "report/text/Prose.h"

#include <stdlib.h>
#include <string.h>

/* A path that was cut could not be opened. */
enum { NAME_COLUMNS = 80, LOCATION_COLUMNS = 160, PATH_COLUMNS = 1000 };

static const char *const LABELS[] = {[PLACE_BUILDS] = "built at",
                                     [PLACE_ADDS] = "added at",
                                     [PLACE_HOLDS] = "held at",
                                     [PLACE_REPEATS] = "repeats"};

static ShownPlace shown(const json_t *place, PlaceRole role)
{
    return (ShownPlace){place, *stringAt(place, "location") ? LABELS[role] : "where", role};
}

static PlaceRole roleOf(const json_t *place)
{
    for (PlaceRole role = 0; role < COUNT_OF(LABELS); role++)
        if (strcmp(stringAt(place, "role"), placeRoleKey(role)) == 0)
            return role;
    return PLACE_BUILDS;
}

bool placesShareLine(const json_t *a, const json_t *b)
{
    return strcmp(stringAt(a, "location"), stringAt(b, "location")) == 0 &&
           strcmp(stringAt(a, "file"), stringAt(b, "file")) == 0;
}

/* The first of some places that has a line, other than that of `own`. */
static const json_t *otherPlace(const json_t *places, const json_t *own)
{
    const json_t *place;
    for (size_t i = 0; (place = json_array_get(places, i)); i++)
        if (*stringAt(place, "location") && !placesShareLine(place, own))
            return place;
    return NULL;
}

static size_t placesFromOtherFields(const json_t *finding, ShownPlace places[MAX_PLACES])
{
    const json_t *writer = otherPlace(field(finding, "written_at"), finding);
    const json_t *maker = otherPlace(field(finding, "allocated_at"), finding);
    FindingKind kind = kindOfFinding(finding);
    bool repeats = kind == FINDING_THUNK_CHAIN || kind == FINDING_STACK;
    size_t count = 0;
    if (*stringAt(finding, "location") || *stringAt(finding, "name"))
        places[count++] = shown(finding, flagAt(finding, "place_adds")    ? PLACE_ADDS
                                         : flagAt(finding, "place_holds") ? PLACE_HOLDS
                                         : repeats                        ? PLACE_REPEATS
                                                                          : PLACE_BUILDS);
    if (writer)
        places[count++] = shown(writer, PLACE_ADDS);
    if (maker && kind == FINDING_GROWTH)
        places[count++] = shown(maker, PLACE_BUILDS);
    return count;
}

size_t placesOf(const json_t *finding, ShownPlace places[MAX_PLACES])
{
    size_t count = 0;
    const json_t *place;
    for (; count < MAX_PLACES && (place = json_array_get(field(finding, "places"), count)); count++)
        places[count] = shown(place, roleOf(place));
    return count ?: placesFromOtherFields(finding, places);
}

unsigned long placeLine(const json_t *place)
{
    const char *colon = strrchr(stringAt(place, "location"), ':');
    size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    return digits > 0 && digits < 10 && !colon[1 + digits] ? strtoul(colon + 1, NULL, 10) : 0;
}

void proseLocation(Text *out, const json_t *place)
{
    if (*stringAt(place, "file") && placeLine(place) > 0) {
        textName(out, stringAt(place, "file"), PATH_COLUMNS);
        textFormat(out, ":%lu", placeLine(place));
    } else {
        textName(out, stringAt(place, "location"), LOCATION_COLUMNS);
    }
}

void prosePlace(Text *out, const json_t *place)
{
    const char *location = stringAt(place, "location"), *name = stringAt(place, "name");
    bool guess = flagAt(place, "name_is_guess");
    proseLocation(out, place);
    if (!*location)
        proseBetween(out, guess ? "near " : "", name, guess ? " (a guess)" : "");
    else if (!guess) /* a guess adds nothing to a line */
        proseBetween(out, ", in ", name, "");
    if (*location || *name)
        proseBetween(out, " :: ", stringAt(place, "type"), "");
    if (*location && flagAt(place, "inferred"))
        textPut(out, " (inferred from the source)");
}

void proseSource(Text *out, const json_t *place)
{
    if (!*stringAt(place, "source") || placeLine(place) == 0)
        return;
    textFormat(out, "%lu | ", placeLine(place));
    textName(out, stringAt(place, "source"), NAME_COLUMNS);
}

void proseMissingLine(Text *out, const json_t *document, const json_t *finding)
{
    FindingKind kind = kindOfFinding(finding);
    if (*stringAt(finding, "location") || documentIsStgrun(document) ||
        kind == FINDING_LOST_BLOCKS || kind == FINDING_FOREIGN_MEMORY)
        return;
    textPut(out, *stringAt(finding, "name") ? "; " : "unknown; ");
    adviseOnMissingLine(out, document);
}

void proseWhere(Text *out, const json_t *document, const json_t *finding)
{
    prosePlace(out, finding);
    if (flagAt(finding, "place_holds") && *stringAt(finding, "location"))
        textPut(out, ", which holds it");
    proseMissingLine(out, document, finding);
}

void proseCallerOf(Text *out, const json_t *finding, const json_t *place)
{
    const json_t *writer = json_array_get(field(finding, "written_at"), 0);
    const json_t *caller = otherPlace(field(writer, "callers"), place);
    ShownPlace places[MAX_PLACES];
    for (size_t i = 0, count = placesOf(finding, places); caller && i < count; i++)
        caller = placesShareLine(caller, places[i].place) ? NULL : caller;
    if (caller && placesShareLine(writer, place))
        prosePlace(out, caller);
}
