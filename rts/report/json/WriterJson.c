#include "report/json/WriterJson.h"

#include "report/json/Recording.h"

static const char *const EFFECTS[WRITE_EFFECTS] = {[WRITE_UNKNOWN] = "unknown",
                                                   [WRITE_ADDS] = "adds",
                                                   [WRITE_TRIMS] = "trims",
                                                   [WRITE_REPLACES] = "replaces",
                                                   [WRITE_UNDONE] = "undone"};

static json_t *putCalledPlace(Builder *b, json_t *array, const Place *place, Places callers)
{
    json_t *object = putObject(b, array, NULL);
    putPlace(b, object, place);
    putPlaces(b, object, "callers", callers.items, callers.count);
    return object;
}

void putWriteSites(Builder *b, json_t *recording, const WriteSites *sites)
{
    json_t *array = putArray(b, recording, "write_sites");
    for (const WriteSite *site = sites->items; site < sites->items + sites->count; site++) {
        json_t *object =
            putCalledPlace(b, array, &site->place, (Places){site->callers, site->callerCount});
        putAddress(b, object, "rank", site->pathKey);
        putAddress(b, object, "owner", site->ownerKey);
        for (WriteEffect effect = 0; effect < WRITE_EFFECTS; effect++)
            putCount(b, object, EFFECTS[effect], site->writes[effect]);
        put(b, object, "weight", json_real(site->weight));
        putFlag(b, object, "vague", site->isVague);
        putFlag(b, object, "names_no_write", site->namesNoWrite);
    }
}

bool readWriteSites(const json_t *recording, WriteSites *sites, Error *error)
{
    const json_t *array = field(recording, "write_sites");
    if (json_array_size(array) > MAX_SITES)
        return failWith(error, "a recording can have at most %d write sites", MAX_SITES);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *object = json_array_get(array, i), *callers = field(object, "callers");
        WriteSite site = {hexAt(object, "rank"),
                          hexAt(object, "owner"),
                          placeIn(object),
                          .weight = json_number_value(field(object, "weight")),
                          .isVague = flagAt(object, "vague"),
                          .namesNoWrite = flagAt(object, "names_no_write")};
        for (; site.callerCount < json_array_size(callers) && site.callerCount < MAX_CALLERS;
             site.callerCount++)
            site.callers[site.callerCount] = placeIn(json_array_get(callers, site.callerCount));
        for (WriteEffect effect = 0; effect < WRITE_EFFECTS; effect++)
            site.writes[effect] = countAt(object, EFFECTS[effect]);
        if (!site.place.location)
            return failWith(error, "the recording has a write site with no location");
        if (!VECTOR_PUSH(*sites, site))
            return failNoMemory(error);
    }
    return true;
}
