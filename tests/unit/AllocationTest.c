/* Each allocation in heap, diag and report fails in turn. There must be an error, or else the very
 * same outputs; no crash; and no leak. Also, a study's memory is bounded.
 *
 * The linker sends our allocations here, and Jansson is told to. With a core as its argument, it
 * tests the reading of that instead. */
#include "Cmocka.h"
#include "Model.h"
#include "Shapes.h"
#include "attach/Core.h"

#include <errno.h>
#include <jansson.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    int64_t countdown; /* the allocation that brings it to zero fails */
    bool lasting;      /* and so do all after it */
    bool failed;
    int64_t bytes;
} allocator;

static bool mustFail(void)
{
    if (--allocator.countdown != 0 && !(allocator.failed && allocator.lasting))
        return false;
    errno = ENOMEM;
    return allocator.failed = true;
}

void *__real_realloc(void *block, size_t size);
void *__real_calloc(size_t count, size_t size);
void __real_free(void *block);
void *__real_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset);
int __real_munmap(void *address, size_t size);

static void *counted(void *block)
{
    allocator.bytes += malloc_usable_size(block);
    return block;
}

void *__wrap_realloc(void *block, size_t size)
{
    if (mustFail())
        return NULL;
    allocator.bytes -= malloc_usable_size(block);
    return counted(__real_realloc(block, size));
}

void *__wrap_malloc(size_t size)
{
    return __wrap_realloc(NULL, size);
}

void *__wrap_reallocarray(void *block, size_t count, size_t size)
{
    return __wrap_realloc(block, count * size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return mustFail() ? NULL : counted(__real_calloc(count, size));
}

void __wrap_free(void *block)
{
    allocator.bytes -= malloc_usable_size(block);
    __real_free(block);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (mustFail())
        return MAP_FAILED;
    allocator.bytes += size;
    return __real_mmap(address, size, protection, flags, file, offset);
}

int __wrap_munmap(void *address, size_t size)
{
    allocator.bytes -= size;
    return __real_munmap(address, size);
}

static const char *const outputs[] = {"text", "json", "html", "folded", "dot", "p.hp", "p.prof"};

/* Lines of the profiles that hold the time of day are left out. */
static uint64_t takeOutputs(void)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        char line[4096];
        FILE *in = fopen(outputs[i], "r");
        while (in && fgets(line, sizeof line, in))
            if (strncmp(line, "DATE", 4) != 0)
                hash = hashText(hash, line, strlen(line));
        if (in)
            fclose(in);
        unlink(outputs[i]);
    }
    return hash;
}

static Options everyOutput(void)
{
    static const char *const flags[] = {
        "--leak-report=text", "--json=json",       "--html=html",
        "--folded=folded",    "--thunk-graph=dot", "--fragmentation",
        "--blackholes",       "--sanity",          "-hr",
        "--work-stack=16",    "--ignore=stack",    "-R1"};
    Options options = optionsDefault();
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        assert_int_equal(optionsParse(&options, flags[i], &(Error){{0}}), FLAG_TAKEN);
    return options;
}

/* False, with the first error, if any step failed. */
typedef bool Scenario(void *context, Error *error);

static void failEachAllocation(Scenario *scenario, void *context)
{
    Error error = {{0}};
    if (!scenario(context, &error))
        fail_msg("%s", error.message);
    uint64_t expected = takeOutputs();
    int64_t bytes = allocator.bytes, n = 0, errors = 0;
    for (bool failed = true; failed; n++) {
        allocator.countdown = n / 2 + 1;
        allocator.lasting = n % 2;
        error.message[0] = '\0';
        bool done = scenario(context, &error);
        failed = allocator.failed;
        allocator.countdown = allocator.failed = false;
        uint64_t got = takeOutputs();
        if (done ? got != expected : !strstr(error.message, "memory"))
            fail_msg("allocation %ld: %s", n / 2 + 1,
                     done ? "other results, and no error" : error.message);
        if (allocator.bytes != bytes)
            fail_msg("allocation %ld: %ld bytes leak", n / 2 + 1, allocator.bytes - bytes);
        errors += !done;
    }
    print_message("%ld allocations\n", n / 2);
    assert_true(errors > n / 2);
}

/* A study goes on after a sample that failed. */
static bool recordSamples(Synth **heaps, size_t count, Error *error)
{
    Options options = everyOutput();
    Recorder *recorder = recorderOpen(&options, (char *[]){"p", "argument", NULL}, error);
    if (!recorder)
        return false;
    studyTrustFewSamples(recorderStudy(recorder));
    studyNote(recorderStudy(recorder), "a note");
    bool done = true;
    Error later;
    for (size_t i = 0; i < count; i++) {
        SampleFacts facts = {.seconds = (double)i, .afterMajorGc = i % 2};
        Heap *heap = synthRead(heaps[i]);
        if (heap && i == 0)
            studyAddWait(recorderStudy(recorder), heap, &(Wait){SYNTH_CODE, 3, 3, 2.5});
        if (!heap && done)
            *error = heaps[i]->error;
        done &= heap && recorderSample(recorder, heap, &facts, done ? error : &later);
        synthForget(heaps[i]);
    }
    size_t findings;
    done &= recorderFinish(recorder, "exited with 0", &findings, done ? error : &later);
    recorderClose(recorder);
    return done;
}

