/* Note [Evidence]
 * Size is no evidence of a leak, and nor is growth in a batch job, whose input bounds it. So a
 * finding needs one of two things. docs/analyses.md explains both; change the two together.
 *
 * Growth in a steady state: a key passes the trend test, and the program was waiting for events
 * meanwhile, or did not end by itself, or kept the rest of its heap level.
 *
 * Waste by nature: a chain of thunks, a deep stack, the consumed part of a stream, nearly empty
 * pinned blocks, or threads and pointers that are left at the end. No program needs those, so they
 * count whenever they are large. The data under them may be needed, and is not charged to them.
 *
 * Keys are tried from the narrowest to the widest, and a leak takes its rows out of the wider ones.
 */
#include "diag/leaks/Verdict.h"

#include "diag/structures/Libraries.h"

#include <math.h>
#include <string.h>

enum {
    FEWEST_POINTS = 5,
    FEWEST_CORES = 3,
    LEAST_GAIN = 128 << 10, /* bytes */
    LEAST_ROOTS = 20,       /* threads or stable pointers gained */
    FEW_TYPES = 64,         /* what the same work makes again and again */
    LONG = 1000,            /* a chain, a stack, or a crowd of threads or pointers */
    LEFT_AT_EXIT = 5000,    /* threads or pointers, though their number did not grow */
    NOTICEABLE = 1 << 20,   /* bytes of waste that stays */
    LARGE = 16 << 20,       /* bytes of waste that comes and goes, and of foreign memory */
};

static const double SHORTEST_RUN = 0.2; /* seconds */
static const double WAITING = 0.25;     /* the part of its time that a service is idle */
static const double AT_REST = 0.02;     /* the part of its time that one without load is busy */
/* Parts of a run, a heap or a gain. */
static const double MOST = 0.6, SOME = 1.0 / 3, LITTLE = 0.125;

typedef struct Charge {
    Measure size, count;
} Charge;

/* A leak that grows is charged with all that it keeps; mere waste only with its own bytes. */
static const struct {
    Charge growing, waste;
} CHARGES[FINDING_KINDS] = {
    [FINDING_THUNK_CHAIN] = {{MEASURE_LAZY_BYTES, MEASURE_THUNKS},
                             {MEASURE_LINK_BYTES, MEASURE_LINKS}},
    [FINDING_GROWTH] = {{MEASURE_BYTES, MEASURE_OBJECTS}, {MEASURE_STREAM_BYTES, MEASURE_OBJECTS}},
    [FINDING_STABLE_POINTERS] = {{MEASURE_BYTES, MEASURE_ROOTS}, {MEASURE_BYTES, MEASURE_ROOTS}},
    [FINDING_THREADS] = {{MEASURE_BYTES, MEASURE_ROOTS}, {MEASURE_BYTES, MEASURE_ROOTS}},
    [FINDING_STACK] = {{MEASURE_BYTES, MEASURE_FRAMES}, {MEASURE_STACK_BYTES, MEASURE_FRAMES}},
    [FINDING_PINNED_FRAGMENTATION] = {{MEASURE_PINNED_WASTE, MEASURE_PINNED_OBJECTS},
                                      {MEASURE_PINNED_WASTE, MEASURE_PINNED_OBJECTS}},
    [FINDING_FOREIGN_MEMORY] = {{MEASURE_BYTES, MEASURE_OBJECTS}, {MEASURE_BYTES, MEASURE_OBJECTS}},
};

static void charge(const Verdict *verdict, Leak *leak, FindingKind kind, Charge measures)
{
    leak->kind = kind;
    leak->size = measures.size;
    leak->count = measures.count;
    measureLeak(&verdict->leaks, leak);
}

static double busyShare(const History *history, size_t first, size_t last)
{
    const SampleTable *from = &history->tables[first], *to = &history->tables[last];
    return to->clock > from->clock ? 1 - (to->idle - from->idle) / (to->clock - from->clock) : 1;
}

/* A program that ends lets go of its data. That fall is no cure, and nor is it one to force a chain
 * or unwind a stack at last, which may take a good part of the run. The one can build the other,
 * and that the first again, so nothing counts after such work has begun. */
