#include "base/Host.h"

#include "base/Pool.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_BYTES = 16384, FOLDER_BYTES = PATH_MAX - 64 };

/* Version 1 writes "no limit" as a number near 2^63. */
static const uint64_t UNLIMITED = 1ull << 62;

enum { MAX_GROUP_DEPTH = 12 };

typedef struct Hierarchy {
    const char *marker; /* in /proc/PID/cgroup, what comes before the path */
    const char *mount;
    const char *limits[2], *usage; /* of memory; NULL where it has none */
    const char *caches[2];         /* keys of memory.stat */
} Hierarchy;

static const Hierarchy HIERARCHIES[] = {
    {"\n0::",
     "/sys/fs/cgroup",
     {"memory.max", "memory.high"},
     "memory.current",
     {"active_file ", "inactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     {"memory.limit_in_bytes"},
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

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

typedef struct Room {
    uint64_t bytes;
    bool killsGroup; /* memory.oom.group: if the kernel kills one process, it kills them all */
} Room;

static void addLimit(Room *room, uint64_t limit, uint64_t used)
{
    room->bytes = smaller(room->bytes, limit > used ? limit - used : 0);
}

static void addGroup(Room *room, const Hierarchy *hierarchy, const char *folder, uint64_t needed)
{
    uint64_t bytes = UNLIMITED;
    room->killsGroup |= groupNumber(folder, "memory.oom.group", "", 0) != 0;
    for (size_t i = 0; i < COUNT_OF(hierarchy->limits) && hierarchy->limits[i]; i++)
        bytes = smaller(bytes, groupNumber(folder, hierarchy->limits[i], "", UNLIMITED));
    if (bytes >= UNLIMITED)
        return;
    for (size_t i = 0; i < COUNT_OF(hierarchy->caches); i++)
        bytes += groupNumber(folder, "memory.stat", hierarchy->caches[i], 0);
    addLimit(room, bytes, groupNumber(folder, hierarchy->usage, "", 0) + needed);
}

typedef enum Membership { NO_GROUP, NOT_MEMBER, MEMBER } Membership;

static Membership membership(const char *folder, const char *rest, pid_t pid)
{
    char text[PATH_MAX];
    int fd = snprintf(text, sizeof text, "%s%s/cgroup.procs", folder, rest) < (int)sizeof text
                 ? open(text, O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return NO_GROUP;
    bool found = false;
    uint64_t number = 0;
    for (ssize_t length; !found && (length = read(fd, text, sizeof text)) > 0;)
        for (ssize_t i = 0; i < length; i++) {
            found |= text[i] == '\n' && number == (uint64_t)pid;
            number = text[i] == '\n' ? 0 : 10 * number + (text[i] - '0');
        }
    close(fd);
    return found ? MEMBER : NOT_MEMBER;
}

/* Reads a folder without malloc. */
typedef struct Listing {
    int fd;
    ssize_t size, at;
    _Alignas(struct dirent64) char entries[2048];
} Listing;

static Listing listingOpen(const char *folder)
{
    return (Listing){.fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
}

/* The name of the next folder in it. Closes it at the end, and gives NULL. */
static const char *nextFolder(Listing *listing)
{
    while (listing->fd >= 0) {
        if (listing->at == listing->size) {
            listing->at = 0;
            listing->size = getdents64(listing->fd, listing->entries, sizeof listing->entries);
        }
        if (listing->size <= 0) {
            close(listing->fd);
            listing->fd = -1;
            break;
        }
        const struct dirent64 *entry = (const void *)(listing->entries + listing->at);
        listing->at += entry->d_reclen;
        if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
            return entry->d_name;
    }
    return NULL;
}

/* Extends `folder` until `rest` leads from it to the process's group. */
static bool searchGroups(char folder[FOLDER_BYTES], const char *rest, pid_t pid, int depth)
{
    if (membership(folder, rest, pid) == MEMBER)
        return true;
    if (depth == MAX_GROUP_DEPTH)
        return false;
    size_t length = strlen(folder);
    Listing listing = listingOpen(folder);
    for (const char *name; (name = nextFolder(&listing));) {
        snprintf(folder + length, FOLDER_BYTES - length, "/%s", name);
        if (searchGroups(folder, rest, pid, depth + 1)) {
            close(listing.fd);
            return true;
        }
    }
    folder[length] = '\0';
    return false;
}

/* /proc/PID/cgroup gives a path from the root of our cgroup namespace. Usually that root is what is
 * mounted. If the mount shows more, we search it for the group that lists the process. */
static void findGroup(char folder[FOLDER_BYTES], const char *mount, const char *path, pid_t pid)
{
    snprintf(folder, FOLDER_BYTES, "%s", mount);
    if (membership(mount, path, pid) != MEMBER && membership(mount, "", pid) == NOT_MEMBER)
        searchGroups(folder, path, pid, 0);
    snprintf(folder + strlen(folder), FOLDER_BYTES - strlen(folder), "%s", path);
}

/* Without a last slash, so that the root is "". NULL if the process is in no such group. */
static char *pathOfGroup(const Hierarchy *hierarchy, pid_t pid, char text[TEXT_BYTES])
{
    char file[32];
    snprintf(file, sizeof file, "/proc/%d/cgroup", pid);
    char *path = (char *)textAfter(file, hierarchy->marker, text);
    /* Where version 1 has the memory, version 2 is mounted elsewhere and limits nothing. */
    if (!path || (hierarchy == &HIERARCHIES[0] && strstr(text, HIERARCHIES[1].marker)))
        return NULL;
    path[path[1] == '\n' ? 0 : strcspn(path, "\n")] = '\0';
    return path;
}

/* A path that starts with "/.." leads out of our namespace. */
static bool isWithin(const char *path, const char *group, size_t length)
{
    return strncmp(path, "/..", 3) != 0 && strncmp(path, group, length) == 0 &&
           (path[length] == '/' || !path[length]);
}

/* Each ancestor's limit holds too. In a container the mount may be our own group, under which our
 * path names nothing; the way up ends there all the same. */
static void addHierarchy(Room *room, const Hierarchy *hierarchy, pid_t other, uint64_t needed)
{
    char ourText[TEXT_BYTES], otherText[TEXT_BYTES], folder[FOLDER_BYTES];
    const char *ours = pathOfGroup(hierarchy, getpid(), ourText);
    const char *others = needed ? pathOfGroup(hierarchy, other, otherText) : NULL;
    if (!ours)
        return;
    findGroup(folder, hierarchy->mount, ours, getpid());
    size_t root = strlen(folder) - strlen(ours);
    for (; strlen(folder) >= strlen(hierarchy->mount); *strrchr(folder, '/') = '\0') {
        bool binds =
            strlen(folder) < root || (others && isWithin(others, ours, strlen(folder) - root));
        addGroup(room, hierarchy, folder, binds ? needed : 0);
    }
}

uint64_t hostHeadroomBeside(pid_t other, uint64_t needed)
{
    Room room = {.bytes = UINT64_MAX};
    addLimit(&room, hostNumber("/proc/meminfo", "MemAvailable:", 10, UINT64_MAX / 1024) * 1024,
             needed);
    for (size_t i = 0; i < COUNT_OF(HIERARCHIES); i++)
        addHierarchy(&room, &HIERARCHIES[i], other, needed);
    return room.killsGroup ? room.bytes / 2 : room.bytes;
}

uint64_t hostHeadroom(void)
{
    return hostHeadroomBeside(getpid(), 0);
}