enum { SAMPLES = 3, SMALL_AND_VARIED = 513 /* a seed */ };

static bool recordRun(void *heaps, Error *error)
{
    return recordSamples(heaps, SAMPLES, error);
}

static bool renderAgain(void *path, Error *error)
{
    Options options = everyOutput();
    size_t findings;
    return renderSavedReport(path, &options, &findings, error);
}

TEST(aRunFailsCleanly)
{
    Model *models[SAMPLES];
    Synth *heaps[SAMPLES];
    for (int i = 0; i < SAMPLES; i++) {
        heaps[i] = (models[i] = modelOpen(SMALL_AND_VARIED))->synth;
        shapeAdd(heaps[i], SHAPE_THUNKS, 1 + 1200 * i);
        shapeAdd(heaps[i], SHAPE_STABLE_POINTERS, 1 + 25 * i);
        synthGroup(heaps[i], OWNER_LOST, 7, 0);
        synthFinish(heaps[i]);
    }
    failEachAllocation(recordRun, heaps);
    for (int i = 0; i < SAMPLES; i++)
        modelClose(models[i]);
}

TEST(readingAReportFailsCleanly)
{
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    shapeAdd(synth, SHAPE_THUNKS, 1000);
    synthFinish(synth);
    assert_true(recordSamples(&synth, 1, &(Error){{0}}));
    assert_int_equal(rename("json", "saved"), 0);
    takeOutputs();
    failEachAllocation(renderAgain, "saved");
    unlink("saved");
    synthClose(synth);
}

extern const char __executable_start[], etext[];

static bool nameOwnCode(void *context, Error *error)
{
    Mapping code = {(Addr)__executable_start, (Addr)etext, 0, true, false, true, "/p",
                    "/proc/self/exe"};
    Memory *memory = memoryOpenOwn(&(MemorySpec){.mappings = &code, .mappingCount = 1}, error);
    Target *target =
        memory ? targetCreate(layoutOfGhc(9, 6, 6), "9.6.6", true, NULL, memory, error) : NULL;
    Place place;
    bool done = target && (placeOf(target, memory, (Addr)context, &place) || failNoMemory(error));
    if (done)
        assert_string_equal(place.name, "studyOpen");
    targetClose(target);
    memoryClose(memory);
    return done;
}

TEST(namingFailsCleanly)
{
    failEachAllocation(nameOwnCode, studyOpen);
}

static char *corePath;

static bool readCore(void *context, Error *error)
{
    Options options = optionsDefault();
    options.profileRetainers = true;
    Recorder *recorder = recorderOpen(&options, (char *[]){"p", NULL}, error);
    bool done = recorder && coreCommand(recorder, (char *[]){context, context}, 2, NULL, error);
    recorderClose(recorder);
    return done;
}

TEST(readingACoreFailsCleanly)
{
    failEachAllocation(readCore, corePath);
}

/* The heaps differ, so that structures come and go. */
TEST(aStudyOfManySamplesStopsGrowing)
{
    enum { KINDS = 3, KEPT = 4096 };
    Synth *heaps[KINDS];
    for (int i = 0; i < KINDS; i++) {
        heaps[i] = synthOpen(layoutOfGhc(9, 0, 2), true);
        shapeAdd(heaps[i], SHAPE_THUNKS + i, 700);
        synthFinish(heaps[i]);
        assert_non_null(synthRead(heaps[i]));
    }
    Error error;
    StudyOptions wanted = everyAnalysis(MIN_WORK_STACK);
    Study *study = studyOpen(&wanted, &error);
    int64_t start = allocator.bytes, most[2] = {0, 0};
    for (int i = 0; i < 4 * KEPT; i++) {
        SampleFacts facts = {.seconds = i, .afterMajorGc = true};
        assert_non_null(studySample(study, heaps[i % KINDS]->heap, &facts, &error));
        int64_t *peak = &most[i > KEPT];
        *peak = allocator.bytes - start > *peak ? allocator.bytes - start : *peak;
    }
    assert_in_range(most[1], 0, most[0] + most[0] / 50);
    const Report *report = studyConclude(study, &error);
    assert_int_equal(report->samplesTaken, 4 * KEPT);
    assert_in_range(report->sampleCount, KEPT / 2, KEPT);
    assert_true(report->samples[0].facts.seconds == 0);
    assert_true(report->samples[report->sampleCount - 1].facts.seconds == 4 * KEPT - 1);
    for (size_t i = 1; i < report->sampleCount; i++)
        assert_in_range(report->samples[i].facts.seconds - report->samples[i - 1].facts.seconds, 1,
                        8);
    studyClose(study);
    for (int i = 0; i < KINDS; i++)
        synthClose(heaps[i]);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aRunFailsCleanly),
        cmocka_unit_test(readingAReportFailsCleanly),
        cmocka_unit_test(namingFailsCleanly),
        cmocka_unit_test(aStudyOfManySamplesStopsGrowing),
    };
    const struct CMUnitTest coreTests[] = {cmocka_unit_test(readingACoreFailsCleanly)};
    char folder[] = "/tmp/rtscope-allocation-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
    corePath = argv[1];
    int failures = argc > 1 ? cmocka_run_group_tests_name("allocation", coreTests, NULL, NULL)
                            : cmocka_run_group_tests_name("allocation", tests, NULL, NULL);
    return failures || rmdir(folder) != 0;
}
