/* libstgrt: the patched runtime, for programs that embed it. docs/runtime.md says more.
 *
 * Call it from one OS thread at a time. Only rts_eval and the two collections move objects; to hold
 * a heap object across them, use a stable pointer.
 *
 * The runtime's own headers declare these things too, since it must build alone.
 * tests/e2e/test_api.py checks that the two agree. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

typedef uintptr_t StgWord;
typedef StgWord *StgPtr;
typedef struct StgClosure StgClosure;

typedef struct {
    char message[1024];
} RtsError;

/* Starts the runtime with the flags in GHCRTS and argv, and removes them from argv. What remains
 * after argv[0] becomes the program's arguments. Ends the process on a bad flag, and after -?. */
void hs_init(int *argc, char ***argv);
/* Stops it, and gives the status to exit with, which a diagnostic may have changed. */
int hs_exit(int status);

/* ---- Programs ---- */

typedef struct StgProgram StgProgram;

/* Loads the file, evaluates its `main`, prints any error and returns the exit status. */
int rts_runFile(const char *file);
/* These return NULL, with the first error, if the program is wrong or cannot be read. */
StgProgram *compileProgram(const char *file, const char *text, size_t length, RtsError *error);
StgProgram *loadProgram(const char *file, RtsError *error);
/* The static closure of a top-level definition, or NULL. */
StgClosure *lookupGlobal(const StgProgram *program, const char *name);
/* If any of the program has run, only after hs_exit: the heap points into it. */
void freeProgram(StgProgram *program);

/* ---- Closures ---- */

StgClosure *rts_mkInt(int64_t value);
/* False if the closure is not an evaluated integer. */
bool rts_getInt(const StgClosure *closure, int64_t *value);
/* A thunk that applies the function to the argument. */
StgClosure *rts_apply(StgClosure *function, StgClosure *argument);
/* The same as an AP. NULL if the function is not a FUN or a PAP. */
StgClosure *rts_mkAP(StgClosure *function, StgClosure *argument);

typedef enum {
    RUN_FINISHED,
    RUN_EXITED, /* the program called exit */
    RUN_FAILED, /* a run-time error, or <<loop>> */
    RUN_DEADLOCKED,
    RUN_HEAP_EXHAUSTED,
    RUN_STACK_EXHAUSTED,
    RUN_INTERRUPTED,
} RunEnding;

typedef struct {
    RunEnding ending;
    int status;        /* for the process to exit with */
    StgClosure *value; /* RUN_FINISHED: the result */
    RtsError error;    /* empty after RUN_FINISHED and RUN_EXITED */
} RunOutcome;

/* Evaluates the closure in a new thread. Other threads run too, until that one is done. */
RunOutcome rts_eval(StgClosure *closure);

typedef StgWord StgStablePtr;
StgStablePtr getStablePtr(StgClosure *p);
/* NULL, or false, if the stable pointer is not in use. */
StgClosure *deRefStablePtr(StgStablePtr sp);
bool freeStablePtr(StgStablePtr sp);

void performMinorGC(void);
void performMajorGC(void);

/* ---- Blocks ---- */

enum { BLOCK_SIZE = 4096 };

typedef struct {
    const char *function, *file;
    uint32_t line;
} AllocationSite;

/* The descriptor of a group of adjacent blocks. */
typedef struct bdescr {
    StgPtr start;
    StgPtr free; /* the first unused word */
    struct bdescr *link;
    char collectorFields[24];
    uint32_t blocks;
    const AllocationSite *site; /* what a report of lost blocks names */
} bdescr;

/* n is at least 1. When the OS has no memory left, it ends the process. */
bdescr *allocGroup_lock(StgWord n);
void freeGroup_lock(bdescr *bd);

#define allocGroup_lock(n)                                                                         \
    __extension__({                                                                                \
        static const AllocationSite site_ = {__func__, __FILE__, __LINE__};                        \
        bdescr *group_ = allocGroup_lock(n);                                                       \
        group_->site = &site_;                                                                     \
        group_;                                                                                    \
    })
