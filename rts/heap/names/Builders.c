#include "heap/names/Builders.h"

#include "base/Table.h"
#include "heap/Closure.h"
#include "heap/names/ZDecode.h"

#include <ctype.h>
#include <string.h>

/* Main_Job_con_info is wrapped by Main_Job_info and Main_zdWJob_info, and their closures. */
uint64_t constructorKey(const Symbol *symbol)
{
    size_t length = symbol ? symbolStemLength(symbol->name) : 0;
    const char *name = length > 0 ? memrchr(symbol->name, '_', length) : NULL;
    if (!name)
        return 0;
    uint64_t ofModule = hashText(0, symbol->name, name - symbol->name);
    name += strncmp(name, "_zdW", 4) == 0 ? 4 : 1;
    return isupper((unsigned char)*name) ? hashText(ofModule, name, symbol->name + length - name)
                                         : 0;
}

/* From the address of each such symbol to its number, for the constructors of code with lines. */
static bool indexConstructors(const Symbols *symbols, const SourceLines *lines, Table *byAddress)
{
    Table declared = {0};
    bool fine = true;
    for (size_t i = 0; fine && i < symbols->count; i++) {
        const Symbol *symbol = &symbols->items[i];
        if (strcmp(symbol->name + symbolStemLength(symbol->name), "_con_info") == 0 &&
            sourceFolderAt(lines, symbol->address))
            fine = tablePut(&declared, constructorKey(symbol), 0);
    }
    for (size_t i = 0; fine && i < symbols->count; i++) {
        uint64_t key = constructorKey(&symbols->items[i]);
        if (key && tableFind(&declared, key))
            fine = tablePut(byAddress, symbols->items[i].address, i);
    }
    tableFree(&declared);
    return fine;
}

/* The bytes at an address, from the file: a sample would have to copy them. */
static const uint8_t *codeAt(Dwfl_Module *module, Addr address, size_t size)
{
    Addr bias;
    Elf_Scn *section = dwfl_module_address_section(module, &address, &bias);
    const Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    bool fits = data && data->d_buf && address <= data->d_size && size <= data->d_size - address;
    return fits ? (const uint8_t *)data->d_buf + address : NULL;
}

bool buildersLoad(Builders *builders, const Machine *machine, Dwfl_Module *module,
                  const Symbols *symbols, const SourceLines *lines)
{
    if (builders->loaded)
        return true;
    builders->loaded = true;
    Table byAddress = {0};
    bool fine = indexConstructors(symbols, lines, &byAddress);
    for (size_t i = 0; fine && i < lines->procedures.count; i++) {
        const Procedure *procedure = &lines->procedures.items[i];
        Addr start = procedure->start + lines->bias;
        size_t size = procedure->end - procedure->start;
        const uint8_t *code = codeAt(module, start, size);
        for (size_t at = 0; fine && code && at < size; at += machine->referenceStep) {
            Addr named[2];
            machine->references((Code){code + at, size - at, start + at}, at, named);
            const uint32_t *number = tableFind(&byAddress, untagged(named[0]))
                                         ?: tableFind(&byAddress, untagged(named[1]));
            uint64_t key = number ? constructorKey(&symbols->items[*number]) : 0;
            if (key && key != constructorKey(symbolAt(symbols, start + at)))
                fine = VECTOR_PUSH(builders->all, (Builder){key, start + at});
        }
    }
    tableFree(&byAddress);
    return fine;
}
