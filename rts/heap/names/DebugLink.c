#include "heap/names/DebugLink.h"

#include "heap/names/Project.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A file from another build would give wrong lines. elfutils does not export its CRC-32. */
static bool hasChecksum(int descriptor, GElf_Word checksum)
{
    unsigned char bytes[1 << 14];
    uint32_t table[256], sum = UINT32_MAX;
    for (uint32_t i = 0; i < COUNT_OF(table); i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
    }
    ssize_t length;
    for (off_t at = 0; (length = pread(descriptor, bytes, sizeof bytes, at)) > 0; at += length)
        for (ssize_t i = 0; i < length; i++)
            sum = table[(sum ^ bytes[i]) & 0xff] ^ sum >> 8;
    return length == 0 && ~sum == checksum;
}

static bool hasBuildId(int descriptor, const unsigned char *id, int length)
{
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    const void *own;
    bool same = elf && dwelf_elf_gnu_build_id(elf, &own) == length && memcmp(own, id, length) == 0;
    elf_end(elf);
    return same;
}

static int findByBuildId(Dwfl_Module *module, int root)
{
    enum { MAX_ID_BYTES = 64 };
    const unsigned char *id;
    struct stat status;
    char path[PATH_MAX] = "/usr/lib/debug/.build-id/";
    int length = dwfl_module_build_id(module, &id, &(GElf_Addr){0});
    if (length < 2 || length > MAX_ID_BYTES)
        return -1;
    for (int i = 0; i < length; i++)
        snprintf(path + strlen(path), sizeof path - strlen(path), "%02x%s", id[i],
                 i == 0            ? "/"
                 : i + 1 == length ? ".debug"
                                   : "");
    int found = openUnderRoot(root, path, &status);
    if (found < 0 || hasBuildId(found, id, length))
        return found;
    close(found);
    return -1;
}

static int findByLink(int root, const char *program, const char *link, GElf_Word checksum)
{
    /* Before the program's folder and after it: the places where gdb looks. */
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    for (size_t i = 0; link && checksum && i < COUNT_OF(places); i++) {
        char path[PATH_MAX];
        struct stat status;
        snprintf(path, sizeof path, "%s%.*s%s%s", places[i][0], (int)(basename(program) - program),
                 program, places[i][1], basename(link));
        int found = openUnderRoot(root, path, &status);
        if (found >= 0 && hasChecksum(found, checksum))
            return found;
        if (found >= 0)
            close(found);
    }
    return -1;
}

/* With a link and no checksum, libdwfl asks for the file that dwz has shared out. */
int debugLinkFind(Dwfl_Module *module, void **userData, const char *moduleName, Dwarf_Addr base,
                  const char *fileName, const char *link, GElf_Word checksum, char **foundName)
{
    if (link && !checksum)
        return dwfl_build_id_find_debuginfo(module, userData, moduleName, base, fileName, link,
                                            checksum, foundName);
    const int roots[] = {*(const int *)*userData, -1};
    int found = -1;
    for (size_t i = roots[0] < 0; found < 0 && i < COUNT_OF(roots); i++)
        if ((found = findByBuildId(module, roots[i])) < 0)
            found = findByLink(roots[i], moduleName, link, checksum);
    return found;
}

void debugLinkSetRoot(Dwfl_Module *module, const int *root)
{
    void **userData;
    dwfl_module_info(module, &userData, NULL, NULL, NULL, NULL, NULL, NULL);
    *userData = (void *)root;
}