static size_t beforeLastFall(const History *history, const Series *series, Measure measure)
{
    bool isWork = measure == MEASURE_LINK_BYTES || measure == MEASURE_DEPTH ||
                  measure == MEASURE_FRAMES || measure == MEASURE_STACK_BYTES;
    double from = (isWork ? MOST : 1 - LITTLE) * history->endClock, top = 0;
    size_t count = series->count, earliest = historyRunning(history);
    while (history->finished && earliest > 0 && series->times[earliest - 1] >= from)
        earliest--;
    for (size_t t = earliest > 0 ? earliest - 1 : 0; t < count; t++) {
        top = fmax(top, series->values[t]);
        if (isWork && top >= LONG && series->values[t] < MOST * top)
            count = t + 1;
    }
    while (count > earliest && count > 1 &&
           series->values[count - 1] < fmax(series->values[count - 2], MOST * top))
        count--;
    return count;
}

/* A service leaks only under load, and a user often stops the load before the service. */
static size_t beforeRest(const History *history)
{
    size_t last = historyRunning(history) - 1, at = last;
    while (at > 0 && history->tables[at].clock > (1 - MOST) * history->endClock &&
           busyShare(history, at - 1, last) < AT_REST)
        at--;
    return !history->finished && busyShare(history, 0, at) > 4 * AT_REST ? at + 1 : 0;
}

static Rise riseOf(const Verdict *verdict, const Sums *sums, Measure measure, double leastGain)
{
    const History *history = verdict->leaks.history;
    Series series = seriesOf(history, sums, measure);
    series.count = beforeLastFall(history, &series, measure);
    Rise rise = findRise(&series, verdict->fewest);
    if (rise.gain < leastGain && series.count >= verdict->fewest) {
        series.count = beforeRest(history);
        rise = findRise(&series, verdict->fewest);
    }
    return rise.gain >= leastGain ? rise : (Rise){0};
}

static Rise anyRise(const Verdict *verdict, const Sums *sums)
{
    static const struct {
        Measure measure;
        double leastGain;
    } TESTS[] = {{MEASURE_BYTES, LEAST_GAIN},      {MEASURE_ROOTS, LEAST_ROOTS},
                 {MEASURE_FRAMES, LONG},           {MEASURE_DEPTH, LONG},
                 {MEASURE_LINK_BYTES, LEAST_GAIN}, {MEASURE_PINNED_WASTE, NOTICEABLE},
                 {MEASURE_USED_BYTES, LEAST_GAIN}};
    Rise rise = {0};
    for (size_t i = 0; i < COUNT_OF(TESTS) && rise.gain == 0; i++)
        rise = riseOf(verdict, sums, TESTS[i].measure, TESTS[i].leastGain);
    return rise;
}

static double gainOf(const Verdict *verdict, const Sums *sums, Measure measure, Window window)
{
    Series series = seriesOf(verdict->leaks.history, sums, measure);
    return floorGain(&series, window);
}

/* The kind goes by what was gained. */
static FindingKind kindOfGrowth(const Verdict *verdict, const Leak *leak)
{
    double gains[MEASURE_COUNT];
    for (Measure measure = 0; measure < MEASURE_COUNT; measure++)
        gains[measure] = gainOf(verdict, &leak->sums, measure, leak->rise.window);
    double bytes = gains[MEASURE_BYTES];
    StructureKind kind = leak->row->kind;
    /* Threads change their key with what they wait for, so those of one key can gain by themselves.
     */
    if (fabs(gainOf(verdict, &verdict->heap, MEASURE_ROOTS, leak->rise.window)) <
        LITTLE * gains[MEASURE_ROOTS])
        gains[MEASURE_ROOTS] = 0;
    if (leak->level == KEY_HEAP ? bytes < NOTICEABLE : kind == STRUCTURE_OTHER)
        return NO_FINDING;
    if (kind == STRUCTURE_FOREIGN)
        return bytes >= LARGE ? FINDING_FOREIGN_MEMORY : NO_FINDING;
    if (gains[MEASURE_ROOTS] >= LEAST_ROOTS / 2.0 && kind == STRUCTURE_THREADS)
        return FINDING_THREADS;
    if (gains[MEASURE_ROOTS] >= LEAST_ROOTS / 2.0 && kind == STRUCTURE_STABLE_POINTERS)
        return FINDING_STABLE_POINTERS;
    if (gains[MEASURE_PINNED_WASTE] > fmax(bytes, NOTICEABLE / 2.0))
        return FINDING_PINNED_FRAGMENTATION;
    if (gains[MEASURE_FRAMES] >= (kind == STRUCTURE_STACK ? LEAST_ROOTS : LONG / 2))
        return FINDING_STACK;
    if (gains[MEASURE_LINK_BYTES] > SOME * fmax(bytes, 0) ||
        (gains[MEASURE_DEPTH] >= LEAST_ROOTS && gains[MEASURE_LAZY_BYTES] >= SOME * bytes))
        return FINDING_THUNK_CHAIN;
    /* Filling an array that does not grow costs nothing. */
    return bytes >= LEAST_GAIN / 2.0 ? FINDING_GROWTH : NO_FINDING;
}

