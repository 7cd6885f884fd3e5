/* The thresholds here are explained in docs/analyses.md; change both together. */
#include "diag/Court.h"

#include "diag/Appeal.h"
#include "diag/Causes.h"
#include "diag/Doubling.h"
#include "diag/Kin.h"

#include <math.h>

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    FEWEST_SAMPLES = 6,
    FEWEST_DELIBERATE = 3,
    BEYOND_CHANCE = 16,
    GAIN_PER_FALL = 4,
    MIN_GROWTH = 256 * KIB,
    MIN_MEMBER_GROWTH = 20,
    SMALLEST_OBJECT = 2 * WORD_BYTES,
    MANY_UNJUDGED = 1000, /* threads or stable pointers, when there is no trend to go by */
    MANY_AT_EXIT = 5000,  /* ...and whatever the trend */
    GROWING_DEPTH = 4,
    FINGER_LEVELS = 24,
    LONG_CHAIN = 1000,
    CHAIN_BYTES = MIB,
    HEAP_PER_CHAIN = 8, /* a chain that does not grow must be this part of the heap, or large */
    STACK_GROWTH = MIB,
    DEEP_FRAMES = 10000,
    TRANSIENT_BYTES = 16 * MIB, /* a chain or stack that comes and goes matters from this size */
    MIN_PINNED_WASTE = 4 * MIB,
};

#define SHORTEST_RUN 0.2
/* How much of the run must lie before the last sample: to judge growth, and to be sure of it. */
#define SEEN_TO_JUDGE 0.5
#define SEEN_TO_BE_SURE 0.7
#define LONGEST_LAST_GAP 0.4
#define WRITTEN_UNTIL 0.8
#define TWO_SWEEPS 60.0 /* seconds, at the default delay of Control.Reaper and of Warp */

static bool sawUntil(const Tracker *tracker, double share)
{
    return tracker->clock[tracker->pointCount - 1] >= share * tracker->endClock;
}

static void valuesOf(const Measures *points, size_t count, Measure measure, uint64_t *values)
{
    for (size_t i = 0; i < count; i++)
        values[i] = points[i].of[measure];
}

/* `points` are the series' own, or a sum that it is part of. A few of them can lie on a line by
 * chance, so there the gain must dwarf anything that was really freed. A fast start is no help. */
static Verdict trendOfFirst(const Court *court, const Series *series, const Measures *points,
                            size_t count, Measure measure)
{
    uint64_t values[MAX_POINTS];
    valuesOf(points, count, measure, values);
    const double *clock = court->tracker->clock, *seconds = court->tracker->seconds;
    Verdict verdict = judgeTrend(clock, values, court->judged ? count : 0, court->fewest);
    if (verdict.trend == TREND_GROWING && count < BEYOND_CHANCE &&
        GAIN_PER_FALL * (double)mostGivenBack(court->tracker, series, points, count, measure) >
            fmin((double)verdict.gain, verdict.perSecond * (clock[count - 1] - clock[0])))
        return (Verdict){TREND_FLUSHED, 0, 0};
    if (verdict.perSecond > 0 && seconds[count - 1] > seconds[count / 2])
        verdict.perSecond *=
            (clock[count - 1] - clock[count / 2]) / (seconds[count - 1] - seconds[count / 2]);
    return verdict;
}

Verdict trendOf(const Court *court, const Series *series, Measure measure)
{
    return trendOfFirst(court, series, series->points, court->tracker->pointCount, measure);
}

/* Forcing a chain or unwinding a stack takes a while, and is no cure if it comes only at the end.
 * So if the peak is in the later half of the run, and the fall lasts to the end, the rise is
 * judged. */
static Verdict trendToPeak(const Court *court, const Series *series, Measure measure)
{
    const Tracker *tracker = court->tracker;
    size_t count = tracker->pointCount;
    Verdict whole = trendOf(court, series, measure);
    while (count > 1 &&
           series->points[count - 1].of[measure] <= series->points[count - 2].of[measure])
        count--;
    bool late = count > 0 && tracker->clock[count - 1] >= SEEN_TO_JUDGE * tracker->endClock;
    if (whole.trend != TREND_FLUSHED || !late)
        return whole;
    Verdict rise = trendOfFirst(court, series, series->points, count, measure);
    return rise.trend == TREND_GROWING ? rise : whole;
}

static bool grew(Verdict verdict, uint64_t atLeast)
{
    return verdict.trend == TREND_GROWING && verdict.gain >= atLeast;
}

