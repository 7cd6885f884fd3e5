#include "heap/Host.h"

#include "heap/Pool.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_BYTES = 16384, FOLDER_BYTES = PATH_MAX - 64 };

/* Version 1 writes "no limit" as a number near 2^63. */
static const uint64_t UNLIMITED = 1ull << 62;

typedef struct Hierarchy {
    const char *marker; /* in /proc/PID/cgroup, what comes before the path */
    const char *mount, *limit, *usage;
    const char *caches[2]; /* keys of memory.stat */
} Hierarchy;

static const Hierarchy HIERARCHIES[] = {
    {"\n0::", "/sys/fs/cgroup", "memory.max", "memory.current", {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"total_active_file ", "total_inactive_file "}},
};

/* What follows `marker` in the file, which is read with a newline before it; or NULL. */
static const char *textAfter(const char *path, const char *marker, char text[TEXT_BYTES])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    ssize_t length = read(fd, text + 1, TEXT_BYTES - 2);
    close(fd);
    text[0] = '\n';
    text[1 + (length > 0 ? length : 0)] = '\0';
    const char *found = strstr(text, marker);
    return found ? found + strlen(marker) : NULL;
}

uint64_t hostNumber(const char *path, const char *key, int base, uint64_t otherwise)
{
    char text[TEXT_BYTES], marker[64], *end;
    snprintf(marker, sizeof marker, "\n%s", key);
    const char *digits = textAfter(path, marker, text);
    if (!digits)
        return otherwise;
    uint64_t number = strtoull(digits, &end, base);
    return end > digits ? number : otherwise;
}

static uint64_t groupNumber(const char *folder, const char *file, const char *key,
                            uint64_t otherwise)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, file);
    return hostNumber(path, key, 10, otherwise);
}

static uint64_t roomInGroup(const Hierarchy *hierarchy, const char *folder)
{
    uint64_t room = groupNumber(folder, hierarchy->limit, "", UNLIMITED);
    if (room >= UNLIMITED)
        return UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(hierarchy->caches); i++)
        room += groupNumber(folder, "memory.stat", hierarchy->caches[i], 0);
    uint64_t used = groupNumber(folder, hierarchy->usage, "", 0);
    return room > used ? room - used : 0;
}

/* Each ancestor's limit holds too. In a container the mount may be the process's own group, under
 * which its path names nothing; the way up ends there all the same. */
static uint64_t roomInHierarchy(const Hierarchy *hierarchy, pid_t pid)
{
    char text[TEXT_BYTES], folder[FOLDER_BYTES];
    snprintf(folder, sizeof folder, "/proc/%d/cgroup", pid);
    const char *group = textAfter(folder, hierarchy->marker, text);
    uint64_t least = UINT64_MAX;
    if (!group)
        return least;
    snprintf(folder, sizeof folder, "%s%.*s", hierarchy->mount, (int)strcspn(group, "\n"), group);
    for (; strlen(folder) >= strlen(hierarchy->mount); *strrchr(folder, '/') = '\0') {
        uint64_t room = roomInGroup(hierarchy, folder);
        least = room < least ? room : least;
    }
    return least;
}

uint64_t hostHeadroom(pid_t pid)
{
    uint64_t least = hostNumber("/proc/meminfo", "MemAvailable:", 10, UINT64_MAX / 1024) * 1024;
    for (size_t i = 0; i < COUNT_OF(HIERARCHIES); i++) {
        uint64_t room = roomInHierarchy(&HIERARCHIES[i], pid);
        least = room < least ? room : least;
    }
    return least;
}
