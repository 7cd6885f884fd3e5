/* The seam between a runtime and the heap reader.
 *
 * Code that knows one runtime says where its lists start. heapFromInventory, which knows only block
 * descriptors and closures, follows them, checks them, and makes the Heap. It copies what it needs.
 */
#pragma once

#include "heap/Heap.h"

typedef enum ListShape {
    LIST_LINKED,   /* groups joined by `link` */
    LIST_SINGLE,   /* one group, whose `link` means nothing */
    LIST_COMPACTS, /* regions joined by `link`; each chains its own groups through their headers */
} ListShape;

/* A one-block pinned group on a list of OWNER_LARGE becomes OWNER_PINNED. */
typedef struct BlockList {
    const char *name; /* for messages: "a generation's large objects" */
    Addr head;        /* a descriptor, or 0 */
    BlockOwner owner;
    ListShape shape;
    uint64_t blocks;
    Addr current;   /* a descriptor on the list, or 0; the groups after it hold nothing */
    Addr free;      /* if not 0, the true `free` of `current` */
    uint16_t flags; /* added to each group's */
    bool counted;   /* the runtime says that the list holds `blocks` blocks */
    bool guessed;   /* may be a stale copy: ignored unless its head has no owner so far */
    bool empty;     /* its groups hold nothing, whatever their `free` says */
} BlockList;

/* Zeroed, it is empty. */
typedef struct Inventory {
    VECTOR(Addr) megablocks; /* ascending; every one of a megablock group too */
    VECTOR(BlockList) lists;
    bool freeByMark; /* the free lists are not given: FREE_GROUP_MARK alone makes a group free */

    VECTOR(Addr) threadLists; /* by global_link, up to 0 or a closure outside the heap */
    VECTOR(Addr) runQueues;   /* their first TSOs; a thread that was killed may still be on one */
    VECTOR(Addr) weakLists;
    VECTOR(Addr) guessedWeakLists; /* each counts as far as it runs through weaks in segments */
    VECTOR(Addr) cafLists;         /* by static_link, whose low bits are ignored */
    Addr stablePointers;           /* an entry is free if it is 0 or points into the table */
    uint64_t stablePointerCount;
    VECTOR(Root) roots;          /* any others */
    VECTOR(Addr) runningThreads; /* TSOs whose stack pointer is in one of memoryThreads() */

    uint64_t countedBytes;
    bool collecting;
    /* If the runtime may have been stopped halfway through changing its lists, why. Then no group
     * is called lost, and a list that does not add up is no reason to refuse the heap. */
    const char *unsettled;
    /* A list that does not add up is taken to mean `collecting`. */
    bool mayBeCollecting;
    bool failed; /* memory ran out; stays set */
    unsigned oldestGeneration;
    uint64_t collections, majorCollections;
    Nonmoving nonmoving;
} Inventory;

/* Appends to one of an inventory's vectors. */
#define INVENTORY_ADD(inventory, vector, ...)                                                      \
    ((void)((inventory)->failed |= !VECTOR_PUSH((inventory)->vector, __VA_ARGS__)))

/* Adds a generation's blocks, large objects, compact regions, threads and weak pointers, and its
 * part of countedBytes. The oldest comes last. */
void inventoryAddGeneration(Inventory *inventory, const GenerationHead *generation);
void inventoryFree(Inventory *inventory);

/* Fails, with the reason, if the heap does not fit the inventory or the target's layout. */
Heap *heapFromInventory(Target *target, Memory *memory, const Inventory *inventory, Error *error);
/* Turns every OWNER_LOST into OWNER_UNCHECKED. */
void heapWithdrawLosses(Heap *heap, const char *reason);
/* For a runtime that searches for lost groups itself: after heapWithdrawLosses, this makes the
 * group that starts at an address OWNER_LOST. */
void heapAddLoss(Heap *heap, Addr start);
