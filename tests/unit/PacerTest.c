/* The pacer against simulated programs, whose costs grow with their heaps. */
#include "diag/Pacer.h"
#include "Cmocka.h"

#include <math.h>

typedef struct Program {
    double seconds, megabytes;
    double interval;          /* 0: adapt */
    double growsFrom, growth; /* megabytes a second */
    double garbage;           /* likewise, of what is promoted */
    double spikeAt, spike;    /* it gains that many megabytes in 30 ms, and drops them */
    double slowness;          /* how many times dearer than usual an analysis is */
    bool endIsKnown, savesPeak;
} Program;

typedef struct Run {
    unsigned samples, whileGrowing;
    double cost, last, mostLive;
} Run;

static double liveAt(const Program *program, double now)
{
    double inSpike = (now - program->spikeAt) / 0.03;
    return 1e6 * (program->megabytes + program->growth * fmax(now - program->growsFrom, 0) +
                  (inSpike > 0 && inSpike < 1 ? inSpike * program->spike : 0));
}

/* As in GHC, a major GC comes when the heap has doubled. */
static Run simulate(Program program)
{
    Pacer pacer = pacerStart(program.interval > 0 ? program.interval : -1);
    pacer.end = program.endIsKnown ? program.seconds : 0;
    pacer.savesPeak = program.savesPeak;
    Run run = {0};
    double step = program.seconds > 100 ? 0.05 : 0.002, heap = liveAt(&program, 0), left = heap;
    uint64_t majors = 0;
    for (unsigned i = 1; i * step < program.seconds; i++) {
        double now = i * step, live = liveAt(&program, now);
        heap += fmax(live - liveAt(&program, now - step), 0) + 1e6 * program.garbage * step;
        if (heap > 2 * fmax(left, 1e6)) {
            heap = left = live;
            majors++;
        }
        pacerLook(&pacer, now, (uint64_t)heap, majors);
        if (now < pacerDue(&pacer, false))
            continue;
        double cost = 0.003 + 8e-10 * live * fmax(program.slowness, 1);
        bool grows = program.growth > 0 && now > program.growsFrom;
        pacerSampled(&pacer, now, now, cost / 10);
        pacerAnalysed(&pacer, cost * 0.9, (uint64_t)live, grows);
        run = (Run){run.samples + 1, run.whileGrowing + grows, run.cost + cost, now,
                    fmax(run.mostLive, live)};
    }
    return run;
}

TEST(aRunThatGrowsGetsEnoughSamplesHoweverShort)
{
    assert_true(simulate((Program){0.1, 0.1, .growth = 70}).samples >= 5);
    for (int megabytes = 1; megabytes <= 64; megabytes *= 2)
        assert_in_range(simulate((Program){1.2, 0.1, .growth = megabytes}).samples, 12, 40);
}

TEST(aBatchJobPaysUnderAHalf)
{
    for (int seconds = 4; seconds <= 64; seconds *= 2)
        assert_true(simulate((Program){seconds, 0.1, .growth = 30}).cost < seconds / 2.0);
}

TEST(aLargeServicePaysAHundredth)
{
    for (int garbage = 0; garbage <= 1; garbage++) {
        Run run = simulate((Program){600, 1000, .garbage = garbage, .endIsKnown = true});
        assert_true(run.cost <= 600 / 100.0 && run.samples >= 5 && run.last > 570);
        assert_true(simulate((Program){86400, 1000, .garbage = garbage}).cost <= 86400 / 100.0);
    }
}

TEST(aFastLeakKeepsNearItsBudget)
{
    Program leak = {600, 1, .growth = 7, .garbage = 30, .slowness = 6};
    Run run = simulate(leak);
    assert_true(run.cost <= 600 / 8.0 && run.last > 0.6 * 600);
    leak.savesPeak = true;
    assert_true(simulate(leak).samples > run.samples);
}

TEST(aLevelHeapIsSeldomSampled)
{
    assert_in_range(simulate((Program){86400, .megabytes = 10}).samples, 20, 100);
}

TEST(theLastSampleIsLateEnoughToJudgeBy)
{
    for (int megabytes = 1; megabytes <= 64; megabytes *= 2)
        for (int seconds = 3; seconds <= 3000; seconds += seconds / 3)
            assert_true(simulate((Program){seconds, .megabytes = megabytes}).last > 0.6 * seconds);
}

TEST(aLeakThatBeginsLateGetsItsSamples)
{
    assert_true(simulate((Program){40, 155, .growsFrom = 25, .growth = 0.4}).whileGrowing >= 4);
    assert_true(simulate((Program){86400, 100, .growsFrom = 85000, .growth = 0.01}).whileGrowing >=
                20);
}

TEST(aSpikeIsSampledWheneverItComes)
{
    for (int tenths = 1; tenths < 600; tenths += 1 + tenths / 3) {
        double at = tenths / 10.0;
        assert_true(
            simulate((Program){at + 1, 1, .garbage = 20, .spikeAt = at, .spike = 16}).mostLive >
            8e6);
    }
}

TEST(aFixedIntervalIsKeptWhateverItCosts)
{
    assert_in_range(simulate((Program){10, 1000, .interval = 0.1}).samples, 97, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aRunThatGrowsGetsEnoughSamplesHoweverShort),
        cmocka_unit_test(aBatchJobPaysUnderAHalf),
        cmocka_unit_test(aLargeServicePaysAHundredth),
        cmocka_unit_test(aFastLeakKeepsNearItsBudget),
        cmocka_unit_test(aLevelHeapIsSeldomSampled),
        cmocka_unit_test(theLastSampleIsLateEnoughToJudgeBy),
        cmocka_unit_test(aLeakThatBeginsLateGetsItsSamples),
        cmocka_unit_test(aSpikeIsSampledWheneverItComes),
        cmocka_unit_test(aFixedIntervalIsKeptWhateverItCosts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
