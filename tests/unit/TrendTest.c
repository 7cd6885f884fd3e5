/* The trend test on series whose nature is known, at many lengths, with uneven times and noise. */
#include "diag/leaks/Trend.h"
#include "Cmocka.h"
#include "Synth.h"

#include <math.h>

enum { FEWEST = 5, SECONDS = 10, SEEDS = 8 };

/* From the share of the run that has passed, to a size. */
typedef double Curve(double time);

static double randomShare(uint64_t *seed)
{
    return (double)randomBelow(seed, 1000) / 1000;
}

static Series sampleCurve(Curve *curve, size_t count, double noise, uint64_t seed)
{
    Series series = {.count = count};
    for (size_t i = 0; i < count; i++) {
        double time = ((double)i + 0.5 + randomShare(&seed) / 2) / (double)count;
        series.times[i] = time * SECONDS;
        series.values[i] = curve(time) + noise * randomShare(&seed);
    }
    return series;
}

/* `trends` has a bit for each verdict that is right. */
static void expect(const char *name, Curve *curve, size_t shortest, double noise, unsigned trends)
{
    for (size_t count = shortest; count <= MAX_TABLES; count++)
        for (uint64_t seed = 0; seed < SEEDS; seed++) {
            Series series = sampleCurve(curve, count, noise, hashMix(count, seed));
            Trend trend = trendOf(&series);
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
    return exp(4 * time);
}

static double slowing(double time)
{
    return 100 * sqrt(time);
}

static double slowOnLarge(double time)
{
    return 1000 + 10 * time;
}

static double afterStartUp(double time)
{
    return 500 * fmin(time / 0.1, 1) + 50 * time;
}

static double startsLate(double time)
{
    return 5 + 100 * fmax(time - 0.78, 0);
}

static double underSawtooth(double time)
{
    return linear(time) + 10 * fmod(time * 13, 1);
}

TEST(leaksGrow)
{
    EXPECT(linear, FEWEST, 0, TREND_GROWING);
    EXPECT(linear, 16, 5, TREND_GROWING);
    EXPECT(accelerating, 12, 0, TREND_GROWING);
    EXPECT(slowing, FEWEST, 0, TREND_GROWING);
    EXPECT(slowOnLarge, FEWEST, 0, TREND_GROWING);
    EXPECT(afterStartUp, 8, 0, TREND_GROWING);
    EXPECT(startsLate, 24, 0, TREND_GROWING);
    EXPECT(underSawtooth, 24, 0, TREND_GROWING);
}

static double fills(double time)
{
    return fmin(linear(time), 75);
}

static double fillsAtRandom(double time)
{
    return 100 * (1 - exp(-5 * time));
}

static double jumps(double time)
{
    return time < 0.7 ? 10 : 100;
}

static double flat(double time)
{
    return 100 + 0 * time;
}

static double flushedOnce(double time)
{
    return 100 * fmod(time, 0.55);
}

TEST(cachesJumpsAndBatchesDoNot)
{
    EXPECT(fills, 8, 0, TREND_LEVELLED);
    EXPECT_NO_GROWTH(fills, 16, 1);
    EXPECT_NO_GROWTH(fillsAtRandom, 8, 0);
    EXPECT_NO_GROWTH(jumps, FEWEST, 0);
    EXPECT(flat, FEWEST, 0, TREND_STEADY);
    EXPECT(flat, 16, 10, TREND_STEADY);
    EXPECT(flushedOnce, 8, 0, TREND_FLUSHED);
}

/* A service leaks in bursts, and twice two samples fall within one of its rests. */
TEST(aPauseIsNoStopUnlessItOutlastsAnEarlierOne)
{
    Series series = {.count = 5, .times = {1, 4, 5, 10, 10.7}, .values = {10, 44, 45, 100, 101}};
    assert_int_equal(trendOf(&series), TREND_GROWING);
    series.times[4] = 11.2;
    assert_int_equal(trendOf(&series), TREND_LEVELLED);
}

TEST(whatStillClimbsHasNotLevelledOff)
{
    expect("startsLate", startsLate, 8, 0, 1 << TREND_GROWING | 1 << TREND_UNKNOWN);
}

TEST(aSawtoothOfAnyPeriodPassesLessThanOnceInAThousandTries)
{
    enum { TRIES = 20000 };
    uint64_t seed = 1, passed = 0, passedBriefly = 0;
    for (int try = 0; try < TRIES; try++) {
        Series series = sampleCurve(linear, 12 + randomBelow(&seed, 60), 0, hashMix(try, 0));
        double period = 1 + 60 * randomShare(&seed), phase = randomShare(&seed);
        /* Each gap varies by 40%, as the sampler's do. */
        for (size_t i = 0; i < series.count; i++) {
            series.times[i] = (i ? series.times[i - 1] : 0) + 0.6 + 0.8 * randomShare(&seed);
            series.values[i] =
                fmod(series.times[i] / (double)series.count * 100 / period + phase, 1);
        }
        Rise rise = findRise(&series);
        passed += rise.gain > 0 && !rise.isBrief;
        passedBriefly += rise.isBrief;
    }
    assert_in_range(passed, 0, TRIES / 1000);
    assert_in_range(passedBriefly, 0, TRIES / 100);
}

TEST(theRateIgnoresAFewWildPoints)
{
    Series series = sampleCurve(linear, 40, 0, 1);
    series.values[20] = 0;
    series.values[39] = 1e6;
    assert_float_equal(medianSlope(&series, (Window){0, 39}), 100.0 / SECONDS, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(leaksGrow),
        cmocka_unit_test(cachesJumpsAndBatchesDoNot),
        cmocka_unit_test(aPauseIsNoStopUnlessItOutlastsAnEarlierOne),
        cmocka_unit_test(whatStillClimbsHasNotLevelledOff),
        cmocka_unit_test(aSawtoothOfAnyPeriodPassesLessThanOnceInAThousandTries),
        cmocka_unit_test(theRateIgnoresAFewWildPoints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
