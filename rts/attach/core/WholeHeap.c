#include "attach/core/WholeHeap.h"

#include "attach/core/Core.h"

bool wholeHeapOfCore(WholeHeap *whole, const char *path, const char *exe, Error *error)
{
    CoreFacts facts;
    Error cause = {0};
    *whole = (WholeHeap){.memory = coreOpen(path, exe, &facts, error)};
    if (!whole->memory)
        return false;
    whole->facts = facts.sample;
    whole->heap = coreOpenHeap(&whole->target, whole->memory, &facts, &cause);
    return whole->heap || failAs(error, cause.kind, "%s: %s", path, cause.message);
}

void wholeHeapClose(WholeHeap *whole)
{
    heapClose(whole->heap);
    targetClose(whole->target);
    memoryClose(whole->memory);
    codeFilesClose(&whole->files);
    *whole = (WholeHeap){0};
}
