#include "heap/CostCentres.h"

#include "base/CycleCheck.h"
#include "base/Table.h"

#include <stdlib.h>
#include <string.h>

typedef struct CentreRecord {
    uint64_t id;
    Addr label, module, span;
} CentreRecord;

/* An entry in a stack's list of children. After a recursive call, it leads back up the tree. */
typedef struct Child {
    Addr centre, stack, next;
} Child;

static void readText(Memory *memory, Addr address, char text[COST_CENTRE_TEXT])
{
    if (!memoryString(memory, address, text, COST_CENTRE_TEXT))
        memcpy(text, "?", sizeof "?");
}

bool costCentreOf(Memory *memory, Addr stack, CostCentre *centre)
{
    CentreRecord record;
    if (!memoryRead(memory, stack, &centre->stack, sizeof centre->stack) ||
        !memoryRead(memory, centre->stack.centre, &record, sizeof record))
        return false;
    readText(memory, record.label, centre->label);
    readText(memory, record.module, centre->module);
    readText(memory, record.span, centre->span);
    return true;
}

/* Nearly every closure leads to it. */
static Addr findMain(Heap *heap)
{
    for (size_t i = 0; i < heap->roots.count; i++) {
        Closure closure;
        CostCentreStack stack;
        CycleCheck lap = {0};
        if (!closureAt(heap, heap->roots.items[i].closure, &closure) ||
            heap->roots.items[i].kind == ROOT_REGISTER)
            continue;
        for (Addr at = costCentreStackOf(&closure);
             memoryRead(heap->memory, at, &stack, sizeof stack) && !hasCycled(&lap, at);
             at = stack.parent)
            if (!stack.parent && stack.children)
                return at;
    }
    return 0;
}

bool visitCostCentres(Heap *heap, VisitCostCentre *visit, void *context)
{
    if (!heap->target->layout->profileWords)
        return true;
    Memory *memory = heap->memory;
    VECTOR(Addr) stacks = {0};
    Table seen = {0}; /* stacks, and entries in their lists */
    Addr root = findMain(heap);
    bool fine = VECTOR_PUSH(stacks, root) && tablePut(&seen, root, 0);
    for (size_t i = 0; fine && i < stacks.count; i++) {
        CostCentre centre;
        Child child;
        if (!costCentreOf(memory, stacks.items[i], &centre))
            continue;
        if (!visit(context, stacks.items[i], &centre))
            break;
        for (Addr at = centre.stack.children;
             fine && !tableFind(&seen, at) && memoryRead(memory, at, &child, sizeof child);
             at = child.next)
            fine = tablePut(&seen, at, 0) &&
                   (tableFind(&seen, child.stack) ||
                    (tablePut(&seen, child.stack, 0) && VECTOR_PUSH(stacks, child.stack)));
    }
    free(stacks.items);
    tableFree(&seen);
    return fine;
}
