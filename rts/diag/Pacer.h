/* When to sample. Arithmetic only: times are seconds since the start, a cost is processor time, and
 * a heap's bytes are the runtime's own count, garbage included.
 *
 * Note [When a sample is due]
 * The heap's counters can be read with no stop, and they tell when it has news:
 *
 *   - a major GC has left more than any before, which may be the peak. A leak does that at each
 *     one, so once its samples have overdrawn the budget by far, it must be a good part more;
 *   - a major GC has left a good part more than the one before, or the heap has gained a good part
 *     of what was live. That may be a spike. Such samples use what the budget has saved up, and the
 *     step doubles while they find nothing. When a heap falls to half, a new phase begins, and the
 *     savings are renewed.
 *
 * A trend needs samples between those. They come at parts of the run so far: seldom while the
 * counters are level, more often while they move, and most often while some structure rises.
 *
 * A short run must be judged within its few seconds, and a service must not notice us in a week. So
 * the budget is a share of one core that starts high, is halved after three seconds, and falls to
 * a few thousandths. It falls more slowly while some structure rises. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Pacer {
    /* The caller may set these. */
    double fixedInterval; /* -i; negative: adapt */
    double end;           /* when the run will end, if that is known; else 0 */
    bool profiles;        /* a heap profile is wanted, which is worth more at the start */
    bool savesPeak;       /* so no peak may be passed over */

    double last, taken; /* when the last sample fell due, and when it was taken */
    unsigned samples;
    double pauseCost;
    double costsPerByte[2]; /* of the last two analyses */
    double majorTimes[2];   /* when the last two were seen */
    double credit, lastLook, lastFall;
    bool hasNews, hasRecord, wasNews, isRising;
    unsigned idleNews;                   /* samples in a row for news that found none */
    uint64_t majors, lastLeft, mostLeft; /* by major GCs */
    uint64_t baseBytes; /* the least that the heap has held since the last sample */
    uint64_t heapBytes;
    uint64_t sampledBytes, liveBytes; /* of the last sample, and of the last analysis */
    uint64_t recentBytes;             /* the most that was live, fading with each sample */
} Pacer;

Pacer pacerStart(double fixedInterval);

/* Gives it the counters, as read between collections. */
void pacerLook(Pacer *pacer, double now, uint64_t heapBytes, uint64_t majors);
/* When the next sample is due, unless the counters change. `isBehind`: earlier ones still wait for
 * their analysis. */
double pacerDue(const Pacer *pacer, bool isBehind);

/* What the next analysis should cost. */
double pacerAnalysisCost(const Pacer *pacer);
/* Whether there have been two major GCs in the last few seconds. */
bool pacerSeesFrequentMajors(const Pacer *pacer, double now);

/* A sample that fell due at `began` has been taken at `now`, at this cost. */
void pacerSampled(Pacer *pacer, double began, double now, double cost);
/* Its analysis is done, and says whether some structure is at a new high. */
void pacerAnalysed(Pacer *pacer, double cost, uint64_t liveBytes, bool isRising);
