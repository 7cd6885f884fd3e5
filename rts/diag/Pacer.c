#include "diag/Pacer.h"

#include <math.h>

/* Shares of one core; see Note [When a sample is due]. */
static const double YOUNG_SHARE = 0.2, YOUNG_SECONDS = 3, LASTING_SHARE = 0.003;
/* How many times longer a rise keeps the run young. */
static const double RISING_FACTOR = 4;
/* How many times its share a profile may take, and a sample that the verdict needs. */
static const double PROFILE_FACTOR = 4, OVERDRAFT = 2;
/* A pause stops the program, where an analysis may have another core. */
static const double PAUSE_WEIGHT = 3;
static const double MOST_CREDIT = 0.25, DEEP_DEBT = 1; /* seconds */

/* Gaps as parts of the run so far. The longest still lets growth be judged. */
static const double LEVEL_GAP = 1.0 / 4, MOVING_GAP = 1.0 / 16, RISING_GAP = 1.0 / 40,
                    JUDGED_GAP = 0.4;
static const double FIRST_SAMPLE = 0.015, SHORTEST_GAP = 0.045,
                    LONGEST_MOVING_GAP = 30;                 /* seconds */
static const double FEWEST_GAPS = 4, FEWEST_RISING_GAPS = 7; /* in a run of a known length */
static const double STRETCH = 0.4, GOLDEN_RATIO = 1.6180339887;

/* What the heap must gain: a part of its size, within bounds in bytes. */
static const double MOVING_PART = 1.0 / 512, RECORD_PART = 0.1, NEWS_PART = 0.4;
enum {
    LEAST_MOVE = 64 << 10,
    LEAST_NEWS = 512 << 10,
    LEAST_RECORD = 2 << 20,
    LARGE_NEWS = 16 << 20,
    MAX_DOUBLINGS = 3
};

/* An analysis costs as if the heap were this much larger, and at first this much for a byte. */
static const double FIXED_COST_BYTES = 4 << 20, FIRST_COST_PER_BYTE = 1.5e-9;
/* The credit is renewed at most once each time that the run gets this much longer. */
static const double FALL_RATIO = 1.5;
static const double FREQUENT_MAJORS_SECONDS = 5;

Pacer pacerStart(double fixedInterval)
{
    return (Pacer){.fixedInterval = fixedInterval,
                   .credit = MOST_CREDIT,
                   .costsPerByte = {FIRST_COST_PER_BYTE, FIRST_COST_PER_BYTE},
                   .majorTimes = {-INFINITY, -INFINITY}};
}

static double shareAt(const Pacer *pacer, double now)
{
    double youth = YOUNG_SECONDS * (pacer->isRising ? RISING_FACTOR : 1);
    return YOUNG_SHARE * (pacer->profiles ? PROFILE_FACTOR : 1) / (1 + now / youth) + LASTING_SHARE;
}

/* One analysis may also read names or work out dominators, which says little about the next. */
double pacerAnalysisCost(const Pacer *pacer)
{
    return fmin(pacer->costsPerByte[0], pacer->costsPerByte[1]) *
           ((double)pacer->liveBytes + FIXED_COST_BYTES);
}

bool pacerSeesFrequentMajors(const Pacer *pacer, double now)
{
    return now - pacer->majorTimes[1] < FREQUENT_MAJORS_SECONDS;
}

static bool exceeds(uint64_t bytes, uint64_t before, double part, double least)
{
    return (double)bytes >= (double)before + fmax(part * (double)before, least);
}

static void noteMajor(Pacer *pacer, double now, uint64_t left)
{
    if (exceeds(left, pacer->mostLeft, RECORD_PART, LEAST_RECORD)) {
        pacer->hasRecord = true;
        pacer->mostLeft = left;
    }
    if (exceeds(pacer->lastLeft, left, 1, LARGE_NEWS) && now >= FALL_RATIO * pacer->lastFall) {
        pacer->credit = MOST_CREDIT;
        pacer->recentBytes = pacer->idleNews = 0;
        pacer->lastFall = now;
    }
    pacer->hasNews = exceeds(left, pacer->lastLeft, NEWS_PART, LEAST_NEWS << pacer->idleNews);
    pacer->lastLeft = left;
    pacer->liveBytes = left < pacer->liveBytes ? left : pacer->liveBytes;
    pacer->majorTimes[1] = pacer->majorTimes[0];
    pacer->majorTimes[0] = now;
}

void pacerLook(Pacer *pacer, double now, uint64_t heapBytes, uint64_t majors)
{
    pacer->credit =
        fmin(pacer->credit + shareAt(pacer, now) * (now - pacer->lastLook), MOST_CREDIT);
    pacer->lastLook = now;
    if (majors != pacer->majors)
        noteMajor(pacer, now, heapBytes);
    pacer->majors = majors;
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
    double afforded = (pacer->pauseCost + pacerAnalysisCost(pacer)) / shareAt(pacer, run);
    double gap = fmax(wanted, fmin(afforded, fmax(JUDGED_GAP * run, afforded / OVERDRAFT)));
    /* Gaps that are all a little longer than a queue's cycle find it fuller each time, like a leak.
     * Random gaps still come in such runs; steps of the golden ratio never do, and keep their mean.
     */
    gap =
        fmax(gap, SHORTEST_GAP) * (1 + STRETCH * (2 * fmod(GOLDEN_RATIO * pacer->samples, 1) - 1));
    return pacer->end > 0
               ? fmin(gap, pacer->end / (pacer->isRising ? FEWEST_RISING_GAPS : FEWEST_GAPS))
               : gap;
}

double pacerDue(const Pacer *pacer, bool isBehind)
{
    /* Like GHC's, a fixed interval leaves out the collection. */
    if (pacer->fixedInterval >= 0)
        return pacer->taken + pacer->fixedInterval;
    /* A sample from just before that collection may have shown the peak. */
    uint64_t shown = isBehind ? pacer->sampledBytes : pacer->liveBytes;
    double part = pacer->credit < -DEEP_DEBT && !pacer->savesPeak ? NEWS_PART : RECORD_PART;
    if ((pacer->hasRecord && exceeds(pacer->mostLeft, shown, part, 0)) ||
        (pacer->hasNews && pacer->credit > 0))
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
    pacer->wasNews = pacer->hasNews && pacer->credit > 0;
    pacer->credit -= cost;
    pacer->hasNews = pacer->hasRecord = false;
    pacer->baseBytes = pacer->sampledBytes = pacer->heapBytes;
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
    pacer->idleNews += pacer->wasNews && pacer->idleNews < MAX_DOUBLINGS;
    pacer->idleNews = isHigh ? 0 : pacer->idleNews;
    pacer->costsPerByte[1] = pacer->costsPerByte[0];
    pacer->costsPerByte[0] = cost / ((double)liveBytes + FIXED_COST_BYTES);
    pacer->liveBytes = liveBytes;
    pacer->isRising = isRising;
    /* A dear sample must not hide the spikes that follow it, so most of a debt is forgiven. But a
     * heap that is known to rise has news all the time, and must pay for it. */
    pacer->credit -= pacerAnalysisCost(pacer);
    pacer->credit = isRising ? pacer->credit : fmax(pacer->credit, -MOST_CREDIT);
}
