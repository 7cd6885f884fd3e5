/* Note [Reading in place]
 *
 * Between two major GCs an old object neither moves nor is freed, and a constructor or a function
 * never changes. So a program need be held only while we copy what can change:
 *
 *   - the young generations, and all that is no heap of objects, such as the remembered sets;
 *   - the old blocks with a mutable object, which a Survey has found, and those that it has not
 *     seen;
 *   - the old and static objects in the remembered sets, as only they lead to young objects;
 *   - the thunks under evaluation, whose payloads are dead.
 *
 * All else is read later, from the running program. If a major GC begins meanwhile, the Memory is
 * spoiled.
 *
 * By then a thunk may have been entered or updated. It is an indirection to its thread, or to an
 * object that did not exist at the moment. The decoder sees that, and shows it as the thunk that it
 * was: its header is lost, but its payload is not, and all that the payload led to was old. A thunk
 * whose value is old too just looks as if it had been updated a little sooner. */
#include "heap/Late.h"

#include "heap/Closure.h"
#include "heap/ghc/Ghc.h"

#include <stdlib.h>

bool lateIsPossible(const Heap *heap)
{
    return heap->target->rtsMap && heap->oldestGeneration > 0 && !heap->collecting &&
           !heap->nonmoving.generation;
}

static void noteOld(const Heap *heap, Late *late, const BlockGroup *group)
{
    Cell cell;
    if (!heapCellOf(heap, group->start, &cell))
        return;
    uint16_t *block = &late->oldBytes[blockOf(cell)];
    Addr end = group->owner == OWNER_GENERATION ? group->free : groupEnd(group);
    for (Addr at = group->start; at < end; at += BLOCK_BYTES)
        *block++ = end - at < BLOCK_BYTES ? end - at : BLOCK_BYTES;
}

/* The end of what must be copied of a group. No analysis follows the contents of a byte array. */
static Addr endToCopy(Heap *heap, const Survey *survey, const BlockGroup *group, bool settled)
{
    Closure large;
    if (group->owner == OWNER_FREE || (groupIsOld(heap, group) && !surveyMayChange(survey, group)))
        return group->start;
    if (group->owner == OWNER_LARGE && closureAt(heap, group->start, &large) &&
        large.info->type == CT_ARR_WORDS)
        return group->start;
    if (group->owner == OWNER_LOST ||
        (group->owner == OWNER_NURSERY && settled && !heapIsApproximate(heap)))
        return group->free;
    return groupEnd(group);
}

uint64_t lateBytesToCopy(Heap *heap, const Survey *survey, bool settled)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < heap->groups.count; i++)
        bytes +=
            endToCopy(heap, survey, &heap->groups.items[i], settled) - heap->groups.items[i].start;
    return bytes;
}

static void copyGroups(Heap *heap, Late *late, const Survey *survey, bool settled)
{
    Addr start = 0, end = 0;
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        if (groupIsOld(heap, group))
            noteOld(heap, late, group);
        Addr last = endToCopy(heap, survey, group, settled);
        if (last == group->start)
            continue;
        if (group->start != end) {
            memoryView(heap->memory, start, end - start);
            start = group->start;
        }
        end = last;
    }
    memoryView(heap->memory, start, end - start);
}

_Static_assert((int)SMALLEST_PAGE_BYTES == BLOCK_BYTES, "to view a closure freezes its block");

/* To decode a closure is to copy it. */
static bool remember(Heap *heap, Late *late, Addr address)
{
    Closure closure;
    if (closureAt(heap, address, &closure) && closure.info->traits & IS_MUTABLE)
        return true;
    return tablePut(&late->remembered, address / BLOCK_BYTES, 0);
}

static bool copyRemembered(Heap *heap, Late *late, const BlockGroup *set)
{
    const uint64_t *entries = memoryView(heap->memory, set->start, set->free - set->start);
    for (size_t i = 0; entries && i < (set->free - set->start) / WORD_BYTES; i++)
        if (!remember(heap, late, entries[i]))
            return false;
    return true;
}

/* A stack has no more frames than the heap has words, however it is damaged. */
static bool copyUpdatees(Heap *heap, Late *late, Addr thread, uint64_t *framesLeft)
{
    Closure tso, stack, frame;
    Frames frames;
    if (!closureAt(heap, thread, &tso) || tso.info->type != CT_TSO ||
        !closureAt(heap, tso.words[TSO_STACK_WORD], &stack) || !framesOf(heap, &stack, &frames))
        return true;
    for (; *framesLeft > 0 && olderFrame(heap, &frames, &frame); --*framesLeft)
        if (frame.info->type == CT_UPDATE_FRAME &&
            !remember(heap, late, frame.words[frame.size - 1]))
            return false;
    return true;
}

/* The runtime reserves its address space as adjacent mappings of no file. */
static void findSpace(const Heap *heap, Late *late)
{
    size_t count;
    const Mapping *mappings = memoryMappings(heap->memory, &count);
    const Mapping *mapping = memoryMappingAt(heap->memory, heap->megablocks.items[0]);
    late->spaceStart = mapping->start;
    while (mapping + 1 < mappings + count && mapping[1].start == mapping->end &&
           !mapping[1].name[0])
        mapping++;
    late->spaceBytes = mapping->end - late->spaceStart;
}

bool lateBegin(Heap *heap, const Survey *survey, bool settled)
{
    Late *late = calloc(1, sizeof *late);
    bool fine = late && (late->oldBytes = calloc(blockOf(heapCells(heap)) + 1, sizeof(uint16_t)));
    if (fine) {
        findSpace(heap, late);
        copyGroups(heap, late, survey, settled);
    }
    for (size_t i = 0; fine && i < heap->groups.count; i++)
        if (heap->groups.items[i].owner == OWNER_REMEMBERED_SET)
            fine = copyRemembered(heap, late, &heap->groups.items[i]);
    uint64_t framesLeft = heapCells(heap);
    for (size_t i = 0; fine && i < heap->roots.count; i++)
        if (heap->roots.items[i].kind == ROOT_THREAD)
            fine = copyUpdatees(heap, late, heap->roots.items[i].closure, &framesLeft);
    if (fine && !memoryExhausted(heap->memory))
        heap->late = late;
    else
        lateFree(late);
    return heap->late != NULL;
}

void lateFree(Late *late)
{
    if (!late)
        return;
    free(late->oldBytes);
    tableFree(&late->remembered);
    free(late);
}
