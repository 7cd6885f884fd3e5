/* Verdicts on simulated runs, whose structures follow known curves. No process and no clock. */
#include "Cmocka.h"
#include "Synth.h"

#include "diag/leaks/Findings.h"

#include <math.h>
#include <stdlib.h>

enum { MB = 1000000, HOUR = 3600, DAY = 24 * HOUR, MOST_PARTS = 3, LINK_BYTES = 24 };

/* Megabytes, at a time in seconds. */
typedef double Curve(double time);

typedef enum Stuff { DATA, CHAIN, STREAM, FRAMES, THREADS, FOREIGN, POINTERS, FUNCTIONS } Stuff;

typedef struct Part {
    Curve *size;
    Stuff stuff;
    Lifetime lifetime;
    uint64_t route, owner; /* all parts of one Stuff are of one family */
    uint64_t types;
    uint64_t deadWeaks;
    Container keeper;
    const char *subject, *line;
} Part;

typedef struct Run {
    Part parts[MOST_PARTS];
    double seconds, gap;
    double growth; /* if not 0, the gap before each sample is this many times the one before */
    double busy, restsFrom; /* its share of the time; and, if not 0, when that drops to nothing */
    double unseenFrom;      /* if not 0, no sample comes after this */
    double lastLook;        /* if not 0, one more sample comes then all the same */
    bool finished, leavesThreads, exitIsLate;
} Run;

static Row rowOf(const Part *part, double time)
{
    static const StructureKind KINDS[] = {[FRAMES] = STRUCTURE_STACK,
                                          [THREADS] = STRUCTURE_THREADS,
                                          [FOREIGN] = STRUCTURE_FOREIGN,
                                          [POINTERS] = STRUCTURE_STABLE_POINTERS,
                                          [FUNCTIONS] = STRUCTURE_DATA};
    uint64_t bytes = (uint64_t)(part->size(time) * MB), route = hashMix(part->stuff, part->route);
    Row row = {KINDS[part->stuff],
               part->lifetime,
               {hashMix(route, part->owner), hashMix(route, part->owner), route, part->stuff + 1,
                part->stuff + 1, part->stuff == FOREIGN},
               .dataKeeper = part->keeper,
               .subject = part->subject,
               .unit.code.location = part->line};
    uint64_t *of = row.measures.of;
    of[MEASURE_BYTES] = of[MEASURE_USED_BYTES] = bytes;
    of[MEASURE_OBJECTS] = bytes / LINK_BYTES;
    of[MEASURE_TYPES] = part->types;
    of[MEASURE_DEAD_WEAKS] = part->deadWeaks;
    /* Half of a chain or a stack is the data that it holds. */
    if (part->stuff == CHAIN) {
        of[MEASURE_LAZY_BYTES] = bytes;
        of[MEASURE_LINK_BYTES] = bytes / 2;
        of[MEASURE_THUNKS] = of[MEASURE_LINKS] = of[MEASURE_DEPTH] = bytes / 2 / LINK_BYTES;
    }
    if (part->stuff == FUNCTIONS)
        row.unit = (Unit){SHAPE_FUNCTIONS, .repeats = bytes / 2 / LINK_BYTES};
    of[MEASURE_STACK_BYTES] = part->stuff == FRAMES ? bytes / 2 : 0;
    of[MEASURE_FRAMES] = of[MEASURE_STACK_BYTES] / LINK_BYTES;
    of[MEASURE_STREAM_BYTES] = part->stuff == STREAM ? bytes : 0;
    of[MEASURE_ROOTS] = part->stuff == THREADS || part->stuff == POINTERS ? bytes / 1000 : 0;
    return row;
}

static void addTable(History *history, const Run *run, double time, bool isExit)
{
    double busy = run->busy * (run->restsFrom > 0 ? fmin(time, run->restsFrom) : time);
    SampleTable table = {time, time, time - busy, .isExit = isExit,
                         .isLate = isExit && run->exitIsLate};
    table.rows = poolAlloc(&table.pool, MOST_PARTS, sizeof *table.rows);
    for (const Part *part = run->parts; part < run->parts + MOST_PARTS && part->size; part++)
        if (part->size(time) > 0 && (!isExit || (part->stuff == THREADS && run->leavesThreads)))
            table.rows[table.rowCount++] = rowOf(part, time);
    historyAdd(history, &table);
}

