/* Note [Whose line it is]
 *
 * writeIORef is inline, so the instruction has the line. Every other write is the runtime's, and
 * the line is that of the youngest frame of the program's own on the Haskell stack.
 *
 * A write is often a tail call, and its function's frame has then gone. So an MVar's writer is also
 * noted as it takes the MVar. A TVar is written only at the commit, so it is watched for reads too.
 * Only a transaction's first access reads the TVar itself, and later ones go to the thread's log.
 * But readTVar# and writeTVar# both fetch that log from the TSO, with the TVar in a register, so a
 * second breakpoint follows the thread there until it commits. Of all these accesses, the last that
 * is no tail call has the line: in `lookup` followed by `modifyTVar'`, that of the latter.
 */
#include "attach/sampling/WriteHits.h"

#include "attach/process/Snapshot.h"
#include "diag/structures/Libraries.h"
#include "heap/Thread.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    STACK_WORDS_READ = 1024,
    UNFINISHED_FRAME_WORDS = 32, /* at the top of the stack, between two calls */
    C_STACK_WORDS_SEARCHED = 512,
    FOLLOWED_STOPS = 32,
};

/* The running program as a Heap with no megablocks. It must not be moved while it is open. */
typedef struct LiveHeap {
    Heap heap;
    HeapIndex index;
    GcCounters counters;
} LiveHeap;

/* Fails during a collection. */
static bool openLiveHeap(WriteWatch *all, LiveHeap *live)
{
    Snapshot snapshot;
    Error ignored;
    *live = (LiveHeap){.heap = {.target = all->target, .index = &live->index}};
    if (!writeWatchCounters(all, &live->counters) || live->counters.collecting ||
        !snapshotOpen(&snapshot, tracerProc(all->tracer), all->files, NULL, 0, &ignored))
        return false;
    live->heap.memory = snapshot.memory;
    return true;
}

/* Finds the frames at a word that may be a stack pointer. Three must parse, or all that there are.
 */
static bool framesAt(Heap *heap, Addr sp, Frames *frames)
{
    const Mapping *mapping = sp % WORD_BYTES == 0 ? memoryMappingAt(heap->memory, sp) : NULL;
    if (!mapping || !mapping->writable || mapping->name[0])
        return false;
    uint64_t first, words = (mapping->end - sp) / WORD_BYTES;
    const Info *info = memoryWord(heap->memory, sp, &first) ? heapInfoAt(heap, first) : NULL;
    if (!info || !(info->traits & IS_FRAME))
        return false;
    words = words < STACK_WORDS_READ ? words : STACK_WORDS_READ;
    const uint64_t *view = memoryView(heap->memory, sp, words * WORD_BYTES);
    if (!view)
        return false;
    *frames = (Frames){sp, view, view + words};
    Frames rest = *frames;
    Closure frame;
    for (int i = 0; i < 3; i++) {
        if (!olderFrame(heap, &rest, &frame))
            return false;
        if (frame.info->type == CT_STOP_FRAME)
            break;
    }
    return true;
}

static CallStack stackInHaskell(Heap *heap, const Tracee *tracee)
{
    CallStack stack = {0};
    Frames frames;
    Addr sp = registersFromKernel(&tracee->regs).haskellSp;
    for (Addr at = sp; at < sp + UNFINISHED_FRAME_WORDS * (Addr)WORD_BYTES; at += WORD_BYTES) {
        if (framesAt(heap, at, &frames)) {
            callStackAdd(&stack, heap, frames);
            break;
        }
    }
    return stack;
}

/* C code either leaves the Haskell stack pointer in its register, or saves it on its own stack. */
static CallStack stackInC(Heap *heap, const Tracee *tracee)
{
    CallStack stack = {0};
    Frames frames;
    Registers registers = registersFromKernel(&tracee->regs);
    Addr sp = registers.haskellSp;
    for (Addr i = 0; !framesAt(heap, sp, &frames); i++)
        if (i == C_STACK_WORDS_SEARCHED ||
            !memoryWord(heap->memory, registers.sp + i * WORD_BYTES, &sp))
            return stack;
    callStackAdd(&stack, heap, frames);
    return stack;
}

/* Takes a later access in place of the earlier one, unless it is a tail call: then its first frame
 * is one that was a caller's before. */
static void advanceUpdate(Update *update, const CallStack *later)
{
    for (unsigned i = 0; i < update->stack.count; i++)
        if (later->count == 0 || later->codes[0] == update->stack.codes[i])
            return;
    update->stack = *later;
}

