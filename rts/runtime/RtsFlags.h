/* RTS flags. Parsing touches no global state and never ends the process. */
#pragma once

#include <stdio.h>

#include "Messages.h"

enum { MAX_CAPABILITIES = 256 };

typedef struct {
    size_t nursery_bytes;   /* -A, for each capability */
    size_t max_heap_bytes;  /* -M; 0 for no limit */
    size_t max_stack_bytes; /* -K, for each thread */
    uint32_t capabilities;  /* -N */
    const char *stats_file; /* -s; NULL for none, "" for stderr */
    bool help;              /* -? */
    bool gc_stress;         /* for tests: collect at the safe point after every allocation */
    char *environment;      /* a copy of GHCRTS, which strings in here may point into */
} RtsFlags;

/* Those of the running runtime. Constant from hs_init to hs_exit. */
extern RtsFlags rts_flags;

RtsFlags defaultRtsFlags(void);

/* Applies ghcrts (which may be NULL) and then the +RTS sections of argv, and removes those from
 * argv. argv[0] is not looked at. Whether it succeeds or not, call freeRtsFlags in the end. */
bool parseRtsFlags(RtsFlags *flags, int *argc, char **argv, const char *ghcrts, RtsError *error);
void freeRtsFlags(RtsFlags *flags);

void printRtsUsage(FILE *out);
