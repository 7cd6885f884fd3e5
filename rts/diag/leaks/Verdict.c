/* Note [Evidence]
 * Size is no evidence of a leak, and nor is growth in a batch job, whose input bounds it. So a
 * finding needs one of two things. docs/analyses.md lists the rules; change the two together.
 *
 * Growth in a steady state: a key passes the trend test, and the program was waiting for events
 * meanwhile, or did not end by itself, or kept the rest of its heap level.
 *
 * Waste by nature: a long chain of thunks, functions or frames, the consumed part of a stream,
 * nearly empty pinned blocks, or threads and pointers that are left at the end. No program needs
 * those, so they count in a batch job too.
 *
 * Keys are tried from the narrowest to the widest, and a leak takes its rows out of the wider ones.
 * Samples come when the heap shows something new, so they are uneven, and may be few. No rule asks
 * for a least time, and a part of a run is always a part of its time, not of its samples.
 */
#include "diag/leaks/Verdict.h"

#include "diag/structures/Libraries.h"

#include <math.h>

enum {
    FEWEST_CORES = 3,
    LEAST_GAIN = 128 << 10,        /* bytes that count as growth */
    CLEAR_GAIN = 1 << 20,          /* the same, where other evidence is weak */
    LEAST_FOREIGN_GAIN = 16 << 20, /* the same, outside the heap */
    LEAST_COUNT_GAIN = 20,         /* of threads, stable pointers, frames or links */
    LONG_CHAIN = 1000,             /* links or frames: more than any structure is nested */
    HUGE_CHAIN = 50000,            /* links: more than a program should ever put off */
    LARGE_WASTE = 16 << 20,        /* bytes that count though they soon go */
    LEAST_PINNED_WASTE = 4 << 20,  /* bytes */
    LEAST_CROWD = 5000,            /* threads or stable pointers that count without growing */
    FEW_TYPES = 64,                /* what the same work makes again and again */
    CACHE_FILL_SECONDS = 300,      /* for which a service's tables may grow in good health */
};

static const double WAITING = 0.125;      /* the part of its time that a service is idle */
static const double OTHER_LOAD = 3;       /* times as busy, or as idle */
static const double LAST_PART = 0.125;    /* of a run, in which a program lets go of its data */
static const double EXIT_PART = 1.0 / 32; /* of a run, in which its exit may have begun unseen */
static const double UNSEEN_PART = 0.4;    /* of a run, the most that may follow its last sample */
static const double GOOD_PART = 1.0 / 3;  /* of a leak's size or gain */
static const double JITTER = 1.0 / 32;    /* of a size, by which it varies while it is level */
static const double HEAP_SHARE = 0.125;   /* that lasting waste must have */

static const struct {
    Measure size, count;
} CHARGES[FINDING_KINDS] = {
    [FINDING_THUNK_CHAIN] = {MEASURE_LAZY_BYTES, MEASURE_THUNKS},
    [FINDING_GROWTH] = {MEASURE_BYTES, MEASURE_OBJECTS},
    [FINDING_STABLE_POINTERS] = {MEASURE_BYTES, MEASURE_ROOTS},
    [FINDING_THREADS] = {MEASURE_BYTES, MEASURE_ROOTS},
    [FINDING_STACK] = {MEASURE_BYTES, MEASURE_FRAMES},
    [FINDING_PINNED_FRAGMENTATION] = {MEASURE_PINNED_WASTE, MEASURE_PINNED_OBJECTS},
    [FINDING_FOREIGN_MEMORY] = {MEASURE_BYTES, MEASURE_OBJECTS},
};

static void charge(const Verdict *verdict, Leak *leak, FindingKind kind)
{
    leak->kind = kind;
    leak->size = CHARGES[kind].size;
    leak->count = CHARGES[kind].count;
    measureLeak(&verdict->leaks, leak);
}

static double heapBytes(const Verdict *verdict, size_t table)
{
    return (double)verdict->heap.at[table].of[MEASURE_BYTES];
}

static double busyShare(const History *history, size_t first, size_t last)
{
    const SampleTable *from = &history->tables[first], *to = &history->tables[last];
    return to->clock > from->clock ? 1 - (to->idle - from->idle) / (to->clock - from->clock) : 1;
}

