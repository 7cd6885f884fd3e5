/* Threads, stack chunks, blocking queues and MVars. */
#include "Threads.h"

#include <string.h>

#include "Bytecode.h"
#include "RtsFlags.h"
#include "Schedule.h"

/* GHC's sizes: a thread starts in 1 KiB, and grows by 32 KiB. A new chunk takes over up to 1 KiB of
 * frames, so that a loop at the boundary does not allocate a chunk on every turn. */
enum {
    FIRST_CHUNK_WORDS = 128 - WORDS_OF(StgTSO),
    CHUNK_WORDS = 4096,
    CARRIED_WORDS = 128,
};
_Static_assert(CHUNK_WORDS > CARRIED_WORDS + 2 * MAX_SLOTS, "any frame fits in a new chunk");

uint64_t next_thread_id;

static StgStack *newStack(Capability *cap, StgWord words)
{
    StgStack *stack = allocate(cap, words);
    *stack = (StgStack){.info = INFO(STACK), .stack_size = words - WORDS_OF(StgStack), .dirty = 1};
    stack->sp = stackEnd(stack);
    return stack;
}

StgTSO *createThread(Capability *cap, StgClosure *closure)
{
    StgStack *stack = newStack(cap, FIRST_CHUNK_WORDS);
    *--stack->sp = (StgWord)INFO(stop_thread);
    pushFrame(stack, INFO(enter), closure);
    StgTSO *tso = allocate(cap, WORDS_OF(StgTSO));
    *tso = (StgTSO){.info = INFO(TSO),
                    .link = END_TSO_QUEUE,
                    .global_link = g0->threads,
                    .stackobj = stack,
                    .what_next = ThreadRunGHC,
                    .block_info.closure = END_TSO_QUEUE,
                    .id = next_thread_id++,
                    .dirty = 1,
                    .cap = cap,
                    .trec = END_TSO_QUEUE,
                    .blocked_exceptions = END_TSO_QUEUE,
                    .bq = END_TSO_QUEUE,
                    .tot_stack_size = stack->stack_size};
    g0->threads = tso;
    return tso;
}

void dirtyTSO(Capability *cap, StgTSO *tso)
{
    if (!tso->dirty) {
        tso->dirty = 1;
        recordIfOld(cap, tso);
    }
}

void dirtyStack(Capability *cap, StgStack *stack)
{
    if (!stack->dirty) {
        stack->dirty = 1;
        recordIfOld(cap, stack);
    }
}

static const StgInfo *frameInfo(const StgWord *frame)
{
    return (const StgInfo *)frame[0];
}

const SourcePos *threadPosition(const StgTSO *tso)
{
    const StgWord *frame = tso->stackobj->sp;
    while (frameInfo(frame) != INFO(stop_thread)) {
        const StgInfo *info = frameInfo(frame);
        if (info == INFO(underflow))
            frame = ((StgStack *)frame[1])->sp;
        else if (info->pos.file)
            return &info->pos;
        else if (info->code && info->code->op == OP_RESUME_APPLY && frame[1])
            return (const SourcePos *)frame[1];
        else
            frame += info->words;
    }
    return NULL;
}

/* The whole frames at the top that fit in CARRIED_WORDS. The last frame always stays. */
static StgWord wordsToCarry(StgStack *stack)
{
    StgPtr frame = stack->sp;
    for (;;) {
        StgPtr next = frame + frameInfo(frame)->words;
        if (next == stackEnd(stack) || next - stack->sp > CARRIED_WORDS)
            return frame - stack->sp;
        frame = next;
    }
}

