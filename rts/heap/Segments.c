#include "heap/Segments.h"

bool segmentOf(const Heap *heap, const BlockGroup *group, Segment *segment)
{
    Descriptor descriptor;
    /* The allocator's `free` stays until the segment's first use, when the size class replaces it.
     */
    if (!memoryRead(heap->memory, descriptorOf(group->start), &descriptor, sizeof descriptor) ||
        descriptor.free == group->start)
        return false;
    uint32_t slotBytes = heap->nonmoving.slotBytes[(uint8_t)descriptor.free];
    uint32_t slots = slotsInSegment(slotBytes);
    uint32_t header = (SEGMENT_HEADER_BYTES + slots + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES;
    *segment = (Segment){group->start + header, slotBytes, slots, 0};
    return slotBytes != 0;
}

/* Slots are handed out in order. Beyond the next free one, a sweep has left marks on survivors. */
void countUsedSlots(const Heap *heap, const BlockGroup *group, Segment *segment)
{
    const uint8_t *header =
        memoryView(heap->memory, group->start, SEGMENT_HEADER_BYTES + segment->slots);
    if (!header)
        return;
    uint32_t nextFree = header[SEGMENT_NEXT_FREE] | header[SEGMENT_NEXT_FREE + 1] << 8;
    segment->usedSlots = nextFree < segment->slots ? nextFree : segment->slots;
    for (uint32_t slot = nextFree; slot < segment->slots; slot++)
        segment->usedSlots += header[heap->target->layout->segmentMarks + slot] != 0;
}
