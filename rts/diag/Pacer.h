/* When to sample, and whether a forced major GC can be afforded. Arithmetic only: times are seconds
 * since the start, and a cost is the time by which we delayed the program.
 *
 * The budget is 0.15 s plus 4% of the time elapsed. It gives way, up to 8% and more in the first
 * seconds, where it would leave too few samples to judge growth. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct Pacer {
    double fixedInterval; /* -i; negative: adapt */
    double due;           /* of the next sample */
    double last;          /* when the last one fell due */
    double spent;
    double stalled; /* the caller may set it, to the wait for a processor: it prolongs youth */
    double sampleCost, analysisSeconds; /* expected of the next sample */
    double lastCost;
    double gcSecondsPerByte;
    unsigned seed;
    double taken; /* when the last one was done: a long collection may lie between */
} Pacer;

Pacer pacerStart(double fixedInterval);

/* A sample that was begun at `began` is done at `now`, at this cost apart from its GC. */
void pacerSampled(Pacer *pacer, double began, double now, double cost, uint64_t heapBytes);
void pacerForcedMajor(Pacer *pacer, double seconds, uint64_t heapBytes);
void pacerAnalysed(Pacer *pacer, double seconds);

bool pacerAffordsMajor(const Pacer *pacer, double now, uint64_t heapBytes);
/* Whether a major GC of the program's own is near enough to the next sample to serve as that. */
bool pacerWelcomesMajor(const Pacer *pacer, double now);
/* Whether a sample that is due should join `waiting` others that have yet to be analysed. */
bool pacerAllowsBacklog(const Pacer *pacer, double now, unsigned waiting, uint64_t heapBytes);
