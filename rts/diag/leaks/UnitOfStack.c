#include "diag/leaks/Unit.h"
#include "diag/structures/Codes.h"

#include <stdlib.h>

enum {
    FRAMES_READ = 2048,
    FRAMES_OF_CALL = 3, /* that binds and lifts put between a loop and its body */
    LONGEST_TURN = 64,  /* frames that one turn of a loop leaves */
};

typedef struct Recursion {
    const Closure *frames; /* youngest first */
    size_t count;
    size_t turn, turnLength; /* the frames of one turn */
    size_t inHand;           /* the frames above the youngest turn that is over */
} Recursion;

static size_t readFrames(Heap *heap, Addr stack, Closure *list)
{
    Closure closure;
    Frames frames;
    size_t count = 0;
    if (!closureAt(heap, stack, &closure) || !framesOf(heap, &closure, &frames))
        return 0;
    for (size_t read = 0; read < FRAMES_READ && olderFrame(heap, &frames, &list[count]); read++)
        count += !olderChunk(&list[count]);
    return count;
}

static size_t timesIn(const Closure *frames, size_t count, const Info *info)
{
    size_t times = 0;
    for (size_t i = 0; i < count; i++)
        times += frames[i].info == info;
    return times;
}

/* Both ends of a stack are no part of its recursion, so a turn is taken from the middle: it lasts
 * until each kind of frame that is common there has come. */
static bool findTurn(Recursion *recursion, Codes *kinds)
{
    const Closure *frames = recursion->frames;
    size_t middle = recursion->turn = recursion->count / 2;
    for (size_t i = middle; i < recursion->count && i < middle + LONGEST_TURN; i++) {
        if (hasCode(kinds, frames[i].info) ||
            timesIn(frames + middle, recursion->count - middle, frames[i].info) < FEWEST_REPEATS)
            continue;
        addCode(kinds, frames[i].info);
        recursion->turnLength = i + 1 - middle;
    }
    for (size_t i = 0; i < middle && i < recursion->inHand + LONGEST_TURN; i++)
        recursion->inHand = hasCode(kinds, frames[i].info) ? recursion->inHand : i + 1;
    return kinds->count > 0;
}

/* The turn in hand began with its oldest frame. Its younger ones only say what the thread happens
 * to be doing. */
static void addTurnInHand(Codes *codes, Heap *heap, const Recursion *recursion, size_t most)
{
    for (size_t i = recursion->inHand; i-- > 0 && recursion->inHand - i <= most;) {
        addCode(codes, recursion->frames[i].info);
        addHeldCode(codes, heap, &recursion->frames[i], LINE_DEPTH);
    }
}

static bool hasType(const Codes *codes, ClosureType type)
{
    for (size_t i = 0; i < codes->count; i++)
        if (codes->items[i]->type == type)
            return true;
    return false;
}

/* A frame's own line is where its call returns to. But a handler's is not, so for nested handlers,
 * and for frames with no line, the recursive call is looked for in the source. */
static void placeRecursion(Unit *unit, Heap *heap, Strings *strings, const Recursion *recursion,
                           const Codes *own)
{
    Codes codes = *own, held = {0};
    for (size_t i = 0; i < recursion->turnLength; i++) {
        addHeldCode(&codes, heap, &recursion->frames[recursion->turn + i], LINE_DEPTH);
        addHeldCode(&held, heap, &recursion->frames[recursion->turn + i], INSTANCE_DEPTH);
    }
    unit->keeper = hasType(own, CT_CATCH_FRAME) ? CONTAINER_HANDLERS : CONTAINER_NONE;
    Place instance = unit->keeper ? (Place){0} : defaultingInstance(own, &held, heap, strings);
    addTurnInHand(&codes, heap, recursion, FRAMES_OF_CALL);
    Place call = recursiveCall(&codes, heap, strings,
                               unit->keeper || !bestPlace(own, heap, strings).location);
    addTurnInHand(&codes, heap, recursion, LONGEST_TURN);
    Place loop = call.location ? call : bestPlace(&codes, heap, strings);
    unit->shape = instance.name                   ? SHAPE_METHOD
                  : hasType(own, CT_UPDATE_FRAME) ? SHAPE_THUNKS
                                                  : SHAPE_FRAMES;
    unit->code = instance.name ? instance : loop;
    unit->outer = instance.name ? recursiveCall(&codes, heap, strings, true)
                                : otherLine(&codes, heap, strings, loop);
    unit->outer = unit->outer.location ? unit->outer : loop;
}

Unit unitOfStack(Heap *heap, Strings *strings, Addr stack)
{
    Unit unit = {0};
    Codes kinds = {0};
    Closure *frames = malloc(FRAMES_READ * sizeof *frames);
    strings->pool.failed |= !frames;
    Recursion recursion = {frames, .count = frames ? readFrames(heap, stack, frames) : 0};
    if (findTurn(&recursion, &kinds)) {
        unit.repeats = timesIn(frames, recursion.count, kinds.items[0]);
        placeRecursion(&unit, heap, strings, &recursion, &kinds);
    }
    free(frames);
    return unit;
}
