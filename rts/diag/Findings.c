/* The thresholds here are explained in docs/analyses.md; change both together. */
#include "diag/Findings.h"

#include "diag/Describe.h"

#include <math.h>
#include <string.h>

enum {
    KIB = 1024,
    MIB = 1024 * KIB,
    FEWEST_SAMPLES = 6,
    FEWEST_DELIBERATE = 3,
    MIN_GROWTH = 256 * KIB,
    MIN_MEMBER_GROWTH = 20,
    MANY_UNJUDGED = 1000, /* threads or stable pointers, when there is no trend to go by */
    MANY_AT_EXIT = 5000,  /* ...and whatever the trend */
    GROWING_DEPTH = 4,
    LONG_CHAIN = 1000,
    CHAIN_BYTES = MIB,
    STACK_GROWTH = MIB,
    DEEP_FRAMES = 10000,
    TRANSIENT_BYTES = 16 * MIB, /* a chain or stack that comes and goes matters from this size */
    MIN_PINNED_WASTE = 4 * MIB,
    HOLDINGS_LISTED = 24,
};

#define SHORTEST_RUN 0.2
/* How much of the run must lie before the last sample: to judge growth, and to be sure of it. */
#define SEEN_TO_JUDGE 0.5
#define SEEN_TO_BE_SURE 0.7
#define NO_FINDING FINDING_KINDS

typedef struct Case {
    const Series *series;
    Verdict bytes;
    FindingKind kind;
    uint64_t weight; /* for ranking: what it gained, or else its size */
    const char *doubt;
    struct Case *leader; /* the case whose finding covers this one; itself, if it leads */
} Case;

typedef struct Court {
    const Tracker *tracker;
    size_t fewest;
    bool judged;
    Case *cases;
    size_t count;
    Pool *pool;
} Court;

static bool sawUntil(const Tracker *tracker, double share)
{
    return tracker->seconds[tracker->pointCount - 1] >= share * tracker->endSeconds;
}

static Verdict trendOfFirst(const Court *court, const Measures *points, size_t count,
                            Measure measure)
{
    uint64_t values[MAX_POINTS];
    for (size_t i = 0; i < count; i++)
        values[i] = points[i].of[measure];
    return judgeTrend(court->tracker->seconds, values, court->judged ? count : 0, court->fewest);
}

