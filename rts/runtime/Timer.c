/* The ticker. It never touches the heap. */
#include "Timer.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "Schedule.h"

enum { BILLION = 1000 * 1000 * 1000 };

static pthread_t ticker;
static pthread_mutex_t timer_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t timer_stopped = PTHREAD_COND_INITIALIZER;
static bool ticking;

uint64_t monotonicNanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * BILLION + now.tv_nsec;
}

void waitUntil(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline)
{
    struct timespec until = {deadline / BILLION, deadline % BILLION};
    pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until);
}

pthread_t startOSThread(void *(*run)(void *), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    sigdelset(&all, SIGPIPE); /* a print to a closed pipe ends the program, on any thread */
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        fatalError(EXIT_FAILURE, "cannot start an OS thread: %s", strerror(error));
    return thread;
}

/* Runs on the ticker, with no lock but the timer's. It may call requestGC. */
static void handleTick(void)
{
    tickScheduler();
}

static void *runTicker(void *unused)
{
    pthread_mutex_lock(&timer_mutex);
    while (ticking) {
        waitUntil(&timer_stopped, &timer_mutex, monotonicNanoseconds() + TICK_NANOSECONDS);
        if (ticking)
            handleTick();
    }
    pthread_mutex_unlock(&timer_mutex);
    return unused;
}

void startTimer(void)
{
    ticking = true;
    ticker = startOSThread(runTicker, NULL);
}

void stopTimer(void)
{
    pthread_mutex_lock(&timer_mutex);
    ticking = false;
    pthread_cond_signal(&timer_stopped);
    pthread_mutex_unlock(&timer_mutex);
    pthread_join(ticker, NULL);
}
