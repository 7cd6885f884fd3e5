#include "attach/process/Proc.h"

#include "base/Host.h"
#include "base/ProcMaps.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static int openWith(pid_t pid, const char *name, int access)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, access | O_CLOEXEC);
}

int procOpen(pid_t pid, const char *name)
{
    return openWith(pid, name, O_RDONLY);
}

Proc procOf(pid_t pid)
{
    return (Proc){pid, -1, -1, -1};
}

Proc procKeep(pid_t pid, bool writable)
{
    int mem = writable ? openWith(pid, "mem", O_RDWR) : -1;
    return (Proc){pid, mem >= 0 ? mem : procOpen(pid, "mem"), procOpen(pid, "maps"),
                  procOpen(pid, "pagemap")};
}

void procRelease(Proc *proc)
{
    const int files[] = {proc->mem, proc->maps, proc->pagemap};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] >= 0)
            close(files[i]);
    *proc = procOf(proc->pid);
}

static int openOrReuse(pid_t pid, const char *name, int kept)
{
    int fd = procOpen(pid, name);
    if (fd >= 0 || kept < 0)
        return fd;
    lseek(kept, 0, SEEK_SET);
    return fcntl(kept, F_DUPFD_CLOEXEC, 0);
}

int procOpenPagemap(Proc proc)
{
    return openOrReuse(proc.pid, "pagemap", proc.pagemap);
}

bool procRead(Proc proc, Addr address, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) { /* one call moves at most 2 GiB */
        struct iovec here = {(char *)buffer + done, size - done};
        struct iovec there = {(void *)(address + done), size - done};
        ssize_t moved = process_vm_readv(proc.pid, &here, 1, &there, 1, 0);
        if (moved < 0 && (errno == EPERM || errno == ESRCH) && proc.mem >= 0)
            moved = pread(proc.mem, here.iov_base, here.iov_len, (off_t)(address + done));
        if (moved == 0)
            errno = ESRCH;
        if (moved <= 0)
            return false;
        done += moved;
    }
    return true;
}

bool procWriteCode(Proc proc, Addr address, const void *bytes, size_t size)
{
    int mem = proc.mem >= 0 ? proc.mem : openWith(proc.pid, "mem", O_RDWR);
    bool written = pwrite(mem, bytes, size, (off_t)address) == (ssize_t)size;
    if (mem >= 0 && mem != proc.mem)
        close(mem);
    return written;
}

bool procWrite(Proc proc, Addr address, const void *bytes, size_t size)
{
    struct iovec here = {(void *)bytes, size}, there = {(void *)address, size};
    ssize_t moved = process_vm_writev(proc.pid, &here, 1, &there, 1, 0);
    return moved < 0 && errno == EPERM ? procWriteCode(proc, address, bytes, size)
                                       : moved == (ssize_t)size;
}

TaskState procThreadState(pid_t tid)
{
    char text[8192];
    int fd = procOpen(tid, "status");
    ssize_t length = fd >= 0 ? read(fd, text, sizeof text - 1) : 0;
    if (fd >= 0)
        close(fd);
    text[length > 0 ? length : 0] = '\0';
    TaskState state = {0};
    const char *letter = strstr(text, "\nState:"), *key = "voluntary_ctxt_switches:";
    if (!letter || sscanf(letter, " State: %c", &state.letter) != 1)
        return state;
    for (const char *at = letter; (at = strstr(at, key)); at++) {
        state.switches += strtoull(at + strlen(key), NULL, 10);
        state.sleeps = at[-1] == '\n' ? strtoull(at + strlen(key), NULL, 10) : state.sleeps;
    }
    return state;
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

uint64_t procEffectiveId(pid_t pid, const char *field)
{
    char path[64], key[64];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    snprintf(key, sizeof key, "%s:\t%" PRIu64 "\t", field, procStatus(pid, field, 10, 0));
    return hostNumber(path, key, 10, UINT64_MAX);
}

bool procSignalPending(pid_t pid, int signal)
{
    return (procStatus(pid, "ShdPnd", 16, 0) | procStatus(pid, "SigPnd", 16, 0)) >> (signal - 1) &
           1;
}

static FILE *streamOf(int fd)
{
    FILE *file = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (fd >= 0 && !file)
        close(fd);
    return file;
}

char **procCommand(pid_t pid, Pool *pool)
{
    enum { MAX_WORDS = 256 };
    FILE *file = streamOf(procOpen(pid, "cmdline"));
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

static bool readRegions(AddressSpace *space, FILE *maps)
{
    MapsEntries entries = {0};
    bool ok = procMapsRead(maps, &space->pool, &entries);
    for (size_t i = 0; ok && i < entries.count; i++) {
        const MapsEntry *entry = &entries.items[i];
        ok = VECTOR_PUSH(space->regions, (Region){entry->mapping, entry->device, entry->inode,
                                                  entry->shared, .fd = -1});
    }
    free(entries.items);
    return ok;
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

bool spaceRead(AddressSpace *space, Proc proc, CodeFiles *files, Error *error)
{
    pid_t pid = proc.pid;
    *space = (AddressSpace){0};
    FILE *maps = streamOf(openOrReuse(pid, "maps", proc.maps));
    if (!maps)
        return failWith(error, "cannot read /proc/%d/maps: %s", pid, strerror(errno));
    bool ok = readRegions(space, maps);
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