static Verdict trendOf(const Court *court, const Series *series, Measure measure)
{
    return trendOfFirst(court, series->points, court->tracker->pointCount, measure);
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
    bool late = count > 0 && tracker->seconds[count - 1] >= SEEN_TO_JUDGE * tracker->endSeconds;
    if (whole.trend != TREND_FLUSHED || !late)
        return whole;
    Verdict rise = trendOfFirst(court, series->points, count, measure);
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

static bool tryChain(const Court *court, Case *suspect)
{
    const Series *series = suspect->series;
    const uint64_t *most = series->most.of;
    bool isLong = most[MEASURE_NESTING] >= LONG_CHAIN;
    Verdict lazy = isLong ? trendToPeak(court, series, MEASURE_LAZY_BYTES)
                          : trendOf(court, series, MEASURE_LAZY_BYTES);
    bool mostlyLazy = grew(lazy, MIN_GROWTH) && lazy.gain >= suspect->bytes.gain / 3;
    bool deepens = grew(trendOf(court, series, MEASURE_DEPTH), GROWING_DEPTH);
    uint64_t enough = lazy.trend == TREND_FLUSHED ? TRANSIENT_BYTES : CHAIN_BYTES;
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

/* A leak that vanishes near the end was only dropped. One that its own holder is seen to give up
 * is a batch of work, however much of the run went into building it. */
static bool wasDrained(const Court *court, const Series *series)
{
    uint64_t most = series->most.of[MEASURE_BYTES], held = series->heldBytes;
    bool gone = series->points[court->tracker->pointCount - 1].of[MEASURE_BYTES] == 0;
    return series->largest.description.quality == QUALITY_LASTING && held > 0 &&
           held < (gone ? most - most / 8 : most / 2) && series->atExit.of[MEASURE_BYTES] <= held;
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
    if (suspect->bytes.trend == TREND_GROWING && wasDrained(court, suspect->series))
        suspect->bytes = (Verdict){TREND_FLUSHED, 0, 0};
    if (kind != STRUCTURE_STACK && grew(suspect->bytes, MIN_GROWTH))
        convict(suspect, FINDING_GROWTH, suspect->bytes.gain, NULL);
}

static bool areSiblings(const Case *one, const Case *other)
{
    const Structure *a = &one->series->largest, *b = &other->series->largest;
    return a->family == b->family && (a->anchor == b->anchor || a->isRest || b->isRest) &&
           a->description.subject == b->description.subject;
}

static double lateGain(const Measures *points, size_t count)
{
    return (double)points[count - 1].of[MEASURE_BYTES] -
           (double)points[count / 2].of[MEASURE_BYTES];
}

/* Data moves between like structures, as between the two lists of a queue. So their sum may grow
 * where no part does, and a part may grow only by what another loses. */
static void trySiblings(const Court *court, Case *first)
{
    Measures sums[MAX_POINTS] = {0};
    size_t points = court->tracker->pointCount, parts = 0;
    Case *largest = first, *end = court->cases + court->count;
    bool convicted = false;
    for (Case *part = court->cases; part < end; part++) {
        if (!areSiblings(first, part))
            continue;
        if (part < first)
            return;
        for (size_t i = 0; i < points; i++)
            addMeasures(&sums[i], &part->series->points[i]);
        if (part->series->most.of[MEASURE_BYTES] > largest->series->most.of[MEASURE_BYTES])
            largest = part;
        convicted |= part->leader != NULL;
        parts++;
    }
    Verdict sum = trendOfFirst(court, sums, points, MEASURE_BYTES);
    bool growsTogether = !convicted && grew(sum, MIN_GROWTH) && !wasDrained(court, largest->series);
    for (Case *part = first; parts > 1 && part < end; part++) {
        if (!areSiblings(first, part))
            continue;
        if (growsTogether)
            part->bytes = part == largest ? sum : (Verdict){TREND_GROWING, 0, 0};
        else if (part->kind == FINDING_GROWTH && sum.trend == TREND_STEADY &&
                 fabs(lateGain(sums, points)) < lateGain(part->series->points, points) / 4)
            *part = (Case){part->series, {TREND_FLUSHED, 0, 0}, .kind = NO_FINDING};
    }
    if (parts > 1 && growsTogether)
        convict(largest, FINDING_GROWTH, sum.gain, NULL);
}

/* True if `other` is one more side of the leader's cause, and its bytes add to the finding. */
static bool isSameCause(const Case *leader, const Case *other)
{
    const Structure *a = &leader->series->largest, *b = &other->series->largest;
    bool siblings = areSiblings(leader, other);
    if (other->kind == NO_FINDING)
        return siblings && other->bytes.trend == TREND_GROWING && leader->kind != FINDING_THREADS;
    if (leader->kind != other->kind)
        return false;
    if (leader->kind == FINDING_THUNK_CHAIN)
        return a->description.thunkCode == b->description.thunkCode;
    return siblings || leader->kind == FINDING_STABLE_POINTERS;
}

/* True if `other` is only a symptom of the leader's cause. */
static bool isSymptom(const Case *leader, const Case *other)
{
    const uint64_t *most = other->series->most.of;
    if (other->series->largest.kind == STRUCTURE_STACK && other->kind != FINDING_THUNK_CHAIN)
        return leader->kind == FINDING_THUNK_CHAIN &&
               most[MEASURE_UPDATES] >= most[MEASURE_MEMBERS] / 4;
    if (other->kind != FINDING_GROWTH)
        return false;
    if (leader->kind == FINDING_THREADS &&
        most[MEASURE_THREADS_HELD] >= leader->series->most.of[MEASURE_MEMBERS] / 2)
        return true;
    return other->series->largest.kind == STRUCTURE_WEAK_POINTERS;
}

static int byWeight(const void *left, const void *right)
{
    const Case *a = left, *b = right;
    if (a->weight != b->weight)
        return COMPARE(b->weight, a->weight);
    return COMPARE(b->series->most.of[MEASURE_BYTES], a->series->most.of[MEASURE_BYTES]);
}

static void joinCauses(Court *court)
{
    Case *cases = court->cases;
    sortArray(cases, court->count, sizeof *cases, byWeight);
    for (size_t i = 0; i < court->count; i++)
        cases[i].leader = cases[i].kind == NO_FINDING ? NULL : &cases[i];
    for (size_t i = 0; i < court->count; i++) {
        for (size_t j = 0; j < court->count && cases[i].leader == &cases[i]; j++) {
            Case *other = &cases[j];
            if (j != i && (!other->leader || other->leader == other) &&
                ((j > i && isSameCause(&cases[i], other)) || isSymptom(&cases[i], other)))
                other->leader = &cases[i];
        }
    }
}

/* The greatest that a cause's parts were together, and the sum of their rates. */
static Measures totalOf(const Court *court, const Case *leader, double *perSecond)
{
    Measures total = leader->series->most;
    Measures sums[MAX_POINTS + 1] = {0};
    size_t points = court->tracker->pointCount;
    for (const Case *part = court->cases; part < court->cases + court->count; part++) {
        if (part->leader != leader || (part != leader && !isSameCause(leader, part)))
            continue;
        for (size_t i = 0; i < points; i++)
            addMeasures(&sums[i], &part->series->points[i]);
        addMeasures(&sums[points], &part->series->atExit);
        *perSecond += leader->kind == FINDING_PINNED_FRAGMENTATION
                          ? trendOf(court, part->series, MEASURE_PINNED_WASTE).perSecond
                          : part->bytes.perSecond;
    }
    for (size_t i = 0; i <= points; i++)
        for (int measure = 0; measure < MEASURE_COUNT; measure++)
            if (sums[i].of[measure] > total.of[measure])
                total.of[measure] = sums[i].of[measure];
    return total;
}

/* Stuck threads are alive because something holds what they wait on: that is the path to show. */
static Description pathToThreads(const Court *court, const Case *leader)
{
    Description own = leader->series->largest.description;
    uint64_t needed = leader->series->most.of[MEASURE_MEMBERS] / 2;
    for (size_t i = 0; i < court->count; i++) {
        const Series *holder = court->cases[i].series;
        if (holder->largest.kind != STRUCTURE_DATA ||
            holder->most.of[MEASURE_THREADS_HELD] <= needed)
            continue;
        Description path = holder->largest.description;
        /* The entry in an MVar's queue says nothing. */
        if (path.stepCount == MAX_PATH_STEPS ||
            strcmp(path.steps[path.stepCount - 1].name, closureTypeName(CT_PRIM)) == 0)
            path.stepCount--;
        path.steps[path.stepCount++] = own.steps[0];
        return path;
    }
    return own;
}

static Finding findingOf(const Court *court, const Case *leader)
{
    const Structure *structure = &leader->series->largest;
    Description description = structure->description;
    Finding finding = {leader->kind, .place = description.place, .subject = description.subject,
                       .doubt = leader->doubt};
    Measures total = totalOf(court, leader, &finding.bytesPerSecond);
    finding.bytes = total.of[MEASURE_BYTES];
    finding.count = total.of[leader->kind == FINDING_GROWTH ? MEASURE_OBJECTS : MEASURE_MEMBERS];
    if (leader->kind == FINDING_THUNK_CHAIN) {
        finding.bytes = total.of[MEASURE_LAZY_BYTES];
        finding.count = total.of[MEASURE_THUNKS];
        finding.depth = total.of[MEASURE_DEPTH];
        finding.place = description.thunkPlace;
    } else if (leader->kind == FINDING_PINNED_FRAGMENTATION) {
        finding.bytes = total.of[MEASURE_PINNED_WASTE];
        finding.count = total.of[MEASURE_PINNED_OBJECTS];
        finding.subject = closureTypeName(CT_ARR_WORDS);
    } else if (leader->kind == FINDING_THREADS) {
        description = pathToThreads(court, leader);
    }
    if (structure->sharedFraction > 0)
        finding.sharedFraction = structure->sharedFraction;
    if (!finding.doubt && court->judged && court->tracker->pointCount < FEWEST_SAMPLES)
        finding.doubt = "so few samples cannot rule out a structure that is flushed";
    if (!finding.doubt && court->judged && !sawUntil(court->tracker, SEEN_TO_BE_SURE))
        finding.doubt = "the last part of the run has no sample";
    finding.path = pathOf(&description, court->pool);
    return finding;
}

static Finding lostBlocks(const BlockBooks *books, Pool *pool)
{
    Finding finding = {FINDING_LOST_BLOCKS, books->lost * BLOCK_BYTES, .count = books->lost};
    finding.path.steps = poolAlloc(pool, 1, sizeof *finding.path.steps);
    if (books->lostGroupCount > 0)
        finding.place.location = books->lostGroups[0].allocatedBy;
    return finding;
}

typedef struct Ranked {
    Finding finding;
    uint64_t weight;
} Ranked;

/* What is sure comes before what is doubted, and then the greater growth first. */
static int byImportance(const void *left, const void *right)
{
    const Ranked *a = left, *b = right;
    if (!a->finding.doubt != !b->finding.doubt)
        return a->finding.doubt ? 1 : -1;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight)
                                  : COMPARE(a->finding.kind, b->finding.kind);
}

static void listFindings(const Court *court, const Finding *others, size_t count, Report *report)
{
    Ranked *ranked = poolAlloc(court->pool, court->count + count + 1, sizeof *ranked);
    Finding *findings = poolAlloc(court->pool, court->count + count + 1, sizeof *findings);
    if (!ranked || !findings)
        return;
    for (size_t i = 0; i < count; i++)
        ranked[i] = (Ranked){others[i], others[i].bytes};
    if (report->blocks.lost > 0)
        ranked[count++] =
            (Ranked){lostBlocks(&report->blocks, court->pool), report->blocks.lost * BLOCK_BYTES};
    for (const Case *leader = court->cases; leader < court->cases + court->count; leader++) {
        if (leader->leader != leader)
            continue;
        ranked[count].finding = findingOf(court, leader);
        for (size_t i = 0; i < court->count; i++)
            ranked[count].weight += court->cases[i].leader == leader ? court->cases[i].weight : 0;
        count++;
    }
    sortArray(ranked, count, sizeof *ranked, byImportance);
    for (size_t i = 0; i < count; i++)
        findings[i] = ranked[i].finding;
    report->findings = findings;
    report->findingCount = count;
}

static Holding holdingOf(const Court *court, const Case *suspect)
{
    const Series *series = suspect->series;
    const uint64_t *of = series->largest.measures.of;
    size_t count = court->tracker->pointCount;
    HoldingPoint *history = poolAlloc(court->pool, count, sizeof *history);
    for (size_t i = 0; history && i < count; i++) {
        const uint64_t *then = series->points[i].of;
        history[i] = (HoldingPoint){court->tracker->seconds[i], then[MEASURE_BYTES],
                                    then[MEASURE_THUNKS], then[MEASURE_DEPTH]};
    }
    return (Holding){.path = pathOf(&series->largest.description, court->pool),
                     .place = series->largest.description.place,
                     .trend = suspect->bytes.trend,
                     .reported = suspect->leader != NULL,
                     .bytes = of[MEASURE_BYTES],
                     .objects = of[MEASURE_OBJECTS],
                     .thunks = of[MEASURE_THUNKS],
                     .depth = of[MEASURE_DEPTH],
                     .history = history,
                     .historyCount = count};
}

static int bySize(const void *left, const void *right)
{
    return COMPARE(((const Holding *)right)->bytes, ((const Holding *)left)->bytes);
}

static void listHoldings(const Court *court, Report *report)
{
    Holding *holdings = poolAlloc(court->pool, court->count, sizeof *holdings);
    if (!holdings)
        return;
    size_t count = 0;
    for (size_t i = 0; i < court->count; i++)
        if (court->cases[i].series->most.of[MEASURE_BYTES] > 0)
            holdings[count++] = holdingOf(court, &court->cases[i]);
    sortArray(holdings, count, sizeof *holdings, bySize);
    report->holdings = holdings;
    for (size_t i = 0; i < count; i++)
        if (i < HOLDINGS_LISTED || holdings[i].reported)
            holdings[report->holdingCount++] = holdings[i];
}

void drawFindings(const Tracker *tracker, bool deliberate, const Finding *others, size_t otherCount,
                  Pool *pool, Report *report)
{
    size_t points = tracker->pointCount;
    Court court = {tracker, deliberate ? FEWEST_DELIBERATE : FEWEST_SAMPLES, .pool = pool};
    court.judged =
        points >= court.fewest && sawUntil(tracker, SEEN_TO_JUDGE) &&
        (deliberate || tracker->seconds[points - 1] - tracker->seconds[0] >= SHORTEST_RUN);
    report->growthJudged = court.judged;
    report->findingCount = report->holdingCount = 0;
    court.cases = poolAlloc(pool, tracker->series.count, sizeof *court.cases);
    if (!court.cases)
        return;
    for (; court.count < tracker->series.count; court.count++) {
        const Series *series = tracker->series.items[court.count];
        Case *suspect = &court.cases[court.count];
        *suspect = (Case){series, trendOf(&court, series, MEASURE_BYTES), .kind = NO_FINDING};
        tryCase(&court, suspect);
    }
    for (size_t i = 0; court.judged && i < court.count; i++)
        if (court.cases[i].series->largest.kind == STRUCTURE_DATA)
            trySiblings(&court, &court.cases[i]);
    joinCauses(&court);
    listFindings(&court, others, otherCount, report);
    listHoldings(&court, report);
}
