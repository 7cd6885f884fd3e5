#include "diag/Tracker.h"

#include "diag/Points.h"

#include <math.h>
#include <string.h>

enum { MAX_SERIES = 384 };

/* Costs of a match, beside the logarithm of the ratio of the sizes. */
#define OTHER_ANCHOR_COST 2.0
#define ABSENCE_COST 2.5
#define OTHER_FAMILY_COST 1.5
#define OTHER_PATH_COST 0.3
#define OTHER_ROUTE_COST 0.2

typedef struct Match {
    double cost;
    uint32_t structure, series;
} Match;

static bool sameHolders(const Description *a, const Description *b)
{
    bool same = a->holderSteps == b->holderSteps;
    for (unsigned i = 0; same && i < a->holderSteps; i++)
        same = a->steps[i].name == b->steps[i].name;
    return same;
}

/* What comes first in a lazy structure, a thunk or a constructor, can change its family. It is
 * still the same if it has taken the place of one that was about as large. */
static bool mayContinue(const Tracker *tracker, const Series *series, const Structure *structure)
{
    const Structure *before = &series->largest;
    if (before->isRest != structure->isRest || before->kind != structure->kind)
        return false;
    uint64_t was = series->latest.of[MEASURE_BYTES], is = structure->measures.of[MEASURE_BYTES];
    return before->family == structure->family ||
           (structure->kind == STRUCTURE_DATA && series->lastSeen + 1 == tracker->samples &&
            structure->description.quality == QUALITY_LASTING &&
            before->anchor == structure->anchor &&
            sameHolders(&before->description, &structure->description) && is >= was - was / 8 &&
            is <= was + was / 2);
}

/* A stack holds a tree that it is building in pieces, which vanish as they are joined. Their past
 * would pass for a flush in a smaller structure that appears then. A real flush shrinks the heap.
 */
static bool wasOnlyAPiece(const Tracker *tracker, const Series *series, const Structure *structure)
{
    uint64_t most = series->most.of[MEASURE_BYTES], is = structure->measures.of[MEASURE_BYTES];
    if (series->wasStored || structure->kind != STRUCTURE_DATA ||
        structure->description.quality == QUALITY_PASSING || is >= most - most / 8)
        return false;
    double freed = 0;
    for (size_t i = 1; i < tracker->pointCount; i++) {
        double lost = (double)series->points[i - 1].of[MEASURE_BYTES] -
                      (double)series->points[i].of[MEASURE_BYTES];
        double shrunk = (double)tracker->liveBytes[i - 1] - (double)tracker->liveBytes[i];
        freed += fmax(fmin(lost, shrunk), 0);
    }
    return freed < (double)(most - is) / 4;
}

static double matchCost(const Tracker *tracker, const Series *series, const Structure *structure)
{
    double before = (double)series->latest.of[MEASURE_BYTES] + 1;
    double cost = fabs(log(((double)structure->measures.of[MEASURE_BYTES] + 1) / before));
    if (series->largest.anchor != structure->anchor)
        cost += OTHER_ANCHOR_COST;
    if (series->largest.family != structure->family)
        cost += OTHER_FAMILY_COST;
    if (series->lastSeen + 1 != tracker->samples)
        cost += ABSENCE_COST;
    if (!sameHolders(&series->largest.description, &structure->description))
        cost += OTHER_PATH_COST;
    if (series->route != structure->route)
        cost += OTHER_ROUTE_COST;
    return cost;
}

static int byCost(const void *left, const void *right)
{
    const Match *a = left, *b = right;
    if (a->cost != b->cost)
        return COMPARE(a->cost, b->cost);
    return a->structure != b->structure ? COMPARE(a->structure, b->structure)
                                        : COMPARE(a->series, b->series);
}

static void takeInside(Description *description, const Description *other)
{
    description->stepCount = description->holderSteps;
    for (unsigned i = other->holderSteps;
         i < other->stepCount && description->stepCount < MAX_PATH_STEPS; i++)
        description->steps[description->stepCount++] = other->steps[i];
}

/* How many times as large a structure must have become to be described anew. A lasting holder says
 * more than a passing one, or than a thread that was left waiting. And the frame that built a stack
 * says more than one that fills it for a moment, as its result is forced. */
static double growthToRedescribe(const Description *before, const Structure *structure)
{
    const Description *now = &structure->description;
    if (now->isDoomed && !before->isDoomed)
        return INFINITY;
    if (structure->kind == STRUCTURE_STACK &&
        (now->subject != before->subject || now->place.location != before->place.location))
        return 4;
    return now->quality > before->quality ? 0.67 : now->quality == before->quality ? 1 : 3;
}

