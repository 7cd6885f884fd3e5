/* Adjacent readable mappings form a run. A run is mirrored in one local reservation, made when it
 * is first viewed, so any range within it is contiguous here too. A bit for each page says whether
 * the page has been fetched.
 *
 * Note [Huge pages for the mirror]
 * A huge page is far cheaper to fill and to free than its 512 small ones, and to jump about in. But
 * the descriptors of every megablock are read, free ones too, so a mirror of huge pages alone would
 * be as large as all that the target has mapped. A view gets them only where it covers one whole.
 * The kernel gives none where it has a table of small pages, so that part is mapped anew, and the
 * few pages that were there are put back. */
#include "base/Memory.h"

#include "base/Arch.h"
#include "base/Pager.h"
#include "base/Pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = SMALLEST_PAGE_BYTES, LONG_VIEW = 16 * PAGE, VIEWS_REMEMBERED = 61 };
enum { PAGES_PER_HUGE = HUGE_PAGE_BYTES / PAGE, MOST_PUT_BACK = 16 };
enum { FILLS_PER_CHECK = 32 };
enum { ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

typedef struct Run {
    Addr start, end;
    uint8_t *bytes; /* bytes[0] mirrors the start of the page that holds `start` */
    uint8_t *fetched;
    uint8_t *reservation;
    bool mayBeHuge; /* then `bytes` lies in a huge page as what it mirrors does */
} Run;

struct Memory {
    MemorySpec spec;
    bool own, exhausted, spoiled;
    Pool pool;
    Run *runs, *lastRun;
    size_t runCount;
    VECTOR(uint8_t *) hugePages;
    Run *cached; /* the run that `pager` serves, or NULL */
    Pager *pager;
    uint64_t fills;
    /* A large array is viewed once for each element; checking its pages each time is quadratic. */
    struct View {
        Addr address;
        size_t size;
    } whole[VIEWS_REMEMBERED];
};

static Addr runBase(const Run *run)
{
    return run->start & ~(Addr)(PAGE - 1);
}

static size_t runPages(const Run *run)
{
    return (run->end - runBase(run) - 1) / PAGE + 1;
}

/* Room to align the mirror, the mirror, then its bitmap. */
static size_t reservationSize(const Run *run)
{
    size_t room = runPages(run) >= PAGES_PER_HUGE ? HUGE_PAGE_BYTES : 0;
    return room + runPages(run) * PAGE + runPages(run) / 8 + 1;
}

static void findRuns(Memory *memory)
{
    Run *run = NULL;
    for (size_t i = 0; i < memory->spec.mappingCount; i++) {
        const Mapping *mapping = &memory->spec.mappings[i];
        if (!mapping->readable || mapping->end <= mapping->start || mapping->end >> 56)
            continue;
        if (!run || run->end != mapping->start) {
            run = &memory->runs[memory->runCount++];
            run->start = mapping->start;
        }
        run->end = mapping->end;
    }
}

static bool copySpec(Memory *memory, const MemorySpec *spec)
{
    Pool *pool = &memory->pool;
    Mapping *mappings = poolCopy(pool, spec->mappings, spec->mappingCount, sizeof *mappings);
    for (size_t i = 0; mappings && i < spec->mappingCount; i++) {
        mappings[i].name = poolString(pool, mappings[i].name ? mappings[i].name : "");
        mappings[i].file = poolString(pool, mappings[i].file);
    }
    memory->spec = *spec;
    memory->spec.machine = spec->machine ?: HOST_MACHINE;
    memory->spec.mappings = mappings;
    memory->spec.threads = poolCopy(pool, spec->threads, spec->threadCount, sizeof(Registers));
    memory->runs = poolAlloc(pool, spec->mappingCount, sizeof(Run));
    return !pool->failed;
}

Memory *memoryOpen(const MemorySpec *spec, Error *error)
{
    Memory *memory = calloc(1, sizeof *memory);
    if (memory && copySpec(memory, spec)) {
        findRuns(memory);
        return memory;
    }
    if (memory)
        memoryClose(memory);
    else if (spec->release)
        spec->release(spec->source);
    failNoMemory(error);
    return NULL;
}

Memory *memoryOpenOwn(const MemorySpec *spec, Error *error)
{
    Memory *memory = memoryOpen(spec, error);
    if (memory)
        memory->own = true;
    return memory;
}

void memoryClose(Memory *memory)
{
    if (!memory)
        return;
    pagerClose(memory->pager);
    if (memory->spec.release)
        memory->spec.release(memory->spec.source);
    for (size_t i = 0; i < memory->hugePages.count; i++)
        sparePagesKeep(memory->hugePages.items[i], HUGE_PAGE_BYTES);
    free(memory->hugePages.items);
    for (size_t i = 0; i < memory->runCount; i++)
        if (memory->runs[i].bytes)
            munmap(memory->runs[i].reservation, reservationSize(&memory->runs[i]));
    poolFree(&memory->pool);
    free(memory);
}

static int compareRun(const void *key, const void *item)
{
    Addr address = *(const Addr *)key;
    const Run *run = item;
    return address < run->start ? -1 : address >= run->end;
}

static Run *runAt(Memory *memory, Addr address)
{
    if (!memory->lastRun || compareRun(&address, memory->lastRun) != 0)
        memory->lastRun =
            bsearch(&address, memory->runs, memory->runCount, sizeof(Run), compareRun);
    return memory->lastRun;
}

static bool reserve(Memory *memory, Run *run)
{
    size_t size = reservationSize(run);
    int file = memory->spec.openScratch ? memory->spec.openScratch(size) : -1;
    void *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, file >= 0 ? MAP_SHARED : ANONYMOUS, file, 0);
    if (file >= 0)
        close(file);
    if (bytes == MAP_FAILED) {
        memory->exhausted = true;
        return false;
    }
    run->bytes = run->reservation = bytes;
    run->mayBeHuge = file < 0 && runPages(run) >= PAGES_PER_HUGE;
    if (run->mayBeHuge) {
        run->bytes += (runBase(run) - (Addr)bytes) % HUGE_PAGE_BYTES;
        madvise(bytes, size, MADV_NOHUGEPAGE); /* some machines give them unasked */
    }
    run->fetched = run->bytes + runPages(run) * PAGE;
    return true;
}

