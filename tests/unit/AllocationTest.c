/* Each allocation in heap, diag and report fails in turn. There must be an error, or else the very
 * same outputs; no crash; and no leak. Also, a study's memory is bounded.
 *
 * The linker sends our allocations here, and Jansson is told to. With a core as its argument, it
 * tests the reading of that instead. */
#include "Cmocka.h"
#include "Model.h"
#include "Shapes.h"
#include "attach/core/Core.h"
#include "report/Ignore.h"
#include "report/Render.h"
#include "report/Run.h"
#include "report/SavedReport.h"

#include <errno.h>
#include <jansson.h>
#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    int64_t countdown; /* the allocation that brings it to zero fails */
    bool lasting;      /* and so do all after it */
    bool failed, paused;
    int64_t bytes;
} allocator;

static bool mustFail(void)
{
    if (allocator.paused ||
        (--allocator.countdown != 0 && !(allocator.failed && allocator.lasting)))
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

/* The profiles hold the date. */
time_t __wrap_time(time_t *unused)
{
    (void)unused;
    return 0;
}

/* Jansson 2.14's parser overruns its buffer for a token if that cannot grow. The buffer doubles
 * from 16 bytes, so those sizes are spared while it parses. */
static void *allocateForParser(size_t size)
{
    allocator.paused = size > 16 && (size & (size - 1)) == 0;
    void *block = __wrap_malloc(size);
    allocator.paused = false;
    return block;
}

static const char *const outputs[] = {"text", "json", "html", "folded", "dot", "p.hp", "p.prof"};

static uint64_t rendered; /* a hash of the outputs that go to no file */

static uint64_t takeOutputs(void)
{
    uint64_t hash = rendered;
    rendered = 0;
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        char line[4096];
        FILE *in = fopen(outputs[i], "r");
        while (in && fgets(line, sizeof line, in))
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
        assert_int_equal(optionsParse(&options, flags[i], &(Error){0}), FLAG_TAKEN);
    return options;
}

/* False, with the first error, if any step failed. */
typedef bool Scenario(void *context, Error *error);

static void failEachAllocation(Scenario *scenario, void *context)
{
    Error error = {0};
    if (!scenario(context, &error))
        fail_msg("%s", error.message);
    allocator.paused = false;
    uint64_t expected = takeOutputs();
    int64_t bytes = allocator.bytes, n = 0, errors = 0, faults = 0;
    for (bool failed = true; failed; n++) {
        allocator.countdown = n / 2 + 1;
        allocator.lasting = n % 2;
        error.message[0] = '\0';
        bool done = scenario(context, &error);
        failed = allocator.failed;
        allocator.countdown = allocator.failed = allocator.paused = false;
        uint64_t got = takeOutputs();
        const char *fault = NULL;
        if (allocator.bytes != bytes)
            fault = "memory leaks";
        else if (done && got != expected)
            fault = "other results, and no error";
        else if (!done && !strstr(error.message, "memory"))
            fault = error.message;
        if (fault && faults++ < 12)
            print_error("allocation %ld%s: %s\n", n / 2 + 1, n % 2 ? " and on" : "", fault);
        bytes = allocator.bytes;
        errors += !done;
    }
    print_message("%ld allocations\n", n / 2);
    assert_int_equal(faults, 0);
    assert_true(errors > n / 2);
}

static Run *run;

static Recorder *openRecorder(Error *error)
{
    Options options = everyOutput();
    Recorder *recorder;
    run = runOpenSingle(&options, (char *[]){"p", "argument", NULL}, &recorder, error);
    return recorder;
}

/* The first error stands. */
static bool finish(bool done, Error *error)
{
    RunTotals totals;
    Error later;
    done &= runFinishSingle(run, "exited with 0", &totals, done ? error : &later);
    runClose(run);
    return done;
}

enum { SAMPLES = 3, SMALL_AND_VARIED = 513 /* a seed */ };

/* A study goes on after a sample that failed. */
static bool takeSamples(Recorder *recorder, Model **models, Error *error)
{
    Study *study = recorderStudy(recorder);
    studyTrustFewSamples(study);
    studyNote(study, "a note");
    bool done = true;
    Error later;
    for (size_t i = 0; i < SAMPLES; i++) {
        Synth *synth = models[i]->synth;
        SampleFacts facts = {.seconds = (double)i, .afterMajorGc = i % 2};
        Heap *heap = synthRead(synth);
        if (heap && i == 0)
            studyAddWait(study, heap, &(Wait){SYNTH_CODE, 3, 3, 2.5});
        if (!heap && done)
            *error = synth->error;
        done &= heap && recorderSample(recorder, heap, &facts, done ? error : &later);
        synthForget(synth);
    }
    return studyConclude(study, done ? error : &later) && done;
}

static void openModels(Model **models)
{
    for (int i = 0; i < SAMPLES; i++) {
        Synth *synth = (models[i] = modelOpen(SMALL_AND_VARIED))->synth;
        shapeAdd(synth, SHAPE_THUNKS, 1 + 6000 * i);
        shapeAdd(synth, SHAPE_STABLE_POINTERS, 1 + 25 * i);
        synthGroup(synth, OWNER_LOST, 7, 0);
        synthFinish(synth);
    }
}

static void closeModels(Model **models)
{
    for (int i = 0; i < SAMPLES; i++)
        modelClose(models[i]);
}

static bool analyse(void *models, Error *error)
{
    Recorder *recorder = openRecorder(error);
    bool done = recorder && takeSamples(recorder, models, error);
    allocator.paused = true;
    return recorder && finish(done, error);
}

TEST(analysingFailsCleanly)
{
    Model *models[SAMPLES];
    openModels(models);
    failEachAllocation(analyse, models);
    closeModels(models);
}

static void renderFullText(Text *text, const json_t *document)
{
    renderText(text, document,
               &(TextStyle){.colour = true,
                            .leaks = true,
                            .complete = true,
                            .gates = true,
                            .fragmentation = true,
                            .blackholes = true,
                            .sanity = true,
                            .retainers = true});
}

static bool render(void *report, Error *error)
{
    static void (*const renderers[])(Text *, const json_t *) = {
        renderFullText, renderJson, renderFolded, renderThunkGraph, renderHtml, renderSarif};
    Options options = everyOutput();
    json_t *document =
        documentOf(report, &(RunFacts){(char *[]){"p", NULL}, "x", .options = &options}, error);
    IgnoreRules rules = {0};
    bool done =
        document && ignoreLoad(&rules, &options, error) && ignoreApply(&rules, document, error);
    ignoreFree(&rules);
    for (size_t i = 0; done && i < COUNT_OF(renderers); i++) {
        Text text = {0};
        renderers[i](&text, document);
        textHideAddresses(&text);
        rendered = hashText(rendered, textString(&text), text.length);
        done = !text.failed || failNoMemory(error);
        textFree(&text);
    }
    json_decref(document);
    return done;
}

TEST(renderingFailsCleanly)
{
    Model *models[SAMPLES];
    Error error;
    openModels(models);
    Recorder *recorder = openRecorder(&error);
    assert_true(takeSamples(recorder, models, &error));
    Report report = *studyConclude(recorderStudy(recorder), &error);
    assert_true(report.findingCount >= 4 && report.thunkNodeCount > 0);
    /* More rows of these would add allocations, but no other kind. */
    report.sampleCount = report.holdingCount = 1;
    report.dominatorCount = 6;
    takeOutputs();
    failEachAllocation(render, &report);
    runClose(run);
    closeModels(models);
}

static bool writeFiles(void *context, Error *error)
{
    (void)context;
    Recorder *recorder = openRecorder(error);
    return recorder && finish(true, error);
}

TEST(writingFailsCleanly)
{
    failEachAllocation(writeFiles, NULL);
}

static bool renderAgain(void *path, Error *error)
{
    Options options = everyOutput();
    options.htmlFile = options.foldedFile = options.thunkGraphFile = NULL;
    RunTotals totals;
    return renderSavedReport(path, &options, &totals, error);
}

TEST(readingAReportFailsCleanly)
{
    assert_true(writeFiles(NULL, &(Error){0}));
    assert_int_equal(rename("json", "saved"), 0);
    takeOutputs();
    json_set_alloc_funcs(allocateForParser, __wrap_free);
    failEachAllocation(renderAgain, "saved");
    json_set_alloc_funcs(__wrap_malloc, __wrap_free);
    unlink("saved");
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

static bool readCore(void *path, Error *error)
{
    Recorder *recorder = openRecorder(error);
    bool done = recorder && coreCommand(recorder, (char *[]){path}, 1, NULL, error);
    allocator.paused = true;
    return recorder && finish(done, error);
}

TEST(readingACoreFailsCleanly)
{
    failEachAllocation(readCore, corePath);
}

/* The heaps differ, so that structures come and go, and each time their roots have new numbers. */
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
        Heap *heap = heaps[i % KINDS]->heap;
        for (size_t j = 0; j < heap->roots.count; j++)
            heap->roots.items[j] = (Root){heap->roots.items[j].closure, ROOT_STABLE_POINTER, i};
        assert_non_null(studySample(study, heap, &facts, &error));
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
        cmocka_unit_test(analysingFailsCleanly), cmocka_unit_test(renderingFailsCleanly),
        cmocka_unit_test(writingFailsCleanly),   cmocka_unit_test(readingAReportFailsCleanly),
        cmocka_unit_test(namingFailsCleanly),    cmocka_unit_test(aStudyOfManySamplesStopsGrowing),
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
