#include "diag/leaks/Findings.h"

#include "diag/leaks/Advice.h"
#include "diag/leaks/Causes.h"
#include "diag/leaks/Verdict.h"
#include "diag/leaks/Writers.h"

#include <math.h>
#include <stdlib.h>

enum { HOLDINGS_LISTED = 24, LATEST_LISTED = 8, STEPS_OF_CROWD = 2 /* "TSO x 200", "STACK" */ };

/* Stuck threads are alive because something holds what they wait on: that is the path to show. */
static void pathToThreads(const Verdict *verdict, const Leak *leak, Finding *finding)
{
    const History *history = verdict->leaks.history;
    Path own = leak->row->path;
    finding->path.count = own.count < STEPS_OF_CROWD ? own.count : STEPS_OF_CROWD;
    /* At the exit, the thread that held their variables may be gone already. */
    for (size_t t = leak->peak + 1; own.count > 0 && t-- > 0 && t + 1 >= leak->peak;) {
        for (size_t i = 0; i < history->tables[t].rowCount; i++) {
            const Row *row = &history->tables[t].rows[i];
            if (row->kind != STRUCTURE_DATA || row->threadsHeldKey != leak->row->keys[KEY_ROUTE] ||
                2 * row->measures.of[MEASURE_THREADS_HELD] <= leak->sums.at[t].of[MEASURE_ROOTS])
                continue;
            const char **steps = poolAlloc(verdict->pool, row->path.count + 1, sizeof *steps);
            if (!steps)
                return;
            for (size_t step = 0; step < row->path.count; step++)
                steps[step] = row->path.steps[step];
            steps[row->path.count] = own.steps[0];
            finding->path = (Path){steps, row->path.count + 1};
            finding->container = row->dataKeeper;
            finding->place = row->place; /* unless there is a better one */
            finding->placeRole = PLACE_HOLDS;
            if (row->contents.holder)
                finding->holder =
                    poolFormat(verdict->pool, "%s -> waiting threads", row->contents.holder);
            return;
        }
    }
}

/* By the wall clock. A table's arrays may not have grown lately, though its entries have. */
static double bytesPerSecond(const History *history, const Leak *leak)
{
    Series series = seriesOf(history, &leak->sums, leak->size);
    for (size_t t = 0; t < series.count; t++)
        series.times[t] = history->tables[t].seconds;
    return leak->rise.gain > 0 ? fmax(medianSlope(&series, leak->rise.window), 0) : 0;
}

/* Sharing is measured only now and then. */
static double sharedFraction(const Verdict *verdict, const Leak *leak)
{
    for (size_t t = leak->peak + 1; t-- > 0;) {
        const Row *row = largestRow(&verdict->leaks, leak, t);
        if (row && row->sharedFraction >= 0)
            return row->sharedFraction;
    }
    return 0;
}

static HoldingPoint *pointsOf(const Verdict *verdict, const Sums *sums, Measure size)
{
    const History *history = verdict->leaks.history;
    HoldingPoint *points = poolAlloc(verdict->pool, historyRunning(history), sizeof *points);
    for (size_t t = 0; points && t < historyRunning(history); t++) {
        const uint64_t *then = sums->at[t].of;
        points[t] = (HoldingPoint){history->tables[t].seconds, then[size], then[MEASURE_THUNKS],
                                   then[MEASURE_DEPTH]};
    }
    return points;
}

static Finding findingOf(const Verdict *verdict, const Leak *leak)
{
    const Row *row = leak->row;
    const uint64_t *of = leak->sums.at[leak->peak].of;
    Finding finding = {leak->kind,
                       .container = row->dataKeeper,
                       .bytes = of[leak->size],
                       .count = of[leak->count],
                       .head = row->head,
                       .path = row->path,
                       .subject = row->subject,
                       .bytesPerSecond = bytesPerSecond(verdict->leaks.history, leak),
                       .depth = leak->kind == FINDING_THUNK_CHAIN ? of[MEASURE_DEPTH] : 0,
                       .sharedFraction = sharedFraction(verdict, leak),
                       .doubt = leak->doubt,
                       .costCentres = row->costCentres,
                       .history = pointsOf(verdict, &leak->sums, leak->size),
                       .historyCount = historyRunning(verdict->leaks.history)};
    /* The last few thunks of a chain are no links. */
    finding.count = finding.depth > finding.count ? finding.depth : finding.count;
    if (leak->kind == FINDING_GROWTH && row->contents.collection) {
        finding.collection = row->contents.collection;
        finding.element = row->contents.element;
        finding.examples = row->examples;
        finding.entries = of[MEASURE_ENTRIES];
    }
    for (size_t i = 0; i < verdict->leaks.all.count; i++) {
        const Leak *symptom = verdict->leaks.all.items[i];
        if (symptom != leak && symptom->cause == leak && symptom->kind == FINDING_FOREIGN_MEMORY)
            finding.foreignBytes = sizeAt(symptom, leak->peak);
    }
    if (leak->kind == FINDING_THREADS)
        pathToThreads(verdict, leak, &finding);
    else if (leak->kind == FINDING_PINNED_FRAGMENTATION)
        finding.subject = closureTypeName(CT_ARR_WORDS);
    else if (row->kind == STRUCTURE_THREADS)
        finding.subject = NULL; /* it says what they wait for, not what they hold */
    findWriters(&verdict->leaks, leak, verdict->pool, &finding);
    advise(&verdict->leaks, leak, verdict->pool, &finding);
    return finding;
}

