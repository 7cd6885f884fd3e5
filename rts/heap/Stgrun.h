/* Our own runtime, which describes itself. The patched runtime includes this file too.
 *
 * An ELF note named "stgrun", of type 1, holds the distance from its own 8-byte payload to a
 * StgrunDescriptor. Notes lie on an executable's first page, which stripping and cores keep.
 */
#pragma once

#include "heap/Inventory.h"

enum {
    STGRUN_FORMAT = 1, /* changes whenever anything in this file does */
    STGRUN_GENERATIONS = 2,
    STGRUN_FREE_LISTS = 8,
    STGRUN_REGIONS = 1 << 16,
    STGRUN_REGION_MEGABLOCKS = 1 << 12,
    STGRUN_SITE_OFFSET = 56, /* in a block descriptor: the address of a StgrunSite, or 0 */
};

/* The addresses of the runtime's variables. */
typedef struct StgrunVariables {
    Addr megablockMap; /* for each region, 0 or the address of a byte for each megablock */
    Addr freeLists, freeMegablocks;
    Addr generations, capabilities, capabilityCount; /* both counts have 32 bits */
    Addr stablePointers, stablePointerCount;
    Addr fromSpace; /* holds the address of a StgrunFromSpace during a collection, else 0 */
    Addr peakMegablocks, peakBlocks;
    Addr locks[2]; /* mutexes, whose first four bytes are zero unless lists may be changing */
} StgrunVariables;

/* Offsets in a capability. */
typedef struct StgrunCapability {
    uint32_t thread, nursery, currentBlock, rememberedSet;
} StgrunCapability;

typedef struct StgrunDescriptor {
    uint64_t format;
    char version[24];
    StgrunVariables at; /* zero until the runtime starts */
    StgrunCapability capability;
} StgrunDescriptor;

typedef struct StgrunFromSpace {
    Addr blocks[STGRUN_GENERATIONS], large[STGRUN_GENERATIONS], threads[STGRUN_GENERATIONS];
} StgrunFromSpace;

typedef struct StgrunSite {
    Addr function, file;
    uint32_t line;
} StgrunSite;

/* The address of the descriptor, or 0 if the program has none. */
Addr stgrunFind(Memory *memory);
Target *targetOfStgrun(Memory *memory, Addr descriptor, Error *error);

/* For a caller that knows the world to be stopped, and has put the megablocks in the inventory.
 * From outside, heapOpen finds out both, and then does this. */
Heap *stgrunHeapOf(Target *target, Memory *memory, Inventory *inventory, Error *error);
