/* Source positions of Haskell code, from the DWARF that GHC's -g1 leaves in one ELF file. */
#pragma once

#include "base/Memory.h"
#include "heap/names/SourceSpans.h"

#include <elfutils/libdwfl.h>

/* The code of one function or thunk, with its return points. Addresses are the file's own. */
typedef struct Procedure {
    Addr start, end;
    Dwarf_Off die, unit;
    const char *moduleSymbol;
} Procedure;

/* Zeroed, it is empty; free it with free(lines.procedures.items). */
typedef struct SourceLines {
    Dwarf *dwarf;
    Addr bias;
    VECTOR(Procedure) procedures; /* ascending */
} SourceLines;

/* Each string is NULL if unknown, and lives as long as the module. */
typedef struct SourceLine {
    const char *path; /* as the compiler was given it */
    int line;
    const char *binding;      /* the top-level binding that the code was written in, unqualified */
    const char *moduleSymbol; /* some symbol of the module that the code was compiled in */
    bool inlined;             /* `binding` is from another module than that */
} SourceLine;

/* False only if memory ran out. */
bool sourceLinesLoad(SourceLines *lines, Dwfl_Module *module);
SourceLine sourceLineAt(const SourceLines *lines, Addr address);
/* The folder in which the code at an address was compiled, or NULL. */
const char *sourceFolderAt(const SourceLines *lines, Addr address);

/* A number for the module that the code is in, or 0 if it has no lines. */
uint64_t sourceModuleAt(const SourceLines *lines, Addr address);
/* Adds what that module says of a source file. */
void sourceLinesSpans(const SourceLines *lines, Addr address, const char *path, SpanList *spans);

/* Receives a source file, and the address of some code that comes from it. */
typedef void VisitSource(void *context, Addr code, const char *path);
/* Visits each module of that name, such as "Shop.Session"; or with NULL, all. */
void sourceLinesOfModule(const SourceLines *lines, const char *module, VisitSource *visit,
                         void *context);