static bool isBatchJob(const History *history, Window window)
{
    return history->finished && busyShare(history, window.first, window.last) > 1 - WAITING;
}

/* A program that ends lets go of its data, and that fall is no cure. */
static Series beforeRelease(const Verdict *verdict, const Sums *sums, Measure measure)
{
    const History *history = verdict->leaks.history;
    Series series = seriesOf(history, sums, measure);
    size_t running = historyRunning(history), count = series.count;
    double top = 0, from = history->finished ? (1 - LAST_PART) * history->endClock : INFINITY;
    for (size_t t = 1; t < count && count == series.count; t++) {
        top = series.times[t - 1] >= from ? fmax(top, series.values[t - 1]) : series.values[t - 1];
        bool isLate = series.times[t] >= from &&
                      series.times[t - 1] >= (1 - 2 * LAST_PART) * history->endClock;
        bool isExit = t >= running ||
                      (history->finished && series.times[t] >= (1 - EXIT_PART) * history->endClock);
        if ((isExit || isLate) && series.values[t] < (1 - JITTER) * top)
            series.count = t;
    }
    return series;
}

/* A service leaks only under load, and a user often stops the load before the service. */
static size_t beforeRest(const History *history, size_t count)
{
    size_t at = count - 1;
    while (!history->finished && at > 1 &&
           history->tables[at].clock > UNSEEN_PART * history->endClock &&
           OTHER_LOAD * OTHER_LOAD * busyShare(history, at - 1, at) < busyShare(history, 0, at - 1))
        at--;
    return at + 1;
}

static Rise riseOf(const Verdict *verdict, const Sums *sums, Measure measure, double leastGain)
{
    Series series = beforeRelease(verdict, sums, measure);
    Rise rise = findRise(&series);
    if (rise.gain < leastGain) {
        series.count = beforeRest(verdict->leaks.history, series.count);
        rise = findRise(&series);
    }
    if (rise.isBrief && !verdict->leaks.history->deliberate)
        leastGain *= (double)CLEAR_GAIN / LEAST_GAIN;
    return rise.gain >= leastGain ? rise : (Rise){0};
}

/* One that is not brief goes first. */
static Rise anyRise(const Verdict *verdict, const Sums *sums)
{
    static const struct {
        Measure measure;
        double leastGain;
    } TESTS[] = {{MEASURE_BYTES, LEAST_GAIN},       {MEASURE_USED_BYTES, LEAST_GAIN},
                 {MEASURE_ROOTS, LEAST_COUNT_GAIN}, {MEASURE_FRAMES, LONG_CHAIN},
                 {MEASURE_DEPTH, LONG_CHAIN},       {MEASURE_PINNED_WASTE, CLEAR_GAIN}};
    Rise best = {0};
    for (size_t i = 0; i < COUNT_OF(TESTS) && (best.gain == 0 || best.isBrief); i++) {
        Rise rise = riseOf(verdict, sums, TESTS[i].measure, TESTS[i].leastGain);
        best = rise.gain > 0 && (best.gain == 0 || !rise.isBrief) ? rise : best;
    }
    return best;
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
    if (leak->level == KEY_HEAP ? bytes < CLEAR_GAIN : kind == STRUCTURE_OTHER)
        return NO_FINDING;
    if (kind == STRUCTURE_FOREIGN)
        return bytes >= LEAST_FOREIGN_GAIN ? FINDING_FOREIGN_MEMORY : NO_FINDING;
    /* Threads change their key with what they wait for, so their total must have gained too. */
    if (gains[MEASURE_ROOTS] >= LEAST_COUNT_GAIN &&
        (kind == STRUCTURE_THREADS || kind == STRUCTURE_STABLE_POINTERS) &&
        fabs(gainOf(verdict, &verdict->heap, MEASURE_ROOTS, leak->rise.window)) >=
            GOOD_PART * gains[MEASURE_ROOTS])
        return kind == STRUCTURE_THREADS ? FINDING_THREADS : FINDING_STABLE_POINTERS;
    if (gains[MEASURE_FRAMES] >= (kind == STRUCTURE_STACK ? LEAST_COUNT_GAIN : LONG_CHAIN))
        return FINDING_STACK;
    if (gains[MEASURE_LINK_BYTES] > GOOD_PART * fmax(bytes, 0) ||
        (gains[MEASURE_DEPTH] >= LEAST_COUNT_GAIN &&
         gains[MEASURE_LAZY_BYTES] >= GOOD_PART * bytes))
        return FINDING_THUNK_CHAIN;
    if (gains[MEASURE_PINNED_WASTE] > fmax(bytes, LEAST_GAIN) && gains[MEASURE_STREAM_BYTES] <= 0)
        return FINDING_PINNED_FRAGMENTATION;
    /* Filling an array that does not grow costs nothing. */
    return bytes >= GOOD_PART * LEAST_GAIN ? FINDING_GROWTH : NO_FINDING;
}

