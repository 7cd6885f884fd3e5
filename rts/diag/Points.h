/* Keeps the points of a series: at most MAX_POINTS, however long the run. */
#pragma once

#include "diag/Structures.h"
#include "diag/Trend.h"

#include <string.h>

/* The point whose neighbours are closest: without it, the rest stay evenly spread in time. */
static inline size_t leastMissedPoint(const double seconds[MAX_POINTS])
{
    size_t at = 1;
    for (size_t i = 2; i + 1 < MAX_POINTS; i++)
        if (seconds[i + 1] - seconds[i - 1] < seconds[at + 1] - seconds[at - 1])
            at = i;
    return at;
}

/* From a full array, whose last item is then zero. */
static inline void removePoint(void *items, size_t size, size_t at)
{
    char *item = (char *)items + at * size;
    memmove(item, item + size, (MAX_POINTS - 1 - at) * size);
    memset((char *)items + (MAX_POINTS - 1) * size, 0, size);
}

/* Keeps each measure's greatest value. */
static inline void raiseMeasures(Measures *most, const Measures *now)
{
    for (int i = 0; i < MEASURE_COUNT; i++)
        if (now->of[i] > most->of[i])
            most->of[i] = now->of[i];
}
