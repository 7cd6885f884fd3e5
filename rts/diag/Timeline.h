/* The samples of a run, in bounded memory: each without its smaller bands, and beyond a limit only
 * every second, then every fourth, and so on. The largest is kept whole. Zeroed, it is empty. */
#pragma once

#include "diag/Results.h"
#include "diag/Strings.h"

typedef struct Timeline {
    VECTOR(Sample) samples; /* the last one is always the latest */
    uint64_t taken;
    unsigned thinnings;
    bool lastIsExtra; /* it is kept only until the next comes */
    Sample peak;
} Timeline;

/* False if memory ran out. */
bool timelineAdd(Timeline *timeline, Strings *strings, const Sample *sample);
void timelineFree(Timeline *timeline);
