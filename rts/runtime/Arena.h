/* An arena: one reserved range of addresses, filled from the start and freed as a whole. Whatever
 * is in one arena can refer to the rest by the 32-bit offsets of info tables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    char *base;
    size_t used, committed;
} RtsArena;

/* Starts from a zeroed RtsArena. The memory is zeroed and aligned to 8 bytes. NULL if the arena is
 * full, or the OS refuses. */
void *rtsArenaAlloc(RtsArena *arena, size_t bytes);
void rtsArenaFree(RtsArena *arena);