typedef struct Ranked {
    Finding finding;
    double weight;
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

static void listFindings(const Verdict *verdict, const Finding *others, size_t count,
                         Report *report)
{
    const Leaks *leaks = &verdict->leaks;
    Ranked *ranked = poolAlloc(verdict->pool, leaks->all.count + count, sizeof *ranked);
    Finding *findings = poolAlloc(verdict->pool, leaks->all.count + count, sizeof *findings);
    if (!ranked || !findings)
        return;
    for (size_t i = 0; i < count; i++)
        ranked[i] = (Ranked){others[i], (double)others[i].bytes};
    for (size_t i = 0; i < leaks->all.count; i++) {
        const Leak *leak = leaks->all.items[i];
        uint64_t before = leak->rise.gain > 0 ? sizeAt(leak, leak->rise.window.first) : 0;
        if (leak->cause == leak)
            ranked[count++] = (Ranked){findingOf(verdict, leak),
                                       (double)sizeAt(leak, leak->peak) - (double)before};
    }
    sortArray(ranked, count, sizeof *ranked, byImportance);
    for (size_t i = 0; i < count; i++) {
        Finding *finding = &findings[i];
        *finding = ranked[i].finding;
        if (finding->placeCount == 0 && (finding->place.location || finding->place.name))
            finding->places[finding->placeCount++] =
                (FindingPlace){finding->place, finding->placeRole};
    }
    report->findings = findings;
    report->findingCount = count;
}

static Holding holdingOf(const Verdict *verdict, const Row *row, const Sums *sums, size_t table)
{
    const History *history = verdict->leaks.history;
    const uint64_t *of = sums->at[table].of;
    Series bytes = seriesOf(history, sums, MEASURE_BYTES);
    bytes.count = historyRunning(history);
    return (Holding){
        .path = row->path,
        .holder = row->contents.holder,
        .place = row->place,
        .trend = trendOf(&bytes),
        .bytes = of[MEASURE_BYTES],
        .objects = of[MEASURE_OBJECTS],
        .thunks = of[MEASURE_THUNKS],
        .depth = of[MEASURE_DEPTH],
        .history = pointsOf(verdict, sums, MEASURE_BYTES),
        .historyCount = bytes.count,
        .madeOf = row->madeOf,
        .madeOfCount = row->measures.of[MEASURE_BYTES] == of[MEASURE_BYTES] ? row->madeOfCount : 0,
        .seconds = history->tables[table].seconds};
}

static int bySize(const void *left, const void *right)
{
    return COMPARE(((const Holding *)right)->bytes, ((const Holding *)left)->bytes);
}

/* A leak may have other keys for a while: a thread has it in hand, or a crowd breaks up at the
 * exit. It then shrinks, and the rest of the heap gains about as much. */
static bool isUnderOtherKeys(const Verdict *verdict, const Leak *leak, size_t table)
{
    double most = 0, restThen = 0, rest = 0, size = 0;
    for (size_t t = 0; t <= table; t++) {
        size = (double)leak->sums.at[t].of[MEASURE_BYTES];
        rest = (double)verdict->heap.at[t].of[MEASURE_BYTES] - size;
        restThen = size >= most ? rest : restThen;
        most = fmax(most, size);
    }
    return size < most / 2 && rest - restThen > most / 2 && rest - restThen < 2 * most;
}

/* Of those in which no leak would be listed a second time. */
static size_t largestTable(const Verdict *verdict)
{
    size_t largest = 0;
    for (size_t t = 1; t < verdict->leaks.history->count; t++) {
        bool wins =
            verdict->heap.at[t].of[MEASURE_BYTES] >= verdict->heap.at[largest].of[MEASURE_BYTES];
        for (size_t i = 0; wins && i < verdict->leaks.all.count; i++)
            wins = !isUnderOtherKeys(verdict, verdict->leaks.all.items[i], t);
        largest = wins ? t : largest;
    }
    return largest;
}

/* The leaks, and then the other structures of the largest sample. */
static void listHoldings(const Verdict *verdict, Report *report)
{
    const Leaks *leaks = &verdict->leaks;
    Holding *holdings =
        poolAlloc(verdict->pool, leaks->all.count + HOLDINGS_LISTED, sizeof *holdings);
    Sums *sums = poolAlloc(verdict->pool, 1, sizeof *sums);
    if (!holdings || !sums || leaks->history->count == 0)
        return;
    size_t count = 0, largest = largestTable(verdict);
    for (size_t i = 0; i < leaks->all.count; i++) {
        const Leak *leak = leaks->all.items[i];
        if (!largestRow(leaks, leak, leak->peak))
            continue; /* another has absorbed it */
        holdings[count] = holdingOf(verdict, leak->row, &leak->sums, leak->peak);
        holdings[count].trend = leak->rise.gain > 0 ? TREND_GROWING : holdings[count].trend;
        holdings[count++].reported = leak->cause != NULL;
    }
    const SampleTable *table = &leaks->history->tables[largest];
    for (size_t i = 0, end = count + HOLDINGS_LISTED; i < table->rowCount && count < end; i++) {
        const Row *row = &table->rows[i];
        if (leaks->ofRow[largest][i] || row->kind == STRUCTURE_FOREIGN ||
            row->measures.of[MEASURE_BYTES] == 0)
            continue;
        sumRows(leaks, KEY_PATH, row->keys[KEY_PATH], sums);
        holdings[count++] = holdingOf(verdict, row, sums, largest);
    }
    sortArray(holdings, count, sizeof *holdings, bySize);
    report->holdings = holdings;
    report->holdingCount = count;
}

static int byRowBytes(const void *left, const void *right)
{
    const Row *a = *(const Row *const *)left, *b = *(const Row *const *)right;
    return COMPARE(b->measures.of[MEASURE_BYTES], a->measures.of[MEASURE_BYTES]);
}

static void listLatest(const Verdict *verdict, Report *report)
{
    const Leaks *leaks = &verdict->leaks;
    Holding *holdings = poolAlloc(verdict->pool, LATEST_LISTED, sizeof *holdings);
    Sums *sums = poolAlloc(verdict->pool, 1, sizeof *sums);
    if (!holdings || !sums || leaks->history->count == 0)
        return;
    size_t last = leaks->history->count - 1;
    const SampleTable *table = &leaks->history->tables[last];
    const Row **rows = poolAlloc(verdict->pool, table->rowCount, sizeof(const Row *));
    if (!rows)
        return;
    for (size_t i = 0; i < table->rowCount; i++)
        rows[i] = &table->rows[i];
    sortArray(rows, table->rowCount, sizeof(const Row *), byRowBytes);
    for (size_t i = 0; i < table->rowCount && report->latestCount < LATEST_LISTED; i++) {
        const Row *row = rows[i];
        const Leak *leak = leaks->ofRow[last][row - table->rows];
        if (row->kind == STRUCTURE_FOREIGN || row->measures.of[MEASURE_BYTES] == 0)
            continue;
        if (leak)
            *sums = leak->sums;
        else
            sumRows(leaks, KEY_PATH, row->keys[KEY_PATH], sums);
        Holding *holding = &holdings[report->latestCount++];
        *holding = holdingOf(verdict, row, sums, last);
        holding->trend = leak && leak->rise.gain > 0 ? TREND_GROWING : holding->trend;
        holding->reported = leak && leak->cause;
        holding->bytes = row->measures.of[MEASURE_BYTES];
        holding->objects = row->measures.of[MEASURE_OBJECTS];
        holding->thunks = row->measures.of[MEASURE_THUNKS];
        holding->depth = row->measures.of[MEASURE_DEPTH];
        holding->historyCount = 0;
    }
    report->latest = holdings;
}

const char *drawFindings(const History *history, const Finding *others, size_t otherCount,
                         Pool *pool, Report *report)
{
    report->findingCount = report->holdingCount = report->latestCount = 0;
    report->history = history;
    Verdict *verdict = judgeHistory(history, pool);
    if (!verdict)
        return NULL;
    report->growthJudged = !verdict->unjudged;
    report->unjudgedBecause = verdict->unjudged;
    report->batchBytes = verdict->batchBytes;
    joinCauses(&verdict->leaks);
    listFindings(verdict, others, otherCount, report);
    listHoldings(verdict, report);
    listLatest(verdict, report);
    free(verdict->leaks.all.items);
    return verdict->note;
}
