#include "heap/Closure.h"

#include "heap/Late.h"
#include "heap/Thread.h"

enum {
    PAP_PAYLOAD = 3,
    AP_PAYLOAD = 4, /* AP_STACK's too */
    CONTINUATION_PAYLOAD = 4,
    RET_FUN_PAYLOAD = 3,
    BCO_BITMAP = 5,
    TREC_ENTRIES_AT = 3,
    TREC_ENTRIES = 16,
    THUNK_PAYLOAD = 2,
    MAX_HOPS = 8,
};

#define MAX_CLOSURE_WORDS ((uint64_t)1 << 40)

static const uint64_t *wordsAt(Heap *heap, Addr address, uint64_t count)
{
    Cell cell;
    if (!heap->target->readsSparingly && heapCellOf(heap, address, &cell) &&
        count <= CELLS_PER_MEGABLOCK - (cell & (CELLS_PER_MEGABLOCK - 1)))
        return heapWordsAt(heap, cell);
    return memoryView(heap->memory, address, count * WORD_BYTES);
}

/* A Closure's `words`, up to that count. */
static const uint64_t *shownWords(Heap *heap, Addr address, const Info *info, uint64_t count)
{
    const uint64_t *words = wordsAt(heap, address, count + info->profileWords);
    return words ? words + info->profileWords : NULL;
}

static uint64_t trecEntryWords(const Heap *heap)
{
    return heap->target->threaded ? 4 : 3;
}

/* How many words of a closure of varying size are needed to learn that size. */
static uint64_t headWords(ClosureType type)
{
    switch (type) {
    case CT_AP:
    case CT_AP_STACK:
    case CT_MUT_ARR_PTRS_CLEAN ... CT_MUT_ARR_PTRS_FROZEN_CLEAN:
        return 3;
    case CT_CONTINUATION:
        return CONTINUATION_PAYLOAD;
    case CT_BCO:
        return BCO_BITMAP;
    default:
        return 2;
    }
}

static uint64_t plus(uint64_t header, uint64_t payload)
{
    return payload < MAX_CLOSURE_WORDS ? header + payload : 0;
}

/* For a closure that records its whole size. */
static uint64_t lessProfileWords(const Info *info, uint64_t whole, uint64_t least)
{
    return whole >= least + info->profileWords ? whole - info->profileWords : 0;
}

/* 0 if this cannot be a closure. */
static uint64_t varyingSize(const Heap *heap, const Info *info, const uint64_t *words)
{
    switch (info->type) {
    case CT_PAP:
        return PAP_PAYLOAD + (words[1] >> 32);
    case CT_AP:
        return AP_PAYLOAD + (words[2] >> 32);
    case CT_AP_STACK:
        return plus(AP_PAYLOAD, words[2]);
    case CT_CONTINUATION:
        return plus(CONTINUATION_PAYLOAD, words[3]);
    case CT_BCO:
        return lessProfileWords(info, words[4] >> 32, BCO_BITMAP + 1);
    case CT_ARR_WORDS:
        return plus(2, words[1] / WORD_BYTES + (words[1] % WORD_BYTES != 0));
    case CT_MUT_ARR_PTRS_CLEAN ... CT_MUT_ARR_PTRS_FROZEN_CLEAN:
        return words[1] <= words[2] ? plus(3, words[2]) : 0;
    case CT_SMALL_MUT_ARR_PTRS_CLEAN ... CT_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN:
        return plus(2, words[1]);
    case CT_TSO: /* with -prof it ends with the thread's current cost-centre stack */
        return heap->target->layout->tso.bytes / WORD_BYTES + (info->profileWords != 0);
    case CT_STACK:
        return STACK_FIRST_WORD + (uint64_t)(uint32_t)words[1];
    case CT_TREC_CHUNK:
        return TREC_ENTRIES_AT + TREC_ENTRIES * trecEntryWords(heap);
    case CT_COMPACT_NFDATA:
        return words[1] <= heapCells(heap) ? lessProfileWords(info, words[1], 1) : 0;
    default:
        return 0;
    }
}

/* Anything over a block long is alone in its group, and must not run past the end. */
static bool fitsItsGroup(const Heap *heap, Addr address, uint64_t size)
{
    if (size <= BLOCK_BYTES / WORD_BYTES)
        return true;
    const BlockGroup *group = heapGroupAt(heap, address);
    return !group || size <= (groupEnd(group) - address) / WORD_BYTES;
}

