#include "base/Table.h"

#include <stdlib.h>

static bool grow(Table *table)
{
    Table larger = {.size = table->size ? table->size * 2 : 64, .count = table->count};
    larger.slots = calloc(larger.size, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < table->size; i++)
        if (table->slots[i].used)
            *tableSlot(&larger, table->slots[i].key) = table->slots[i];
    free(table->slots);
    *table = larger;
    return true;
}

bool tablePut(Table *table, uint64_t key, uint32_t value)
{
    if (table->count * 2 >= table->size && !grow(table))
        return false;
    TableSlot *slot = tableSlot(table, key);
    table->count += !slot->used;
    *slot = (TableSlot){key, value, true};
    return true;
}

void tableFree(Table *table)
{
    free(table->slots);
    *table = (Table){0};
}

uint64_t hashText(uint64_t hash, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = hashMix(hash, (unsigned char)text[i]);
    return hash;
}
