/* Which groups of the old generation hold a mutable object. What a survey has found stays true
 * until the next major GC, so it can be made while the program runs. */
#pragma once

#include "heap/Heap.h"

/* Zeroed, it has seen nothing. */
typedef struct Survey {
    uint64_t majorCollections;
    Addr low;
    size_t blocks;
    uint32_t *states; /* for each block from `low` that starts a group; see Survey.c */
} Survey;

static inline bool groupIsOld(const Heap *heap, const BlockGroup *group)
{
    return group->owner >= OWNER_GENERATION && group->owner <= OWNER_COMPACT &&
           group->generation == heap->oldestGeneration && !(group->flags & GROUP_UNCOUNTED);
}

/* Forgets all, if the heap has had a major GC since. Gives the bytes that are left to survey. */
uint64_t surveyRenew(Survey *survey, const Heap *heap);
/* After that, reads those bytes from the heap's source. The survey is void if that is spoiled, as
 * the next surveyRenew finds. False if memory ran out. */
bool surveyHeap(Survey *survey, Heap *heap);
/* For an old group: true if it has a mutable object, or has not been surveyed as it is now. */
bool surveyMayChange(const Survey *survey, const BlockGroup *group);
void surveyFree(Survey *survey);
