/* What passes between the tracer and the report about the processes of a run. */
#pragma once

#include "base/Error.h"

#include <stdbool.h>
#include <stddef.h>

/* The ending of a program that has not ended. */
#define STILL_RUNNING "is still running"

/* What the tracer knows of the process that ran a program. */
typedef struct ProcessFacts {
    int pid;
    const char *ending;
    bool isLauncher;               /* it ran another program in its place */
    bool finished;                 /* it came to its end by itself */
    double seconds, unseenSeconds; /* for how long it was followed, and could not be read */
} ProcessFacts;

/* What an exit code depends on, over every process. */
typedef struct RunTotals {
    size_t findings; /* those that --ignore does not accept, plus one for each corrupt heap */
    bool unseen;     /* a part of some program's run could not be read */
    bool overBudget; /* one of the findings is of that kind */
    bool unjudged;   /* a heap grew, or may have, and that was not judged */
    Error whyUnjudged;
} RunTotals;
