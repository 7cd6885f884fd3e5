/* The work of reading and analysing a heap grows with its size and no faster, on every shape.
 *
 * Work is counted, not timed: this suite is linked with a copy of heap and diag in which the
 * compiler has put a call at the start of every basic block. */
#include "Cmocka.h"
#include "Shapes.h"

enum { SMALL = 4000, FACTOR = 8 };

static uint64_t basicBlocks;

void __sanitizer_cov_trace_pc(void)
{
    basicBlocks++;
}

static double workOn(Shape shape, uint64_t count, bool afterMajorGc, size_t workStack)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    shapeAdd(synth, shape, count);
    synthFinish(synth);
    basicBlocks = 0;
    StudyOptions wanted = everyAnalysis(workStack);
    Study *study = studyOpen(&wanted, &synth->error);
    assert_non_null(synthRead(synth));
    assert_non_null(studySample(study, synth->heap, &(SampleFacts){.afterMajorGc = afterMajorGc},
                                &synth->error));
    assert_non_null(studyConclude(study, &synth->error));
    double work = (double)basicBlocks;
    assert_true(work > (double)count);
    studyClose(study);
    synthClose(synth);
    return work;
}

/* The margin allows for a logarithm. */
static void checkEveryShape(bool afterMajorGc)
{
    for (Shape shape = 0; shape < SHAPE_COUNT; shape++) {
        double fixed = workOn(shape, 1, afterMajorGc, MIN_WORK_STACK);
        double small = workOn(shape, SMALL, afterMajorGc, MIN_WORK_STACK) - fixed;
        double large = workOn(shape, SMALL * FACTOR, afterMajorGc, MIN_WORK_STACK) - fixed;
        double usual = workOn(shape, SMALL * FACTOR, afterMajorGc, DEFAULT_WORK_STACK) - fixed;
        if (large > 1.3 * FACTOR * small)
            fail_msg("%s: %d times the size takes %.1f times the work", shapeName(shape), FACTOR,
                     large / small);
        if (large > 1.5 * usual)
            fail_msg("%s: the smallest work stack takes %.1f times the work", shapeName(shape),
                     large / usual);
    }
}

TEST(workIsLinearAfterAMajorCollection)
{
    checkEveryShape(true);
}

TEST(workIsLinearBetweenCollections)
{
    checkEveryShape(false);
}

/* Work for each page of an array, done again for each element, shows only in a long one. */
TEST(workIsLinearOnALongArray)
{
    double small = workOn(SHAPE_BUCKETS, SMALL * FACTOR, true, DEFAULT_WORK_STACK);
    double large = workOn(SHAPE_BUCKETS, SMALL * FACTOR * FACTOR, true, DEFAULT_WORK_STACK);
    assert_true(large <= 1.3 * FACTOR * small);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workIsLinearAfterAMajorCollection),
        cmocka_unit_test(workIsLinearBetweenCollections),
        cmocka_unit_test(workIsLinearOnALongArray),
    };
    return cmocka_run_group_tests_name("work", tests, NULL, NULL);
}
