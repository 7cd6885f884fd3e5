/* The verdicts, on structures whose sizes follow known curves. */
#include "Cmocka.h"
#include "Curves.h"

#include "diag/Intake.h"
#include "diag/Pacer.h"

#include <math.h>

TEST(aLeakHasItsSizeAndRate)
{
    Finding finding = findingOf((Run){.parts = {{rises, .family = LIST}}, .exitAt = 1.05});
    assert_int_equal(finding.kind, FINDING_GROWTH);
    assert_int_equal(finding.bytes, 20 * MB);
    assert_in_range(finding.bytesPerSecond, 19.9 * MB, 20.1 * MB);
    assert_null(finding.doubt);
}

TEST(aRunWhoseEndWasNotSeenIsDoubtedOrNotJudged)
{
    assert_non_null(findingOf((Run){.parts = {{rises, .family = LIST}}, .exitAt = 1.6}).doubt);
    assert_non_null(findingOf((Run){.parts = {{rises, .family = LIST}}, .gapFrom = 0.58}).doubt);
    assert_int_equal(findingOf((Run){.parts = {{rises, .family = LIST}}, .exitAt = 2.5}).bytes, 0);
}

static double windsDown(double time)
{
    return time < 0.9 ? rises(time) : time < 0.99 ? 18 - 150 * (time - 0.9) : 0;
}

static double isForced(double time)
{
    return time < 0.99 ? rises(time) : 16;
}

TEST(whatIsConsumedAtTheEndIsALeakUnlessItsHolderGivesItUp)
{
    assert_true(findingOf((Run){.parts = {{windsDown, .family = LIST}}}).bytes > 17 * MB);
    assert_true(findingOf((Run){.parts = {{isForced, .family = LIST}}}).bytes > 17 * MB);
    assert_int_equal(findingOf((Run){.parts = {{windsDown, .family = LIST, .anchor = 1,
                                                .quality = QUALITY_LASTING}}})
                         .bytes,
                     0);
}

static double isDropped(double time)
{
    return time < 0.99 ? rises(time) : 0;
}

TEST(aHolderThatWasLastSeenBeforeThePeakGaveNothingUp)
{
    Part part = {isDropped, .family = LIST, .quality = QUALITY_LASTING, .takenFrom = 0.8};
    assert_true(findingOf((Run){.parts = {part}}).bytes > 19 * MB);
}

TEST(whatVanishedInALongGapWasNotDroppedAtTheEnd)
{
    assert_true(findingOf((Run){.parts = {{isDropped, .family = LIST}}, .gapFrom = 0.75}).bytes >
                0);
    assert_int_equal(findingOf((Run){.parts = {{isDropped, .family = LIST}}, .gapFrom = 0.5}).bytes,
                     0);
}

static bool isJudged(Run run)
{
    Pool pool = {0};
    bool judged = reportOf(run, &pool).growthJudged;
    poolFree(&pool);
    return judged;
}

static double leaps(double time)
{
    return rises(time) + (time > 0.5 ? 10 : 0);
}

TEST(aGapOverTheLaterHalfShowsGrowthOnlyIfThePaceHeld)
{
    Run run = {.parts = {{rises, .family = LIST}}, .gapFrom = 0.45};
    assert_int_equal(findingOf(run).bytes, 20 * MB);
    assert_non_null(findingOf(run).doubt);
    run.fullAt = 0.8;
    assert_int_equal(findingOf(run).bytes, 0);
    assert_false(isJudged(run));
    run.fullAt = 0.4;
    assert_int_equal(findingOf(run).bytes, 0);
    assert_true(isJudged(run));
    assert_false(isJudged((Run){.parts = {{leaps, .family = LIST}}, .gapFrom = 0.45}));
}

static double busyAtTheEnd(double time)
{
    return 9 * fmax(time - 0.8, 0);
}

