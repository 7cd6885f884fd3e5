/* A stock GHC runtime, found without symbols. For Recognise.c and the Ghc*.c files only.
 *
 * Nearly every variable of the runtime that we need starts as zero, so it lies in .bss, which is a
 * few pages. We take each word there for a candidate, and keep the one that leads to a structure
 * consistent with what is known already. The generations never move, and are found once. The rest
 * can move or grow, and is found again for each heap.
 */
#pragma once

#include "heap/Inventory.h"

typedef struct Span {
    Addr start, end;
} Span;

typedef struct RtsMap {
    Layout layout; /* the target's; see Note [Untested versions] */
    Span code;
    /* The runtime's .bss; then, if the runtime is a shared library, that of the executable, to
     * which the linker may have copied some of its variables. */
    Span variables[2];
    Span data;           /* the end of the runtime's .data */
    Addr markersThreads; /* two variables in that, once found; see GhcNonmoving.c */
    RtsProbe probe;      /* zero until the runtime has started */
} RtsMap;

typedef struct GhcBuild {
    char version[24];
    unsigned major, minor, patch;
    bool threaded, profiled, debugging;
    RtsMap map;
} GhcBuild;

bool ghcRecognise(Memory *memory, GhcBuild *build, Error *error);
/* Fails, naming the cause, for a build that we refuse. */
Target *targetOfGhc(const GhcBuild *build, Memory *memory, Error *error);

typedef struct Variable {
    Addr address;
    uint64_t value;
} Variable;

typedef struct Collector {
    Addr thread, workspaces, capability;
} Collector;

/* One search of one Memory. */
typedef struct Ghc {
    Target *target;
    Memory *memory;
    const RtsProbe *probe;
    VECTOR(Variable) variables;   /* those that are not zero */
    VECTOR(Addr) pointers;        /* their values that may come from malloc */
    Span space;                   /* reserved for megablocks */
    Addr spaceAt;                 /* the variable that says so */
    VECTOR(Collector) collectors; /* one for each capability */
    bool failed;                  /* memory ran out */
} Ghc;

/* Finds the address space, generations and capabilities. Call ghcClose even if it fails. */
bool ghcOpen(Ghc *ghc, Target *target, Memory *memory, Error *error);
void ghcClose(Ghc *ghc);

/* 0 for a word that cannot be read. */
uint64_t ghcWord(const Ghc *ghc, Addr address);
/* False unless the address is that of a block descriptor. */
bool ghcDescriptor(const Ghc *ghc, Addr address, Descriptor *descriptor);
/* The info table of what may be a closure, or NULL. */
const Info *ghcInfoOf(const Ghc *ghc, Addr pointer);

static inline bool spanHolds(Span span, Addr address)
{
    return address >= span.start && address < span.end;
}

/* These add what they find to the inventory. */
bool ghcFindMegablocks(Ghc *ghc, Inventory *inventory, uint64_t *peak, Error *error);
bool ghcFindStablePointers(Ghc *ghc, Inventory *inventory);
void ghcFindCafLists(Ghc *ghc, Inventory *inventory);
void ghcFindDeadWeaks(Ghc *ghc, Inventory *inventory);
void ghcFindArenas(Ghc *ghc, Inventory *inventory);
bool ghcFindNonmoving(Ghc *ghc, Inventory *inventory, Error *error);
/* Makes OWNER_UNCHECKED the lost groups that the nonmoving collector may have in hand. */
void ghcSpareCollectorsGroups(Heap *heap);
/* The most blocks ever in use, given how many are now; 0 if it cannot be found. */
uint64_t ghcFindPeakBlocks(const Ghc *ghc, uint64_t blocks, uint64_t peakMegablocks);
/* The most that a major GC has found live, as +RTS -s prints it; 0 if it cannot be found. */
uint64_t ghcFindPeakLiveBytes(const Ghc *ghc);

/* Fills in heap->labels, for a runtime whose threads do not hold their own. */
void ghcFindThreadLabels(Ghc *ghc, Heap *heap);

Heap *ghcReadHeap(Target *target, Memory *memory, Error *error);
