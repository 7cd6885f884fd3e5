#include "diag/HeapSize.h"

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The runtime's count of its blocks includes garbage, so it serves only for want of a sample. The
 * maximum residency tells of growth only if it has risen while we watched. */
void heapSizeAdd(HeapSize *size, const Heap *heap, const Sample *sample)
{
    uint64_t bytes = sample ? sample->liveBytes : heap->countedBytes, most = bytes;
    if (size->awaitsBaseline)
        size->leastBytes = bytes;
    else if (heap->peakLiveBytes > size->maxResidency)
        most = larger(most, heap->peakLiveBytes);
    size->awaitsBaseline = false;
    size->maxResidency = larger(size->maxResidency, heap->peakLiveBytes);
    size->grownBytes = larger(size->grownBytes, larger(most, size->leastBytes) - size->leastBytes);
    size->leastBytes = bytes < size->leastBytes ? bytes : size->leastBytes;
    size->isUnseen = false;
    /* A sample at the exit may come after the data has gone, so it makes up for none. */
    if (sample && sample->facts.moment == MOMENT_RUNNING) {
        size->sampledBytes = larger(size->sampledBytes, larger(bytes, size->maxResidency));
        size->isShortOfMemory = size->outgrewSamples = false;
    } else if (size->isShortOfMemory) {
        uint64_t live = larger(heap->peakLiveBytes ?: bytes, sample ? bytes : 0);
        size->outgrewSamples |= live >= size->sampledBytes + SLIGHT_GROWTH_BYTES;
    }
}

void heapSizeLackMemory(HeapSize *size)
{
    size->lackedMemory = size->isShortOfMemory = size->isUnseen = true;
}

void heapSizeReport(const HeapSize *size, Report *report)
{
    report->maxResidency = size->maxResidency;
    report->grownBytes = size->grownBytes;
    report->endUnseen = size->isUnseen;
    report->growthJudged &= !size->outgrewSamples && !size->isUnseen;
    if (!report->growthJudged && size->lackedMemory)
        report->unjudgedBecause = "there was not enough memory to sample the heap";
}
