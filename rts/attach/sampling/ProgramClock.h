/* How a program has spent its time: idle, or stalled by us, by major GCs or by a wait for a
 * processor. Times are seconds since its start. */
#pragma once

#include "attach/process/Tracer.h"
#include "attach/sampling/GcTimer.h"
#include "diag/Results.h"

/* Zeroed, it is ready. */
typedef struct ProgramClock {
    /* Since the last reading. The caller keeps these two up. */
    GcTimer majors;
    double held;

    double stalled, asleep;
    double lastReading, lastPoll, nextPoll;
} ProgramClock;

/* Sees whether all threads sleep. It may be called as often as is handy. */
void programClockPoll(ProgramClock *clock, pid_t pid, double now);
/* Fills in the times that follow from `facts->seconds`. */
void programClockRead(ProgramClock *clock, Tracer *tracer, SampleFacts *facts);
