/* The symbols of one ELF file, by address. */
#pragma once

#include "base/Memory.h"
#include "base/Pool.h"

#include <elfutils/libdwfl.h>

typedef struct Symbol {
    Addr address;
    uint64_t size;
    const char *name; /* lives as long as the module */
} Symbol;

/* Ascending. Zeroed, it is empty; free it with free(symbols.items). */
typedef VECTOR(Symbol) Symbols;

/* False only if memory ran out. */
bool symbolsLoad(Symbols *symbols, Dwfl_Module *module);

/* The symbol that starts at an address or covers it, or NULL. */
const Symbol *symbolAt(const Symbols *symbols, Addr address);

/* The top-level Haskell binding that probably encloses nameless code, or NULL. GHC emits a
 * binding's local functions and thunks just before the binding itself. */
const Symbol *symbolEnclosing(const Symbols *symbols, Addr address);
