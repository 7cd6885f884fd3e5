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

static Pacer pacer;
static bool forced_major; /* the alarm asked for one */

static void sampleAndPlan(bool after_major_gc);

static void planSample(double now)
{
    pacer.due = fmin(pacer.due, now + fmax(LONGEST_EARLY_GAP, LONGEST_GAP_SHARE * now));
    forced_major = pacerAffordsMajor(&pacer, pacer.due, liveBlocks() * BLOCK_SIZE);
    setSampleAlarm(pacer.due, forced_major, sampleAndPlan);
}

static void sampleAndPlan(bool after_major_gc)
{
    uint64_t heap_bytes = liveBlocks() * BLOCK_SIZE;
    if (forced_major && after_major_gc)
        pacerForcedMajor(&pacer, (monotonicNanoseconds() - rts_stats.gc_start_ns) / 1e9,
                         heap_bytes);
    /* Processor time, so that a loaded machine does not thin out the samples. */
    double began = threadSeconds();
    takeSample(after_major_gc);
    double now = programSeconds();
    pacerSampled(&pacer, now, now, threadSeconds() - began, heap_bytes);
    planSample(now);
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
    planSample(0);
}

/* A major collection of the program's own saves forcing one. The first is always taken, as a short
 * run may have no other sample. */
void growthAfterGC(bool major)
{
    if (major && isAdapting() &&
        (pacer.last == 0 || pacerWelcomesMajor(&pacer, programSeconds()))) {
        forced_major = false;
        sampleAndPlan(true);
    }
}
