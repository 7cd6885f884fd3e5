/* The figures that +RTS -s prints. Only the collector writes them. */
#pragma once

#include <stdio.h>

#include "Storage.h"

typedef struct {
    uint64_t start_ns, gc_start_ns;
    uint64_t copied_bytes;
    uint64_t live_bytes;                     /* after the last collection */
    uint64_t max_live_bytes, max_slop_bytes; /* over the major collections */
    struct {
        uint64_t total_ns, max_ns;
    } pauses[N_GENERATIONS];
} RtsStats;

extern RtsStats rts_stats;

void initStats(void);
void statStartGC(void);
void statEndGC(uint32_t oldest_collected, StgWord copied_words);
/* Needs the world stopped. */
void printStats(FILE *out);