static void convict(Case *suspect, FindingKind kind, uint64_t weight, const char *doubt)
{
    suspect->kind = kind;
    suspect->weight = weight;
    suspect->doubt = doubt;
    suspect->leader = suspect;
}

static bool tryCrowd(const Court *court, Case *suspect, FindingKind kind)
{
    const Series *series = suspect->series;
    uint64_t bytes = series->most.of[MEASURE_BYTES];
    if (grew(trendOf(court, series, MEASURE_MEMBERS), MIN_MEMBER_GROWTH))
        convict(suspect, kind, bytes, NULL);
    else if (!court->judged && series->latest.of[MEASURE_MEMBERS] >= MANY_UNJUDGED)
        convict(suspect, kind, bytes, "too few samples to see whether their number grows");
    else if (series->atExit.of[MEASURE_MEMBERS] >= MANY_AT_EXIT)
        convict(suspect, kind, bytes, "they are left at exit, but their number was not growing");
    return suspect->leader;
}

static bool tryStack(const Court *court, Case *suspect)
{
    const Measures *most = &suspect->series->most;
    if (most->of[MEASURE_MEMBERS] < DEEP_FRAMES)
        return false;
    if (most->of[MEASURE_BYTES] >= TRANSIENT_BYTES / 2)
        suspect->bytes = trendToPeak(court, suspect->series, MEASURE_BYTES);
    if (grew(suspect->bytes, STACK_GROWTH))
        convict(suspect, FINDING_STACK, suspect->bytes.gain, NULL);
    else if (most->of[MEASURE_BYTES] >= (court->judged ? TRANSIENT_BYTES : TRANSIENT_BYTES / 2))
        convict(suspect, FINDING_STACK, most->of[MEASURE_BYTES],
                "the stack was deep, but was not seen growing throughout");
    return suspect->leader;
}

/* Waste counts if it lasts through the last three samples, and is a fair part of the heap. */
static bool tryPinned(const Court *court, Case *suspect)
{
    const Tracker *tracker = court->tracker;
    const Series *series = suspect->series;
    size_t count = tracker->pointCount, lasting = 0;
    uint64_t waste = series->most.of[MEASURE_PINNED_WASTE];
    for (size_t i = 0; i < count; i++) {
        uint64_t then = series->points[i].of[MEASURE_PINNED_WASTE];
        bool matters = then >= MIN_PINNED_WASTE && then >= tracker->liveBytes[i] / 4;
        lasting = matters ? lasting + 1 : i + 1 < count || !court->judged ? 0 : lasting;
    }
    bool outgrows = grew(trendOf(court, series, MEASURE_PINNED_WASTE), MIN_PINNED_WASTE / 2) &&
                    waste > series->most.of[MEASURE_BYTES];
    if (outgrows || (lasting > 0 && lasting >= (count < 3 ? count : 3) &&
                     (!grew(suspect->bytes, MIN_GROWTH) || waste > suspect->bytes.gain)))
        convict(suspect, FINDING_PINNED_FRAGMENTATION, waste, NULL);
    return suspect->leader;
}

/* A finger tree has a thunk for each level, so it gets deeper too. But over the later half of the
 * run, its thunks gain a far smaller part than what they hold. */
static bool isFingerTree(const Tracker *tracker, const Series *series)
{
    const uint64_t *most = series->most.of, *then = series->points[tracker->pointCount / 2].of;
    if (most[MEASURE_THUNKS] < FINGER_LEVELS)
        return true;
    if (most[MEASURE_DEPTH] >= FINGER_LEVELS || then[MEASURE_THUNKS] == 0)
        return false;
    double thunks = (double)most[MEASURE_THUNKS] / (double)then[MEASURE_THUNKS] - 1;
    double bytes = (double)most[MEASURE_LAZY_BYTES] / (double)then[MEASURE_LAZY_BYTES] - 1;
    return thunks < bytes / 3;
}

