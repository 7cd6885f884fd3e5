/* The instructions that build a program's own constructors: each names the constructor, or a
 * function that wraps it. */
#pragma once

#include "heap/names/SourceLines.h"
#include "heap/names/Symbols.h"

typedef struct Builder {
    uint64_t constructor; /* see constructorKey */
    Addr instruction;
} Builder;

/* Zeroed, it is not loaded; free it with free(builders.all.items). */
typedef struct Builders {
    VECTOR(Builder) all;
    bool loaded;
} Builders;

/* The same for a constructor's info table and for the functions that wrap it. 0 for other symbols,
 * and for NULL. */
uint64_t constructorKey(const Symbol *symbol);

/* Searches the code that has lines, for the constructors that are declared there. Does nothing the
 * second time. False only if memory ran out. */
bool buildersLoad(Builders *builders, const Machine *machine, Dwfl_Module *module,
                  const Symbols *symbols, const SourceLines *lines);
