/* Note [What a frozen snapshot copies]
 *
 * A private page that the process has never written is still what it was mapped from: zeros, or a
 * page of a file. /proc/PID/pagemap tells the two kinds apart, so only written pages are copied
 * while the process waits; the others are made up later, from files that we keep open. That leaves
 * out code, the unused depth of thread stacks and the untouched part of the C heap, and takes in
 * relocated read-only data, with no rule about either. Shared mappings and mapped data files hold
 * nothing of the runtime's, and are missing from the snapshot.
 */
#include "attach/Snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Source {
    pid_t pid;
    AddressSpace space;
    bool frozen, lost;
} Source;

/* Scanning a sanitizer's terabytes of shadow would take minutes. */
static const uint64_t MAX_REGION_BYTES = 1ull << 40;

static bool isKept(const Region *region)
{
    const Mapping *mapping = &region->mapping;
    if (!mapping->readable || region->shared || mapping->end - mapping->start > MAX_REGION_BYTES)
        return false;
    return region->inode ? region->ofCodeFile : strncmp(mapping->name, "[v", 2) != 0;
}

static bool readUnwritten(const Region *region, Addr address, char *buffer, size_t size)
{
    if (!isKept(region))
        return false;
    ssize_t got = 0;
    if (region->inode)
        got = pread(region->fd, buffer, size,
                    (off_t)(region->mapping.offset + address - region->mapping.start));
    if (got < 0 || (region->inode && size - got >= PAGE_BYTES))
        return false;
    memset(buffer + got, 0, size - got);
    return true;
}

static bool readSource(void *context, Addr address, void *buffer, size_t size)
{
    Source *source = context;
    if (!source->frozen) {
        bool ok = procRead(source->pid, address, buffer, size);
        source->lost |= !ok && errno == ESRCH;
        return ok;
    }
    for (size_t done = 0; done < size;) {
        const Region *region = spaceRegionAt(&source->space, address + done);
        if (!region)
            return false;
        size_t left = region->mapping.end - (address + done);
        size_t part = size - done < left ? size - done : left;
        if (!readUnwritten(region, address + done, (char *)buffer + done, part))
            return false;
        done += part;
    }
    return true;
}

static void releaseSource(void *context)
{
    Source *source = context;
    spaceFree(&source->space);
    free(source);
}

bool snapshotOpen(Snapshot *snapshot, pid_t pid, CodeFiles *files, const Registers *threads,
                  size_t threadCount, Error *error)
{
    *snapshot = (Snapshot){0};
    Source *source = calloc(1, sizeof *source);
    if (!source)
        return failNoMemory(error);
    source->pid = pid;
    AddressSpace *space = &source->space;
    if (!spaceRead(space, pid, files, error)) {
        free(source);
        return false;
    }
    Mapping *mappings = poolAlloc(&space->pool, space->regions.count, sizeof *mappings);
    if (!mappings) {
        releaseSource(source);
        return failNoMemory(error);
    }
    for (size_t i = 0; i < space->regions.count; i++)
        mappings[i] = space->regions.items[i].mapping;
    MemorySpec spec = {.read = readSource,
                       .source = source,
                       .release = releaseSource,
                       .mappings = mappings,
                       .mappingCount = space->regions.count,
                       .threads = threads,
                       .threadCount = threadCount};
    snapshot->memory = memoryOpen(&spec, error);
    snapshot->source = snapshot->memory ? source : NULL;
    return snapshot->memory != NULL;
}

static bool isWritten(uint64_t pagemapEntry)
{
    bool present = pagemapEntry >> 63 & 1, swapped = pagemapEntry >> 62 & 1;
    bool ofFile = pagemapEntry >> 61 & 1;
    return (present || swapped) && !ofFile;
}

static bool copyWrittenPages(Memory *memory, int pagemap, Addr start, size_t pages)
{
    uint64_t entries[pages];
    off_t at = (off_t)(start / PAGE_BYTES * sizeof *entries);
    if (pread(pagemap, entries, sizeof entries, at) != (ssize_t)sizeof entries)
        return memoryView(memory, start, pages * PAGE_BYTES) != NULL;
    for (size_t page = 0; page < pages; page++) {
        size_t first = page;
        while (page < pages && isWritten(entries[page]))
            page++;
        if (page > first &&
            !memoryView(memory, start + first * PAGE_BYTES, (page - first) * PAGE_BYTES))
            return false;
    }
    return true;
}

static bool copyRegion(Memory *memory, int pagemap, const Region *region)
{
    enum { STEP = 4096 };
    Addr start = region->mapping.start, end = region->mapping.end;
    if (region->inode && region->fd < 0)
        return memoryView(memory, start, end - start) != NULL;
    for (; start < end; start += (Addr)STEP * PAGE_BYTES) {
        size_t pages = (end - start) / PAGE_BYTES;
        if (!copyWrittenPages(memory, pagemap, start, pages < STEP ? pages : STEP))
            return false;
    }
    return true;
}

bool snapshotFreeze(Snapshot *snapshot, Error *error)
{
    Source *source = snapshot->source;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/pagemap", source->pid);
    int pagemap = open(path, O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < source->space.regions.count; i++) {
        Region *region = &source->space.regions.items[i];
        if (isKept(region) && !copyRegion(snapshot->memory, pagemap, region))
            region->mapping.readable = false; /* what is not here by now is missing, not zeros */
    }
    if (pagemap >= 0)
        close(pagemap);
    source->frozen = true;
    if (!source->lost && !memoryExhausted(snapshot->memory))
        return true;
    failWith(error, source->lost ? "the program ended while it was being copied"
                                 : "there was not enough memory for a copy of the heap");
    memoryClose(snapshot->memory);
    *snapshot = (Snapshot){0};
    return false;
}

bool snapshotLost(const Snapshot *snapshot)
{
    return snapshot->source->lost;
}
