#include "diag/Appeal.h"

#include <math.h>
#include <string.h>

enum { GAIN_PER_DIP = 10, GAIN_PER_NOISE = 500 };

#define STILL_SHARE 0.15

static bool risesCleanly(const Tracker *tracker, const uint64_t *bytes, uint64_t gain)
{
    size_t last = tracker->pointCount - 1;
    for (size_t i = 1; i <= last; i++)
        if (bytes[i] + gain / GAIN_PER_DIP < bytes[i - 1] ||
            (bytes[i - 1] == 0 && tracker->clock[i - 1] > tracker->clock[last] / 2))
            return false;
    return true;
}

/* How far the heap's peak in the last third of the run is above the sizes in the third before. */
static double lateHeapGain(const Tracker *tracker)
{
    double end = tracker->clock[tracker->pointCount - 1], middle = 0, late = 0;
    for (size_t i = 0; i < tracker->pointCount; i++) {
        double live = (double)tracker->liveBytes[i];
        if (tracker->clock[i] > end * 2 / 3)
            late = fmax(late, live);
        else
            middle = tracker->clock[i] > end / 3 ? fmax(middle, live) : live;
    }
    return late - middle;
}

bool isWorkInHand(const Tracker *tracker, const Series *series, const uint64_t *bytes,
                  uint64_t gain)
{
    return !series->wasStored && !risesCleanly(tracker, bytes, gain) &&
           lateHeapGain(tracker) <= (double)gain / GAIN_PER_DIP;
}

bool wasDrained(const Tracker *tracker, const Series *series)
{
    uint64_t most = series->most.of[MEASURE_BYTES], held = series->heldBytes;
    bool gone = series->points[tracker->pointCount - 1].of[MEASURE_BYTES] == 0;
    uint64_t atExit = series->atExit.of[MEASURE_BYTES];
    return series->largest.description.quality == QUALITY_LASTING && held > 0 &&
           held < (gone ? most - most / 8 : most / 2) && (atExit <= held || atExit < most / 2);
}

/* Whether a lull at the end of the run left no room for a fair pace in its last quarter. Where the
 * lull is shorter than that, the full pace is assumed until it began. */
static bool fellShort(Lull lull, Verdict verdict)
{
    double span = lull.until - lull.from, judged = fmax(span, lull.until / 4);
    return verdict.perSecond * (judged - span) + (double)lull.gain <
           FAIR_PACE * verdict.perSecond * judged;
}

/* Whether bytes that grew until the last point cannot have kept that up. For a Ceiling, the trend
 * is also judged again with the most that they can have come to. */
static bool stoppedSince(const Court *court, const uint64_t *bytes, Verdict verdict)
{
    const Tracker *tracker = court->tracker;
    size_t count = tracker->pointCount, skip = count == MAX_POINTS;
    if (count == 0 || bytes[count - 1] == 0)
        return false;
    double clock[MAX_POINTS + 1];
    uint64_t values[MAX_POINTS + 1];
    memcpy(clock, tracker->clock, count * sizeof *clock);
    memcpy(values, bytes, count * sizeof *values);
    for (size_t i = 0; i < COUNT_OF(tracker->ceilings); i++) {
        Ceiling ceiling = tracker->ceilings[i];
        clock[count] = ceiling.clock;
        values[count] = bytes[count - 1] + ceiling.gain;
        if ((double)ceiling.gain < verdict.perSecond * (ceiling.clock - clock[count - 1]) &&
            (fellShort((Lull){clock[count - 1], ceiling.clock, ceiling.gain}, verdict) ||
             judgeTrend(clock + skip, values + skip, count + 1 - skip, court->fewest).trend ==
                 TREND_LEVELLED))
            return true;
    }
    return fellShort(tracker->lull, verdict);
}

/* A program that ends in little but major GCs has next to no clock then. Its samples still show
 * whether a structure stood quite still. */
static bool stoodStill(const Tracker *tracker, const uint64_t *bytes, uint64_t gain)
{
    size_t last = tracker->pointCount - 1, first = last;
    double noise = (double)gain / GAIN_PER_NOISE;
    while (first > 0 && fabs((double)bytes[first - 1] - (double)bytes[last]) <= noise)
        first--;
    return bytes[last] > 0 && last - first >= 2 &&
           tracker->seconds[first] <= (1 - STILL_SHARE) * tracker->seconds[last];
}

bool stillGrows(const Court *court, const Series *series, const uint64_t *bytes)
{
    const Tracker *tracker = court->tracker;
    Verdict verdict = judgeTrend(tracker->clock, bytes, tracker->pointCount, court->fewest);
    return verdict.trend == TREND_GROWING && !stoppedSince(court, bytes, verdict) &&
           !stoodStill(tracker, bytes, verdict.gain) &&
           !isWorkInHand(tracker, series, bytes, verdict.gain);
}
