#include "heap/names/FieldNames.h"

#include "heap/names/MappedFiles.h"
#include "heap/names/RecordLayout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The search for one constructor's declaration. */
typedef struct Search {
    Names *names;
    Memory *memory;
    char unit[MAX_NAME_BYTES], module[MAX_NAME_BYTES];
    const char *constructor;
    const MappedFile *file;   /* the one being searched */
    const SourceFile *tried;  /* the last source that was read */
    const SourceFile *source; /* where `record` is from */
    const MappedFile *home;   /* the file that has the module's code, if it is at hand */
    bool isOfUnit;            /* `source` is known to be of the constructor's package */
    bool ambiguous;           /* two packages have such a module, with such a record */
    Record record, scratch;
    FieldOwners owners;
} Search;

static void tryText(void *context, const SourceFile *source)
{
    Search *search = context;
    if (!source || source == search->tried || source == search->source)
        return;
    search->tried = source;
    if (!recordFind(source->text, search->module, search->constructor, &search->scratch))
        return;
    bool isOfUnit = strcmp(source->unit ?: "main", search->unit) == 0;
    if (!isOfUnit && (source->unit || search->isOfUnit))
        return;
    search->ambiguous =
        isOfUnit == search->isOfUnit &&
        (search->ambiguous || (search->source && strcmp(search->source->text, source->text) != 0));
    search->isOfUnit = isOfUnit;
    search->source = source;
    search->home = search->file;
    search->record = search->scratch;
}

static void trySource(void *context, Addr code, const char *path)
{
    Search *search = context;
    tryText(search, mappedFileSource(search->names, search->file, search->memory, code, path));
}

/* A distinct constructor table lies with the code that uses it, which may be in another library
 * than its declaration. So every file that has been parsed is searched. */
static bool findDeclaration(Search *search, Heap *heap, const Info *constructor)
{
    const char *whole = constructor->censusName, *colon = strchr(whole, ':');
    const char *name = constructor->name;
    size_t length = strlen(whole), nameLength = strlen(name);
    if (!colon || length < nameLength + 2 || strcmp(whole + length - nameLength, name) != 0 ||
        whole + length - nameLength - 1 <= colon)
        return false;
    snprintf(search->module, sizeof search->module, "%.*s",
             (int)(whole + length - nameLength - 1 - (colon + 1)), colon + 1);
    snprintf(search->unit, sizeof search->unit, "%.*s", (int)(colon - whole), whole);
    search->constructor = name;
    for (const MappedFile *file = search->names->files; file; file = file->next) {
        if (!file->loaded)
            continue;
        search->file = file;
        sourceLinesOfModule(&file->lines, search->module, trySource, search);
        if (search->home != file)
            infoMapFilesOfModule(&file->infoMap, heap->memory, search->module, trySource, search);
    }
    search->file = NULL;
    visitSavedSources(search->names, search->module, tryText, search);
    return search->source && !search->ambiguous;
}

/* Before 9.8 only the declaration tells a selector from any other function. Its code then decides
 * among the fields that the layout allows. */
static void applySelectors(Search *search, Heap *heap, const Info *constructor, int *chosen)
{
    const Symbols *symbols = &search->home->symbols;
    for (size_t i = 0; i < symbols->count; i++) {
        HaskellName name;
        if (!haskellNameOf(symbols->items[i].name, &name) ||
            strcmp(name.module, search->module) != 0)
            continue;
        for (size_t field = 0; field < search->record.count; field++) {
            if (!tokenIs(search->record.fields[field].name, name.name))
                continue;
            long pointer = pointerOfSelector(heap->memory, &symbols->items[i], constructor);
            if (pointer >= 0 && search->owners.canHold[pointer][field])
                chosen[pointer] = (int)field;
        }
    }
}

