/* Times a program's major GCs from polls of whether one is under way. Arithmetic only.
 *
 * A poll every 50 ms would do for a lone collection. But where they follow one another closely,
 * the time between them is the small difference that trends go by, and coarse polls miss it. So
 * the timer asks for close ones during a major GC, and for as long again after it. */
#pragma once

#include <stdbool.h>

/* Zeroed, it is ready. */
typedef struct GcTimer {
    double seconds; /* in major GCs; the caller may take from it and add to it */
    double lastPoll;
    bool collecting;
    double lasted; /* the latest collection */
    double alertUntil;
} GcTimer;

/* Polls must come in order of time. */
void gcTimerPoll(GcTimer *timer, double now, bool collecting);
/* Whether the next poll should come as soon as it can. */
bool gcTimerIsAlert(const GcTimer *timer);
