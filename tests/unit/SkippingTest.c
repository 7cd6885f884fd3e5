/* What a study leaves out to save time, and what it must not. */
#include "Cmocka.h"
#include "Shapes.h"

#include <string.h>

enum { SMALL = 40000, LARGE = 600000 };

static Synth *listOf(uint64_t count)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    shapeAdd(synth, SHAPE_CONSTRUCTORS, count);
    synthFinish(synth);
    assert_non_null(synthRead(synth));
    return synth;
}

static void addSample(Study *study, Heap *heap, SampleFacts facts)
{
    Error error;
    assert_non_null(studySample(study, heap, &facts, &error));
}

static void countTrees(void *trees, const char *analysis, uint64_t heapBytes)
{
    (void)heapBytes;
    *(int *)trees += analysis && strcmp(analysis, "dominators") == 0;
}

/* For a heap that is sampled at `seconds` with `most` objects, and before with a quarter. */
static int treesMade(bool hidden, bool inMidStep, uint64_t most, double seconds)
{
    Error error;
    int trees = 0;
    Study *study = studyOpen(&(StudyOptions){.findings = true,
                                             .dominators = true,
                                             .hidesDominators = hidden,
                                             .progress = countTrees,
                                             .progressContext = &trees},
                             &error);
    for (uint64_t count = most / 4; count <= most; count *= 4) {
        Synth *synth = listOf(count);
        addSample(study, synth->heap,
                  (SampleFacts){seconds * (double)count / (double)most, .inMidStep = inMidStep});
        synthClose(synth);
    }
    studyClose(study);
    return trees;
}

TEST(aTreeThatNoOutputHasIsMadeOnlyAtRestAndForWhatRises)
{
    assert_int_equal(treesMade(false, true, SMALL, 1), 2);
    assert_int_equal(treesMade(true, false, SMALL, 1), 1);
    assert_int_equal(treesMade(true, true, SMALL, 1), 0);
}

TEST(aLargeHeapGetsATreeOnlyIfAnOutputShowsIt)
{
    Error error;
    Synth *synth = listOf(LARGE);
    for (int shown = 0; shown <= 1; shown++) {
        Study *study = studyOpen(
            &(StudyOptions){.findings = true, .dominators = true, .showsDominators = shown},
            &error);
        addSample(study, synth->heap, (SampleFacts){.seconds = 1});
        const Report *report = studyConclude(study, &error);
        assert_int_equal(report->dominatorCount > 0, shown);
        assert_true(report->holdings[0].objects >= LARGE);
        studyClose(study);
    }
    synthClose(synth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aTreeThatNoOutputHasIsMadeOnlyAtRestAndForWhatRises),
        cmocka_unit_test(aLargeHeapGetsATreeOnlyIfAnOutputShowsIt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
