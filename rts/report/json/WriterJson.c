#include "report/json/WriterJson.h"

#include "report/json/Document.h"
#include "report/json/Rows.h"

/* The weight is left out, since it can be negative and no Field can. */
static const Field SITE[] = {
    {INLINE_OF(WriteSite, place, PLACE_FIELDS)},
    {"callers", OBJECTS_OF(WriteSite, callers, callerCount, PLACE_FIELDS)},
    {"path_key", ADDRESS_OF(WriteSite, pathKey)},
    {"owner", ADDRESS_OF(WriteSite, ownerKey)},
    {"unknown", VALUE_OF(WriteSite, writes[WRITE_UNKNOWN])},
    {"adds", VALUE_OF(WriteSite, writes[WRITE_ADDS])},
    {"trims", VALUE_OF(WriteSite, writes[WRITE_TRIMS])},
    {"replaces", VALUE_OF(WriteSite, writes[WRITE_REPLACES])},
    {"undone", VALUE_OF(WriteSite, writes[WRITE_UNDONE])},
    {"vague", VALUE_OF(WriteSite, isVague)},
    {"names_no_write", VALUE_OF(WriteSite, namesNoWrite)},
    {0},
};
_Static_assert(WRITE_EFFECTS == 5, "each effect has a field above");

void putWriteSites(Builder *b, json_t *recording, const WriteSites *sites)
{
    json_t *array = putArray(b, recording, "write_sites");
    for (size_t i = 0; i < sites->count; i++) {
        json_t *object = writeFields(b, putObject(b, array, NULL), SITE, &sites->items[i]);
        put(b, object, "weight", json_real(sites->items[i].weight));
    }
}

bool readWriteSites(const json_t *recording, WriteSites *sites, Error *error)
{
    const json_t *array = field(recording, "write_sites"), *object;
    if (json_array_size(array) > MAX_SITES)
        return failWith(error, "a recording can have at most %d write sites", MAX_SITES);
    for (size_t i = 0; (object = json_array_get(array, i)); i++) {
        WriteSite site = {.weight = realAt(object, "weight")};
        if (!checkFields(object, SITE, "a write site's ", error))
            return false;
        readFields(object, SITE, &site);
        const json_t *callers = field(object, "callers");
        for (; site.callerCount < json_array_size(callers) && site.callerCount < MAX_CALLERS;
             site.callerCount++)
            site.callers[site.callerCount] = placeIn(json_array_get(callers, site.callerCount));
        if (!site.place.location)
            return failWith(error, "the recording has a write site with no location");
        if (!VECTOR_PUSH(*sites, site))
            return failNoMemory(error);
    }
    return true;
}
