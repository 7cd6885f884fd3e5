/* The timer against simulated programs, whose time in major GCs is known. */
#include "attach/sampling/GcTimer.h"

#include "Cmocka.h"

#include <math.h>

static const double CLOSE = 0.002, COARSE = 0.05;

/* It works and then collects, over and over, until `calmFrom`. */
typedef struct Program {
    double work, gc, calmFrom;
} Program;

typedef struct Watch {
    double ownSeconds; /* by the timer */
    unsigned polls;
} Watch;

static Watch watch(Program program, double seconds)
{
    GcTimer timer = {0};
    unsigned polls = 0;
    for (double now = 0; now < seconds; polls++) {
        bool collecting = fmod(now, program.work + program.gc) >= program.work;
        gcTimerPoll(&timer, now, collecting && now < program.calmFrom);
        double lateness = fmod(polls * M_SQRT2, 1) / 5;
        now += (gcTimerIsAlert(&timer) ? CLOSE : COARSE) * (1 + lateness);
    }
    return (Watch){timer.lastPoll - timer.seconds, polls};
}

static void theWorkBetweenCloseCollectionsIsMeasured(void **state)
{
    (void)state;
    for (int gc = 10; gc <= 500; gc += 7) {
        for (int share = 5; share <= 50; share += 15) {
            Program program = {gc * 1e-5 * share, gc * 1e-3, INFINITY};
            int rounds = 1 + 3000 / gc;
            double own = watch(program, rounds * (program.work + program.gc)).ownSeconds;
            assert_true(fabs(own - rounds * program.work) <= COARSE + 0.1 * rounds * program.work);
        }
    }
}

static void rareCollectionsCostFewPolls(void **state)
{
    Watch seen = watch((Program){9.9, 0.1, INFINITY}, 1000);
    (void)state;
    assert_true(fabs(seen.ownSeconds - 990) < 1);
    assert_true(seen.polls < 1.5 * 1000 / COARSE);
}

static void pollsThinOutWhenThrashingEnds(void **state)
{
    Program program = {0.01, 0.09, 2};
    (void)state;
    assert_true(watch(program, 12).polls - watch(program, 2.2).polls <= 10 / COARSE);
}

static void aLongWaitBetweenPollsIsNotTakenForOneCollection(void **state)
{
    GcTimer timer = {0};
    (void)state;
    gcTimerPoll(&timer, 1, true);
    gcTimerPoll(&timer, 60, true);
    gcTimerPoll(&timer, 120, false);
    assert_true(timer.seconds < 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(theWorkBetweenCloseCollectionsIsMeasured),
        cmocka_unit_test(rareCollectionsCostFewPolls),
        cmocka_unit_test(pollsThinOutWhenThrashingEnds),
        cmocka_unit_test(aLongWaitBetweenPollsIsNotTakenForOneCollection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
