/* The verdicts, on structures whose sizes follow known curves. */
#include "Cmocka.h"

#include "diag/Findings.h"
#include "diag/Intake.h"
#include "diag/Pacer.h"

#include <math.h>

enum { MB = 1000000, SAMPLES = 25, LIST = 1, MAP = 2, ON_STACK = 9, MOST_PARTS = 3 };

/* Megabytes, at a share of the run. */
typedef double Curve(double time);

typedef struct Part {
    Curve *size;
    uint64_t family, anchor;
    Quality quality;
    double takenFrom;  /* if not 0, from then on its MVar is empty in every sample */
    double storedFrom; /* if not 0, only a stack holds it until then */
    StructureKind kind;
    unsigned holderSteps;
    bool lazy; /* all thunks, ten deeper for each megabyte */
} Part;

typedef struct Run {
    Part parts[MOST_PARTS];
    double exitAt;        /* if not 0, a sample of an empty heap comes then */
    Curve *stalled;       /* seconds, by that point of the program's own clock */
    double followedUntil; /* if not 0, later samples give only the live bytes */
    double gapFrom;       /* if not 0, no sample comes between this and the last */
    double fullAt;        /* if not 0, the sizes stay as they were then */
} Run;

static void addSample(Tracker *tracker, const Run *run, double time, Moment moment)
{
    Structure parts[MOST_PARTS] = {0};
    Structures structures = {.all = {parts, 0, MOST_PARTS}};
    uint64_t live = 0;
    for (int i = 0; moment == MOMENT_RUNNING && i < MOST_PARTS && run->parts[i].size; i++) {
        const Part *part = &run->parts[i];
        Structure structure = {part->kind, part->family, .anchor = part->anchor};
        double size = part->size(run->fullAt > 0 ? fmin(time, run->fullAt) : time);
        structure.measures.of[MEASURE_BYTES] = (uint64_t)(size * MB);
        structure.description.holderSteps = part->holderSteps;
        uint64_t *of = structure.measures.of;
        of[MEASURE_LAZY_BYTES] = part->lazy ? of[MEASURE_BYTES] : 0;
        of[MEASURE_THUNKS] = of[MEASURE_DEPTH] = 10 * of[MEASURE_LAZY_BYTES] / MB;
        bool taken = part->takenFrom > 0 && time >= part->takenFrom;
        structure.description.quality = taken ? QUALITY_GUESSED : part->quality;
        if (time < part->storedFrom) {
            structure.anchor = ON_STACK;
            structure.description.quality = QUALITY_PASSING;
        }
        live += structure.measures.of[MEASURE_BYTES];
        if (structure.measures.of[MEASURE_BYTES] > 0)
            parts[structures.all.count++] = structure;
    }
    double stalled = run->stalled ? run->stalled(time) : 0;
    Sample sample = {.facts = {time + stalled, .stalledSeconds = stalled, .moment = moment}};
    sample.liveBytes = live;
    if (run->followedUntil == 0 || time <= run->followedUntil || moment != MOMENT_RUNNING)
        assert_true(trackerAdd(tracker, &structures, &sample));
    if (moment == MOMENT_RUNNING)
        trackerBound(tracker, &(Heap){0}, &sample);
}

static Report reportOf(Run run, Pool *pool)
{
    Tracker tracker = {0};
    Report report = {0};
    for (int i = 1; i <= SAMPLES; i++)
        if (run.gapFrom == 0 || i <= run.gapFrom * SAMPLES || i == SAMPLES)
            addSample(&tracker, &run, (double)i / SAMPLES, MOMENT_RUNNING);
    if (run.exitAt > 0)
        addSample(&tracker, &run, run.exitAt, MOMENT_EXITING);
    drawFindings(&tracker, false, NULL, 0, pool, &report);
    trackerFree(&tracker);
    return report;
}

/* The only finding, less its path; or one of no bytes. */
static Finding findingOf(Run run)
{
    Pool pool = {0};
    Report report = reportOf(run, &pool);
    assert_in_range(report.findingCount, 0, 1);
    Finding finding = report.findingCount ? report.findings[0] : (Finding){0};
    finding.path = (Path){0};
    poolFree(&pool);
    return finding;
}

static double rises(double time)
{
    return 20 * time;
}

static double falls(double time)
{
    return 21 - 20 * time;
}

static double fallsFar(double time)
{
    return 5 * falls(time);
}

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

TEST(dataThatMovesIsNoLeakButALeakBesideShrinkingDataIs)
{
    assert_int_equal(findingOf((Run){.parts = {{rises, .family = LIST, .anchor = 1},
                                               {falls, .family = LIST, .anchor = 2}}})
                         .bytes,
                     0);
    assert_int_equal(findingOf((Run){.parts = {{rises, .family = LIST, .anchor = 1},
                                               {falls, .family = MAP, .anchor = 2}}})
                         .bytes,
                     20 * MB);
    assert_int_equal(findingOf((Run){.parts = {{rises, .family = LIST, .anchor = 1},
                                               {fallsFar, .family = LIST, .anchor = 2}}})
                         .bytes,
                     20 * MB);
}

