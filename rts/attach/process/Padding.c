#include "attach/process/Padding.h"

#include "attach/process/Stubs.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

bool moduleRead(Proc proc, const Region *region, Module *module)
{
    Elf64_Ehdr header;
    Addr start = region->mapping.start;
    if (!region->ofCodeFile || region->mapping.offset != 0 ||
        !procRead(proc, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_machine != HOST_MACHINE->elfMachine || header.e_phnum > MAX_SEGMENTS ||
        !procRead(proc, start + header.e_phoff, module->segments,
                  header.e_phnum * sizeof(Elf64_Phdr)))
        return false;
    module->count = 0;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (module->segments[i].p_type == PT_LOAD)
            module->segments[module->count++] = module->segments[i];
    if (module->count == 0 || module->segments[0].p_offset != 0)
        return false;
    module->bias = start - module->segments[0].p_vaddr;
    /* A small library maps its first page a second time, as data. */
    return region->mapping.executable == ((module->segments[0].p_flags & PF_X) != 0) &&
           !region->mapping.writable;
}

/* Whether the file stays mapped for as long as the process lives. */
static bool isPermanent(pid_t pid, const char *name)
{
    static const char *const libraries[] = {"/libc.so", "/libc-", "/libm.so", "/ld-", "/libHSrts"};
    const char *base = strrchr(name, '/');
    for (size_t i = 0; base && i < COUNT_OF(libraries); i++)
        if (strncmp(base, libraries[i], strlen(libraries[i])) == 0)
            return true;
    char path[64], exe[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return readlink(path, exe, sizeof exe - 1) > 0 && strcmp(exe, name) == 0;
}

static Addr roundUp(Addr address, Addr unit)
{
    return (address + unit - 1) / unit * unit;
}

Addr paddingFrom(Proc proc, const AddressSpace *space, Addr from, size_t size)
{
    Module module;
    for (size_t i = 0; i < space->regions.count; i++) {
        const Region *first = &space->regions.items[i];
        if (!moduleRead(proc, first, &module) || !isPermanent(proc.pid, first->mapping.name))
            continue;
        for (size_t s = 0; s < module.count; s++) {
            Addr used = module.bias + module.segments[s].p_vaddr + module.segments[s].p_memsz;
            Addr start = roundUp(used > from ? used : from, 16), end = roundUp(used, PAGE_BYTES);
            const Region *region = spaceRegionAt(space, start);
            bool sharesPage =
                s + 1 < module.count && module.bias + module.segments[s + 1].p_vaddr < end;
            if (module.segments[s].p_flags & PF_X && start + size <= end && !sharesPage && region &&
                region->mapping.executable && region->inode == first->inode)
                return start;
        }
    }
    return 0;
}

StubPlaces paddingFind(Proc proc, const AddressSpace *space)
{
    size_t exitSize = roundUp(exitStubEnd - exitStub, 16);
    Addr exit = paddingFrom(proc, space, 0, exitSize);
    return (StubPlaces){exit, paddingFrom(proc, space, exit + exitSize, callStubEnd - callStub)};
}