static bool isCrowd(const Leak *leak)
{
    return leak->kind == FINDING_THREADS || leak->kind == FINDING_STABLE_POINTERS;
}

/* Threads that are woken or abandoned as the program exits have not ended. */
static bool wasReleased(const Verdict *verdict, Leak *leak)
{
    const History *history = verdict->leaks.history;
    const SampleTable *last = &history->tables[history->count - 1];
    if (last->isLate && leak->kind == FINDING_THREADS) {
        leak->doubt = "the exit was not seen, so they may have ended just before it";
        return false;
    }
    uint64_t left = leak->sums.at[last - history->tables].of[MEASURE_ROOTS];
    for (size_t i = 0; last->isExit && leak->kind == FINDING_THREADS && i < last->rowCount; i++)
        if (last->rows[i].keys[KEY_ROUTE] == keyOfThreads(THREAD_RUNNABLE) ||
            last->rows[i].keys[KEY_ROUTE] == keyOfDoomedThreads())
            left += last->rows[i].measures.of[MEASURE_ROOTS];
    return (double)left < GOOD_PART * (double)leak->sums.at[leak->peak].of[MEASURE_ROOTS];
}

static bool isLasting(const Leak *leak)
{
    return leak->row->lifetime >= LIFETIME_TAKEN;
}

/* The links or frames of its longest chain in one table, and the bytes of all its links without the
 * data under them. Nothing counts those for functions, so they must be about all that there is. */
typedef struct Chain {
    uint64_t length, bytes;
} Chain;

static Chain chainAt(const Verdict *verdict, const Leak *leak, size_t table)
{
    const uint64_t *of = leak->sums.at[table].of;
    if (leak->kind == FINDING_STACK)
        return (Chain){of[MEASURE_FRAMES] / (of[MEASURE_ROOTS] ?: 1), of[MEASURE_STACK_BYTES]};
    /* A lazy tree of many types has links everywhere, and they are no part of one chain. */
    if (leak->kind == FINDING_THUNK_CHAIN)
        return (Chain){of[MEASURE_DEPTH],
                       of[MEASURE_TYPES] <= FEW_TYPES ? of[MEASURE_LINK_BYTES] : 0};
    const Row *row = largestRow(&verdict->leaks, leak, table);
    return row && wrapsFunctions(row) && of[MEASURE_TYPES] <= FEW_TYPES
               ? (Chain){row->unit.repeats, of[MEASURE_BYTES]}
               : (Chain){0};
}

/* A parser may put off a little work for each line of its input, in a value of its own. */
static bool isNoBatchData(const Verdict *verdict, const Leak *leak)
{
    if (leak->kind == FINDING_STACK && leak->row->unit.keeper != CONTAINER_HANDLERS &&
        sizeAt(leak, leak->peak) < CLEAR_GAIN)
        return false; /* any short mapM leaves that much */
    bool isPutOff = leak->kind != FINDING_STACK && !isLasting(leak);
    /* A job may end in a deep recursion, but never needs to nest handlers. */
    bool nests = leak->row->unit.keeper == CONTAINER_HANDLERS && leak->kind == FINDING_STACK;
    return (leak->rise.isWhole || nests) &&
           chainAt(verdict, leak, leak->rise.window.last - 1).length >=
               (isPutOff ? HUGE_CHAIN : LONG_CHAIN);
}

