/* Both runtimes keep a free group of less than a megablock on the doubly linked list for its power
 * of two, merge it with free neighbours, and point its last descriptor at its first. All of that
 * can be checked from the descriptors, without knowing where the lists begin. */
#include "diag/sanity/SanityBlocks.h"

#include "diag/sanity/Sanity.h"
#include "heap/Index.h"

#include <inttypes.h>
#include <stdio.h>

#define GROUP "the free group at 0x%" PRIx64 " (descriptor 0x%" PRIx64 ")"
#define GROUP_OF(group) (group)->start, descriptorOf((group)->start)

void addFault(FaultList *list, const char *format, ...)
{
    Sanity *sanity = list->sanity;
    sanity->faultCount++;
    if (sanity->listedCount == MAX_LISTED_FAULTS)
        return;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    sanity->faults[sanity->listedCount++] = poolString(list->pool, text);
}

static Descriptor descriptorAt(const Heap *heap, Addr address)
{
    Descriptor descriptor = {0};
    memoryRead(heap->memory, address, &descriptor, sizeof descriptor);
    return descriptor;
}

static bool isSmallAndFree(const BlockGroup *group)
{
    return group && group->owner == OWNER_FREE && group->blocks < USABLE_BLOCKS;
}

/* The group whose first descriptor this is, or NULL. */
static const BlockGroup *groupOfDescriptor(const Heap *heap, Addr descriptor)
{
    const BlockGroup *group = heapGroupAt(heap, descriptorAt(heap, descriptor).start);
    return group && descriptorOf(group->start) == descriptor ? group : NULL;
}

static void checkNeighbourOnList(const Heap *heap, FaultList *list, const BlockGroup *group,
                                 Addr neighbour, bool forward)
{
    const BlockGroup *other = groupOfDescriptor(heap, neighbour);
    Descriptor its = descriptorAt(heap, neighbour);
    const char *problem = NULL;
    if (!other)
        problem = "is not the descriptor of a group";
    else if (other->owner != OWNER_FREE)
        problem = "is in use";
    else if ((forward ? its.back : its.link) != descriptorOf(group->start))
        problem = "does not link to it in turn";
    else if (forward && __builtin_clz(other->blocks) != __builtin_clz(group->blocks))
        problem = "belongs on the list for another size";
    if (problem)
        addFault(list, GROUP " links %s to 0x%" PRIx64 ", which %s", GROUP_OF(group),
                 forward ? "on" : "back", neighbour, problem);
}

static void checkFreeGroup(const Heap *heap, FaultList *list, const BlockGroup *group)
{
    Addr address = descriptorOf(group->start), last = descriptorOf(groupEnd(group) - 1);
    Descriptor head = descriptorAt(heap, address), tail = descriptorAt(heap, last);
    if (head.free != FREE_GROUP_MARK)
        addFault(list, GROUP " is not marked as free", GROUP_OF(group));
    if (last != address && (tail.blocks != 0 || tail.link != address))
        addFault(list, GROUP " ends in descriptor 0x%" PRIx64 ", which does not lead back to it",
                 GROUP_OF(group), last);
    if (head.link)
        checkNeighbourOnList(heap, list, group, head.link, true);
    if (head.back)
        checkNeighbourOnList(heap, list, group, head.back, false);
    if (isSmallAndFree(heapGroupAt(heap, groupEnd(group))))
        addFault(list, GROUP " was not merged with the free group after it, at 0x%" PRIx64,
                 GROUP_OF(group), groupEnd(group));
}

/* All links agree in both directions by now, so a group that no list's head leads to is on a
 * circle. Walking back from each group would be quadratic, so that is done only if the counts
 * differ. */
static void checkForCircles(const Heap *heap, FaultList *list)
{
    const BlockGroup *groups = heap->groups.items;
    uint64_t count = 0, listed = 0;
    for (size_t i = 0; i < heap->groups.count; i++) {
        Addr at = descriptorOf(groups[i].start);
        count += isSmallAndFree(&groups[i]);
        if (isSmallAndFree(&groups[i]) && descriptorAt(heap, at).back == 0)
            for (; at && listed < heap->groups.count; at = descriptorAt(heap, at).link)
                listed++;
    }
    for (size_t i = 0; listed < count && i < heap->groups.count; i++) {
        Addr at = isSmallAndFree(&groups[i]) ? descriptorOf(groups[i].start) : 0;
        for (uint64_t steps = 0; at && steps < count; steps++)
            at = descriptorAt(heap, at).back;
        if (at) {
            addFault(list, GROUP " is on a list that runs in a circle", GROUP_OF(&groups[i]));
            return;
        }
    }
}

static void reportLost(const Heap *heap, FaultList *list, const BlockGroup *group)
{
    char buffer[256];
    Addr descriptor = descriptorOf(group->start);
    const char *site =
        heap->allocationSite ? heap->allocationSite(heap, descriptor, buffer, sizeof buffer) : NULL;
    addFault(list,
             "the blocks do not balance: the group of %" PRIu32 " at 0x%" PRIx64
             " (descriptor 0x%" PRIx64 ") is on no list%s%s",
             group->blocks, group->start, descriptor, site ? "; allocated by " : "",
             site ? site : "");
}

void checkBlocks(const Heap *heap, FaultList *list)
{
    uint64_t before = list->sanity->faultCount;
    for (size_t i = 0; i < heap->groups.count; i++)
        if (isSmallAndFree(&heap->groups.items[i]))
            checkFreeGroup(heap, list, &heap->groups.items[i]);
    if (list->sanity->faultCount == before)
        checkForCircles(heap, list);
    for (size_t i = 0; i < heap->groups.count; i++)
        if (heap->groups.items[i].owner == OWNER_LOST)
            reportLost(heap, list, &heap->groups.items[i]);
}
