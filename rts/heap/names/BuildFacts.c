#include "heap/names/BuildFacts.h"

#include "heap/names/MappedFiles.h"

#include <stdio.h>
#include <string.h>

/* A stripped file may still have the symbols that it exports. */
static bool hasSymbolTable(Dwfl_Module *module)
{
    GElf_Sym symbol;
    Elf *elf = NULL;
    GElf_Shdr header;
    if (!dwfl_module_getsym_info(module, 1, &symbol, &(GElf_Addr){0}, NULL, &elf, NULL))
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
            return true;
    return false;
}

static bool hasZstdSection(Elf *elf)
{
    enum { COMPRESSED_BY_ZSTD = 2 };
    GElf_Chdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));)
        if (gelf_getchdr(section, &header) && header.ch_type == COMPRESSED_BY_ZSTD)
            return true;
    return false;
}

/* libdw unpacks each section that it can. The symbols lead to any debug file. */
static bool hasUnreadZstd(const MappedFile *file)
{
    GElf_Sym symbol;
    Elf *debug = NULL;
    dwfl_module_getsym_info(file->module, 1, &symbol, &(GElf_Addr){0}, NULL, &debug, NULL);
    return hasZstdSection(debug) ||
           hasZstdSection(dwfl_module_getelf(file->module, &(GElf_Addr){0}));
}

/* The folders in which each tool leaves what it builds. `cabal install` links to its store. */
static const struct {
    const char *folder, *tool;
} TOOL_FOLDERS[] = {
    {"/dist-newstyle/", "cabal"},  {"cabal/store/", "cabal"}, {"/.stack-work/", "stack"},
    {"stack/snapshots/", "stack"}, {"/nix/store/", "nix"},
};

static const char *toolOfPath(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(TOOL_FOLDERS); i++)
        if (strstr(path, TOOL_FOLDERS[i].folder))
            return TOOL_FOLDERS[i].tool;
    return "";
}

static const char *toolNamedIn(const char *facts)
{
    for (size_t i = 0; i < COUNT_OF(TOOL_FOLDERS); i++)
        if (strstr(facts, TOOL_FOLDERS[i].tool))
            return TOOL_FOLDERS[i].tool;
    return NULL;
}

static void findFacts(Target *target, Memory *memory)
{
    const MappedFile *file = target->names->files;
    while (file && file->next)
        file = file->next;
    file = file ? mappedFileAt(target, memory, file->start) : NULL;
    char text[64] = "";
    if (file && file->module)
        snprintf(
            text, sizeof text, "known%s%s%s%s%s %s", hasSymbolTable(file->module) ? " symbols" : "",
            file->lines.procedures.count ? " lines" : "", file->infoMap.entries.count ? " map" : "",
            infoMapHasDistinctConstructors(&file->infoMap, memory) ? " distinct" : "",
            hasUnreadZstd(file) ? " zstd" : "", toolOfPath(file->name));
    placeRemember(target, BUILD_FACTS_KEY, &(Place){.name = text});
}

BuildFacts buildFactsOf(Target *target, Memory *memory)
{
    if (target->names && !placeRecalled(target, BUILD_FACTS_KEY))
        findFacts(target, memory);
    const Place *kept = placeRecalled(target, BUILD_FACTS_KEY);
    const char *text = kept ? kept->name : NULL;
    if (!text)
        return (BuildFacts){0};
    return (BuildFacts){strstr(text, "known"),    strstr(text, "symbols"),
                        strstr(text, "lines"),    strstr(text, "map"),
                        strstr(text, "distinct"), strstr(text, "zstd"),
                        toolNamedIn(text),        !memoryMachine(memory)->hasLineTables};
}
