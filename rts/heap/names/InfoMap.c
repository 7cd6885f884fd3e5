/* Each module has one node in the file's writable data. The runtime keeps them in a list that it
 * takes apart on first use, and whose head has no symbol in a stripped file; so nodes are found by
 * their shape. A node counts only if every one of its entries points at code, and its first has a
 * table name that ends in "_info". */
#include "heap/names/InfoMap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ENTRIES = 1 << 22, MAX_STRING_OFFSET = 1 << 28 };

/* 9.2 to 9.4.2 have no nodes: each entry stands alone. */
typedef struct PointerEntry {
    uint64_t info, tableName, closureType, type, label, module, location;
} PointerEntry;

/* 9.4.3 to 9.6: the entries follow the node, each after its info pointer. */
typedef struct InlineNode {
    uint64_t next, strings, count;
} InlineNode;

/* From 9.8 the info pointers are kept apart, so that the rest can be compressed. */
typedef struct SplitNode {
    uint64_t next, compressed, count, infos, entries, entryBytes, strings, stringBytes;
    uint32_t unit, module; /* from 9.10 */
} SplitNode;

/* An entry is a row of offsets into its node's strings, and begins with these four. */
enum { TABLE_NAME, CLOSURE_TYPE, TYPE, LABEL, MAX_OFFSETS = 8, NOWHERE = -1 };

typedef struct Search Search;
/* Gives the bytes that a node takes up, or 0 if it is not one. */
typedef size_t ReadNode(Search *search, const uint8_t *bytes, size_t room);

typedef struct Format {
    unsigned since; /* 90403 is 9.4.3 */
    ReadNode *read;
    unsigned offsets;
    int module, file, span; /* where in the row; with no span, the file's string ends in it */
} Format;

struct Search {
    InfoMap *map;
    const Format *format;
    Memory *memory;
    Addr start, end;
    bool exhausted;
};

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

static bool addEntry(Search *search, InfoMapEntry entry, uint64_t stringBytes, bool isFirst)
{
    if (!isCode(search, entry.info) || entry.tableName >= stringBytes ||
        entry.module >= stringBytes || entry.label >= stringBytes || entry.type >= stringBytes ||
        entry.file >= stringBytes || entry.span >= stringBytes ||
        (isFirst && !isTableName(search, entry.strings + entry.tableName)))
        return false;
    search->exhausted |= !VECTOR_PUSH(search->map->entries, entry);
    return !search->exhausted;
}

static InfoMapEntry entryOfRow(const Format *format, Addr info, Addr strings, const uint32_t *row)
{
    return (InfoMapEntry){info,
                          strings,
                          row[TABLE_NAME],
                          format->module == NOWHERE ? 0 : row[format->module],
                          row[LABEL],
                          row[TYPE],
                          row[format->file],
                          format->span == NOWHERE ? 0 : row[format->span],
                          .unit = 0};
}

static size_t readPointerEntry(Search *search, const uint8_t *bytes, size_t room)
{
    uint64_t words[sizeof(PointerEntry) / sizeof(uint64_t)];
    uint32_t row[MAX_OFFSETS] = {0};
    if (room < sizeof words)
        return 0;
    memcpy(words, bytes, sizeof words);
    for (size_t i = 1; i < COUNT_OF(words); i++) {
        if (!isInFile(search, words[i]))
            return 0;
        row[i - 1] = words[i] - search->start;
    }
    InfoMapEntry entry = entryOfRow(search->format, words[0], search->start, row);
    return addEntry(search, entry, UINT32_MAX, true) ? sizeof words : 0;
}

static size_t readInlineNode(Search *search, const uint8_t *bytes, size_t room)
{
    InlineNode node;
    size_t rowBytes = search->format->offsets * sizeof(uint32_t), step = sizeof(Addr) + rowBytes;
    if (room < sizeof node)
        return 0;
    memcpy(&node, bytes, sizeof node);
    if (!isInFile(search, node.strings) || node.count - 1 >= (room - sizeof node) / step)
        return 0;
    for (size_t i = 0; i < node.count; i++) {
        Addr info;
        uint32_t row[MAX_OFFSETS] = {0};
        memcpy(&info, bytes + sizeof node + i * step, sizeof info);
        memcpy(row, bytes + sizeof node + i * step + sizeof info, rowBytes);
        InfoMapEntry entry = entryOfRow(search->format, info, node.strings, row);
        if (row[MAX_OFFSETS - 1] != 0 || !addEntry(search, entry, MAX_STRING_OFFSET, i == 0))
            return 0;
    }
    return sizeof node + node.count * step;
}

