/* One heap at one moment: its megablocks, who owns each block group, and its roots. */
#pragma once

#include "base/Pool.h"
#include "heap/Target.h"

typedef enum BlockOwner {
    OWNER_LOST,      /* on no list */
    OWNER_UNCHECKED, /* on no list that we found, but some list could not be found or read */
    OWNER_FREE,
    OWNER_NURSERY,
    OWNER_GENERATION, /* small objects, also those in the collector's workspaces */
    OWNER_LARGE,
    OWNER_PINNED, /* small pinned objects share the block */
    OWNER_COMPACT,
    OWNER_REMEMBERED_SET,
    OWNER_RUNTIME, /* executable memory, arenas, mark stacks */
    OWNER_COUNT
} BlockOwner;

/* In a group's flags, beside its descriptor's own: a pinned block that a capability still holds.
 * No generation has it yet, so the runtime's live figure leaves it out. */
enum { GROUP_UNCOUNTED = 1 << 15 };
/* Likewise: a group of OWNER_GENERATION that is a segment; see Segments.h. Its `free` is its end.
 */
enum { GROUP_SEGMENT = 1 << 14 };

typedef struct BlockGroup {
    Addr start;
    Addr free;       /* the end of what is in use, between `start` and the end of the group */
    uint32_t blocks; /* as its descriptor says, so 252 + 256 x (n - 1) for n megablocks */
    uint16_t flags;
    uint8_t generation;
    uint8_t owner; /* a BlockOwner */
} BlockGroup;

typedef enum RootKind {
    ROOT_THREAD,         /* every unfinished TSO, reachable or not */
    ROOT_STABLE_POINTER, /* `index` is its number */
    ROOT_CAF,            /* a CAF that the runtime keeps whether or not code can reach it */
    ROOT_WEAK,           /* a WEAK: alive only while its key is */
    ROOT_RUNTIME,        /* sparks, messages, finalizers that wait to run, and the like */
    ROOT_REGISTER,       /* a word of a running thread that may not be a pointer at all */
} RootKind;

typedef struct Root {
    Addr closure; /* may be tagged */
    RootKind kind;
    uint32_t index;
} Root;

/* A stack whose thread was running, so that its own `sp` is stale. Frames parse from this one. */
typedef struct RunningStack {
    Addr stack, sp;
} RunningStack;

/* All zero unless GHC's nonmoving collector has the oldest generation. */
typedef struct Nonmoving {
    Addr generation;
    bool marking;     /* a cycle has begun, and has not come to its sweep */
    bool mayBeAtWork; /* some OS thread was in the runtime's code, and so may be freeing blocks */
    uint16_t slotBytes[UINT8_MAX + 1]; /* by size class */
} Nonmoving;

typedef struct ThreadLabel {
    uint64_t thread;
    Addr text; /* a C string */
} ThreadLabel;

typedef struct Heap {
    Target *target;
    Memory *memory;

    VECTOR(Addr) megablocks;   /* those mapped, ascending */
    VECTOR(BlockGroup) groups; /* ascending; together they cover every usable block once */
    VECTOR(Root) roots;
    VECTOR(RunningStack) runningStacks;
    VECTOR(ThreadLabel) labels; /* ascending; see threadReadLabel */

    bool collecting;         /* in mid-GC: there may be forwarding pointers */
    uint64_t countedBytes;   /* the runtime's own count of what the generations hold */
    uint64_t peakMegablocks; /* 0 if unknown */
    uint64_t peakBlocks;     /* most blocks ever allocated at once; 0 if unknown */
    uint64_t peakLiveBytes;  /* the most that a major GC has found live; 0 if unknown */
    const char *unchecked;   /* why some groups are OWNER_UNCHECKED, or NULL */

    /* For a runtime that records who allocated each group: "function (File.c:12)", or NULL. */
    const char *(*allocationSite)(const struct Heap *heap, Addr descriptor, char *buffer,
                                  size_t size);

    struct HeapIndex *index; /* see Index.h */
    struct Late *late;       /* NULL unless the program has run on since the moment; see Late.h */

    unsigned oldestGeneration;
    uint64_t collections, majorCollections;
    Nonmoving nonmoving;
} Heap;

/* Reads the structures of a runtime that is stopped. The Memory must outlive the Heap. Fails,
 * with the reason, if the heap does not fit the layout. */
Heap *heapOpen(Target *target, Memory *memory, Error *error);
void heapClose(Heap *heap);

static inline bool heapIsApproximate(const Heap *heap)
{
    return heap->collecting || heap->runningStacks.count > 0;
}

/* Whether a mapping is among those that have the megablocks. */
static inline bool heapIsIn(const Heap *heap, const Mapping *mapping)
{
    const Addr *megablocks = heap->megablocks.items;
    return heap->megablocks.count > 0 && mapping->name[0] != '/' && mapping->end > megablocks[0] &&
           mapping->start <= megablocks[heap->megablocks.count - 1];
}

/* Whether a closure may differ from one read to the next, so that two walks may not agree. */
static inline bool heapIsUnstable(const Heap *heap)
{
    return heap->late && memoryUsesCache(heap->memory);
}

/* Whether all that was read of the heap is void, as after a major GC of a program that ran on. */
static inline bool heapIsSpoiled(const Heap *heap)
{
    return memoryIsSpoiled(heap->memory);
}

static inline Addr descriptorOf(Addr address)
{
    Addr offset = address & (MEGABLOCK_BYTES - 1);
    return address - offset + offset / BLOCK_BYTES * DESCRIPTOR_BYTES;
}

/* The blocks that a group counts for in the totals, where every megablock has 252. */
static inline uint64_t countedBlocks(const BlockGroup *group)
{
    uint64_t megablocks = ((uint64_t)group->blocks + FIRST_BLOCK + 255) / 256;
    return group->blocks > USABLE_BLOCKS ? megablocks * USABLE_BLOCKS : group->blocks;
}
