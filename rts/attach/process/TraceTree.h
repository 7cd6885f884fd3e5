/* The processes that we trace, and the events that come from them. */
#pragma once

#include "attach/process/Tracer.h"

/* A process and its descendants. */
typedef struct TraceTree {
    VECTOR(Tracer *) processes;
    Tracer newborn;      /* has the processes that are at their first stop and not yet adopted */
    bool followsSpawns;  /* otherwise a child of vfork is never traced */
    bool passive;        /* no process's memory may be written */
    bool tracesAllCalls; /* see Note [Forgotten calls] */
    bool waited;
} TraceTree;

void treeInit(TraceTree *tree, bool followsSpawns, bool passive);
void treeFree(TraceTree *tree);
/* Starts tracing every thread of a process, without stopping any. SIGCHLD must be blocked. */
Tracer *treeSeize(TraceTree *tree, pid_t pid, Error *error);
/* Gives a Tracer to one new child, and returns its thread, which is at its first stop; or NULL.
 * The child's parent has not run since. */
Tracee *treeAdopt(TraceTree *tree, Tracer **adopted);
/* For that thread: whether it has a copy of its parent's memory, and does not share it. */
bool traceeIsCopyOfParent(const Tracee *tracee);
/* For a thread at STOP_CLONE: whether it made a thread, and not a process. */
bool traceeMadeThread(const Tracer *tracer, const Tracee *tracee);
/* Frees the Tracer of a process that has ended or been detached. */
void treeForget(TraceTree *tree, Tracer *tracer);
/* NULL if that process has ended, or is not traced. */
Tracer *treeFind(const TraceTree *tree, pid_t pid);

/* Takes in every stop and exit so far; never waits. Signals are passed on along the way. Whatever
 * waits for a thread takes in the events of the other processes too. */
void treeTakeEvents(TraceTree *tree);
/* Whether we have waited for a thread since then. That may have taken in other events, and the
 * SIGCHLD that told of them. */
bool treeHasNews(const TraceTree *tree);

/* ---- For Tracer.c ---- */

/* Takes in one event, if there is any. */
bool treeTakeEvent(TraceTree *tree);
/* A parent stays stopped until its child is adopted, so that we can tell whose child it is. */
bool treeAwaitsChild(TraceTree *tree, const Tracee *parent);
/* The thread of this id, or NULL. */
Tracee *tracerFind(const Tracer *tracer, pid_t tid);
