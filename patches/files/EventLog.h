/* GHC's binary event log. The post functions are for callers that hold sched_mutex. */
#pragma once

#include "RtsFlags.h"
#include "Storage.h"

/* The bits of rts_flags.event_classes. */
enum { SCHEDULER_EVENTS = 1, GC_EVENTS = 2 };

/* The call is made only if -l asks for that class. */
#define logScheduler(call) (UNLIKELY(rts_flags.event_classes & SCHEDULER_EVENTS) ? (call) : (void)0)
#define logGC(call) (UNLIKELY(rts_flags.event_classes & GC_EVENTS) ? (call) : (void)0)

/* The setter of -l, for the table of flags. */
const char *setEventLog(RtsFlags *flags, const char *classes);

/* Does nothing without -l. Ends the process if the file cannot be written. */
void startEventLog(char *const command[]);
/* Returns the status to exit with: a log that could not be written turns success into failure. */
int finishEventLog(int status);

void postThreadCreated(const Capability *cap, const StgTSO *tso);
void postThreadWoken(const Capability *cap, const StgTSO *tso);
void postThreadRuns(const Capability *cap, const StgTSO *tso);
/* The running thread has just set its why_blocked. `owner` evaluates the thunk that it waits for,
 * or is NULL. */
void postThreadBlocks(const Capability *cap, const StgTSO *owner);
/* The capability is back in the scheduler. Posts nothing if its thread has blocked. */
void postThreadReturns(const Capability *cap, bool finished);

void postGCStart(void);
void postGCEnd(uint32_t oldest_collected, StgWord copied_words);