typedef struct Outcome {
    size_t count;
    Finding first;
    bool judged, hasNote;
    uint64_t batchBytes;
} Outcome;

static Outcome judge(Run run)
{
    History *history = calloc(1, sizeof *history);
    Pool pool = {0};
    Report report = {0};
    uint64_t seed = 7;
    run.seconds = run.seconds > 0 ? run.seconds : 10;
    run.gap = run.gap > 0 ? run.gap : run.seconds / 30;
    double time = 0, last = run.unseenFrom > 0 ? run.unseenFrom : run.seconds;
    while ((time += run.gap * (0.6 + (double)randomBelow(&seed, 80) / 100)) < last) {
        addTable(history, &run, time, false);
        run.gap *= run.growth > 0 ? run.growth : 1;
    }
    if (run.lastLook > 0)
        addTable(history, &run, run.lastLook, false);
    if (run.finished)
        addTable(history, &run, run.seconds, true);
    history->endClock = run.seconds;
    history->finished = run.finished;
    const char *note = drawFindings(history, NULL, 0, &pool, &report);
    assert_false(pool.failed);
    Outcome outcome = {report.findingCount, .judged = report.growthJudged, .hasNote = note,
                       .batchBytes = report.batchBytes};
    if (report.findingCount > 0)
        outcome.first = report.findings[0];
    poolFree(&pool);
    historyFree(history);
    free(history);
    return outcome;
}

static Finding only(Run run, FindingKind kind)
{
    Outcome outcome = judge(run);
    assert_int_equal(outcome.count, 1);
    assert_int_equal(outcome.first.kind, kind);
    return outcome.first;
}

static void expectNone(Run run)
{
    Outcome outcome = judge(run);
    assert_true(outcome.judged);
    assert_int_equal(outcome.count, 0);
}

static double rises(double time)
{
    return 4 * time;
}

static double falls(double time)
{
    return 40 - rises(time);
}

static double large(double time)
{
    return 300 + 0 * time;
}

static double swings(double time)
{
    return 200 * fmod(time * 7.3, 1) + 1;
}

#define LASTING .lifetime = LIFETIME_LASTING

TEST(aServicesLeakIsSureAndHasItsSizeAndRate)
{
    Finding finding =
        only((Run){{{rises, LASTING}}, .busy = 0.3, .finished = true}, FINDING_GROWTH);
    assert_in_range(finding.bytes, 38 * MB, 40 * MB);
    assert_int_equal(finding.count, finding.bytes / LINK_BYTES);
    assert_float_equal(finding.bytesPerSecond / MB, 4, 0.01);
    assert_null(finding.doubt);
}

TEST(aLeakIsNotChargedWithItsNeighbours)
{
    Finding finding =
        only((Run){.parts = {{rises, LASTING}, {large, LASTING, .owner = 1}, {swings, .route = 1}}},
             FINDING_GROWTH);
    assert_in_range(finding.bytes, 38 * MB, 40 * MB);
}

static double inFront(double time)
{
    return rises(time) * fmod(time * 3.1, 1);
}

static double behind(double time)
{
    return rises(time) - inFront(time);
}

TEST(partsThatTradeDataAreOneLeak)
{
    Run run = {
        .parts = {{inFront, LASTING}, {behind, LASTING, .route = 1}, {large, LASTING, .route = 2}}};
    assert_in_range(only(run, FINDING_GROWTH).bytes, 30 * MB, 40 * MB);
}

TEST(twoLeaksAreTwoFindings)
{
    assert_int_equal(judge((Run){.parts = {{rises, LASTING}, {rises, LASTING, .owner = 1}}}).count,
                     2);
}

TEST(dataThatOnlyMovesIsNone)
{
    expectNone((Run){.parts = {{rises, LASTING}, {falls, STREAM, LASTING}}});
}

TEST(threadsThatOnlyChangeWhatTheyWaitForAreNone)
{
    expectNone((Run){.parts = {{rises, THREADS}, {falls, THREADS, .route = 1}}});
}