/* A queue's front is refilled from its back at a half and at 0.85 of the run. */
static double front(double time)
{
    return time < 0.5 ? 0 : time < 0.85 ? 10 - 5 * (time - 0.5) : 17 - 5 * (time - 0.85);
}

static double back(double time)
{
    return rises(time) - front(time);
}

TEST(twoListsOfOneQueueAreJudgedTogether)
{
    assert_int_equal(findingOf((Run){.parts = {{front, .family = LIST}}}).bytes, 0);
    assert_int_equal(findingOf((Run){.parts = {{back, .family = LIST}}}).bytes, 0);
    assert_in_range(
        findingOf((Run){.parts = {{front, .family = LIST}, {back, .family = LIST}}}).bytes,
        20 * MB - 2, 20 * MB);
}

static double fillsEarly(double time)
{
    return 200 * fmin(time, 0.5);
}

TEST(aLeakIsNotChargedToALikeTableThatHasFilled)
{
    Run run = {.parts = {{fillsEarly, .family = MAP}, {rises, .family = MAP}}};
    assert_int_equal(findingOf(run).bytes, 20 * MB);
}

static double risesInEvenSamples(double time)
{
    return lround(time * SAMPLES) % 2 == 0 ? 5 + rises(time) : 0;
}

static double risesInOddSamples(double time)
{
    return 5 + rises(time) - risesInEvenSamples(time);
}

