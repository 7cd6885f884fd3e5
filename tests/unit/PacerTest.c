/* The pacer against simulated programs, whose costs grow with their heaps. */
#include "diag/Pacer.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

typedef struct Run {
    unsigned samples, forced;
    double cost, longestGap;
} Run;

static Run simulate(double interval, double seconds, uint64_t heapBytes)
{
    double pause = 0.001 + 1e-10 * (double)heapBytes, gc = 2e-9 * (double)heapBytes;
    Pacer pacer = pacerStart(interval);
    Run run = {0};
    while (pacer.due < seconds) {
        double began = pacer.due, now = began + pause;
        run.longestGap = fmax(run.longestGap, began - pacer.last);
        if (pacerAffordsMajor(&pacer, began, heapBytes)) {
            pacerForcedMajor(&pacer, gc, heapBytes);
            now += gc;
            run.forced++;
        }
        pacerSampled(&pacer, began, now, pause, heapBytes);
        pacerAnalysed(&pacer, gc);
        run.cost += now - began;
        run.samples++;
    }
    return run;
}

static void aShortRunGetsEnoughSamples(void **state)
{
    (void)state;
    for (uint64_t megabytes = 1; megabytes <= 64; megabytes *= 2) {
        Run run = simulate(-1, 1, megabytes << 20);
        assert_in_range(run.samples, 14, 35);
        assert_true(run.longestGap < 0.12);
    }
}

static void costStaysWithinTheBudget(void **state)
{
    (void)state;
    for (uint64_t megabytes = 1; megabytes <= 4096; megabytes *= 4)
        for (int seconds = 10; seconds <= 1000000; seconds *= 10) {
            Run run = simulate(-1, seconds, megabytes << 20);
            assert_true(run.cost <= 0.15 + (seconds < 1000 ? 0.1 : 0.04) * seconds);
            assert_true(run.samples > 0);
            if (seconds >= 10000 && megabytes <= 1024)
                assert_true(run.forced > 0);
        }
}

static void noLargePartOfARunGoesUnseen(void **state)
{
    (void)state;
    for (uint64_t megabytes = 1; megabytes <= 256; megabytes *= 2)
        for (int seconds = 3; seconds <= 300; seconds *= 3)
            assert_true(simulate(-1, seconds, megabytes << 20).longestGap < 0.3 * seconds);
}

static void aFixedIntervalForcesEveryCollection(void **state)
{
    Run run = simulate(0.1, 10, 20 << 20);
    (void)state;
    assert_int_equal(run.forced, run.samples);
    assert_in_range(run.samples, 65, 72); /* 0.1 s apart, not counting 45 ms of GC and pause */
}

static void theBacklogIsBounded(void **state)
{
    Pacer adaptive = pacerStart(-1), fixed = pacerStart(0.001);
    (void)state;
    assert_true(pacerAllowsBacklog(&adaptive, 100, 0, 1ull << 40));
    assert_true(pacerAllowsBacklog(&adaptive, 1, 3, 50 << 20));
    adaptive.taken = 0.9;
    assert_false(pacerAllowsBacklog(&adaptive, 1, 1, 1 << 20));
    adaptive.last = 95;
    assert_false(pacerAllowsBacklog(&adaptive, 100, 1, 1 << 20));
    assert_false(pacerAllowsBacklog(&fixed, 1, 1, 1 << 30));
    assert_false(pacerAllowsBacklog(&fixed, 1, 8, 1 << 20));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aShortRunGetsEnoughSamples),
        cmocka_unit_test(costStaysWithinTheBudget),
        cmocka_unit_test(noLargePartOfARunGoesUnseen),
        cmocka_unit_test(aFixedIntervalForcesEveryCollection),
        cmocka_unit_test(theBacklogIsBounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
