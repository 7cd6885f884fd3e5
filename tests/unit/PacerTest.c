/* The pacer against simulated programs, whose costs grow with their heaps. */
#include "diag/Pacer.h"
#include "Cmocka.h"

#include <math.h>

typedef struct Program {
    double seconds, megabytes;
    double interval; /* 0: adapt */
    double idle;
    double inMajors; /* at its start */
    bool grows, endIsKnown;
} Program;

typedef struct Run {
    unsigned samples;
    double cost, last;
} Run;

static Run simulate(Program program)
{
    Pacer pacer = pacerStart(program.interval > 0 ? program.interval : -1);
    pacer.end = program.endIsKnown ? program.seconds : 0;
    pacer.idle = program.idle;
    pacer.isRising = program.grows;
    Run run = {0};
    for (double began; (began = fmax(pacer.due, run.samples ? run.last : 0)) < program.seconds;) {
        double bytes = program.megabytes * 1e6 * (program.grows ? began / program.seconds : 1);
        double cost = 0.001 + 3e-10 * bytes, analysis = 0.002 + 1.7e-9 * bytes;
        pacer.inMajors = fmin(began, program.inMajors);
        pacerSampled(&pacer, began, began + cost / 3, cost, (uint64_t)bytes);
        pacerAnalysed(&pacer, analysis);
        run = (Run){run.samples + 1, run.cost + cost + analysis, began};
    }
    return run;
}

TEST(aShortRunOfAServiceGetsEnoughSamples)
{
    for (int megabytes = 1; megabytes <= 64; megabytes *= 2)
        assert_in_range(simulate((Program){1.2, megabytes, .idle = 0.6, .grows = true}).samples, 12,
                        30);
}

TEST(aBatchJobPaysUnderAThird)
{
    for (int seconds = 4; seconds <= 64; seconds *= 2)
        assert_true(simulate((Program){seconds, 30 * seconds, .grows = true}).cost < seconds / 3.0);
}

TEST(aLargeServicePaysAFiftieth)
{
    Run run = simulate((Program){600, 1000, .idle = 0.9, .endIsKnown = true});
    assert_true(run.cost <= 600 / 50.0 && run.samples >= 4 && run.last > 570);
    assert_true(simulate((Program){86400, 1000, .idle = 0.9}).cost <= 86400 / 90.0);
}

TEST(theLastSampleIsLateEnoughToJudgeBy)
{
    for (int megabytes = 1; megabytes <= 128; megabytes *= 2)
        for (int seconds = 3; seconds <= 3000; seconds += seconds / 3)
            assert_true(simulate((Program){seconds, .megabytes = megabytes}).last > 0.6 * seconds);
}

TEST(theLastSampleIsLateEnoughAfterAStartThatWasAllMajorGcs)
{
    for (int tenths = 10; tenths <= 100; tenths++) {
        Program program = {2 + tenths / 10.0, 32, .inMajors = 2};
        assert_true(simulate(program).last - 2 > 0.6 * (program.seconds - 2));
    }
}

TEST(whatRisesIsSampledMoreOften)
{
    assert_true(simulate((Program){60, 2, .grows = true}).samples >
                simulate((Program){60, 2, .grows = false}).samples * 3 / 2);
}

TEST(aFixedIntervalIsKeptWhateverItCosts)
{
    /* 0.1 s apart, not counting a pause of 10 ms. */
    assert_in_range(simulate((Program){10, 100, .interval = 0.1}).samples, 89, 91);
}

TEST(theBacklogIsBounded)
{
    Pacer adaptive = pacerStart(-1), fixed = pacerStart(0.001);
    assert_true(pacerAllowsBacklog(&adaptive, 100, 0, 1ull << 40));
    assert_true(pacerAllowsBacklog(&adaptive, 1, 3, 50 << 20));
    adaptive.taken = 0.9;
    assert_false(pacerAllowsBacklog(&adaptive, 1, 1, 1 << 20));
    assert_true(pacerAllowsBacklog(&adaptive, 0.9 / 0.6, 7, 1 << 20));
    assert_false(pacerAllowsBacklog(&fixed, 1, 1, 1 << 30));
    assert_false(pacerAllowsBacklog(&fixed, 1, 8, 1 << 20));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aShortRunOfAServiceGetsEnoughSamples),
        cmocka_unit_test(aBatchJobPaysUnderAThird),
        cmocka_unit_test(aLargeServicePaysAFiftieth),
        cmocka_unit_test(theLastSampleIsLateEnoughToJudgeBy),
        cmocka_unit_test(theLastSampleIsLateEnoughAfterAStartThatWasAllMajorGcs),
        cmocka_unit_test(whatRisesIsSampledMoreOften),
        cmocka_unit_test(aFixedIntervalIsKeptWhateverItCosts),
        cmocka_unit_test(theBacklogIsBounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