TEST(aBusyMachineDoesNotHideALeak)
{
    Finding finding = findingOf((Run){.parts = {{rises, .family = LIST}}, .stalled = busyAtTheEnd});
    assert_int_equal(finding.bytes, 20 * MB);
    assert_in_range(finding.bytesPerSecond, 3 * MB, 6 * MB);
}

TEST(aTableThatStandsStillThroughALongStallIsNoLeak)
{
    Run run = {.parts = {{rises, .family = MAP}}, .fullAt = 0.9};
    assert_true(findingOf(run).bytes > 0);
    run.stalled = busyAtTheEnd;
    assert_int_equal(findingOf(run).bytes, 0);
}

static double fillsLate(double time)
{
    return rises(fmin(time, 0.72));
}

TEST(aSampleWithOnlyATotalStillShowsThatGrowthHasEnded)
{
    Run run = {.parts = {{fillsLate, .family = MAP}}, .exitAt = 1.01, .followedUntil = 0.73};
    assert_int_equal(findingOf(run).bytes, 0);
    run.parts[0].size = rises;
    run.exitAt = 1.1;
    assert_true(findingOf(run).bytes > 14 * MB);
    assert_null(findingOf(run).doubt);
}

/* A list gains 20 MB a second until its last point, at 1 s. Then the program exits. */
static size_t findingsAfterExit(double exitAt, uint64_t promoted, uint64_t majorCollections)
{
    Tracker tracker = {0};
    Pool pool = {0};
    Report report = {0};
    Run run = {.parts = {{rises, .family = LIST}}};
    BlockGroup groups[] = {{.free = 20ull * MB, .generation = 1, .owner = OWNER_GENERATION},
                           {.blocks = 64, .owner = OWNER_NURSERY},
                           {.free = 50ull * MB, .owner = OWNER_FREE}};
    Heap heap = {.groups = {groups, COUNT_OF(groups)}, .oldestGeneration = 1};
    for (int i = 1; i <= SAMPLES; i++)
        addSample(&tracker, &run, (double)i / SAMPLES, MOMENT_RUNNING);
    trackerBound(&tracker, &heap, &(Sample){.facts = {.seconds = 1}});
    groups[0].free += promoted;
    heap.majorCollections = majorCollections;
    addSample(&tracker, &run, exitAt, MOMENT_EXITING);
    trackerBound(&tracker, &heap, &(Sample){.facts = {exitAt, .moment = MOMENT_EXITING}});
    drawFindings(&tracker, false, NULL, 0, &pool, &report);
    poolFree(&pool);
    trackerFree(&tracker);
    return report.findingCount;
}

TEST(anOldGenerationThatHasNotGrownByTheExitShowsThatGrowthHasEnded)
{
    assert_int_equal(findingsAfterExit(1.3, 0, 0), 0);
    assert_int_equal(findingsAfterExit(1.3, 6ull * MB, 0), 1);
    assert_int_equal(findingsAfterExit(1.3, 0, 1), 1);
}

TEST(aTableThatWasFinishedSoonAfterTheLastPointIsNoLeak)
{
    assert_int_equal(findingsAfterExit(1.9, 5ull * MB, 0), 0);
    assert_int_equal(findingsAfterExit(1.9, 9ull * MB, 0), 1);
    assert_int_equal(findingsAfterExit(1.1, 0, 0), 1);
}

/* A table gains 20 MB a second until `full`. The last two points are at 0.6 s and 1 s, and the
 * oldest generation was read every 10 ms. */
