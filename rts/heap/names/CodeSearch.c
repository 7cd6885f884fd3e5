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
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CODE_BYTES = 2048,
    INFO_TABLE_BYTES = 16,
    LEAST_REFERENCE_BYTES = 4,
    LAST_ENTRY_BYTES = 256,
    ENTRIES_TRIED = 4,
    MAX_FILES_SEARCHED = 300,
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
    const Machine *machine = memoryMachine(memory);
    for (int step = -1; step <= 1; step += 2) {
        for (int away = step < 0 ? INFO_TABLE_BYTES + LEAST_REFERENCE_BYTES : 0;
             away < MAX_CODE_BYTES; away += (int)machine->referenceStep) {
            Addr at = code + (Addr)(step * away);
            const uint8_t *bytes = memoryView(memory, at, machine->referenceBytes);
            Addr named[2] = {0};
            if (bytes)
                machine->references((Code){bytes, machine->referenceBytes, at}, 0, named);
            if (named[0] == code || named[1] == code)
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

/* Where some code is written. `source` is NULL unless its text is at hand. */
typedef struct Position {
    const SourceFile *source;
    const char *path;
    unsigned long line;
} Position;

typedef struct LineSearch {
    Target *target;
    Memory *memory;
    const MappedFile *file; /* may be NULL */
    Place place;
    const char *const *words;
    const char *call;     /* a line that may call an inlined function */
    const Import *import; /* of the module in which its definition is being looked for */
    Token type;           /* whose instance is being looked for */
    bool found;
} LineSearch;

static MappedFile *fileWithLines(Target *target, Memory *memory, Addr code)
{
    return target->names && !target->layout->namesAtInfoPointer ? mappedFileAt(target, memory, code)
                                                                : NULL;
}

static Position positionIn(const LineSearch *search, Addr code, const char *path,
                           unsigned long line)
{
    Names *names = search->target->names;
    return (Position){path ? mappedFileSource(names, search->file, search->memory, code, path)
                           : NULL,
                      path, line};
}

/* `from` keeps the path. */
static Position positionOf(const LineSearch *search, Addr code, Provenance *from)
{
    if (!search->file)
        return (Position){0};
    if (infoMapFind(&search->file->infoMap, search->memory, code, from) && from->line)
        return positionIn(search, code, from->path, from->line);
    SourceLine row = sourceLineAt(&search->file->lines, code);
    return positionIn(search, code, row.path, (unsigned long)row.line);
}

/* What follows the module in a name such as "Shop.Cache.$wevict.go". */
static const char *afterModule(const char *name)
{
    while (isUpper(*name) && strchr(name, '.'))
        name = strchr(name, '.') + 1;
    return name;
}

/* Without what marks a worker, a specialisation or a method. */
static const char *withoutMarks(const char *binding)
{
    for (const char *method; (method = strstr(binding, "_$c"));)
        binding = method + 1;
    while (binding[0] == '$' && binding[1] && strchr("wsc", binding[1]) && binding[2])
        binding += 2;
    return binding;
}

static Token outermostBinding(const char *name)
{
    const char *binding = withoutMarks(afterModule(name ?: ""));
    return (Token){binding, strcspn(binding, ".")};
}

static void nameAfterSource(LineSearch *search, Position at)
{
    Token binding = bindingAt(at.source->text, at.line), module = moduleOf(at.source->text);
    if (!binding.length)
        return;
    search->place.name = poolFormat(&search->target->names->pool, "%.*s.%.*s", (int)module.length,
                                    module.text, (int)binding.length, binding.text);
    search->place.nameIsGuess = false;
}

/* The optimiser's names, such as main9, are not in the source. */
static void nameForUser(LineSearch *search, Position at)
{
    Place *place = &search->place;
    const char *name = place->name ?: "", *binding = afterModule(name),
               *plain = withoutMarks(binding), *pattern = strstr(plain, ".(...)");
    if (plain != binding || pattern)
        place->name =
            poolFormat(&search->target->names->pool, "%.*s%.*s", (int)(binding - name), name,
                       (int)(pattern ? (size_t)(pattern - plain) : strlen(plain)), plain);
    if (at.source && !isSymbol(*plain) &&
        (place->nameIsGuess || !lineOfBinding(at.source->text, outermostBinding(name))))
        nameAfterSource(search, at);
}

static LineSearch searchFrom(Target *target, Memory *memory, Addr code, Provenance *from,
                             Position *at)
{
    LineSearch search = {target, memory, .file = fileWithLines(target, memory, code)};
    placeOf(target, memory, code, &search.place);
    *at = positionOf(&search, code, from);
    if (search.file)
        nameForUser(&search, *at);
    return search;
}

/* Does nothing for line 0. */
static bool moveTo(LineSearch *search, Position to, unsigned long line)
{
    Pool *pool = &search->target->names->pool;
    if (line != 0 && line != to.line) {
        search->place.source = sourceFileLine(to.source, line, pool);
        search->place.file = to.source->file;
        search->place.location = poolFormat(pool, "%s:%lu", basename(to.path), line);
        search->place.inferred = true;
    }
    search->found |= line != 0;
    return line != 0;
}

static void visitModule(LineSearch *search, Token module, VisitSource *visit)
{
    char name[MAX_NAME_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)module.length, module.text);
    sourceLinesOfModule(&search->file->lines, name, visit, search);
    infoMapFilesOfModule(&search->file->infoMap, search->memory, name, visit, search);
}

static void seekCallee(void *context, Addr code, const char *path)
{
    LineSearch *search = context;
    Position in = positionIn(search, code, search->found ? NULL : path, 0);
    unsigned long line =
        in.source ? lineOfCallee(in.source->text, search->import, search->call, search->words) : 0;
    if (!moveTo(search, in, line))
        return;
    search->place.type = NULL;
    nameAfterSource(search, (Position){in.source, path, line});
}

static void seekCalleeInImport(void *context, const Import *import)
{
    LineSearch *search = context;
    search->import = import;
    visitModule(search, import->module, seekCallee);
}

/* To a line with one of the words in a function that the lines at `from` call. */
static bool moveIntoCallee(LineSearch *search, Addr code, Position from)
{
    Pool scratch = {0};
    const Import itself = {0};
    for (unsigned long at = from.line; !search->found && at < from.line + CALLS_TRIED; at++) {
        search->call = sourceFileLine(from.source, at, &scratch) ?: "";
        if (at > from.line && !isblank((unsigned char)search->call[0]))
            break; /* another declaration */
        search->import = &itself;
        seekCallee(search, code, from.path);
        visitImports(from.source->text, seekCalleeInImport, search);
    }
    poolFree(&scratch);
    return search->found;
}

typedef Place Finder(Target *target, Memory *memory, Addr code, const char *const *words);

/* A search reads a whole source file, so each is made once. */
static Place findOnce(Finder *find, Target *target, Memory *memory, Addr code,
                      const char *const *words)
{
    Addr key = searchKey(hashMix(hashMix(code, (uintptr_t)find), (uintptr_t)words) >> 4);
    const Place *known = placeRecalled(target, key);
    if (known)
        return *known;
    Place place = find(target, memory, code, words);
    if (target->names)
        keepPlace(target->names, key, &place);
    return place;
}

static Place findCode(Target *target, Memory *memory, Addr code, const char *const *words)
{
    (void)words;
    Provenance from;
    Position at;
    return searchFrom(target, memory, code, &from, &at).place;
}

Place placeOfCode(Target *target, Memory *memory, Addr code)
{
    return findOnce(findCode, target, memory, code, NULL);
}

/* Code that was inlined has its own line, but with DWARF the name of the function that it is in. */
static Place findRecursion(Target *target, Memory *memory, Addr code, const char *const *words)
{
    (void)words;
    Provenance from;
    Position at;
    LineSearch search = searchFrom(target, memory, code, &from, &at);
    if (!at.source)
        return (Place){0};
    const char *text = at.source->text;
    unsigned long home = lineOfBinding(text, outermostBinding(search.place.name));
    unsigned long line = lineOfRecursion(text, at.line);
    line = line ?: home ? lineOfRecursion(text, home) : 0;
    if (!line && (line = lineOfCallersRecursion(text, at.line)))
        nameAfterSource(&search, (Position){at.source, at.path, line});
    return moveTo(&search, at, line) ? search.place : (Place){0};
}

Place placeOfRecursion(Target *target, Memory *memory, Addr code)
{
    return findOnce(findRecursion, target, memory, code, NULL);
}

static void seekInstance(void *context, Addr code, const char *path)
{
    LineSearch *search = context;
    Position in = positionIn(search, code, search->found ? NULL : path, 0);
    if (in.source)
        moveTo(search, in, lineOfInstance(in.source->text, "Applicative", search->type));
}

/* GHC calls the code of that instance for T "$fApplicativeT", and adds a number or a method. */
static Place findInstance(Target *target, Memory *memory, Addr code, const char *const *words)
{
    (void)words;
    static const char DICTIONARY[] = "$fApplicative";
    Provenance from;
    Position at;
    LineSearch search = searchFrom(target, memory, code, &from, &at);
    Place seen;
    placeOf(target, memory, code, &seen);
    if (!search.file || !seen.name || seen.nameIsGuess)
        return (Place){0};
    const char *binding = afterModule(seen.name), *type = strstr(binding, DICTIONARY),
               *method = withoutMarks(binding);
    if (!type)
        return strcmp(method, "<*>") == 0 || strcmp(method, "*>") == 0 ? search.place : (Place){0};
    type += strlen(DICTIONARY);
    search.type = (Token){type, strcspn(type, "_0123456789")};
    search.place.name = poolFormat(&target->names->pool, "instance Applicative %.*s",
                                   (int)search.type.length, type);
    search.place.type = NULL;
    if (binding > seen.name)
        visitModule(&search, (Token){seen.name, binding - seen.name - 1}, seekInstance);
    return search.place;
}

Place placeOfInstance(Target *target, Memory *memory, Addr code)
{
    return findOnce(findInstance, target, memory, code, NULL);
}

static Place findEnclosing(Target *target, Memory *memory, Addr code, const char *const *words)
{
    Provenance from;
    Position at;
    LineSearch search = searchFrom(target, memory, code, &from, &at);
    return at.source && moveTo(&search, at, lineEnclosing(at.source->text, at.line, words))
               ? search.place
               : (Place){0};
}

Place placeOfEnclosing(Target *target, Memory *memory, Addr code, const char *const *words)
{
    return findOnce(findEnclosing, target, memory, code, words);
}

static Place findCall(Target *target, Memory *memory, Addr code, const char *const *words)
{
    Provenance from;
    Position at;
    LineSearch own = searchFrom(target, memory, code, &from, &at);
    if (!own.file || (!own.place.location && own.file->infoMap.entries.count == 0))
        return own.place;
    Addr call = callOf(target, memory, code), candidates[2 + ENTRIES_TRIED] = {call, code};
    listEntriesBefore(own.file, memory, call, candidates + 2);
    for (int entersCalls = 0; words && entersCalls <= 1; entersCalls++) {
        for (size_t i = 0; i < COUNT_OF(candidates); i++) {
            LineSearch search = searchFrom(target, memory, candidates[i], &from, &at);
            search.words = words;
            if (at.source &&
                (entersCalls ? moveIntoCallee(&search, candidates[i], at)
                             : moveTo(&search, at, lineNaming(at.source->text, at.line, words))))
                return search.place;
        }
    }
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        Place place = placeOfCode(target, memory, candidates[i]);
        if (place.location)
            return place;
    }
    return own.place;
}

