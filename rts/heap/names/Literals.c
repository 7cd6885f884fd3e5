#include "heap/names/Literals.h"

#include "heap/names/MappedFiles.h"

#include <ctype.h>
#include <string.h>

enum { TAIL_BYTES = 4, TAIL_BITS = 1 << 22 };

static uint32_t tailBit(const char *end)
{
    uint32_t tail;
    memcpy(&tail, end - TAIL_BYTES, TAIL_BYTES);
    return (hashMix(0, tail) >> 32) % TAIL_BITS;
}

static void load(Literals *literals, Dwfl_Module *module, Pool *pool)
{
    Elf *elf = dwfl_module_getelf(module, &(GElf_Addr){0});
    size_t names;
    GElf_Shdr header;
    literals->tails = poolAlloc(pool, TAIL_BITS / 8, 1);
    if (!literals->tails || !elf || elf_getshdrstrndx(elf, &names) != 0)
        return;
    for (Elf_Scn *section = NULL; !literals->bytes && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data =
            name && strcmp(name, ".rodata") == 0 ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf)
            *literals = (Literals){data->d_buf, data->d_size, literals->tails};
    }
    for (size_t at = TAIL_BYTES; literals->bytes && at < literals->size; at++)
        if (!literals->bytes[at] && literals->bytes[at - 1]) {
            uint32_t bit = tailBit(literals->bytes + at);
            literals->tails[bit / 8] |= 1 << bit % 8;
        }
}

static bool isAmong(const Literals *literals, const char *text)
{
    size_t length = strlen(text);
    if (!literals->bytes)
        return false;
    uint32_t bit = length >= TAIL_BYTES ? tailBit(text + length) : 0;
    if (length >= TAIL_BYTES && !(literals->tails[bit / 8] >> bit % 8 & 1))
        return false;
    const char *end = literals->bytes + literals->size;
    for (const char *at = literals->bytes; (at = memmem(at, end - at, text, length + 1)); at++)
        if (length >= TAIL_BYTES || (at > literals->bytes && !at[-1] && isalpha((uint8_t)*text)))
            return true;
    return false;
}

bool isLiteralOfProgram(Target *target, Memory *memory, const char *text)
{
    Names *names = target->names;
    Addr key = factKey(FACT_LITERAL, hashText(0, text, strlen(text)));
    const Place *known = placeRecalled(target, key);
    if (known)
        return known->name && strcmp(known->name, text) == 0;
    for (MappedFile *file = names ? names->files : NULL; file; file = file->next) {
        bool isHaskell = !file->next || strncmp(basename(file->name), "libHS", 5) == 0;
        if (!isHaskell || mappedFileAt(target, memory, file->start) != file || !file->module)
            continue;
        if (!file->literals.tails)
            load(&file->literals, file->module, &names->pool);
        if (isAmong(&file->literals, text))
            return placeRemember(target, key, &(Place){.name = text});
    }
    return false;
}
