/* What differs between runtimes, as rows of data; and the 64-bit constants that do not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WORD_BYTES = 8,
    BLOCK_BYTES = 4096,
    MEGABLOCK_SHIFT = 20,
    MEGABLOCK_BYTES = 1 << MEGABLOCK_SHIFT,
    DESCRIPTOR_BYTES = 64,
    FIRST_BLOCK = 4, /* the descriptors fill a megablock's first four blocks */
    USABLE_BLOCKS = 252,
    POINTER_TAG_MASK = 7,
    PROFILE_WORDS = 2, /* what -prof adds to a closure's header, and to an info table */
};

/* A block descriptor. Only the first of a group's descriptors is kept up to date. */
typedef struct Descriptor {
    uint64_t start, free, link, back, generation;
    uint16_t generationNumber, destination, node, flags;
    uint32_t blocks, padding[3];
} Descriptor;
_Static_assert(sizeof(Descriptor) == DESCRIPTOR_BYTES, "a descriptor fills a cache line");

#define FREE_GROUP_MARK UINT64_MAX /* the `free` of a group that the allocator holds */

enum {
    BLOCK_EVACUATED = 1,
    BLOCK_LARGE = 2,
    BLOCK_PINNED = 4,
    BLOCK_COMPACT = 512,
    BLOCK_NONMOVING = 1024,
};

/* A segment of the nonmoving collector has a header, a mark byte for each slot, and the slots. */
enum {
    SEGMENT_BYTES = 8 * BLOCK_BYTES,
    SEGMENT_NEXT_FREE = 16, /* a slot's number, in two bytes */
    SEGMENT_MARKS = 18,
    SEGMENT_HEADER_BYTES = 24,
};

static inline uint32_t slotsInSegment(uint32_t slotBytes)
{
    return (SEGMENT_BYTES - SEGMENT_HEADER_BYTES) / (slotBytes + 1);
}

/* A generation begins with this. What follows depends on the runtime and on -threaded. */
typedef struct GenerationHead {
    uint32_t number;
    uint64_t blocks, blockCount, wordCount;
    uint64_t large, largeBlockCount, largeWordCount, newLargeWordCount;
    uint64_t compacts, compactBlockCount, imports, importBlockCount;
    uint64_t maxBlocks, threads, weaks, to;
    uint32_t collections, parallelCollections;
} GenerationHead;

/* One of GHC's generations ends with this: what the collector uses while it runs. */
typedef struct GenerationTail {
    uint64_t oldBlocks, oldBlockCount, liveEstimate;
    uint64_t scavengedLarge, scavengedLargeCount, liveCompacts, liveCompactCount;
    uint64_t bitmap, oldThreads, oldWeaks;
} GenerationTail;

/* Between the two, -threaded puts a lock, which in some builds keeps statistics. */
enum {
    PLAIN_GENERATION_BYTES = 232,
    LOCKED_GENERATION_BYTES = 368,
    COUNTING_GENERATION_BYTES = 384
};

/* What one of GHC's collector threads holds of one generation. */
typedef struct Workspace {
    uint64_t generation, collector;
    uint64_t todo, todoFree, todoLimit, todoSegment, todoQueue, overflow, overflowCount, todoLarge;
    uint64_t scavenged, scavengedBlockCount, scavengedWordCount;
    uint64_t partial, partialBlockCount, partialWordCount;
} Workspace;

/* Offsets in a Capability that are the same in every GHC. */
enum {
    CAPABILITY_REGISTER_TABLE = 24,
    CAPABILITY_THREAD = 896,
    CAPABILITY_NURSERY = 904,
    CAPABILITY_CURRENT_BLOCK = 912,
    CAPABILITY_NUMBER = 944,
    CAPABILITY_IN_HASKELL = 960,
    CAPABILITY_RUN_QUEUE = 976,
    CAPABILITY_MUT_LISTS = 1016,
    CAPABILITY_SAVED_MUT_LISTS = 1024,
    CAPABILITY_NONMOVING_QUEUE = 1032,
};

/* Offsets in closures and compact regions that only the search for roots and blocks needs. */
enum {
    WEAK_C_FINALIZERS_WORD = 1,
    WEAK_LINK_WORD = 5,
    COMPACT_FREE_WORD = 3,
    COMPACT_BLOCK_OWNER_OFFSET = 8,
    COMPACT_BLOCK_NEXT_OFFSET = 16,
};

/* A field's place in a structure, in bytes. Width 0: this runtime has no such field. */
typedef struct FieldAt {
    uint16_t offset, width;
} FieldAt;

typedef struct Layout {
    const char *runtime; /* "ghc" or "stgrun" */
    const char *series;  /* "9.0" */
    unsigned closureTypes;
    unsigned profileWords; /* PROFILE_WORDS with -prof, else 0; see Note [Profiling headers] */
    struct {
        unsigned bytes;
        FieldAt whatNext, whyBlocked, blockInfo, id, label, trec, blockedExceptions, blockingQueues;
    } tso;
    bool tested;             /* checked against real heaps; see docs/compatibility.md */
    bool censusOfArrays;     /* its -hT has pinned arrays at their own size, not as whole blocks */
    bool namesAtInfoPointer; /* stgrun keeps a name and a position where GHC has code */
    bool numbersSizeClasses; /* a segment's descriptor has an allocator's number, not a logarithm */

    /* The rest is GHC's alone. */
    unsigned since;              /* the first version: 90405 is 9.4.5 */
    unsigned firstStablePointer; /* the number of the table's first entry */
    bool separateSrt;            /* see Note [Separate SRTs] */
    unsigned segmentMarks;       /* where a segment's marks start, which depends on the build */
    struct {
        unsigned pinnedBlock, pinnedBlocks, pinnedEmpty /* 0 if none */, weaks;
        unsigned inbox; /* only with -threaded; a longer mutex moves it: see Machine.h */
    } capability;
} Layout;

/* How many bytes from its start a closure has the word with one of the numbers in Closure.h. */
static inline uint64_t wordOffset(const Layout *layout, uint64_t word)
{
    return (word + layout->profileWords) * WORD_BYTES;
}

/* The row for a version of GHC, or NULL if that is too old. A version newer than every row gets
 * the newest, which is untested. */
const Layout *layoutOfGhc(unsigned major, unsigned minor, unsigned patch);
/* All of GHC's rows, oldest first. */
const Layout *ghcLayouts(size_t *count);
const Layout *layoutOfStgrun(void);
