/* Another process as /proc and process_vm_readv show it. Nothing here needs it to be stopped.
 * A `pid` may be the id of any of its threads that is alive. */
#pragma once

#include "base/Clock.h"
#include "base/Memory.h"
#include "base/Pool.h"

#include <sys/types.h>
#include <unistd.h>

#define PAGE_BYTES ((size_t)getpagesize())

/* The way to a process's memory. The kernel checks our right to these files only as they are
 * opened, so they still serve after the process has changed its user or become undumpable. */
typedef struct Proc {
    pid_t pid;
    int mem, maps, pagemap; /* each may be -1 */
} Proc;

/* With no file open: each access needs the right to it. */
Proc procOf(pid_t pid);
/* Opens the files, which serve until the process calls exec. `mem` is -1 if we may not read it. */
Proc procKeep(pid_t pid, bool writable);
void procRelease(Proc *proc);

bool procRead(Proc proc, Addr address, void *buffer, size_t size);
bool procWrite(Proc proc, Addr address, const void *bytes, size_t size);
/* Writes to read-only memory too. With `mem` open, it cannot hit the next program after an exec. */
bool procWriteCode(Proc proc, Addr address, const void *bytes, size_t size);

/* Opens /proc/PID/NAME for reading, or gives -1. */
int procOpen(pid_t pid, const char *name);
/* A descriptor of the "pagemap" file for the caller to close, or -1. */
int procOpenPagemap(Proc proc);
/* The entries of an open "pagemap" for these pages. */
bool procReadPagemap(int pagemap, Addr start, uint64_t *entries, size_t pages);

/* The number after "FIELD:" in /proc/PID/status, or `otherwise`. */
uint64_t procStatus(pid_t pid, const char *field, int base, uint64_t otherwise);
/* `field` is "Uid" or "Gid". UINT64_MAX if there is no such process. */
uint64_t procEffectiveId(pid_t pid, const char *field);
bool procSignalPending(pid_t pid, int signal);
/* The process's arguments, NULL-terminated and never empty; NULL if there is no such process. */
char **procCommand(pid_t pid, Pool *pool);

typedef struct TaskState {
    char letter;       /* as ps shows it; 0 if the thread has gone */
    uint64_t switches; /* grows each time that it leaves a processor */
    uint64_t sleeps;   /* those of its switches that it chose */
} TaskState;

TaskState procThreadState(pid_t tid);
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
bool spaceRead(AddressSpace *space, Proc proc, CodeFiles *files, Error *error);
void spaceFree(AddressSpace *space);
const Region *spaceRegionAt(const AddressSpace *space, Addr address);
