#include "diag/structures/Holder.h"

#include "base/Table.h"

#include <string.h>

enum { FRAMES_SEARCHED = 4096 };

uint64_t familyOf(const Info *info)
{
    unsigned broad = info->traits & (IS_THUNK | IS_FUNCTION | IS_ARRAY);
    if (broad || info->type == CT_PAP)
        return broad ? broad : IS_FUNCTION;
    const char *name = info->traits & IS_CONSTRUCTOR ? info->censusName : info->name;
    const char *dot = strrchr(name, '.');
    return hashText(0, name, dot ? (size_t)(dot - name) : strlen(name));
}

const TrailStep *variableAbove(const Trail *trail)
{
    for (size_t i = trail->count; i-- > 1;)
        if (trail->steps[i - 1].info->traits & IS_CELL)
            return &trail->steps[i - 1];
    return NULL;
}

const TrailStep *holderOfStep(const Trail *trail, const TrailStep *step)
{
    while (step-- > trail->steps)
        if (!step->isPassing && step->info->known != KNOWN_BOX)
            return step;
    return NULL;
}

static bool framesOfThread(Heap *heap, const Thread *thread, Frames *frames)
{
    Closure stack;
    return closureAt(heap, thread->stack, &stack) && framesOf(heap, &stack, frames);
}

typedef struct MVarSearch {
    Heap *heap;
    Addr found;
} MVarSearch;

/* An empty MVar has the same end marker for its value as for its empty queue. */
static void seekEmptyMVar(void *context, const uint64_t *fields, uint64_t count)
{
    MVarSearch *search = context;
    Closure mvar;
    for (uint64_t i = 0; i < count; i++)
        if (closureAt(search->heap, fields[i], &mvar) &&
            (mvar.info->type == CT_MVAR_CLEAN || mvar.info->type == CT_MVAR_DIRTY) &&
            mvar.size > MVAR_VALUE_WORD &&
            mvar.words[MVAR_VALUE_WORD] == mvar.words[MVAR_HEAD_WORD])
            search->found = mvar.address;
}

static Addr emptyMVarIn(Heap *heap, const Closure *holder)
{
    MVarSearch search = {heap, 0};
    if (holder->info->traits & IS_FRAME)
        framePointers(heap, holder, seekEmptyMVar, &search);
    else if (holder->info->traits & IS_FUNCTION)
        closurePointers(heap, holder, seekEmptyMVar, NULL, &search);
    return search.found;
}

/* modifyMVar installs a handler that would refill the MVar. Older frames than that one know nothing
 * of its value. And with no such handler, a thread that waits has most likely taken nothing. */
static bool mayHaveTaken(Heap *heap, const Trail *trail, Addr mvar)
{
    Closure frame, handler;
    Frames frames;
    bool passedHolder = false;
    if (!framesOfThread(heap, &trail->origin.thread, &frames))
        return false;
    for (size_t i = 0; i < FRAMES_SEARCHED && olderFrame(heap, &frames, &frame); i++) {
        passedHolder |= frame.address == trail->frame.address;
        if (frame.info->type == CT_CATCH_FRAME &&
            closureAt(heap, frame.words[frame.size - 1], &handler) &&
            emptyMVarIn(heap, &handler) == mvar)
            return passedHolder;
    }
    return trail->origin.thread.state == THREAD_RUNNABLE;
}

/* While modifyMVar runs, the MVar is empty, and its value is held beside it by a frame or by the
 * handler that would put it back. The value may also be on top of the stack, saved for a GC, with
 * the MVar in the next frame. */
static Addr emptyMVarNear(const Graph *graph, const Trail *trail)
{
    Heap *heap = graph->heap;
    for (size_t i = 0; i + 1 < trail->count; i++) {
        Closure node = graphNode(graph, trail->steps[i].cell);
        Addr mvar = emptyMVarIn(heap, &node);
        if (mvar)
            return mvar;
    }
    Closure top, next;
    Frames frames;
    bool isOnTop = framesOfThread(heap, &trail->origin.thread, &frames) &&
                   nextFrame(heap, &frames, &top) && top.address == trail->frame.address &&
                   nextFrame(heap, &frames, &next);
    return emptyMVarIn(heap, &trail->frame) ?: isOnTop ? emptyMVarIn(heap, &next) : 0;
}

