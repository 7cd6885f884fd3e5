/* A run, its recorder and their files. The study is a stand-in, defined here, that gives a prepared
 * report. Each test runs in an empty folder of its own. */
#include "ReportFixture.h"
#include "base/Pool.h"
#include "report/Run.h"
#include "report/SavedReport.h"

#include <ftw.h>
#include <sys/resource.h>
#include <unistd.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

struct Study {
    StudyOptions options;
    Report report;
    Sample sample;
};

Study *studyOpen(const StudyOptions *options, Error *error)
{
    (void)error;
    Study *study = test_malloc(sizeof *study);
    *study = (Study){*options, fullReport(), fullReport().peak};
    return study;
}

void studyClose(Study *study)
{
    test_free(study);
}

const Sample *studySample(Study *study, Heap *heap, const SampleFacts *facts, Error *error)
{
    (void)heap, (void)error;
    study->sample.facts = *facts;
    return &study->sample;
}

void studyProgramFinished(Study *study)
{
    (void)study;
}

void studyNote(Study *study, const char *text)
{
    (void)study, (void)text;
}

const Report *studyConclude(Study *study, Error *error)
{
    (void)error;
    return &study->report;
}

static int enterFolder(void **state)
{
    char *folder = strdup(P_tmpdir "/rtscope-test-XXXXXX");
    *state = folder;
    return folder && mkdtemp(folder) ? chdir(folder) : -1;
}

static int removeEntry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int leaveFolder(void **state)
{
    int result = chdir("/") | nftw(*state, removeEntry, 4, FTW_DEPTH | FTW_PHYS);
    free(*state);
    return result;
}

typedef struct Contents {
    char text[32768];
} Contents;

static Contents contentsOf(const char *path)
{
    Contents contents = {{0}};
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    assert_in_range(fread(contents.text, 1, sizeof contents.text - 1, file), 0,
                    sizeof contents.text - 2);
    fclose(file);
    return contents;
}

