#include "heap/names/CodeSearch.h"

#include "heap/names/MappedFiles.h"

#include <string.h>

/* Further on, the code may be that of a library with no map. */
enum { MAX_CODE_BYTES = 1024 };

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

Addr mappedCodeBefore(Target *target, Memory *memory, Addr instruction)
{
    const MappedFile *file = target->names ? mappedFileAt(target, memory, instruction) : NULL;
    Addr nearest = 0;
    for (size_t i = 0; file && i < file->infoMap.entries.count &&
                       file->infoMap.entries.items[i].info <= instruction;
         i++)
        nearest = file->infoMap.entries.items[i].info;
    return instruction - nearest <= MAX_CODE_BYTES ? nearest : 0;
}
