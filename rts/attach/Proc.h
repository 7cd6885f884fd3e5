/* Another process as /proc and process_vm_readv show it. Nothing here needs it to be stopped.
 * A `pid` may be the id of any of its threads that is alive. */
#pragma once

#include "heap/Clock.h"
#include "heap/Memory.h"
#include "heap/Pool.h"

#include <sys/types.h>

enum { PAGE_BYTES = 4096 };

bool procRead(pid_t pid, Addr address, void *buffer, size_t size);
/* Only where the process itself could write. */
bool procWrite(pid_t pid, Addr address, const void *bytes, size_t size);

/* Opens /proc/PID/NAME for reading, or gives -1. */
int procOpen(pid_t pid, const char *name);
/* The entries of an open "pagemap" for these pages. */
bool procReadPagemap(int pagemap, Addr start, uint64_t *entries, size_t pages);

/* The number after "FIELD:" in /proc/PID/status, or `otherwise`. */
uint64_t procStatus(pid_t pid, const char *field, int base, uint64_t otherwise);
bool procSignalPending(pid_t pid, int signal);
/* The process's arguments, NULL-terminated and never empty; NULL if there is no such process. */
char **procCommand(pid_t pid, Pool *pool);

/* How long a thread has been ready to run and had no processor; 0 if the kernel does not say. */
double procQueuedSeconds(pid_t pid, pid_t tid);

typedef struct OpenFile {
    uint64_t device, inode;
    int fd; /* -1 if it could not be opened */
} OpenFile;

/* The executables and libraries seen so far. We keep them open, so that they can be read after the
 * process has gone or they have been deleted. Zeroed, it is empty. */
typedef VECTOR(OpenFile) CodeFiles;
void codeFilesClose(CodeFiles *files);

typedef struct Region {
    Mapping mapping;
    uint64_t device, inode; /* inode 0: anonymous */
    bool shared;
    bool ofCodeFile; /* any part of an executable or a library, its data too */
    int fd;          /* of that file, or -1 */
} Region;

typedef struct AddressSpace {
    VECTOR(Region) regions; /* ascending */
    Pool pool;
} AddressSpace;

/* `files` must outlive every use of a Region's `fd` and a Mapping's `file`. */
bool spaceRead(AddressSpace *space, pid_t pid, CodeFiles *files, Error *error);
void spaceFree(AddressSpace *space);
const Region *spaceRegionAt(const AddressSpace *space, Addr address);
