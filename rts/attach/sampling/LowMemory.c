#include "attach/sampling/LowMemory.h"

#include "heap/Inventory.h"
#include "report/text/Text.h"

#include <stdio.h>

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

bool lowMemoryCheckBlocks(LowMemory *lowMemory, Study *study, const Job *job, Error *error)
{
    Heap *heap = heapOpenBlocks(job->target, job->snapshot.memory, error);
    if (!heap)
        return false;
    if (!job->settled || !job->target->layout->tested)
        heapWithdrawLosses(heap, "there was no memory to read the objects too");
    bool checked = snapshotLost(&job->snapshot)
                       ? failWith(error, "the program ended while its blocks were read")
                       : studyBlocks(study, heap, &job->facts, error);
    if (checked) {
        if (lowMemory->count++ == 0)
            lowMemory->firstCounted = heap->countedBytes;
        lowMemory->mostCounted = larger(lowMemory->mostCounted, heap->countedBytes);
        lowMemory->mostLacked = larger(lowMemory->mostLacked, job->lackedBytes);
    }
    heapClose(heap);
    return checked;
}

void lowMemoryExplain(const LowMemory *lowMemory, Study *study)
{
    char note[512], rise[64] = "";
    if (lowMemory->count == 0)
        return;
    if (lowMemory->mostCounted > lowMemory->firstCounted + lowMemory->firstCounted / 10)
        snprintf(rise, sizeof rise, ", rising to %s", figureBytes(lowMemory->mostCounted).text);
    snprintf(note, sizeof note,
             "There was not enough memory for a snapshot of %s, so %s of the heap read only its "
             "blocks. The runtime counted %s in them%s, garbage included. Left out there: the "
             "census, growth and every other analysis of objects. For those, raise the limit, or "
             "take a core with gcore and run `rtscope core`",
             figureBytes(lowMemory->mostLacked).text, figureOf(lowMemory->count, "check").text,
             figureBytes(lowMemory->firstCounted).text, rise);
    studyNote(study, note);
}