bool growStack(Capability *cap)
{
    StgTSO *tso = cap->current_tso;
    if (tso->tot_stack_size * sizeof(StgWord) >= rts_flags.max_stack_bytes) {
        endRun(RUN_STACK_EXHAUSTED, EXIT_STACK_OVERFLOW, threadPosition(tso),
               "stack overflow: the limit is %zu bytes; raise it with +RTS -K<size>",
               rts_flags.max_stack_bytes);
        return false;
    }
    StgStack *old = tso->stackobj;
    StgStack *chunk = newStack(cap, CHUNK_WORDS);
    pushFrame(chunk, INFO(underflow), old);
    StgWord carried = wordsToCarry(old);
    chunk->sp -= carried;
    memcpy(chunk->sp, old->sp, carried * sizeof(StgWord));
    old->sp += carried;
    tso->stackobj = chunk;
    tso->tot_stack_size += chunk->stack_size;
    return true;
}

void popStackChunk(Capability *cap, StgStack *next)
{
    StgTSO *tso = cap->current_tso;
    tso->stackobj->sp = stackEnd(tso->stackobj);
    tso->tot_stack_size -= tso->stackobj->stack_size;
    tso->stackobj = next;
    dirtyStack(cap, next);
}

/* Note [Updating a BLACKHOLE]
 * The owner finishes a thunk by exchanging the indirectee for the value, without a lock. A waiter
 * holds sched_mutex, and replaces the owner with a queue by compare-and-swap. Either the swap fails
 * and the waiter sees the value, or the owner's exchange returns the queue. The owner then needs
 * sched_mutex to empty it, and so finds every waiter that saw the queue in place. */