static void follow(WriteWatch *all, Watch *watch, const Tracee *tracee, Addr address, Access access)
{
    all->follower.watch = watch;
    all->follower.tid = tracee->tid;
    all->follower.address = address;
    all->follower.stops = 0;
    breakpointSet(&all->follower.breakpoint, all->tracer, tracee->tid, address, access);
}

static bool isFollowing(const WriteWatch *all)
{
    return all->follower.breakpoint.count > 0;
}

/* ---- Variables ---- */

static bool isEmptyMVar(const Closure *value)
{
    return strcmp(value->info->name, "END_TSO_QUEUE") == 0;
}

bool aimAtVariable(WriteWatch *all, Watch *watch, Addr variable)
{
    LiveHeap live;
    Closure closure, value;
    bool found = openLiveHeap(all, &live) && closureAt(&live.heap, variable, &closure) &&
                 closure.info->traits & IS_CELL;
    if (found) {
        uint64_t word = valueWordOf(closure.info);
        watch->container = containerOf(closure.info);
        watch->variable = variable;
        watch->address = wordAddress(&closure, word);
        watch->value = closure.words[word];
        watch->isTaken = closureAt(&live.heap, watch->value, &value) && isEmptyMVar(&value);
        watch->takenAt = UINT64_MAX;
    }
    memoryClose(live.heap.memory);
    return found;
}

/* The link that an end of a channel points at, if that is the last one; else 0. */
static Addr lastLinkAt(Heap *heap, Addr value)
{
    Closure link, next;
    return variableAt(heap, value, &link) && !nextLink(heap, &link, &next) ? link.address : 0;
}

/* The write end moves from the last link to a new last link, before any reader's end does. */
static bool movedWriteEnd(const WriteWatch *all, const Watch *watch, Heap *heap,
                          const Update *update, Addr value)
{
    Addr link = lastLinkAt(heap, value);
    for (const Watch *other = all->watches; other < all->watches + WATCHES; other++)
        if (other != watch && other->breakpoint.count > 0 &&
            other->suspect.id == watch->suspect.id && lastLinkAt(heap, other->value) == link)
            return false;
    return link && (!update->tid || update->wasLastLink);
}

static void settleIn(WriteWatch *all, LiveHeap *live, double time)
{
    size_t kept = 0;
    for (size_t i = 0; i < all->lazyWrites.count; i++) {
        LazyWrite write = all->lazyWrites.items[i];
        if (write.time > time)
            all->lazyWrites.items[kept++] = write;
        else if (live->heap.memory && live->counters.collections == write.collections) {
            Sighting settled = all->sightings.items[write.sighting];
            settled.effect = effectOfWrite(&live->heap, write.before, write.after);
            listBuilt(&live->heap, write.before, write.after, settled.built);
            GcCounters after;
            if (writeWatchCounters(all, &after) && !after.collecting &&
                after.collections == write.collections)
                all->sightings.items[write.sighting] = settled;
        }
    }
    all->lazyWrites.count = kept;
}

void settleWrites(WriteWatch *all, double time)
{
    LiveHeap live;
    if (all->lazyWrites.count == 0 || all->lazyWrites.items[0].time > time)
        return;
    openLiveHeap(all, &live);
    settleIn(all, &live, time);
    memoryClose(live.heap.memory);
}

/* atomicModifyIORef' stores a thunk and then forces it, so what a thunk adds is asked later. */
static void noteWrite(WriteWatch *all, Watch *watch, LiveHeap *live, Update *update, Addr value)
{
    Heap *heap = &live->heap;
    Sighting sighting = {watch->suspect.id, WRITE_UNKNOWN,
                         watch->suspect.variables.endChannel ? CONTAINER_CHANNEL : watch->container,
                         update->stack,
                         .isVague = watch->container == CONTAINER_TVAR && !update->isFollowed};
    bool isComparable = !watch->isTaken || watch->takenAt == live->counters.collections;
    Closure stored;
    bool isLazy = !valueAt(heap, value, &stored) || stored.info->traits & IS_THUNK;
    settleIn(all, live, INFINITY);
    if (watch->suspect.variables.endChannel)
        sighting.effect =
            movedWriteEnd(all, watch, heap, update, value) ? WRITE_ADDS : WRITE_REPLACES;
    else if (isComparable && !isLazy)
        sighting.effect = effectOfWrite(heap, watch->value, value);
    if (isComparable)
        listBuilt(heap, watch->value, value, sighting.built);
    LazyWrite lazy = {all->sightings.count, watch->value, value, live->counters.collections,
                      clockNow()};
    if (VECTOR_PUSH(all->sightings, sighting) && isComparable && isLazy &&
        sighting.effect == WRITE_UNKNOWN)
        (void)VECTOR_PUSH(all->lazyWrites, lazy); /* or else its effect stays unknown */
    watch->value = value;
    watch->isTaken = false;
    watch->writes++;
    *update = (Update){0};
}

