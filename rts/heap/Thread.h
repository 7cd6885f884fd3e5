/* What a TSO says about its thread. */
#pragma once

#include "heap/Closure.h"

typedef enum ThreadState {
    THREAD_RUNNABLE,
    THREAD_ON_MVAR,
    THREAD_ON_BLACKHOLE,
    THREAD_ON_STM,
    THREAD_ON_IO,
    THREAD_ON_DELAY,
    THREAD_IN_FOREIGN_CALL,
    THREAD_ON_THROWTO,
    THREAD_MIGRATING,
    THREAD_FINISHED,
    THREAD_STATE_UNKNOWN,
} ThreadState;

typedef struct Thread {
    uint64_t id;
    ThreadState state;
    Addr stack;
    Addr waitsOn; /* the MVar, the message, or its neighbour in the run queue; else 0 */
    Addr label;   /* an ARR_WORDS, or another closure, or 0 */
} Thread;

Thread threadOf(const Heap *heap, const Closure *tso);

/* A longer label is cut, and so is not found among the literals. */
enum { MAX_LITERAL_LABEL = 512 };

/* What labelThread gave it, cut to fit. False, with an empty string, if it has no label. A label
 * that is no literal of the program may be a user's name or a query, so it is given only with
 * Target.showsData. Every output gets its labels from here. */
bool threadReadLabel(Heap *heap, const Thread *thread, char *buffer, size_t size);
/* Before a core is saved: its reader will not have the program's literals. */
void threadsRememberLiteralLabels(Heap *heap);
/* What a thread in that state waits on: "an MVar". */
const char *threadWaitName(ThreadState state);
