/* Core files: those of the kernel and of gcore, and our own self-contained ones. */
#pragma once

#include "report/Output.h"
#include "report/Recorder.h"

/* `rtscope core`: records one sample for each core, in the order in which they were taken. They
 * must all be of one process. `exe` replaces the executable that the cores name, and may be NULL.
 */
bool coreCommand(Recorder *recorder, char *const paths[], size_t count, const char *exe,
                 Error *error);

/* --save: writes a core that opens without the executable. Call it after the heap has been
 * analysed, because it keeps the info tables and names that the Target has seen. It is a revision
 * of the output. The environment is left out, and so are the `arguments` and all other text of the
 * C heap, unless the Target shows data. */
bool coreSave(Heap *heap, const SampleFacts *facts, char *const arguments[], Output *output,
              Error *error);

typedef struct SavedPlace {
    Addr address;
    Place place;
} SavedPlace;

/* What a core says beside its memory. */
typedef struct CoreFacts {
    bool saved;               /* by coreSave; otherwise `sample` is zero and there are no places */
    SampleFacts sample;       /* as given to coreSave */
    double time;              /* seconds since 1970: when it was saved, or else its file's time */
    int pid;                  /* 0 if unknown */
    const SavedPlace *places; /* valid until memoryClose */
    size_t placeCount;
} CoreFacts;

/* One core as a Memory. Bytes that it lacks come from the mapped files where those are read-only.
 * Fails, naming the cause, for a file that is not a core, is truncated or is damaged, and for an
 * executable or Haskell library that is missing or is not the one that ran. */
Memory *coreOpen(const char *path, const char *exe, CoreFacts *facts, Error *error);

/* The heap of an open core, with the names that were saved in it. Opens `*target` if that is NULL;
 * the caller closes it. */
Heap *coreOpenHeap(Target **target, Memory *memory, const CoreFacts *facts, Error *error);

/* What tells the cores of different runs apart, and puts those of one run in order. */
typedef struct CoreIdentity {
    const char *path;
    size_t position; /* on the command line */
    CoreFacts facts; /* its places are gone */
    uint64_t collections;
    Addr generations;           /* with the pid, this tells runs apart */
    uint8_t program[4096 - 64]; /* the executable's headers and build id */
} CoreIdentity;

/* Fills in the rest from `path`. */
bool coreIdentify(CoreIdentity *core, const char *exe, Error *error);
bool coreCheckSameRun(const CoreIdentity *a, const CoreIdentity *b, Error *error);
