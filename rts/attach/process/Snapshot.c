/* Note [What a frozen snapshot copies]
 *
 * A private page that the process has never written is still what it was mapped from: zeros, or a
 * page of a file. /proc/PID/pagemap tells the two kinds apart, so only written pages are copied
 * while the process waits; the others are made up later, from files that we keep open. That leaves
 * out code, the unused depth of thread stacks and the untouched part of the C heap, and takes in
 * relocated read-only data, with no rule about either. Shared mappings and mapped data files hold
 * nothing of the runtime's, and are missing from the snapshot.
 */
#include "attach/process/Snapshot.h"

#include "heap/Index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Source {
    Proc proc;
    int mem; /* a clone's /proc/PID/mem, or -1 */
    AddressSpace space;
    bool frozen, lost;
} Source;

/* Scanning a sanitizer's terabytes of shadow would take minutes. */
static const uint64_t MAX_REGION_BYTES = 1ull << 40;

/* A C heap larger than this is mostly not the runtime's, and better read on demand. */
enum { MAX_FOREIGN_BYTES = 64 << 20, PAGEMAP_STEP = 4096 };

/* process_vm_readv is the faster, but it pins what it reads, and to pin a page that two processes
 * share, the kernel first copies it. */
static bool readProcess(Source *source, Addr address, char *buffer, size_t size)
{
    if (source->mem < 0) {
        bool ok = procRead(source->proc, address, buffer, size);
        source->lost |= !ok && errno == ESRCH;
        return ok;
    }
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(source->mem, buffer + done, size - done, (off_t)(address + done));
        source->lost |= got == 0;
        if (got <= 0)
            return false;
        done += got;
    }
    return true;
}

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
    if (!source->frozen)
        return readProcess(source, address, buffer, size);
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
    if (source->mem >= 0)
        close(source->mem);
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
    *source = (Source){.proc = proc, .mem = -1};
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

typedef struct Copier {
    Memory *memory;
    int pagemap;
    uint64_t bytesLeft;
} Copier;

static bool copyPages(Copier *copier, Addr start, size_t pages)
{
    uint64_t size = pages * PAGE_BYTES;
    copier->bytesLeft -= size < copier->bytesLeft ? size : copier->bytesLeft;
    return copier->bytesLeft > 0 && memoryView(copier->memory, start, size);
}

static bool copyWrittenPages(Copier *copier, Addr start, size_t pages)
{
    uint64_t entries[PAGEMAP_STEP];
    if (!procReadPagemap(copier->pagemap, start, entries, pages))
        return copyPages(copier, start, pages);
    for (size_t page = 0; page < pages; page++) {
        size_t first = page;
        while (page < pages && isWritten(entries[page]))
            page++;
        if (page > first && !copyPages(copier, start + first * PAGE_BYTES, page - first))
            return false;
    }
    return true;
}

static bool copyRegion(Copier *copier, const Region *region)
{
    Addr start = region->mapping.start, end = region->mapping.end;
    if (region->inode && region->fd < 0)
        return copyPages(copier, start, (end - start) / PAGE_BYTES);
    for (; start < end; start += (Addr)PAGEMAP_STEP * PAGE_BYTES) {
        size_t pages = (end - start) / PAGE_BYTES;
        if (!copyWrittenPages(copier, start, pages < PAGEMAP_STEP ? pages : PAGEMAP_STEP))
            return false;
    }
    return true;
}

static bool holdsMegablocks(const Region *region, const Heap *heap)
{
    const Addr *megablocks = heap->megablocks.items;
    return heap->megablocks.count > 0 && !region->inode && region->mapping.end > megablocks[0] &&
           region->mapping.start <= megablocks[heap->megablocks.count - 1];
}

/* Leaves out the regions of `heap`, which may be NULL. False if there is more than `limit`. */
static bool freezeRegions(Snapshot *snapshot, const Heap *heap, uint64_t limit)
{
    Source *source = snapshot->source;
    Copier copier = {snapshot->memory, procOpenPagemap(source->proc), limit};
    for (size_t i = 0; i < source->space.regions.count && copier.bytesLeft > 0; i++) {
        Region *region = &source->space.regions.items[i];
        if (isKept(region) &&
            ((heap && holdsMegablocks(region, heap)) || !copyRegion(&copier, region)))
            region->mapping.readable = false; /* what is not here by now is missing, not zeros */
    }
    if (copier.pagemap >= 0)
        close(copier.pagemap);
    source->frozen = copier.bytesLeft > 0;
    return source->frozen;
}

bool snapshotFreeze(Snapshot *snapshot, Error *error)
{
    freezeRegions(snapshot, NULL, UINT64_MAX);
    bool lost = snapshot->source->lost;
    if (!lost && !memoryExhausted(snapshot->memory))
        return true;
    memoryClose(snapshot->memory);
    *snapshot = (Snapshot){0};
    return failWith(error, lost ? "the program ended while it was being copied"
                                : "there was not enough memory for a copy of the heap");
}

void snapshotSharesPages(Snapshot *snapshot)
{
    snapshot->source->mem = procOpen(snapshot->source->proc.pid, "mem");
}

bool snapshotFreezeHeap(Snapshot *snapshot, Heap *heap, bool settled, const bool *cancel)
{
    Addr next = 0;
    bool knowsNursery = settled && !heapIsApproximate(heap);
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        if (group->owner == OWNER_FREE ||
            (knowsNursery && group->owner == OWNER_NURSERY && group->free == group->start))
            continue;
        next = next > group->start ? next : group->start & -(Addr)MEGABLOCK_BYTES;
        for (Cell cell; next < groupEnd(group); next += MEGABLOCK_BYTES)
            if ((cancel && __atomic_load_n(cancel, __ATOMIC_RELAXED)) ||
                !heapCellOf(heap, next, &cell) || !heapWordsAt(heap, cell))
                return false;
    }
    return freezeRegions(snapshot, heap, MAX_FOREIGN_BYTES);
}

bool snapshotLost(const Snapshot *snapshot)
{
    return snapshot->source->lost;
}
