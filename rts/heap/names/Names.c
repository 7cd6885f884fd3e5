/* A Place comes from the best source that has an answer. For the name: a symbol that covers the
 * address, the info-table map, DWARF, and last the next symbol, as a guess. For the position: the
 * map, then DWARF. A static closure has the position of its code.
 *
 * Files are opened early and parsed late, each on its first use. Separate debug files are looked
 * for by build id on this machine only, never over the network.
 */
#include "heap/names/Names.h"

#include "heap/Closure.h"
#include "heap/names/InfoMap.h"
#include "heap/names/SourceLines.h"
#include "heap/names/Symbols.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An executable or shared library, mapped at [start, end). */
typedef struct CodeFile {
    struct CodeFile *next;
    const char *name;
    Addr start, end;
    int descriptor; /* -1 if it could not be opened, or once `module` has it */
    Dwfl *dwfl;
    Dwfl_Module *module;
    bool loaded;
    Symbols symbols;
    SourceLines lines;
    InfoMap infoMap;
} CodeFile;

typedef struct KnownPlace {
    Addr address; /* 0: a free slot */
    Place place;
} KnownPlace;

typedef struct Names {
    CodeFile *files;
    KnownPlace *slots; /* open addressing, at most half full */
    size_t slotCount, knownCount;
    Pool pool;
} Names;

/* What stgrun keeps where GHC has code. */
typedef struct InlineName {
    Addr name, file;
    uint32_t line, column;
} InlineName;

static KnownPlace *slotOf(const Names *names, Addr address)
{
    size_t mask = names->slotCount - 1, i = infoHash(address) & mask;
    while (names->slots[i].address && names->slots[i].address != address)
        i = (i + 1) & mask;
    return &names->slots[i];
}

static bool makeRoom(Names *names)
{
    if (2 * (names->knownCount + 1) <= names->slotCount)
        return true;
    Names larger = {.slotCount = names->slotCount ? 2 * names->slotCount : 256};
    if (!(larger.slots = calloc(larger.slotCount, sizeof *larger.slots)))
        return false;
    for (size_t i = 0; i < names->slotCount; i++)
        if (names->slots[i].address)
            *slotOf(&larger, names->slots[i].address) = names->slots[i];
    free(names->slots);
    names->slots = larger.slots;
    names->slotCount = larger.slotCount;
    return true;
}

static bool keep(Names *names, Addr address, const Place *place)
{
    if (names->pool.failed || !makeRoom(names))
        return false;
    *slotOf(names, address) = (KnownPlace){address, *place};
    names->knownCount++;
    return true;
}

static CodeFile *knownFile(const Names *names, Addr address)
{
    CodeFile *file = names->files;
    while (file && (address < file->start || address >= file->end))
        file = file->next;
    return file;
}

/* Adds the file whose first page is mappings[0], if it holds code. */
static void addFile(Names *names, const Mapping *mappings, size_t count)
{
    bool hasCode = mappings[0].executable;
    Addr end = mappings[0].end;
    for (size_t i = 1; i < count; i++) {
        if (!mappings[i].name[0])
            continue;
        if (strcmp(mappings[i].name, mappings[0].name) != 0 ||
            (mappings[i].offset == 0 && hasCode && !mappings[i].writable))
            break;
        hasCode |= mappings[i].executable;
        end = mappings[i].end;
    }
    CodeFile *file = hasCode ? poolAlloc(&names->pool, 1, sizeof *file) : NULL;
    if (!file)
        return;
    const char *path = mappings[0].file;
    *file = (CodeFile){.next = names->files,
                       .name = poolString(&names->pool, mappings[0].name),
                       .start = mappings[0].start,
                       .end = end,
                       .descriptor = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1};
    names->files = file;
}

/* Newer files come first, so one that took the place of an unloaded library hides it. */
static void addNewFiles(Names *names, const Memory *memory)
{
    size_t count;
    const Mapping *mappings = memoryMappings(memory, &count);
    for (size_t i = 0; i < count; i++) {
        if (mappings[i].offset != 0 || !mappings[i].name[0] || mappings[i].name[0] == '[')
            continue;
        const CodeFile *file = knownFile(names, mappings[i].start);
        /* The kernel appends " (deleted)" to the name of a file that is replaced on disk. */
        if (!file || strncmp(file->name, mappings[i].name, strlen(file->name)) != 0)
            addFile(names, &mappings[i], count - i);
    }
}

static bool loadFile(CodeFile *file, Memory *memory)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    if (file->loaded)
        return true;
    if (file->descriptor >= 0 && !file->dwfl) {
        if (!(file->dwfl = dwfl_begin(&callbacks)))
            return false;
        file->module = dwfl_report_elf(file->dwfl, file->name, file->name, file->descriptor,
                                       file->start, false);
        dwfl_report_end(file->dwfl, NULL, NULL);
        if (file->module)
            file->descriptor = -1;
    }
    if (file->module &&
        !(symbolsLoad(&file->symbols, file->module) && sourceLinesLoad(&file->lines, file->module)))
        return false;
    file->loaded = infoMapLoad(&file->infoMap, memory, file->start, file->end);
    return file->loaded;
}

