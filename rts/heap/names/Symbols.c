/* libdwfl's own look-up by address reads the whole table each time; a heap asks thousands. */
#include "heap/names/Symbols.h"

#include "heap/names/ZDecode.h"

#include <string.h>

/* A longer run of nameless code is many bindings that are not exported, not one. */
enum { MAX_GUESS_DISTANCE = 16384 };

/* The compiler's own labels, such as s2Q8_info, say nothing and would hide the enclosing name. */
static bool isUseful(const char *name, const GElf_Sym *symbol)
{
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (!name || !*name || symbol->st_shndx == SHN_UNDEF || type > STT_FUNC)
        return false;
    if (!name[symbolStemLength(name)])
        return type != STT_NOTYPE && symbol->st_size > 0;
    HaskellName haskell;
    return GELF_ST_BIND(symbol->st_info) != STB_LOCAL || strncmp(name, "stg_", 4) == 0 ||
           haskellNameOf(name, &haskell);
}

static int compareSymbols(const void *left, const void *right)
{
    const Symbol *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : strcmp(b->name, a->name);
}

bool symbolsLoad(Symbols *symbols, Dwfl_Module *module)
{
    symbols->count = 0;
    int count = dwfl_module_getsymtab(module);
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *name = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        if (isUseful(name, &symbol) &&
            !VECTOR_PUSH(*symbols, (Symbol){address, symbol.st_size, name}))
            return false;
    }
    sortArray(symbols->items, symbols->count, sizeof(Symbol), compareSymbols);
    return true;
}

static size_t firstAfter(const Symbols *symbols, Addr address)
{
    size_t low = 0, high = symbols->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symbols->items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const Symbol *symbolAt(const Symbols *symbols, Addr address)
{
    size_t after = firstAfter(symbols, address);
    const Symbol *symbol = after ? &symbols->items[after - 1] : NULL;
    if (symbol && (symbol->address == address || address - symbol->address < symbol->size))
        return symbol;
    return NULL;
}

const Symbol *symbolEnclosing(const Symbols *symbols, Addr address)
{
    size_t after = firstAfter(symbols, address);
    if (after == symbols->count)
        return NULL;
    const Symbol *next = &symbols->items[after];
    HaskellName name;
    if (next->address - address > MAX_GUESS_DISTANCE || !haskellNameOf(next->name, &name))
        return NULL;
    bool isCode = strcmp(next->name + symbolStemLength(next->name), "_closure") != 0;
    return isCode && !name.isConstructor ? next : NULL;
}