/* Whether an indirection was a thunk at the moment; see Note [Reading in place] in Late.c. */
static bool wasThunk(Heap *heap, const Closure *indirection)
{
    uint64_t indirectee = indirection->words[INDIRECTEE_WORD];
    if (!lateMayDiffer(heap, indirection->address))
        return false;
    if (!lateWasThere(heap, indirectee))
        return true;
    const uint64_t *header = indirectee & POINTER_TAG_MASK ? NULL : wordsAt(heap, indirectee, 1);
    const Info *owner = header ? heapInfoAt(heap, *header) : NULL;
    return owner && (owner->type == CT_TSO || owner->type == CT_BLOCKING_QUEUE);
}

/* Its payload is still there, up to the next header. A CAF has none. */
static bool restoreThunk(Heap *heap, Closure *closure)
{
    Target *target = heap->target;
    uint64_t room = lateWordsFrom(heap, wordAddress(closure, 0)), size = THUNK_PAYLOAD;
    closure->info = infoOfLostThunk(&target->infos, target->layout);
    if (!closure->info)
        return false;
    if (room > THUNK_PAYLOAD)
        closure->words = shownWords(heap, closure->address, closure->info, room);
    for (Cell cell; closure->words && size < room; size++) {
        uint64_t word = closure->words[size];
        if (!heapCellOf(heap, word, &cell) && mayBeInfoPointer(heap->memory, word))
            break;
    }
    closure->size = size;
    return closure->words != NULL;
}

bool closureAt(Heap *heap, Addr pointer, Closure *closure)
{
    Addr address = untagged(pointer);
    const uint64_t *words = wordsAt(heap, address, 1);
    /* Acquire, for Note [Printing live memory] in report/text/ClosureText.h. */
    const Info *info = words ? heapInfoAt(heap, __atomic_load_n(words, __ATOMIC_ACQUIRE)) : NULL;
    if (!info)
        return false;
    uint64_t size = info->words;
    if (size == 0) {
        words = shownWords(heap, address, info, headWords(info->type));
        size = words ? varyingSize(heap, info, words) : 0;
    }
    if (size == 0 || (info->type != CT_COMPACT_NFDATA &&
                      !fitsItsGroup(heap, address, size + info->profileWords)))
        return false;
    bool headOnly = info->type == CT_COMPACT_NFDATA ||
                    (info->type == CT_ARR_WORDS && size > BLOCK_BYTES / WORD_BYTES);
    *closure =
        (Closure){address, info, headOnly ? words : shownWords(heap, address, info, size), size};
    bool isUpdated = info->traits & IS_INDIRECTION || info->type == CT_IND_STATIC;
    if (heap->late && isUpdated && closure->words && wasThunk(heap, closure))
        return restoreThunk(heap, closure);
    return closure->words != NULL;
}

Addr forwardingAddress(Heap *heap, Addr pointer)
{
    const uint64_t *words = wordsAt(heap, untagged(pointer), 1);
    return words && words[0] & 1 ? words[0] - 1 : 0;
}

Addr compactRegionOf(Heap *heap, Addr address)
{
    const BlockGroup *group = heapGroupAt(heap, address);
    const uint64_t *header = group ? wordsAt(heap, group->start, 2) : NULL;
    return header ? header[1] : 0;
}

static void visitBitmap(const uint64_t *words, uint64_t count, const Bitmap *bitmap,
                        VisitFields *visit, void *context)
{
    const uint64_t *bits = bitmap->large ? bitmap->large : &bitmap->small;
    for (uint64_t i = 0; i < count; i++) {
        uint64_t first = i;
        while (i < count && !(bits[i / 64] >> i % 64 & 1))
            i++;
        if (i > first)
            visit(context, words + first, i - first);
    }
}

