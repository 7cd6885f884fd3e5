/* Names and source positions for code and static closures. */
#pragma once

#include "heap/Target.h"

/* Each string is NULL if unknown, and lives as long as the Target. */
typedef struct Place {
    const char *name;     /* Z-decoded: "Main.squares" */
    bool nameIsGuess;     /* from a nearby symbol */
    const char *location; /* "LazyMVar.hs:11" */
    const char *type;     /* the Haskell type, from the info-table map */
} Place;

/* Opens the mapped files that hold code, so that names outlast the process, but reads none of them
 * yet. A file that cannot be opened gives no names. NULL only if memory ran out. */
struct Names *namesOpen(Target *target, Memory *memory, Error *error);
void namesClose(struct Names *names);

/* Fixes what placeOf answers for an address, unless it has answered already: for a saved core,
 * whose files are elsewhere. The strings are copied. False only if memory ran out. */
bool placeRemember(Target *target, Addr address, const Place *place);

/* For an info pointer, a return address, or the address of a static closure. Results are cached.
 * False only if memory ran out. */
bool placeOf(Target *target, Memory *memory, Addr address, Place *place);
