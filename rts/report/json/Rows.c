#include "report/json/Rows.h"

static void putGuess(Builder *b, json_t *object, const char *key, const void *record)
{
    const Place *place = record;
    putFlag(b, object, key, place->name && place->nameIsGuess);
}

const Field PLACE_FIELDS[] = {
    {"location", VALUE_OF(Place, location)},
    {"file", VALUE_OF(Place, file)},
    {"inferred", VALUE_OF(Place, inferred)},
    {"name", VALUE_OF(Place, name)},
    {"name_is_guess", VALUE_OF(Place, nameIsGuess), .put = putGuess},
    {"type", VALUE_OF(Place, type)},
    {"source", VALUE_OF(Place, source)},
    {0},
};

static bool hasStack(const Builder *b, const void *centres)
{
    (void)b;
    return ((const CostCentres *)centres)->stack.count > 0;
}

const Field COST_CENTRE_FIELDS[] = {
    {"cost_centre_stack", OBJECTS_OF(CostCentres, stack.items, stack.count, PLACE_FIELDS),
     .when = hasStack},
    {"cost_centre_share", VALUE_OF(CostCentres, share), .when = hasStack},
    {0},
};

const Field CENSUS_FIELDS[] = {
    {"name", VALUE_OF(CensusRow, name), .required = true},
    {"objects", VALUE_OF(CensusRow, objects)},
    {"bytes", VALUE_OF(CensusRow, bytes), .required = true},
    {0},
};

const Field WASTE_FIELDS[] = {
    {"kind", WORD_OF(WasteRow, kind, WORDS_WASTE_KIND), .required = true},
    {"bytes", VALUE_OF(WasteRow, bytes), .required = true},
    {"holder", VALUE_OF(WasteRow, holder)},
    {"objects", VALUE_OF(WasteRow, objects)},
    {"used_bytes", VALUE_OF(WasteRow, usedBytes)},
    {0},
};

void putPlace(Builder *b, json_t *object, const Place *place)
{
    writeFields(b, object, PLACE_FIELDS, place);
}

void putPlaces(Builder *b, json_t *parent, const char *key, const Place *places, size_t count)
{
    json_t *array = putArray(b, parent, key);
    for (size_t i = 0; i < count; i++)
        putPlace(b, putObject(b, array, NULL), &places[i]);
}

Place placeIn(const json_t *object)
{
    Place place = {0};
    readFields(object, PLACE_FIELDS, &place);
    return place;
}

void putCostCentres(Builder *b, json_t *parent, const CostCentres *centres)
{
    writeFields(b, parent, COST_CENTRE_FIELDS, centres);
}

void putCensusRow(Builder *b, json_t *rows, const CensusRow *census)
{
    writeFields(b, putObject(b, rows, NULL), CENSUS_FIELDS, census);
}

json_t *putWasteRow(Builder *b, json_t *rows, const WasteRow *waste)
{
    return writeFields(b, putObject(b, rows, NULL), WASTE_FIELDS, waste);
}
