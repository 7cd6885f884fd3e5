#include "diag/Pacer.h"

#include <math.h>

/* See Note [The budget]. */
static const double GRANT_SECONDS = 0.2, YOUNG_SHARE = 0.25, YOUNG_SECONDS = 3,
                    LASTING_SHARE = 0.01;
static const double IDLE_BONUS = 3, PROFILE_FACTOR = 4;
static const double FIRST_SAMPLE = 0.015, SHORTEST_GAP = 0.045, LONGEST_GAP = 30;
/* Gaps as parts of the run so far: if nothing rises, if something does, and the longest that still
 * lets growth be judged. For that last one, the budget may be overdrawn by OVERDRAFT times, or
 * half that if nothing rises. */
static const double LEVEL_GAP = 1.0 / 16, RISING_GAP = 1.0 / 40, JUDGED_GAP = 0.4, OVERDRAFT = 4;
/* A run of a known length gets at least this many gaps, and twice as many if something rises. */
static const double FEWEST_GAPS = 4;
/* A queue of samples that lie close together would keep the later ones from being taken. So the
 * gap grows with each that waits, up to JUDGED_GAP. */
static const double QUEUED_GAP = 0.15;
enum { MAX_WAITING = 8, MAX_WAITING_BYTES = 400 << 20, SMALL_HEAP = 4 << 20 };
static const double STRETCH = 0.4, GOLDEN_RATIO = 1.6180339887;

Pacer pacerStart(double fixedInterval)
{
    return (Pacer){.fixedInterval = fixedInterval,
                   .due = fixedInterval < 0 ? FIRST_SAMPLE : fixedInterval,
                   .gcSecondsPerByte = 1.5e-9};
}

static double youngShare(const Pacer *pacer)
{
    return YOUNG_SHARE * (pacer->profiles ? PROFILE_FACTOR : 1) *
           (1 + IDLE_BONUS * pacer->idle / (1 + pacer->taken / YOUNG_SECONDS / 2));
}

static double shareAt(const Pacer *pacer, double now)
{
    return youngShare(pacer) / (1 + fmax(now - pacer->stalled, 0) / YOUNG_SECONDS) + LASTING_SHARE;
}

/* The grant and the shares so far, less what has been spent. */
static double creditAt(const Pacer *pacer, double now)
{
    return GRANT_SECONDS + youngShare(pacer) * YOUNG_SECONDS * log1p(now / YOUNG_SECONDS) +
           LASTING_SHARE * now - pacer->spent;
}

/* Credit is spread over as long again as the run has lasted, so samples thin out smoothly. */
static double openEndedGap(const Pacer *pacer, double cost)
{
    double now = pacer->taken, share = shareAt(pacer, now);
    double rate = fmax(share + creditAt(pacer, now) / fmax(now, 1), share / 2);
    double wanted = fmin(now * (pacer->isRising ? RISING_GAP : LEVEL_GAP), LONGEST_GAP);
    /* Growth is judged on a clock that leaves out major GCs. Those end when the heap stops growing.
     */
    double judgedRun = pacer->isRising ? now : now - pacer->inMajors;
    double longest =
        fmax(JUDGED_GAP * judgedRun, cost / share / (pacer->isRising ? OVERDRAFT : OVERDRAFT / 2));
    return fmax(wanted, fmin(cost / rate, longest));
}

static double plannedGap(const Pacer *pacer, double cost)
{
    double credit = creditAt(pacer, pacer->end), left = pacer->end - pacer->taken;
    double longest = pacer->end / FEWEST_GAPS / (1 + pacer->isRising);
    return fmax(fmin(pacer->end * RISING_GAP, LONGEST_GAP),
                credit > 0 ? fmin(cost * left / credit, longest) : longest);
}

static void plan(Pacer *pacer)
{
    /* Like GHC's, a fixed interval leaves out the collection. */
    if (pacer->fixedInterval >= 0) {
        pacer->due = pacer->taken + pacer->fixedInterval;
        return;
    }
    double cost =
        pacer->sampleCost + pacer->analysisPerByte * (double)(pacer->heapBytes + SMALL_HEAP);
    double gap = pacer->end > 0 ? plannedGap(pacer, cost) : openEndedGap(pacer, cost);
    gap = fmax(gap, SHORTEST_GAP) * (gap * FEWEST_GAPS == pacer->end ? 1 : pacer->stretch);
    pacer->due = fmax(pacer->last + gap, pacer->taken + gap / 4);
    /* The last sample comes just before the end. */
    double last = pacer->end * (1 - RISING_GAP);
    if (pacer->last < last - gap / 4 && pacer->due > last - gap / 2)
        pacer->due = fmax(last, pacer->taken);
}

void pacerSampled(Pacer *pacer, double began, double now, double cost, uint64_t heapBytes)
{
    pacer->spent += cost;
    pacer->sampleCost = cost;
    pacer->heapBytes = heapBytes;
    pacer->last = began;
    pacer->taken = now;
    /* Gaps that are all a little longer than a queue's cycle find it fuller each time, like a leak.
     * Random gaps still come in such runs; steps of the golden ratio never do, and keep their mean.
     */
    pacer->stretch = 1 + STRETCH * (2 * fmod(GOLDEN_RATIO * ++pacer->samples, 1) - 1);
    plan(pacer);
}

/* One analysis may also read names or work out dominators, which says little about the next. */
void pacerAnalysed(Pacer *pacer, double seconds)
{
    double perByte = seconds / (double)(pacer->heapBytes + SMALL_HEAP);
    pacer->spent += seconds;
    pacer->analysisPerByte =
        fmin(perByte, pacer->lastAnalysisPerByte > 0 ? pacer->lastAnalysisPerByte : 3e-9);
    pacer->lastAnalysisPerByte = perByte;
    plan(pacer);
}

void pacerForcedMajor(Pacer *pacer, double seconds, uint64_t heapBytes)
{
    pacer->spent += seconds;
    if (heapBytes > SMALL_HEAP / 2)
        pacer->gcSecondsPerByte = (pacer->gcSecondsPerByte + seconds / (double)heapBytes) / 2;
}

/* Samples matter more than their kind, so forced collections leave them the grant. */
bool pacerAffordsMajor(const Pacer *pacer, double now, uint64_t heapBytes)
{
    double estimate = pacer->gcSecondsPerByte * (double)heapBytes;
    return pacer->fixedInterval > 0 || creditAt(pacer, now) - estimate > GRANT_SECONDS;
}

bool pacerWelcomesMajor(const Pacer *pacer, double now)
{
    return pacer->fixedInterval < 0 && now >= pacer->last + 0.75 * (pacer->due - pacer->last);
}

bool pacerAllowsBacklog(const Pacer *pacer, double now, unsigned waiting, uint64_t heapBytes)
{
    if (waiting == 0)
        return true;
    if (waiting >= MAX_WAITING || (waiting + 1) * heapBytes > MAX_WAITING_BYTES)
        return false;
    double gap = fmax(SHORTEST_GAP,
                      fmin(QUEUED_GAP * waiting, JUDGED_GAP) * (pacer->taken - pacer->stalled));
    return pacer->fixedInterval > 0 || now - pacer->taken >= gap;
}