static bool isHeldStream(const Verdict *verdict, const Leak *leak)
{
    const History *history = verdict->leaks.history;
    size_t peak = leak->peak;
    uint64_t bytes = leak->sums.at[peak].of[MEASURE_STREAM_BYTES];
    uint64_t before = peak > 0 ? leak->sums.at[peak - 1].of[MEASURE_STREAM_BYTES] : 0;
    for (size_t t = 0; t < history->count; t++)
        if ((double)bytes < (1 - GOOD_PART) * heapBytes(verdict, t))
            return false;
    return bytes >= LARGE_WASTE && before > 0 && before + LEAST_GAIN < bytes &&
           (peak + 1 == history->count ||
            history->tables[peak + 1].clock >= (1 - UNSEEN_PART) * history->endClock);
}

/* A busy program may be a service under full load. It then does the same work again and again. A
 * chain beside it is a leak of its own, and no sign of a batch job. */
static bool repeatsItsWork(const Verdict *verdict, const Leak *leak, double gain, double restGain)
{
    Window window = leak->rise.window;
    double chains = gainOf(verdict, &verdict->heap, MEASURE_LINK_BYTES, window) -
                    gainOf(verdict, &leak->sums, MEASURE_LINK_BYTES, window);
    restGain -= fmax(fmin(chains, restGain), 0);
    return (leak->kind == FINDING_GROWTH || leak->kind == FINDING_FOREIGN_MEMORY) &&
           leak->rise.isWhole && leak->row->lifetime != LIFETIME_COMPUTATION &&
           leak->sums.at[leak->peak].of[MEASURE_TYPES] <= FEW_TYPES && gain >= CLEAR_GAIN &&
           fabs(restGain) <= GOOD_PART * gain;
}

/* The entries that a cache takes in stop adding to it, though the work goes on. */
static bool hasFilled(const Verdict *verdict, const Leak *leak)
{
    const History *history = verdict->leaks.history;
    Window window = leak->rise.window;
    Series used = seriesOf(history, &leak->sums, MEASURE_USED_BYTES);
    size_t since = levelSince(&used, window);
    double before = busyShare(history, window.first, since),
           after = busyShare(history, since, window.last);
    return leak->kind == FINDING_GROWTH && since < window.last && before <= 1 - WAITING &&
           OTHER_LOAD * after >= before && OTHER_LOAD * (1 - after) >= 1 - before;
}

/* A wide key takes in neighbours that neither grow nor trade with the leak. */
static void leaveOutBystanders(Verdict *verdict, Leak *leak, double gain)
{
    Leaks *leaks = &verdict->leaks;
    Window window = leak->rise.window;
    const SampleTable *table = &leaks->history->tables[window.last];
    Leak probe = {0};
    for (size_t i = 0; i < table->rowCount; i++) {
        uint64_t key = table->rows[i].keys[KEY_PATH];
        double size = (double)table->rows[i].measures.of[MEASURE_BYTES];
        if (leaks->ofRow[window.last][i] != leak || size < GOOD_PART * gain)
            continue;
        moveRows(leaks, KEY_PATH, key, leak, &probe);
        measureLeak(leaks, &probe);
        Series bytes = seriesOf(leaks->history, &probe.sums, MEASURE_BYTES);
        bool stands = fmax(largestFall(&bytes, window), floorGain(&bytes, window)) <
                      GOOD_PART * GOOD_PART * gain;
        moveRows(leaks, KEY_PATH, key, &probe, stands ? NULL : leak);
    }
}

static const char *doubtOfGrowth(const Verdict *verdict, const Leak *leak)
{
    const History *history = verdict->leaks.history;
    Window window = leak->rise.window;
    const SampleTable *first = &history->tables[window.first],
                      *last = &history->tables[window.last];
    if (leak->rise.isBrief)
        return "few samples show it rising, so it may yet stop or be flushed";
    if (leak->kind == FINDING_THUNK_CHAIN || leak->kind == FINDING_STACK ||
        chainAt(verdict, leak, leak->peak).length >= LONG_CHAIN || isHeldStream(verdict, leak))
        return NULL;
    if (containerSweepSeconds(leak->row->dataKeeper) > 0)
        return "a reaper sweeps this on a timer, which may not have come round yet";
    if (!isCrowd(leak) && isBatchJob(history, window))
        return "the program was busy until it ended by itself, so it may be a batch job";
    if (!isCrowd(leak) && leak->row->lifetime == LIFETIME_COMPUTATION)
        return "a computation that has not ended may need it";
    Series used = seriesOf(history, &leak->sums, MEASURE_USED_BYTES);
    if (leak->kind == FINDING_GROWTH && mayHaveLevelled(&used, window))
        return "it gained little before its last sample, so it may have just filled";
    if (!history->finished && last->clock < (1 - LAST_PART) * history->endClock)
        return "it was not seen growing lately, and a cache stops too when its load does";
    if (!history->finished && last->seconds - first->seconds < CACHE_FILL_SECONDS)
        return "it has been seen growing for under five minutes, as a cache or a pool does while "
               "it fills";
    return leak->doubt;
}

