#include "diag/Kin.h"

#include "diag/Points.h"

#include <math.h>

static bool wasHeldAs(const Series *series, const Series *other)
{
    return series->passingAnchor != 0 && series->passingAnchor == other->largest.anchor;
}

bool areSiblings(const Series *one, const Series *other)
{
    const Structure *a = &one->largest, *b = &other->largest;
    bool heldAlike = a->anchor == b->anchor || a->isRest || b->isRest || wasHeldAs(one, other) ||
                     wasHeldAs(other, one);
    return a->family == b->family && heldAlike && a->description.subject == b->description.subject;
}

/* Threads move from one gathering to another as they start and stop waiting. */
static bool areKin(const Series *one, const Series *other)
{
    const Structure *a = &one->largest, *b = &other->largest;
    return a->family == b->family || (a->kind == STRUCTURE_THREADS && b->kind == STRUCTURE_THREADS);
}

static uint64_t bytesAt(const Series *series, size_t point)
{
    return series->points[point].of[MEASURE_BYTES];
}

static double gainBetween(const Series *series, size_t from, size_t to)
{
    return (double)bytesAt(series, to) - (double)bytesAt(series, from);
}

uint64_t mostGivenBack(const Tracker *tracker, const Series *series, const Measures *points,
                       size_t count, Measure measure)
{
    uint64_t most = 0, later = 0;
    for (size_t i = count; i-- > 1;) {
        uint64_t was = points[i - 1].of[measure], is = points[i].of[measure];
        double lost = (double)points[i - 1].of[MEASURE_BYTES] - (double)points[i].of[MEASURE_BYTES];
        double freed = 0;
        for (size_t j = 0; j < tracker->series.count; j++)
            if (areKin(tracker->series.items[j], series))
                freed -= gainBetween(tracker->series.items[j], i - 1, i);
        /* What is not seen at all may be inside a structure of another kind. */
        if (points[i].of[MEASURE_BYTES] == 0)
            freed = fmin(freed, (double)tracker->liveBytes[i - 1] - (double)tracker->liveBytes[i]);
        if (was > is + most && later > is && lost > 0 && freed >= lost * 3 / 4)
            most = was - is;
        later = is > later ? is : later;
    }
    return most;
}

/* Whether its size, from that share of the run on, was ever off its last by that share of its most.
 */
static bool changesAfter(const Tracker *tracker, const Series *series, double start, double share)
{
    size_t last = tracker->pointCount - 1;
    for (size_t i = 0; i < last; i++)
        if (tracker->clock[i + 1] > start * tracker->clock[last] &&
            fabs(gainBetween(series, i, last)) > share * (double)series->most.of[MEASURE_BYTES])
            return true;
    return false;
}

bool keepsChanging(const Tracker *tracker, const Series *series)
{
    return changesAfter(tracker, series, 0.33, 0.1) && changesAfter(tracker, series, 0.75, 0.01);
}

/* The point from which a structure that only a stack held is gone for good; or 0. */
static size_t vanishesAt(const Tracker *tracker, const Series *series)
{
    size_t point = tracker->pointCount;
    while (point > 0 && bytesAt(series, point - 1) == 0)
        point--;
    bool passing = series->largest.description.quality == QUALITY_PASSING;
    return passing && point < tracker->pointCount ? point : 0;
}

/* By point, for a series and its siblings. */
typedef struct Handovers {
    double handed[MAX_POINTS]; /* the bytes of the pieces that went over to the others */
    double net[MAX_POINTS];    /* what they all gained together */
} Handovers;

static Handovers findHandovers(const Tracker *tracker, const Series *series)
{
    Handovers found = {0};
    double *handed = found.handed, *net = found.net;
    for (size_t i = 0; i < tracker->series.count; i++) {
        const Series *sibling = tracker->series.items[i];
        if (!areSiblings(series, sibling))
            continue;
        size_t end = vanishesAt(tracker, sibling);
        if (end > 0)
            handed[end] += (double)bytesAt(sibling, end - 1);
        for (size_t point = 1; point < tracker->pointCount; point++)
            net[point] += gainBetween(sibling, point - 1, point);
    }
    for (size_t point = 1; point < tracker->pointCount; point++)
        handed[point] = net[point] >= -handed[point] / 4 ? handed[point] : 0;
    return found;
}

bool wasPiece(const Tracker *tracker, const Series *series)
{
    return findHandovers(tracker, series).handed[vanishesAt(tracker, series)] > 0;
}

/* How much of `piece` went over, between those points, to a structure other than `series`. */
static double joinedAnother(const Tracker *tracker, const Series *piece, const Series *series,
                            size_t from, size_t to)
{
    size_t end = vanishesAt(tracker, piece);
    if (end <= from || end > to || !wasPiece(tracker, piece))
        return 0;
    return (double)bytesAt(piece, end - 1) - gainBetween(series, end - 1, end);
}