static void keepParts(const Search *search, Heap *heap, const Info *constructor, const int *owners)
{
    enum { MAX_LINE_BYTES = MAX_NAME_BYTES + 32 };
    FieldPart parts[MAX_FIELD_PARTS];
    ClosureShape shape = {owners, constructor->pointers,
                          constructor->words - constructor->firstPointer - constructor->pointers,
                          heap->target->layout->since >= NARROW_INTEGERS_SINCE};
    size_t count = recordParts(&search->record, shape, parts), length = 0;
    char *text = count ? malloc(count * MAX_LINE_BYTES) : NULL;
    search->names->pool.failed |= count && !text;
    for (size_t i = 0; text && i < count; i++) {
        Token name = search->record.fields[parts[i].field].name;
        length += snprintf(text + length, MAX_LINE_BYTES, "%c%u+%u %.*s\n", parts[i].type,
                           parts[i].offset, parts[i].bytes,
                           (int)(name.length < MAX_NAME_BYTES ? name.length : MAX_NAME_BYTES),
                           name.text ?: "");
    }
    if (text)
        placeRemember(heap->target, factKey(FACT_FIELDS, constructor->address),
                      &(Place){.name = text});
    free(text);
}

static void nameFields(Search *search, Heap *heap, const Info *constructor)
{
    enum { NONE = -1, SEVERAL = -2 };
    uint32_t pointers = constructor->pointers;
    int chosen[MAX_RECORD_POINTERS];
    bool undecided = false;
    recordOwners(&search->record, pointers,
                 constructor->words - constructor->firstPointer - pointers, &search->owners);
    for (uint32_t p = 0; p < pointers; p++) {
        chosen[p] = NONE;
        for (size_t field = 0; field < search->record.count; field++)
            if (search->owners.canHold[p][field])
                chosen[p] = chosen[p] == NONE ? (int)field : SEVERAL;
        undecided |= chosen[p] == SEVERAL;
    }
    if (undecided && search->home)
        applySelectors(search, heap, constructor, chosen);
    keepParts(search, heap, constructor, chosen);
    for (uint32_t p = 0; p < pointers; p++) {
        if (chosen[p] < 0 || !search->record.fields[chosen[p]].name.length)
            continue;
        char name[MAX_NAME_BYTES];
        Token token = search->record.fields[chosen[p]].name;
        snprintf(name, sizeof name, "%.*s", (int)token.length, token.text);
        placeRemember(heap->target, fieldKey(constructor, p), &(Place){.name = name});
    }
}

static void nameBySelectors(Names *names, Heap *heap, const Info *constructor)
{
    for (MappedFile *file = names->files; file; file = file->next) {
        if (file->loaded)
            selectorsLoad(&file->selectors, &file->symbols, &names->pool);
        for (size_t i = 0; i < file->selectors.count; i++) {
            const Selector *selector = &file->selectors.items[i];
            long pointer = strcmp(selector->constructor, constructor->censusName) == 0
                               ? pointerOfSelector(heap->memory, selector->symbol, constructor)
                               : -1;
            if (pointer >= 0)
                placeRemember(heap->target, fieldKey(constructor, pointer),
                              &(Place){.name = selector->field});
        }
    }
}

static const char *factOf(Heap *heap, const Info *constructor, Addr key)
{
    Names *names = heap->target->names;
    if (!names || !(constructor->traits & IS_CONSTRUCTOR) ||
        constructor->pointers > MAX_RECORD_POINTERS)
        return NULL;
    /* The key after the last pointer's says that the constructor has been looked for. */
    Addr searched = fieldKey(constructor, constructor->pointers);
    if (!knownPlace(names, key) && !knownPlace(names, searched)) {
        mappedFileAt(heap->target, heap->memory, constructor->address);
        nameBySelectors(names, heap, constructor);
        Search *search = calloc(1, sizeof *search);
        names->pool.failed |= !search;
        if (search) {
            search->names = names;
            search->memory = heap->memory;
            if (findDeclaration(search, heap, constructor))
                nameFields(search, heap, constructor);
        }
        free(search);
        placeRemember(heap->target, searched, &(Place){0});
    }
    const Place *known = knownPlace(names, key);
    return known ? known->name : NULL;
}

const char *fieldName(Heap *heap, const Info *constructor, uint32_t pointerIndex)
{
    return pointerIndex < constructor->pointers
               ? factOf(heap, constructor, fieldKey(constructor, pointerIndex))
               : NULL;
}

const char *declaredFields(Heap *heap, const Info *constructor)
{
    return constructor->words
               ? factOf(heap, constructor, factKey(FACT_FIELDS, constructor->address))
               : NULL;
}
