/* The executable and the shared libraries of a target. Files are opened early, so that names
 * outlast the process, and parsed late, each on its first use. Only for the code in this folder. */
#pragma once

#include "base/Table.h"
#include "heap/names/Builders.h"
#include "heap/names/InfoMap.h"
#include "heap/names/Literals.h"
#include "heap/names/Names.h"
#include "heap/names/Selectors.h"
#include "heap/names/SourceFiles.h"
#include "heap/names/SourceLines.h"
#include "heap/names/Symbols.h"

/* Mapped at [start, end). */
typedef struct MappedFile {
    struct MappedFile *next;
    const char *name;
    Addr start, end;
    struct timespec built;
    int descriptor; /* -1 if it could not be opened, or once `module` has it */
    Dwfl *dwfl;
    Dwfl_Module *module;
    bool loaded;
    Symbols symbols;
    Selectors selectors;
    SourceLines lines;
    Builders builders;
    InfoMap infoMap;
    Literals literals;
} MappedFile;

typedef struct Names {
    MappedFile *files; /* newest first, so the executable is last */
    SourceFiles sources;
    struct timespec compiled; /* see namesSetCompiledNow */
    Table placeNumbers;       /* by address, or by one of the keys in Names.h */
    VECTOR(const Place *) places;
    VECTOR(const Place *) savedOrigins; /* of a saved core: one for each source file */
    Table savedFiles;
    Pool pool; /* pool.failed: memory ran out */
} Names;

/* Opens the files that are not known yet. */
void mappedFilesUpdate(Names *names, const Memory *memory);
/* The file that holds an address, parsed; NULL if there is none or memory ran out. */
MappedFile *mappedFileAt(Target *target, Memory *memory, Addr address);
void mappedFilesClose(Names *names);

/* The source file that some code names, if its text is at hand; else NULL. */
const SourceFile *mappedFileSource(Names *names, const MappedFile *file, Memory *memory, Addr code,
                                   const char *path);
/* Keeps what the module of some code says of a source file, and gives a number for knownSpans. */
uint64_t mappedFileSpans(Names *names, const MappedFile *file, Memory *memory, Addr code,
                         const char *path);
SourceSpans knownSpans(const Names *names, uint64_t number);

/* A saved core has no mapped file to ask. This visits those of the sources that it names which may
 * be that module's, and are at hand. */
typedef void VisitSavedSource(void *context, const SourceFile *source);
void visitSavedSources(Names *names, const char *module, VisitSavedSource *visit, void *context);

/* As placeRemember, for strings that are in the pool already. */
bool keepPlace(Names *names, Addr key, const Place *place);
/* What placeRemember was given for a key, or NULL. */
static inline const Place *knownPlace(const Names *names, Addr key)
{
    const uint32_t *number = tableFind(&names->placeNumbers, key);
    return number ? names->places.items[*number] : NULL;
}
