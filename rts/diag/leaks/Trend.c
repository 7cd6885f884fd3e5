/* Note [Floors]
 * A leak raises the least that a structure ever holds. Buffers, batches and bursts only add to that
 * for a while. So a window is cut into quarters, and only the least value of each counts: its
 * floor. The series grows if each floor lies a fair step above the one before, the last point lies
 * a fair step above the last floor, and the whole gain dwarfs any fall. The first of these rules
 * out a single jump, the second a cache that has just filled, and the third a chance run of a
 * sawtooth. */
#include "diag/leaks/Trend.h"

#include <math.h>

enum { QUARTERS = 4 };

static const double WARM_UP = 0.25;          /* of the run: it is in no window */
static const double SHORTEST_WINDOW = 0.125; /* of the run, or else */
static const double LONG_ENOUGH = 3600;      /* seconds */
static const double FAIR_STEP = 0.4;         /* of the window's mean pace */
static const double GAIN_PER_FALL = 3;
static const double STEADY = 0.2; /* a series that stays within this part of its size */

static double least(const Series *series, size_t first, size_t end)
{
    double floor = series->values[first];
    while (++first < end)
        floor = fmin(floor, series->values[first]);
    return floor;
}

/* The floors of a window at the start of each quarter, and then its top at its end. */
typedef struct Steps {
    double times[QUARTERS + 1], values[QUARTERS + 1];
    size_t floors;
    double pace;
} Steps;

static Steps stepsOf(const Series *series, Window window)
{
    size_t gaps = window.last - window.first;
    Steps steps = {.floors = gaps < QUARTERS ? gaps : QUARTERS};
    if (steps.floors < 2)
        return (Steps){0};
    size_t start = window.first;
    for (size_t i = 0; i < steps.floors; i++) {
        size_t end = window.first + gaps * (i + 1) / steps.floors;
        steps.times[i] = series->times[start];
        steps.values[i] = least(series, start, end);
        start = end;
    }
    steps.times[steps.floors] = series->times[window.last];
    for (size_t i = window.last - gaps / QUARTERS / 2; i <= window.last; i++)
        steps.values[steps.floors] = fmax(steps.values[steps.floors], series->values[i]);
    double seconds = steps.times[steps.floors - 1] - steps.times[0];
    steps.pace = seconds > 0 ? (steps.values[steps.floors - 1] - steps.values[0]) / seconds : 0;
    return steps;
}

double floorGain(const Series *series, Window window)
{
    return stepsOf(series, window).pace *
           (series->times[window.last] - series->times[window.first]);
}

/* Between the floors of groups of so many points. */
static double largestFallOfFloors(const Series *series, Window window, size_t group)
{
    double highest = 0, fall = 0;
    for (size_t at = window.first; at + group <= window.last + 1; at++) {
        double floor = least(series, at, at + group);
        highest = fmax(highest, floor);
        fall = fmax(fall, highest - floor);
    }
    return fall;
}

double largestFall(const Series *series, Window window)
{
    return largestFallOfFloors(series, window, 1);
}

/* A shorter window must also beat the pace before it, or a cache that fills ever more slowly would
 * pass in the end. Falls count from the start of the longest, so that one day's rise is weighed
 * against the night before. */
static bool grows(const Series *series, Window window, Window longest)
{
    Steps steps = stepsOf(series, window);
    if (steps.pace <= 0)
        return false;
    for (size_t i = 0; i < steps.floors; i++)
        if (steps.values[i + 1] - steps.values[i] <
            FAIR_STEP * steps.pace * (steps.times[i + 1] - steps.times[i]))
            return false;
    size_t group = (window.last - window.first) / QUARTERS / 2;
    double before = steps.values[0] - stepsOf(series, longest).values[0];
    return steps.values[steps.floors - 1] - steps.values[0] >=
               GAIN_PER_FALL * largestFallOfFloors(series, longest, group > 0 ? group : 1) &&
           before <= steps.pace * (series->times[window.first] - series->times[longest.first]);
}

static Window longestWindow(const Series *series, size_t fewest)
{
    Window window = {0, series->count - 1};
    double start = series->times[0] + WARM_UP * (series->times[window.last] - series->times[0]);
    while (series->times[window.first] < start && window.last - window.first >= fewest)
        window.first++;
    return window;
}

Rise findRise(const Series *series, size_t fewest)
{
    if (series->count < fewest)
        return (Rise){0};
    Window longest = longestWindow(series, fewest);
    double end = series->times[longest.last];
    double shortest = fmin(SHORTEST_WINDOW * (end - series->times[0]), LONG_ENOUGH);
    for (Window window = longest;
         window.last - window.first + 1 >= fewest && end - series->times[window.first] >= shortest;
         window.first += 1 + (window.last - window.first) / QUARTERS / 2)
        if (grows(series, window, longest))
            return (Rise){window, floorGain(series, window), window.first == longest.first};
    return (Rise){0};
}

static int ascending(const void *left, const void *right)
{
    return COMPARE(*(const float *)left, *(const float *)right);
}

double medianSlope(const Series *series, Window window)
{
    float slopes[MAX_TABLES * MAX_TABLES / 2];
    size_t count = 0;
    for (size_t i = window.first; i < window.last; i++)
        for (size_t j = i + 1; j <= window.last; j++)
            if (series->times[j] > series->times[i])
                slopes[count++] = (float)((series->values[j] - series->values[i]) /
                                          (series->times[j] - series->times[i]));
    sortArray(slopes, count, sizeof *slopes, ascending);
    return count > 0 ? slopes[count / 2] : 0;
}

Trend trendOf(const Series *series, size_t fewest)
{
    if (series->count < fewest)
        return TREND_UNKNOWN;
    Window window = longestWindow(series, fewest);
    double most = 0, last = series->values[window.last];
    for (size_t i = window.first; i <= window.last; i++)
        most = fmax(most, series->values[i]);
    if (findRise(series, fewest).gain > 0)
        return TREND_GROWING;
    if (largestFall(series, (Window){0, window.last}) > STEADY * most)
        return TREND_FLUSHED;
    if (most > 0 && least(series, window.first, series->count) >= (1 - STEADY) * most)
        return TREND_STEADY;
    /* It rose. That is over only if the last step is slower than a fair one. */
    Steps steps = stepsOf(series, window);
    double lastGap = series->times[window.last] - series->times[window.last - 1];
    return last - series->values[window.last - 1] < FAIR_STEP * steps.pace * lastGap
               ? TREND_LEVELLED
               : TREND_UNKNOWN;
}
