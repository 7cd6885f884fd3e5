/* How a program was built, as far as that decides what can be named. */
#pragma once

#include "heap/Target.h"

/* Of the executable; its libraries may have been built otherwise. */
typedef struct BuildFacts {
    bool known;                /* false for stgrun, and if the file cannot be read */
    bool hasSymbols;           /* it was not stripped, or its debug file was found */
    bool hasLines;             /* -g1 */
    bool hasInfoMap;           /* -finfo-table-map */
    bool distinctConstructors; /* -fdistinct-constructor-tables */
    bool hasUnreadZstd;   /* its DWARF is compressed in a way that elfutils reads only from 0.189 */
    const char *tool;     /* "cabal", "stack" or "nix", by the folder that it is in; else NULL */
    bool cannotHaveLines; /* GHC writes no DWARF for its processor, whatever the flags */
} BuildFacts;

/* The result is kept under BUILD_FACTS_KEY. If memory runs out, the next placeOf reports it. */
BuildFacts buildFactsOf(Target *target, Memory *memory);
