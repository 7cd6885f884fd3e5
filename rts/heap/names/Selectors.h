/* The functions that GHC makes to read a record's fields. The linker drops the unused ones. */
#pragma once

#include "heap/Info.h"
#include "heap/names/Symbols.h"

/* A selector whose symbol names its constructor too. From GHC 9.8 all do, as in
 * $fld:Store:stByUser; before, only those of DuplicateRecordFields, as in $sel:stByUser:Store. */
typedef struct Selector {
    const char *constructor; /* as Info.censusName spells it */
    const char *field;
    const Symbol *symbol;
} Selector;

/* Zeroed, it is not loaded. */
typedef struct Selectors {
    const Selector *items;
    size_t count;
    bool loaded;
} Selectors;

/* Does nothing the second time. The result is in the pool. */
void selectorsLoad(Selectors *selectors, const Symbols *symbols, Pool *pool);

/* Which pointer of that constructor a selector's code reads; -1 if it reads none, or is not the
 * plain selector of a type with one constructor. */
long pointerOfSelector(Memory *memory, const Symbol *selector, const Info *constructor);
