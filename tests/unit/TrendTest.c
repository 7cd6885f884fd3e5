/* Verdicts on series whose nature is known, at many lengths, with uneven times and with noise. */
#include "diag/Trend.h"
#include "Cmocka.h"
#include "Synth.h"

#include <math.h>

enum { FEWEST = 6, MB = 1000000, SECONDS = 10 };

/* From the share of the run that has passed, to megabytes. */
typedef double Curve(double time);

static Verdict judgeCurve(Curve *curve, size_t count, double noise, uint64_t seed)
{
    double seconds[MAX_POINTS];
    uint64_t values[MAX_POINTS];
    for (size_t i = 0; i < count; i++) {
        double time = ((double)i + 0.5 + (double)randomBelow(&seed, 50) / 100) / (double)count;
        seconds[i] = time * SECONDS;
        values[i] = (curve(time) + noise * (double)randomBelow(&seed, 100) / 100) * MB;
    }
    return judgeTrend(seconds, values, count, FEWEST);
}

/* `trends` has a bit for each verdict that is right. */
static void expect(const char *name, Curve *curve, size_t shortest, double noise, unsigned trends)
{
    for (size_t count = shortest; count <= MAX_POINTS; count++)
        for (uint64_t seed = 0; seed < 4; seed++) {
            Trend trend = judgeCurve(curve, count, noise, hashMix(count, seed)).trend;
            if (!(trends >> trend & 1))
                fail_msg("%s with %zu points and seed %d is judged %d", name, count, (int)seed,
                         trend);
        }
}

