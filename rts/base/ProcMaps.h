/* The parser of /proc/PID/maps. */
#pragma once

#include "base/Memory.h"
#include "base/Pool.h"

#include <stdio.h>

typedef struct MapsEntry {
    Mapping mapping;        /* its `file` is NULL */
    uint64_t device, inode; /* inode 0: anonymous */
    bool shared;
} MapsEntry;

/* Zeroed, it is empty. Free it with free(entries.items). */
typedef VECTOR(MapsEntry) MapsEntries;

/* Adds the entries of an open maps file, with their names in the pool. They are ascending and
 * disjoint, even if the process changes its mappings meanwhile. False if memory ran out. */
bool procMapsRead(FILE *maps, Pool *pool, MapsEntries *entries);
