/* Heaps with GHC's layout, made by hand and read through the real heap reader.
 *
 * It shares only constants with the reader: sizes, tables and bitmaps are written from GHC's
 * definitions. It ends the process if it runs out of room. */
#pragma once

#include "base/Table.h"
#include "heap/Index.h"
#include "heap/Inventory.h"

#define SYNTH_CODE ((Addr)0x400000)
#define SYNTH_DATA ((Addr)0x800000)
#define SYNTH_HEAP ((Addr)0x4200000000)

typedef struct InfoSpec {
    ClosureType type;
    uint32_t pointers, others; /* of a THUNK_SELECTOR, `pointers` is the field */
    uint32_t canned;           /* a function's ARG_ number, if its table is to have no bitmap */
    /* A letter for each word of a frame, or of a function's arguments: Pointer or Not. */
    const char *pattern;
    const char *name; /* a constructor's own; else that of its code, or NULL */
    Addr srt;
} InfoSpec;

typedef struct SynthName {
    Addr address;
    const char *name;
} SynthName;

typedef struct Synth {
    const Layout *layout;
    bool threaded;
    uint8_t *code, *data, *bytes;
    Addr codeEnd, dataEnd;
    Addr blocksEnd;     /* of the last group */
    uint64_t holes;     /* a bit for each of the first megablocks that is not part of the heap */
    Addr small, pinned; /* the groups being filled */
    Addr lists[OWNER_COUNT];
    Addr nil; /* a static constructor, which ends every queue */
    Addr threads, weaks;
    uint64_t threadCount;
    VECTOR(Root) roots;
    VECTOR(SynthName) names;
    Table infos;
    Pool pool;

    bool isSpoiled; /* as if the program had run on, and begun a major GC */

    Inventory inventory;
    Target *target;
    Memory *memory;
    Heap *heap;
    Error error;
} Synth;

Synth *synthOpen(const Layout *layout, bool threaded);
void synthClose(Synth *synth);

/* The words at an address of its code, data or heap. */
uint64_t *synthAt(Synth *synth, Addr address);
Descriptor *synthDescriptor(Synth *synth, Addr address);

/* Equal specs give the same info pointer. */
Addr synthInfo(Synth *synth, InfoSpec spec);

/* A group on its owner's list, with `used` bytes in use. */
Addr synthGroup(Synth *synth, BlockOwner owner, uint32_t blocks, uint64_t used);

/* What is added next comes after a megablock that has been given back to the system. */
void synthLeaveHole(Synth *synth);

/* Closures, zero after the header. A large one gets a group of its own. */
Addr synthClosure(Synth *synth, Addr info, uint64_t words);
Addr synthStatic(Synth *synth, Addr info, uint64_t words);
Addr synthPinned(Synth *synth, uint64_t bytes);
/* A compact region of several one-block groups. `inner` gets an address in the last of them. */
Addr synthCompact(Synth *synth, unsigned groups, Addr *inner);
/* A STACK whose last `used` words are for frames; they start at `frames`. */
Addr synthStack(Synth *synth, uint64_t used, uint64_t spare, Addr *frames);
/* A TSO on the list of threads. It is blocked on `mvar`, or runnable if that is 0. */
Addr synthThread(Synth *synth, Addr stack, Addr mvar);
/* A WEAK on the list of weak pointers. */
Addr synthWeak(Synth *synth, Addr key, Addr value);
void synthRoot(Synth *synth, RootKind kind, Addr closure);

/* Makes the rest of the last megablock free, and takes the inventory. Nothing is added later. */
void synthFinish(Synth *synth);
/* Reads it with a new Target, as it is now. NULL, with synth->error, if the reader refuses. */
Heap *synthRead(Synth *synth);
/* Closes what synthRead opened. */
void synthForget(Synth *synth);

/* A seeded generator: a number below `limit`. */
static inline uint64_t randomBelow(uint64_t *seed, uint64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return limit ? (*seed >> 24) % limit : 0;
}

static inline void mustHold(bool condition)
{
    if (!condition)
        __builtin_abort();
}
