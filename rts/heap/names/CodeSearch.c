/* Note [The line of a call]
 *
 * A frame's own line is that of the code after the call, which after inlining may be in another
 * function. So the instruction that pushes the frame is found, and its line is tried first. The
 * info-table map has no instructions, so there the nearest entry before it stands in.
 *
 * Either way, GHC gives one line to a whole block of code, which may be several statements. If the
 * source is at hand and the line does not name the operation, the nearest line that does is taken
 * instead, looking forward first and staying in one top-level declaration. If there is none, it is
 * in a function that is called there: GHC drops the lines of code that it inlines from another
 * module, and a tail call leaves no frame. So that function's definition is searched.
 */
#include "heap/names/CodeSearch.h"

#include "heap/names/MappedFiles.h"
#include "heap/names/SourceSearch.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_CODE_BYTES = 2048,
    INFO_TABLE_BYTES = 16,
    LAST_ENTRY_BYTES = 256,
    ENTRIES_TRIED = 4,
    CALLS_TRIED = 2
};

Addr addressOfFunction(Target *target, Memory *memory, const char *name)
{
    Addr found = 0;
    for (const MappedFile *file = target->names ? target->names->files : NULL; file;
         file = file->next) {
        const MappedFile *parsed = mappedFileAt(target, memory, file->start);
        for (size_t i = 0; parsed && i < parsed->symbols.count; i++)
            if (strcmp(parsed->symbols.items[i].name, name) == 0)
                found = parsed->symbols.items[i].address;
    }
    return found;
}

/* The nearest instruction that names a return address, or else the address itself. A call as a rule
 * comes before it and its info table. */
static Addr callOf(Target *target, Memory *memory, Addr code)
{
    const Info *info = infoAt(&target->infos, target->layout, memory, code);
    if (!info || !(info->traits & IS_FRAME))
        return code;
    for (int step = -1; step <= 1; step += 2) {
        for (int away = step < 0 ? INFO_TABLE_BYTES + OPERAND_BYTES : 0; away < MAX_CODE_BYTES;
             away++) {
            Addr at = code + (Addr)(step * away);
            const uint8_t *bytes = memoryView(memory, at, OPERAND_BYTES);
            if (bytes && operandNames(bytes, at, code))
                return at;
        }
    }
    return code;
}

/* Lists the map's nearest entries that have a line, backwards from some code. What follows the last
 * entry of a module may be a library with no map. */
static void listEntriesBefore(const MappedFile *file, Memory *memory, Addr code,
                              Addr list[ENTRIES_TRIED])
{
    const InfoMapEntry *entries = file->infoMap.entries.items;
    size_t at = 0, listed = 0, count = file->infoMap.entries.count;
    while (at < count && entries[at].info <= code)
        at++;
    if (at == 0 || ((at == count || entries[at].info - code > MAX_CODE_BYTES) &&
                    code - entries[at - 1].info > LAST_ENTRY_BYTES))
        return;
    Provenance from;
    while (at-- > 0 && code - entries[at].info <= MAX_CODE_BYTES && listed < ENTRIES_TRIED)
        if (infoMapFind(&file->infoMap, memory, entries[at].info, &from) && from.line)
            list[listed++] = entries[at].info;
}

typedef struct LineSearch {
    Names *names;
    const MappedFile *file;
    Memory *memory;
    const char *const *words;
    unsigned long (*findLine)(const SourceFile *, unsigned long from, const char *const *words);
    Place *place;
    const char *call;   /* a line that may call an inlined function */
    const char *module; /* in which its definition is being looked for, or NULL for its own */
    bool found;
} LineSearch;

static void moveTo(LineSearch *search, const SourceFile *source, const char *path,
                   unsigned long line)
{
    Pool *pool = &search->names->pool;
    search->place->source = sourceFileLine(source, line, pool);
    search->place->file = source->file;
    search->place->location = poolFormat(pool, "%s:%lu", basename(path), line);
    search->found = true;
}

static void seekDefinition(void *context, Addr code, const char *path)
{
    LineSearch *search = context;
    char name[MAX_NAME_BYTES];
    const SourceFile *source =
        search->found ? NULL
                      : mappedFileSource(search->names, search->file, search->memory, code, path);
    unsigned long line =
        source ? lineOfCallee(source, search->call, search->words, name, sizeof name) : 0;
    if (!line)
        return;
    Pool *pool = &search->names->pool;
    const char *caller = search->place->name, *dot = caller ? strrchr(caller, '.') : NULL;
    *search->place =
        (Place){.name = search->module ? poolFormat(pool, "%s.%s", search->module, name)
                        : dot ? poolFormat(pool, "%.*s.%s", (int)(dot - caller), caller, name)
                              : poolString(pool, name)};
    moveTo(search, source, path, line);
}

