#include "heap/Value.h"

enum { MAX_HOPS = 16 };

bool closureBehind(Heap *heap, Addr pointer, Closure *closure)
{
    for (int hops = 0; hops < MAX_HOPS; hops++) {
        if (!closureAt(heap, pointer, closure))
            pointer = forwardingAddress(heap, pointer);
        else if (closure->info->traits & IS_INDIRECTION || closure->info->type == CT_IND_STATIC)
            pointer = __atomic_load_n(&closure->words[INDIRECTEE_WORD], __ATOMIC_ACQUIRE);
        else
            return true;
    }
    return false;
}

/* Such a thunk leads to its thread, where a ThreadId points to one directly. */
bool valueAt(Heap *heap, Addr pointer, Closure *value)
{
    return closureBehind(heap, pointer, value) &&
           (value->address == untagged(pointer) ||
            (value->info->type != CT_TSO && value->info->type != CT_BLOCKING_QUEUE));
}

/* GHC gives a constructor without fields the info table of one with a single unboxed field. Its
 * closure is static, and the word after it belongs to something else, nearly always an address. */
bool isNullary(const Heap *heap, const Closure *closure)
{
    if (closure->info->type != CT_CONSTR_0_1 || closure->size != 2 ||
        heap->target->layout->namesAtInfoPointer || strchr(closure->info->name, '#'))
        return false;
    const Mapping *home = memoryMappingAt(heap->memory, closure->address);
    return isNamed(closure, "[]") || isNamed(closure, "()") || isNamed(closure, "Nothing") ||
           isNamed(closure, "True") || isNamed(closure, "False") ||
           (home && home->name[0] && !isNamed(closure, "Ptr") &&
            memoryMappingAt(heap->memory, closure->words[1]));
}

typedef struct Run {
    const uint64_t *fields;
    uint64_t count;
} Run;

static void keepRun(void *run, const uint64_t *fields, uint64_t count)
{
    *(Run *)run = (Run){fields, count};
}

const uint64_t *arrayElements(Heap *heap, const Closure *array, uint64_t *count)
{
    Run run = {array->words, 0};
    if (array->info->traits & IS_ARRAY)
        closurePointers(heap, array, keepRun, NULL, &run);
    *count = run.count;
    return run.fields;
}