static uint64_t peakOfHeap(const Verdict *verdict)
{
    uint64_t peak = 0;
    for (size_t t = 0; t < verdict->leaks.history->count; t++)
        if (verdict->heap.at[t].of[MEASURE_BYTES] > peak)
            peak = verdict->heap.at[t].of[MEASURE_BYTES];
    return peak;
}

/* The heap without a leak, upside down, so that its falls are rises. */
static Series invertedRest(const Verdict *verdict, const Leak *leak)
{
    Series rest = seriesOf(verdict->leaks.history, &verdict->heap, MEASURE_BYTES);
    Series own = seriesOf(verdict->leaks.history, &leak->sums, MEASURE_BYTES);
    double top = (double)peakOfHeap(verdict);
    for (size_t t = 0; t < rest.count; t++)
        rest.values[t] =
            top - rest.values[t] + (leak->kind == FINDING_FOREIGN_MEMORY ? 0 : own.values[t]);
    return rest;
}

/* Threads that are woken or abandoned as the program exits have not ended. */
static bool wasReleased(const Verdict *verdict, Leak *leak)
{
    const History *history = verdict->leaks.history;
    const SampleTable *last = &history->tables[history->count - 1];
    if (last->isLate && leak->kind == FINDING_THREADS) {
        leak->doubt = "the exit was not seen, so they may have ended just before it";
        /* The table before may be of the collection that ends them. */
        last -= (size_t)(last - history->tables) > leak->peak + 1 ? 2 : 1;
    }
    uint64_t left = leak->sums.at[last - history->tables].of[MEASURE_ROOTS];
    for (size_t i = 0; last->isExit && leak->kind == FINDING_THREADS && i < last->rowCount; i++)
        if (last->rows[i].keys[KEY_ROUTE] == keyOfThreads(THREAD_RUNNABLE) ||
            last->rows[i].keys[KEY_ROUTE] == keyOfDoomedThreads())
            left += last->rows[i].measures.of[MEASURE_ROOTS];
    return (double)left < SOME * (double)leak->sums.at[leak->peak].of[MEASURE_ROOTS];
}

/* What holds a leak in most of its window. A thread may have taken it from its variable in the
 * rest. */
static Lifetime lifetimeOf(const Verdict *verdict, const Leak *leak)
{
    Window window = leak->rise.window;
    size_t computing = 0, lasting = 0, points = window.last - window.first + 1;
    for (size_t t = window.first; t <= window.last; t++) {
        const Row *row = largestRow(&verdict->leaks, leak, t);
        computing += row && row->lifetime == LIFETIME_COMPUTATION;
        lasting += row && row->lifetime >= LIFETIME_TAKEN;
    }
    if ((double)lasting >= SOME * (double)points)
        return LIFETIME_LASTING;
    return (double)computing >= MOST * (double)points ? LIFETIME_COMPUTATION : LIFETIME_THREAD;
}

static bool isBulk(const Verdict *verdict, uint64_t bytes)
{
    return bytes >= LARGE && (double)bytes >= MOST * (double)peakOfHeap(verdict);
}

/* A busy program that ends by itself is most likely a batch job. Its waste is judged as such. */
static bool isInSteadyState(const Verdict *verdict, Leak *leak, double gain, double restGain)
{
    const History *history = verdict->leaks.history;
    Window window = leak->rise.window;
    const uint64_t *of = leak->sums.at[window.last].of;
    Lifetime lifetime = lifetimeOf(verdict, leak);
    bool waits = busyShare(history, window.first, window.last) <= 1 - WAITING;
    if (waits || !history->finished) {
        if (leak->kind != FINDING_THUNK_CHAIN &&
            (lifetime == LIFETIME_COMPUTATION || (!waits && lifetime == LIFETIME_THREAD)))
            leak->doubt = "a computation that has not ended may need it";
        return true;
    }
    double rest =
        (double)verdict->heap.at[window.last].of[MEASURE_BYTES] - (double)of[MEASURE_BYTES];
    leak->doubt = "the program was busy until it ended by itself, so it may be a batch job";
    return (leak->kind == FINDING_GROWTH || leak->kind == FINDING_FOREIGN_MEMORY) &&
           !isBulk(verdict, of[MEASURE_STREAM_BYTES]) && leak->rise.isWhole &&
           lifetime != LIFETIME_COMPUTATION && of[MEASURE_TYPES] <= FEW_TYPES &&
           gain >= NOTICEABLE && fabs(restGain) <= fmax(SOME * gain, LITTLE * rest);
}

