/* A Place comes from the best source that has an answer. For the name: a symbol that covers the
 * address, the info-table map, DWARF, and last the next symbol, as a guess. For the position: the
 * map, then DWARF. A static closure has the position of its code.
 */
#include "heap/names/Names.h"

#include "heap/CostCentres.h"
#include "heap/names/MappedFiles.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define UNSAVED_KEY_BIT (1ull << 61)

/* What stgrun keeps where GHC has code. */
typedef struct InlineName {
    Addr name, file;
    uint32_t line, column;
} InlineName;

/* See originKey. */
typedef struct Found {
    Place place, origin;
} Found;

/* NULL for one use of a constructor under -fdistinct-constructor-tables, such as Main_Job_Main_2.
 * The map names the binding that it is in. */
static const char *nameOfSymbol(Pool *pool, const Symbol *symbol)
{
    HaskellName name;
    if (haskellNameOf(symbol->name, &name))
        return poolFormat(pool, "%s.%s", name.module, name.name);
    size_t length = symbolStemLength(symbol->name);
    bool isNumberedUse = strcmp(symbol->name + length, "_con_info") == 0;
    return isNumberedUse ? NULL : poolFormat(pool, "%.*s", (int)length, symbol->name);
}

static void addPosition(Names *names, Memory *memory, const MappedFile *file, Addr code,
                        const char *path, unsigned long line, Found *found)
{
    Pool *pool = &names->pool;
    found->place.location = poolFormat(pool, "%s:%lu", basename(path), line);
    if (file)
        found->origin = (Place){.name = poolString(pool, path),
                                .location = sourceFolderAt(&file->lines, code),
                                .type = poolFormat(pool, "%lu %ld %ld #%" PRIx64 " %s", line,
                                                   file->built.tv_sec, file->built.tv_nsec,
                                                   mappedFileSpans(names, file, memory, code, path),
                                                   file->name)};
}

static void addFromMap(Names *names, const MappedFile *file, Memory *memory, Addr code,
                       Found *found)
{
    Place *place = &found->place;
    Pool *pool = &names->pool;
    Provenance from;
    if (!infoMapFind(&file->infoMap, memory, code, &from))
        return;
    if (!place->name && from.binding[0])
        place->name = poolFormat(pool, "%s.%s", from.module, from.binding);
    if (from.path[0] && from.line)
        addPosition(names, memory, file, code, from.path, from.line, found);
    if (from.type[0])
        place->type = poolString(pool, from.type);
}

static bool isTopLevel(const Info *info)
{
    return info && (info->type == CT_THUNK_STATIC || info->type == CT_FUN_STATIC);
}

/* `module` is the one that the code is known to be in, or NULL. Nothing encloses a top-level
 * binding, so for one of those the next symbol tells only the module. */
static void addGuess(Target *target, Memory *memory, const MappedFile *file, Addr code,
                     const char *module, Place *place)
{
    const Symbol *symbol = symbolEnclosing(&file->symbols, code);
    HaskellName next;
    if (!symbol || !haskellNameOf(symbol->name, &next) ||
        (module && strcmp(module, next.module) != 0))
        return;
    bool enclosed = !isTopLevel(infoAt(&target->infos, target->layout, memory, code));
    place->name = poolFormat(&target->names->pool, "%s.%s", next.module,
                             enclosed ? next.name : "<unexported>");
    place->nameIsGuess = true;
}

static void addFromCode(Target *target, Memory *memory, const MappedFile *file, Addr code,
                        Found *found)
{
    Place *place = &found->place;
    Pool *pool = &target->names->pool;
    const Symbol *symbol = symbolAt(&file->symbols, code);
    if (!place->name && symbol)
        place->name = nameOfSymbol(pool, symbol);
    addFromMap(target->names, file, memory, code, found);

    SourceLine source = sourceLineAt(&file->lines, code);
    HaskellName home;
    bool hasHome = source.moduleSymbol && haskellNameOf(source.moduleSymbol, &home);
    if (!place->location && source.path)
        addPosition(target->names, memory, file, code, source.path, source.line, found);
    if (!place->name && source.binding)
        place->name = hasHome && !source.inlined
                          ? poolFormat(pool, "%s.%s", home.module, source.binding)
                          : poolString(pool, source.binding);
    if (!place->name)
        addGuess(target, memory, file, code, hasHome ? home.module : NULL, place);
}

/* The info pointer of the code that a static closure runs, or ran if it is an evaluated CAF; 0 if
 * it has no code of its own. */
static Addr codeOfClosure(Target *target, Memory *memory, Addr closure)
{
    const Addr words[] = {closure, closure + wordOffset(target->layout, SAVED_INFO_WORD)};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        Addr code;
        if (!memoryWord(memory, words[i], &code))
            return 0;
        const Info *info = codeInfoAt(&target->infos, target->layout, memory, code);
        if (isTopLevel(info))
            return code;
        if (!info || (info->type != CT_IND_STATIC && info->type != CT_WHITEHOLE))
            return 0;
    }
    return 0;
}

