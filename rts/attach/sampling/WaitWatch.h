/* Finds the threads that wait on BLACKHOLEs, by reading the runtime's lists of threads every few
 * milliseconds while the program runs on. Nothing is stopped, so the race under study is hardly
 * disturbed; a look that a collection spoils just finds fewer threads. */
#pragma once

#include "attach/process/Proc.h"
#include "diag/snapshot/Blackholes.h"

typedef VECTOR(Wait) Waits;

/* Zeroed, it has seen nothing. */
typedef struct WaitWatch {
    double lastLook, due;
    Table waiting; /* the ids of the threads that waited at the last look */
    Waits waits;   /* not yet handed to a job */
} WaitWatch;

/* Looks, if that is due. Returns the time of the next look, on clockNow's clock. */
double waitWatchLook(WaitWatch *watch, Target *target, const RtsProbe *probe, Proc proc,
                     CodeFiles *files);
/* Hands over what has been seen; the caller frees the items. */
Waits waitWatchTake(WaitWatch *watch);
void waitWatchFree(WaitWatch *watch);