static bool tryChain(const Court *court, Case *suspect)
{
    const Series *series = suspect->series;
    const uint64_t *most = series->most.of;
    bool isLong = most[MEASURE_NESTING] >= LONG_CHAIN;
    Verdict lazy = isLong ? trendToPeak(court, series, MEASURE_LAZY_BYTES)
                          : trendOf(court, series, MEASURE_LAZY_BYTES);
    bool mostlyLazy = grew(lazy, MIN_GROWTH) && lazy.gain >= suspect->bytes.gain / 3;
    uint64_t lazyBytes[MAX_POINTS] = {0};
    valuesOf(series->points, court->tracker->pointCount, MEASURE_LAZY_BYTES, lazyBytes);
    bool deepens = grew(trendOf(court, series, MEASURE_DEPTH), GROWING_DEPTH) &&
                   !isFingerTree(court->tracker, series) &&
                   !isWorkInHand(court->tracker, series, lazyBytes, lazy.gain);
    uint64_t enough = lazy.trend == TREND_FLUSHED ? TRANSIENT_BYTES : CHAIN_BYTES;
    for (size_t i = 0; i < court->tracker->pointCount; i++)
        if (court->tracker->liveBytes[i] / HEAP_PER_CHAIN > enough)
            enough = court->tracker->liveBytes[i] / HEAP_PER_CHAIN;
    enough = enough < TRANSIENT_BYTES ? enough : TRANSIENT_BYTES;
    if (mostlyLazy && (deepens || isLong))
        convict(suspect, FINDING_THUNK_CHAIN, lazy.gain, NULL);
    else if (isLong && most[MEASURE_LAZY_BYTES] >= enough &&
             most[MEASURE_LAZY_BYTES] >= suspect->bytes.gain / 3)
        convict(suspect, FINDING_THUNK_CHAIN, most[MEASURE_LAZY_BYTES],
                court->judged ? "the chain is long, but was not seen growing throughout"
                              : "too few samples to see whether the chain grows");
    if (suspect->leader && lazy.trend == TREND_GROWING && suspect->bytes.trend != TREND_GROWING)
        suspect->bytes = lazy;
    return suspect->leader;
}

static void tryCase(const Court *court, Case *suspect)
{
    StructureKind kind = suspect->series->largest.kind;
    if ((kind == STRUCTURE_THREADS && tryCrowd(court, suspect, FINDING_THREADS)) ||
        (kind == STRUCTURE_STABLE_POINTERS && tryCrowd(court, suspect, FINDING_STABLE_POINTERS)) ||
        (kind == STRUCTURE_STACK && tryStack(court, suspect)))
        return;
    if (kind == STRUCTURE_OTHER || tryPinned(court, suspect) || tryChain(court, suspect))
        return;
    if (suspect->bytes.trend == TREND_GROWING && wasDrained(court->tracker, suspect->series))
        suspect->bytes = (Verdict){TREND_FLUSHED, 0, 0};
    if (kind != STRUCTURE_STACK && grew(suspect->bytes, MIN_GROWTH))
        convict(suspect, FINDING_GROWTH, suspect->bytes.gain, NULL);
}

/* Growth stands only if it is the structure's own, and has not been seen to end. */
static void hearAppeal(const Court *court, Case *suspect)
{
    const Series *series = suspect->series;
    uint64_t bytes[MAX_POINTS];
    ownBytes(court->tracker, series, bytes);
    if (wasMoved(court->tracker, series) || wasPiece(court->tracker, series) ||
        isBatch(court->tracker, series))
        *suspect = (Case){series, {TREND_FLUSHED, 0, 0}, .kind = NO_FINDING};
    else if (!stillGrows(court, series, bytes))
        *suspect = (Case){series, {TREND_LEVELLED, suspect->bytes.gain, 0}, .kind = NO_FINDING};
}

/* A table's arrays grow in steps, and the run may end long after one. But its entries keep coming.
 */
static void tryTable(const Court *court, Case *suspect)
{
    const Tracker *tracker = court->tracker;
    const Series *series = suspect->series;
    if (!series->largest.description.isTable || suspect->bytes.trend != TREND_LEVELLED ||
        wasMoved(tracker, series) || wasPiece(tracker, series) || wasDrained(tracker, series))
        return;
    uint64_t evened[MAX_POINTS], gain = suspect->bytes.gain;
    Verdict objects = trendOf(court, series, MEASURE_OBJECTS);
    if (!grew(objects, MIN_GROWTH / SMALLEST_OBJECT) || objects.gain * SMALLEST_OBJECT > gain)
        return;
    double each = (double)gain / (double)objects.gain;
    for (size_t i = 0; i < tracker->pointCount; i++)
        evened[i] = (uint64_t)((double)series->points[i].of[MEASURE_OBJECTS] * each);
    if (!stillGrows(court, series, evened))
        return;
    suspect->bytes = (Verdict){TREND_GROWING, gain, objects.perSecond * each};
    convict(suspect, FINDING_GROWTH, gain, NULL);
}