/* A wide key takes in neighbours that neither grow nor trade with the leak. */
static void leaveOutBystanders(Verdict *verdict, Leak *leak, double gain)
{
    Leaks *leaks = &verdict->leaks;
    const SampleTable *table = &leaks->history->tables[leak->rise.window.last];
    Leak probe = {0};
    for (size_t i = 0; i < table->rowCount; i++) {
        uint64_t key = table->rows[i].keys[KEY_PATH];
        if (leaks->ofRow[leak->rise.window.last][i] != leak ||
            (double)table->rows[i].measures.of[MEASURE_BYTES] < LITTLE * gain)
            continue;
        moveRows(leaks, KEY_PATH, key, leak, &probe);
        measureLeak(leaks, &probe);
        Series bytes = seriesOf(leaks->history, &probe.sums, MEASURE_BYTES);
        bool stands = fmax(largestFall(&bytes, leak->rise.window),
                           floorGain(&bytes, leak->rise.window)) < LITTLE * gain / 2;
        moveRows(leaks, KEY_PATH, key, &probe, stands ? NULL : leak);
    }
}

static const char *doubtOfGrowth(const Verdict *verdict, const Leak *leak)
{
    const History *history = verdict->leaks.history;
    size_t last = leak->rise.window.last;
    if (containerSweepSeconds(leak->row->dataKeeper) > 0)
        return "a reaper sweeps this on a timer, which may not have come round yet";
    if (!verdict->judged)
        return "much of the run has no sample";
    if (history->count <= FEWEST_POINTS)
        return "so few samples cannot rule out a structure that is flushed";
    if (!history->finished && last + 1 < historyRunning(history) &&
        history->tables[last].clock < (1 - LITTLE) * history->endClock)
        return "it grew until the program went idle, as a cache may too";
    return leak->doubt;
}

/* Returns whether the rows are settled, as a finding or as none. */
static bool judgeGrowth(Verdict *verdict, Leak *leak)
{
    Window window = leak->rise.window;
    double gain = gainOf(verdict, &leak->sums, MEASURE_BYTES, window);
    if (leak->level > KEY_PATH)
        leaveOutBystanders(verdict, leak, gain);
    charge(verdict, leak, FINDING_GROWTH, CHARGES[FINDING_GROWTH].growing);
    FindingKind kind = leak->row ? kindOfGrowth(verdict, leak) : NO_FINDING;
    if (kind == NO_FINDING)
        return false;
    charge(verdict, leak, kind, CHARGES[kind].growing);
    if (kind == FINDING_THREADS || kind == FINDING_STABLE_POINTERS)
        return !wasReleased(verdict, leak);
    Series rest = invertedRest(verdict, leak);
    double restGain = -floorGain(&rest, window);
    if (gain > 0 && -restGain >= MOST * gain && largestFall(&rest, window) < SOME * gain) {
        leak->kind = NO_FINDING; /* the data has only moved here */
        return true;
    }
    /* As a heap grows, so does what is too small to be followed by itself. */
    bool isSpillover = leak->row->kind != STRUCTURE_DATA && gain < LITTLE * LITTLE * restGain;
    if (isSpillover || !isInSteadyState(verdict, leak, gain, restGain))
        return false;
    leak->doubt = doubtOfGrowth(verdict, leak);
    if (verdict->leaks.history->endClock < 2 * containerSweepSeconds(leak->row->dataKeeper) &&
        gain < LARGE) {
        leak->kind = NO_FINDING;
        verdict->note = "A reaper's workload grew, as Warp's does between its sweeps every 30 s: "
                        "watch for over a minute to judge it";
    }
    return true;
}

/* Whether a leak is near its greatest size in most tables, and never falls far. */
static bool stays(const Verdict *verdict, const Leak *leak)
{
    Series sizes = seriesOf(verdict->leaks.history, &leak->sums, leak->size);
    size_t tables = historyRunning(verdict->leaks.history), present = 0;
    double peak = sizes.values[leak->peak];
    for (size_t t = 0; t < tables; t++)
        present += sizes.values[t] >= SOME * peak;
    return (double)present >= MOST * (double)tables &&
           (tables == 0 || largestFall(&sizes, (Window){0, tables - 1}) < SOME * peak);
}