/* The last point, if it was at none. */
static size_t firstSeen(const Tracker *tracker, const Series *series)
{
    size_t first = 0;
    while (first + 1 < tracker->pointCount && bytesAt(series, first) == 0)
        first++;
    return first;
}

bool wasMoved(const Tracker *tracker, const Series *series)
{
    size_t first = firstSeen(tracker, series), peak = 0;
    for (size_t i = 0; i < tracker->pointCount; i++)
        peak = gainBetween(series, peak, i) > 0 ? i : peak;
    first = first < peak ? first : peak;
    size_t middle = (first + peak) / 2;
    double gain = gainBetween(series, middle, peak), allGained = 0;
    for (size_t i = 0; i < tracker->series.count; i++) {
        const Series *other = tracker->series.items[i];
        if (!areKin(other, series))
            continue;
        double lost = -gainBetween(other, middle, peak);
        allGained -= lost;
        if (fabs(gain - lost) < gain / 4 &&
            joinedAnother(tracker, other, series, middle, peak) < lost / 2)
            return true;
    }
    /* A dip in the middle is no gain. */
    for (size_t i = first; i < middle; i++)
        gain = fmin(gain, gainBetween(series, i, peak));
    return fabs(allGained) < gain / 4;
}

/* A refill must be seen to rise: a leak that is being consumed can leave a piece in its variable.
 */
static bool tookPlaceOf(const Tracker *tracker, const Series *next, const Series *batch)
{
    const Structure *a = &batch->largest, *b = &next->largest;
    size_t first = firstSeen(tracker, next), last = tracker->pointCount - 1;
    if (a->description.quality != QUALITY_LASTING || a->anchor != b->anchor || first < 2 ||
        (a->family != b->family && a->description.subject != b->description.subject) ||
        b->description.quality != QUALITY_LASTING || first == last ||
        gainBetween(next, first, first + 1) <= 0)
        return false;
    const double *clock = tracker->clock;
    uint64_t size =
        bytesAt(batch, gainBetween(batch, first - 2, first - 1) > 0 ? first - 1 : first - 2);
    bool consumed = false;
    for (size_t i = first; i <= last; i++)
        consumed |= bytesAt(batch, i) < size / 8;
    return consumed && size >= next->most.of[MEASURE_BYTES] / 2 &&
           size >= batch->most.of[MEASURE_BYTES] / 2 &&
           clock[last] - clock[first] <= 2 * (clock[first] - clock[firstSeen(tracker, batch)]);
}

bool isBatch(const Tracker *tracker, const Series *series)
{
    for (size_t i = 0; i < tracker->series.count; i++)
        if (tookPlaceOf(tracker, series, tracker->series.items[i]) ||
            tookPlaceOf(tracker, tracker->series.items[i], series))
            return true;
    return false;
}

void ownBytes(const Tracker *tracker, const Series *series, uint64_t bytes[MAX_POINTS])
{
    Handovers handovers = findHandovers(tracker, series);
    double inherited = 0;
    for (size_t point = 0; point < tracker->pointCount; point++) {
        double gain = point > 0 ? gainBetween(series, point - 1, point) : 0;
        double fresh = fmax(handovers.net[point], 0);
        inherited += fmin(handovers.handed[point], fmax(gain - fresh, 0));
        bytes[point] = (uint64_t)fmax((double)bytesAt(series, point) - inherited, 0);
    }
}

const Series *sumOfThreads(const Tracker *tracker, Pool *pool)
{
    Series *sum = poolAlloc(pool, 1, sizeof *sum);
    size_t parts = 0;
    for (size_t i = 0; sum && i < tracker->series.count; i++) {
        const Series *part = tracker->series.items[i];
        if (part->largest.kind != STRUCTURE_THREADS)
            continue;
        if (parts++ == 0 || part->most.of[MEASURE_BYTES] > sum->largest.measures.of[MEASURE_BYTES])
            sum->largest = part->largest;
        for (size_t point = 0; point < tracker->pointCount; point++)
            addMeasures(&sum->points[point], &part->points[point]);
        addMeasures(&sum->atExit, &part->atExit);
    }
    if (parts < 2)
        return NULL;
    for (size_t point = 0; point < tracker->pointCount; point++)
        raiseMeasures(&sum->most, &sum->points[point]);
    raiseMeasures(&sum->most, &sum->atExit);
    sum->largest.measures = sum->most;
    sum->largest.description.steps[0].repeats = sum->most.of[MEASURE_MEMBERS];
    return sum;
}