static void findInFiles(Target *target, Memory *memory, Addr address, Found *found)
{
    Place *place = &found->place;
    Names *names = target->names;
    const MappedFile *file = mappedFileAt(target, memory, address);
    const Mapping *mapping = memoryMappingAt(memory, address);
    if (file && mapping && !mapping->executable) {
        const Symbol *symbol = symbolAt(&file->symbols, address);
        place->name = symbol ? nameOfSymbol(&names->pool, symbol) : NULL;
        address = codeOfClosure(target, memory, address);
        file = address ? mappedFileAt(target, memory, address) : NULL;
    }
    if (file)
        addFromCode(target, memory, file, address, found);
}

/* stgrun's info tables and static closures lie side by side, and bytes before either may look like
 * a table. So an info pointer that has been met in the heap is not tried as a closure. */
static Addr inlineCodeOf(Target *target, Memory *memory, Addr address)
{
    for (size_t i = 0; i < target->infos.byId.count; i++)
        if (target->infos.byId.items[i]->address == address)
            return address;
    Addr code = codeOfClosure(target, memory, address);
    return code ? code : codeInfoAt(&target->infos, target->layout, memory, address) ? address : 0;
}

static void addSourceLine(Place *place, const SourceFile *source, unsigned long line, Pool *pool)
{
    place->source = sourceFileLine(source, line, pool);
    place->file = source ? source->file : NULL;
}

void placeAtLine(Names *names, const char *path, unsigned line, Place *place)
{
    Pool *pool = &names->pool;
    char folder[PATH_MAX];
    SourceQuery query = {path, getcwd(folder, sizeof folder), "", .built = names->compiled};
    place->location = poolFormat(pool, "%s:%u", basename(path), line);
    addSourceLine(place, sourceFileFind(&names->sources, pool, &query), line, pool);
}

static void findInline(Target *target, Memory *memory, Addr address, Place *place)
{
    Pool *pool = &target->names->pool;
    InlineName from;
    char text[PATH_MAX];
    Addr code = inlineCodeOf(target, memory, address);
    if (!code || !memoryRead(memory, code, &from, sizeof from))
        return;
    if (memoryString(memory, from.name, text, MAX_NAME_BYTES) && text[0])
        place->name = poolString(pool, text);
    if (from.line && memoryString(memory, from.file, text, sizeof text) && text[0])
        placeAtLine(target->names, text, from.line, place);
}

bool keepPlace(Names *names, Addr key, const Place *place)
{
    const Place *copy = poolCopy(&names->pool, place, 1, sizeof *place);
    if (!names->pool.failed && !(VECTOR_PUSH(names->places, copy) &&
                                 tablePut(&names->placeNumbers, key, names->places.count - 1)))
        names->pool.failed = true;
    return !names->pool.failed;
}

/* Gives the line, or 0 if the origin does not parse. */
static unsigned long readOrigin(const Names *names, const Place *origin, SourceQuery *query)
{
    *query = (SourceQuery){.path = origin->name, .folder = origin->location};
    unsigned long line;
    int restAt;
    if (!origin->name || !origin->type ||
        sscanf(origin->type, "%lu %ld %ld %n", &line, &query->built.tv_sec, &query->built.tv_nsec,
               &restAt) != 3)
        return 0;
    char *rest = (char *)origin->type + restAt;
    if (*rest == '#')
        query->spans = knownSpans(names, strtoull(rest + 1, &rest, 16));
    query->program = rest + (*rest == ' ');
    return line;
}

static void readSource(Names *names, const Place *origin, Place *place)
{
    SourceQuery query;
    unsigned long line = readOrigin(names, origin, &query);
    if (line)
        addSourceLine(place, sourceFileFind(&names->sources, &names->pool, &query), line,
                      &names->pool);
}

void visitSavedSources(Names *names, const char *module, VisitSavedSource *visit, void *context)
{
    const char *dot = strrchr(module, '.'), *stem = dot ? dot + 1 : module;
    bool isMain = strcmp(module, "Main") == 0;
    for (size_t i = 0; i < names->savedOrigins.count; i++) {
        SourceQuery query;
        if (!readOrigin(names, names->savedOrigins.items[i], &query))
            continue;
        const char *file = basename(query.path);
        bool mayBeIt =
            isMain ? !query.spans.unit
                   : strcspn(file, ".") == strlen(stem) && !memcmp(file, stem, strlen(stem));
        const SourceFile *source =
            mayBeIt ? sourceFileFind(&names->sources, &names->pool, &query) : NULL;
        if (source && source->text)
            visit(context, source);
    }
}

/* One origin is listed for each file of each module: all of its `type` but the line is the same. */
static bool listSavedOrigin(Names *names, const Place *origin)
{
    if (!origin->name || !origin->type)
        return true;
    const char *rest = strchrnul(origin->type, ' ');
    uint64_t key = hashText(hashText(0, origin->name, strlen(origin->name)), rest, strlen(rest));
    return tableFind(&names->savedFiles, key) ||
           (tablePut(&names->savedFiles, key, 0) && VECTOR_PUSH(names->savedOrigins, origin));
}

