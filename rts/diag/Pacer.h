/* When to sample. Arithmetic only: times are seconds since the start, and a cost is processor time,
 * ours and the program's together.
 *
 * Note [The budget]
 * A short run must be judged within its few seconds, and a service must not notice us in a week. So
 * the share of one core that sampling may take starts at a quarter, is halved after three seconds,
 * and falls towards a hundredth. While the run is young, time in which the program is idle may be
 * used too. Within that budget, samples come more often while some structure is rising. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Pacer {
    double fixedInterval; /* -i; negative: adapt */
    double due;           /* of the next sample */
    double last, taken;   /* when the last one fell due, and when it was done */
    /* The caller may set these. */
    double end;      /* when the run will end, if that is known; else 0 */
    double stalled;  /* the time so far in which the program waited for a processor */
    double inMajors; /* and that which it spent in major GCs */
    double idle;     /* the share of its time in which it had nothing to do */
    bool profiles;   /* a heap profile is wanted, which is worth more at the start */
    bool isRising;   /* some structure was at a new high in the last sample */

    double spent, sampleCost, stretch;
    double analysisPerByte, lastAnalysisPerByte, gcSecondsPerByte;
    uint64_t heapBytes;
    unsigned samples;
} Pacer;

Pacer pacerStart(double fixedInterval);

/* A sample that was begun at `began` is done at `now`, at this cost apart from any GC and from an
 * analysis that is still to come. */
void pacerSampled(Pacer *pacer, double began, double now, double cost, uint64_t heapBytes);
void pacerAnalysed(Pacer *pacer, double seconds);
void pacerForcedMajor(Pacer *pacer, double seconds, uint64_t heapBytes);

bool pacerAffordsMajor(const Pacer *pacer, double now, uint64_t heapBytes);
/* Whether a major GC of the program's own is near enough to the next sample to serve as that. */
bool pacerWelcomesMajor(const Pacer *pacer, double now);
/* Whether a sample that is due should join `waiting` others that have yet to be analysed. */
bool pacerAllowsBacklog(const Pacer *pacer, double now, unsigned waiting, uint64_t heapBytes);
