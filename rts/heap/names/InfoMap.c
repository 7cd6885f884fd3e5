/* Each module has one node in the file's writable data. The runtime keeps them in a list that it
 * takes apart on first use, and whose head has no symbol in a stripped file; so nodes are found by
 * their shape. A node counts only if every one of its entries points at code, and its first has a
 * table name that ends in "_info". */
#include "heap/names/InfoMap.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 1 << 22, MAX_STRING_OFFSET = 1 << 28 };

/* 9.6: the entries follow the node. */
typedef struct InlineNode {
    uint64_t next, strings, count;
} InlineNode;

typedef struct InlineEntry {
    uint64_t info;
    uint32_t tableName, closureType, type, label, module, file, span, padding;
} InlineEntry;

/* 9.10: the info pointers are kept apart, so that the rest can be compressed. */
typedef struct SplitNode {
    uint64_t next, compressed, count, infos, entries, entryBytes, strings, stringBytes;
    uint32_t unit, module;
} SplitNode;

typedef struct SplitEntry {
    uint32_t tableName, closureType, type, label, file, span;
} SplitEntry;

typedef struct Search {
    InfoMap *map;
    Memory *memory;
    Addr start, end;
    bool exhausted;
} Search;

static bool isInFile(const Search *search, Addr address)
{
    return address >= search->start && address < search->end;
}

static bool isCode(const Search *search, Addr address)
{
    const Mapping *mapping =
        isInFile(search, address) ? memoryMappingAt(search->memory, address) : NULL;
    return mapping && mapping->executable;
}

static bool isTableName(const Search *search, Addr address)
{
    char name[4 * MAX_NAME_BYTES];
    if (!isInFile(search, address) || !memoryString(search->memory, address, name, sizeof name))
        return false;
    size_t length = strlen(name);
    return length > 5 && strcmp(name + length - 5, "_info") == 0;
}

static bool addEntry(Search *search, InfoMapEntry entry, uint64_t stringBytes)
{
    if (!isCode(search, entry.info) || entry.module >= stringBytes || entry.label >= stringBytes ||
        entry.type >= stringBytes || entry.file >= stringBytes || entry.span >= stringBytes)
        return false;
    search->exhausted |= !VECTOR_PUSH(*search->map, entry);
    return !search->exhausted;
}

/* Each of these gives the bytes that the node takes up, or 0 if it is not one. */
static size_t readInlineNode(Search *search, const uint8_t *bytes, size_t room)
{
    InlineNode node;
    if (room < sizeof node)
        return 0;
    memcpy(&node, bytes, sizeof node);
    if (node.count - 1 >= (room - sizeof node) / sizeof(InlineEntry) ||
        !isInFile(search, node.strings))
        return 0;
    for (size_t i = 0; i < node.count; i++) {
        InlineEntry e;
        memcpy(&e, bytes + sizeof node + i * sizeof e, sizeof e);
        InfoMapEntry entry = {e.info, node.strings, e.module, e.label, e.type, e.file, e.span};
        if (e.padding != 0 || !addEntry(search, entry, MAX_STRING_OFFSET) ||
            (i == 0 && !isTableName(search, node.strings + e.tableName)))
            return 0;
    }
    return sizeof node + node.count * sizeof(InlineEntry);
}

static size_t readSplitNode(Search *search, const uint8_t *bytes, size_t room)
{
    SplitNode node;
    if (room < sizeof node)
        return 0;
    memcpy(&node, bytes, sizeof node);
    if (node.compressed != 0 || node.count - 1 >= MAX_ENTRIES ||
        node.entryBytes != node.count * sizeof(SplitEntry) || !isInFile(search, node.infos) ||
        !isInFile(search, node.entries) || !isInFile(search, node.strings))
        return 0;
    for (size_t i = 0; i < node.count; i++) {
        SplitEntry e;
        Addr info;
        if (!memoryRead(search->memory, node.entries + i * sizeof e, &e, sizeof e) ||
            !memoryWord(search->memory, node.infos + i * sizeof info, &info))
            return 0;
        InfoMapEntry entry = {info, node.strings, node.module, e.label, e.type, e.file, e.span};
        if (!addEntry(search, entry, node.stringBytes) ||
            (i == 0 && !isTableName(search, node.strings + e.tableName)))
            return 0;
    }
    return sizeof node;
}

static void searchData(Search *search, const uint8_t *bytes, size_t size)
{
    static size_t (*const readers[])(Search *, const uint8_t *, size_t) = {readInlineNode,
                                                                           readSplitNode};
    for (size_t offset = 0; offset < size && !search->exhausted;) {
        size_t used = 0, before = search->map->count;
        for (size_t i = 0; i < COUNT_OF(readers) && !used; i++) {
            used = readers[i](search, bytes + offset, size - offset);
            if (!used)
                search->map->count = before;
        }
        offset += used ? used : sizeof(uint64_t);
    }
}

static int compareEntries(const void *left, const void *right)
{
    return COMPARE(((const InfoMapEntry *)left)->info, ((const InfoMapEntry *)right)->info);
}

bool infoMapLoad(InfoMap *map, Memory *memory, Addr start, Addr end)
{
    Search search = {map, memory, start, end, false};
    map->count = 0;
    size_t count;
    const Mapping *mappings = memoryMappings(memory, &count);
    for (size_t i = 0; i < count; i++) {
        if (!mappings[i].writable || !isInFile(&search, mappings[i].start))
            continue;
        size_t size = mappings[i].end - mappings[i].start;
        const uint8_t *bytes = memoryView(memory, mappings[i].start, size);
        if (bytes)
            searchData(&search, bytes, size);
    }
    sortArray(map->items, map->count, sizeof *map->items, compareEntries);
    return !search.exhausted;
}

/* GHC breaks a long type over indented lines. */
static void joinLines(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        size_t blank = strspn(from, " \n");
        *to++ = blank ? ' ' : *from;
        from += blank ? blank : 1;
    }
    *to = '\0';
}

bool infoMapFind(const InfoMap *map, Memory *memory, Addr info, Provenance *provenance)
{
    InfoMapEntry key = {.info = info};
    const InfoMapEntry *entry =
        map->count ? bsearch(&key, map->items, map->count, sizeof key, compareEntries) : NULL;
    if (!entry)
        return false;
    char path[PATH_MAX], span[32];
    memoryString(memory, entry->strings + entry->module, provenance->module, MAX_NAME_BYTES);
    memoryString(memory, entry->strings + entry->label, provenance->binding, MAX_NAME_BYTES);
    memoryString(memory, entry->strings + entry->type, provenance->type, MAX_NAME_BYTES);
    memoryString(memory, entry->strings + entry->file, path, sizeof path);
    memoryString(memory, entry->strings + entry->span, span, sizeof span);
    joinLines(provenance->type);
    provenance->file[0] = '\0';
    strncat(provenance->file, basename(path), sizeof provenance->file - 1);
    /* A span is "11:50-56" or "(11,50)-(12,3)". */
    provenance->line = strtoul(span + (span[0] == '('), NULL, 10);
    return true;
}