/* NULL if the thunk is finished. */
static StgBlockingQueue *blockingQueueOf(Capability *cap, StgThunk *bh)
{
    StgClosure *seen = LOAD_ACQUIRE(&bh->indirectee);
    if (infoOf(seen) != INFO(TSO))
        return infoOf(seen) == INFO(BLOCKING_QUEUE) ? (StgBlockingQueue *)seen : NULL;
    StgBlockingQueue *queue = allocate(cap, WORDS_OF(StgBlockingQueue));
    *queue = (StgBlockingQueue){INFO(BLOCKING_QUEUE), END_TSO_QUEUE, (StgClosure *)bh,
                                (StgTSO *)seen, END_TSO_QUEUE};
    if (!__atomic_compare_exchange_n(&bh->indirectee, &seen, (StgClosure *)queue, false,
                                     __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return NULL;
    recordIfOld(cap, bh);
    return queue;
}

static void joinBlockingQueue(Capability *cap, StgBlockingQueue *queue)
{
    StgTSO *tso = cap->current_tso;
    MessageBlackHole *message = allocate(cap, WORDS_OF(MessageBlackHole));
    *message = (MessageBlackHole){INFO(MSG_BLACKHOLE), queue->queue, tso, queue->bh};
    STORE_RELEASE(&queue->queue, message);
    recordIfOld(cap, queue);
    pushFrame(tso->stackobj, INFO(enter), queue->bh);
    tso->why_blocked = BlockedOnBlackHole;
    tso->block_info.closure = (StgClosure *)message;
}

bool blockOnBlackHole(Capability *cap, StgThunk *bh)
{
    pthread_mutex_lock(&sched_mutex);
    StgBlockingQueue *queue = blockingQueueOf(cap, bh);
    bool loops = queue && queue->owner == cap->current_tso;
    if (queue && !loops)
        joinBlockingQueue(cap, queue);
    pthread_mutex_unlock(&sched_mutex);
    if (loops)
        failRun(threadPosition(cap->current_tso), "<<loop>>: a value depends on itself");
    return queue != NULL;
}

void wakeBlockingQueue(Capability *cap, StgBlockingQueue *queue)
{
    pthread_mutex_lock(&sched_mutex);
    for (MessageBlackHole *m = queue->queue; m != END_TSO_QUEUE; m = m->link)
        makeRunnable(cap, m->tso);
    STORE_RELEASE(&queue->queue, END_TSO_QUEUE);
    pthread_mutex_unlock(&sched_mutex);
}

static void joinMVarQueue(Capability *cap, StgMVar *mvar, uint16_t why_blocked)
{
    StgTSO *tso = cap->current_tso;
    StgMVarTSOQueue *entry = allocate(cap, WORDS_OF(StgMVarTSOQueue));
    *entry = (StgMVarTSOQueue){INFO(MVAR_TSO_QUEUE), END_TSO_QUEUE, tso};
    if (mvar->head == END_TSO_QUEUE) {
        mvar->head = mvar->tail = entry;
    } else if (why_blocked == BlockedOnMVarRead) {
        entry->link = mvar->head;
        mvar->head = entry;
    } else {
        mvar->tail->link = entry;
        recordIfOld(cap, mvar->tail);
        mvar->tail = entry;
    }
    dirtyObject(cap, mvar, INFO(MVAR_DIRTY));
    tso->why_blocked = why_blocked;
    tso->block_info.closure = (StgClosure *)mvar;
}

/* Completes the first waiter's operation for it, so that no other thread can get in between. */
static void resumeFirstWaiter(Capability *cap, StgMVar *mvar, StgClosure *result)
{
    StgTSO *tso = mvar->head->tso;
    mvar->head = mvar->head->link;
    if (mvar->head == END_TSO_QUEUE)
        mvar->tail = END_TSO_QUEUE;
    dirtyObject(cap, mvar, INFO(MVAR_DIRTY));
    StgStack *stack = tso->stackobj;
    stack->sp += frameInfo(stack->sp)->words;
    pushFrame(stack, INFO(ret_p), result);
    dirtyStack(cap, stack);
    makeRunnable(cap, tso);
}

static void emptyMVar(Capability *cap, StgMVar *mvar)
{
    STORE_RELEASE(&mvar->value, END_TSO_QUEUE);
    if (mvar->head != END_TSO_QUEUE) {
        STORE_RELEASE(&mvar->value, (StgClosure *)mvar->head->tso->stackobj->sp[2]);
        resumeFirstWaiter(cap, mvar, UNIT_VALUE);
    }
}

static void fillMVar(Capability *cap, StgMVar *mvar, StgClosure *value)
{
    while (mvar->head != END_TSO_QUEUE) {
        bool takes = mvar->head->tso->why_blocked == BlockedOnMVar;
        resumeFirstWaiter(cap, mvar, value);
        if (takes)
            return;
    }
    STORE_RELEASE(&mvar->value, value);
    dirtyObject(cap, mvar, INFO(MVAR_DIRTY));
}

static inline StgClosure *awaitValue(Capability *cap, StgMVar *mvar, uint16_t why_blocked)
{
    pthread_mutex_lock(&sched_mutex);
    StgClosure *value = mvar->value;
    if (value == END_TSO_QUEUE) {
        pushFrame(cap->current_tso->stackobj, INFO(block_takemvar), mvar);
        joinMVarQueue(cap, mvar, why_blocked);
        value = NULL;
    } else if (why_blocked == BlockedOnMVar) {
        emptyMVar(cap, mvar);
    }
    pthread_mutex_unlock(&sched_mutex);
    return value;
}

StgClosure *takeMVar(Capability *cap, StgMVar *mvar)
{
    return awaitValue(cap, mvar, BlockedOnMVar);
}

StgClosure *readMVar(Capability *cap, StgMVar *mvar)
{
    return awaitValue(cap, mvar, BlockedOnMVarRead);
}

StgClosure *putMVar(Capability *cap, StgMVar *mvar, StgClosure *value)
{
    pthread_mutex_lock(&sched_mutex);
    bool empty = mvar->value == END_TSO_QUEUE;
    if (empty) {
        fillMVar(cap, mvar, value);
    } else {
        StgStack *stack = cap->current_tso->stackobj;
        *--stack->sp = (StgWord)value;
        pushFrame(stack, INFO(block_putmvar), mvar);
        joinMVarQueue(cap, mvar, BlockedOnMVar);
    }
    pthread_mutex_unlock(&sched_mutex);
    return empty ? UNIT_VALUE : NULL;
}