TEST(aBatchJobIsNotAccusedOfWhatItComputes)
{
    Run batch = {{{rises, .lifetime = LIFETIME_COMPUTATION}}, .busy = 1, .finished = true};
    expectNone(batch);
    assert_in_range(judge(batch).batchBytes, 38 * MB, 40 * MB);
    batch.parts[0] = (Part){rises, LASTING, .types = 300};
    expectNone(batch);
    batch.parts[0].types = 3;
    assert_non_null(only(batch, FINDING_GROWTH).doubt);
}

TEST(aTableOfAServiceThatRunsOnIsSureOnlyAfterMinutes)
{
    assert_non_null(only((Run){{{rises, LASTING}}, .seconds = 90}, FINDING_GROWTH).doubt);
    assert_null(only((Run){{{rises, LASTING}}, .seconds = 600}, FINDING_GROWTH).doubt);
    assert_null(only((Run){{{rises, CHAIN, LASTING}}, .seconds = 90}, FINDING_THUNK_CHAIN).doubt);
}

static double fillsLate(double time)
{
    return rises(fmin(time, 9));
}

TEST(aCacheThatHasFilledIsNoneThoughThatTookMostOfTheRun)
{
    Run run = {{{fillsLate, LASTING}}, .gap = 0.25, .busy = 0.3, .finished = true};
    expectNone(run);
    run.restsFrom = 9; /* it stopped only because the work did */
    only(run, FINDING_GROWTH);
}

TEST(wasteCountsInABatchJob)
{
    Run batch = {{{rises, CHAIN, .lifetime = LIFETIME_COMPUTATION}}, .busy = 1, .finished = true};
    Finding chain = only(batch, FINDING_THUNK_CHAIN);
    assert_null(chain.doubt);
    assert_in_range(chain.bytes, 38 * MB, 40 * MB);
    assert_int_equal(chain.count, chain.bytes / 2 / LINK_BYTES);
    batch.parts[0].stuff = FRAMES;
    assert_in_range(only(batch, FINDING_STACK).bytes, 38 * MB, 40 * MB);
    batch.parts[0].stuff = STREAM;
    assert_null(only(batch, FINDING_GROWTH).doubt);
}

static double isForced(double time)
{
    return time < 7.5 ? rises(time) : 30 * (10 - time) / 2.5;
}

static double whileForcing(double time)
{
    return 40 * fmax(time - 7.5, 0);
}

TEST(theStackThatForcesAChainIsNoSecondFinding)
{
    only((Run){{{isForced, CHAIN, LASTING}, {whileForcing, .stuff = FRAMES}}, .finished = true},
         FINDING_THUNK_CHAIN);
}

static double unwindsAndReturns(double time)
{
    return time < 7.5 ? time : time < 8.7 ? 0.1 : 12 * (time - 8.7);
}

static double builtByUnwinding(double time)
{
    return time < 7.5 ? 0 : 10;
}

TEST(aStackThatUnwindsIntoAChainWhichIsForcedIsAStack)
{
    Run run = {{{unwindsAndReturns, FRAMES, .lifetime = LIFETIME_THREAD},
                {builtByUnwinding, .stuff = CHAIN}},
               .finished = true};
    assert_null(only(run, FINDING_STACK).doubt);
}

static double spikes(double time)
{
    return time > 5 && time < 5.3 ? 8 : 0;
}

static double spikesHighAndEarly(double time)
{
    return 20 * spikes(time + 3);
}

TEST(aSpikeCountsIfAVariableHoldsItOrItIsLarge)
{
    Run run = {
        {{spikes, .stuff = CHAIN}, {large, LASTING}}, .gap = 0.2, .busy = 1, .finished = true};
    expectNone(run);
    run.parts[0].lifetime = LIFETIME_LASTING;
    assert_null(only(run, FINDING_THUNK_CHAIN).doubt);
    run.parts[0] = (Part){spikesHighAndEarly, .stuff = CHAIN};
    only(run, FINDING_THUNK_CHAIN);
}

TEST(aLargerSpikeDoesNotHideASmaller)
{
    Run run = {{{spikes, CHAIN, LASTING, .line = "A.hs:1"},
                {spikesHighAndEarly, CHAIN, LASTING, .owner = 1, .line = "A.hs:2"}},
               .gap = 0.2,
               .busy = 1,
               .finished = true};
    assert_int_equal(judge(run).count, 2);
}

