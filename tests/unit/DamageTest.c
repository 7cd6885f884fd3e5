/* Heaps that are not as a finished collection leaves them: half copied, or broken. */
#include "Cmocka.h"
#include "Model.h"
#include "Shapes.h"

#include <string.h>

static const Sample *sampleOf(Synth *synth, Study **study)
{
    StudyOptions wanted = everyAnalysis(MIN_WORK_STACK);
    *study = studyOpen(&wanted, &synth->error);
    synthFinish(synth);
    const Sample *sample =
        synthRead(synth)
            ? studySample(*study, synth->heap, &(SampleFacts){.afterMajorGc = true}, &synth->error)
            : NULL;
    if (!sample)
        fail_msg("%s", synth->error.message);
    return sample;
}

static bool canMove(Model *model, const Object *object)
{
    return !object->isStatic && synthDescriptor(model->synth, object->address)->flags == 0 &&
           object->type != CT_COMPACT_NFDATA;
}

/* Copies half of the objects and leaves forwarding pointers, as a collector would. */
static void evacuateSome(Model *model)
{
    Synth *synth = model->synth;
    for (int i = 0; i < model->count; i++) {
        const Object *object = &model->objects[i];
        if (!canMove(model, object) || randomBelow(&model->seed, 2))
            continue;
        Addr copy = synthClosure(synth, 0, object->words);
        memcpy(synthAt(synth, copy), synthAt(synth, object->address), object->words * WORD_BYTES);
        if (object->type == CT_STACK)
            synthAt(synth, copy)[2] += copy - object->address;
        *synthAt(synth, object->address) = copy + 1;
    }
    synth->inventory.collecting = true;
}

TEST(aHeapInMidCollectionReadsAsTheWholeOneDoes)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        Model *whole = modelOpen(seed), *half = modelOpen(seed);
        Study *studies[2];
        evacuateSome(half);
        const Sample *expected = sampleOf(whole->synth, &studies[0]);
        const Sample *got = sampleOf(half->synth, &studies[1]);
        assert_true(got->approximate && !expected->approximate);
        assert_int_equal(got->invalidClosures, 0);
        assert_int_equal(got->objects, expected->objects);
        assert_int_equal(got->liveBytes, expected->liveBytes);
        assert_int_equal(got->retainerCount, expected->retainerCount);
        for (size_t i = 0; i < got->retainerCount; i++)
            assert_int_equal(got->retainers[i].bytes, expected->retainers[i].bytes);
        studyClose(studies[0]);
        studyClose(studies[1]);
        modelClose(whole);
        modelClose(half);
    }
}

/* A pair holds a sound box, and the closure that `words` gives. */
static void expectInvalid(Synth *synth, const uint64_t *words, size_t count, uint64_t objects)
{
    Addr pair = synthClosure(synth, synthInfo(synth, (InfoSpec){CT_CONSTR_2_0, 2, .name = "P"}), 3);
    Addr box =
        synthClosure(synth, synthInfo(synth, (InfoSpec){CT_CONSTR_0_1, 0, 1, .name = "B"}), 2);
    Addr broken = synthClosure(synth, 0, count);
    memcpy(synthAt(synth, broken), words, count * sizeof *words);
    synthAt(synth, pair)[1] = broken;
    synthAt(synth, pair)[2] = box;
    synthRoot(synth, ROOT_STABLE_POINTER, pair);
    Study *study;
    const Sample *sample = sampleOf(synth, &study);
    assert_int_equal(sample->invalidClosures, 1);
    assert_int_equal(sample->objects, objects);
    assert_true(studyConclude(study, &synth->error)->sanity.faultCount > 0);
    studyClose(study);
    synthClose(synth);
}

#define OF_TYPE(name) synthInfo(synth, (InfoSpec){.type = (name)})
#define EXPECT_INVALID(objects, ...)                                                               \
    do {                                                                                           \
        Synth *synth = synthOpen(layoutOfGhc(9, 6, 6), true);                                      \
        const uint64_t words[] = {__VA_ARGS__};                                                    \
        expectInvalid(synth, words, COUNT_OF(words), objects);                                     \
    } while (0)

TEST(aClosureWithNoSizeIsNoObject)
{
    EXPECT_INVALID(2, 0);
    EXPECT_INVALID(2, SYNTH_HEAP);
    EXPECT_INVALID(2, OF_TYPE(CT_ARR_WORDS) + 4);
    EXPECT_INVALID(2, OF_TYPE(CT_STOP_FRAME));
    EXPECT_INVALID(2, OF_TYPE(CT_ARR_WORDS), UINT64_MAX);
    EXPECT_INVALID(2, OF_TYPE(CT_ARR_WORDS), 8192);
    EXPECT_INVALID(2, OF_TYPE(CT_MUT_ARR_PTRS_CLEAN), 2, 1, 0);
    EXPECT_INVALID(2, OF_TYPE(CT_SMALL_MUT_ARR_PTRS_CLEAN), UINT64_MAX - 1);
    EXPECT_INVALID(2, OF_TYPE(CT_AP_STACK), 0, UINT64_MAX - 2, 0);
    EXPECT_INVALID(2, OF_TYPE(CT_BCO), 0, 0, 0, (uint64_t)5 << 32);
}

TEST(aClosureWithBadContentsIsStillAnObject)
{
    EXPECT_INVALID(3, OF_TYPE(CT_IND), 64);
    EXPECT_INVALID(3, OF_TYPE(CT_IND), SYNTH_HEAP + MEGABLOCK_BYTES - 8); /* a free block */
    EXPECT_INVALID(3, OF_TYPE(CT_PAP), (uint64_t)1 << 32, synth->nil, 0);
    EXPECT_INVALID(3, OF_TYPE(CT_STACK), 1, 8, OF_TYPE(CT_STOP_FRAME));
    EXPECT_INVALID(3, OF_TYPE(CT_AP_STACK), 0, 2, synth->nil, OF_TYPE(CT_RET_FUN), UINT64_MAX - 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aHeapInMidCollectionReadsAsTheWholeOneDoes),
        cmocka_unit_test(aClosureWithNoSizeIsNoObject),
        cmocka_unit_test(aClosureWithBadContentsIsStillAnObject),
    };
    return cmocka_run_group_tests_name("damage", tests, NULL, NULL);
}
