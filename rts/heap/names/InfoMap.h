/* The info-table map that GHC's -finfo-table-map builds into a program. It needs no symbols, so it
 * survives `strip`. The forms of 9.6 and 9.10 are read; others, and compressed maps, are skipped.
 */
#pragma once

#include "base/Memory.h"
#include "base/Pool.h"
#include "heap/names/ZDecode.h"

typedef struct InfoMapEntry {
    Addr info;
    Addr strings;
    uint32_t module, label, type, file, span; /* offsets from `strings` */
} InfoMapEntry;

/* Ascending. Zeroed, it is empty; free it with free(map.items). */
typedef VECTOR(InfoMapEntry) InfoMap;

/* An unknown part is "", or line 0. */
typedef struct Provenance {
    char module[MAX_NAME_BYTES], binding[MAX_NAME_BYTES], type[MAX_NAME_BYTES];
    char file[MAX_NAME_BYTES]; /* its base name */
    unsigned long line;
} Provenance;

/* Searches the data of the file that is mapped at [start, end). False only if memory ran out. */
bool infoMapLoad(InfoMap *map, Memory *memory, Addr start, Addr end);

/* False if the map has no entry for that info pointer. */
bool infoMapFind(const InfoMap *map, Memory *memory, Addr info, Provenance *provenance);
