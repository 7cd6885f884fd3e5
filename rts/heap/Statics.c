#include "heap/Statics.h"

#include "heap/Closure.h"

#include <stdlib.h>

bool staticsNumber(Statics *statics, Addr address, uint32_t *number)
{
    const uint32_t *known = tableFind(&statics->numbers, address);
    *number = known ? *known : statics->byNumber.count;
    return known || (VECTOR_PUSH(statics->byNumber, (Static){.address = address}) &&
                     tablePut(&statics->numbers, address, *number));
}

static bool addEdge(Heap *heap, uint64_t pointer)
{
    Statics *statics = &heap->target->statics;
    Cell cell;
    uint32_t number;
    return !heapCellOf(heap, pointer, &cell) &&
           staticsNumber(statics, untagged(pointer), &number) &&
           VECTOR_PUSH(statics->edges, number);
}

/* What a program has loaded or built by itself, it may also replace. */
static bool keepsItsFields(const Heap *heap, const Closure *closure)
{
    const Mapping *mapping = memoryMappingAt(heap->memory, closure->address);
    return mapping && mapping->name[0] == '/' &&
           (closure->info->traits & IS_CONSTRUCTOR || closure->info->type == CT_FUN_STATIC ||
            closure->info->type == CT_THUNK_STATIC);
}

static bool storeEdges(Heap *heap, uint32_t number)
{
    Statics *statics = &heap->target->statics;
    Closure closure;
    if (!closureAt(heap, statics->byNumber.items[number].address, &closure) ||
        !keepsItsFields(heap, &closure))
        return false;
    const Info *info = closure.info;
    size_t first = statics->edges.count;
    bool stored = !info->srt || addEdge(heap, info->srt);
    for (uint32_t i = 0; stored && i < info->pointers; i++)
        stored = addEdge(heap, closure.words[info->firstPointer + i]);
    if (!stored) {
        statics->edges.count = first;
        return false;
    }
    Static *known = &statics->byNumber.items[number];
    *known = (Static){known->address, info, first, statics->edges.count - first, known->lastWalk};
    return true;
}

bool staticsHaveEdges(Heap *heap, uint32_t number)
{
    const Static *known = &heap->target->statics.byNumber.items[number];
    uint64_t header;
    if (!known->info)
        return storeEdges(heap, number);
    return known->info->type != CT_THUNK_STATIC ||
           (memoryWord(heap->memory, known->address, &header) && header == known->info->address);
}

void staticsFree(Statics *statics)
{
    tableFree(&statics->numbers);
    free(statics->byNumber.items);
    free(statics->edges.items);
}