/* The steps inside the structure are always those of its largest sample, as the figures are. */
static void redescribe(Series *series, const Structure *structure, bool hasMostMembers)
{
    Description *kept = &series->largest.description, before = *kept;
    uint64_t bytes = structure->measures.of[MEASURE_BYTES];
    double needed = growthToRedescribe(&before, structure);
    bool counted =
        structure->kind == STRUCTURE_THREADS || structure->kind == STRUCTURE_STABLE_POINTERS;
    if (counted ? hasMostMembers : (double)bytes >= needed * (double)series->describedBytes) {
        *kept = structure->description;
        series->largest.anchor = structure->anchor;
        series->describedBytes = bytes;
    }
    if (structure->kind == STRUCTURE_DATA || structure->kind == STRUCTURE_STACK ||
        structure->kind == STRUCTURE_THREADS)
        takeInside(kept,
                   bytes >= series->most.of[MEASURE_BYTES] ? &structure->description : &before);
}

static void extend(Tracker *tracker, Series *series, const Structure *structure, Moment moment)
{
    const Measures *measures = &structure->measures;
    redescribe(series, structure,
               measures->of[MEASURE_MEMBERS] >= series->most.of[MEASURE_MEMBERS]);
    if (measures->of[MEASURE_BYTES] >= series->largest.measures.of[MEASURE_BYTES])
        series->largest.measures = *measures;
    raiseMeasures(&series->most, measures);
    /* A thread that is at work on it shares it for a moment only: the least share is the true one.
     */
    double *shared = &series->largest.sharedFraction;
    if (structure->sharedFraction >= 0 && (*shared < 0 || structure->sharedFraction < *shared))
        *shared = structure->sharedFraction;
    if (measures->of[MEASURE_BYTES] == series->most.of[MEASURE_BYTES])
        series->heldBytes = 0;
    else if (moment == MOMENT_RUNNING && structure->description.quality == QUALITY_LASTING &&
             structure->anchor == series->largest.anchor)
        series->heldBytes = measures->of[MEASURE_BYTES];
    if (structure->description.quality == QUALITY_PASSING)
        series->passingAnchor = structure->anchor;
    else
        series->wasStored = true;
    series->latest = *measures;
    series->route = structure->route;
    if (structure->contents != series->contents)
        series->writtenAfter = series->seenAt;
    series->seenAt = tracker->endClock;
    series->contents = structure->contents;
    series->lastSeen = tracker->samples;
    if (moment == MOMENT_RUNNING)
        series->points[tracker->pointCount - 1] = *measures;
    else if (moment == MOMENT_EXITING)
        series->atExit = *measures;
}

/* When there are too many, the smallest series that is absent now makes room. */
static Series *newSeries(Tracker *tracker, const Structure *structure, bool *failed)
{
    Series *series = NULL;
    if (tracker->series.count < MAX_SERIES) {
        series = malloc(sizeof *series);
        if (!series || !VECTOR_PUSH(tracker->series, series)) {
            free(series);
            *failed = true;
            return NULL;
        }
    } else {
        for (size_t i = 0; i < MAX_SERIES; i++) {
            Series *other = tracker->series.items[i];
            if (other->lastSeen != tracker->samples &&
                (!series || other->most.of[MEASURE_BYTES] < series->most.of[MEASURE_BYTES]))
                series = other;
        }
    }
    if (series) {
        memset(series, 0, sizeof *series);
        series->largest = *structure;
    }
    return series;
}

static void dropPoint(Tracker *tracker)
{
    size_t at = leastMissedPoint(tracker->seconds);
    removePoint(tracker->seconds, sizeof *tracker->seconds, at);
    removePoint(tracker->clock, sizeof *tracker->clock, at);
    removePoint(tracker->liveBytes, sizeof *tracker->liveBytes, at);
    for (size_t i = 0; i < tracker->series.count; i++)
        removePoint(tracker->series.items[i]->points, sizeof(Measures), at);
    tracker->pointCount--;
}

static bool continueSeries(Tracker *tracker, const Structures *structures, Moment moment,
                           bool *placed)
{
    VECTOR(Match) matches = {0};
    bool failed = false;
    for (size_t i = 0; i < structures->all.count; i++) {
        const Structure *structure = &structures->all.items[i];
        for (size_t j = 0; j < tracker->series.count; j++) {
            const Series *series = tracker->series.items[j];
            if (mayContinue(tracker, series, structure) &&
                !(moment == MOMENT_RUNNING && wasOnlyAPiece(tracker, series, structure)))
                failed |=
                    !VECTOR_PUSH(matches, (Match){matchCost(tracker, series, structure), i, j});
        }
    }
    sortArray(matches.items, matches.count, sizeof(Match), byCost);
    for (size_t i = 0; i < matches.count; i++) {
        Match match = matches.items[i];
        Series *series = tracker->series.items[match.series];
        if (placed[match.structure] || series->lastSeen == tracker->samples)
            continue;
        placed[match.structure] = true;
        extend(tracker, series, &structures->all.items[match.structure], moment);
    }
    free(matches.items);
    return !failed;
}