static void writeFile(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static Run *run;

#define OPEN(error, ...) openWith((const char *[]){__VA_ARGS__, NULL}, error)

static Recorder *openWith(const char *words[], Error *error)
{
    Options options = optionsDefault();
    for (; *words; words++)
        assert_int_equal(optionsParse(&options, *words, error), FLAG_TAKEN);
    Recorder *recorder;
    run = runOpenSingle(&options, (char *const[]){"some/demo.stg", "a \"b\")", NULL}, &recorder,
                        error);
    return recorder;
}

static void sampleAt(Recorder *recorder, double seconds)
{
    Error error;
    Heap heap = {.memory = memoryOpen(&(MemorySpec){0}, &error)};
    assert_true(recorderSample(recorder, &heap, &(SampleFacts){.seconds = seconds}, &error));
    memoryClose(heap.memory);
}

/* Returns the number of findings. */
static size_t finish(Recorder *recorder)
{
    RunTotals totals;
    assert_non_null(recorder);
    assert_true(runFinishSingle(run, NULL, &totals, &(Error){0}));
    runClose(run);
    return totals.findings;
}

static void asksOnlyForTheAnalysesThatItNeeds(void **state)
{
    (void)state;
    const struct {
        const char *flag;
        bool findings, dominators, fragmentation, retainers;
    } cases[] = {
        {"-hT", 0, 0, 0, 0},        {"-hr", 0, 0, 0, 1},      {"--leak-exitcode=3", 1, 1, 0, 0},
        {"--folded=f", 0, 1, 0, 0}, {"--html=h", 1, 1, 1, 0}, {"--fragmentation", 0, 0, 1, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Recorder *recorder = OPEN(&(Error){0}, cases[i].flag);
        const StudyOptions *asked = &recorderStudy(recorder)->options;
        assert_int_equal(asked->findings, cases[i].findings);
        assert_int_equal(asked->dominators, cases[i].dominators);
        assert_int_equal(asked->fragmentation, cases[i].fragmentation);
        assert_int_equal(asked->retainers, cases[i].retainers);
        runClose(run);
    }
}

static void aBadOutputDestroysAndLeavesNothing(void **state)
{
    (void)state;
    Error error;
    writeFile("old.json", "precious");
    writeFile("demo.hp", "precious");
    assert_null(OPEN(&error, "-hT", "--json=old.json", "--html=new.html", "--folded=no/folder"));
    assert_string_equal(error.message, "cannot write no/folder: No such file or directory");
    assert_null(OPEN(&error, "--json=old.json", "--html=./old.json"));
    assert_non_null(strstr(error.message, "two outputs"));
    assert_non_null(OPEN(&error, "--json=old.json", "--html=new.html"));
    runClose(run);
    assert_string_equal(contentsOf("old.json").text, "precious");
    assert_string_equal(contentsOf("demo.hp").text, "precious");
    assert_int_equal(access("new.html", F_OK), -1);
}

static void anOlderReportLastsUntilTheNewOneIsWhole(void **state)
{
    (void)state;
    writeFile("old.json", "precious");
    Recorder *recorder = OPEN(&(Error){0}, "--json=old.json");
    sampleAt(recorder, 1);
    assert_string_equal(contentsOf("old.json").text, "precious");
    runClose(run);
}

static void aFullDiskIsAnErrorThatStopsNoOtherOutput(void **state)
{
    (void)state;
    Error error;
    RunTotals totals;
    assert_non_null(OPEN(&error, "--json=/dev/full", "--leak-report=text"));
    assert_false(runFinishSingle(run, "exited with 0", &totals, &error));
    runClose(run);
    assert_string_equal(error.message, "cannot write /dev/full: No space left on device");
    assert_int_equal(totals.findings, 3);
    assert_non_null(strstr(contentsOf("text").text, "3 findings in demo.stg"));
}

static void ignoreAcceptsByKindAndText(void **state)
{
    (void)state;
    const char *accepting[] = {"--ignore=threads", "--ignore=threads:an MVar",
                               "--ignore=thunk-chain:MVAR", "--ignore=thunk-chain:LazyMVar.hs:11",
                               "--ignore=thunk-chain:bump"};
    Error error;
    for (size_t i = 0; i < COUNT_OF(accepting); i++) {
        assert_int_equal(finish(OPEN(&error, "--json=j", accepting[i])), 2);
        json_t *document = documentRead("j", &error);
        assert_int_equal(lengthAt(document, "findings"), 2);
        assert_int_equal(lengthAt(document, "ignored_findings"), 1);
        json_decref(document);
    }
    assert_int_equal(finish(OPEN(&error, "--ignore=stack", "--ignore=threads:bump")), 3);
}

static void theProfileIsWholeAfterEverySample(void **state)
{
    (void)state;
    Recorder *recorder = OPEN(&(Error){0}, "-hT", "--values");
    const CensusRow census[] = {
        {"a b\t\"", 1, 8, NULL}, {"MARK", 1, 16, NULL}, {"1st", 1, 24, NULL}, {"", 1, 32, NULL}};
    sampleAt(recorder, 1.5);
    recorderStudy(recorder)->sample.census = census;
    recorderStudy(recorder)->sample.censusCount = COUNT_OF(census);
    sampleAt(recorder, 1.25);
    Contents profile = contentsOf("demo.hp");
    assert_ptr_equal(strstr(profile.text, "JOB \"demo.stg a _b__\"\n"), profile.text);
    assert_string_equal(
        strstr(profile.text, "BEGIN_SAMPLE 1.5"),
        "BEGIN_SAMPLE 1.500000\nTHUNK_1_0\t19200000\nghc-prim:GHC.Types.:\t24000\n"
        "END_SAMPLE 1.500000\n"
        "BEGIN_SAMPLE 1.500001\na_b\\x09_\t8\n_MARK\t16\n_1st\t24\n_\t32\nEND_SAMPLE 1.500001\n");
    finish(recorder);
}

static void retainerSetsAreLabelledAndListedOnce(void **state)
{
    (void)state;
    Recorder *recorder = OPEN(&(Error){0}, "-hr", "-L12");
    sampleAt(recorder, 1);
    sampleAt(recorder, 2);
    assert_non_null(strstr(contentsOf("demo.hp").text, "\n(7)MVAR,M...\t19200000\nMANY\t24000\n"));
    finish(recorder);
    assert_string_equal(
        strstr(contentsOf("demo.prof").text, "SET"),
        "SET 7 = {MVAR, Main.bump}\n\nWork stack in the largest sample: peak 16, spills 3\n");
}

static void aProfileThatRunsOutOfRoomEndsAtAWholeSample(void **state)
{
    (void)state;
    Error error;
    Recorder *recorder = OPEN(&error, "-hT");
    sampleAt(recorder, 1);
    Contents before = contentsOf("demo.hp");
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){strlen(before.text) + 30, usual.rlim_max});
    sampleAt(recorder, 2);
    setrlimit(RLIMIT_FSIZE, &usual);
    RunTotals totals;
    assert_false(runFinishSingle(run, NULL, &totals, &error));
    runClose(run);
    assert_string_equal(error.message, "cannot write demo.hp: File too large");
    assert_string_equal(contentsOf("demo.hp").text, before.text);
}

