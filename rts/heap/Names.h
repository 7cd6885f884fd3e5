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

/* For an info pointer, a return address, or the address of a static closure. Results are cached.
 * False only if memory ran out. */
bool placeOf(Target *target, Memory *memory, Addr address, Place *place);
