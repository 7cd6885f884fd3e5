#include "attach/sampling/GcTimer.h"

#include <math.h>

/* A glance says nothing of what the collector did further from it than this. */
static const double REACH = 0.05;

void gcTimerGlance(GcTimer *timer, double now, bool collecting)
{
    double half = fmin((now - timer->lastGlance) / 2, REACH);
    timer->seconds += (timer->collecting + collecting) * half;
    if (collecting) {
        timer->lasted = timer->collecting ? timer->lasted + 2 * half : half;
        timer->alertUntil = fmax(timer->alertUntil, now + timer->lasted);
    }
    timer->lastGlance = now;
    timer->collecting = collecting;
}

bool gcTimerIsAlert(const GcTimer *timer)
{
    return timer->lastGlance < timer->alertUntil;
}
