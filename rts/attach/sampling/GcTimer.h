/* Times a program's major GCs from glances at whether one is under way. Arithmetic only.
 *
 * A glance every 50 ms would do for a lone collection. But where they follow one another closely,
 * the time between them is the small difference that trends go by, and coarse glances miss it. So
 * the timer asks for close ones during a major GC, and for as long again after it. */
#pragma once

#include <stdbool.h>

/* Zeroed, it is ready. */
typedef struct GcTimer {
    double seconds; /* in major GCs; the caller may take from it and add to it */
    double lastGlance;
    bool collecting;
    double lasted; /* the latest collection */
    double alertUntil;
} GcTimer;

/* Glances must come in order of time. */
void gcTimerGlance(GcTimer *timer, double now, bool collecting);
/* Whether the next glance should come as soon as it can. */
bool gcTimerIsAlert(const GcTimer *timer);
