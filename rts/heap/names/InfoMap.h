/* The info-table map that GHC's -finfo-table-map builds into a program. It needs no symbols, so it
 * survives `strip`. A compressed map is skipped. */
#pragma once

#include "base/Memory.h"
#include "heap/names/SourceSpans.h"
#include "heap/names/Symbols.h"

#include <limits.h>

typedef struct InfoMapEntry {
    Addr info;
    Addr strings;
    uint32_t tableName, module, label, type, file, span; /* offsets from `strings` */
    uint32_t unit;                                       /* likewise, plus 1; 0 before 9.10 */
} InfoMapEntry;

/* Zeroed, it is empty; free it with free(map.entries.items). */
typedef struct InfoMap {
    VECTOR(InfoMapEntry) entries; /* ascending */
    bool spanEndsPath;
} InfoMap;

/* An unknown part is "", or line 0. */
typedef struct Provenance {
    char module[MAX_NAME_BYTES], binding[MAX_NAME_BYTES], type[MAX_NAME_BYTES];
    char path[PATH_MAX]; /* as the compiler was given it */
    unsigned long line, column;
} Provenance;

/* Whether that version of GHC, such as "9.0.2", has -finfo-table-map. */
bool infoMapExistsIn(const char *version);

/* Searches the data of the file that is mapped at [start, end). False only if memory ran out. */
bool infoMapLoad(InfoMap *map, const char *version, Memory *memory, Addr start, Addr end);

/* False if the map has no entry for that info pointer. */
bool infoMapFind(const InfoMap *map, Memory *memory, Addr info, Provenance *provenance);

/* A number for the module that has that entry, or 0 if there is none. */
uint64_t infoMapModuleAt(const InfoMap *map, Addr info);
/* Adds what that module says of a source file. */
void infoMapSpans(const InfoMap *map, Memory *memory, const Symbols *symbols, Addr info,
                  const char *path, SpanList *spans);

/* Visits the files that the code of a module comes from, some more than once: its own, and those
 * that were inlined into it. NULL stands for every module. */
void infoMapFilesOfModule(const InfoMap *map, Memory *memory, const char *module,
                          void (*visit)(void *context, Addr code, const char *path), void *context);

/* Whether some module was built with -fdistinct-constructor-tables. */
bool infoMapHasDistinctConstructors(const InfoMap *map, Memory *memory);
