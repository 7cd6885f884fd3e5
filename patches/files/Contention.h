/* --blackholes: which thunks threads waited for, and for how long. */
#pragma once

#include "NamedUpdate.h"
#include "Storage.h"

/* After startInspector. */
void startContentionWatch(void);

/* The caller holds sched_mutex. */
void noteWaitBegins(StgTSO *tso);
/* For the owner, which has just put the value in the queue's place and has yet to wake it. */
void noteWaitsEnd(const StgBlockingQueue *queue, const StgInfo *thunk) __attribute__((cold));

/* With the world stopped. */
void contentionBeforeGC(void);
