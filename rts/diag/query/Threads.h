/* The unfinished threads and their stacks. This needs no marking. */
#pragma once

#include "heap/Thread.h"

typedef struct ListedThread {
    Closure tso;
    Thread thread;
    const RunningStack *running; /* or NULL */
} ListedThread;

typedef VECTOR(ListedThread) ThreadList;

/* By number. False if memory ran out. */
bool listThreads(Heap *heap, ThreadList *list);

enum { MAX_THREAD_LABEL = 128 };

typedef struct StateWords {
    char text[48];
} StateWords;

/* "runnable", "waits on an MVar" */
StateWords stateOfThread(const ListedThread *listed);

typedef struct StackTrace {
    VECTOR(Closure) frames; /* youngest first, without the underflow frames that join the chunks */
    const char *problem;    /* why it ends early, or NULL */
    Addr problemAt;
} StackTrace;

/* Adds the frames from a chunk on, up to `limit` in all. Returns the problem. */
const char *readFrames(Heap *heap, Addr chunk, size_t limit, StackTrace *trace);
/* How many frames from `first` on repeat the first `*period` of them; 0 if too few do. */
size_t repeatsFrom(const StackTrace *trace, size_t first, size_t *period);