#define EXPECT(curve, shortest, noise, trend) expect(#curve, curve, shortest, noise, 1 << (trend))
#define EXPECT_NO_GROWTH(curve, shortest, noise)                                                   \
    expect(#curve, curve, shortest, noise, ~(1u << TREND_GROWING))

static double linear(double time)
{
    return 100 * time;
}

static double accelerating(double time)
{
    return 100 * time * time;
}

static double slowOnLarge(double time)
{
    return 1000 + 10 * time;
}

static double afterStartUp(double time)
{
    return 500 * fmin(time / 0.1, 1) + 50 * time;
}

static double stairs(double time)
{
    return 10 * floor(time * 10);
}

static double droppedAtTheEnd(double time)
{
    return time < 0.93 ? 100 * time : 0;
}

static double risingSaw(double time)
{
    return 100 * time + 25 * fmod(time * 17, 1);
}

TEST(risingSeriesGrow)
{
    EXPECT(linear, FEWEST, 0, TREND_GROWING);
    EXPECT(linear, 10, 3, TREND_GROWING);
    EXPECT(accelerating, FEWEST, 0, TREND_GROWING);
    EXPECT(slowOnLarge, FEWEST, 0, TREND_GROWING);
    EXPECT(afterStartUp, 10, 0, TREND_GROWING);
    EXPECT(stairs, 10, 0, TREND_GROWING);
    EXPECT(droppedAtTheEnd, 12, 0, TREND_GROWING);
    EXPECT(risingSaw, 40, 0, TREND_GROWING);
}

TEST(theRateAndTheGainAreTheLines)
{
    Verdict verdict = judgeCurve(linear, 100, 0, 1);
    assert_in_range(verdict.perSecond, 100 * MB / SECONDS - 10, 100 * MB / SECONDS + 10);
    assert_in_range(verdict.gain, 98 * MB, 100 * MB);
    assert_true(judgeCurve(afterStartUp, 100, 0, 1).gain <= 50 * (uint64_t)MB);
}

static double forcedAtTheEnd(double time)
{
    return 100 * time + 3000 * fmax(time - 0.95, 0);
}

TEST(aLeapAtTheEndIsNotInTheRate)
{
    for (size_t count = 20; count <= MAX_POINTS; count++)
        assert_in_range(judgeCurve(forcedAtTheEnd, count, 0, count).perSecond,
                        100 * MB / SECONDS - 10, 100 * MB / SECONDS + 10);
}

static double fills(double time)
{
    return 100 * fmin(time / 0.5, 1);
}

static double fillsLate(double time)
{
    return 100 * fmin(time / 0.72, 1);
}

static double saturates(double time)
{
    return 100 * (1 - exp(-6 * time));
}

static double oneLateStep(double time)
{
    return time < 0.85 ? 10 : 100;
}

TEST(aCacheThatFillsHasLevelled)
{
    EXPECT(fills, FEWEST, 0, TREND_LEVELLED);
    EXPECT(fillsLate, 10, 0, TREND_LEVELLED);
    EXPECT(saturates, FEWEST, 0, TREND_LEVELLED);
    EXPECT(oneLateStep, FEWEST, 0, TREND_LEVELLED);
    EXPECT_NO_GROWTH(fills, FEWEST, 3);
    EXPECT_NO_GROWTH(oneLateStep, 16, 3);
}

static double threeTeeth(double time)
{
    return 100 * fmod(time * 3, 1);
}

static double sevenTeeth(double time)
{
    return 100 * fmod(time * 7, 1);
}

static double hill(double time)
{
    return 100 * sin(time * M_PI);
}

TEST(aSawtoothIsFlushed)
{
    EXPECT(threeTeeth, 8, 0, TREND_FLUSHED);
    EXPECT(sevenTeeth, 16, 0, TREND_FLUSHED);
    EXPECT_NO_GROWTH(hill, FEWEST, 0);
    EXPECT_NO_GROWTH(threeTeeth, 8, 5);
}

static double flat(double time)
{
    return 100 + 0 * time;
}

static double nothing(double time)
{
    return 0 * time;
}

static double falling(double time)
{
    return 100 - 100 * time;
}

TEST(flatAndFallingSeriesDoNotGrow)
{
    EXPECT(flat, FEWEST, 0, TREND_STEADY);
    EXPECT(nothing, FEWEST, 0, TREND_STEADY);
    EXPECT(flat, 16, 5, TREND_STEADY);
    EXPECT_NO_GROWTH(nothing, 16, 100);
    EXPECT_NO_GROWTH(falling, FEWEST, 3);
}

TEST(aShortSeriesIsNotJudged)
{
    for (size_t count = 0; count < FEWEST; count++)
        assert_int_equal(judgeCurve(linear, count, 0, 1).trend, TREND_UNKNOWN);
    const uint64_t values[] = {1, 2, 3, 4, 5, 6};
    assert_int_equal(judgeTrend((double[]){1, 2, 3}, values, 3, 3).trend, TREND_GROWING);
    assert_int_equal(judgeTrend((double[]){1}, values, 1, 1).trend, TREND_UNKNOWN);
    assert_int_not_equal(judgeTrend((double[6]){0}, values, 6, FEWEST).trend, TREND_GROWING);
}

static double twoLateBatches(double time)
{
    return time < 0.5 ? 0 : time < 0.81 ? 32 * (time - 0.5) : 52 * (time - 0.81);
}

TEST(theTimeBeforeASeriesBeganDoesNotExcuseItsFlush)
{
    EXPECT_NO_GROWTH(twoLateBatches, 30, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(risingSeriesGrow),
        cmocka_unit_test(theRateAndTheGainAreTheLines),
        cmocka_unit_test(aLeapAtTheEndIsNotInTheRate),
        cmocka_unit_test(aCacheThatFillsHasLevelled),
        cmocka_unit_test(aSawtoothIsFlushed),
        cmocka_unit_test(flatAndFallingSeriesDoNotGrow),
        cmocka_unit_test(aShortSeriesIsNotJudged),
        cmocka_unit_test(theTimeBeforeASeriesBeganDoesNotExcuseItsFlush),
    };
    return cmocka_run_group_tests_name("trends", tests, NULL, NULL);
}
