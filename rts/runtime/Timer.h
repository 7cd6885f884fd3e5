/* The clock, and an OS thread that ticks. */
#pragma once

#include <pthread.h>
#include <stdint.h>

enum { TICK_NANOSECONDS = 10 * 1000 * 1000 };

uint64_t monotonicNanoseconds(void);
/* pthread_cond_wait, until a time of the clock above at the latest. */
void waitUntil(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline);
/* Starts an OS thread that takes no signals, or ends the process. */
pthread_t startOSThread(void *(*run)(void *), void *argument);

void startTimer(void);
void stopTimer(void);