/* The source is read last, so that a place from a saved core gets it too. */
static bool addSource(Names *names, Addr address, Place *place)
{
    const Place *origin = knownPlace(names, originKey(address));
    Addr key = originKey(address) | UNSAVED_KEY_BIT;
    const Place *known = origin ? knownPlace(names, key) : NULL;
    if (known)
        *place = *known;
    else if (origin)
        readSource(names, origin, place);
    return !origin || known || keepPlace(names, key, place);
}

static bool keepFound(Names *names, Addr address, const Found *found, Place *place)
{
    *place = found->place;
    return keepPlace(names, address, place) &&
           (!found->origin.name || keepPlace(names, originKey(address), &found->origin)) &&
           addSource(names, address, place);
}

bool placeOf(Target *target, Memory *memory, Addr address, Place *place)
{
    Names *names = target->names;
    *place = (Place){0};
    if (!names || !address || address >= UNSAVED_KEY_BIT)
        return true;
    const Place *known = knownPlace(names, address);
    if (known) {
        *place = *known;
        return addSource(names, address, place);
    }
    Found found = {0};
    if (target->layout->namesAtInfoPointer)
        findInline(target, memory, address, &found.place);
    else
        findInFiles(target, memory, address, &found);
    return !memoryExhausted(memory) && !target->infos.pool.failed &&
           keepFound(names, address, &found, place);
}

const Place *placeRecalled(const Target *target, Addr key)
{
    return target->names ? knownPlace(target->names, key) : NULL;
}

void namesVisitFacts(const Names *names, VisitFact *visit, void *context)
{
    for (size_t i = 0; names && i < names->placeNumbers.size; i++) {
        const TableSlot *slot = &names->placeNumbers.slots[i];
        if (slot->used && slot->key & FIRST_OTHER_KEY && !(slot->key & UNSAVED_KEY_BIT) &&
            names->places.items[slot->value]->name)
            visit(context, slot->key, names->places.items[slot->value]);
    }
}

/* A span is "Main.hs:11:50-56" or "Main.hs:(11,50)-(12,3)", or words such as "<entire-module>". */
bool placeOfCostCentre(Target *target, Memory *memory, const CostCentre *centre, Place *place)
{
    Names *names = target->names;
    Addr record = centre->stack.centre;
    const Place *known = names ? knownPlace(names, record) : NULL;
    Found found = {.place = known ? *known : (Place){0}};
    *place = found.place;
    if (known || !names)
        return !names || addSource(names, record, place);
    found.place.name = centre->stack.parent
                           ? poolFormat(&names->pool, "%s.%s", centre->module, centre->label)
                           : "MAIN";
    const char *colon = strchr(basename(centre->span), ':');
    unsigned long line = colon ? strtoul(colon + 1 + (colon[1] == '('), NULL, 10) : 0;
    if (line > 0)
        addPosition(names, memory, mappedFileAt(target, memory, record), record,
                    poolFormat(&names->pool, "%.*s", (int)(colon - centre->span), centre->span),
                    line, &found);
    return !memoryExhausted(memory) && keepFound(names, record, &found, place);
}

bool placeRemember(Target *target, Addr key, const Place *place)
{
    Names *names = target->names;
    if (!names || !key || knownPlace(names, key))
        return true;
    Pool *pool = &names->pool;
    Place copy = *place;
    const char **strings[] = {&copy.name, &copy.location, &copy.type, &copy.source, &copy.file};
    for (size_t i = 0; i < COUNT_OF(strings); i++)
        *strings[i] = poolString(pool, *strings[i]);
    bool isOrigin = key == originKey(key) && !(key & UNSAVED_KEY_BIT);
    return keepPlace(names, key, &copy) &&
           (!isOrigin || listSavedOrigin(names, knownPlace(names, key)));
}

Names *namesOpen(Target *target, Memory *memory, Error *error)
{
    Names *names = calloc(1, sizeof *names);
    if (names)
        names->sources.root = -1;
    if (names && !(target->layout && target->layout->namesAtInfoPointer))
        mappedFilesUpdate(names, memory);
    if (names && !names->pool.failed)
        return names;
    namesClose(names);
    failNoMemory(error);
    return NULL;
}

void namesUseSourceFolder(Names *names, const char *folder)
{
    if (names)
        names->sources.folder = folder;
}

void namesUseRootOf(Names *names, int pid)
{
    if (names)
        sourceFilesUseRootOf(&names->sources, pid);
}

const char *namesNote(const Names *names, size_t index)
{
    return names && index < names->sources.notes.count ? names->sources.notes.items[index] : NULL;
}

void namesSetCompiledNow(Names *names)
{
    if (names)
        clock_gettime(CLOCK_REALTIME, &names->compiled);
}

void namesClose(Names *names)
{
    if (!names)
        return;
    mappedFilesClose(names);
    sourceFilesFree(&names->sources);
    tableFree(&names->placeNumbers);
    free(names->places.items);
    tableFree(&names->savedFiles);
    free(names->savedOrigins.items);
    poolFree(&names->pool);
    free(names);
}
