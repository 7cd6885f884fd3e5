#include "diag/structures/ForeignMemory.h"

/* The heap's address space is a run of adjacent mappings, which returned megablocks stay in. */
static uint64_t mappedOutside(const Heap *heap)
{
    size_t count;
    const Mapping *mappings = memoryMappings(heap->memory, &count);
    Addr inHeap = heap->megablocks.items[0];
    uint64_t total = 0;
    for (size_t first = 0, next = 0; first < count; first = next) {
        uint64_t bytes = 0;
        do {
            const Mapping *mapping = &mappings[next++];
            if (mapping->writable && mapping->name[0] != '/')
                bytes += mapping->end - mapping->start;
        } while (next < count && mappings[next].start == mappings[next - 1].end);
        if (inHeap < mappings[first].start || inHeap >= mappings[next - 1].end)
            total += bytes;
    }
    return total;
}

/* Mapped memory may be untouched, and resident memory may be megablocks that the kernel has yet to
 * reclaim. What is both is in use. */
uint64_t foreignBytes(const Heap *heap, uint64_t resident)
{
    /* In stgrun the analyses themselves use the C heap. */
    if (heap->target->descriptor || heap->megablocks.count == 0)
        return 0;
    uint64_t ofHeap = (uint64_t)heap->megablocks.count * MEGABLOCK_BYTES;
    uint64_t rest = resident > ofHeap ? resident - ofHeap : 0, mapped = mappedOutside(heap);
    return rest < mapped ? rest : mapped;
}
