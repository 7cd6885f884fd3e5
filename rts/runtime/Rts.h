/* The API for programs that embed the runtime. It includes what they need from other headers:
 * Program.h to compile .stg, StablePtr.h, and BlockAlloc.h for allocGroup_lock and freeGroup_lock.
 *
 * Call it from one OS thread at a time. Only rts_eval and the two collections move objects; to hold
 * a heap object across them, use a stable pointer. */
#pragma once

#include "BlockAlloc.h"
#include "Program.h"
#include "RtsFlags.h"
#include "Schedule.h"
#include "StablePtr.h"

/* Starts the runtime with the flags in GHCRTS and argv, and removes them from argv. What remains
 * after argv[0] becomes the program's arguments. Ends the process on a bad flag, and after -?. */
void hs_init(int *argc, char ***argv);
/* Starts the runtime with flags that have been parsed or set already, and takes them over. */
void hs_init_flags(const RtsFlags *flags);
/* The strings must last until hs_exit. */
void setProgramArguments(int argc, char **argv);

/* Shuts the runtime down and frees the heap; hs_init may then be called again. Give it the status
 * that the process means to exit with, and exit with the one that it returns. */
int hs_exit(int status);

/* Evaluates the closure in a new thread. Other threads run too, until that one is done. */
RunOutcome rts_eval(StgClosure *closure);
/* Loads the file, evaluates its `main`, prints any error and returns the exit status. */
int rts_runFile(const char *file);

StgClosure *rts_mkInt(int64_t value);
/* False if the closure is not an evaluated integer. */
bool rts_getInt(const StgClosure *closure, int64_t *value);
/* A thunk that applies the function to the argument. */
StgClosure *rts_apply(StgClosure *function, StgClosure *argument);
/* The same as an AP. NULL if the function is not a FUN or a PAP. */
StgClosure *rts_mkAP(StgClosure *function, StgClosure *argument);

void performMinorGC(void);
void performMajorGC(void);
