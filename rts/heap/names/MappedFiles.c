#include "heap/names/MappedFiles.h"

#include "heap/names/DebugLink.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static MappedFile *knownFile(const Names *names, Addr address)
{
    MappedFile *file = names->files;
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
    MappedFile *file = hasCode ? poolAlloc(&names->pool, 1, sizeof *file) : NULL;
    if (!file)
        return;
    const char *path = mappings[0].file;
    *file = (MappedFile){.next = names->files,
                         .name = poolString(&names->pool, mappings[0].name),
                         .start = mappings[0].start,
                         .end = end,
                         .descriptor = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1};
    struct stat status;
    if (file->descriptor >= 0 && fstat(file->descriptor, &status) == 0)
        file->built = status.st_mtim;
    names->files = file;
}

/* Newer files come first, so one that took the place of an unloaded library hides it. */
void mappedFilesUpdate(Names *names, const Memory *memory)
{
    size_t count;
    const Mapping *mappings = memoryMappings(memory, &count);
    for (size_t i = 0; i < count; i++) {
        if (mappings[i].offset != 0 || !mappings[i].name[0] || mappings[i].name[0] == '[')
            continue;
        const MappedFile *file = knownFile(names, mappings[i].start);
        /* The kernel appends " (deleted)" to the name of a file that is replaced on disk. */
        if (!file || strncmp(file->name, mappings[i].name, strlen(file->name)) != 0)
            addFile(names, &mappings[i], count - i);
    }
}

static bool loadFile(Target *target, MappedFile *file, Memory *memory)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = debugLinkFind,
                                             .section_address = dwfl_offline_section_address};
    if (file->loaded)
        return true;
    if (file->descriptor >= 0 && !file->dwfl) {
        if (!(file->dwfl = dwfl_begin(&callbacks)))
            return false;
        file->module = dwfl_report_elf(file->dwfl, file->name, file->name, file->descriptor,
                                       file->start, false);
        dwfl_report_end(file->dwfl, NULL, NULL);
        if (file->module) {
            file->descriptor = -1;
            debugLinkSetRoot(file->module, &target->names->sources.root);
        }
    }
    if (file->module &&
        !(symbolsLoad(&file->symbols, file->module) && sourceLinesLoad(&file->lines, file->module)))
        return false;
    file->loaded = infoMapLoad(&file->infoMap, target->version, memory, file->start, file->end);
    return file->loaded;
}

MappedFile *mappedFileAt(Target *target, Memory *memory, Addr address)
{
    Names *names = target->names;
    const Mapping *mapping = memoryMappingAt(memory, address);
    MappedFile *file = knownFile(names, address);
    if (mapping && mapping->name[0] && (!file || strcmp(file->name, mapping->name) != 0)) {
        mappedFilesUpdate(names, memory);
        file = knownFile(names, address);
    }
    if (!file || loadFile(target, file, memory))
        return file;
    names->pool.failed = true;
    return NULL;
}

void mappedFilesClose(Names *names)
{
    for (MappedFile *file = names->files; file; file = file->next) {
        if (file->descriptor >= 0)
            close(file->descriptor);
        dwfl_end(file->dwfl);
        free(file->symbols.items);
        free(file->lines.procedures.items);
        free(file->builders.all.items);
        free(file->infoMap.entries.items);
    }
}

uint64_t mappedFileSpans(Names *names, const MappedFile *file, Memory *memory, Addr code,
                         const char *path)
{
    uint64_t module = sourceModuleAt(&file->lines, code) ?: infoMapModuleAt(&file->infoMap, code);
    uint64_t number = hashText(hashMix(file->start, module), path, strlen(path));
    if (knownPlace(names, factKey(FACT_SPANS, number)))
        return number;
    SpanList list = {0};
    sourceLinesSpans(&file->lines, code, path, &list);
    if (list.starts.count == 0)
        infoMapSpans(&file->infoMap, memory, &file->symbols, code, path, &list);
    SourceSpans spans = spanListFinish(&list, &names->pool);
    keepPlace(names, factKey(FACT_SPANS, number),
              &(Place){spans.starts, spans.isOwnFile, .location = spans.unit});
    return number;
}

SourceSpans knownSpans(const Names *names, uint64_t number)
{
    const Place *kept = knownPlace(names, factKey(FACT_SPANS, number));
    return kept ? (SourceSpans){kept->name, kept->location, kept->nameIsGuess} : (SourceSpans){0};
}

const SourceFile *mappedFileSource(Names *names, const MappedFile *file, Memory *memory, Addr code,
                                   const char *path)
{
    SourceQuery query = {path, sourceFolderAt(&file->lines, code), file->name, file->built,
                         knownSpans(names, mappedFileSpans(names, file, memory, code, path))};
    const SourceFile *source = sourceFileFind(&names->sources, &names->pool, &query);
    return source && source->text ? source : NULL;
}
