/* The closure decoder: the only code that knows how large a closure is and where its pointers are.
 *
 * It needs only a Heap's target, memory and index; an index with no megablocks will do.
 *
 * Note [Profiling headers]
 * With -prof, two more words follow each closure's info pointer: its cost-centre stack, and a word
 * for the heap profiler. A Closure leaves them out of `words` and `size`, so that a field has the
 * same number in every build: a list's tail is always words[2]. The price is that words[0] need not
 * be the info pointer, and that addresses and sizes in memory need wordAddress and wholeSize.
 * A frame is always shown as it lies on the stack, where its bitmap covers any longer header.
 */
#pragma once

#include "heap/Index.h"

typedef struct Closure {
    Addr address;
    const Info *info;
    const uint64_t *words; /* the fields are from 1 on; a huge ARR_WORDS has only that one */
    uint64_t size;         /* the length of `words` */
} Closure;

/* Word numbers of the fields that are the same in every runtime. */
enum {
    INDIRECTEE_WORD = 1,
    SELECTEE_WORD = 2,
    STATIC_LINK_WORD = 2, /* of a CAF */
    SAVED_INFO_WORD = 3,  /* of a CAF */
    MUT_VAR_VALUE_WORD = 1,
    TVAR_QUEUE_WORD = 2, /* its value is where a MUT_VAR has it */
    MVAR_HEAD_WORD = 1,
    MVAR_VALUE_WORD = 3,
    WEAK_KEY_WORD = 2,
    WEAK_VALUE_WORD = 3,
    WEAK_FINALIZER_WORD = 4,
    TSO_LINK_WORD = 1,
    TSO_GLOBAL_LINK_WORD = 2,
    TSO_STACK_WORD = 3,
    STACK_SP_WORD = 2,
    STACK_FIRST_WORD = 3,
    QUEUE_BLACKHOLE_WORD = 2, /* of a BLOCKING_QUEUE */
    QUEUE_OWNER_WORD = 3,
    QUEUE_MESSAGES_WORD = 4,
    MESSAGE_LINK_WORD = 1, /* of the message that a thread blocked on a BLACKHOLE has sent */
    MESSAGE_THREAD_WORD = 2,
    MESSAGE_BLACKHOLE_WORD = 3,
    PAP_FUNCTION_WORD = 2,
    AP_FUNCTION_WORD = 3,
    BYTES_FIRST_WORD = 2, /* of an ARR_WORDS */
};

/* Where words[word] is in the target. */
static inline Addr wordAddress(const Closure *closure, uint64_t word)
{
    return closure->address + (word + closure->info->profileWords) * WORD_BYTES;
}

/* How many words a closure takes up in the target. */
static inline uint64_t wholeSize(const Closure *closure)
{
    return closure->size + closure->info->profileWords;
}

/* The cost-centre stack under which a closure was allocated; 0 without -prof. */
static inline Addr costCentreStackOf(const Closure *closure)
{
    return closure->info->profileWords ? closure->words[-1] : 0;
}

static inline Addr untagged(uint64_t pointer)
{
    return pointer & ~(uint64_t)POINTER_TAG_MASK;
}

static inline const Info *heapInfoAt(Heap *heap, Addr infoPointer)
{
    Target *target = heap->target;
    return infoAt(&target->infos, target->layout, heap->memory, infoPointer);
}

/* Any closure, static or in the heap; the pointer may be tagged. False if it is not one. */
bool closureAt(Heap *heap, Addr pointer, Closure *closure);

/* Where a closure has been copied to in mid-GC, or 0. */
Addr forwardingAddress(Heap *heap, Addr pointer);

/* The COMPACT_NFDATA closure of the region that holds an address, or 0. As a closure, a region has
 * the size of all its blocks, and only its first two words. */
Addr compactRegionOf(Heap *heap, Addr address);

/* The same as closureAt, faster, for a closure in the megablocks. */
static inline bool closureInCell(Heap *heap, Addr address, Cell cell, Closure *closure)
{
    const uint64_t *words = heapWordsAt(heap, cell);
    const Info *info = words ? heapInfoAt(heap, words[0]) : NULL;
    if (!info)
        return false;
    uint64_t room = CELLS_PER_MEGABLOCK - (cell & (CELLS_PER_MEGABLOCK - 1));
    if (__builtin_expect((uint64_t)info->wholeWords - 1 >= room, 0) ||
        (info->traits & IS_INDIRECTION && heap->late))
        return closureAt(heap, address, closure);
    *closure = (Closure){address, info, words + info->profileWords, info->words};
    return true;
}

/* Receives a run of pointer fields, each maybe tagged. They lie inside the closure's words. */
typedef void VisitFields(void *context, const uint64_t *fields, uint64_t count);
/* Receives a static closure that code refers to. */
typedef void VisitSrt(void *context, Addr closure);

/* Visits what the collector follows from a closure, stack frames and payloads included, but not
 * the SRT of its own info table. For a WEAK that is the key too. `visitSrt` gets the SRTs of
 * frames, and may be NULL. False if some part does not parse; the parts before it were visited. */
bool closurePointers(Heap *heap, const Closure *closure, VisitFields *visit, VisitSrt *visitSrt,
                     void *context);

/* The frames of a STACK, AP_STACK or CONTINUATION, youngest first. */
typedef struct Frames {
    Addr address;
    const uint64_t *next, *end; /* it has parsed to the end when they are equal */
} Frames;

bool framesOf(Heap *heap, const Closure *closure, Frames *frames);
/* A frame is described as a Closure. False at the end, and at a frame that does not parse. */
bool nextFrame(Heap *heap, Frames *frames, Closure *frame);
bool framePointers(Heap *heap, const Closure *frame, VisitFields *visit, void *context);

/* Where the stack goes on, if this is the frame that joins one chunk to an older one; or 0. */
static inline Addr olderChunk(const Closure *frame)
{
    return frame->info->type == CT_UNDERFLOW_FRAME && frame->size > 1 ? frame->words[1] : 0;
}

/* nextFrame, across the chunks of a stack. A damaged one may never end. */
static inline bool olderFrame(Heap *heap, Frames *frames, Closure *frame)
{
    Closure chunk;
    return nextFrame(heap, frames, frame) &&
           (!olderChunk(frame) ||
            (closureAt(heap, olderChunk(frame), &chunk) && framesOf(heap, &chunk, frames)));
}
