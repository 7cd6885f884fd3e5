/* Judges a series of sizes: does it keep growing, level off, or rise and fall? */
#pragma once

#include "diag/Results.h"

enum { MAX_POINTS = 128 };

/* What grows keeps this much of its pace in the last quarter of the run. */
#define FAIR_PACE 0.35

typedef struct Verdict {
    Trend trend;
    uint64_t gain;    /* what it gained and kept, whatever the trend */
    double perSecond; /* over the later half; 0 unless it is growing */
} Verdict;

/* At most MAX_POINTS values, at ascending times. With fewer than `fewest` the trend is unknown. */
Verdict judgeTrend(const double *seconds, const uint64_t *values, size_t count, size_t fewest);