static size_t findingsAfterGap(double full, double majorAt, Curve *stalled)
{
    Tracker tracker = {0};
    Intake intake = {0};
    Pool pool = {0};
    Report report = {0};
    Run run = {.parts = {{rises, .family = MAP}}, .stalled = stalled, .fullAt = full};
    for (int i = 1; i <= SAMPLES; i++)
        if (i <= 0.6 * SAMPLES || i == SAMPLES)
            addSample(&tracker, &run, (double)i / SAMPLES, MOMENT_RUNNING);
    for (int i = 1; i <= 100; i++) {
        double time = i / 100.0;
        intakeRead(&intake, (Reading){time + (stalled ? stalled(time) : 0),
                                      (uint64_t)(rises(fmin(time, full)) * MB), time >= majorAt});
    }
    BlockGroup groups[] = {
        {.blocks = (uint32_t)(rises(full) * MB / BLOCK_BYTES), .owner = OWNER_GENERATION},
        {.blocks = 64, .owner = OWNER_NURSERY},
        {.blocks = 9999, .owner = OWNER_FREE}};
    Heap heap = {.groups = {groups, COUNT_OF(groups)}, .majorCollections = 1};
    SampleFacts facts = {.seconds = 1 + (stalled ? stalled(1) : 0)};
    facts.stalledSeconds = facts.seconds - 1;
    facts.earlier = intakeBeforeLastQuarter(&intake, facts.seconds);
    trackerBound(&tracker, &heap, &(Sample){.facts = facts});
    drawFindings(&tracker, false, NULL, 0, &pool, &report);
    poolFree(&pool);
    trackerFree(&tracker);
    return report.findingCount;
}

TEST(readingsOfTheOldGenerationShowThatGrowthEndedInALongGap)
{
    assert_int_equal(findingsAfterGap(0.78, 0.5, NULL), 0);
    assert_int_equal(findingsAfterGap(0.78, 0.77, NULL), 0);
    assert_int_equal(findingsAfterGap(0.9, 0.5, NULL), 1);
    assert_int_equal(findingsAfterGap(1, 0.5, NULL), 1);
}

TEST(readingsTellNothingOfTheTimeBeforeAMajorGc)
{
    assert_int_equal(findingsAfterGap(0.78, 0.95, NULL), 1);
    assert_int_equal(findingsAfterGap(0.78, 2, NULL), 1);
    assert_int_equal(findingsAfterGap(1, 0.99, NULL), 1);
}

TEST(aProgramThatWaitsForAProcessorIsNotInALull)
{
    assert_int_equal(findingsAfterGap(1, 0.5, busyAtTheEnd), 1);
}

static double risesFar(double time)
{
    return 100 * rises(time);
}

TEST(whatThreadsHoldInSmallPartsIsNoSecondFindingBesideAFarLargerLeak)
{
    Part crumbs = {rises, .kind = STRUCTURE_THREADS};
    assert_int_equal(findingOf((Run){.parts = {crumbs}}).bytes, 20 * MB);
    assert_int_equal(findingOf((Run){.parts = {crumbs, {risesFar, .family = MAP}}}).bytes,
                     2000 * MB);
}

static double flushedEachSecond(double time)
{
    return rises(fmod(time, 1));
}

TEST(aQueueIsNoLeakWhateverItsCycle)
{
    enum { FEWEST = 9, MOST = 20 };
    double due[MOST], times[MOST];
    Pacer pacer = pacerStart(-1);
    for (int i = 0; i < MOST; i++) {
        due[i] = pacer.due;
        pacerSampled(&pacer, due[i], due[i], 0.001, MB);
    }
    for (int percent = 30; percent <= 160; percent++)
        for (int phase = 0; phase < 10; phase++) {
            double cycle = (due[MOST - 1] - due[0]) / (MOST - 1) * percent / 100;
            for (int i = 0; i < MOST; i++)
                times[i] = due[i] / cycle + phase / 10.0;
            for (size_t count = FEWEST; count <= MOST; count++)
                if (findingsAt((Run){.parts = {{flushedEachSecond, .family = LIST}}}, times, count))
                    fail_msg("a cycle of %d%% of a gap, in %zu samples", percent, count);
        }
}

static double startsFastThenVaries(double time)
{
    static const double later[] = {23, 23, 23, 23, 24, 26, 27, 21, 28, 30};
    return time < 1 ? 23 * time : later[lround(time) - 1];
}