static void beginUpdate(Update *update, const Watch *watch, Heap *heap, const Tracee *tracee,
                        const CallStack *stack)
{
    bool isChannel = watch->suspect.variables.endChannel;
    *update =
        (Update){tracee->tid, *stack, .wasLastLink = isChannel && lastLinkAt(heap, watch->value)};
}

static void hitMVar(WriteWatch *all, Watch *watch, LiveHeap *live, const Tracee *tracee,
                    const Closure *value)
{
    Update *update = watch->updates;
    CallStack stack = stackInHaskell(&live->heap, tracee);
    if (isEmptyMVar(value)) {
        beginUpdate(update, watch, &live->heap, tracee, &stack);
        watch->isTaken = true;
        watch->takenAt = live->counters.collections;
    } else {
        advanceUpdate(update, &stack);
        noteWrite(all, watch, live, update, value->address);
    }
}

/* The word of the running thread that points at its transaction's log, or 0. */
static Addr logFieldOf(Heap *heap, const Tracee *tracee)
{
    Addr capability = HASKELL_REGISTER_TABLE(tracee->regs) - CAPABILITY_REGISTER_TABLE, thread;
    Closure tso;
    if (!memoryWord(heap->memory, capability + CAPABILITY_THREAD, &thread) ||
        !closureAt(heap, thread, &tso) || tso.info->type != CT_TSO)
        return 0;
    return wordAddress(&tso, heap->target->layout->tso.trec.offset / WORD_BYTES);
}

static bool followsFor(const WriteWatch *all, const Watch *watch, const Tracee *tracee)
{
    return isFollowing(all) && all->follower.watch == watch && all->follower.tid == tracee->tid;
}

/* A commit reads the TVar, locks it by storing its log there, and then stores the new value. */
static void hitTVar(WriteWatch *all, Watch *watch, LiveHeap *live, const Tracee *tracee,
                    const Closure *value)
{
    Update *update = &watch->updates[tracee->tid % UPDATES];
    bool isWrite = value->address != untagged(watch->value);
    bool isFollowed = followsFor(all, watch, tracee);
    if (value->info->type == CT_MUT_PRIM || (isFollowed && !isWrite))
        return;
    CallStack stack = isFollowed ? update->stack : stackInC(&live->heap, tracee);
    if (!stack.transaction)
        return;
    if (isWrite) {
        if (update->tid != tracee->tid || update->stack.transaction != stack.transaction)
            *update = (Update){.stack = stack};
        if (isFollowed)
            breakpointClear(&all->follower.breakpoint);
        noteWrite(all, watch, live, update, value->address);
    } else if (stack.transaction != stack.codes[0]) {
        beginUpdate(update, watch, &live->heap, tracee, &stack);
        Addr field = isFollowing(all) ? 0 : logFieldOf(&live->heap, tracee);
        if (field)
            follow(all, watch, tracee, field, ACCESS_READ_OR_WRITE);
    }
}

static void hitVariable(WriteWatch *all, Watch *watch, const Tracee *tracee)
{
    LiveHeap live;
    Closure value;
    Addr pointer;
    if (!procRead(tracerProc(all->tracer), watch->address, &pointer, sizeof pointer))
        return;
    if (!openLiveHeap(all, &live)) {
        watch->value = watch->isTaken ? watch->value : pointer; /* the collector has moved it */
    } else if (!closureAt(&live.heap, pointer, &value)) {
        watch->value = pointer;
    } else if (watch->container == CONTAINER_MVAR) {
        hitMVar(all, watch, &live, tracee, &value);
    } else if (watch->container == CONTAINER_TVAR) {
        hitTVar(all, watch, &live, tracee, &value);
    } else if (value.address != untagged(watch->value)) {
        Update update = {.stack = stackInHaskell(&live.heap, tracee)};
        update.stack.instruction = PROGRAM_COUNTER(tracee->regs) - 1;
        noteWrite(all, watch, &live, &update, pointer);
    }
    memoryClose(live.heap.memory);
}

