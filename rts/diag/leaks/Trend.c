/* Note [Floors]
 * A leak raises the least that a structure ever holds. Buffers, batches and bursts only add to that
 * for a while. So a window is cut into quarters, and only the least value of each counts: its
 * floor. The series grows if each floor lies a fair step above the one before, the last point lies
 * a fair step above the last floor, and the whole gain dwarfs any fall. The first of these rules
 * out a single jump, the second a cache that has just filled, and the third a chance run of a
 * sawtooth. */
#include "diag/leaks/Trend.h"

#include <math.h>

enum {
    QUARTERS = 4,
    FEWEST_POINTS = 3, /* of any rise */
    ENOUGH_POINTS = 5, /* of one that is not brief */
};

static const double WARM_UP = 0.25;     /* of the run: it is in no window */
static const double BRIEF = 0.125;      /* of the run; or else less than */
static const double LONG_ENOUGH = 3600; /* seconds */
static const double FAIR_STEP = 0.4;    /* of the window's mean pace */
static const double FLAT = 0.05;        /* of that pace, once a rise is over */
static const double GAIN_PER_FALL = 3;
static const double SHORTEST_PAUSE = 1.0 / 32; /* of the run, that shows the end of a rise */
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

/* Where a run has few samples, it reaches back into the warm-up for more. */
static Window longestWindow(const Series *series, size_t fewest)
{
    Window window = {0, series->count - 1};
    double start = series->times[0] + WARM_UP * (series->times[window.last] - series->times[0]);
    while (series->times[window.first] < start && window.last - window.first >= fewest)
        window.first++;
    return window;
}

/* Falls count from the start of the longest window, so that one day's rise is weighed against the
 * night before. */
static bool dwarfsFalls(const Series *series, Window window, double gain)
{
    size_t group = (window.last - window.first) / QUARTERS / 2;
    return gain >= GAIN_PER_FALL * largestFallOfFloors(series, longestWindow(series, ENOUGH_POINTS),
                                                       group > 0 ? group : 1);
}

/* A shorter window must also beat the pace before it, or a cache that fills ever more slowly would
 * pass in the end. */
static bool grows(const Series *series, Window window, Window whole)
{
    Steps steps = stepsOf(series, window);
    if (steps.pace <= 0)
        return false;
    /* A loaded machine bends the clock, so one quarter may be slow, though not the last. If it was
     * brief, the series rises in bursts, and a pause that is no longer does not show a stop. */
    bool mayBeSlow = steps.floors == QUARTERS;
    double pause = 0, brief = BRIEF * (steps.times[steps.floors] - steps.times[0]);
    for (size_t i = 0; i < steps.floors; i++) {
        double gain = steps.values[i + 1] - steps.values[i];
        double seconds = steps.times[i + 1] - steps.times[i];
        if (gain >= FAIR_STEP * steps.pace * seconds || (gain > 0 && seconds <= pause))
            continue;
        if (!mayBeSlow || gain <= 0 || i + 1 == steps.floors)
            return false;
        mayBeSlow = false;
        pause = seconds < brief ? seconds : 0;
    }
    return dwarfsFalls(series, window, steps.values[steps.floors - 1] - steps.values[0]) &&
           (window.first <= whole.first ||
            steps.values[0] - stepsOf(series, whole).values[0] <=
                steps.pace * (series->times[window.first] - series->times[whole.first]));
}

Rise findRise(const Series *series)
{
    if (series->count < FEWEST_POINTS)
        return (Rise){0};
    Window whole = longestWindow(series, FEWEST_POINTS);
    double end = series->times[whole.last];
    double brief = fmin(BRIEF * (end - series->times[0]), LONG_ENOUGH);
    for (Window window = longestWindow(series, ENOUGH_POINTS);
         window.last - window.first + 1 >= FEWEST_POINTS;
         window.first += 1 + (window.last - window.first) / QUARTERS / 2)
        if (grows(series, window, whole) &&
            end - series->times[levelSince(series, window)] <= BRIEF * (end - series->times[0]))
            return (Rise){window, floorGain(series, window), window.first <= whole.first,
                          window.last - window.first + 1 < ENOUGH_POINTS ||
                              end - series->times[window.first] < brief};
    return (Rise){0};
}

double lastJump(const Series *series)
{
    if (series->count < 2)
        return 0;
    Window step = {series->count - 2, series->count - 1};
    double gain = series->values[step.last] - series->values[step.first];
    return dwarfsFalls(series, step, gain) ? gain : 0;
}

/* The earliest point of a window since which a series has been slower than a pace, up to `last`. */
static size_t stillSince(const Series *series, size_t first, size_t last, double pace)
{
    while (first < last && series->values[last] - series->values[first] >=
                               pace * (series->times[last] - series->times[first]))
        first++;
    return first;
}

size_t levelSince(const Series *series, Window window)
{
    const double *times = series->times;
    double pace = stepsOf(series, window).pace;
    double usual = SHORTEST_PAUSE * (times[window.last] - times[0]);
    size_t since = stillSince(series, window.first, window.last, FLAT * pace);
    if (largestFall(series, (Window){since, window.last}) >
        FLAT * pace * (times[window.last] - times[since]))
        return window.last; /* that is noise */
    /* The step up to the level is a part of it, and no earlier pause. */
    for (size_t t = window.first; t < since; t++)
        usual = fmax(usual,
                     2 * (times[t] - times[stillSince(series, window.first, t, FAIR_STEP * pace)]));
    return times[window.last] - times[since] > usual ? since : window.last;
}

static bool isLastStepSlow(const Series *series, Window window)
{
    size_t last = window.last;
    return series->values[last] - series->values[last - 1] <
           FAIR_STEP * stepsOf(series, window).pace *
               (series->times[last] - series->times[last - 1]);
}

bool mayHaveLevelled(const Series *series, Window window)
{
    const double *times = series->times;
    size_t last = window.last;
    return series->values[last] >= series->values[last - 1] && isLastStepSlow(series, window) &&
           times[last] - times[last - 1] >= BRIEF / 2 * (times[last] - times[0]);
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

Trend trendOf(const Series *series)
{
    if (series->count < FEWEST_POINTS)
        return TREND_UNKNOWN;
    Window window = longestWindow(series, FEWEST_POINTS);
    double most = 0;
    for (size_t i = window.first; i <= window.last; i++)
        most = fmax(most, series->values[i]);
    Rise rise = findRise(series);
    if (rise.gain > 0 && !rise.isBrief)
        return TREND_GROWING;
    if (largestFall(series, (Window){0, window.last}) > STEADY * most)
        return TREND_FLUSHED;
    if (most > 0 && least(series, window.first, series->count) >= (1 - STEADY) * most)
        return TREND_STEADY;
    /* It rose. That is over only if the last step is slower than a fair one. */
    return isLastStepSlow(series, window) ? TREND_LEVELLED : TREND_UNKNOWN;
}