static double trickles(double time)
{
    return time / 10;
}

TEST(aChainInABusyProgramCountsWhateverElseIsLarger)
{
    Run run = {{{trickles, CHAIN, LASTING}, {large, LASTING}}, .busy = 1, .finished = true};
    only(run, FINDING_THUNK_CHAIN);
    run.parts[0] = (Part){rises, FRAMES, .lifetime = LIFETIME_THREAD};
    only(run, FINDING_STACK);
}

static double halfAsFast(double time)
{
    return rises(time) / 2;
}

TEST(aChainDoesNotHideATableInABusyService)
{
    Run run = {{{halfAsFast, CHAIN, LASTING}, {rises, LASTING}}, .busy = 1, .finished = true};
    assert_int_equal(judge(run).count, 2);
}

static double floods(double time)
{
    return 20 * time;
}

TEST(stablePointersExplainForeignMemoryOnlyIfTheyAreWrappersAndEnough)
{
    Run run = {
        .parts = {{rises, FOREIGN, LASTING}, {rises, POINTERS, LASTING, .subject = "FUN_1_0"}}};
    assert_true(only(run, FINDING_STABLE_POINTERS).foreignBytes > 30 * MB);
    run.parts[1].subject = "I#";
    assert_int_equal(judge(run).count, 2);
    run.parts[0].size = floods;
    run.parts[1] = (Part){trickles, POINTERS, LASTING, .subject = "FUN_1_0"};
    assert_int_equal(judge(run).count, 2);
}

TEST(aLeakExplainsForeignMemoryByItsShareOfTheFinalizersThatWait)
{
    Run run = {.parts = {{rises, FOREIGN, LASTING, .deadWeaks = 2000}, {rises, DATA, LASTING}}};
    assert_true(only(run, FINDING_GROWTH).foreignBytes > 30 * MB);
    run.parts[0].deadWeaks = 100;
    assert_int_equal(judge(run).count, 2);
    run.parts[0].deadWeaks = 2000;
    run.parts[2] = (Part){large, DATA, LASTING, .route = 1, .owner = 1};
    assert_int_equal(judge(run).count, 2);
}

static double creeps(double time)
{
    return time / 100;
}

TEST(aSmallChainIsAChainOnceItIsDeep)
{
    only((Run){.parts = {{creeps, CHAIN, LASTING}}}, FINDING_THUNK_CHAIN);
    expectNone((Run){.parts = {{creeps, DATA, LASTING}}});
}

TEST(threadsCountOnlyIfTheyAreLeft)
{
    Run run = {{{rises, THREADS, LASTING}}, .finished = true, .leavesThreads = true};
    assert_int_equal(only(run, FINDING_THREADS).count, 40000);
    run.leavesThreads = false;
    expectNone(run);
    run.exitIsLate = true;
    assert_non_null(judge(run).first.doubt);
}

TEST(foreignMemoryIsAFindingOnceItIsLarge)
{
    only((Run){.parts = {{rises, FOREIGN, LASTING}, {large, LASTING}}}, FINDING_FOREIGN_MEMORY);
    expectNone((Run){{{rises, FOREIGN, LASTING}}, .seconds = 3});
}

static double stopsWithTheLoad(double time)
{
    return rises(fmin(time, 7));
}

TEST(aLeakIsFoundThoughItsLoadStoppedFirst)
{
    Run run = {{{stopsWithTheLoad, LASTING}}, .busy = 0.3};
    expectNone(run);
    run.restsFrom = 7;
    assert_non_null(only(run, FINDING_GROWTH).doubt);
}

TEST(growthIsUnsureIfItMayHaveStoppedBetweenTheLastTwoSamples)
{
    Run run = {
        {{rises, LASTING}}, .seconds = 8, .unseenFrom = 6.95, .lastLook = 7.9, .finished = true};
    assert_null(only(run, FINDING_GROWTH).doubt);
    run.parts[0].size = stopsWithTheLoad;
    assert_non_null(only(run, FINDING_GROWTH).doubt);
}