static void seekInModule(void *context, const char *module)
{
    LineSearch *search = context;
    search->module = module;
    sourceLinesOfModule(&search->file->lines, module, seekDefinition, search);
    infoMapFilesOfModule(&search->file->infoMap, search->memory, module, seekDefinition, search);
}

/* Moves the place of some code to a line that has one of the words: one nearby, or else with
 * `entersCalls` one in a function that the lines there call. */
static bool moveToWords(LineSearch *search, Addr code, bool entersCalls)
{
    const MappedFile *file = search->file;
    Provenance from;
    SourceLine row = sourceLineAt(&file->lines, code);
    bool isMapped = infoMapFind(&file->infoMap, search->memory, code, &from) && from.line;
    const char *path = isMapped ? from.path : row.path;
    unsigned long line = isMapped ? from.line : (unsigned long)row.line;
    const SourceFile *source =
        path ? mappedFileSource(search->names, file, search->memory, code, path) : NULL;
    unsigned long near = source ? search->findLine(source, line, search->words) : 0;
    if (near)
        moveTo(search, source, path, near);
    Pool scratch = {0};
    for (unsigned long at = line;
         source && entersCalls && !search->found && at < line + CALLS_TRIED; at++) {
        search->call = sourceFileLine(source, at, &scratch) ?: "";
        if (at > line && !isblank((unsigned char)search->call[0]))
            break; /* another declaration */
        search->module = NULL;
        seekDefinition(search, code, path);
        visitImports(source, seekInModule, search);
    }
    poolFree(&scratch);
    return search->found;
}

static MappedFile *fileWithLines(Target *target, Memory *memory, Addr code)
{
    return target->names && !target->layout->namesAtInfoPointer ? mappedFileAt(target, memory, code)
                                                                : NULL;
}

Place placeOfHandler(Target *target, Memory *memory, Addr code)
{
    static const char *const WORDS[] = {"catch",   "handle ", "handleJust",  "try ",
                                        "bracket", "finally", "onException", NULL};
    const Place *known = placeRecalled(target, searchKey(code));
    if (known)
        return *known;
    Place place;
    placeOf(target, memory, code, &place);
    const MappedFile *file = place.location ? fileWithLines(target, memory, code) : NULL;
    if (file) {
        LineSearch search = {target->names, file, memory, WORDS, lineNaming, .place = &place};
        moveToWords(&search, code, false);
        placeRemember(target, searchKey(code), &place);
    }
    return place;
}

Place placeOfEnclosing(Target *target, Memory *memory, Addr code, const char *const *words)
{
    Place place;
    placeOf(target, memory, code, &place);
    const MappedFile *file = place.location ? fileWithLines(target, memory, code) : NULL;
    LineSearch search = {target->names, file, memory, words, lineEnclosing, .place = &place};
    return file && moveToWords(&search, code, false) ? place : (Place){0};
}

Place placeOfCall(Target *target, Memory *memory, Addr code, const char *const *words)
{
    Place best = {0}, place;
    placeOf(target, memory, code, &best);
    const MappedFile *file = fileWithLines(target, memory, code);
    if (!file || (!best.location && file->infoMap.entries.count == 0))
        return best;
    Addr call = callOf(target, memory, code), candidates[2 + ENTRIES_TRIED] = {call, code};
    listEntriesBefore(file, memory, call, candidates + 2);
    LineSearch search = {target->names, file, memory, words, lineNaming, .place = &place};
    for (int entersCalls = 0; words && entersCalls <= 1; entersCalls++)
        for (size_t i = 0; i < COUNT_OF(candidates); i++)
            if (placeOf(target, memory, candidates[i], &place) && place.location &&
                moveToWords(&search, candidates[i], entersCalls))
                return place;
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (placeOf(target, memory, candidates[i], &place) && place.location)
            return place;
    return best;
}

static Place onlyBuilder(Target *target, Memory *memory, MappedFile *file, const Info *constructor)
{
    uint64_t key = constructorKey(symbolAt(&file->symbols, constructor->address));
    Place only = {0}, place;
    if (!buildersLoad(&file->builders, file->module, &file->symbols, &file->lines))
        target->names->pool.failed = true;
    for (size_t i = 0; i < file->builders.all.count; i++) {
        const Builder *builder = &file->builders.all.items[i];
        if (builder->constructor != key)
            continue;
        placeOf(target, memory, builder->instruction, &place);
        if (!place.location || (only.location && strcmp(only.location, place.location) != 0))
            return (Place){0};
        only = place;
    }
    return only;
}

Place placeOfBuilder(Target *target, Memory *memory, const Info *constructor)
{
    const Place *known = placeRecalled(target, searchKey(constructor->address));
    if (known)
        return *known;
    MappedFile *file = fileWithLines(target, memory, constructor->address);
    Place place = {0};
    if (file && sourceFolderAt(&file->lines, constructor->address))
        place = onlyBuilder(target, memory, file, constructor);
    placeRemember(target, searchKey(constructor->address), &place);
    return place;
}