/* One sample of a moderate spike is luck, and would give another verdict in the next run. */
static bool wasGlimpsed(const Verdict *verdict, const Leak *leak)
{
    size_t count = verdict->leaks.history->count, seen = 0;
    for (size_t t = 0; t < count; t++)
        seen += (double)sizeAt(leak, t) >= LITTLE * (double)sizeAt(leak, leak->peak);
    return seen == 1 && count > FEWEST_POINTS && leak->peak + 1 < count &&
           sizeAt(leak, leak->peak) < 3 * (uint64_t)LARGE;
}

static bool isLeftOver(const Verdict *verdict, Leak *leak, StructureKind kind)
{
    const History *history = verdict->leaks.history;
    uint64_t left = leak->sums.at[history->count - 1].of[MEASURE_ROOTS];
    leak->doubt = verdict->judged ? "they are left at exit, but their number was not growing"
                                  : "too few samples to see whether their number grows";
    return leak->row->kind == kind &&
           (verdict->judged ? history->finished && left >= LEFT_AT_EXIT : left >= LONG);
}

/* Its consumer is at the tail if the stream was still being drawn out, and was not seen to end
 * before most of the run had passed. */
static bool isHeldStream(const Verdict *verdict, const Leak *leak)
{
    const History *history = verdict->leaks.history;
    size_t peak = leak->peak;
    return peak > 0 && isBulk(verdict, sizeAt(leak, peak)) && sizeAt(leak, peak - 1) > 0 &&
           sizeAt(leak, peak - 1) + LEAST_GAIN < sizeAt(leak, peak) &&
           (peak + 1 == history->count ||
            history->tables[peak + 1].clock >= MOST * history->endClock);
}

static bool isWaste(const Verdict *verdict, Leak *leak)
{
    const uint64_t *of = leak->sums.at[leak->peak].of;
    uint64_t size = of[leak->size];
    double share = (double)size / (double)peakOfHeap(verdict);
    leak->rise = riseOf(verdict, &leak->sums, leak->size, LEAST_GAIN);
    if (leak->rise.gain == 0 && leak->kind == FINDING_STACK) /* its bytes come in chunks */
        leak->rise = riseOf(verdict, &leak->sums, MEASURE_FRAMES, LONG);
    bool lasts = leak->rise.gain > 0 || stays(verdict, leak);
    if (leak->kind == FINDING_THREADS)
        return isLeftOver(verdict, leak, STRUCTURE_THREADS);
    if (leak->kind == FINDING_STABLE_POINTERS)
        return isLeftOver(verdict, leak, STRUCTURE_STABLE_POINTERS);
    if (leak->kind == FINDING_GROWTH)
        return isHeldStream(verdict, leak);
    if (leak->kind == FINDING_PINNED_FRAGMENTATION)
        return size >= LARGE / 4 && share >= SOME && lasts;
    if (leak->rise.gain == 0 && !isBulk(verdict, size))
        leak->doubt = verdict->judged ? "it is long, but was not seen growing throughout"
                                      : "too few samples to see whether it grows";
    uint64_t length = leak->kind == FINDING_STACK ? of[MEASURE_FRAMES] / (of[MEASURE_ROOTS] + 1)
                                                  : of[MEASURE_DEPTH];
    return length >= LONG && ((size >= LARGE && !wasGlimpsed(verdict, leak)) ||
                              (size >= NOTICEABLE && share >= LITTLE && lasts));
}

static bool judgeWaste(const Verdict *verdict, Leak *leak)
{
    static const FindingKind KINDS[] = {FINDING_THREADS, FINDING_STABLE_POINTERS,
                                        FINDING_STACK,   FINDING_THUNK_CHAIN,
                                        FINDING_GROWTH,  FINDING_PINNED_FRAGMENTATION};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        leak->doubt = NULL;
        charge(verdict, leak, KINDS[i], CHARGES[KINDS[i]].waste);
        if (isWaste(verdict, leak))
            return true;
    }
    return false;
}

