/* What differs between runtimes, as rows of data; and the x86-64 constants that do not. */
#pragma once

#include <stdbool.h>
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
};

/* A field's place in a structure, in bytes. Width 0: this runtime has no such field. */
typedef struct FieldAt {
    uint16_t offset, width;
} FieldAt;

typedef struct Layout {
    const char *runtime; /* "ghc" or "stgrun" */
    const char *series;  /* "9.0" */
    bool tested;         /* checked against the compiler's own headers and heaps */
    unsigned closureTypes;
    struct {
        unsigned bytes;
        FieldAt whatNext, whyBlocked, blockInfo, id, label, trec, blockedExceptions, blockingQueues;
    } tso;
    bool namesAtInfoPointer; /* stgrun keeps a name and a position where GHC has code */
} Layout;
