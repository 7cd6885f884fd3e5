/* Strings that a study keeps from sample to sample, each stored once. A program has only so many
 * names, so this stays bounded unless it is given words with numbers in them. Zeroed, it is empty.
 */
#pragma once

#include "base/Table.h"
#include "heap/Heap.h"
#include "heap/names/Names.h"

typedef struct Strings {
    Pool pool; /* pool.failed: some string was lost */
    Table numbers;
    VECTOR(const char *) texts;
} Strings;

/* Equal texts get equal numbers, and stringsKeep equal pointers. NULL stays NULL. */
uint32_t stringsNumber(Strings *strings, const char *text);
const char *stringsKeep(Strings *strings, const char *text);
/* What the target knows about an address, in strings that outlive it. */
Place stringsPlace(Strings *strings, const Heap *heap, Addr address);
Place stringsKeepPlace(Strings *strings, Place place);
Place stringsCostCentre(Strings *strings, const Heap *heap, const struct CostCentre *centre);
void stringsFree(Strings *strings);

static inline const char *stringsText(const Strings *strings, uint32_t number)
{
    return number < strings->texts.count ? strings->texts.items[number] : "";
}
