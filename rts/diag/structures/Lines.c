#include "diag/structures/Lines.h"

enum { FRAMES_SEARCHED = 32, FRAMES_COUNTED = 4096 };

/* Skips some of a stack's youngest frames, and lists those that follow. Returns their number. */
static size_t listFrames(Heap *heap, const Closure *stack, size_t skipped,
                         Closure list[FRAMES_SEARCHED])
{
    Frames frames;
    Closure frame;
    size_t seen = 0;
    if (!framesOf(heap, stack, &frames))
        return 0;
    for (; seen < skipped + FRAMES_SEARCHED && olderFrame(heap, &frames, &frame); seen++)
        if (seen >= skipped)
            list[seen - skipped] = frame;
    return seen > skipped ? seen - skipped : 0;
}

/* How many frames are younger than this one. False if that is too many to count. */
static bool findFrame(Heap *heap, const Closure *stack, Addr address, size_t *younger)
{
    Frames frames;
    Closure frame;
    if (!framesOf(heap, stack, &frames))
        return false;
    for (*younger = 0; *younger < FRAMES_COUNTED && olderFrame(heap, &frames, &frame); ++*younger)
        if (frame.address == address)
            return true;
    return false;
}

/* A frame's own line comes before that of any function which a frame holds. */
static Place placeAmong(Heap *heap, Strings *strings, const Closure *frames, size_t count)
{
    Codes codes = {0};
    for (size_t i = 0; i < count; i++)
        addCode(&codes, frames[i].info);
    for (size_t i = 0; i < count; i++)
        addHeldCode(&codes, heap, &frames[i], LINE_DEPTH);
    return bestPlace(&codes, heap, strings);
}

void borrowLineNear(Place *place, Heap *heap, Strings *strings, const Closure *stack,
                    const Closure *frame)
{
    size_t younger;
    if (place->location || !findFrame(heap, stack, frame->address, &younger))
        return;
    Closure frames[FRAMES_SEARCHED], byDistance[FRAMES_SEARCHED];
    size_t middle = younger < FRAMES_SEARCHED / 2 ? younger : FRAMES_SEARCHED / 2, sorted = 0;
    size_t count = listFrames(heap, stack, younger - middle, frames);
    for (size_t distance = 0; middle < count && sorted < count; distance++) {
        if (middle + distance < count)
            byDistance[sorted++] = frames[middle + distance];
        if (distance > 0 && distance <= middle)
            byDistance[sorted++] = frames[middle - distance];
    }
    Place near = placeAmong(heap, strings, byDistance, sorted);
    *place = near.location ? near : *place;
}

Place placeOfThread(Heap *heap, Strings *strings, const Closure *stack)
{
    Closure frames[FRAMES_SEARCHED];
    return placeAmong(heap, strings, frames, listFrames(heap, stack, 0, frames));
}