bool trackerAdd(Tracker *tracker, const Structures *structures, const Sample *sample)
{
    Moment moment = sample->facts.moment;
    bool *placed = calloc(structures->all.count + 1, sizeof *placed);
    if (!placed)
        return false;
    tracker->samples++;
    tracker->endClock = sample->facts.seconds - sample->facts.stalledSeconds;
    if (moment == MOMENT_RUNNING) {
        if (tracker->pointCount == MAX_POINTS)
            dropPoint(tracker);
        tracker->liveBytes[tracker->pointCount] = sample->liveBytes;
        tracker->clock[tracker->pointCount] = tracker->endClock;
        tracker->seconds[tracker->pointCount++] = sample->facts.seconds;
    }
    bool failed = !continueSeries(tracker, structures, moment, placed);
    for (size_t i = 0; i < structures->all.count; i++) {
        const Structure *structure = &structures->all.items[i];
        Series *series = placed[i] ? NULL : newSeries(tracker, structure, &failed);
        if (series)
            extend(tracker, series, structure, moment);
    }
    free(placed);
    return !failed;
}

/* Garbage included, in this generation and older ones. A nursery's blocks count whole. */
static uint64_t occupiedBytes(const Heap *heap, unsigned generation)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        if (group->owner == OWNER_NURSERY && generation == 0)
            bytes += (uint64_t)group->blocks * BLOCK_BYTES;
        else if (group->owner >= OWNER_GENERATION && group->owner <= OWNER_COMPACT &&
                 group->generation >= generation)
            bytes += group->free - group->start;
    }
    return bytes;
}

/* Only a major GC takes anything out of the oldest generation. So if none has come, all that is
 * newer than the last point lies beside what was there then. */
uint64_t trackerNewBytes(const Tracker *tracker, const Heap *heap)
{
    uint64_t all = occupiedBytes(heap, 0);
    bool known = !heap->collecting && heap->majorCollections == tracker->majorCollections &&
                 all >= tracker->oldBytes;
    return known ? all - tracker->oldBytes : UINT64_MAX;
}

/* Stalls are known only at samples, and are taken to be spread evenly between them. */
static double clockAt(const Tracker *tracker, const SampleFacts *now, double seconds)
{
    double later = now->seconds, laterClock = now->seconds - now->stalledSeconds;
    size_t at = tracker->pointCount;
    for (; at > 0 && tracker->seconds[at - 1] >= seconds; at--) {
        later = tracker->seconds[at - 1];
        laterClock = tracker->clock[at - 1];
    }
    double earlier = at ? tracker->seconds[at - 1] : 0, clock = at ? tracker->clock[at - 1] : 0;
    return clock + (laterClock - clock) * (seconds - earlier) / (later - earlier);
}

static Lull lullUntil(const Tracker *tracker, const Heap *heap, const SampleFacts *now)
{
    Reading then = now->earlier;
    uint64_t held = 0;
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        if (group->owner != OWNER_FREE)
            held += (uint64_t)group->blocks * BLOCK_BYTES;
    }
    if (then.seconds <= 0 || then.seconds >= now->seconds || heap->collecting ||
        then.majorCollections != heap->majorCollections || held < then.oldBytes)
        return (Lull){0};
    return (Lull){clockAt(tracker, now, then.seconds), now->seconds - now->stalledSeconds,
                  held - then.oldBytes};
}

/* While the program runs, the change in live bytes is the bound, with a margin for what others have
 * freed. At the exit most data is dead, so only the new bytes tell. */
void trackerBound(Tracker *tracker, const Heap *heap, const Sample *sample)
{
    Moment moment = sample->facts.moment;
    double clock = sample->facts.seconds - sample->facts.stalledSeconds;
    if (tracker->pointCount == 0)
        return;
    size_t last = tracker->pointCount - 1;
    if (moment != MOMENT_FINISHED)
        tracker->lull = lullUntil(tracker, heap, &sample->facts);
    if (moment == MOMENT_RUNNING && sample->facts.seconds == tracker->seconds[last]) {
        bool known = heap->oldestGeneration > 0 && !heap->collecting;
        memset(tracker->ceilings, 0, sizeof tracker->ceilings);
        tracker->oldBytes = known ? occupiedBytes(heap, heap->oldestGeneration) : 0;
        tracker->majorCollections = heap->majorCollections;
    } else if (moment == MOMENT_RUNNING && !sample->approximate) {
        uint64_t was = tracker->liveBytes[last], is = sample->liveBytes;
        tracker->ceilings[moment] = (Ceiling){clock, (is > was ? is - was : was - is) + is / 100};
    } else if (moment == MOMENT_EXITING) {
        tracker->ceilings[moment] = (Ceiling){clock, trackerNewBytes(tracker, heap)};
    }
}

void trackerFree(Tracker *tracker)
{
    for (size_t i = 0; i < tracker->series.count; i++)
        free(tracker->series.items[i]);
    free(tracker->series.items);
    *tracker = (Tracker){0};
}
