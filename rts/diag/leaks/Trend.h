/* The one test for growth. It is arithmetic on a series, and docs/analyses.md explains it. */
#pragma once

#include "diag/leaks/History.h"

/* Values at ascending times. */
typedef struct Series {
    double times[MAX_TABLES], values[MAX_TABLES];
    size_t count;
} Series;

/* The points from `first` to `last` of a series. */
typedef struct Window {
    size_t first, last;
} Window;

typedef struct Rise {
    Window window;
    double gain;  /* over the window; 0 if the series does not grow */
    bool isWhole; /* the window is the longest one: all but the start of the run */
    bool isBrief; /* it has few points, or is a small part of the run */
} Rise;

/* The longest window that ends at the last point, and grows. */
Rise findRise(const Series *series);
/* What the last step gains, if that may be the start of a rise; else 0. */
double lastJump(const Series *series);
/* The point at which a window that grows has stopped doing so, for much longer than it ever paused
 * before. Its last point if it has not. */
size_t levelSince(const Series *series, Window window);
/* Whether its last step is long and slow. Only a later sample could tell a level from a pause. */
bool mayHaveLevelled(const Series *series, Window window);

/* What the floors of a window gain from its start to its end; negative if they fall. */
double floorGain(const Series *series, Window window);
/* The greatest fall from one point of a window to a later one. */
double largestFall(const Series *series, Window window);
/* The Theil-Sen slope: the median of the slopes between the points of a window. */
double medianSlope(const Series *series, Window window);

/* In a word, for a series that is no leak. */
Trend trendOf(const Series *series);
