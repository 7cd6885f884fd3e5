#include "heap/names/DebugLink.h"

#include "heap/names/Project.h"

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

int debugLinkFind(Dwfl_Module *module, void **userData, const char *moduleName, Dwarf_Addr base,
                  const char *fileName, const char *link, GElf_Word checksum, char **foundName)
{
    /* Before the program's folder and after it: the places where gdb looks. */
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    int found = dwfl_build_id_find_debuginfo(module, userData, moduleName, base, fileName, link,
                                             checksum, foundName);
    int folderLength = (int)(basename(moduleName) - moduleName);
    for (size_t i = 0; found < 0 && link && checksum && i < COUNT_OF(places); i++) {
        char path[PATH_MAX];
        struct stat status;
        snprintf(path, sizeof path, "%s%.*s%s%s", places[i][0], folderLength, moduleName,
                 places[i][1], basename(link));
        found = openUnderRoot(*(const int *)*userData, path, &status);
        if (found >= 0 && !hasChecksum(found, checksum)) {
            close(found);
            found = -1;
        }
    }
    return found;
}

void debugLinkSetRoot(Dwfl_Module *module, const int *root)
{
    void **userData;
    dwfl_module_info(module, &userData, NULL, NULL, NULL, NULL, NULL, NULL);
    *userData = (void *)root;
}
