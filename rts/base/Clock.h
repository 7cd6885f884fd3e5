/* The clocks that samples and analyses are timed by, in seconds. */
#pragma once

#include <time.h>

static inline double secondsOnClock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Never goes back. */
static inline double clockNow(void)
{
    return secondsOnClock(CLOCK_MONOTONIC);
}

/* The processor time that the calling thread has used. */
static inline double threadSeconds(void)
{
    return secondsOnClock(CLOCK_THREAD_CPUTIME_ID);
}