static size_t readSplitNode(Search *search, const uint8_t *bytes, size_t room)
{
    SplitNode node = {0};
    bool hasModule = search->format->module == NOWHERE;
    size_t size = hasModule ? sizeof node : offsetof(SplitNode, unit);
    size_t rowBytes = search->format->offsets * sizeof(uint32_t);
    if (room < size)
        return 0;
    memcpy(&node, bytes, size);
    if (node.compressed != 0 || node.count - 1 >= MAX_ENTRIES ||
        node.entryBytes != node.count * rowBytes || !isInFile(search, node.infos) ||
        !isInFile(search, node.entries) || !isInFile(search, node.strings))
        return 0;
    for (size_t i = 0; i < node.count; i++) {
        Addr info;
        uint32_t row[MAX_OFFSETS] = {0};
        if (!memoryRead(search->memory, node.entries + i * rowBytes, row, rowBytes) ||
            !memoryWord(search->memory, node.infos + i * sizeof info, &info))
            return 0;
        InfoMapEntry entry = entryOfRow(search->format, info, node.strings, row);
        entry.module = hasModule ? node.module : entry.module;
        entry.unit = hasModule && node.unit < node.stringBytes ? node.unit + 1 : 0;
        if (!addEntry(search, entry, node.stringBytes, i == 0))
            return 0;
    }
    return size;
}

/* Those of 9.6 and 9.10 are tested with real compilers. The others follow GHC's source. */
static const Format FORMATS[] = {
    {90200, readPointerEntry, 6, 4, 5, NOWHERE}, {90403, readInlineNode, 6, 4, 5, NOWHERE},
    {90600, readInlineNode, 8, 4, 5, 6},         {90800, readSplitNode, 8, 4, 5, 6},
    {91000, readSplitNode, 6, NOWHERE, 4, 5},
};

static const Format *formatOf(const char *version)
{
    unsigned major = 0, minor = 0, patch = 0;
    const Format *found = NULL;
    sscanf(version, "%2u.%2u.%2u", &major, &minor, &patch);
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (FORMATS[i].since <= major * 10000 + minor * 100 + patch)
            found = &FORMATS[i];
    return found;
}

bool infoMapExistsIn(const char *version)
{
    return formatOf(version) != NULL;
}

static void searchData(Search *search, const uint8_t *bytes, size_t size)
{
    for (size_t offset = 0; offset < size && !search->exhausted;) {
        size_t before = search->map->entries.count;
        size_t used = search->format->read(search, bytes + offset, size - offset);
        if (!used)
            search->map->entries.count = before;
        offset += used ? used : sizeof(uint64_t);
    }
}

static int compareEntries(const void *left, const void *right)
{
    return COMPARE(((const InfoMapEntry *)left)->info, ((const InfoMapEntry *)right)->info);
}

