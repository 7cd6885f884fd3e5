/* Note [What a whole copy has]
 *
 * It has the megablocks that are in use, and of the other mappings the pages that the process has
 * written. A private page that it has never written is still what it was mapped from: zeros, or a
 * page of a file. /proc/PID/pagemap tells the two kinds apart, and those pages are made up later,
 * from files that we keep open. That leaves out code and the untouched part of the C heap, and
 * takes in relocated read-only data, with no rule about either.
 *
 * The runtime's own structures were read when the Heap was opened. So the stacks of OS threads, a
 * large C heap, shared mappings and mapped data files are not copied, and are read on demand. */
#include "attach/process/Snapshot.h"

#include "heap/Index.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Source {
    Proc proc;
    AddressSpace space;
    bool *isCopied; /* for each region; NULL until snapshotCopyAll */
    Guard guard;    /* has no probe if there is none */
    bool ownsFiles, lost;
} Source;

/* Scanning a sanitizer's terabytes of shadow would take minutes. */
static const uint64_t MAX_REGION_BYTES = 1ull << 32;

enum { MAX_ANONYMOUS_BYTES = 16 << 20, PAGEMAP_STEP = 4096 };

static bool readUnwritten(const Region *region, Addr address, char *buffer, size_t size)
{
    ssize_t got = 0;
    if (region->inode)
        got = pread(region->fd, buffer, size,
                    (off_t)(region->mapping.offset + address - region->mapping.start));
    if (got < 0 || (region->inode && size - got >= PAGE_BYTES))
        return false;
    memset(buffer + got, 0, size - got);
    return true;
}

static bool readProcess(Source *source, Addr address, void *buffer, size_t size)
{
    bool ok = procRead(source->proc, address, buffer, size);
    source->lost |= !ok && errno == ESRCH && !source->isCopied;
    return ok;
}

static bool readSource(void *context, Addr address, void *buffer, size_t size)
{
    Source *source = context;
    if (!source->isCopied)
        return readProcess(source, address, buffer, size);
    for (size_t done = 0; done < size;) {
        const Region *region = spaceRegionAt(&source->space, address + done);
        if (!region)
            return false;
        size_t left = region->mapping.end - (address + done);
        size_t part = size - done < left ? size - done : left;
        if (!(source->isCopied[region - source->space.regions.items]
                  ? readUnwritten(region, address + done, (char *)buffer + done, part)
                  : readProcess(source, address + done, (char *)buffer + done, part)))
            return false;
        done += part;
    }
    return true;
}

/* The open file, unlike the process's id, does not pass to another program at an exec. */
static bool readSameProgram(void *context, Addr address, void *buffer, size_t size)
{
    const Source *source = context;
    return source->proc.mem < 0
               ? procRead(source->proc, address, buffer, size)
               : pread(source->proc.mem, buffer, size, (off_t)address) == (ssize_t)size;
}

/* A collection is counted before it clears its traces, so the second reading sees one that ended
 * during the first. */
static bool isSpoiled(void *context)
{
    Source *source = context;
    const Guard *guard = &source->guard;
    if (source->lost || !guard->probe.generations)
        return source->lost;
    GcCounters now;
    for (int i = 0; i < 2; i++)
        if (!readGcCounters(&guard->probe, readSameProgram, source, &now) ||
            now.majorCollections != guard->moment.majorCollections ||
            now.collectingMajor != guard->moment.collectingMajor ||
            (!guard->allowsMinorGcs && now.collections != guard->moment.collections))
            return true;
    return __atomic_load_n(guard->cancel, __ATOMIC_RELAXED);
}

static void releaseSource(void *context)
{
    Source *source = context;
    if (source->ownsFiles)
        procRelease(&source->proc);
    spaceFree(&source->space);
    free(source);
}