Place placeOfCall(Target *target, Memory *memory, Addr code, const char *const *words)
{
    return findOnce(findCall, target, memory, code, words);
}

static void seekField(void *context, Addr code, const char *path)
{
    LineSearch *search = context;
    Position in = positionIn(search, code, search->found ? NULL : path, 0);
    if (in.source)
        moveTo(search, in, lineOfField(in.source->text, search->place.name));
}

/* A census has "package:Module.Constructor". */
Place placeOfField(Target *target, Memory *memory, const Info *constructor, const char *field)
{
    Addr key = searchKey(hashText(constructor->address, field, strlen(field)) >> 4);
    const Place *known = placeRecalled(target, key);
    const char *module = strchr(constructor->censusName, ':');
    LineSearch search = {target, memory,
                         .file = fileWithLines(target, memory, constructor->address),
                         .place.name = field};
    if (known || !search.file || !module || afterModule(module + 1) == module + 1)
        return known ? *known : (Place){0};
    visitModule(&search, (Token){module + 1, afterModule(module + 1) - module - 2}, seekField);
    Place place = search.found ? search.place : (Place){0};
    keepPlace(target->names, key, &place);
    return place;
}

typedef struct WriteSearch {
    LineSearch lines;
    const WriteClues *clues;
    const char *near;
    size_t files;
    Table searched;
    BestWrite best;
} WriteSearch;

