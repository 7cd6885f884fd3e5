/* Stable pointers: small integers that name a closure wherever it moves, and keep it alive. */
#pragma once

#include "GC.h"

typedef StgWord StgStablePtr;

/* An entry is a closure if it is in use. If not, it is NULL or the address of the next free one. */
typedef struct {
    StgClosure *addr;
} spEntry;

extern spEntry *stable_ptr_table;
extern uint32_t SPT_size;

/* Any thread that may touch the heap can call these three. */
StgStablePtr getStablePtr(StgClosure *p);
/* NULL if the stable pointer is not in use. */
StgClosure *deRefStablePtr(StgStablePtr sp);
/* False if the stable pointer is not in use. */
bool freeStablePtr(StgStablePtr sp);

/* These need the world stopped. */
void initStablePtrTable(void);
void freeStablePtrTable(void);
void visitStablePtrs(RootVisitor *visit);
