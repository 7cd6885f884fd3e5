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
    unsigned glances;
} Watch;

static Watch watch(Program program, double seconds)
{
    GcTimer timer = {0};
    unsigned glances = 0;
    for (double now = 0; now < seconds; glances++) {
        bool collecting = fmod(now, program.work + program.gc) >= program.work;
        gcTimerGlance(&timer, now, collecting && now < program.calmFrom);
        double lateness = fmod(glances * M_SQRT2, 1) / 5;
        now += (gcTimerIsAlert(&timer) ? CLOSE : COARSE) * (1 + lateness);
    }
    return (Watch){timer.lastGlance - timer.seconds, glances};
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

static void rareCollectionsCostFewGlances(void **state)
{
    Watch seen = watch((Program){9.9, 0.1, INFINITY}, 1000);
    (void)state;
    assert_true(fabs(seen.ownSeconds - 990) < 1);
    assert_true(seen.glances < 1.5 * 1000 / COARSE);
}

static void glancesThinOutWhenThrashingEnds(void **state)
{
    Program program = {0.01, 0.09, 2};
    (void)state;
    assert_true(watch(program, 12).glances - watch(program, 2.2).glances <= 10 / COARSE);
}

static void aLongWaitBetweenGlancesIsNotTakenForOneCollection(void **state)
{
    GcTimer timer = {0};
    (void)state;
    gcTimerGlance(&timer, 1, true);
    gcTimerGlance(&timer, 60, true);
    gcTimerGlance(&timer, 120, false);
    assert_true(timer.seconds < 0.5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(theWorkBetweenCloseCollectionsIsMeasured),
        cmocka_unit_test(rareCollectionsCostFewGlances),
        cmocka_unit_test(glancesThinOutWhenThrashingEnds),
        cmocka_unit_test(aLongWaitBetweenGlancesIsNotTakenForOneCollection),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