/* The layout of a function's arguments, or of a bytecode object's frame. */
static bool argumentBitmap(Heap *heap, Addr function, Bitmap *bitmap)
{
    Closure closure;
    for (int hops = 0; hops < MAX_HOPS; hops++) {
        if (!closureAt(heap, function, &closure))
            function = forwardingAddress(heap, function);
        else if (closure.info->traits & IS_INDIRECTION || closure.info->type == CT_IND_STATIC)
            function = closure.words[INDIRECTEE_WORD];
        else if (closure.info->type == CT_BCO) {
            *bitmap = (Bitmap){closure.words[BCO_BITMAP], 0, closure.words + BCO_BITMAP + 1};
            return bitmap->size <= (closure.size - BCO_BITMAP - 1) * 64;
        } else {
            *bitmap = closure.info->bitmap;
            return closure.info->traits & IS_FUNCTION;
        }
    }
    return false;
}

/* A function word, then its arguments up to the end of the closure or frame. */
static bool visitCall(Heap *heap, const Closure *call, uint64_t functionWord, VisitFields *visit,
                      void *context)
{
    const uint64_t *function = call->words + functionWord;
    uint64_t arguments = call->size - functionWord - 1;
    Bitmap bitmap;
    visit(context, function, 1);
    if (arguments == 0)
        return true;
    if (!argumentBitmap(heap, *function, &bitmap) || arguments > bitmap.size)
        return false;
    visitBitmap(function + 1, arguments, &bitmap, visit, context);
    return true;
}

bool framesOf(Heap *heap, const Closure *closure, Frames *frames)
{
    uint64_t first = AP_PAYLOAD;
    if (closure->info->type == CT_STACK) {
        Addr sp = closure->words[STACK_SP_WORD];
        for (size_t i = 0; i < heap->runningStacks.count; i++)
            if (heap->runningStacks.items[i].stack == closure->address)
                sp = heap->runningStacks.items[i].sp;
        first = (sp - wordAddress(closure, 0)) / WORD_BYTES;
        if (sp % WORD_BYTES != 0 || first < STACK_FIRST_WORD || first > closure->size)
            return false;
    } else if (closure->info->type != CT_AP_STACK && closure->info->type != CT_CONTINUATION) {
        return false;
    }
    *frames = (Frames){wordAddress(closure, first), closure->words + first,
                       closure->words + closure->size};
    return true;
}

/* 0 if it does not parse. */
static uint64_t frameSize(Heap *heap, const Info *info, const uint64_t *words, uint64_t room)
{
    Bitmap bitmap;
    if (info->type != CT_RET_FUN && info->type != CT_RET_BCO)
        return 1 + info->bitmap.size;
    if (room < 2)
        return 0;
    if (info->type == CT_RET_FUN)
        return plus(RET_FUN_PAYLOAD, words[1]);
    return argumentBitmap(heap, words[1], &bitmap) ? 2 + bitmap.size : 0;
}

bool nextFrame(Heap *heap, Frames *frames, Closure *frame)
{
    uint64_t room = frames->end - frames->next;
    const Info *info = room ? heapInfoAt(heap, frames->next[0]) : NULL;
    if (!info || !(info->traits & IS_FRAME))
        return false;
    uint64_t size = frameSize(heap, info, frames->next, room);
    if (size == 0 || size > room)
        return false;
    *frame = (Closure){frames->address, info, frames->next, size};
    frames->next += size;
    frames->address += size * WORD_BYTES;
    return true;
}

bool framePointers(Heap *heap, const Closure *frame, VisitFields *visit, void *context)
{
    if (frame->info->type == CT_RET_FUN)
        return visitCall(heap, frame, RET_FUN_PAYLOAD - 1, visit, context);
    if (frame->info->type == CT_RET_BCO)
        return visitCall(heap, frame, 1, visit, context);
    visitBitmap(frame->words + 1, frame->size - 1, &frame->info->bitmap, visit, context);
    return true;
}

static bool visitFrames(Heap *heap, const Closure *closure, VisitFields *visit, VisitSrt *visitSrt,
                        void *context)
{
    Frames frames;
    Closure frame;
    if (!framesOf(heap, closure, &frames))
        return false;
    while (nextFrame(heap, &frames, &frame)) {
        if (!framePointers(heap, &frame, visit, context))
            return false;
        if (frame.info->srt && visitSrt)
            visitSrt(context, frame.info->srt);
    }
    return frames.next == frames.end;
}