TEST(aRunWhoseEndWasNotSeenIsNeverAllClear)
{
    assert_false(judge((Run){{{large, LASTING}}, .unseenFrom = 5}).judged);
    assert_non_null(only((Run){{{rises, LASTING}}, .unseenFrom = 5}, FINDING_GROWTH).doubt);
}

static double smallBatches(double time)
{
    return 0.1 + fmod(time, M_SQRT1_2) / 3;
}

static double largeBatches(double time)
{
    return 10 * smallBatches(time);
}

TEST(aChainOfFunctionsThatIsFlushedCountsOnlyIfItIsLarge)
{
    expectNone((Run){{{smallBatches, FUNCTIONS, LASTING}}, .finished = true});
    only((Run){{{largeBatches, FUNCTIONS, LASTING}}, .finished = true}, FINDING_GROWTH);
}

TEST(theExitIsNoCureHoweverLongAfterTheLastSample)
{
    for (int from = 3; from <= 9; from++)
        assert_int_equal(
            judge((Run){{{rises, LASTING}}, .unseenFrom = from, .finished = true}).count, 1);
}

static double goesInTheFinalGc(double time)
{
    return time < 9.9 ? rises(time) : 0;
}

TEST(anExitThatPassedForASampleIsNoCureEither)
{
    Run run = {{{goesInTheFinalGc, LASTING}}, .lastLook = 9.95, .finished = true};
    for (int from = 3; from <= 9; from++) {
        run.unseenFrom = from;
        assert_int_equal(judge(run).count, 1);
    }
}

TEST(aFewSamplesCanClearAProgramOrMakeItSuspect)
{
    expectNone((Run){{{large, LASTING}}, .gap = 4.2});
    assert_non_null(
        only((Run){{{rises, LASTING}}, .gap = 2.6, .finished = true}, FINDING_GROWTH).doubt);
}

static double risesAtOnce(double time)
{
    return rises(20 * time);
}

TEST(aRunOfMillisecondsWithUnevenSamplesIsJudged)
{
    Run run = {
        {{risesAtOnce, LASTING}}, .seconds = 0.1, .gap = 0.003, .growth = 1.25, .finished = true};
    only(run, FINDING_GROWTH);
    run.parts[0].size = large;
    expectNone(run);
}

static double loadsAtStart(double time)
{
    return rises(fmin(time, 5.5));
}

TEST(aLongLevelTimeCountsThoughFewSamplesFallInIt)
{
    expectNone((Run){{{loadsAtStart, LASTING}}, .gap = 0.05, .growth = 1.35, .finished = true});
}

static double startsAtTwentyFive(double time)
{
    return 0.1 + fmax(time - 25, 0);
}

TEST(aRiseAtTheEndIsFoundOrNotJudged)
{
    Run run = {{{startsAtTwentyFive, LASTING}, {large, LASTING, .route = 1}}, .gap = 3};
    for (int seconds = 31; seconds <= 45; seconds++) {
        run.seconds = seconds;
        Outcome outcome = judge(run);
        if (outcome.count == 0 && (outcome.judged || seconds >= 37))
            fail_msg("the rise is missed after %d s", seconds);
    }
}

TEST(aReapersListIsALeakOnlyIfItOutlastsTwoSweeps)
{
    Run run = {{{trickles, LASTING, .keeper = CONTAINER_REAPER}}, .seconds = 55};
    expectNone(run);
    assert_true(judge(run).hasNote);
    run.seconds = 70;
    assert_non_null(only(run, FINDING_GROWTH).doubt);
}

/* Sessions follow the day, and a burst of a few minutes doubles them every seven hours. */
static double dailySessions(double time)
{
    double daily = 60 - 40 * cos(2 * M_PI * time / DAY);
    return fmod(time, 7 * HOUR) < 300 ? 2 * daily : daily;
}

static double fillsForADay(double time)
{
    return 500 * (1 - exp(-5 * time / DAY));
}

static double leaksFromDaySix(double time)
{
    return 2 + 30 * fmax(time / DAY - 5, 0);
}

static double leaksFromDayThirty(double time)
{
    return leaksFromDaySix(time - 24 * DAY);
}