TEST(aFastStartDoesNotOutweighALaterFall)
{
    const double times[] = {0.01, 0.4, 0.7, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10};
    Run run = {.parts = {{startsFastThenVaries, .family = MAP, .quality = QUALITY_LASTING}}};
    assert_int_equal(findingsAt(run, times, COUNT_OF(times)), 0);
}

static double lateResult(double time)
{
    return fmax(rises(time - 0.7), 0);
}

static double itsInput(double time)
{
    return 10 - lateResult(time);
}

TEST(aStacksLateResultIsALeakOnlyIfTheHeapGrowsWithIt)
{
    Part result = {lateResult, .family = LIST}, input = {itsInput, .family = MAP};
    assert_true(findingOf((Run){.parts = {result}}).bytes > 5 * MB);
    assert_int_equal(findingOf((Run){.parts = {result, input}}).bytes, 0);
    result.lazy = true;
    assert_int_equal(findingOf((Run){.parts = {result}}).kind, FINDING_THUNK_CHAIN);
    assert_int_equal(findingOf((Run){.parts = {result, input}}).bytes, 0);
    result.quality = QUALITY_LASTING;
    assert_true(findingOf((Run){.parts = {result, input}}).bytes > 5 * MB);
}

static Report reportIfBlindUntil(Curve *size, double clock, Pool *pool)
{
    return reportOf((Run){.parts = {{size, .family = LIST}}, .blindUntil = clock}, pool);
}

TEST(aHeapThatOutgrewOurMemoryLeavesNoSureVerdict)
{
    Pool pool = {0};
    assert_null(reportIfBlindUntil(rises, 1.2, &pool).findings[0].doubt);
    assert_non_null(reportIfBlindUntil(rises, 5, &pool).findings[0].doubt);
    assert_true(reportIfBlindUntil(fillsEarly, 1.2, &pool).growthJudged);
    assert_false(reportIfBlindUntil(fillsEarly, 5, &pool).growthJudged);
    poolFree(&pool);
}

TEST(whatOnlyTheExitShowsIsNotJudged)
{
    Tracker tracker = {0};
    Pool pool = {0};
    Report report = {0};
    for (int i = 1; i <= SAMPLES; i++)
        addSample(&tracker, &(Run){0}, i, MOMENT_RUNNING);
    Structure left = {.measures.of[MEASURE_BYTES] = MB};
    Sample last = {.facts = {SAMPLES + 1, .moment = MOMENT_EXITING}};
    assert_true(trackerAdd(&tracker, &(Structures){.all = {&left, 1, 1}}, &last));
    drawFindings(&tracker, false, NULL, 0, &pool, &report);
    assert_int_equal(report.holdingCount, 1);
    assert_int_equal(report.holdings[0].trend, TREND_UNKNOWN);
    poolFree(&pool);
    trackerFree(&tracker);
}

static double onlyAtTheEnd(double time)
{
    return time < 0.99 ? 0 : 30;
}

static double isForcedSlowly(double time)
{
    return 30 - rises(time);
}

TEST(whatALeakTurnsIntoAsItIsConsumedIsNoFinding)
{
    Part stack = {isForced, .kind = STRUCTURE_STACK, .deep = true};
    Part chain = {isForced, .family = MAP, .deep = true};
    Part outcome = {onlyAtTheEnd, .family = LIST, .deep = true};
    assert_non_null(findingOf((Run){.parts = {outcome}}).doubt);
    Finding finding = findingOf((Run){.parts = {stack, outcome}});
    assert_int_equal(finding.kind, FINDING_STACK);
    assert_null(finding.doubt);
    assert_null(findingOf((Run){.parts = {chain, outcome}}).doubt);
}