TEST(aStructureWhoseHeadChangesTypeIsFollowed)
{
    Run run = {.parts = {{risesInEvenSamples, .family = LIST, .quality = QUALITY_LASTING},
                         {risesInOddSamples, .family = MAP, .quality = QUALITY_LASTING}}};
    assert_int_equal(findingOf(run).bytes, 25 * MB);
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

/* A tree is seen in three equal pieces, until it is stored whole. */
static double fillsLater(double time)
{
    return rises(fmin(time, 0.845));
}

static double pieceOfTable(double time)
{
    return time < 0.86 ? fillsLater(time) / 3 : 0;
}

static double heirOfTable(double time)
{
    return fillsLater(time) - 2 * pieceOfTable(time);
}

static double pieceOfLeak(double time)
{
    return time < 0.99 ? rises(time) / 3 : 0;
}

static double heirOfLeak(double time)
{
    return rises(time) - 2 * pieceOfLeak(time);
}

static Finding findingInPieces(Curve *heir, Curve *other, double storedFrom)
{
    Part part = {other, MAP, .anchor = ON_STACK};
    return findingOf((Run){
        .parts = {
            {heir, MAP, 1, .quality = QUALITY_LASTING, .storedFrom = storedFrom}, part, part}});
}

TEST(piecesOfATreeAreJudgedAsTheWhole)
{
    assert_int_equal(findingInPieces(heirOfTable, pieceOfTable, 0.86).bytes, 0);
    assert_in_range(findingInPieces(heirOfLeak, pieceOfLeak, 0.99).bytes, 20 * MB - 3, 20 * MB);
}

/* A table is built in two pieces, which are joined at 0.3 of the run. A leak starts then. */
static double earlyTable(double time)
{
    return time < 0.3 ? 100 * time : 50;
}

static double earlyPiece(double time)
{
    return time < 0.3 ? 10 : 0;
}

static double startsLater(double time)
{
    return time < 0.3 ? 0 : rises(time - 0.27);
}

TEST(aLeakDoesNotInheritTheHistoryOfAPiece)
{
    Finding finding = findingOf(
        (Run){.parts = {{earlyTable, MAP, 1, .quality = QUALITY_LASTING, .storedFrom = 0.3},
                        {earlyPiece, MAP, .anchor = ON_STACK},
                        {startsLater, MAP, 2, .quality = QUALITY_LASTING}}});
    assert_int_equal(finding.bytes, (uint64_t)(startsLater(1) * MB));
}

static double flushedOnce(double time)
{
    return earlyPiece(time) + startsLater(time);
}

TEST(aQueueThatWasFirstSeenInAThreadsHandsKeepsItsHistory)
{
    Run run = {.parts = {{flushedOnce, LIST, 1, .quality = QUALITY_LASTING, .storedFrom = 0.3}}};
    assert_int_equal(findingOf(run).bytes, 0);
}

/* This piece is as large as what the leak gains in the later half of the run. */
static double latePiece(double time)
{
    return time < 0.6 ? 10 : 0;
}

static double lateTable(double time)
{
    return 100 - latePiece(time);
}

TEST(aPieceThatJoinedItsTableDidNotMoveToALeak)
{
    Finding finding = findingOf(
        (Run){.parts = {{lateTable, MAP, 1, .quality = QUALITY_LASTING, .storedFrom = 0.6},
                        {latePiece, MAP, .anchor = ON_STACK},
                        {rises, MAP, 2, .quality = QUALITY_LASTING}}});
    assert_int_equal(finding.bytes, 20 * MB);
}

static double fallsByHalf(double time)
{
    return falls(time) / 2;
}

TEST(dataThatMovesFromSeveralStructuresIsNoLeak)
{
    Run run = {.parts = {{rises, MAP, .anchor = 1},
                         {fallsByHalf, MAP, .anchor = 2},
                         {fallsByHalf, MAP, .anchor = 3}}};
    assert_int_equal(findingOf(run).bytes, 0);
}

/* A large table is in two pieces in one late sample. */
static double latePieceInHand(double time)
{
    return time > 0.65 && time < 0.7 ? 400 : 0;
}

static double tableInHand(double time)
{
    return 1000 - latePieceInHand(time);
}

TEST(aLeakIsNotTheHeirOfAPieceThatWentBackToItsTable)
{
    Run run = {.parts = {{tableInHand, MAP, .anchor = ON_STACK},
                         {latePieceInHand, MAP, .anchor = ON_STACK},
                         {rises, MAP, .anchor = ON_STACK}},
               .gapFrom = 0.7};
    assert_int_equal(findingOf(run).bytes, 20 * MB);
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

static size_t findingsAt(Run run, const double *times, size_t count)
{
    Tracker tracker = {0};
    Pool pool = {0};
    Report report = {0};
    for (size_t i = 0; i < count; i++)
        addSample(&tracker, &run, times[i], MOMENT_RUNNING);
    drawFindings(&tracker, false, NULL, 0, &pool, &report);
    poolFree(&pool);
    trackerFree(&tracker);
    return report.findingCount;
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

/* A part of it is in a thread's hands in one sample. */
static double inHand(double time)
{
    return time > 3 && time < 4 ? 8 : 0;
}

static double leaksWithADip(double time)
{
    return 2.5 * time + 2 - inHand(time);
}

TEST(aDipAmongFewSamplesIsExcusedOnlyIfTheDataWasElsewhere)
{
    const double times[] = {0.1, 1.2, 2.3, 3.4, 4.5, 5.6, 6.7, 7.8};
    Run run = {.parts = {{leaksWithADip, .family = MAP, .quality = QUALITY_LASTING}}};
    assert_int_equal(findingsAt(run, times, COUNT_OF(times)), 0);
    run.parts[1] = (Part){inHand, .family = MAP, .anchor = ON_STACK};
    assert_int_equal(findingsAt(run, times, COUNT_OF(times)), 1);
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

/* A tree is in two pieces in one sample, and the whole is taken for the new one from then on. */
static double beforeTheSplit(double time)
{
    return time < 0.54 ? rises(time) : time < 0.58 ? 6 : 0;
}

static double afterTheSplit(double time)
{
    return rises(time) - beforeTheSplit(time);
}

TEST(aLeakThatPassesToOneOfItsPiecesIsStillFound)
{
    Part before = {beforeTheSplit, MAP, .anchor = ON_STACK, .holderSteps = 1};
    Part after = {afterTheSplit, MAP, .anchor = ON_STACK};
    assert_int_equal(findingOf((Run){.parts = {before, after}}).bytes, 20 * MB);
}

static Report reportIfBlindUntil(Curve *size, double clock, Pool *pool)
{
    Tracker tracker = {.blindClock = clock};
    Report report = {0};
    for (int i = 1; i <= SAMPLES; i++)
        addSample(&tracker, &(Run){.parts = {{size, .family = LIST}}}, (double)i / SAMPLES,
                  MOMENT_RUNNING);
    drawFindings(&tracker, false, NULL, 0, pool, &report);
    trackerFree(&tracker);
    return report;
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aLeakHasItsSizeAndRate),
        cmocka_unit_test(aRunWhoseEndWasNotSeenIsDoubtedOrNotJudged),
        cmocka_unit_test(dataThatMovesIsNoLeakButALeakBesideShrinkingDataIs),
        cmocka_unit_test(twoListsOfOneQueueAreJudgedTogether),
        cmocka_unit_test(aLeakIsNotChargedToALikeTableThatHasFilled),
        cmocka_unit_test(aStructureWhoseHeadChangesTypeIsFollowed),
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
        cmocka_unit_test(piecesOfATreeAreJudgedAsTheWhole),
        cmocka_unit_test(aLeakDoesNotInheritTheHistoryOfAPiece),
        cmocka_unit_test(aQueueThatWasFirstSeenInAThreadsHandsKeepsItsHistory),
        cmocka_unit_test(aPieceThatJoinedItsTableDidNotMoveToALeak),
        cmocka_unit_test(dataThatMovesFromSeveralStructuresIsNoLeak),
        cmocka_unit_test(aLeakIsNotTheHeirOfAPieceThatWentBackToItsTable),
        cmocka_unit_test(whatThreadsHoldInSmallPartsIsNoSecondFindingBesideAFarLargerLeak),
        cmocka_unit_test(aQueueIsNoLeakWhateverItsCycle),
        cmocka_unit_test(aDipAmongFewSamplesIsExcusedOnlyIfTheDataWasElsewhere),
        cmocka_unit_test(aFastStartDoesNotOutweighALaterFall),
        cmocka_unit_test(aStacksLateResultIsALeakOnlyIfTheHeapGrowsWithIt),
        cmocka_unit_test(aLeakThatPassesToOneOfItsPiecesIsStillFound),
        cmocka_unit_test(aHeapThatOutgrewOurMemoryLeavesNoSureVerdict),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
