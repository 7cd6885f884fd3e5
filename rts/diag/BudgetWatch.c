#include "diag/BudgetWatch.h"

/* Between two extra samples the heap grows by this part of the limit: little once the last one has
 * been analysed, and more while its result is unknown. */
enum { FINE_STEPS = 32, COARSE_STEPS = 4 };

/* Garbage stays garbage, and only a collection takes it out of the heap. */
bool budgetWatchLook(BudgetWatch *watch, uint64_t heapBytes, uint64_t majors)
{
    uint64_t freed = watch->heapBytes > heapBytes ? watch->heapBytes - heapBytes : 0;
    watch->garbage = majors != watch->majors || freed > watch->garbage ? 0 : watch->garbage - freed;
    watch->sampledBytes -= freed < watch->sampledBytes ? freed : watch->sampledBytes;
    watch->heapBytes = heapBytes;
    watch->majors = majors;
    uint64_t step = watch->limit / (watch->awaitsAnalysis ? COARSE_STEPS : FINE_STEPS);
    return watch->limit > 0 && heapBytes > watch->limit + watch->garbage &&
           (majors != watch->sampledMajors || heapBytes >= watch->sampledBytes + step);
}

void budgetWatchSampled(BudgetWatch *watch, uint64_t heapBytes, uint64_t majors)
{
    budgetWatchLook(watch, heapBytes, majors);
    watch->sampledBytes = heapBytes;
    watch->sampledMajors = majors;
    watch->awaitsAnalysis = true;
}

void budgetWatchAnalysed(BudgetWatch *watch, uint64_t liveBytes, bool isExact)
{
    if (!watch->awaitsAnalysis)
        return;
    watch->awaitsAnalysis = false;
    if (isExact && liveBytes > watch->limit)
        watch->limit = 0;
    if (watch->majors == watch->sampledMajors)
        watch->garbage = watch->sampledBytes > liveBytes ? watch->sampledBytes - liveBytes : 0;
}