TEST(aChainThatCameFirstOrBesideALeakIsItsOwnCause)
{
    Pool pool = {0};
    Part stack = {rises, .kind = STRUCTURE_STACK, .deep = true};
    Part first = {isForcedSlowly, .family = LIST, .deep = true};
    assert_int_equal(findingOf((Run){.parts = {stack, first}}).kind, FINDING_THUNK_CHAIN);
    Part chain = {rises, .family = MAP, .deep = true};
    Part late = {onlyAtTheEnd, .family = LIST, .deep = true};
    assert_int_equal(reportOf((Run){.parts = {chain, late}}, &pool).findingCount, 2);
    poolFree(&pool);
}

/* A stack grows to 10 MB in one frame, and then another fills it to this size. */
static const char *frameBlamed(uint64_t lastBytes)
{
    Tracker tracker = {0};
    for (uint64_t i = 1; i <= 11; i++) {
        Structure stack = {STRUCTURE_STACK, .description.subject = i <= 10 ? "loop" : "force"};
        stack.measures.of[MEASURE_BYTES] = i <= 10 ? i * MB : lastBytes;
        Sample sample = {.facts.seconds = (double)i};
        assert_true(trackerAdd(&tracker, &(Structures){.all = {&stack, 1, 1}}, &sample));
    }
    const char *frame = tracker.series.items[0]->largest.description.subject;
    trackerFree(&tracker);
    return frame;
}

TEST(aStackIsBlamedOnTheFrameThatBuiltItUnlessAnotherDwarfsThat)
{
    assert_string_equal(frameBlamed(30 * (uint64_t)MB), "loop");
    assert_string_equal(frameBlamed(50 * (uint64_t)MB), "force");
}

static double busyShare(double time)
{
    return fmod(time * 7, 1);
}

static double leakWhileBusy(double time)
{
    return rises(time) * busyShare(time);
}

static double leakWhileWaiting(double time)
{
    return rises(time) * (1 - busyShare(time));
}

static double allThatIsLeft(double time)
{
    return 20 - rises(time);
}

TEST(threadsAreJudgedTogetherWhateverTheyWaitOn)
{
    Part busy = {leakWhileBusy, 1, .kind = STRUCTURE_THREADS};
    Part waiting = {leakWhileWaiting, 2, .kind = STRUCTURE_THREADS};
    assert_int_equal(findingOf((Run){.parts = {busy}}).bytes, 0);
    assert_in_range(findingOf((Run){.parts = {busy, waiting}}).bytes, 20 * MB - 2, 20 * MB);
    busy.size = allThatIsLeft;
    waiting.size = rises;
    assert_int_equal(findingOf((Run){.parts = {busy, waiting}}).bytes, 0);
}

/* Its arrays double at 0.17, 0.34 and 0.68 of the run. */
static double doublingTable(double time)
{
    return rises(time) + 64 * exp2(floor(log2(time / 0.68)));
}

static double risesUntilTheLastDoubling(double time)
{
    return rises(fmin(time, 0.7));
}

TEST(aTableIsJudgedByItsEntriesBetweenDoublings)
{
    Part part = {doublingTable, .family = MAP, .quality = QUALITY_LASTING};
    assert_int_equal(findingOf((Run){.parts = {part}}).bytes, 0);
    part.entries = rises;
    Finding finding = findingOf((Run){.parts = {part}});
    assert_int_equal(finding.bytes, 84 * MB);
    assert_in_range(finding.bytesPerSecond, 75 * MB, 90 * MB);
    part.entries = risesUntilTheLastDoubling;
    assert_int_equal(findingOf((Run){.parts = {part}, .fullAt = 0.7}).bytes, 0);
}

static double risesSlowly(double time)
{
    return time / 100;
}

