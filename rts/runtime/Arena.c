/* Arenas take address space at once, and memory as they need it. */
#include "Arena.h"

#include <sys/mman.h>

enum { RESERVED_BYTES = 256 << 20, COMMIT_STEP = 64 << 10 };

static size_t roundUp(size_t n, size_t unit)
{
    return (n + unit - 1) / unit * unit;
}

void *rtsArenaAlloc(RtsArena *arena, size_t bytes)
{
    if (!arena->base) {
        void *base = mmap(NULL, RESERVED_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (base == MAP_FAILED)
            return NULL;
        arena->base = base;
        madvise(base, RESERVED_BYTES, MADV_DONTDUMP); /* or gcore would write all of it */
    }
    if (bytes > RESERVED_BYTES - arena->used)
        return NULL;
    size_t end = arena->used + roundUp(bytes, 8);
    if (end > arena->committed) {
        size_t more = roundUp(end - arena->committed, COMMIT_STEP);
        if (mprotect(arena->base + arena->committed, more, PROT_READ | PROT_WRITE) != 0)
            return NULL;
        madvise(arena->base + arena->committed, more, MADV_DODUMP);
        arena->committed += more;
    }
    void *p = arena->base + arena->used;
    arena->used = end;
    return p;
}

void rtsArenaFree(RtsArena *arena)
{
    if (arena->base)
        munmap(arena->base, RESERVED_BYTES);
    *arena = (RtsArena){0};
}
