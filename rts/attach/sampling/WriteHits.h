/* What WriteWatch.c, which sets breakpoints, shares with WriteHits.c, which reads their stops. */
#pragma once

#include "attach/sampling/WriteWatch.h"

/* For a stop at a watch's own breakpoint, and at the one that follows a thread for it. */
void hitWatch(WriteWatch *all, Watch *watch, const Tracee *tracee);
void hitFollower(WriteWatch *all, Watch *watch, const Tracee *tracee);
/* Works out the effect of the writes that stored a thunk, if they are older than `time`. */
void settleWrites(WriteWatch *all, double time);
/* Sets a Watch's `container`, `address` and `value` for a variable. False if there is none there.
 */
bool aimAtVariable(WriteWatch *all, Watch *watch, Addr variable);
