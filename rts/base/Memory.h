/* A target's address space at one moment: our own, another process's, a core file's or gdb's.
 *
 * A target address is an integer. Bytes that a source lacks are a fault, never zeros. A Memory is
 * used by one thread at a time.
 */
#pragma once

#include "base/Error.h"
#include "base/Machine.h"
#include "base/SparePages.h"

#include <stddef.h>
#include <stdint.h>

typedef uint64_t Addr;

/* Bytes are fetched and kept in aligned units of this size. Every page size is a multiple of it. */
enum { SMALLEST_PAGE_BYTES = 4096 };

typedef struct Mapping {
    Addr start, end;
    uint64_t offset; /* in the file */
    bool readable, writable, executable;
    const char *name; /* as the target knows the file, or "[heap]" and the like; "" if anonymous */
    const char *file; /* a path by which we can open that file, or NULL */
} Mapping;

/* Copies `size` bytes from the target. False if any of them cannot be had. */
typedef bool ReadBytes(void *source, Addr address, void *buffer, size_t size);

typedef struct MemorySpec {
    ReadBytes *read;
    void *source;
    void (*release)(void *source); /* called by memoryClose, and by a failed open; may be NULL */
    const Mapping *mappings;       /* ascending and disjoint; copied */
    size_t mappingCount;
    const Registers *threads; /* copied; may be empty */
    size_t threadCount;
    /* May be NULL. Gives a new file of `size` bytes to hold a copy that large, or -1 for memory. */
    int (*openScratch)(size_t size);
    /* May be NULL. For memoryOpenOwn: true for a range that is in no mapping but can be read now.
     */
    bool (*isAlsoMapped)(Addr address, size_t size);
    /* May be NULL. For a source that runs on: true once its bytes are no longer those of the
     * moment. As a FillPiece of Pager.h, it must not allocate or lock. */
    bool (*isSpoiled)(void *source);
    const Machine *machine; /* NULL for the one that we run on */
} MemorySpec;

typedef struct Memory Memory;

/* Memory that is fetched on demand and then kept. */
Memory *memoryOpen(const MemorySpec *spec, Error *error);
/* Our own address space, read in place. Only the given mappings are ever touched; `read` is unused.
 */
Memory *memoryOpenOwn(const MemorySpec *spec, Error *error);
void memoryClose(Memory *memory);

/* `size` bytes at `address`, valid until memoryClose, or NULL. They may span adjacent mappings.
 * Viewing a range also freezes it: the source is never asked for those bytes again. A view that
 * covers a whole, aligned huge page is cheaper to make and to read. */
const void *memoryView(Memory *memory, Addr address, size_t size);
bool memoryRead(Memory *memory, Addr address, void *buffer, size_t size);
/* An unsigned field of 1, 2, 4 or 8 bytes. */
bool memoryField(Memory *memory, Addr address, unsigned width, uint64_t *value);
bool memoryWord(Memory *memory, Addr address, uint64_t *value);
/* A C string, cut to fit. False if its first byte is missing. */
bool memoryString(Memory *memory, Addr address, char *buffer, size_t size);
/* Makes bytes read as zeros from now on, in views that exist too. The target does not change, so
 * this does nothing to a Memory from memoryOpenOwn. */
void memoryBlank(Memory *memory, Addr address, size_t size);
/* True once a view has failed for lack of our own memory: results from this Memory are void. */
bool memoryExhausted(const Memory *memory);

/* True if results from this Memory are void, because its source has changed or gone. */
bool memoryIsSpoiled(Memory *memory);

/* From now on, what has not been viewed yet of the mappings around `address` is read through a
 * cache of at most that size, and so may be read more than once. A part that is missing spoils the
 * Memory. Only the calling thread may then use it, and a system call must not be given a view. */
bool memoryUseCache(Memory *memory, Addr address, size_t mostCacheBytes);
bool memoryUsesCache(const Memory *memory);
/* Reads the source itself, and keeps nothing. */
bool memoryReadSource(Memory *memory, Addr address, void *buffer, size_t size);

/* Views of over 64 KiB, at `address` and at all that follows up to the result, lie side by side. */
Addr memoryRunEnd(Memory *memory, Addr address);

const Mapping *memoryMappings(const Memory *memory, size_t *count);
const Mapping *memoryMappingAt(const Memory *memory, Addr address);
const Machine *memoryMachine(const Memory *memory);
const Registers *memoryThreads(const Memory *memory, size_t *count);
