/* Each check opens the heap afresh, since megablocks and whole programs come and go between two. */
#include "HeapCheck.h"

#include <stdlib.h>

#include "HeapDescriptor.h"
#include "Inspector.h"
#include "Trace.h"
#include "diag/sanity/Sanity.h"
#include "diag/sanity/SanityBlocks.h"
#include "report/text/Text.h"

/* The shared checker compares each free group with the next on its list, but does not know which
 * list that is. The reader has followed these lists to their ends by now. */
static void checkFreeLists(FaultList *faults)
{
    for (unsigned i = 0; i < NUM_FREE_LISTS; i++) {
        const bdescr *bd = free_list[i];
        if (bd && bd->blocks >> i != 1)
            addFault(faults,
                     "the free group of %u at %p (descriptor %p) is on the list for sizes %u to %u",
                     bd->blocks, (void *)bd->start, (const void *)bd, 1U << i, (2U << i) - 1);
    }
    for (const bdescr *bd = free_mblock_list; bd && bd->link; bd = bd->link) {
        StgWord adjacent = (StgWord)bd + blocksToMBlocks(bd->blocks) * MBLOCK_SIZE;
        if ((StgWord)bd->link <= adjacent)
            addFault(faults, "the free megablocks at %p and %p %s", (void *)bd->start,
                     (void *)bd->link->start,
                     (StgWord)bd->link == adjacent ? "were not merged" : "are out of order");
    }
}

static void printFault(const char *fault)
{
    Text text = {0};
    textName(&text, fault, MAX_TRACE_LINE);
    if (rts_flags.hide_addresses)
        textHideAddresses(&text);
    debugBelch("  - %s", textString(&text));
    textFree(&text);
}

static _Noreturn void reportFaults(const Sanity *sanity, const char *when, bool major)
{
    errorBelch("-DS: %zu fault%s in the heap %s a %s collection", sanity->faultCount,
               sanity->faultCount == 1 ? "" : "s", when, major ? "major" : "minor");
    for (size_t i = 0; i < sanity->listedCount; i++)
        printFault(sanity->faults[i]);
    fatalError(EXIT_INTERNAL_ERROR, "stopped by -DS; collections so far: %u",
               g0->collections + oldest_gen->collections);
}

void checkHeap(const char *when, bool major)
{
    Error error;
    Pool pool = {0};
    Sanity sanity;
    Memory *memory = openOwnMemory(&error);
    Target *target = memory ? targetOfStgrun(memory, (Addr)&stgrun_descriptor, &error) : NULL;
    if (!target)
        fatalError(EXIT_FAILURE, "-DS: %s", error.message);
    Heap *heap = openOwnHeap(target, memory, &error);
    if (!heap)
        fatalError(EXIT_INTERNAL_ERROR, "-DS: the heap cannot be read %s a %s collection: %s", when,
                   major ? "major" : "minor", error.message);
    if (!checkSanity(heap, &pool, &sanity, &error))
        fatalError(EXIT_HEAP_OVERFLOW, "-DS: %s", error.message);
    checkFreeLists(&(FaultList){&pool, &sanity});
    if (sanity.faultCount > 0)
        reportFaults(&sanity, when, major);
    poolFree(&pool);
    heapClose(heap);
    targetClose(target);
    memoryClose(memory);
}
