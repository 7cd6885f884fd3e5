#include "ClosureMemory.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "Arena.h"
#include "MBlock.h"
#include "Primitives.h"
#include "base/Pool.h"

typedef struct {
    VECTOR(Mapping) list;
    bool failed;
} Ranges;

static void addRange(void *context, const void *start, size_t bytes)
{
    Ranges *ranges = context;
    Mapping range = {.start = (Addr)start, .end = (Addr)start + bytes, .readable = true};
    ranges->failed |= !VECTOR_PUSH(ranges->list, range);
}

/* The built-in info tables and closures are in the executable, or in a library that embeds us. */
static int addSegments(struct dl_phdr_info *object, size_t size, void *ranges)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R)
            addRange(ranges, (void *)(object->dlpi_addr + segment->p_vaddr), segment->p_memsz);
    }
    return 0;
}

static int byStart(const void *a, const void *b)
{
    return COMPARE(((const Mapping *)a)->start, ((const Mapping *)b)->start);
}

/* An argument may be a constant of the executable. Returns how many ranges are left. */
static size_t mergeOverlaps(Mapping *ranges, size_t count)
{
    size_t kept = 0;
    sortArray(ranges, count, sizeof *ranges, byStart);
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || ranges[i].start >= ranges[kept - 1].end)
            ranges[kept++] = ranges[i];
        else if (ranges[i].end > ranges[kept - 1].end)
            ranges[kept - 1].end = ranges[i].end;
    }
    return kept;
}

/* HEAP_ALLOCED, for a caller without sm_mutex, while other threads map megablocks. */
static bool isInMegablocks(Addr address, size_t size)
{
    const Addr limit = (Addr)N_REGIONS << REGION_SHIFT;
    if (address >= limit || size > limit - address)
        return false;
    Addr at = address & ~MBLOCK_MASK;
    do {
        const uint8_t *region = LOAD_ACQUIRE(&mblock_map[at >> REGION_SHIFT]);
        if (!region || !LOAD_ACQUIRE(&region[(at >> MBLOCK_SHIFT) % MBLOCKS_PER_REGION]))
            return false;
        at += MBLOCK_SIZE;
    } while (at < address + size);
    return true;
}

Memory *openClosureMemory(Error *error)
{
    Ranges ranges = {0};
    dl_iterate_phdr(addSegments, &ranges);
    visitArenas(addRange, &ranges);
    for (int i = 0; i < prog_argc; i++)
        addRange(&ranges, prog_argv[i], strlen(prog_argv[i]) + 1);
    MemorySpec spec = {.mappings = ranges.list.items,
                       .mappingCount = mergeOverlaps(ranges.list.items, ranges.list.count),
                       .isAlsoMapped = isInMegablocks};
    Memory *memory = ranges.failed ? NULL : memoryOpenOwn(&spec, error);
    if (ranges.failed)
        failNoMemory(error);
    free(ranges.list.items);
    return memory;
}
