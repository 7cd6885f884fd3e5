/* How large a heap has been, by the runtime's own figures as well as by the samples. A sample can
 * miss a peak, or be left out for lack of memory, and neither may pass for a heap that stayed
 * small.
 */
#pragma once

#include "diag/Results.h"

/* Less growth than this need not be judged. */
enum { SLIGHT_GROWTH_BYTES = 1 << 20 };

/* Zeroed, it is of a heap that is watched from its start. */
typedef struct HeapSize {
    bool awaitsBaseline; /* the program was running already, and has not been seen yet */
    uint64_t leastBytes, grownBytes, maxResidency;
    uint64_t sampledBytes; /* the most that was known to have been live, at the last sample */
    bool lackedMemory;     /* something was left out for that reason */
    /* Since the last sample of the running program: */
    bool isShortOfMemory, outgrewSamples;
    bool isUnseen; /* the latest attempt read nothing at all */
} HeapSize;

/* `sample` is NULL if none could be made of the heap. */
void heapSizeAdd(HeapSize *size, const Heap *heap, const Sample *sample);
/* Says that there was no memory for a sample. If the blocks were read, heapSizeAdd follows. */
void heapSizeLackMemory(HeapSize *size);
/* Follows drawFindings, and may withdraw its judgement. */
void heapSizeReport(const HeapSize *size, Report *report);
