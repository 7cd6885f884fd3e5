#include "attach/sampling/GcTimer.h"

#include <math.h>

/* A poll says nothing of what the collector did further from it than this. */
static const double REACH = 0.05;

void gcTimerPoll(GcTimer *timer, double now, bool collecting)
{
    double half = fmin((now - timer->lastPoll) / 2, REACH);
    timer->seconds += (timer->collecting + collecting) * half;
    if (collecting) {
        timer->lasted = timer->collecting ? timer->lasted + 2 * half : half;
        timer->alertUntil = fmax(timer->alertUntil, now + timer->lasted);
    }
    timer->lastPoll = now;
    timer->collecting = collecting;
}

bool gcTimerIsAlert(const GcTimer *timer)
{
    return timer->lastPoll < timer->alertUntil;
}
