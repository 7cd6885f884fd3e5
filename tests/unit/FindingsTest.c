/* The verdicts, on structures whose sizes follow known curves. */
#include "Cmocka.h"

#include "diag/Findings.h"

#include <math.h>

enum { MB = 1000000, SAMPLES = 25, LIST = 1, MAP = 2, MOST_PARTS = 2 };

/* Megabytes, at a share of the run. */
typedef double Curve(double time);

typedef struct Part {
    Curve *size;
    uint64_t family, anchor;
    Quality quality;
    double takenFrom; /* if not 0, from then on its MVar is empty in every sample */
} Part;

typedef struct Run {
    Part parts[MOST_PARTS];
    double exitAt;  /* if not 0, a sample of an empty heap comes then */
    Curve *stalled; /* seconds, by that point of the program's own clock */
} Run;

static void addSample(Tracker *tracker, const Run *run, double time, Moment moment)
{
    Structure parts[MOST_PARTS] = {0};
    Structures structures = {.all = {parts, 0, MOST_PARTS}};
    for (int i = 0; moment == MOMENT_RUNNING && i < MOST_PARTS && run->parts[i].size; i++) {
        const Part *part = &run->parts[i];
        Structure structure = {STRUCTURE_DATA, part->family, .anchor = part->anchor};
        structure.measures.of[MEASURE_BYTES] = (uint64_t)(part->size(time) * MB);
        bool taken = part->takenFrom > 0 && time >= part->takenFrom;
        structure.description.quality = taken ? QUALITY_GUESSED : part->quality;
        if (structure.measures.of[MEASURE_BYTES] > 0)
            parts[structures.all.count++] = structure;
    }
    double stalled = run->stalled ? run->stalled(time) : 0;
    Sample sample = {.facts = {time + stalled, .stalledSeconds = stalled, .moment = moment}};
    assert_true(trackerAdd(tracker, &structures, &sample));
}

/* The only finding, less its path; or one of no bytes. */
static Finding findingOf(Run run)
{
    Tracker tracker = {0};
    Pool pool = {0};
    Report report = {0};
    for (int i = 1; i <= SAMPLES; i++)
        addSample(&tracker, &run, (double)i / SAMPLES, MOMENT_RUNNING);
    if (run.exitAt > 0)
        addSample(&tracker, &run, run.exitAt, MOMENT_EXITING);
    drawFindings(&tracker, false, NULL, 0, &pool, &report);
    assert_in_range(report.findingCount, 0, 1);
    Finding finding = report.findingCount ? report.findings[0] : (Finding){0};
    finding.path = (Path){0};
    poolFree(&pool);
    trackerFree(&tracker);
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
        cmocka_unit_test(aBusyMachineDoesNotHideALeak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
