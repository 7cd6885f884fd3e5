#include "diag/Pacer.h"

#include <math.h>

/* Shares of one core; see Note [When a sample is due]. */
static const double YOUNG_SHARE = 0.25, YOUNG_SECONDS = 3, LASTING_SHARE = 0.003;
/* How many times its share a rise or a profile may take, and a sample that the verdict needs. */
static const double RISING_FACTOR = 3, PROFILE_FACTOR = 4, OVERDRAFT = 2;
/* A pause stops the program, where an analysis may have another core. */
static const double PAUSE_WEIGHT = 3;
static const double MOST_NEWS_CREDIT = 0.4; /* seconds */

/* Gaps as parts of the run so far. The longest still lets growth be judged. */
static const double LEVEL_GAP = 1.0 / 4, MOVING_GAP = 1.0 / 16, RISING_GAP = 1.0 / 40,
                    JUDGED_GAP = 0.4;
static const double FIRST_SAMPLE = 0.015, SHORTEST_GAP = 0.045,
                    LONGEST_MOVING_GAP = 30; /* seconds */
static const double FEWEST_GAPS = 6;         /* in a run of a known length */
static const double STRETCH = 0.4, GOLDEN_RATIO = 1.6180339887;

/* What the heap must gain: a part of its size, within bounds in bytes. */
static const double MOVING_PART = 1.0 / 512, RECORD_PART = 0.1, NEWS_PART = 0.4;
enum { LEAST_MOVE = 64 << 10, LEAST_NEWS = 512 << 10, LARGE_NEWS = 16 << 20, MAX_DOUBLINGS = 3 };

Pacer pacerStart(double fixedInterval)
{
    return (Pacer){.fixedInterval = fixedInterval, .newsCredit = MOST_NEWS_CREDIT};
}

static double shareAt(const Pacer *pacer, double now)
{
    return YOUNG_SHARE * (pacer->profiles ? PROFILE_FACTOR : 1) / (1 + now / YOUNG_SECONDS) +
           LASTING_SHARE;
}

static bool exceeds(uint64_t bytes, uint64_t before, double part, double least)
{
    return (double)bytes >= (double)before + fmax(part * (double)before, least);
}

void pacerLook(Pacer *pacer, double now, uint64_t heapBytes, uint64_t majors)
{
    pacer->newsCredit =
        fmin(pacer->newsCredit + shareAt(pacer, now) * (now - pacer->lastLook), MOST_NEWS_CREDIT);
    pacer->lastLook = now;
    if (majors != pacer->majors) {
        bool isRecord = exceeds(heapBytes, pacer->mostLeft, RECORD_PART, LEAST_NEWS);
        pacer->hasRecord |= isRecord;
        pacer->hasNews =
            exceeds(heapBytes, pacer->lastLeft, NEWS_PART, LEAST_NEWS << pacer->idleNews);
        pacer->mostLeft = isRecord ? heapBytes : pacer->mostLeft;
        pacer->lastLeft = heapBytes;
        pacer->majors = majors;
    }
    pacer->heapBytes = heapBytes;
    pacer->baseBytes = heapBytes < pacer->baseBytes ? heapBytes : pacer->baseBytes;
    double live = (double)pacer->liveBytes;
    double step = fmax(fmax(fmin(NEWS_PART * live, LARGE_NEWS), RECORD_PART * live), LEAST_NEWS);
    pacer->hasNews |= exceeds(heapBytes, pacer->baseBytes, 0, ldexp(step, (int)pacer->idleNews));
}

static double trendGap(const Pacer *pacer, bool isBehind)
{
    double run = fmax(pacer->end, pacer->taken);
    bool moves = exceeds(pacer->heapBytes, pacer->baseBytes, MOVING_PART, LEAST_MOVE);
    double wanted = pacer->isRising ? RISING_GAP * run : MOVING_GAP * run;
    wanted = isBehind || !(moves || pacer->isRising) ? LEVEL_GAP * pacer->taken
                                                     : fmin(wanted, LONGEST_MOVING_GAP);
    /* One analysis may also read names or work out dominators, which says little about the next. */
    double cost = pacer->pauseCost + fmin(pacer->analysisCost, pacer->earlierAnalysisCost);
    double afforded = cost / shareAt(pacer, run) / (pacer->isRising ? RISING_FACTOR : 1);
    double gap = fmax(wanted, fmin(afforded, fmax(JUDGED_GAP * run, afforded / OVERDRAFT)));
    /* Gaps that are all a little longer than a queue's cycle find it fuller each time, like a leak.
     * Random gaps still come in such runs; steps of the golden ratio never do, and keep their mean.
     */
    gap =
        fmax(gap, SHORTEST_GAP) * (1 + STRETCH * (2 * fmod(GOLDEN_RATIO * pacer->samples, 1) - 1));
    return pacer->end > 0 ? fmin(gap, pacer->end / FEWEST_GAPS) : gap;
}

double pacerDue(const Pacer *pacer, bool isBehind)
{
    /* Like GHC's, a fixed interval leaves out the collection. */
    if (pacer->fixedInterval >= 0)
        return pacer->taken + pacer->fixedInterval;
    if (pacer->hasRecord || (pacer->hasNews && pacer->newsCredit > 0))
        return pacer->lastLook;
    if (pacer->samples == 0)
        return FIRST_SAMPLE;
    double gap = trendGap(pacer, isBehind);
    double due = fmax(pacer->last + gap, pacer->taken + gap / 4);
    /* The last sample comes just before the end. */
    double last = pacer->end * (1 - RISING_GAP);
    return pacer->last < last - gap / 4 && due > last - gap / 2 ? last : due;
}

void pacerSampled(Pacer *pacer, double began, double now, double cost)
{
    cost *= PAUSE_WEIGHT;
    pacer->wasNews = pacer->hasNews && pacer->newsCredit > 0;
    pacer->newsCredit -= pacer->wasNews ? cost : 0;
    pacer->hasNews = pacer->hasRecord = false;
    pacer->baseBytes = pacer->heapBytes;
    pacer->mostLeft = pacer->samples++ == 0 ? pacer->heapBytes : pacer->mostLeft;
    pacer->pauseCost = cost;
    pacer->last = began;
    pacer->taken = now;
}

void pacerAnalysed(Pacer *pacer, double cost, uint64_t liveBytes, bool isRising)
{
    bool isHigh = exceeds(liveBytes, pacer->recentBytes, 0, LEAST_NEWS / 2.0);
    pacer->recentBytes =
        (uint64_t)fmax((double)liveBytes, (1 - RECORD_PART) * (double)pacer->recentBytes);
    if (pacer->wasNews) {
        pacer->newsCredit -= cost;
        pacer->idleNews += pacer->idleNews < MAX_DOUBLINGS;
    }
    pacer->idleNews = isHigh ? 0 : pacer->idleNews;
    pacer->earlierAnalysisCost = pacer->analysisCost > 0 ? pacer->analysisCost : cost / 2;
    pacer->analysisCost = cost;
    pacer->liveBytes = liveBytes;
    pacer->isRising = isRising;
}