bool snapshotOpen(Snapshot *snapshot, Proc proc, CodeFiles *files, const Registers *threads,
                  size_t threadCount, Error *error)
{
    *snapshot = (Snapshot){0};
    Source *source = calloc(1, sizeof *source);
    if (!source)
        return failNoMemory(error);
    *source = (Source){.proc = proc};
    AddressSpace *space = &source->space;
    if (!spaceRead(space, proc, files, error)) {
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
                       .threadCount = threadCount,
                       .isSpoiled = isSpoiled};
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

static void keepFiles(Source *source)
{
    Proc *proc = &source->proc;
    if (!source->ownsFiles)
        *proc = (Proc){proc->pid, fcntl(proc->mem, F_DUPFD_CLOEXEC, 0), -1, procOpenPagemap(*proc)};
    source->ownsFiles = true;
}

void snapshotGuard(Snapshot *snapshot, const Guard *guard)
{
    keepFiles(snapshot->source);
    snapshot->source->guard = *guard;
}

/* Gives the written bytes of a region, or stops at more than `most`. With a Memory, copies them. */
static uint64_t visitWritten(const Source *source, const Region *region, Memory *memory,
                             uint64_t most)
{
    uint64_t entries[PAGEMAP_STEP], bytes = 0;
    for (Addr start = region->mapping.start; start < region->mapping.end && bytes <= most;
         start += (Addr)PAGEMAP_STEP * PAGE_BYTES) {
        size_t pages = (region->mapping.end - start) / PAGE_BYTES;
        pages = pages < PAGEMAP_STEP ? pages : PAGEMAP_STEP;
        bool isKnown = (!region->inode || region->fd >= 0) &&
                       procReadPagemap(source->proc.pagemap, start, entries, pages);
        for (size_t page = 0; page < pages; page++) {
            size_t first = page;
            while (page < pages && (!isKnown || isWritten(entries[page])))
                page++;
            uint64_t size = (page - first) * PAGE_BYTES;
            if (memory && size > 0 && !memoryView(memory, start + first * PAGE_BYTES, size))
                return UINT64_MAX;
            bytes += size;
        }
    }
    return bytes;
}

static bool holdsStack(const Region *region, const Memory *memory)
{
    size_t count;
    const Registers *threads = memoryThreads(memory, &count);
    for (size_t i = 0; i < count; i++)
        if (threads[i].sp >= region->mapping.start && threads[i].sp < region->mapping.end)
            return true;
    return false;
}

/* False if it is to be read on demand. */
static bool copyRegion(Snapshot *snapshot, const Region *region, uint64_t *anonymousLeft)
{
    const Mapping *mapping = &region->mapping;
    if (!mapping->readable || region->shared || mapping->end - mapping->start > MAX_REGION_BYTES ||
        (region->inode
             ? !region->ofCodeFile
             : strncmp(mapping->name, "[v", 2) == 0 || holdsStack(region, snapshot->memory)))
        return false;
    uint64_t bytes =
        region->inode ? 0 : visitWritten(snapshot->source, region, NULL, *anonymousLeft);
    if (bytes > *anonymousLeft)
        return false;
    *anonymousLeft -= bytes;
    return visitWritten(snapshot->source, region, snapshot->memory, MAX_REGION_BYTES) != UINT64_MAX;
}

static bool copyMegablocks(Heap *heap, bool settled)
{
    Addr next = 0;
    bool knowsNursery = settled && !heapIsApproximate(heap);
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        if (group->owner == OWNER_FREE ||
            (knowsNursery && group->owner == OWNER_NURSERY && group->free == group->start)) {
            memoryView(heap->memory, group->start & -(Addr)MEGABLOCK_BYTES,
                       (size_t)FIRST_BLOCK * BLOCK_BYTES);
            continue;
        }
        next = next > group->start ? next : group->start & -(Addr)MEGABLOCK_BYTES;
        for (Cell cell; next < groupEnd(group); next += MEGABLOCK_BYTES)
            if (heapIsSpoiled(heap) || !heapCellOf(heap, next, &cell) || !heapWordsAt(heap, cell))
                return false;
    }
    return true;
}

bool snapshotCopyAll(Snapshot *snapshot, Heap *heap, bool settled)
{
    Source *source = snapshot->source;
    AddressSpace *space = &source->space;
    keepFiles(source);
    bool *isCopied = poolAlloc(&space->pool, space->regions.count, sizeof *isCopied);
    if (!isCopied || !copyMegablocks(heap, settled))
        return false;
    uint64_t anonymousLeft = MAX_ANONYMOUS_BYTES;
    for (size_t i = 0; i < space->regions.count; i++)
        isCopied[i] = heapIsIn(heap, &space->regions.items[i].mapping) ||
                      copyRegion(snapshot, &space->regions.items[i], &anonymousLeft);
    if (heapIsSpoiled(heap) || memoryExhausted(snapshot->memory))
        return false;
    source->isCopied = isCopied;
    source->guard = (Guard){0};
    return true;
}
