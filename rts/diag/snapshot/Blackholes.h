/* BLACKHOLEs counted by indirectee, and the thunks that threads waited for. */
#pragma once

#include "diag/Results.h"
#include "diag/Strings.h"
#include "diag/graph/Graph.h"

/* Some waiting for one thunk, or for thunks of one origin. */
typedef struct Wait {
    Addr code;        /* the thunk's info pointer, or a return address in it; 0 if unknown */
    uint64_t threads; /* that began to wait */
    uint64_t atOnce;
    double seconds; /* summed over the threads */
} Wait;

/* A thread that is blocked on a BLACKHOLE. */
typedef struct Waiter {
    uint64_t thread;
    Addr blackhole;
} Waiter;

/* False if that closure is not such a thread. These two need only a Heap's target and memory. */
bool waiterAt(Heap *heap, const Closure *tso, Waiter *waiter);
/* Entering a thunk overwrites its header. But the frame on top of its update frame, in the stack of
 * the thread that evaluates it, returns into the thunk's code or into what that called last. Gives
 * that return address, or 0. The evaluating thread may be running. */
Addr blackholeCode(Heap *heap, Addr blackhole);
int compareWaiters(const void *left, const void *right);

/* Totals for a run. Zeroed, it is empty. */
typedef struct BlackholeLog {
    VECTOR(BlackholeRow) rows;
    VECTOR(ContentionRow) contention;
    Table rowAt;
    bool failed;
} BlackholeLog;

/* Adds the live BLACKHOLEs of a sample, and how many threads wait at that moment. */
void logBlackholes(BlackholeLog *log, const Graph *graph, Strings *strings);
void logWait(BlackholeLog *log, const Heap *heap, Strings *strings, const Wait *wait);
Blackholes summariseBlackholes(const BlackholeLog *log, Pool *pool);
/* False if threads did not wait enough, in a run of that length, for a finding. */
bool findContention(const Blackholes *blackholes, double runSeconds, Pool *pool, Finding *finding);
void blackholeLogFree(BlackholeLog *log);
