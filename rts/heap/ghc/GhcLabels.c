/* Before 9.6 a thread's label is not in its TSO but in one of the runtime's hash tables, from
 * thread ids to C strings. The runtimes of 8.10 and 9.0 have that table only with -debug. */
#include "heap/ghc/Ghc.h"

enum { SEGMENT_BUCKETS = 1024, MAX_SEGMENTS = 1024 };

/* The pointers to its segments of buckets follow. */
typedef struct HashTable {
    uint32_t split, max, mask, widerMask, keys, buckets;
} HashTable;

typedef struct HashEntry {
    uint64_t key;
    Addr value, next;
} HashEntry;

static bool readTable(const Ghc *ghc, Addr address, HashTable *table)
{
    return !spanHolds(ghc->space, address) &&
           memoryRead(ghc->memory, address, table, sizeof *table) &&
           table->max >= SEGMENT_BUCKETS && table->mask == table->max - 1 &&
           table->widerMask == 2 * table->max - 1 && table->buckets == table->max + table->split &&
           table->buckets <= SEGMENT_BUCKETS * MAX_SEGMENTS && table->keys > 0 &&
           table->keys <= 8 * table->buckets;
}

/* Stops, and gives false, at the first entry that `visit` refuses or that cannot be read. */
static bool visitEntries(const Ghc *ghc, Addr address, const HashTable *table,
                         bool (*visit)(void *context, const HashEntry *entry), void *context)
{
    uint32_t seen = 0;
    Addr segment = 0;
    for (uint32_t i = 0; i < table->buckets && seen < table->keys; i++) {
        if (i % SEGMENT_BUCKETS == 0)
            segment = ghcWord(ghc, address + sizeof *table + i / SEGMENT_BUCKETS * sizeof(Addr));
        HashEntry entry = {.next = ghcWord(ghc, segment + i % SEGMENT_BUCKETS * sizeof(Addr))};
        while (entry.next)
            if (++seen > table->keys ||
                !memoryRead(ghc->memory, entry.next, &entry, sizeof entry) ||
                !visit(context, &entry))
                return false;
    }
    return true;
}

typedef struct Reading {
    Ghc *ghc;
    Heap *heap;
    bool hasSmallKey; /* most other tables have only addresses for keys */
} Reading;

static bool addLabel(void *context, const HashEntry *entry)
{
    Reading *reading = context;
    char first;
    if (!memoryRead(reading->ghc->memory, entry->value, &first, 1))
        return false;
    reading->hasSmallKey |= !memoryMappingAt(reading->ghc->memory, entry->key);
    reading->ghc->failed |=
        !VECTOR_PUSH(reading->heap->labels, (ThreadLabel){entry->key, entry->value});
    return !reading->ghc->failed;
}

static bool hasOtherKey(void *key, const HashEntry *entry)
{
    return entry->key != *(const Addr *)key;
}

/* The table of file locks has small keys too, its descriptors. But each of its values is a key in
 * another table. */
static bool isKeyOfSomeTable(const Ghc *ghc, Addr value)
{
    HashTable table;
    for (size_t i = 0; i < ghc->pointers.count; i++)
        if (readTable(ghc, ghc->pointers.items[i], &table) &&
            !visitEntries(ghc, ghc->pointers.items[i], &table, hasOtherKey, &value))
            return true;
    return false;
}

static int compareLabels(const void *left, const void *right)
{
    return COMPARE(((const ThreadLabel *)left)->thread, ((const ThreadLabel *)right)->thread);
}

void ghcFindThreadLabels(Ghc *ghc, Heap *heap)
{
    HashTable table;
    for (size_t i = 0; i < ghc->pointers.count && heap->labels.count == 0; i++) {
        Addr address = ghc->pointers.items[i];
        Reading reading = {ghc, heap, false};
        if (readTable(ghc, address, &table) &&
            (!visitEntries(ghc, address, &table, addLabel, &reading) || !reading.hasSmallKey ||
             isKeyOfSomeTable(ghc, heap->labels.items[0].text)))
            heap->labels.count = 0;
    }
    sortArray(heap->labels.items, heap->labels.count, sizeof(ThreadLabel), compareLabels);
}
