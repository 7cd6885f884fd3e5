#include "base/Host.h"

#include "base/Pool.h"

#include <ctype.h>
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

/* A clone takes two tasks. Fewer spare ones than this, or than a quarter of those in use, the
 * program may be about to need. */
enum { SPARE_TASKS = 64 };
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
    {":pids:", .mount = "/sys/fs/cgroup/pids"},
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

static bool leavesFewTasks(uint64_t limit, uint64_t used)
{
    return limit < used + (used / 4 > SPARE_TASKS ? used / 4 : SPARE_TASKS);
}

static void addGroup(HostRoom *room, const Hierarchy *hierarchy, const char *folder)
{
    uint64_t tasks = groupNumber(folder, "pids.max", "", UNLIMITED), bytes = UNLIMITED;
    if (tasks < UNLIMITED)
        room->fewTasks |= leavesFewTasks(tasks, groupNumber(folder, "pids.current", "", 0));
    room->killsGroup |= groupNumber(folder, "memory.oom.group", "", 0) != 0;
    for (size_t i = 0; i < COUNT_OF(hierarchy->limits) && hierarchy->limits[i]; i++)
        bytes = smaller(bytes, groupNumber(folder, hierarchy->limits[i], "", UNLIMITED));
    if (bytes >= UNLIMITED)
        return;
    for (size_t i = 0; i < COUNT_OF(hierarchy->caches); i++)
        bytes += groupNumber(folder, "memory.stat", hierarchy->caches[i], 0);
    uint64_t used = groupNumber(folder, hierarchy->usage, "", 0);
    room->bytes = smaller(room->bytes, bytes > used ? bytes - used : 0);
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

/* Note [Finding a process's cgroup]
 *
 * /proc/PID/cgroup gives a path from the root of our own cgroup namespace, which starts with "/.."
 * for a group outside it. Usually that root is what is mounted. If the mount shows more, we search
 * it for the group that lists the process. If it shows less, as in a sidecar container, the group
 * may be what the process has mounted itself.
 *
 * Returns the length of the mount's path in `folder`, or 0 if the group cannot be found. */
static size_t findGroup(char folder[FOLDER_BYTES], const char *mount, const char *path, pid_t pid)
{
    const char *rest = path;
    while (strncmp(rest, "/..", 3) == 0 && (rest[3] == '/' || !rest[3]))
        rest += 3;
    size_t top = snprintf(folder, FOLDER_BYTES, "%s", mount);
    bool direct = rest == path && (membership(mount, rest, pid) == MEMBER ||
                                   membership(mount, "", pid) != NOT_MEMBER);
    if (direct || searchGroups(folder, rest, pid, 0) || rest == path) {
        snprintf(folder + strlen(folder), FOLDER_BYTES - strlen(folder), "%s", rest);
        return top;
    }
    top = snprintf(folder, FOLDER_BYTES, "/proc/%d/root%s", pid, mount);
    return searchGroups(folder, "", pid, 0) ? top : 0;
}

/* Each ancestor's limit holds too. In a container the mount may be the process's own group, under
 * which its path names nothing; the way up ends there all the same. */
static void addHierarchy(HostRoom *room, const Hierarchy *hierarchy, pid_t pid)
{
    char text[TEXT_BYTES], folder[FOLDER_BYTES];
    snprintf(folder, sizeof folder, "/proc/%d/cgroup", pid);
    char *path = (char *)textAfter(folder, hierarchy->marker, text);
    /* Where version 1 has the memory, version 2 is mounted elsewhere and limits nothing. */
    if (!path || (hierarchy == &HIERARCHIES[0] && strstr(text, HIERARCHIES[1].marker)))
        return;
    path[strcspn(path, "\n")] = '\0';
    size_t top = findGroup(folder, hierarchy->mount, path, pid);
    room->hidden |= top == 0;
    for (; top > 0 && strlen(folder) >= top; *strrchr(folder, '/') = '\0')
        addGroup(room, hierarchy, folder);
}

static HostRoom roomInGroups(pid_t pid)
{
    HostRoom room = {.bytes = hostNumber("/proc/meminfo", "MemAvailable:", 10, UINT64_MAX / 1024) *
                              1024};
    for (size_t i = 0; i < COUNT_OF(HIERARCHIES); i++)
        addHierarchy(&room, &HIERARCHIES[i], pid);
    if (room.killsGroup)
        room.bytes /= 2;
    return room;
}

uint64_t hostHeadroom(pid_t pid)
{
    return roomInGroups(pid).bytes;
}

static uint64_t tasksOfUser(uint64_t user)
{
    uint64_t tasks = 0;
    Listing listing = listingOpen("/proc");
    for (const char *name; (name = nextFolder(&listing));) {
        char folder[NAME_MAX + 8];
        snprintf(folder, sizeof folder, "/proc/%s", name);
        if (isdigit((unsigned char)*name) &&
            groupNumber(folder, "status", "Uid:", UNLIMITED) == user)
            tasks += groupNumber(folder, "status", "Threads:", 0);
    }
    return tasks;
}

/* The machine's count of tasks is far cheaper to get than the user's, and usually settles it. */
static bool isNearUserLimit(pid_t pid)
{
    char text[TEXT_BYTES], folder[32];
    snprintf(folder, sizeof folder, "/proc/%d", pid);
    uint64_t limit = groupNumber(folder, "limits", "Max processes", UNLIMITED);
    const char *all = textAfter("/proc/loadavg", "/", text);
    if (limit >= UNLIMITED || (all && !leavesFewTasks(limit, strtoull(all, NULL, 10))))
        return false;
    return leavesFewTasks(limit, tasksOfUser(groupNumber(folder, "status", "Uid:", 0)));
}

HostRoom hostRoom(pid_t pid)
{
    HostRoom room = roomInGroups(pid);
    room.fewTasks |= isNearUserLimit(pid);
    return room;
}
