#include "diag/structures/Holder.h"

#include "base/Table.h"
#include "diag/structures/Heads.h"

#include <string.h>

enum { FIELDS_NUMBERED = 64, FRAMES_SEARCHED = 4096 };

Trail trailTo(const Forest *forest, uint32_t head)
{
    Trail trail = {0};
    for (uint32_t node = head; node != NO_NODE && trail.count < COUNT_OF(trail.nodes);
         node = forest->parents[node])
        trail.count++;
    for (size_t at = trail.count; at-- > 0; head = forest->parents[head]) {
        uint32_t parent = forest->parents[head];
        trail.nodes[at] = head;
        if (!trail.frame && parent != NO_NODE && forestNode(forest, parent).info->type == CT_STACK)
            trail.frame = forestFrameHolding(forest, head);
    }
    return trail;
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
static bool mayHaveTaken(const Forest *forest, const Tree *tree, const Closure *holder, Addr mvar)
{
    Heap *heap = forest->graph->heap;
    Closure stack = forestNode(forest, tree->stack), frame, handler;
    Frames frames;
    bool passedHolder = false;
    if (!framesOf(heap, &stack, &frames))
        return false;
    for (size_t i = 0; i < FRAMES_SEARCHED && olderFrame(heap, &frames, &frame); i++) {
        passedHolder |= frame.address == holder->address;
        if (frame.info->type == CT_CATCH_FRAME &&
            closureAt(heap, frame.words[frame.size - 1], &handler) &&
            emptyMVarIn(heap, &handler) == mvar)
            return passedHolder;
    }
    return tree->thread.state == THREAD_RUNNABLE;
}

/* While modifyMVar runs, the MVar is empty, and its value is held beside it by a frame or by the
 * handler that would put it back. The value may also be on top of the stack, saved for a GC, with
 * the MVar in the next frame. */
static Addr emptyMVarNear(const Forest *forest, const Tree *tree, const Trail *trail)
{
    Heap *heap = forest->graph->heap;
    for (size_t i = 0; i + 1 < trail->count; i++) {
        Closure node = forestNode(forest, trail->nodes[i]);
        Addr mvar = emptyMVarIn(heap, &node);
        if (mvar)
            return mvar;
    }
    Closure stack = forestNode(forest, tree->stack), top, next;
    Frames frames;
    bool isOnTop = framesOf(heap, &stack, &frames) && nextFrame(heap, &frames, &top) &&
                   top.address == trail->frame->address && nextFrame(heap, &frames, &next);
    return emptyMVarIn(heap, trail->frame) ?: isOnTop ? emptyMVarIn(heap, &next) : 0;
}

Addr emptyMVarBeside(const Forest *forest, const Tree *tree, const Trail *trail)
{
    Addr mvar = trail->frame ? emptyMVarNear(forest, tree, trail) : 0;
    return mvar && mayHaveTaken(forest, tree, trail->frame, mvar) ? mvar : 0;
}

/* A node's info table, and which of its fields points at a child. Slots of arrays do not last. */
static uint64_t stepTo(const Forest *forest, uint32_t node, uint32_t child)
{
    Node holder = graphRead(forest->graph, forest->cells[node]);
    if (!(holder.info->traits & (IS_CONSTRUCTOR | IS_FUNCTION)))
        return 0;
    uint64_t field = 0;
    for (Cell cell; field < holder.count && field < FIELDS_NUMBERED; field++)
        if (graphEdge(forest->graph, holder.fields[field], &cell) && cell == forest->cells[child])
            break;
    return hashMix(holder.info->identity, field);
}

static bool isContainer(const Forest *forest, uint32_t node)
{
    Node read = graphRead(forest->graph, forest->cells[node]);
    if (!(read.info->traits & IS_CONSTRUCTOR))
        return read.info->traits & IS_ARRAY;
    Cell cell;
    for (uint64_t i = 0; i < read.count; i++)
        if (graphEdge(forest->graph, read.fields[i], &cell) &&
            graphNode(forest->graph, cell).info->identity == read.info->identity)
            return true;
    return false;
}

static uint64_t variableKey(const char *name)
{
    return hashText(0, name, strlen(name));
}

Lifetime holderKeys(const Forest *forest, const Tree *tree, const Trail *trail, uint64_t family,
                    uint64_t keys[KEY_LEVELS])
{
    const uint32_t *nodes = trail->nodes;
    uint64_t route = hashMix(tree->root->kind, tree->root->caf), owner = 0;
    Lifetime lifetime = tree->root->kind == ROOT_THREAD ? LIFETIME_THREAD : LIFETIME_LASTING;
    size_t at = 0;
    for (size_t i = 0; i < trail->count; i++) {
        const Info *info = forestNode(forest, nodes[i]).info;
        if (info->traits & IS_CELL) {
            at = i;
            route = variableKey(info->name);
            owner = i > 0 ? stepTo(forest, nodes[i - 1], nodes[i]) : 0;
            lifetime = LIFETIME_LASTING;
        }
    }
    if (lifetime == LIFETIME_THREAD && emptyMVarBeside(forest, tree, trail)) {
        route = variableKey("MVAR");
        lifetime = LIFETIME_TAKEN;
    }
    for (; at + 1 < trail->count; at++) {
        const Info *info = forestNode(forest, nodes[at]).info;
        if (isContainer(forest, nodes[at])) {
            family = familyOf(info);
            break;
        }
        if (info->traits & IS_CONSTRUCTOR)
            route = hashMix(route, stepTo(forest, nodes[at], nodes[at + 1]));
    }
    keys[KEY_FAMILY] = family;
    keys[KEY_ROUTE] = hashMix(family, route);
    keys[KEY_OWNER] = hashMix(keys[KEY_ROUTE], owner);
    return lifetime;
}

bool isInComputation(const Forest *forest, const Tree *tree, const Closure *frame)
{
    Heap *heap = forest->graph->heap;
    Closure stack = forestNode(forest, tree->stack), younger;
    Frames frames;
    uint64_t olderUpdates = tree->updateFrames;
    if (!framesOf(heap, &stack, &frames))
        return false;
    for (size_t i = 0; i < FRAMES_SEARCHED && olderUpdates > 0 &&
                       olderFrame(heap, &frames, &younger) && younger.address != frame->address;
         i++)
        olderUpdates -= younger.info->type == CT_UPDATE_FRAME;
    return olderUpdates > 0;
}
