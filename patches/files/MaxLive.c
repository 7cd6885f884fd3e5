#include "MaxLive.h"

#include "Inspector.h"
#include "RtsFlags.h"
#include "diag/BudgetWatch.h"
#include "report/Recorder.h"

static BudgetWatch watch;

void startMaxLiveWatch(void)
{
    watch = (BudgetWatch){.limit = rts_flags.options.maxLive};
}

void maxLiveAfterGC(bool major)
{
    if (watch.limit == 0 || !isInspecting() ||
        !budgetWatchLook(&watch, liveBytes(), oldest_gen->collections))
        return;
    takeSample(major);
    budgetWatchSampled(&watch, liveBytes(), oldest_gen->collections);
    const Sample *sample = recorderLastSample(inspectorRecorder());
    if (sample)
        budgetWatchAnalysed(&watch, sample->liveBytes, true);
}
