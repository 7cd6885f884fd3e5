#include "diag/Strings.h"

#include <stdlib.h>
#include <string.h>

uint32_t stringsNumber(Strings *strings, const char *text)
{
    uint64_t key = hashText(0, text, strlen(text));
    for (const uint32_t *number; (number = tableFind(&strings->numbers, key)); key++)
        if (strcmp(stringsText(strings, *number), text) == 0)
            return *number;
    uint32_t number = strings->texts.count;
    if (!VECTOR_PUSH(strings->texts, poolString(&strings->pool, text)) ||
        !tablePut(&strings->numbers, key, number))
        strings->pool.failed = true;
    return number;
}

const char *stringsKeep(Strings *strings, const char *text)
{
    return text ? stringsText(strings, stringsNumber(strings, text)) : NULL;
}

Place stringsKeepPlace(Strings *strings, Place place)
{
    place.name = stringsKeep(strings, place.name);
    place.location = stringsKeep(strings, place.location);
    place.type = stringsKeep(strings, place.type);
    place.source = stringsKeep(strings, place.source);
    place.file = stringsKeep(strings, place.file);
    return place;
}

Place stringsPlace(Strings *strings, const Heap *heap, Addr address)
{
    Place place = {0};
    strings->pool.failed |= !placeOf(heap->target, heap->memory, address, &place);
    return stringsKeepPlace(strings, place);
}

Place stringsCostCentre(Strings *strings, const Heap *heap, const struct CostCentre *centre)
{
    Place place = {0};
    strings->pool.failed |= !placeOfCostCentre(heap->target, heap->memory, centre, &place);
    return stringsKeepPlace(strings, place);
}

void stringsFree(Strings *strings)
{
    poolFree(&strings->pool);
    tableFree(&strings->numbers);
    free(strings->texts.items);
    *strings = (Strings){0};
}
