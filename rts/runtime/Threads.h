/* Lightweight threads: their stacks, and how they wait for thunks and MVars.
 *
 * A function that may block the running thread expects its stack pointer to have been saved. Once
 * it has blocked, another capability may resume the thread, so the caller must leave it alone. */
#pragma once

#include "Storage.h"

/* Words at the end of every chunk, for the frames that suspend a thread. */
enum { RESERVED_STACK_WORDS = 4 };

extern uint64_t next_thread_id;

/* A thread that will evaluate the closure. It is on no queue yet. The caller holds sched_mutex. */
StgTSO *createThread(Capability *cap, StgClosure *closure);

/* Write barriers. The caller runs the thread, or holds sched_mutex. */
void dirtyTSO(Capability *cap, StgTSO *tso);
void dirtyStack(Capability *cap, StgStack *stack);

/* Gives the running thread a new chunk, with room for any frame. Beyond -K it ends the run and
 * returns false. */
bool growStack(Capability *cap);
/* Drops the running thread's empty chunk, and goes on with the next. */
void popStackChunk(Capability *cap, StgStack *next);

/* The position of the innermost frame that has one, or NULL. The stack pointer must be saved. */
const SourcePos *threadPosition(const StgTSO *tso);

/* Makes the running thread wait for a thunk under evaluation, or ends the run with <<loop>> if it
 * is the one evaluating. Returns false if the thunk has been finished meanwhile. */
bool blockOnBlackHole(Capability *cap, StgThunk *bh);
/* For the thread that has just replaced this queue with a value. */
void wakeBlockingQueue(Capability *cap, StgBlockingQueue *queue);

/* These return NULL if the thread has blocked. Waiters are served in order, readers first. */
StgClosure *takeMVar(Capability *cap, StgMVar *mvar);
StgClosure *readMVar(Capability *cap, StgMVar *mvar);
StgClosure *putMVar(Capability *cap, StgMVar *mvar, StgClosure *value);

static inline void pushFrame(StgStack *stack, const StgInfo *info, const void *field)
{
    stack->sp -= 2;
    stack->sp[0] = (StgWord)info;
    stack->sp[1] = (StgWord)field;
}
