/* What a study leaves out to save time, and what it must not. */
#include "Cmocka.h"
#include "Shapes.h"

#include <string.h>

enum { SMALL = 40000, LARGE = 2100000, SAMPLES = 8 };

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

TEST(aLargeTreeWaitsUntilTheRunIsLongBesideIt)
{
    assert_int_equal(treesMade(false, true, LARGE, 1e-6), 1);
    assert_int_equal(treesMade(false, true, LARGE, 1e6), 2);
}

TEST(onlyASampleThatCanTellNothingNewIsSpared)
{
    Error error;
    Synth *synth = listOf(LARGE);
    Heap *heap = synth->heap;
    heap->oldestGeneration = 1;
    for (size_t i = 0; i < heap->groups.count; i++)
        heap->groups.items[i].generation = 1;
    Study *study = studyOpen(&(StudyOptions){.findings = true}, &error);
    for (int i = 1; i <= SAMPLES; i++) {
        assert_false(studyCanSpare(study, heap, &(SampleFacts){.seconds = i}));
        addSample(study, heap, (SampleFacts){.seconds = i});
    }
    SampleFacts soon = {.seconds = SAMPLES + 1};
    assert_true(studyCanSpare(study, heap, &soon));
    assert_false(studyCanSpare(study, heap, &(SampleFacts){.seconds = 2 * SAMPLES}));
    assert_false(studyCanSpare(study, heap, &(SampleFacts){SAMPLES + 1, .moment = MOMENT_EXITING}));
    heap->majorCollections++;
    assert_false(studyCanSpare(study, heap, &soon));
    heap->majorCollections--;
    Synth *larger = listOf(LARGE + LARGE / 5);
    larger->heap->majorCollections = heap->majorCollections;
    assert_false(studyCanSpare(study, larger->heap, &soon));
    studyClose(study);
    synthClose(larger);
    synthClose(synth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aTreeThatNoOutputHasIsMadeOnlyAtRestAndForWhatRises),
        cmocka_unit_test(aLargeTreeWaitsUntilTheRunIsLongBesideIt),
        cmocka_unit_test(onlyASampleThatCanTellNothingNewIsSpared),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