/* An unboxed array has no entries to count. */
static void tryBuffer(const Court *court, Case *suspect)
{
    const Tracker *tracker = court->tracker;
    const Series *series = suspect->series;
    if (suspect->bytes.trend != TREND_LEVELLED ||
        series->most.of[MEASURE_OBJECTS] > BUFFER_OBJECTS ||
        series->writtenAfter < WRITTEN_UNTIL * tracker->endClock)
        return;
    uint64_t bytes[MAX_POINTS];
    valuesOf(series->points, tracker->pointCount, MEASURE_BYTES, bytes);
    Verdict steps = judgeDoubling(tracker->clock, bytes, tracker->pointCount, tracker->endClock);
    if (!grew(steps, MIN_BUFFER_BYTES))
        return;
    suspect->bytes = steps;
    convict(suspect, FINDING_GROWTH, steps.gain,
            "it keeps doubling and is still written to, but how full it is cannot be seen");
}

/* Warp keeps every closed connection until its reaper's next sweep. */
static void allowForSweeps(Court *court, Case *suspect)
{
    const double *seconds = court->tracker->seconds;
    if (seconds[court->tracker->pointCount - 1] - seconds[0] < TWO_SWEEPS &&
        suspect->weight < TRANSIENT_BYTES) {
        *suspect = (Case){suspect->series, suspect->bytes, .kind = NO_FINDING};
        court->awaitsSweep = true;
    } else {
        suspect->doubt = "a reaper sweeps this on a timer, which may not have come round yet";
    }
}

static int byWeight(const void *left, const void *right)
{
    const Case *a = left, *b = right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    return COMPARE(b->series->most.of[MEASURE_BYTES], a->series->most.of[MEASURE_BYTES]);
}

/* A like structure that is steady, or has come to rest, is no part of it. */
static bool tradesWith(const Court *court, const Case *first, const Case *part)
{
    return areSiblings(first->series, part->series) &&
           (keepsChanging(court->tracker, part->series) || wasPiece(court->tracker, part->series));
}

/* Whether a leak has the sum's pace by itself, while its siblings together keep their size. */
static bool leaksAlone(const Court *court, const Case *chief, const uint64_t *sums, Verdict sum)
{
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t end = court->tracker->pointCount, i = end / 2; i < end; i++) {
        uint64_t others = sums[i] - chief->series->points[i].of[MEASURE_BYTES];
        least = others < least ? others : least;
        most = others > most ? others : most;
    }
    return chief->leader && chief->bytes.perSecond >= sum.perSecond * 3 / 4 &&
           least > most - most / 8;
}

/* Data moves between like structures, as between the two lists of a queue. So their sum may grow
 * where no part does. */
static void trySiblings(const Court *court, Case *first)
{
    Measures sums[MAX_POINTS] = {0};
    size_t points = court->tracker->pointCount, parts = 0;
    Case *chief = first, *end = court->cases + court->count;
    for (Case *part = court->cases; part < end; part++) {
        if (!tradesWith(court, first, part))
            continue;
        if (part < first || (part->leader && part->kind != FINDING_GROWTH))
            return;
        for (size_t i = 0; i < points; i++)
            addMeasures(&sums[i], &part->series->points[i]);
        chief = byWeight(part, chief) < 0 ? part : chief;
        parts++;
    }
    Verdict sum = trendOfFirst(court, chief->series, sums, points, MEASURE_BYTES);
    uint64_t bytes[MAX_POINTS];
    valuesOf(sums, points, MEASURE_BYTES, bytes);
    if (parts < 2 || !grew(sum, MIN_GROWTH) || wasDrained(court->tracker, chief->series) ||
        isBatch(court->tracker, chief->series) || !stillGrows(court, chief->series, bytes) ||
        leaksAlone(court, chief, bytes, sum))
        return;
    for (Case *part = first; part < end; part++)
        if (tradesWith(court, first, part))
            *part = (Case){part->series, {TREND_GROWING, 0, 0}, .kind = NO_FINDING};
    chief->bytes = sum;
    convict(chief, FINDING_GROWTH, sum.gain, NULL);
}