Addr emptyMVarBeside(const Graph *graph, const Trail *trail)
{
    Addr mvar = trail->frame.info && !variableAbove(trail) ? emptyMVarNear(graph, trail) : 0;
    return mvar && mayHaveTaken(graph->heap, trail, mvar) ? mvar : 0;
}

/* A step that is not the last, with the field by which the trail leaves it. */
static uint64_t withField(uint64_t key, const TrailStep *step)
{
    return hashMix(hashMix(key, step->info->identity), step[1].field);
}

static uint64_t withName(uint64_t key, const Info *info)
{
    return hashText(key, info->name, strlen(info->name));
}

/* The records and variables that lead to a variable, whatever frame or closure holds those now. */
static uint64_t keyOfVariable(const Trail *trail, const TrailStep *variable)
{
    uint64_t key = trail->origin.root.caf;
    for (const TrailStep *step = trail->steps; step < variable; step++) {
        const Info *info = step->info;
        if (step->isPassing || info->known == KNOWN_BOX)
            continue;
        if (info->traits & IS_CONSTRUCTOR)
            key = withField(key, step);
        else
            key = info->traits & IS_CELL ? withName(key, info) : 0;
    }
    return key;
}

void holderKeys(const Trail *trail, uint64_t keys[KEY_LEVELS])
{
    const TrailStep *variable = variableAbove(trail), *head = &trail->steps[trail->count - 1];
    const TrailStep *holder = variable ? holderOfStep(trail, variable) : NULL;
    const TrailStep *step = variable ?: trail->steps;
    const GraphRoot *root = &trail->origin.root;
    uint64_t path = variable ? keyOfVariable(trail, variable) : 0;
    uint64_t route = variable ? withName(0, variable->info) : hashMix(root->kind, root->caf);
    for (; step < head && step->info->known != KNOWN_CONS; step++)
        if (step->info->traits & IS_CONSTRUCTOR)
            route = withField(route, step);
    if (step->info->traits & IS_THUNK)
        path = hashMix(path, step->info->identity);
    if (step->info->traits & IS_CONSTRUCTOR && step->info->known == KNOWN_NONE)
        route = hashMix(route, step->info->identity);
    bool isField = holder && holder->info->traits & (IS_CONSTRUCTOR | IS_FUNCTION);
    keys[KEY_FAMILY] = familyOf(step->info);
    keys[KEY_ROUTE] = hashMix(keys[KEY_FAMILY], route);
    keys[KEY_OWNER] = hashMix(keys[KEY_ROUTE], isField ? withField(0, holder) : 0);
    keys[KEY_PATH] = hashMix(keys[KEY_OWNER], path);
}

static bool isInComputation(Heap *heap, const Trail *trail)
{
    Closure younger;
    Frames frames;
    uint64_t olderUpdates = trail->origin.updateFrames;
    if (!trail->frame.info || !framesOfThread(heap, &trail->origin.thread, &frames))
        return false;
    for (size_t i = 0;
         i < FRAMES_SEARCHED && olderUpdates > 0 && olderFrame(heap, &frames, &younger) &&
         younger.address != trail->frame.address;
         i++)
        olderUpdates -= younger.info->type == CT_UPDATE_FRAME;
    return olderUpdates > 0;
}

Lifetime lifetimeOfTrail(const Graph *graph, const Trail *trail)
{
    if (isInComputation(graph->heap, trail))
        return LIFETIME_COMPUTATION;
    if (!trail->frame.info || variableAbove(trail))
        return LIFETIME_LASTING;
    return emptyMVarBeside(graph, trail) ? LIFETIME_TAKEN : LIFETIME_THREAD;
}