static void tryKey(Verdict *verdict, KeyLevel level, uint64_t key, bool asWaste)
{
    Leaks *leaks = &verdict->leaks;
    Leak leak = {.level = level};
    if (!asWaste) {
        sumRows(leaks, level, key, &leak.sums);
        leak.rise = anyRise(verdict, &leak.sums);
        if (leak.rise.gain == 0)
            return;
    }
    moveRows(leaks, level, key, NULL, &leak);
    bool found = asWaste ? judgeWaste(verdict, &leak) : judgeGrowth(verdict, &leak);
    Leak *kept = found ? poolCopy(verdict->pool, &leak, 1, sizeof leak) : NULL;
    verdict->pool->failed |= kept && !VECTOR_PUSH(leaks->all, kept);
    moveRows(leaks, level, key, &leak, kept);
}

/* A key without such a row is too small for either test. */
static bool isWorthTrying(const Row *row, KeyLevel level, bool asWaste)
{
    const uint64_t *of = row->measures.of;
    /* Waste must be in one place. But threads change their route with each thing they wait for. */
    if (asWaste && level > KEY_ROUTE && row->kind != STRUCTURE_THREADS)
        return false;
    if (!asWaste)
        return of[MEASURE_BYTES] >= LEAST_GAIN / 8 || of[MEASURE_ROOTS] >= LEAST_ROOTS;
    return of[MEASURE_ROOTS] >= LONG || of[MEASURE_FRAMES] >= LONG || of[MEASURE_DEPTH] >= LONG ||
           of[MEASURE_STREAM_BYTES] + of[MEASURE_PINNED_WASTE] >= NOTICEABLE;
}

static void tryKeys(Verdict *verdict, KeyLevel level, bool asWaste)
{
    const History *history = verdict->leaks.history;
    Table tried = {0};
    for (size_t t = history->count; t-- > 0;) {
        for (size_t i = 0; i < history->tables[t].rowCount; i++) {
            const Row *row = &history->tables[t].rows[i];
            if (verdict->leaks.ofRow[t][i] || !isWorthTrying(row, level, asWaste) ||
                tableFind(&tried, row->keys[level]))
                continue;
            verdict->pool->failed |= !tablePut(&tried, row->keys[level], 0);
            tryKey(verdict, level, row->keys[level], asWaste);
        }
    }
    tableFree(&tried);
}

static bool sawEnough(const History *history)
{
    size_t count = historyRunning(history);
    if (history->deliberate)
        return history->count >= FEWEST_CORES;
    return count >= FEWEST_CORES && history->tables[count - 1].clock >= MOST * history->endClock &&
           history->tables[count - 1].seconds - history->tables[0].seconds >= SHORTEST_RUN;
}

/* A handful of samples can show that nothing grows, but a rise in them may be chance. */
static void judgeByFewSamples(Verdict *verdict)
{
    Verdict trial = *verdict;
    for (KeyLevel level = 0; level < KEY_HEAP; level++)
        tryKeys(&trial, level, false);
    verdict->judged = trial.leaks.all.count == 0;
    for (size_t t = 0; t < trial.leaks.history->count; t++)
        memset(trial.leaks.ofRow[t], 0, trial.leaks.history->tables[t].rowCount * sizeof(Leak *));
    free(trial.leaks.all.items);
}

Verdict *judgeHistory(const History *history, Pool *pool)
{
    Verdict *verdict = poolAlloc(pool, 1, sizeof *verdict);
    for (size_t t = 0; verdict && t < history->count; t++)
        verdict->leaks.ofRow[t] = poolAlloc(pool, history->tables[t].rowCount, sizeof(Leak *));
    if (!verdict || pool->failed)
        return NULL;
    verdict->leaks.history = history;
    verdict->pool = pool;
    bool hasFew = historyRunning(history) <= FEWEST_POINTS;
    verdict->fewest = hasFew ? FEWEST_CORES : FEWEST_POINTS;
    verdict->judged = sawEnough(history);
    sumRows(&verdict->leaks, KEY_HEAP, 0, &verdict->heap);
    bool hasTrends =
        history->deliberate ? verdict->judged : !hasFew && history->endClock > SHORTEST_RUN / 2;
    if (verdict->judged && !hasTrends)
        judgeByFewSamples(verdict);
    for (KeyLevel level = 0; hasTrends && level < KEY_HEAP; level++)
        tryKeys(verdict, level, false);
    tryKeys(verdict, KEY_ROUTE, true);
    tryKeys(verdict, KEY_FAMILY, true);
    if (hasTrends && verdict->leaks.all.count == 0)
        tryKeys(verdict, KEY_HEAP, false);
    return verdict;
}