/* What the rest of the heap has gained over a leak's window, and the most that it ever rose. */
static double gainOfRest(const Verdict *verdict, const Leak *leak, double *largestRise)
{
    Series fallen = seriesOf(verdict->leaks.history, &leak->sums, MEASURE_BYTES);
    double top = 0;
    for (size_t t = 0; t < fallen.count; t++)
        top = fmax(top, heapBytes(verdict, t));
    for (size_t t = 0; t < fallen.count; t++)
        fallen.values[t] = top - heapBytes(verdict, t) +
                           (leak->kind == FINDING_FOREIGN_MEMORY ? 0 : fallen.values[t]);
    *largestRise = largestFall(&fallen, leak->rise.window);
    return -floorGain(&fallen, leak->rise.window);
}

/* Returns whether the rows are settled, as a finding or as none. */
static bool judgeGrowth(Verdict *verdict, Leak *leak)
{
    const History *history = verdict->leaks.history;
    Window window = leak->rise.window;
    double gain = gainOf(verdict, &leak->sums, MEASURE_BYTES, window), restRise;
    if (leak->level > KEY_PATH)
        leaveOutBystanders(verdict, leak, gain);
    charge(verdict, leak, FINDING_GROWTH);
    FindingKind kind = leak->row ? kindOfGrowth(verdict, leak) : NO_FINDING;
    if (kind == NO_FINDING ||
        (leak->rise.isBrief && history->finished && !isLasting(leak) && !leak->rise.isWhole))
        return false;
    charge(verdict, leak, kind);
    if (isCrowd(leak) ? wasReleased(verdict, leak) : hasFilled(verdict, leak))
        return false;
    double restGain = gainOfRest(verdict, leak, &restRise);
    bool hasMoved = kind == FINDING_GROWTH && gain > 0 && -restGain >= (1 - GOOD_PART) * gain &&
                    restRise < GOOD_PART * gain;
    if (hasMoved) {
        leak->kind = NO_FINDING;
        return true;
    }
    if (!isCrowd(leak) && isBatchJob(history, window) && !isNoBatchData(verdict, leak) &&
        !repeatsItsWork(verdict, leak, gain, restGain)) {
        if (leak->rise.isWhole && gain >= LARGE_WASTE && gain > (double)verdict->batchBytes)
            verdict->batchBytes = leak->sums.at[leak->peak].of[MEASURE_BYTES];
        return false;
    }
    leak->doubt = doubtOfGrowth(verdict, leak);
    if (history->endClock < 2 * containerSweepSeconds(leak->row->dataKeeper) &&
        sizeAt(leak, leak->peak) < LARGE_WASTE) {
        leak->kind = NO_FINDING;
        verdict->note = "A reaper's workload grew, as Warp's does between its sweeps every 30 s: "
                        "watch for over a minute to judge it";
    }
    return true;
}

/* Whether some waste is a fair share of the heap for most of the run. A table stands for the time
 * until halfway to its neighbours. */
static bool lasts(const Verdict *verdict, const Leak *leak)
{
    const History *history = verdict->leaks.history;
    size_t last = historyRunning(history) > 0 ? historyRunning(history) - 1 : 0;
    double balance = 0, from = 0;
    for (size_t t = 0; t <= last; t++) {
        Chain chain = leak->kind == FINDING_PINNED_FRAGMENTATION
                          ? (Chain){LONG_CHAIN, sizeAt(leak, t)}
                          : chainAt(verdict, leak, t);
        double to = t < last ? (history->tables[t].clock + history->tables[t + 1].clock) / 2
                             : history->endClock;
        double time = last > 0 ? to - from : 1;
        bool isThere =
            chain.length >= LONG_CHAIN && (double)chain.bytes >= HEAP_SHARE * heapBytes(verdict, t);
        balance += isThere ? time : -time;
        from = to;
    }
    return balance > 0;
}