static bool isFetched(const Run *run, size_t page)
{
    return run->fetched[page / 8] >> page % 8 & 1;
}

/* See Note [Huge pages for the mirror]. */
static __attribute__((noinline)) bool makeHuge(Memory *memory, const Run *run, size_t first)
{
    uint8_t kept[MOST_PUT_BACK][PAGE], *bytes = run->bytes + first * PAGE;
    size_t pages[MOST_PUT_BACK], count = 0;
    for (size_t page = 0; page < PAGES_PER_HUGE; page++) {
        if (!isFetched(run, first + page))
            continue;
        if (count == MOST_PUT_BACK)
            return true;
        pages[count++] = page;
    }
    for (size_t i = 0; i < count; i++)
        memcpy(kept[i], bytes + pages[i] * PAGE, PAGE);
    if (!VECTOR_PUSH(memory->hugePages, bytes) ||
        (!sparePagesFill(bytes, HUGE_PAGE_BYTES) &&
         mmap(bytes, HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, ANONYMOUS | MAP_FIXED, -1, 0) !=
             bytes)) {
        memory->exhausted = true;
        return false;
    }
    madvise(bytes, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    for (size_t i = 0; i < count; i++)
        memcpy(bytes + pages[i] * PAGE, kept[i], PAGE);
    return true;
}

/* Fetches the pages [first, end), none of which is here yet. */
static bool fetch(Memory *memory, Run *run, size_t first, size_t end)
{
    Addr base = runBase(run), from = base + first * PAGE, to = base + end * PAGE;
    from = from < run->start ? run->start : from;
    to = to > run->end ? run->end : to;
    if (end - first > 1) { /* one call is much cheaper than a fault for each page */
        uint8_t *start = run->bytes + first * PAGE;
        size_t before = (uintptr_t)start % (size_t)getpagesize();
        madvise(start - before, before + (end - first) * PAGE, MADV_POPULATE_WRITE);
    }
    if (!memory->spec.read(memory->spec.source, from, run->bytes + (from - base), to - from))
        return false;
    for (size_t page = first; page < end; page++)
        run->fetched[page / 8] |= 1u << page % 8;
    return true;
}

static bool areFetched(const Run *run, size_t first, size_t end)
{
    while (first < end && isFetched(run, first))
        first++;
    return first == end;
}

/* Once the Memory is spoiled, zeros bring each walk over it to an early end. */
static void fillPiece(void *context, size_t offset, uint8_t *piece)
{
    Memory *memory = context;
    const Run *run = memory->cached;
    size_t first = offset / PAGE, end = first + PIECE_BYTES / PAGE;
    end = end < runPages(run) ? end : runPages(run);
    if (++memory->fills % FILLS_PER_CHECK == 0)
        memoryIsSpoiled(memory);
    if (!memory->spoiled && first < end && !areFetched(run, first, end) &&
        !memoryReadSource(memory, runBase(run) + offset, piece, (end - first) * PAGE))
        memory->spoiled = true;
    if (memory->spoiled)
        memset(piece, 0, PIECE_BYTES);
    for (size_t page = first; page < end && !memory->spoiled; page++)
        if (isFetched(run, page))
            memcpy(piece + (page - first) * PAGE, run->bytes + page * PAGE, PAGE);
}

bool memoryUseCache(Memory *memory, Addr address, size_t mostCacheBytes)
{
    Run *run = runAt(memory, address);
    if (run && (run->bytes || reserve(memory, run)))
        memory->pager = pagerOpen(runPages(run) * PAGE, mostCacheBytes, fillPiece, memory);
    memory->cached = memory->pager ? run : NULL;
    return memory->pager != NULL;
}

bool memoryUsesCache(const Memory *memory)
{
    return memory->pager != NULL;
}

bool memoryReadSource(Memory *memory, Addr address, void *buffer, size_t size)
{
    return memory->spec.read(memory->spec.source, address, buffer, size);
}

bool memoryIsSpoiled(Memory *memory)
{
    if (!memory->spoiled && memory->spec.isSpoiled)
        memory->spoiled = memory->spec.isSpoiled(memory->spec.source);
    return memory->spoiled;
}

const void *memoryView(Memory *memory, Addr address, size_t size)
{
    if (memory->spec.isAlsoMapped && memory->spec.isAlsoMapped(address, size))
        return (const void *)address;
    Run *run = runAt(memory, address);
    if (!run || size > run->end - address)
        return NULL;
    if (memory->own)
        return (const void *)address;
    if (!run->bytes && !reserve(memory, run))
        return NULL;
    size_t offset = address - runBase(run), end = (offset + size + PAGE - 1) / PAGE;
    if (run == memory->cached) {
        bool isKept = size <= LONG_VIEW && areFetched(run, offset / PAGE, end);
        return (isKept ? run->bytes : pagerBytes(memory->pager)) + offset;
    }
    struct View *whole = size >= LONG_VIEW ? &memory->whole[address % VIEWS_REMEMBERED] : NULL;
    if (whole && whole->address == address && whole->size >= size)
        return run->bytes + offset;
    for (Addr at = (address + HUGE_PAGE_BYTES - 1) & -(Addr)HUGE_PAGE_BYTES;
         run->mayBeHuge && at + HUGE_PAGE_BYTES <= address + size; at += HUGE_PAGE_BYTES)
        if (!makeHuge(memory, run, (at - runBase(run)) / PAGE))
            return NULL;
    for (size_t page = offset / PAGE; page < end; page++) {
        size_t first = page;
        while (page < end && !isFetched(run, page))
            page++;
        if (page > first && !fetch(memory, run, first, page))
            return NULL;
    }
    if (whole)
        *whole = (struct View){address, size};
    return run->bytes + offset;
}

void memoryBlank(Memory *memory, Addr address, size_t size)
{
    void *copy = memory->own ? NULL : (void *)memoryView(memory, address, size);
    if (copy)
        memset(copy, 0, size);
}

bool memoryRead(Memory *memory, Addr address, void *buffer, size_t size)
{
    const void *bytes = memoryView(memory, address, size);
    if (bytes)
        memcpy(buffer, bytes, size);
    return bytes != NULL;
}

bool memoryField(Memory *memory, Addr address, unsigned width, uint64_t *value)
{
    *value = 0;
    return width <= sizeof *value && memoryRead(memory, address, value, width);
}

bool memoryWord(Memory *memory, Addr address, uint64_t *value)
{
    return memoryField(memory, address, sizeof *value, value);
}

bool memoryString(Memory *memory, Addr address, char *buffer, size_t size)
{
    size_t length = 0;
    const char *byte = memoryView(memory, address, 1);
    bool found = byte != NULL;
    while (byte && *byte && length + 1 < size) {
        buffer[length++] = *byte;
        byte = memoryView(memory, address + length, 1);
    }
    buffer[length] = '\0';
    return found;
}

bool memoryExhausted(const Memory *memory)
{
    return memory->exhausted;
}

Addr memoryRunEnd(Memory *memory, Addr address)
{
    const Run *run = runAt(memory, address);
    return run ? run->end : address;
}

const Mapping *memoryMappings(const Memory *memory, size_t *count)
{
    *count = memory->spec.mappingCount;
    return memory->spec.mappings;
}

static int compareMapping(const void *key, const void *item)
{
    Addr address = *(const Addr *)key;
    const Mapping *mapping = item;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const Mapping *memoryMappingAt(const Memory *memory, Addr address)
{
    return bsearch(&address, memory->spec.mappings, memory->spec.mappingCount, sizeof(Mapping),
                   compareMapping);
}

const Machine *memoryMachine(const Memory *memory)
{
    return memory->spec.machine;
}

const Registers *memoryThreads(const Memory *memory, size_t *count)
{
    *count = memory->spec.threadCount;
    return memory->spec.threads;
}
