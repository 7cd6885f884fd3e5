/* The oldest generation under GHC's nonmoving collector.
 *
 * Small objects lie in segments: aligned groups of eight blocks, each cut into slots of one size.
 * A slot holds one closure, which may not fill it. Large objects, pinned blocks and compact regions
 * keep their usual form.
 *
 * Note [Beside the nonmoving collector]
 * With -threaded, an OS thread marks and sweeps while the program runs, so that even at the end of
 * a collection it may be halfway through any of its lists. We use none of its lists of blocks: a
 * group is the generation's if its descriptor says so. We use none of its marks to tell what is
 * live, but mark from the roots as always. What it holds for a moment, on no list that we can find,
 * is reported as not checked; see ghc/GhcNonmoving.c.
 */
#pragma once

#include "heap/Heap.h"

typedef struct Segment {
    Addr firstSlot;
    uint32_t slotBytes, slots;
    uint32_t usedSlots; /* those that the allocator may not hand out: live, or not yet swept */
} Segment;

/* For a group with GROUP_SEGMENT; leaves `usedSlots` at 0. False if it has no slot size yet. */
bool segmentOf(const Heap *heap, const BlockGroup *group, Segment *segment);
/* Fills in `usedSlots`. A sweep under way makes it a moment old. */
void countUsedSlots(const Heap *heap, const BlockGroup *group, Segment *segment);
