/* Note [The cost of a sample]
 * rtscope analyses a copy while the program runs on. Here the analysis holds the program, so the
 * pacer's budget alone would leave most of a run with a large heap unseen, and a cache that fills
 * slowly would pass for a leak. So whatever it costs, a sample comes each time the run has grown
 * longer by a quarter. That is about ten more samples for a run that is ten times as long. */
#include "Growth.h"

#include <math.h>

#include "Inspector.h"
#include "Profiler.h"
#include "RtsFlags.h"
#include "Stats.h"
#include "Timer.h"
#include "base/Clock.h"
#include "diag/Pacer.h"

static const double LONGEST_GAP_SHARE = 0.25, LONGEST_EARLY_GAP = 0.04;
/* Up to this size a sample forces a major collection, which gives the runtime's own figures. */
enum { FORCED_HEAP_BYTES = 16 << 20 };

static Pacer pacer;
static uint64_t major_collections;

static void sampleAndPlan(bool after_major_gc);

static void planSample(void)
{
    double latest = pacer.taken + fmax(LONGEST_EARLY_GAP, LONGEST_GAP_SHARE * pacer.taken);
    setSampleAlarm(fmin(pacerDue(&pacer, false), latest), pacer.heapBytes <= FORCED_HEAP_BYTES,
                   sampleAndPlan);
}

static void lookAtHeap(void)
{
    pacerLook(&pacer, programSeconds(), liveBlocks() * BLOCK_SIZE, major_collections);
}

static void sampleAndPlan(bool after_major_gc)
{
    /* Processor time, so that a loaded machine does not thin out the samples. */
    double began = threadSeconds();
    lookAtHeap();
    takeSample(after_major_gc);
    pacerSampled(&pacer, programSeconds(), programSeconds(), 0);
    pacerAnalysed(&pacer, threadSeconds() - began, pacer.heapBytes, false);
    planSample();
}

static bool isAdapting(void)
{
    return isInspecting() && rts_flags.options.interval < 0;
}

void startGrowthSampling(void)
{
    if (!isAdapting())
        return;
    pacer = pacerStart(-1);
    planSample();
}

/* The first major collection is always sampled, as a short run may have no other sample. */
void growthAfterGC(bool major)
{
    if (!isAdapting())
        return;
    major_collections += major;
    lookAtHeap();
    if (major && (pacer.samples == 0 || pacerDue(&pacer, false) <= programSeconds()))
        sampleAndPlan(true);
    else if (!isSampleAlarmRinging())
        planSample();
}
