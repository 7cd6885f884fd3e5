/* What stays the same while one executable runs: which runtime it has, where that keeps its
 * structures, its info tables and their names. Every Heap of that run shares one Target. */
#pragma once

#include "base/Memory.h"
#include "heap/Info.h"
#include "heap/Layout.h"
#include "heap/Statics.h"

typedef struct Target Target;
struct RtsProbe;

/* What heapOpen does for one kind of runtime; see Inventory.h. */
typedef struct Heap *ReadHeap(Target *target, Memory *memory, Error *error);

struct Target {
    const Layout *layout;
    char version[24]; /* "9.0.2" */
    bool threaded;
    InfoTables infos;
    Statics statics;
    struct Names *names;   /* may be NULL: then nothing has a name */
    struct RtsMap *rtsMap; /* where the runtime's structures are, once found */
    Addr descriptor;       /* stgrun's; 0 for GHC */
    ReadHeap *readHeap;
    bool (*probe)(Target *target, Memory *memory, struct RtsProbe *probe, Error *error);
    bool showsData;      /* the user has asked for the program's data; see threadReadLabel */
    bool readsSparingly; /* the Memory keeps a closure's own pages, not its megablock, and no
                            descriptors */
};

/* For the code of each runtime, which then fills in its own fields. Recognise.h chooses that code.
 */
Target *targetCreate(const Layout *layout, const char *version, bool threaded, ReadHeap *readHeap,
                     Memory *memory, Error *error);
/* A second Target of the same run, for another thread. It has no names, and reads sparingly. NULL
 * if memory ran out. */
Target *targetTwin(const Target *target);
/* Takes on a twin's layout, which it may have corrected; see Note [Untested versions]. */
void targetAdoptLayout(Target *target, const Layout *layout);
void targetClose(Target *target);

/* Where a started runtime keeps its counters. A plain value: another thread may use a copy. */
typedef struct RtsProbe {
    Addr generations;
    unsigned generationCount, generationBytes;
    Addr forceMajorAt; /* writing a zero word here makes the next collection major */
    Addr collectingAt; /* if not 0, a word that is zero between collections */
} RtsProbe;

typedef struct GcCounters {
    uint64_t collections;      /* finished, of all generations */
    uint64_t majorCollections; /* finished */
    bool collecting, collectingMajor;
    uint64_t heapBytes; /* what the generations hold, garbage included */
} GcCounters;

/* Fails while the runtime has not started. The result is kept, so a second call is free. */
bool targetProbe(Target *target, Memory *memory, RtsProbe *probe, Error *error);
/* A few small reads, safe on a running process, where the answer may be a moment old. */
bool readGcCounters(const RtsProbe *probe, ReadBytes *read, void *source, GcCounters *counters);