/* NULL if no file holds the address. Sets `exhausted` if memory ran out. */
static CodeFile *fileAt(Names *names, Memory *memory, Addr address, bool *exhausted)
{
    const Mapping *mapping = memoryMappingAt(memory, address);
    CodeFile *file = knownFile(names, address);
    if (mapping && mapping->name[0] && (!file || strcmp(file->name, mapping->name) != 0)) {
        addNewFiles(names, memory);
        file = knownFile(names, address);
    }
    if (!file || loadFile(file, memory))
        return file;
    *exhausted = true;
    return NULL;
}

static const char *nameOfSymbol(Pool *pool, const Symbol *symbol)
{
    HaskellName name;
    if (haskellNameOf(symbol->name, &name))
        return poolFormat(pool, "%s.%s", name.module, name.name);
    return poolFormat(pool, "%.*s", (int)symbolStemLength(symbol->name), symbol->name);
}

static void addFromMap(Pool *pool, const CodeFile *file, Memory *memory, Addr code, Place *place)
{
    Provenance from;
    if (!infoMapFind(&file->infoMap, memory, code, &from))
        return;
    if (!place->name && from.binding[0])
        place->name = poolFormat(pool, "%s.%s", from.module, from.binding);
    if (from.file[0] && from.line)
        place->location = poolFormat(pool, "%s:%lu", from.file, from.line);
    if (from.type[0])
        place->type = poolString(pool, from.type);
}

static bool isTopLevel(const Info *info)
{
    return info && (info->type == CT_THUNK_STATIC || info->type == CT_FUN_STATIC);
}

/* `module` is the one that the code is known to be in, or NULL. Nothing encloses a top-level
 * binding, so for one of those the next symbol tells only the module. */
static void addGuess(Target *target, Memory *memory, const CodeFile *file, Addr code,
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

static void addFromCode(Target *target, Memory *memory, const CodeFile *file, Addr code,
                        Place *place)
{
    Pool *pool = &target->names->pool;
    const Symbol *symbol = symbolAt(&file->symbols, code);
    if (!place->name && symbol)
        place->name = nameOfSymbol(pool, symbol);
    addFromMap(pool, file, memory, code, place);

    SourceLine source = sourceLineAt(&file->lines, code);
    HaskellName home;
    bool hasHome = source.moduleSymbol && haskellNameOf(source.moduleSymbol, &home);
    if (!place->location && source.file)
        place->location = poolFormat(pool, "%s:%d", source.file, source.line);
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
        const Info *info = infoAt(&target->infos, target->layout, memory, code);
        if (isTopLevel(info))
            return code;
        if (!info || (info->type != CT_IND_STATIC && info->type != CT_WHITEHOLE))
            return 0;
    }
    return 0;
}

static bool findInFiles(Target *target, Memory *memory, Addr address, Place *place)
{
    Names *names = target->names;
    bool exhausted = false;
    const CodeFile *file = fileAt(names, memory, address, &exhausted);
    const Mapping *mapping = memoryMappingAt(memory, address);
    if (file && mapping && !mapping->executable) {
        const Symbol *symbol = symbolAt(&file->symbols, address);
        place->name = symbol ? nameOfSymbol(&names->pool, symbol) : NULL;
        address = codeOfClosure(target, memory, address);
        file = address ? fileAt(names, memory, address, &exhausted) : NULL;
    }
    if (file)
        addFromCode(target, memory, file, address, place);
    return !exhausted;
}

/* stgrun's info tables and static closures lie side by side, and bytes before either may look like
 * a table. So an info pointer that has been met in the heap is not tried as a closure. */
static Addr inlineCodeOf(Target *target, Memory *memory, Addr address)
{
    for (size_t i = 0; i < target->infos.byId.count; i++)
        if (target->infos.byId.items[i]->address == address)
            return address;
    Addr code = codeOfClosure(target, memory, address);
    return code ? code : infoAt(&target->infos, target->layout, memory, address) ? address : 0;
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
        place->location = poolFormat(pool, "%s:%u", basename(text), from.line);
}

bool placeOf(Target *target, Memory *memory, Addr address, Place *place)
{
    Names *names = target->names;
    *place = (Place){0};
    if (!names || !address)
        return true;
    const KnownPlace *known = slotOf(names, address);
    if (known->address) {
        *place = known->place;
        return true;
    }
    if (target->layout->namesAtInfoPointer)
        findInline(target, memory, address, place);
    else if (!findInFiles(target, memory, address, place))
        return false;
    return !memoryExhausted(memory) && !target->infos.pool.failed && keep(names, address, place);
}

bool placeRemember(Target *target, Addr address, const Place *place)
{
    Names *names = target->names;
    if (!names || !address || slotOf(names, address)->address)
        return true;
    Place copy = {poolString(&names->pool, place->name), place->nameIsGuess,
                  poolString(&names->pool, place->location), poolString(&names->pool, place->type)};
    return keep(names, address, &copy);
}

Names *namesOpen(Target *target, Memory *memory, Error *error)
{
    Names *names = calloc(1, sizeof *names);
    if (names && !(target->layout && target->layout->namesAtInfoPointer))
        addNewFiles(names, memory);
    if (names && !names->pool.failed && makeRoom(names))
        return names;
    namesClose(names);
    failNoMemory(error);
    return NULL;
}

void namesClose(Names *names)
{
    if (!names)
        return;
    for (CodeFile *file = names->files; file; file = file->next) {
        if (file->descriptor >= 0)
            close(file->descriptor);
        dwfl_end(file->dwfl);
        free(file->symbols.items);
        free(file->lines.procedures.items);
        free(file->infoMap.items);
    }
    free(names->slots);
    poolFree(&names->pool);
    free(names);
}
