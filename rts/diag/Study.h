/* A study of one run: heaps go in, one at a time, and a report comes out. It keeps a bounded
 * summary of each, never the heap. One thread at a time may use it. */
#pragma once

#include "diag/Results.h"
#include "diag/leaks/Writes.h"
#include "diag/snapshot/Blackholes.h"

enum { MIN_WORK_STACK = 16, DEFAULT_WORK_STACK = 65536, DEFAULT_SET_LIMIT = 8 };

typedef struct StudyOptions {
    size_t workStack;  /* entries; 0 for the default */
    unsigned setLimit; /* -R; 0 for the default */
    bool findings;     /* follow holdings across samples, and judge them */
    bool retainers, dominators, thunkGraph, fragmentation, blackholes, sanity;
    bool waste;            /* look for it whenever the heap has grown by half */
    bool showsDominators;  /* an output has the tree, so it and waste are found on any heap */
    uint64_t memoryBudget; /* bytes that an analysis may use beside the heap; 0: what is free */
    /* Called as each long analysis begins, and with NULL at the end of a sample. May be NULL. */
    void (*progress)(void *context, const char *analysis, uint64_t heapBytes);
    void *progressContext;
    /* Words some values, in a pool. If it is NULL, the report has none of the program's data. */
    const char *(*showValues)(Heap *heap, const Addr *values, size_t count, Pool *pool);
    bool infoTables;          /* fill in Sample.sites */
    const char *sourceFolder; /* --source, or NULL */
    unsigned costCentreLabel; /* if not 0, the census is by cost-centre stack, with this -L */
    bool hidesDominators;     /* no output has the tree: it serves only to measure sharing */
    uint64_t maxLive;         /* --max-live; 0 for none */
    bool joinsLate;           /* the program was running before the first sample */
} StudyOptions;

typedef struct Study Study;

Study *studyOpen(const StudyOptions *options, Error *error);
void studyClose(Study *study);

/* The result is whole, and valid until the next call. After a failure the study goes on without
 * that sample. Nothing that the study keeps refers to the Heap or its Target. */
const Sample *studySample(Study *study, Heap *heap, const SampleFacts *facts, Error *error);

/* Says that the run has come this far, though no sample shows it. */
void studyPassTime(Study *study, const SampleFacts *facts);

/* For a heap whose objects there is no memory to read: it renews the block totals, and is no
 * sample. */
bool studyBlocks(Study *study, const Heap *heap, const SampleFacts *facts, Error *error);

/* With `blackholes`, each sample adds its live BLACKHOLEs to the table; those of finished thunks
 * last only until a GC, so some samples should be taken just before one. How long threads wait is
 * for the sampler to measure. Of `heap`, only the target and the memory are used. */
void studyAddWait(Study *study, const Heap *heap, const Wait *wait);

/* After studySample, with its heap: takes in what was seen of earlier suspects, and gives those
 * that are worth watching now. False if the sample tells nothing new of them. */
bool studySuspects(Study *study, Heap *heap, const Sightings *sightings, Suspects *suspects);
/* Gives a note on why suspects cannot be watched. It is shown if a leak then has no writer. */
void studyCannotWatch(Study *study, const char *note);

/* Gives the error of a heapOpen that failed on a runtime at rest. If that blames corruption, it is
 * a fault for `sanity`. */
void studyRefusal(Study *study, const Error *refusal);

/* Says that the user chose each sample, as with core files: as few as three are then judged. */
void studyTrustFewSamples(Study *study);

/* Whether the last sample had a structure at a new high, so that more samples are worth their cost.
 */
bool studySeesRise(const Study *study);

/* Says that the program came to its end by itself, as a batch job does. */
void studyProgramFinished(Study *study);

const char *studySourceFolder(const Study *study);

/* Adds a line to Report.notes, once however often it is given. */
void studyNote(Study *study, const char *text);

/* Notes why a sample was skipped. Only the first few causes are listed. */
void studyNoteSkipped(Study *study, const Error *cause);

/* Valid until studyClose or the next studyConclude. Works with no samples too. */
const Report *studyConclude(Study *study, Error *error);