bool infoMapLoad(InfoMap *map, const char *version, Memory *memory, Addr start, Addr end)
{
    Search search = {map, formatOf(version), memory, start, end, false};
    map->entries.count = 0;
    if (!search.format)
        return true;
    map->spanEndsPath = search.format->span == NOWHERE;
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
    sortArray(map->entries.items, map->entries.count, sizeof(InfoMapEntry), compareEntries);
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

/* A span is "11:50-56" or "(11,50)-(12,3)". Before 9.6 it follows the path and a colon. */
static void readPosition(const InfoMap *map, Memory *memory, const InfoMapEntry *entry,
                         Provenance *provenance)
{
    char separate[32] = "", *path = provenance->path, *span = separate;
    memoryString(memory, entry->strings + entry->file, path, sizeof provenance->path);
    char *colon = strchr(basename(path), ':');
    if (!map->spanEndsPath) {
        memoryString(memory, entry->strings + entry->span, separate, sizeof separate);
    } else if (colon) {
        *colon = '\0';
        span = colon + 1;
    }
    provenance->line = strtoul(span + (span[0] == '('), &span, 10);
    provenance->column = *span ? strtoul(span + 1, NULL, 10) : 0;
}

static const InfoMapEntry *entryAt(const InfoMap *map, Addr info)
{
    InfoMapEntry key = {.info = info};
    size_t count = map->entries.count;
    return count ? bsearch(&key, map->entries.items, count, sizeof key, compareEntries) : NULL;
}

bool infoMapFind(const InfoMap *map, Memory *memory, Addr info, Provenance *provenance)
{
    const InfoMapEntry *entry = entryAt(map, info);
    if (!entry)
        return false;
    memoryString(memory, entry->strings + entry->module, provenance->module, MAX_NAME_BYTES);
    memoryString(memory, entry->strings + entry->label, provenance->binding, MAX_NAME_BYTES);
    memoryString(memory, entry->strings + entry->type, provenance->type, MAX_NAME_BYTES);
    joinLines(provenance->type);
    readPosition(map, memory, entry, provenance);
    return true;
}

static Addr moduleOf(const InfoMapEntry *entry)
{
    return entry->strings + entry->module;
}

/* The linker keeps the code of a module together, or nearly. */
static const InfoMapEntry *farthestOfModule(const InfoMap *map, const InfoMapEntry *entry, int step)
{
    enum { MAX_GAP = 1024 };
    size_t gap = 0;
    for (size_t at = entry - map->entries.items; at < map->entries.count && gap++ < MAX_GAP;
         at += step)
        if (moduleOf(&map->entries.items[at]) == moduleOf(entry)) {
            entry = &map->entries.items[at];
            gap = 0;
        }
    return entry;
}

uint64_t infoMapModuleAt(const InfoMap *map, Addr info)
{
    const InfoMapEntry *entry = entryAt(map, info);
    return entry ? moduleOf(entry) : 0;
}

static bool isFileOfModule(const char *path, const char *module)
{
    const char *dot = strrchr(module, '.'), *last = dot ? dot + 1 : module;
    size_t stem = strcspn(basename(path), ".");
    return strlen(last) == stem && memcmp(basename(path), last, stem) == 0;
}

/* Before 9.10 only a symbol tells the unit. A constructor's may be that of another package. */
void infoMapSpans(const InfoMap *map, Memory *memory, const Symbols *symbols, Addr info,
                  const char *path, SpanList *spans)
{
    const InfoMapEntry *own = entryAt(map, info);
    Provenance from;
    if (!own)
        return;
    if (own->unit)
        memoryString(memory, own->strings + own->unit - 1, spans->unit, sizeof spans->unit);
    const InfoMapEntry *last = farthestOfModule(map, own, 1);
    for (const InfoMapEntry *entry = farthestOfModule(map, own, -1); entry <= last; entry++) {
        if (moduleOf(entry) != moduleOf(own) || !infoMapFind(map, memory, entry->info, &from))
            continue;
        if (strcmp(from.path, path) == 0)
            spanListAdd(spans, from.line, from.column, from.binding);
        const Symbol *symbol = spans->unit[0] ? NULL : symbolAt(symbols, entry->info);
        HaskellName name;
        if (symbol && haskellNameOf(symbol->name, &name) && strcmp(name.module, from.module) == 0)
            unitOfSymbol(symbol->name, spans->unit);
    }
    if (strcmp(spans->unit, "main") == 0)
        spans->unit[0] = '\0';
    spans->isOwnFile = infoMapFind(map, memory, info, &from) && isFileOfModule(path, from.module);
}

void infoMapFilesOfModule(const InfoMap *map, Memory *memory, const char *module,
                          void (*visit)(void *context, Addr code, const char *path), void *context)
{
    Addr lastModule = 0, lastFile = 0;
    bool inModule = false;
    Provenance from;
    for (size_t i = 0; i < map->entries.count; i++) {
        const InfoMapEntry *entry = &map->entries.items[i];
        if (entry->strings + entry->module != lastModule) {
            lastModule = entry->strings + entry->module;
            inModule = memoryString(memory, lastModule, from.module, sizeof from.module) &&
                       (!module || strcmp(from.module, module) == 0);
        }
        if (!inModule || entry->strings + entry->file == lastFile)
            continue;
        lastFile = entry->strings + entry->file;
        readPosition(map, memory, entry, &from);
        if (from.path[0])
            visit(context, entry->info, from.path);
    }
}

/* Such a table is named for its constructor, its module and a number: Just_Main_3_con_info. */
bool infoMapHasDistinctConstructors(const InfoMap *map, Memory *memory)
{
    for (size_t i = 0; i < map->entries.count; i++) {
        const InfoMapEntry *entry = &map->entries.items[i];
        char name[4 * MAX_NAME_BYTES];
        memoryString(memory, entry->strings + entry->tableName, name, sizeof name);
        char *end = name + symbolStemLength(name);
        if (strcmp(end, "_con_info") != 0)
            continue;
        *end = '\0';
        char *number = strrchr(name, '_');
        if (!number || !number[1] || number[1 + strspn(number + 1, "0123456789")])
            continue;
        *number = '\0';
        if (strchr(name, '_'))
            return true;
    }
    return false;
}
