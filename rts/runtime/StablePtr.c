/* The stable pointer table. It doubles when it is full. Entry 0 is never handed out. */
#include "StablePtr.h"

#include <stdlib.h>

#include "Messages.h"

enum { INITIAL_SPT_SIZE = 64 };

spEntry *stable_ptr_table;
uint32_t SPT_size;
static spEntry *stable_ptr_free;
static pthread_mutex_t stable_ptr_mutex = PTHREAD_MUTEX_INITIALIZER;

static void addFreeEntry(spEntry *entry)
{
    entry->addr = (StgClosure *)stable_ptr_free;
    stable_ptr_free = entry;
}

/* No entry is free, so none points into the table that moves. */
static void growTable(uint32_t size)
{
    spEntry *table = size ? reallocarray(stable_ptr_table, size, sizeof(spEntry)) : NULL;
    if (!table)
        outOfMemory();
    table[0].addr = NULL;
    for (uint32_t i = size - 1; i >= SPT_size && i > 0; i--)
        addFreeEntry(&table[i]);
    stable_ptr_table = table;
    SPT_size = size;
}

void initStablePtrTable(void)
{
    growTable(INITIAL_SPT_SIZE);
}

void freeStablePtrTable(void)
{
    free(stable_ptr_table);
    stable_ptr_table = stable_ptr_free = NULL;
    SPT_size = 0;
}

static bool isInUse(StgStablePtr sp)
{
    if (sp >= SPT_size || !stable_ptr_table[sp].addr)
        return false;
    StgWord offset = (StgWord)stable_ptr_table[sp].addr - (StgWord)stable_ptr_table;
    return offset >= SPT_size * sizeof(spEntry);
}

StgStablePtr getStablePtr(StgClosure *p)
{
    pthread_mutex_lock(&stable_ptr_mutex);
    while (!stable_ptr_free)
        growTable(2 * SPT_size);
    spEntry *entry = stable_ptr_free;
    stable_ptr_free = (spEntry *)entry->addr;
    entry->addr = p;
    StgStablePtr sp = entry - stable_ptr_table;
    pthread_mutex_unlock(&stable_ptr_mutex);
    return sp;
}

StgClosure *deRefStablePtr(StgStablePtr sp)
{
    pthread_mutex_lock(&stable_ptr_mutex);
    StgClosure *p = isInUse(sp) ? stable_ptr_table[sp].addr : NULL;
    pthread_mutex_unlock(&stable_ptr_mutex);
    return p;
}

bool freeStablePtr(StgStablePtr sp)
{
    pthread_mutex_lock(&stable_ptr_mutex);
    bool in_use = isInUse(sp);
    if (in_use)
        addFreeEntry(&stable_ptr_table[sp]);
    pthread_mutex_unlock(&stable_ptr_mutex);
    return in_use;
}

void visitStablePtrs(RootVisitor *visit)
{
    for (StgStablePtr sp = 0; sp < SPT_size; sp++) {
        if (isInUse(sp))
            visit(&stable_ptr_table[sp].addr);
    }
}