/* See Note [Pools of workers]. If their sum is a sure fault, it takes the gatherings' place. */
static void tryAllThreads(Court *court)
{
    for (size_t i = 0; i < court->count; i++)
        if (court->cases[i].kind == FINDING_THREADS && !court->cases[i].doubt)
            return;
    const Series *sum = sumOfThreads(court->tracker, court->pool);
    if (!sum)
        return;
    uint64_t bytes[MAX_POINTS];
    valuesOf(sum->points, court->tracker->pointCount, MEASURE_BYTES, bytes);
    Case all = {sum, trendOf(court, sum, MEASURE_BYTES), .kind = NO_FINDING};
    tryCase(court, &all);
    if (!all.leader || all.doubt || (all.kind == FINDING_GROWTH && !stillGrows(court, sum, bytes)))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < court->count; i++)
        if (court->cases[i].series->largest.kind != STRUCTURE_THREADS)
            court->cases[kept++] = court->cases[i];
    court->cases[kept++] = all;
    court->count = kept;
}

static bool endsInLongGap(const Tracker *tracker)
{
    const double *last = &tracker->clock[tracker->pointCount - 1];
    return last[0] - last[-1] > LONGEST_LAST_GAP * last[0];
}

/* With one point in the later half, a gain that fits no earlier pace may be growth or a step. */
static bool grewUnseen(const Tracker *tracker)
{
    size_t last = tracker->pointCount - 1;
    return 2 * tracker->clock[last - 1] <= tracker->clock[0] + tracker->clock[last] &&
           tracker->liveBytes[last] >= tracker->liveBytes[last - 1] + MIN_GROWTH &&
           judgeTrend(tracker->clock, tracker->liveBytes, last + 1, FEWEST_SAMPLES).trend !=
               TREND_GROWING;
}

bool courtWentBlind(const Court *court)
{
    const Tracker *tracker = court->tracker;
    return court->judged &&
           tracker->clock[tracker->pointCount - 1] < SEEN_TO_BE_SURE * tracker->blindClock;
}

const char *courtDoubt(const Court *court)
{
    if (courtWentBlind(court))
        return "in the last part of the run the heap was too large to copy";
    if (court->judged && court->tracker->pointCount < FEWEST_SAMPLES)
        return "so few samples cannot rule out a structure that is flushed";
    bool sawTotal = court->tracker->ceilings[MOMENT_RUNNING].clock >=
                    SEEN_TO_BE_SURE * court->tracker->endClock;
    if (court->judged && !sawUntil(court->tracker, SEEN_TO_BE_SURE) && !sawTotal)
        return "the last part of the run has no sample";
    if (court->judged && court->fewest != FEWEST_DELIBERATE && endsInLongGap(court->tracker))
        return "the last two samples are too far apart to show whether it has levelled off";
    return NULL;
}

Court holdCourt(const Tracker *tracker, bool deliberate, Pool *pool)
{
    size_t points = tracker->pointCount;
    Court court = {tracker, deliberate ? FEWEST_DELIBERATE : FEWEST_SAMPLES, .pool = pool};
    court.judged =
        points >= court.fewest && sawUntil(tracker, SEEN_TO_JUDGE) &&
        (deliberate || (tracker->seconds[points - 1] - tracker->seconds[0] >= SHORTEST_RUN &&
                        !grewUnseen(tracker)));
    court.cases = poolAlloc(pool, tracker->series.count, sizeof *court.cases);
    if (!court.cases)
        return court;
    for (; court.count < tracker->series.count; court.count++) {
        const Series *series = tracker->series.items[court.count];
        Case *suspect = &court.cases[court.count];
        *suspect = (Case){series, trendOf(&court, series, MEASURE_BYTES), .kind = NO_FINDING};
        tryCase(&court, suspect);
    }
    for (Case *suspect = court.cases; suspect < court.cases + court.count; suspect++) {
        if (suspect->kind == FINDING_GROWTH)
            hearAppeal(&court, suspect);
        else if (suspect->kind == NO_FINDING)
            tryTable(&court, suspect);
        if (suspect->kind == NO_FINDING)
            tryBuffer(&court, suspect);
    }
    for (size_t i = 0; court.judged && i < court.count; i++)
        if (court.cases[i].series->largest.kind == STRUCTURE_DATA &&
            tradesWith(&court, &court.cases[i], &court.cases[i]))
            trySiblings(&court, &court.cases[i]);
    if (court.judged)
        tryAllThreads(&court);
    for (Case *suspect = court.cases; suspect < court.cases + court.count; suspect++)
        if (court.judged && suspect->leader && suspect->series->largest.description.isSwept)
            allowForSweeps(&court, suspect);
    sortArray(court.cases, court.count, sizeof *court.cases, byWeight);
    joinCauses(&court);
    return court;
}
