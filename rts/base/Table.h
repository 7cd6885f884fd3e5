/* A hash table from 64-bit keys to 32-bit numbers. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct TableSlot {
    uint64_t key;
    uint32_t value;
    bool used;
} TableSlot;

typedef struct Table {
    TableSlot *slots;
    size_t size, count;
} Table;

/* The key's value, or NULL. The pointer holds until the next tablePut. */
static inline uint32_t *tableFind(const Table *table, uint64_t key);
/* Adds or replaces. False if memory ran out. */
bool tablePut(Table *table, uint64_t key, uint32_t value);
void tableFree(Table *table);

/* For building keys: mixes a number, or a string, into a hash. */
static inline uint64_t hashMix(uint64_t hash, uint64_t value)
{
    hash = (hash * 0xd6e8feb86659fd93 + value) * 0x9e3779b97f4a7c15;
    return (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 + 1;
}
uint64_t hashText(uint64_t hash, const char *text, size_t length);

static inline TableSlot *tableSlot(const Table *table, uint64_t key)
{
    size_t at = hashMix(0, key) >> 32 & (table->size - 1);
    while (table->slots[at].used && table->slots[at].key != key)
        at = (at + 1) & (table->size - 1);
    return &table->slots[at];
}

static inline uint32_t *tableFind(const Table *table, uint64_t key)
{
    TableSlot *slot = table->slots ? tableSlot(table, key) : NULL;
    return slot && slot->used ? &slot->value : NULL;
}
