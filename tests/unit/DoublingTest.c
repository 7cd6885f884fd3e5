/* Staircases that a filling buffer makes, and others. */
#include "diag/Doubling.h"
#include "Cmocka.h"
#include "Curves.h"

#include <math.h>

enum { POINTS = 100, PACE = 10 * MB };

/* The room of a buffer that is filled for `filling` seconds from `start`, in a run that lasts
 * `seconds`. */
static Verdict judgeBuffer(double factor, double start, double filling, double seconds)
{
    double times[POINTS];
    uint64_t values[POINTS];
    for (int i = 0; i < POINTS; i++) {
        times[i] = seconds * (i + 1) / POINTS;
        double used = PACE * fmin(times[i] - start, filling);
        values[i] = used > 0 ? (uint64_t)pow(factor, ceil(log(used) / log(factor))) : 0;
    }
    return judgeDoubling(times, values, POINTS, seconds);
}

TEST(aBufferThatKeepsFillingGrowsWhereverTheRunEnds)
{
    for (int tenths = 100; tenths < 200; tenths += 3) {
        for (int halves = 3; halves <= 4; halves++) {
            Verdict verdict = judgeBuffer(halves / 2.0, 0, INFINITY, tenths / 10.0);
            assert_int_equal(verdict.trend, TREND_GROWING);
            assert_in_range(verdict.perSecond, 0.9 * PACE, 1.1 * PACE);
        }
    }
}

TEST(oneWhoseNextStepIsOverdueDoesNot)
{
    for (int tenths = 100; tenths < 200; tenths += 3)
        assert_int_equal(judgeBuffer(2, 0, tenths / 24.0, tenths / 10.0).trend, TREND_UNKNOWN);
}

TEST(norDoesOneThatIsLoadedAtTheEnd)
{
    assert_int_equal(judgeBuffer(2, 8, INFINITY, 10).trend, TREND_UNKNOWN);
}

TEST(norDoStepsAtEvenTimes)
{
    double times[] = {1, 2, 3, 4, 5};
    uint64_t values[] = {100, 200, 400, 800, 1600};
    assert_int_equal(judgeDoubling(times, values, COUNT_OF(times), 5).trend, TREND_UNKNOWN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aBufferThatKeepsFillingGrowsWhereverTheRunEnds),
        cmocka_unit_test(oneWhoseNextStepIsOverdueDoesNot),
        cmocka_unit_test(norDoesOneThatIsLoadedAtTheEnd),
        cmocka_unit_test(norDoStepsAtEvenTimes),
    };
    return cmocka_run_group_tests_name("doubling", tests, NULL, NULL);
}