static void countFile(void *context, Addr code, const char *path)
{
    (void)code;
    WriteSearch *search = context;
    uint64_t key = hashText(0, path, strlen(path));
    search->files += !tableFind(&search->searched, key) && tablePut(&search->searched, key, false);
}

static void weighFile(void *context, Addr code, const char *path)
{
    WriteSearch *search = context;
    uint32_t *isSearched = tableFind(&search->searched, hashText(0, path, strlen(path)));
    size_t length = strlen(basename(path));
    bool isNear = strncmp(search->near, basename(path), length) == 0 && search->near[length] == ':';
    if (!isSearched || *isSearched || (search->files > MAX_FILES_SEARCHED && !isNear))
        return;
    Position in = positionIn(&search->lines, code, path, 0);
    *isSearched = in.source != NULL;
    unsigned long near = isNear ? strtoul(search->near + length + 1, NULL, 10) : 0;
    if (!in.source || !weighWrites(in.source->text, search->clues, near, &search->best))
        return;
    search->lines.place = (Place){0};
    moveTo(&search->lines, in, search->best.line);
    nameAfterSource(&search->lines, (Position){in.source, path, search->best.line});
}

Place placeOfLikelyWrite(Target *target, Memory *memory, const WriteClues *clues, const char *near)
{
    const char *names[] = {clues->fields[0], clues->fields[1], clues->element, near};
    uint64_t hash = hashMix((uintptr_t)clues->words, (uintptr_t)clues->adds + clues->isArgument);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        hash = hashText(hashMix(hash, i), names[i] ?: "", strlen(names[i] ?: ""));
    const Place *known = placeRecalled(target, searchKey(hash >> 4));
    const MappedFile *program = target->names ? target->names->files : NULL;
    while (program && program->next)
        program = program->next;
    program = program && !known ? fileWithLines(target, memory, program->start) : NULL;
    if (!program)
        return known ? *known : (Place){0};
    WriteSearch search = {{target, memory, .file = program}, clues, .near = near ?: ""};
    VisitSource *const passes[] = {countFile, weighFile};
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        sourceLinesOfModule(&program->lines, NULL, passes[i], &search);
        infoMapFilesOfModule(&program->infoMap, memory, NULL, passes[i], &search);
    }
    tableFree(&search.searched);
    Place place = isConvincing(&search.best) ? search.lines.place : (Place){0};
    keepPlace(target->names, searchKey(hash >> 4), &place);
    return place;
}

static Place onlyBuilder(Target *target, Memory *memory, MappedFile *file, const Info *constructor)
{
    uint64_t key = constructorKey(symbolAt(&file->symbols, constructor->address));
    Place only = {0};
    if (!buildersLoad(&file->builders, memoryMachine(memory), file->module, &file->symbols,
                      &file->lines))
        target->names->pool.failed = true;
    for (size_t i = 0; i < file->builders.all.count; i++) {
        const Builder *builder = &file->builders.all.items[i];
        if (builder->constructor != key)
            continue;
        Place place = placeOfCode(target, memory, builder->instruction);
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
