#include "diag/Findings.h"

#include "diag/Court.h"
#include "diag/Describe.h"
#include "diag/Points.h"

#include <string.h>

enum { HOLDINGS_LISTED = 24, LEAK_PER_PART = 32 };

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
        raiseMeasures(&total, &sums[i]);
    return total;
}

/* Whether a path ends in the queue of one kind of variable, while the threads wait for another. */
static bool leadsToOthers(const Description *path, const char *wait)
{
    for (unsigned i = path->stepCount; i-- > path->holderSteps;) {
        if (strcmp(path->steps[i].name, closureTypeName(CT_PRIM)) == 0)
            return strcmp(wait, threadWaitName(THREAD_ON_MVAR)) != 0;
        if (strcmp(path->steps[i].name, closureTypeName(CT_MUT_PRIM)) == 0)
            return strcmp(wait, threadWaitName(THREAD_ON_STM)) != 0;
    }
    return false;
}

/* Stuck threads are alive because something holds what they wait on: that is the path to show. */
static Description pathToThreads(const Court *court, const Case *leader)
{
    Description own = leader->series->largest.description;
    own.stepCount = own.holderSteps;
    uint64_t needed = leader->series->most.of[MEASURE_MEMBERS] / 2;
    for (size_t i = 0; i < court->count; i++) {
        const Series *holder = court->cases[i].series;
        if (holder->largest.kind != STRUCTURE_DATA ||
            holder->most.of[MEASURE_THREADS_HELD] <= needed ||
            (own.subject && leadsToOthers(&holder->largest.description, own.subject)))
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

/* The parts of a leak can be seen as one while a thread consumes them. The variable that held a
 * part says more than that thread's stack. */
static Description bestDescribed(const Court *court, const Case *leader)
{
    const Description *best = &leader->series->largest.description;
    for (const Case *part = court->cases; part < court->cases + court->count; part++)
        if (part->leader == leader && isSameCause(leader, part) &&
            best->quality == QUALITY_PASSING &&
            part->series->largest.description.quality == QUALITY_LASTING &&
            part->weight >= leader->weight / LEAK_PER_PART)
            best = &part->series->largest.description;
    return *best;
}

static Finding findingOf(const Court *court, const Case *leader)
{
    const Structure *structure = &leader->series->largest;
    Description description = bestDescribed(court, leader);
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
    } else if (structure->kind == STRUCTURE_THREADS) {
        finding.subject = NULL; /* it says what they wait for, not what they hold */
    }
    /* What a typical thread holds is to blame only if most of their data is. */
    if (structure->kind == STRUCTURE_THREADS && leader->kind != FINDING_THREADS &&
        leader->weight < total.of[MEASURE_BYTES] / 2)
        description.stepCount = description.holderSteps;
    bool isBorrowed = !finding.place.location && description.place.location;
    if (isBorrowed)
        finding.place = description.place;
    if (isBorrowed || (structure->kind == STRUCTURE_DATA && leader->kind != FINDING_THUNK_CHAIN))
        finding.placeHolds = !description.isMakersPlace;
    if (structure->sharedFraction > 0)
        finding.sharedFraction = structure->sharedFraction;
    if (!finding.doubt)
        finding.doubt = courtDoubt(court);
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
    bool seenRunning = false;
    for (size_t i = 0; history && i < count; i++) {
        const uint64_t *then = series->points[i].of;
        seenRunning |= then[MEASURE_BYTES] > 0;
        history[i] = (HoldingPoint){court->tracker->seconds[i], then[MEASURE_BYTES],
                                    then[MEASURE_THUNKS], then[MEASURE_DEPTH]};
    }
    return (Holding){.path = pathOf(&series->largest.description, court->pool),
                     .place = series->largest.description.place,
                     .trend = seenRunning ? suspect->bytes.trend : TREND_UNKNOWN,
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
    Court court = holdCourt(tracker, deliberate, pool);
    report->growthJudged = court.judged;
    report->awaitsSweep = court.awaitsSweep;
    report->findingCount = report->holdingCount = 0;
    if (!court.cases)
        return;
    listFindings(&court, others, otherCount, report);
    listHoldings(&court, report);
    report->growthJudged &= report->findingCount > 0 || !courtWentBlind(&court);
}