/* A program may compose a long function once, and then use it. That stays all but the same. */
static bool isComplete(const Verdict *verdict, const Leak *leak)
{
    size_t alike = 0, count = verdict->leaks.history->count;
    for (size_t t = 0; t < count; t++)
        alike +=
            fabs((double)sizeAt(leak, t) / (double)sizeAt(leak, leak->peak) - 1) < JITTER * JITTER;
    return leak->peak == 0 || alike > 1;
}

static bool isWaste(const Verdict *verdict, Leak *leak)
{
    const History *history = verdict->leaks.history;
    leak->rise = anyRise(verdict, &leak->sums);
    if (isCrowd(leak)) {
        leak->doubt = "so many are left, though their number was not seen growing";
        return leak->row->kind == (leak->kind == FINDING_THREADS ? STRUCTURE_THREADS
                                                                 : STRUCTURE_STABLE_POINTERS) &&
               (history->finished || history->count == 1) &&
               leak->sums.at[history->count - 1].of[MEASURE_ROOTS] >= LEAST_CROWD;
    }
    leak->doubt = NULL;
    if (leak->kind == FINDING_PINNED_FRAGMENTATION)
        return sizeAt(leak, leak->peak) >= LEAST_PINNED_WASTE && lasts(verdict, leak);
    if (leak->kind == FINDING_GROWTH && isHeldStream(verdict, leak))
        return true;
    Chain chain = chainAt(verdict, leak, leak->peak);
    if (chain.length >= HUGE_CHAIN && leak->kind == FINDING_THUNK_CHAIN && isLasting(leak))
        return true;
    bool isLastingWaste = chain.bytes >= LEAST_GAIN && lasts(verdict, leak);
    bool hasGrown = leak->rise.gain > 0 || (isLastingWaste && !isComplete(verdict, leak));
    leak->doubt = hasGrown ? NULL : "it is long, but was not seen growing throughout";
    /* A Builder that is flushed now and then is such a chain too. */
    if (leak->kind == FINDING_GROWTH)
        return isLastingWaste && hasGrown && (leak->rise.gain > 0 || chain.bytes >= CLEAR_GAIN);
    return isLastingWaste || (chain.length >= LONG_CHAIN && chain.bytes >= LARGE_WASTE);
}

static bool judgeWaste(const Verdict *verdict, Leak *leak)
{
    static const FindingKind KINDS[] = {FINDING_THREADS, FINDING_STABLE_POINTERS,
                                        FINDING_STACK,   FINDING_THUNK_CHAIN,
                                        FINDING_GROWTH,  FINDING_PINNED_FRAGMENTATION};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        charge(verdict, leak, KINDS[i]);
        if (isWaste(verdict, leak))
            return true;
    }
    return false;
}

/* One step cannot be told from a buffer that will be flushed, and cannot be cleared either. */
static bool judgeLastStep(Verdict *verdict, Leak *leak)
{
    const History *history = verdict->leaks.history;
    charge(verdict, leak, FINDING_GROWTH);
    Series bytes = beforeRelease(verdict, &leak->sums, MEASURE_BYTES);
    bool isForeign = leak->row->kind == STRUCTURE_FOREIGN;
    Rise rise = findRise(&bytes);
    double jump = rise.gain > 0 && !rise.isBrief ? 0 : lastJump(&bytes);
    if (jump >= (isForeign ? LEAST_FOREIGN_GAIN : CLEAR_GAIN) &&
        (isForeign || heapBytes(verdict, bytes.count - 1) - heapBytes(verdict, bytes.count - 2) >=
                          GOOD_PART * jump) &&
        (!history->finished ||
         (isLasting(leak) && !isBatchJob(history, (Window){0, bytes.count - 1}))))
        verdict->unjudged =
            "the heap was rising at the end, too briefly to judge; watch for longer";
    return false;
}