static void visitThread(const Heap *heap, const Closure *tso, VisitFields *visit, void *context)
{
    const Layout *layout = heap->target->layout;
    const FieldAt fields[] = {layout->tso.trec, layout->tso.blockedExceptions,
                              layout->tso.blockingQueues, layout->tso.label};
    visit(context, tso->words + TSO_STACK_WORD, 1);
    visit(context, tso->words + TSO_LINK_WORD, 1);
    /* A runtime may leave a field that it never uses at zero. */
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i].width != 0 && tso->words[fields[i].offset / WORD_BYTES] != 0)
            visit(context, tso->words + fields[i].offset / WORD_BYTES, 1);
    if (threadOf(heap, tso).waitsOn)
        visit(context, tso->words + layout->tso.blockInfo.offset / WORD_BYTES, 1);
}

static bool visitTransaction(const Heap *heap, const Closure *chunk, VisitFields *visit,
                             void *context)
{
    uint64_t entries = chunk->words[2];
    visit(context, chunk->words + 1, 1);
    for (uint64_t i = 0; i < entries && i < TREC_ENTRIES; i++)
        visit(context, chunk->words + TREC_ENTRIES_AT + i * trecEntryWords(heap), 3);
    return entries <= TREC_ENTRIES;
}

/* Which words of such a thunk were pointers is lost. It is safe to take those that lead to a
 * closure which was there. */
static void visitLostThunk(Heap *heap, const Closure *thunk, VisitFields *visit, void *context)
{
    for (const uint64_t *word = thunk->words + THUNK_PAYLOAD; word < thunk->words + thunk->size;
         word++) {
        Cell cell;
        bool wasOld = heapCellOf(heap, *word, &cell) && lateWasThere(heap, *word);
        const uint64_t *header = wasOld ? heapWordsAt(heap, cell) : NULL;
        if (header && heapInfoAt(heap, *header))
            visit(context, word, 1);
    }
}

/* A frozen array can be thawed and written. */
static void visitElements(const Heap *heap, const Closure *array, uint64_t firstWord,
                          VisitFields *visit, void *context)
{
    const uint64_t *elements = array->words + firstWord;
    uint64_t room = array->size - firstWord,
             count = array->words[1] < room ? array->words[1] : room;
    if (!heap->late || array->info->traits & IS_MUTABLE || !lateMayDiffer(heap, array->address)) {
        visit(context, elements, count);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        uint64_t first = i;
        while (i < count && lateWasThere(heap, elements[i]))
            i++;
        if (i > first)
            visit(context, elements + first, i - first);
    }
}

bool closurePointers(Heap *heap, const Closure *closure, VisitFields *visit, VisitSrt *visitSrt,
                     void *context)
{
    const uint64_t *words = closure->words;
    if (closure->info == heap->target->infos.lostThunk) {
        visitLostThunk(heap, closure, visit, context);
        return true;
    }
    switch (closure->info->type) {
    case CT_PAP:
        return visitCall(heap, closure, PAP_FUNCTION_WORD, visit, context);
    case CT_AP:
        return visitCall(heap, closure, AP_FUNCTION_WORD, visit, context);
    case CT_AP_STACK:
        visit(context, words + AP_FUNCTION_WORD, 1);
        return visitFrames(heap, closure, visit, visitSrt, context);
    case CT_STACK:
    case CT_CONTINUATION:
        return visitFrames(heap, closure, visit, visitSrt, context);
    case CT_BCO:
        visit(context, words + 1, 3);
        return true;
    case CT_MUT_ARR_PTRS_CLEAN ... CT_MUT_ARR_PTRS_FROZEN_CLEAN:
        visitElements(heap, closure, 3, visit, context);
        return true;
    case CT_SMALL_MUT_ARR_PTRS_CLEAN ... CT_SMALL_MUT_ARR_PTRS_FROZEN_CLEAN:
        visitElements(heap, closure, 2, visit, context);
        return true;
    case CT_TSO:
        visitThread(heap, closure, visit, context);
        return true;
    case CT_TREC_CHUNK:
        return visitTransaction(heap, closure, visit, context);
    case CT_WEAK:
        if (closure->size <= WEAK_FINALIZER_WORD)
            return false;
        visit(context, words + 1, WEAK_FINALIZER_WORD);
        return true;
    default:
        visit(context, words + closure->info->firstPointer, closure->info->pointers);
        return true;
    }
}