/* After a transaction, the thread's field points at a static closure, which lies in no block. */
static bool isInTransaction(const WriteWatch *all)
{
    Proc proc = tracerProc(all->tracer);
    Addr log, start;
    return procRead(proc, all->follower.address, &log, sizeof log) &&
           procRead(proc, descriptorOf(log), &start, sizeof start) &&
           start == log - log % BLOCK_BYTES;
}

static void hitLogField(WriteWatch *all, Watch *watch, const Tracee *tracee)
{
    Update *update = &watch->updates[tracee->tid % UPDATES];
    LiveHeap live;
    bool hasEnded = !isInTransaction(all);
    if (hasEnded || ++all->follower.stops >= FOLLOWED_STOPS)
        breakpointClear(&all->follower.breakpoint);
    if (hasEnded)
        *update = (Update){0};
    if (HASKELL_ARGUMENT_1(tracee->regs) != watch->variable || update->tid != tracee->tid ||
        !openLiveHeap(all, &live))
        return;
    CallStack stack = stackInHaskell(&live.heap, tracee);
    if (stack.transaction == update->stack.transaction) {
        advanceUpdate(update, &stack);
        update->isFollowed = true;
    }
    memoryClose(live.heap.memory);
}

/* ---- Calls ---- */

static void noteCall(WriteWatch *all, Watch *watch, const Sighting *call)
{
    watch->writes += VECTOR_PUSH(all->sightings, *call);
}

static uint64_t bytesAskedFor(const Watch *watch, const Tracee *tracee)
{
    const uint64_t arguments[] = {CALL_ARGUMENT(tracee->regs, 1), CALL_ARGUMENT(tracee->regs, 2),
                                  CALL_ARGUMENT(tracee->regs, 3)};
    uint64_t bytes = 1;
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        bytes *= watch->sizeArguments >> i & 1 ? arguments[i] : 1;
    return bytes;
}

static void hitCall(WriteWatch *all, Watch *watch, const Tracee *tracee)
{
    LiveHeap live;
    if (PROGRAM_COUNTER(tracee->regs) != watch->address || !openLiveHeap(all, &live))
        return;
    Heap *heap = &live.heap;
    Sighting call = {watch->suspect.id, .stack = stackInC(heap, tracee)};
    Closure finalizer;
    Addr caller;
    if (watch->suspect.kind == SUSPECT_WEAK_POINTERS) {
        if (closureAt(heap, HASKELL_ARGUMENT_3(tracee->regs), &finalizer))
            call.made = finalizer.info->address;
        noteCall(all, watch, &call);
    } else if (call.stack.count > 0 && !isFollowing(all) &&
               memoryWord(heap->memory, RETURN_ADDRESS_AT(tracee->regs), &caller)) {
        call.stack.instruction = caller - 1;
        call.bytes = bytesAskedFor(watch, tracee);
        all->follower.call = call;
        follow(all, watch, tracee, caller, ACCESS_EXECUTE);
    }
    memoryClose(heap->memory);
}

static void hitReturn(WriteWatch *all, Watch *watch, const Tracee *tracee)
{
    Sighting *call = &all->follower.call;
    LiveHeap live = {0};
    Closure tso;
    if (PROGRAM_COUNTER(tracee->regs) != all->follower.address)
        return;
    breakpointClear(&all->follower.breakpoint);
    call->made = CALL_RESULT(tracee->regs);
    if (watch->suspect.kind != SUSPECT_THREADS) {
        noteCall(all, watch, call);
    } else if (openLiveHeap(all, &live) && closureAt(&live.heap, call->made, &tso) &&
               tso.info->type == CT_TSO) {
        call->made = threadOf(&live.heap, &tso).id;
        noteCall(all, watch, call);
    }
    memoryClose(live.heap.memory);
}

void hitWatch(WriteWatch *all, Watch *watch, const Tracee *tracee)
{
    (watch->suspect.kind == SUSPECT_VARIABLES ? hitVariable : hitCall)(all, watch, tracee);
}

void hitFollower(WriteWatch *all, Watch *watch, const Tracee *tracee)
{
    (watch->suspect.kind == SUSPECT_VARIABLES ? hitLogField : hitReturn)(all, watch, tracee);
}
