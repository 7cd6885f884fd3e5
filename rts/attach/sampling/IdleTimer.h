/* Times how long a process has had nothing to do, from glances at whether all its threads sleep.
 * Processor time would not tell: a parallel collector spins, and a loaded machine keeps a busy
 * program waiting. */
#pragma once

#include <sys/types.h>

/* Zeroed, it is ready. Times are seconds since the start. */
typedef struct IdleTimer {
    double asleep;
    double lastGlance, nextGlance;
} IdleTimer;

/* It may be called as often as is handy, and keeps its own cost to a hundredth of the time. */
void idleTimerGlance(IdleTimer *timer, pid_t pid, double now);
/* Waiting for a child to do some work, as a compiler waits for the assembler, is not being idle. */
double idleTimerSeconds(const IdleTimer *timer, pid_t pid);
