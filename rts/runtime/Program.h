/* A compiled .stg program: its info tables, code and static closures.
 * Compiling needs no running runtime, keeps no global state and never ends the process. */
#pragma once

#include "Messages.h"

enum { MAX_SOURCE_BYTES = 1 << 20, MAX_NESTING = 200 };

typedef struct StgProgram StgProgram;

/* These return NULL, with the first error, if the program is wrong or cannot be read. */
StgProgram *compileProgram(const char *file, const char *text, size_t length, RtsError *error);
StgProgram *loadProgram(const char *file, RtsError *error);

/* The static closure of a top-level definition, or NULL. */
StgClosure *lookupGlobal(const StgProgram *program, const char *name);

/* If any of the program has run, only after hs_exit: the heap points into it. */
void freeProgram(StgProgram *program);
