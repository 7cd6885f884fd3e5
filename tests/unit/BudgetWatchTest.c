/* When --max-live asks for a sample, on a simulated heap. */
#include "diag/BudgetWatch.h"
#include "Cmocka.h"

enum { LIMIT = 32000, STEPS = 200000 };

typedef struct Simulation {
    BudgetWatch watch;
    uint64_t live, heap, majors, samples, unseen;
} Simulation;

/* A major GC comes when the heap has doubled. `unseen` is the most that was live between samples.
 */
static void step(Simulation *run, uint64_t promoted, uint64_t died)
{
    run->live += promoted - died;
    run->heap += promoted;
    if (run->heap > 2 * run->live + 100) {
        run->heap = run->live;
        run->majors++;
    }
    if (budgetWatchLook(&run->watch, run->heap, run->majors)) {
        budgetWatchSampled(&run->watch, run->heap, run->majors);
        budgetWatchAnalysed(&run->watch, run->live, true);
        run->samples++;
    } else if (run->watch.limit > 0 && run->live > run->unseen) {
        run->unseen = run->live;
    }
}

static Simulation churnAt(uint64_t live)
{
    Simulation run = {{.limit = LIMIT}, .live = live, .heap = live};
    for (int i = 0; i < STEPS; i++)
        step(&run, 10, 10);
    return run;
}

static void aHeapWithinTheLimitCostsNothing(void **state)
{
    (void)state;
    assert_int_equal(churnAt(LIMIT / 3).samples, 0);
}

static void knownGarbageIsNotSampledAgain(void **state)
{
    (void)state;
    Simulation run = churnAt(LIMIT * 3 / 4);
    assert_in_range(run.samples, run.majors, 3 * run.majors + 3);
}

static void anExcessIsSeenWithinOneStep(void **state)
{
    (void)state;
    for (uint64_t churn = 0; churn < 50; churn++) {
        Simulation run = churnAt(LIMIT / 2 + 300 * churn);
        while (run.live < 2 * (uint64_t)LIMIT)
            step(&run, 1 + churn, churn);
        assert_int_equal(run.watch.limit, 0);
        assert_in_range(run.unseen, 0, LIMIT + LIMIT / 32);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aHeapWithinTheLimitCostsNothing),
        cmocka_unit_test(knownGarbageIsNotSampledAgain),
        cmocka_unit_test(anExcessIsSeenWithinOneStep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
