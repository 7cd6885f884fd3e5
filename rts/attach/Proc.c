#include "attach/Proc.h"

#include "heap/Host.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

bool procRead(pid_t pid, Addr address, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) { /* one call moves at most 2 GiB */
        struct iovec here = {(char *)buffer + done, size - done};
        struct iovec there = {(void *)(address + done), size - done};
        ssize_t moved = process_vm_readv(pid, &here, 1, &there, 1, 0);
        if (moved <= 0)
            return false;
        done += moved;
    }
    return true;
}

bool procWrite(pid_t pid, Addr address, const void *bytes, size_t size)
{
    struct iovec here = {(void *)bytes, size}, there = {(void *)address, size};
    return process_vm_writev(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

double procQueuedSeconds(pid_t pid, pid_t tid)
{
    char path[64];
    double nanoseconds = 0;
    snprintf(path, sizeof path, "/proc/%d/task/%d/schedstat", pid, tid);
    FILE *file = fopen(path, "re");
    bool known = file && fscanf(file, "%*f %lf", &nanoseconds) == 1;
    if (file)
        fclose(file);
    return known ? nanoseconds / 1e9 : 0;
}

int procOpen(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool procReadPagemap(int pagemap, Addr start, uint64_t *entries, size_t pages)
{
    size_t size = pages * sizeof *entries;
    off_t at = (off_t)(start / PAGE_BYTES * sizeof *entries);
    return pread(pagemap, entries, size, at) == (ssize_t)size;
}

uint64_t procStatus(pid_t pid, const char *field, int base, uint64_t otherwise)
{
    char path[64], key[48];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    snprintf(key, sizeof key, "%s:", field);
    return hostNumber(path, key, base, otherwise);
}

bool procSignalPending(pid_t pid, int signal)
{
    return (procStatus(pid, "ShdPnd", 16, 0) | procStatus(pid, "SigPnd", 16, 0)) >> (signal - 1) &
           1;
}

static FILE *openProcFile(pid_t pid, const char *name)
{
    int fd = procOpen(pid, name);
    FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (fd >= 0 && !file)
        close(fd);
    return file;
}

char **procCommand(pid_t pid, Pool *pool)
{
    enum { MAX_WORDS = 256 };
    FILE *file = openProcFile(pid, "cmdline");
    if (!file)
        return NULL;
    char **words = poolAlloc(pool, MAX_WORDS + 1, sizeof *words), *word = NULL;
    size_t count = 0, capacity = 0;
    while (words && count < MAX_WORDS && getdelim(&word, &capacity, '\0', file) > 0)
        words[count++] = (char *)poolString(pool, word);
    if (words && (count == 0 || !*words[0]))
        words[0] = (char *)poolFormat(pool, "%d", pid);
    free(word);
    fclose(file);
    return words;
}

void codeFilesClose(CodeFiles *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].fd >= 0)
            close(files->items[i].fd);
    free(files->items);
    *files = (CodeFiles){0};
}

static const OpenFile *findFile(const CodeFiles *files, const Region *region)
{
    for (size_t i = 0; i < files->count; i++)
        if (files->items[i].inode == region->inode && files->items[i].device == region->device)
            return &files->items[i];
    return NULL;
}

/* map_files needs privilege. `exe` serves for a deleted executable, and `root` for a container. */
static int openMappedFile(pid_t pid, const Mapping *mapping)
{
    char path[PATH_MAX + 64], exe[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->end);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return fd;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    if (readlink(path, exe, sizeof exe - 1) < 0 || strcmp(exe, mapping->name) != 0)
        snprintf(path, sizeof path, "/proc/%d/root%s", pid, mapping->name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool addRegion(AddressSpace *space, char *line)
{
    Region region = {.fd = -1};
    Mapping *mapping = &region.mapping;
    char modes[5];
    unsigned major, minor;
    int nameAt = 0;
    line[strcspn(line, "\n")] = '\0';
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n",
               &mapping->start, &mapping->end, modes, &mapping->offset, &major, &minor,
               &region.inode, &nameAt) != 7)
        return true;
    size_t count = space->regions.count;
    if (count && mapping->start < space->regions.items[count - 1].mapping.end)
        return true; /* a running process changed its mappings between two reads */
    mapping->readable = modes[0] == 'r';
    mapping->writable = modes[1] == 'w';
    mapping->executable = modes[2] == 'x';
    mapping->name = poolString(&space->pool, line + nameAt);
    region.shared = modes[3] == 's';
    region.device = (uint64_t)major << 32 | minor;
    return VECTOR_PUSH(space->regions, region);
}

static bool openCodeFiles(AddressSpace *space, pid_t pid, CodeFiles *files)
{
    for (size_t i = 0; i < space->regions.count; i++) {
        const Region *region = &space->regions.items[i];
        if (!region->inode || region->shared || !region->mapping.executable ||
            findFile(files, region))
            continue;
        if (!VECTOR_PUSH(*files, (OpenFile){region->device, region->inode, -1}))
            return false;
        files->items[files->count - 1].fd = openMappedFile(pid, &region->mapping);
    }
    for (size_t i = 0; i < space->regions.count; i++) {
        Region *region = &space->regions.items[i];
        const OpenFile *file = region->inode ? findFile(files, region) : NULL;
        region->ofCodeFile = file != NULL;
        region->fd = file ? file->fd : -1;
        if (region->fd >= 0)
            region->mapping.file = poolFormat(&space->pool, "/proc/self/fd/%d", region->fd);
    }
    return true;
}

bool spaceRead(AddressSpace *space, pid_t pid, CodeFiles *files, Error *error)
{
    *space = (AddressSpace){0};
    FILE *maps = openProcFile(pid, "maps");
    if (!maps)
        return failWith(error, "cannot read /proc/%d/maps: %s", pid, strerror(errno));
    char *line = NULL;
    size_t capacity = 0;
    bool ok = true;
    while (ok && getline(&line, &capacity, maps) > 0)
        ok = addRegion(space, line);
    free(line);
    fclose(maps);
    ok = (ok && openCodeFiles(space, pid, files) && !space->pool.failed) || failNoMemory(error);
    if (ok && space->regions.count == 0)
        ok = failWith(error, "process %d has no memory any more", pid);
    if (!ok)
        spaceFree(space);
    return ok;
}

void spaceFree(AddressSpace *space)
{
    free(space->regions.items);
    poolFree(&space->pool);
    *space = (AddressSpace){0};
}

static int compareRegion(const void *key, const void *item)
{
    Addr address = *(const Addr *)key;
    const Mapping *mapping = &((const Region *)item)->mapping;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const Region *spaceRegionAt(const AddressSpace *space, Addr address)
{
    return bsearch(&address, space->regions.items, space->regions.count, sizeof(Region),
                   compareRegion);
}