static void aSavedReportRendersAsTheRunDid(void **state)
{
    (void)state;
    Error error;
    finish(
        OPEN(&error, "--json=j", "--leak-report=first", "--fragmentation", "-hr", "--blackholes"));
    RunTotals totals;
    assert_true(renderSavedReport("j", &(Options){.leakReportFile = "again", .leakExitCode = -1},
                                  &totals, &error));
    assert_int_equal(totals.findings, 3);
    assert_string_equal(contentsOf("again").text, contentsOf("first").text);
    assert_false(renderSavedReport("j", &(Options){.htmlFile = "j"}, &totals, &error));
    assert_non_null(strstr(error.message, "being read"));
    assert_false(renderSavedReport("j", &(Options){.thunkGraphFile = "g"}, &totals, &error));
    assert_non_null(strstr(error.message, "no thunk graph"));
}

static double metricIn(const char *path, const char *series)
{
    Contents contents = contentsOf(path);
    const char *found = strstr(contents.text, series);
    return found ? strtod(strchr(found, '}') + 1, NULL) : 0;
}

/* There are more processes than a report keeps, and more names than the metrics have labels. */
static void countersNeverFall(void **state)
{
    (void)state;
    enum { PROCESSES = 130, NAMES = 10 };
    Error error;
    Options options = optionsDefault();
    options.metricsFile = "m";
    run = runOpen(&options, (char *[]){"make", NULL}, &error);
    double processor = 0;
    for (int i = 0; i < PROCESSES; i++) {
        char name[] = {(char)('a' + i % NAMES), 0};
        size_t findings;
        Recorder *recorder = runOpenProcess(run, (char *[]){name, NULL}, 1 + i, name, &error);
        Heap heap = {.memory = memoryOpen(&(MemorySpec){0}, &error)};
        recorderStudy(recorder)->report = (Report){.peak.liveBytes = i, .samplesTaken = 1};
        assert_true(recorderSample(recorder, &heap, &(SampleFacts){0}, &error));
        memoryClose(heap.memory);
        assert_true(
            runFinishProcess(run, recorder, &(ProcessFacts){.pid = 1 + i}, &findings, &error));
        runCloseProcess(run, recorder);
        assert_true(runRenew(run, true, &error));
        assert_int_equal(metricIn("m", "samples_total{run=\"m\",program=\"a\""), 1 + i / NAMES);
        double before = processor;
        processor = metricIn("m", "own_cpu_seconds_total{");
        assert_true(processor >= before && processor > 0);
    }
    assert_int_equal(metricIn("m", "samples_total{run=\"m\",program=\"/others\""),
                     2 * PROCESSES / NAMES);
    runClose(run);
}

static void theSmallestOfManyProcessesCanStillFailTheGate(void **state)
{
    (void)state;
    Error error;
    Options options = optionsDefault();
    options.leakExitCode = 9;
    run = runOpen(&options, (char *[]){"make", NULL}, &error);
    for (int pid = 1; pid < 130; pid++) {
        size_t findings;
        Recorder *recorder = runOpenProcess(run, (char *[]){"p", NULL}, pid, "p", &error);
        recorderStudy(recorder)->report = (Report){.peak.liveBytes = pid,
                                                   .blocks.megablocks = 1,
                                                   .grownBytes = 1 << 20,
                                                   .growthJudged = pid > 1};
        assert_true(
            runFinishProcess(run, recorder, &(ProcessFacts){.pid = pid}, &findings, &error));
    }
    RunTotals totals;
    assert_true(runFinish(run, &totals, &error));
    runClose(run);
    assert_int_equal(gateExitStatus(&options, &totals, 0), 125);
    assert_int_equal(gateExitStatus(&options, &totals, 3), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(asksOnlyForTheAnalysesThatItNeeds, enterFolder,
                                        leaveFolder),
        cmocka_unit_test_setup_teardown(aBadOutputDestroysAndLeavesNothing, enterFolder,
                                        leaveFolder),
        cmocka_unit_test_setup_teardown(anOlderReportLastsUntilTheNewOneIsWhole, enterFolder,
                                        leaveFolder),
        cmocka_unit_test_setup_teardown(aFullDiskIsAnErrorThatStopsNoOtherOutput, enterFolder,
                                        leaveFolder),
        cmocka_unit_test_setup_teardown(ignoreAcceptsByKindAndText, enterFolder, leaveFolder),
        cmocka_unit_test_setup_teardown(theProfileIsWholeAfterEverySample, enterFolder,
                                        leaveFolder),
        cmocka_unit_test_setup_teardown(retainerSetsAreLabelledAndListedOnce, enterFolder,
                                        leaveFolder),
        cmocka_unit_test_setup_teardown(aProfileThatRunsOutOfRoomEndsAtAWholeSample, enterFolder,
                                        leaveFolder),
        cmocka_unit_test(theSmallestOfManyProcessesCanStillFailTheGate),
        cmocka_unit_test_setup_teardown(countersNeverFall, enterFolder, leaveFolder),
        cmocka_unit_test_setup_teardown(aSavedReportRendersAsTheRunDid, enterFolder, leaveFolder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
