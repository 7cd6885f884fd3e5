/* An open core file, as its reader and the code that finds its mapped files share it. */
#pragma once

#include "attach/core/CoreNote.h"

#include <sys/procfs.h>

/* Every machine's NT_PRSTATUS is the same but for its registers, after which comes one word. */
enum { STATUS_REGISTERS_AT = offsetof(struct elf_prstatus, pr_reg) };

static inline size_t statusBytes(const Machine *machine)
{
    return STATUS_REGISTERS_AT + (machine->kernelRegisterCount + 1) * sizeof(uint64_t);
}

/* A PT_LOAD: [start, end) was mapped, and the first `stored` bytes are in the core at `offset`. */
typedef struct Segment {
    Addr start, end;
    uint64_t offset, stored;
    uint32_t flags;
} Segment;

/* An entry of the NT_FILE note. */
typedef struct FileRange {
    Addr start, end;
    uint64_t offset;
    const char *name;
    const char *path; /* NULL unless the very file that was mapped is here */
    int descriptor;   /* one of CoreImage.descriptors, if there is a path */
    uint32_t flags;   /* what the file itself asks for, if there is a path */
} FileRange;

typedef struct CoreImage {
    int descriptor;
    const Machine *machine;
    uint64_t pageBytes;       /* of the process */
    VECTOR(Segment) segments; /* ascending and disjoint */
    VECTOR(FileRange) ranges; /* likewise */
    VECTOR(Registers) threads;
    VECTOR(int) descriptors;
    Addr entry; /* of the executable, or 0 */
    int pid;
    SavedNote note; /* zero unless note.facts.saved */
    Pool pool;
} CoreImage;

const Segment *coreSegmentAt(const CoreImage *image, Addr address);
const FileRange *coreRangeAt(const CoreImage *image, Addr address);

/* Copies bytes that the core itself stores, from one segment. */
bool coreReadStored(const CoreImage *image, Addr address, void *buffer, size_t size);

/* Gives each range its file. Fails if the executable or a Haskell library cannot be had. */
bool coreFindFiles(CoreImage *image, const char *exe, Error *error);