static size_t findingsUnderAReaper(double seconds)
{
    double times[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        times[i] = seconds * (i + 1) / SAMPLES;
    return findingsAt((Run){.parts = {{risesSlowly, LIST, .swept = true}}}, times, SAMPLES);
}

TEST(aReapersListIsALeakOnlyIfItOutlastsTwoSweeps)
{
    assert_int_equal(findingsUnderAReaper(55), 0);
    assert_int_equal(findingsUnderAReaper(70), 1);
}

static double isConsumedWhole(double time)
{
    return time < 0.99 ? rises(time) : 4 * rises(time);
}

TEST(aLeakInPartsKeepsTheHolderThatItHadBeforeItWasConsumed)
{
    Part part = {isDropped, LIST, 1, QUALITY_LASTING, .holderSteps = 3, .deep = true};
    Part whole = part;
    whole.size = isConsumedWhole;
    whole.consumedFrom = 0.99;
    Pool pool = {0};
    Report report = reportOf((Run){.parts = {whole, part, part}}, &pool);
    assert_int_equal(report.findingCount, 1);
    assert_int_equal(report.findings[0].path.count, 3);
    poolFree(&pool);
}

static double levelsOfATree(double time)
{
    return 10 + 5.5 * time;
}

TEST(manyFingerTreesAreGrowthButManyShortChainsAreChains)
{
    assert_int_equal(findingOf((Run){.parts = {{rises, .levels = levelsOfATree}}}).kind,
                     FINDING_GROWTH);
    assert_int_equal(findingOf((Run){.parts = {{rises, .levels = rises}}}).kind,
                     FINDING_THUNK_CHAIN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aLeakHasItsSizeAndRate),
        cmocka_unit_test(aRunWhoseEndWasNotSeenIsDoubtedOrNotJudged),
        cmocka_unit_test(whatIsConsumedAtTheEndIsALeakUnlessItsHolderGivesItUp),
        cmocka_unit_test(aHolderThatWasLastSeenBeforeThePeakGaveNothingUp),
        cmocka_unit_test(whatVanishedInALongGapWasNotDroppedAtTheEnd),
        cmocka_unit_test(aGapOverTheLaterHalfShowsGrowthOnlyIfThePaceHeld),
        cmocka_unit_test(aBusyMachineDoesNotHideALeak),
        cmocka_unit_test(aTableThatStandsStillThroughALongStallIsNoLeak),
        cmocka_unit_test(aSampleWithOnlyATotalStillShowsThatGrowthHasEnded),
        cmocka_unit_test(anOldGenerationThatHasNotGrownByTheExitShowsThatGrowthHasEnded),
        cmocka_unit_test(aTableThatWasFinishedSoonAfterTheLastPointIsNoLeak),
        cmocka_unit_test(readingsOfTheOldGenerationShowThatGrowthEndedInALongGap),
        cmocka_unit_test(readingsTellNothingOfTheTimeBeforeAMajorGc),
        cmocka_unit_test(aProgramThatWaitsForAProcessorIsNotInALull),
        cmocka_unit_test(whatThreadsHoldInSmallPartsIsNoSecondFindingBesideAFarLargerLeak),
        cmocka_unit_test(aQueueIsNoLeakWhateverItsCycle),
        cmocka_unit_test(aFastStartDoesNotOutweighALaterFall),
        cmocka_unit_test(aStacksLateResultIsALeakOnlyIfTheHeapGrowsWithIt),
        cmocka_unit_test(aHeapThatOutgrewOurMemoryLeavesNoSureVerdict),
        cmocka_unit_test(whatOnlyTheExitShowsIsNotJudged),
        cmocka_unit_test(whatALeakTurnsIntoAsItIsConsumedIsNoFinding),
        cmocka_unit_test(aChainThatCameFirstOrBesideALeakIsItsOwnCause),
        cmocka_unit_test(aStackIsBlamedOnTheFrameThatBuiltItUnlessAnotherDwarfsThat),
        cmocka_unit_test(threadsAreJudgedTogetherWhateverTheyWaitOn),
        cmocka_unit_test(aTableIsJudgedByItsEntriesBetweenDoublings),
        cmocka_unit_test(aReapersListIsALeakOnlyIfItOutlastsTwoSweeps),
        cmocka_unit_test(aLeakInPartsKeepsTheHolderThatItHadBeforeItWasConsumed),
        cmocka_unit_test(manyFingerTreesAreGrowthButManyShortChainsAreChains),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
