/* No analysis recurses on the C stack, and none depends on the size of the work stack. */
#include "Cmocka.h"
#include "Model.h"
#include "Shapes.h"
#include "report/json/Document.h"

#include <pthread.h>

enum { MILLION = 1000000, C_STACK_BYTES = 256 * 1024 };

typedef struct Job {
    Heap *heap;
    bool afterMajorGc;
    size_t workStack;
    json_t *document;
    Error error;
} Job;

static void *runJob(void *argument)
{
    Job *job = argument;
    StudyOptions wanted = everyAnalysis(job->workStack);
    Study *study = studyOpen(&wanted, &job->error);
    SampleFacts facts = {.afterMajorGc = job->afterMajorGc};
    const Report *report = study && studySample(study, job->heap, &facts, &job->error)
                               ? studyConclude(study, &job->error)
                               : NULL;
    Options options = optionsDefault();
    options.profileRetainers = true;
    if (report)
        job->document = documentOf(
            report, &(RunFacts){(char *[]){"p", NULL}, NULL, .options = &options}, &job->error);
    studyClose(study);
    return NULL;
}

static json_t *reportOnSmallStack(Heap *heap, bool afterMajorGc, size_t workStack)
{
    Job job = {heap, afterMajorGc, workStack, .document = NULL};
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, C_STACK_BYTES), 0);
    assert_int_equal(pthread_create(&thread, &attributes, runJob, &job), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    if (!job.document)
        fail_msg("%s", job.error.message);
    return job.document;
}

/* Takes out the two figures that describe the work stack itself, and gives its spills. */
static uint64_t takeSpills(json_t *document, size_t workStack)
{
    json_t *samples[] = {json_array_get(field(document, "samples"), 0), field(document, "peak")};
    uint64_t spills = 0;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        assert_in_range(countAt(samples[i], "work_stack_peak"), 0, workStack);
        spills += countAt(samples[i], "work_stack_spills");
        json_object_del(samples[i], "work_stack_peak");
        json_object_del(samples[i], "work_stack_spills");
    }
    return spills;
}

/* Gives the report, which the smallest work stack must not change. */
static json_t *reportBothWays(Synth *synth, bool afterMajorGc, const char *name, uint64_t *spills)
{
    synthFinish(synth);
    assert_non_null(synthRead(synth));
    json_t *usual = reportOnSmallStack(synth->heap, afterMajorGc, DEFAULT_WORK_STACK);
    json_t *cramped = reportOnSmallStack(synth->heap, afterMajorGc, MIN_WORK_STACK);
    takeSpills(usual, DEFAULT_WORK_STACK);
    *spills = takeSpills(cramped, MIN_WORK_STACK);
    const char *key;
    json_t *value;
    json_object_foreach(usual, key, value)
    {
        if (!json_equal(value, field(cramped, key)))
            fail_msg("%s: the work stack changes \"%s\"", name, key);
    }
    json_decref(cramped);
    return usual;
}

static uint64_t sumOf(const json_t *rows, const char *key)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        sum += countAt(json_array_get(rows, i), key);
    return sum;
}

static uint64_t deepestHolding(const json_t *document)
{
    uint64_t deepest = 0;
    for (size_t i = 0; i < lengthAt(document, "holdings"); i++) {
        uint64_t depth = countAt(json_array_get(field(document, "holdings"), i), "depth");
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest;
}

static uint64_t checkShape(Shape shape, uint64_t count, uint64_t depth)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    uint64_t closures = shapeAdd(synth, shape, count), spills;
    json_t *document = reportBothWays(synth, true, shapeName(shape), &spills);
    const json_t *peak = field(document, "peak");
    assert_int_equal(countAt(peak, "objects"), closures);
    assert_int_equal(countAt(peak, "invalid_closures"), 0);
    assert_int_equal(sumOf(field(peak, "retainers"), "bytes"), countAt(peak, "live_bytes"));
    assert_int_equal(sumOf(field(document, "dominators"), "objects"), closures);
    assert_int_equal(deepestHolding(document), depth);
    json_decref(document);
    synthClose(synth);
    return spills;
}

TEST(aMillionPaps)
{
    checkShape(SHAPE_PAPS, MILLION, 0);
}

TEST(aMillionAps)
{
    checkShape(SHAPE_APS, MILLION, MILLION);
}

TEST(aMillionThunks)
{
    checkShape(SHAPE_THUNKS, MILLION, MILLION);
}

TEST(aMillionConstructors)
{
    checkShape(SHAPE_CONSTRUCTORS, MILLION, 0);
}

TEST(aMillionFrames)
{
    assert_true(checkShape(SHAPE_FRAMES, MILLION, 0) > 0);
}

/* Even one word of C stack for each link would be too much. */
TEST(everyOtherShape)
{
    enum { COUNT = C_STACK_BYTES / WORD_BYTES + 1 };
    static const uint64_t depths[SHAPE_COUNT] = {[SHAPE_AP_STACKS] = COUNT,
                                                 [SHAPE_SELECTORS] = COUNT,
                                                 [SHAPE_LADDER] =
                                                     COUNT / 2 + 1, /* by its short cuts */
                                                 [SHAPE_RING] = COUNT,
                                                 [SHAPE_SHARED_TAIL] = 1};
    for (Shape shape = SHAPE_FRAMES + 1; shape < SHAPE_COUNT; shape++)
        checkShape(shape, COUNT, depths[shape]);
}

TEST(randomHeaps)
{
    uint64_t spilled = 0;
    for (uint64_t seed = 0; seed < 100; seed++) {
        Model *model = modelOpen(seed);
        uint64_t spills;
        const char *name = poolFormat(&model->pool, "heap %d", (int)seed);
        json_decref(reportBothWays(model->synth, seed & 1, name, &spills));
        spilled += spills > 0;
        modelClose(model);
    }
    assert_true(spilled >= 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aMillionPaps),   cmocka_unit_test(aMillionAps),
        cmocka_unit_test(aMillionThunks), cmocka_unit_test(aMillionConstructors),
        cmocka_unit_test(aMillionFrames), cmocka_unit_test(everyOtherShape),
        cmocka_unit_test(randomHeaps),
    };
    return cmocka_run_group_tests_name("scale", tests, NULL, NULL);
}