TEST(daysOfAServiceAreJudgedRightlyAtEveryHour)
{
    Run run = {{{dailySessions, LASTING},
                {fillsForADay, LASTING, .route = 1},
                {leaksFromDaySix, LASTING, .route = 2}},
               .gap = 120,
               .busy = 0.2};
    for (int hour = 48; hour <= 7 * 24; hour++) {
        run.seconds = hour * HOUR;
        Outcome outcome = judge(run);
        bool leaks = hour > 5 * 24, shows = hour >= 5 * 24 + 6;
        if (outcome.count > leaks || outcome.count < shows ||
            (outcome.count > 0 && (double)outcome.first.bytes > leaksFromDaySix(run.seconds) * MB))
            fail_msg("hour %d has %zu findings", hour, outcome.count);
    }
}

TEST(aMonthStillShowsALeakOfItsLastDay)
{
    Run run = {{{dailySessions, LASTING}, {leaksFromDayThirty, LASTING, .route = 2}},
               .seconds = 30 * DAY,
               .gap = 30,
               .busy = 0.2};
    assert_float_equal(only(run, FINDING_GROWTH).bytesPerSecond * DAY / MB, 30, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aServicesLeakIsSureAndHasItsSizeAndRate),
        cmocka_unit_test(aLeakIsNotChargedWithItsNeighbours),
        cmocka_unit_test(partsThatTradeDataAreOneLeak),
        cmocka_unit_test(twoLeaksAreTwoFindings),
        cmocka_unit_test(dataThatOnlyMovesIsNone),
        cmocka_unit_test(threadsThatOnlyChangeWhatTheyWaitForAreNone),
        cmocka_unit_test(aBatchJobIsNotAccusedOfWhatItComputes),
        cmocka_unit_test(aTableOfAServiceThatRunsOnIsSureOnlyAfterMinutes),
        cmocka_unit_test(aCacheThatHasFilledIsNoneThoughThatTookMostOfTheRun),
        cmocka_unit_test(wasteCountsInABatchJob),
        cmocka_unit_test(theStackThatForcesAChainIsNoSecondFinding),
        cmocka_unit_test(aStackThatUnwindsIntoAChainWhichIsForcedIsAStack),
        cmocka_unit_test(aSpikeCountsIfAVariableHoldsItOrItIsLarge),
        cmocka_unit_test(aLargerSpikeDoesNotHideASmaller),
        cmocka_unit_test(aChainInABusyProgramCountsWhateverElseIsLarger),
        cmocka_unit_test(stablePointersExplainForeignMemoryOnlyIfTheyAreWrappersAndEnough),
        cmocka_unit_test(aLeakExplainsForeignMemoryByItsShareOfTheFinalizersThatWait),
        cmocka_unit_test(aSmallChainIsAChainOnceItIsDeep),
        cmocka_unit_test(threadsCountOnlyIfTheyAreLeft),
        cmocka_unit_test(foreignMemoryIsAFindingOnceItIsLarge),
        cmocka_unit_test(aLeakIsFoundThoughItsLoadStoppedFirst),
        cmocka_unit_test(growthIsUnsureIfItMayHaveStoppedBetweenTheLastTwoSamples),
        cmocka_unit_test(aRunWhoseEndWasNotSeenIsNeverAllClear),
        cmocka_unit_test(aChainOfFunctionsThatIsFlushedCountsOnlyIfItIsLarge),
        cmocka_unit_test(theExitIsNoCureHoweverLongAfterTheLastSample),
        cmocka_unit_test(anExitThatPassedForASampleIsNoCureEither),
        cmocka_unit_test(aFewSamplesCanClearAProgramOrMakeItSuspect),
        cmocka_unit_test(aRunOfMillisecondsWithUnevenSamplesIsJudged),
        cmocka_unit_test(aLongLevelTimeCountsThoughFewSamplesFallInIt),
        cmocka_unit_test(aChainDoesNotHideATableInABusyService),
        cmocka_unit_test(aRiseAtTheEndIsFoundOrNotJudged),
        cmocka_unit_test(aReapersListIsALeakOnlyIfItOutlastsTwoSweeps),
        cmocka_unit_test(daysOfAServiceAreJudgedRightlyAtEveryHour),
        cmocka_unit_test(aMonthStillShowsALeakOfItsLastDay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
