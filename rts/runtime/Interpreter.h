/* The eval/apply machine. */
#pragma once

#include "Storage.h"

typedef enum {
    STOP_PREEMPTED, /* it can run on */
    STOP_PARKED,    /* it has blocked, or ended the run */
    STOP_FINISHED,
} ThreadStop;

/* Runs cap->current_tso until it stops. The caller holds no lock. */
ThreadStop interpret(Capability *cap, StgClosure **result);

/* An AP that applies a FUN or PAP to one more argument when it is evaluated. */
StgClosure *allocateAP(Capability *cap, StgClosure *function, StgClosure *argument);