typedef enum Test { TEST_GROWTH, TEST_WASTE, TEST_LAST_STEP } Test;

static void tryKey(Verdict *verdict, KeyLevel level, uint64_t key, Test test)
{
    Leaks *leaks = &verdict->leaks;
    Leak leak = {.level = level};
    if (test == TEST_GROWTH) {
        sumRows(leaks, level, key, &leak.sums);
        leak.rise = anyRise(verdict, &leak.sums);
        if (leak.rise.gain == 0)
            return;
    }
    moveRows(leaks, level, key, NULL, &leak);
    bool found = test == TEST_GROWTH  ? judgeGrowth(verdict, &leak)
                 : test == TEST_WASTE ? judgeWaste(verdict, &leak)
                                      : judgeLastStep(verdict, &leak);
    Leak *kept = found ? poolCopy(verdict->pool, &leak, 1, sizeof leak) : NULL;
    verdict->pool->failed |= kept && !VECTOR_PUSH(leaks->all, kept);
    moveRows(leaks, level, key, &leak, kept);
}

/* Only for speed: a key without such a row is too small for the test. */
static bool isWorthTrying(const Row *row, KeyLevel level, Test test)
{
    const uint64_t *of = row->measures.of;
    if (test == TEST_GROWTH)
        return of[MEASURE_BYTES] >= LEAST_GAIN / 8 || of[MEASURE_ROOTS] >= LEAST_COUNT_GAIN;
    if (test == TEST_LAST_STEP)
        return of[MEASURE_BYTES] >= CLEAR_GAIN;
    /* Waste must be in one place. But threads change their route with each thing they wait for. */
    return (level <= KEY_ROUTE || row->kind == STRUCTURE_THREADS) &&
           (of[MEASURE_ROOTS] + of[MEASURE_FRAMES] + of[MEASURE_DEPTH] + row->unit.repeats >=
                LONG_CHAIN ||
            of[MEASURE_STREAM_BYTES] + of[MEASURE_PINNED_WASTE] >= LEAST_PINNED_WASTE);
}

static void tryKeys(Verdict *verdict, KeyLevel level, Test test)
{
    const History *history = verdict->leaks.history;
    Table tried = {0};
    for (size_t t = history->count; t-- > 0;) {
        for (size_t i = 0; i < history->tables[t].rowCount; i++) {
            const Row *row = &history->tables[t].rows[i];
            if (verdict->leaks.ofRow[t][i] || !isWorthTrying(row, level, test) ||
                tableFind(&tried, row->keys[level]))
                continue;
            verdict->pool->failed |= !tablePut(&tried, row->keys[level], 0);
            tryKey(verdict, level, row->keys[level], test);
        }
    }
    tableFree(&tried);
}

static const char *whatWasMissed(const Verdict *verdict)
{
    const History *history = verdict->leaks.history;
    if (history->deliberate)
        return history->count < FEWEST_CORES ? "that takes three cores or more" : NULL;
    /* A program whose heap stays small gives no cause for a sample. */
    if (historyRunning(history) < 2 &&
        !(history->count > 0 && history->finished && heapBytes(verdict, 0) < CLEAR_GAIN))
        return "there were too few samples";
    if (history->tables[history->count - 1].clock < (1 - UNSEEN_PART) * history->endClock)
        return "no sample shows the last part of the run";
    return NULL;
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
    sumRows(&verdict->leaks, KEY_HEAP, 0, &verdict->heap);
    for (KeyLevel level = 0; level < KEY_HEAP; level++)
        tryKeys(verdict, level, TEST_GROWTH);
    tryKeys(verdict, KEY_PATH, TEST_WASTE);
    tryKeys(verdict, KEY_ROUTE, TEST_WASTE);
    tryKeys(verdict, KEY_FAMILY, TEST_WASTE);
    if (verdict->leaks.all.count == 0)
        tryKeys(verdict, KEY_HEAP, TEST_GROWTH);
    verdict->unjudged = whatWasMissed(verdict);
    if (!verdict->unjudged && verdict->leaks.all.count == 0)
        tryKeys(verdict, KEY_ROUTE, TEST_LAST_STEP);
    return verdict;
}
