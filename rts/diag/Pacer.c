#include "diag/Pacer.h"

#include <math.h>

static const double GRANT_SECONDS = 0.15, SHARE = 0.04;
static const double FIRST_SAMPLE = 0.015, MIN_INTERVAL = 0.035, MAX_INTERVAL = 30;
/* Growth cannot be judged from a handful of samples. So while the run is young and its heap is
 * modest, samples come this often even beyond the budget, and may queue for analysis. */
static const double YOUNG_SECONDS = 1.5, YOUNG_INTERVAL = 0.06, YOUNG_SHARE = 0.5;
/* Nor can it be judged if the latest part of the run went unseen. So a gap is a small share of the
 * run so far, or a larger one if the analysis would otherwise be busy for over ANALYSIS_SHARE of
 * the time; for as long as that delays the program by no more than URGENT_SHARE. */
static const double SHORT_GAP = 0.1, LONG_GAP = 0.3, ANALYSIS_SHARE = 0.25, URGENT_SHARE = 0.08;
/* A queue of samples that lie close together would keep the later ones from being taken. */
static const double QUEUED_GAP = 0.2;
enum { MODEST_BYTES = 100 << 20, MAX_WAITING = 8, MAX_WAITING_BYTES = 400 << 20 };
/* Analysis runs beside the program, and costs it only cache, bandwidth and the wait at exit. */
static const double ANALYSIS_WEIGHT = 0.1;
static const double STRETCH = 0.4, GOLDEN_RATIO = 1.6180339887;

Pacer pacerStart(double fixedInterval)
{
    return (Pacer){.fixedInterval = fixedInterval,
                   .due = fixedInterval < 0 ? FIRST_SAMPLE : fixedInterval,
                   .gcSecondsPerByte = 1.5e-9,
                   .seed = 1};
}

static double credit(const Pacer *pacer, double now)
{
    return GRANT_SECONDS + SHARE * now - pacer->spent;
}

static double youngInterval(uint64_t heapBytes)
{
    return YOUNG_INTERVAL * fmax(1, (double)heapBytes / (MODEST_BYTES / 2.0));
}

static double longestInterval(const Pacer *pacer, double now, uint64_t heapBytes)
{
    double youth = heapBytes <= MODEST_BYTES ? fmin(YOUNG_SECONDS / (now - pacer->stalled), 1) : 0;
    double share = fmax(YOUNG_SHARE * youth * youth, URGENT_SHARE);
    double rested = pacer->analysisSeconds * (1 - youth) / ANALYSIS_SHARE;
    double gap = fmax(SHORT_GAP * now, fmin(rested, LONG_GAP * now));
    gap = youth == 1 ? youngInterval(heapBytes) : fmax(gap, YOUNG_INTERVAL);
    return fmax(gap, pacer->sampleCost / share);
}

/* Gaps that are all a little longer than a queue's cycle find it fuller each time, like a leak.
 * Random gaps still come in such runs; steps of the golden ratio never do, and keep their mean. */
static double nextStretch(Pacer *pacer)
{
    return 1 + STRETCH * (2 * fmod(GOLDEN_RATIO * pacer->seed++, 1) - 1);
}

/* Credit is spread over as long again as the run has lasted, so samples thin out smoothly. */
static double adaptedInterval(Pacer *pacer, double now, uint64_t heapBytes)
{
    double cost = pacer->sampleCost + ANALYSIS_WEIGHT * pacer->analysisSeconds;
    double rate = fmax(SHARE + credit(pacer, now) / fmax(now, 1), SHARE / 2);
    double wanted = fmin(fmax(MIN_INTERVAL, now / 25), MAX_INTERVAL);
    return fmin(fmax(wanted, cost / rate), longestInterval(pacer, now, heapBytes)) *
           nextStretch(pacer);
}

void pacerSampled(Pacer *pacer, double began, double now, double cost, uint64_t heapBytes)
{
    pacer->spent += cost;
    /* One sample that lost the processor says little about the next. */
    pacer->sampleCost = pacer->lastCost > 0 ? fmin(cost, 1.5 * pacer->lastCost) : cost;
    pacer->lastCost = cost;
    pacer->last = began;
    pacer->taken = now;
    double interval =
        pacer->fixedInterval < 0 ? adaptedInterval(pacer, now, heapBytes) : pacer->fixedInterval;
    /* Like GHC's, a fixed interval leaves out the collection. */
    pacer->due =
        pacer->fixedInterval < 0 ? fmax(began + interval, now + interval / 4) : now + interval;
}

void pacerForcedMajor(Pacer *pacer, double seconds, uint64_t heapBytes)
{
    pacer->spent += seconds;
    if (heapBytes > 2 << 20)
        pacer->gcSecondsPerByte = (pacer->gcSecondsPerByte + seconds / (double)heapBytes) / 2;
}

void pacerAnalysed(Pacer *pacer, double seconds)
{
    pacer->spent += ANALYSIS_WEIGHT * seconds;
    pacer->analysisSeconds = seconds;
}

/* Samples matter more than their kind, so forced collections leave them most of the grant. */
bool pacerAffordsMajor(const Pacer *pacer, double now, uint64_t heapBytes)
{
    double estimate = pacer->gcSecondsPerByte * (double)heapBytes;
    return pacer->fixedInterval > 0 || credit(pacer, now) - estimate > GRANT_SECONDS * 0.75;
}

bool pacerWelcomesMajor(const Pacer *pacer, double now)
{
    return pacer->fixedInterval < 0 && now >= (pacer->last + pacer->due) / 2;
}

bool pacerAllowsBacklog(const Pacer *pacer, double now, unsigned waiting, uint64_t heapBytes)
{
    if (waiting == 0)
        return true;
    if (waiting >= MAX_WAITING || heapBytes > MODEST_BYTES ||
        (waiting + 1) * heapBytes > MAX_WAITING_BYTES)
        return false;
    double gap = fmax(youngInterval(heapBytes), QUEUED_GAP * (now - pacer->stalled));
    return pacer->fixedInterval > 0 || now - fmax(pacer->last, pacer->taken) >= gap;
}
