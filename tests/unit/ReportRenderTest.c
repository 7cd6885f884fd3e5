/* The renderers and the reader, on reports built by hand. */
#include "ReportFixture.h"
#include "base/Pool.h"
#include "base/Utf8.h"
#include "report/Ignore.h"
#include "report/Render.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static const TextStyle USUAL = {.leaks = true};
static const TextStyle EVERYTHING = {.leaks = true,
                                     .complete = true,
                                     .gates = true,
                                     .fragmentation = true,
                                     .blackholes = true,
                                     .sanity = true,
                                     .retainers = true};

#define ASSERT_HAS(text, part)                                                                     \
    do {                                                                                           \
        if (!strstr(textString(&(text)), part))                                                    \
            fail_msg("no \"%s\" in:\n%s", part, textString(&(text)));                              \
    } while (0)
#define ASSERT_LACKS(text, part) assert_null(strstr(textString(&(text)), part))

static Text textOf(const Report *report, const TextStyle *style)
{
    json_t *document = documentWithEverything(report);
    Text text = {0};
    renderText(&text, document, style);
    json_decref(document);
    return text;
}

static Text rendered(const Report *report, void (*render)(Text *, const json_t *))
{
    json_t *document = documentWithEverything(report);
    Text text = {0};
    render(&text, document);
    json_decref(document);
    assert_false(text.failed);
    return text;
}

static void assertFits(const Text *text, size_t mostLines)
{
    size_t lines = 0;
    for (const char *line = textString(text); *line; line += strcspn(line, "\n") + 1, lines++)
        assert_in_range(utf8Columns(line, strcspn(line, "\n")), 0, 100);
    assert_in_range(lines, 1, mostLines);
}

static void textLeadsWithTheVerdictAndGivesTheEvidence(void **state)
{
    (void)state;
    Report report = fullReport();
    Text text = textOf(&report, &USUAL);
    const char *inOrder[] = {"rtscope: 3 findings in Server\n",
                             "GHC 9.0.2, threaded; exited with 0; 2 samples in 2.0 s",
                             "800,000 unevaluated thunks hold 18.3 MiB",
                             "growing by 9.0 MiB/s",
                             "thread 1 -> STACK -> MVAR -> THUNK_1_0 x 800,000",
                             "other paths hold 25% of it too",
                             "LazyMVar.hs:11 :: Int",
                             "pure $! x in modifyMVar_",
                             "descriptor 0x4200b00300: 7 blocks (28.0 KiB) at 0x4200b0c000",
                             "forget (lost-blocks.c:21)",
                             "waiting on an MVar",
                             "a line needs -g1, in libraries too",
                             "they may be idle workers",
                             "1.0 MiB  levelled off",
                             "257 owned + 240 free + 7 lost",
                             "40 stable pointers not freed (2.0 KiB)",
                             "8,003 threads not finished (8.0 MiB)",
                             "one sample was skipped"};
    const char *at = textString(&text);
    for (size_t i = 0; at && i < COUNT_OF(inOrder); i++) {
        ASSERT_HAS(text, inOrder[i]);
        at = strstr(at, inOrder[i]);
    }
    assert_non_null(at);
    ASSERT_LACKS(text, "\033");
    assertFits(&text, 30);
    textHideAddresses(&text);
    ASSERT_HAS(text, "descriptor [addr]: 7 blocks (28.0 KiB) at [addr]");
    textFree(&text);
}

static void manyFindingsWithLongPathsFitOneScreen(void **state)
{
    (void)state;
    const char *steps[50];
    Finding findings[40];
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        steps[i] = i == 0 ? "the root" : i == 49 ? "the data" : "Data.Map.Internal.Bin";
    for (size_t i = 0; i < COUNT_OF(findings); i++)
        findings[i] = (Finding){.kind = FINDING_GROWTH, .path = {steps, COUNT_OF(steps)}};
    Report report = fullReport();
    report.findings = findings;
    report.findingCount = COUNT_OF(findings);
    Text brief = textOf(&report, &USUAL), whole = textOf(&report, &EVERYTHING);
    assertFits(&brief, 32);
    ASSERT_HAS(brief, "and 36 more findings");
    ASSERT_HAS(brief, "held by  the root -> ");
    ASSERT_HAS(brief, " -> the data\n");
    ASSERT_HAS(whole, "\n40. growth");
    textFree(&brief);
    textFree(&whole);
}

static void doubtsAreAlwaysSaid(void **state)
{
    (void)state;
    Report report = fullReport();
    /* What an approximate sample could not read is no damage. */
    Sample samples[] = {{.approximate = true, .invalidClosures = 9}, {.invalidClosures = 4}};
    report.samples = samples;
    report.sampleCount = COUNT_OF(samples);
    report.findingCount = 0;
    report.growthJudged = report.versionTested = false;
    report.blocks.unchecked = 3;
    report.blocks.uncheckedBecause = "no arena list";
    Text text = textOf(&report, &USUAL), page = rendered(&report, renderHtml);
    const char *doubts[] = {"growth was not judged in Server: there were too few samples",
                            "(9.0.2) is untested", "1 of 2 samples is approximate",
                            "4 invalid closures", "3 blocks not checked for leaks: no arena list"};
    for (size_t i = 0; i < COUNT_OF(doubts); i++) {
        ASSERT_HAS(text, doubts[i]);
        ASSERT_HAS(page, doubts[i]);
    }
    textFree(&text);
    textFree(&page);

    text = textOf(&(Report){0}, &EVERYTHING);
    ASSERT_HAS(text, "nothing was checked");
    ASSERT_LACKS(text, "no findings");
    ASSERT_LACKS(text, "no faults");
    textFree(&text);
}

static void sectionsStandAlone(void **state)
{
    (void)state;
    Report report = fullReport();
    Text text = textOf(&report, &(TextStyle){.fragmentation = true, .blackholes = true});
    assert_memory_equal(textString(&text), "Fragmentation: 31.7 MiB of 64.0 MiB mapped, at 2.0 s",
                        52);
    ASSERT_HAS(text, "31,457,280   46.9%  free blocks");
    ASSERT_HAS(text, "RSS 70.0 MiB, 6.0 MiB more: code");
    ASSERT_HAS(text, "harmless: 51,200\n         51,200  I#\n");
    ASSERT_HAS(text, "contention: 3\n");
    ASSERT_HAS(text, "Shared.hs:9, in Main.shared");
    ASSERT_LACKS(text, "finding");
    assertFits(&text, 40);
    textFree(&text);
    text = textOf(&report, &EVERYTHING);
    ASSERT_HAS(text, "work stack: peak 16, 3 spills");
    ASSERT_HAS(text, "by owner: nursery 252, large objects 5");
    textFree(&text);
}

static void anExitDoesNotSpeakForTheFragmentationOfTheRun(void **state)
{
    (void)state;
    Report report = fullReport();
    Sample samples[] = {report.samples[0], report.samples[1]};
    samples[1].facts.moment = MOMENT_EXITING;
    report.samples = samples;
    Text text = textOf(&report, &(TextStyle){.fragmentation = true});
    ASSERT_HAS(text, "6.0 MiB of 8.0 MiB mapped, at 500 ms");
    textFree(&text);
}

static void theCureFitsTheHolderAndTheLanguage(void **state)
{
    (void)state;
    struct {
        const char *runtime;
        Cause cause;
        Container container;
        const char *cure;
    } cases[] = {{"ghc", CAUSE_LAZY_WRITE, CONTAINER_TVAR, "modifyTVar'"},
                 {"ghc", CAUSE_LAZY_WRITE, CONTAINER_MAP, "the map's values"},
                 {"ghc", CAUSE_LAZY_WRITE, CONTAINER_HASH_MAP, "Data.HashMap.Strict"},
                 {"ghc", CAUSE_LAZY_WRITE, CONTAINER_ARRAY, "a boxed array is lazy"},
                 {"ghc", CAUSE_NONE, CONTAINER_NONE, "$!, a strict field"},
                 {"ghc", CAUSE_LAZY_FIELD, CONTAINER_RECORD, "make that field strict"},
                 {"ghc", CAUSE_LAZY_WRITE, CONTAINER_IOREF, "writeIORef r $! x"},
                 {"ghc", CAUSE_UNKNOWN, CONTAINER_IOREF, "none of the known causes"},
                 {"stgrun", CAUSE_LAZY_WRITE, CONTAINER_MVAR, "with case"}};
    const char *steps[] = {"MVAR", "Bin", "THUNK x 9"}; /* words, which choose nothing */
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Finding finding = {FINDING_THUNK_CHAIN, cases[i].cause, cases[i].container,
                           .path = {steps, 3}};
        Report report = {.runtime = cases[i].runtime, .findings = &finding, .findingCount = 1};
        Text text = textOf(&report, &USUAL);
        ASSERT_HAS(text, cases[i].cure);
        textFree(&text);
    }
}

static void foldedStacksCarryEachNodesOwnBytes(void **state)
{
    (void)state;
    Report report = fullReport();
    Text text = rendered(&report, renderFolded);
    assert_string_equal(textString(&text),
                        "MVAR 32\nMVAR;THUNK_1_0 19199968\nCAF Main.table 24000\n");
    textFree(&text);
}

static void hostileNamesStayText(void **state)
{
    (void)state;
    Report report = hostileReport();
    Text outputs[] = {textOf(&report, &EVERYTHING), rendered(&report, renderFolded),
                      rendered(&report, renderThunkGraph), rendered(&report, renderHtml)};
    ASSERT_HAS(outputs[0], "a\\x1b[2J\\x0a\\u009b\\u202e\\xff");
    ASSERT_LACKS(outputs[1], ";");
    ASSERT_HAS(outputs[2], "\\\"\\\\N;&amp; a");
    ASSERT_LACKS(outputs[3], "<img");
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        assert_null(strpbrk(textString(&outputs[i]), "\033\x9b\xae\xff"));
        textFree(&outputs[i]);
    }
}

static void namesAreCutAtWholeCharacters(void **state)
{
    (void)state;
    const char *cases[][2] = {{"abcdef", "abcdef"},   {"abcdefg", "abc..."}, {"λλλλλλ", "λλλλλλ"},
                              {"λλλλλλλ", "λλλ..."},  {"a\xe2\x82", "a..."}, {"\xc0", "\\xc0"},
                              {"\xed\xa0\x80", "..."}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Text text = {0};
        textName(&text, cases[i][0], 6);
        assert_string_equal(textString(&text), cases[i][1]);
        textFree(&text);
    }
}

static void aSavedReportReadsBackTheSame(void **state)
{
    (void)state;
    const Report reports[] = {fullReport(), hostileReport(), {0}};
    for (size_t i = 0; i < COUNT_OF(reports); i++) {
        json_t *written = documentWithEverything(&reports[i]);
        Text json = rendered(&reports[i], renderJson);
        Error error;
        json_t *read = documentParse(json.bytes, json.length, &error);
        if (!read)
            fail_msg("%s", error.message);
        assert_true(json_equal(written, read));
        json_decref(written);
        json_decref(read);
        textFree(&json);
    }
}

static void thePageStaysSmallForAHugeReport(void **state)
{
    (void)state;
    enum { ROWS = 20000 };
    Pool pool = {0};
    char *name = poolAlloc(&pool, 301, 1);
    Sample *samples = poolAlloc(&pool, 600, sizeof *samples);
    DominatorNode *nodes = poolAlloc(&pool, ROWS, sizeof *nodes);
    MegablockRow *rows = poolAlloc(&pool, ROWS, sizeof *rows);
    assert_false(pool.failed);
    memset(name, '<', 300);
    const CensusRow census[] = {{name, 1, 1, NULL}, {name, 1, 1, NULL}};
    for (uint32_t i = 0; i < ROWS; i++)
        nodes[i] = (DominatorNode){name, i / 2, 1, 8, ROWS - i, name};
    for (size_t i = 0; i < 600; i++)
        samples[i] =
            (Sample){.liveBytes = i == 301 ? 123456789 : 1, .census = census, .censusCount = 2};
    Report report = fullReport();
    report.samples = samples;
    report.sampleCount = 600;
    report.dominators = nodes;
    report.megablocks.rows = rows;
    report.dominatorCount = report.megablocks.count = ROWS;
    Text page = rendered(&report, renderHtml);
    assert_in_range(page.length, 1000000, 5000000);
    assert_non_null(strstr(textString(&page), "\"live_bytes\":123456789"));
    textFree(&page);
    poolFree(&pool);
}

static void renderEveryWay(Text *out, const json_t *document)
{
    renderText(out, document, &EVERYTHING);
    renderJson(out, document);
    renderFolded(out, document);
    renderThunkGraph(out, document);
    renderHtml(out, document);
    renderSarif(out, document);
}

/* Puts `wrong` in each place of the document in turn. Returns how often the reader refused. */
static size_t tryEverywhere(json_t *document, json_t *parent, json_t *wrong)
{
    size_t refused = 0;
    void *member = json_object_iter(parent);
    for (size_t i = 0; member || i < json_array_size(parent); i++) {
        json_t *right =
            json_incref(member ? json_object_iter_value(member) : json_array_get(parent, i));
        member ? json_object_iter_set(parent, member, wrong) : json_array_set(parent, i, wrong);
        Text json = {0}, out = {0};
        textJson(&json, document, 0);
        Error error = {0};
        json_t *read = documentParse(json.bytes, json.length, &error);
        if (read)
            renderEveryWay(&out, read);
        assert_true(read ? !out.failed : error.message[0] != '\0');
        json_decref(read);
        textFree(&json);
        textFree(&out);
        member ? json_object_iter_set_new(parent, member, right)
               : json_array_set_new(parent, i, right);
        refused += (read == NULL) + tryEverywhere(document, right, wrong);
        member = json_object_iter_next(parent, member);
    }
    return refused;
}

static void anyValueAnywhereIsRefusedOrRendered(void **state)
{
    (void)state;
    Report report = fullReport();
    json_t *document = documentWithEverything(&report);
    json_t *values = json_pack("[n,I,i,f,s,[{}]]", (json_int_t)INT64_MAX, -1, 1e300, "");
    for (size_t i = 0; i < json_array_size(values); i++)
        assert_true(tryEverywhere(document, document, json_array_get(values, i)) > 0);
    json_decref(values);
    json_decref(document);
}

/* Jansson's allocator takes no context. */
static size_t allocationsLeft;

static void *failingMalloc(size_t size)
{
    return allocationsLeft-- == 0 ? NULL : malloc(size);
}

static void aFailedJsonAllocationIsNeverSilent(void **state)
{
    (void)state;
    Report report = fullReport();
    IgnoreRules rules = {.rules = {.items = &(IgnoreRule){.text = "threads"}, .count = 1}};
    Text expected = {0};
    json_set_alloc_funcs(failingMalloc, free);
    for (size_t nth = SIZE_MAX, failures = 0;; nth = failures++) {
        allocationsLeft = nth;
        Text out = {0};
        json_t *document = documentWithEverything(&report);
        bool built = document && ignoreApply(&rules, document, &(Error){0});
        if (built)
            renderEveryWay(&out, document);
        json_decref(document);
        if (nth == SIZE_MAX)
            textPut(&expected, textString(&out));
        if (built && !out.failed)
            assert_string_equal(textString(&out), textString(&expected));
        textFree(&out);
        if (nth != SIZE_MAX && allocationsLeft <= nth) {
            assert_true(failures > 500);
            break;
        }
    }
    json_set_alloc_funcs(malloc, free);
    textFree(&expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(textLeadsWithTheVerdictAndGivesTheEvidence),
        cmocka_unit_test(manyFindingsWithLongPathsFitOneScreen),
        cmocka_unit_test(doubtsAreAlwaysSaid),
        cmocka_unit_test(sectionsStandAlone),
        cmocka_unit_test(anExitDoesNotSpeakForTheFragmentationOfTheRun),
        cmocka_unit_test(theCureFitsTheHolderAndTheLanguage),
        cmocka_unit_test(foldedStacksCarryEachNodesOwnBytes),
        cmocka_unit_test(hostileNamesStayText),
        cmocka_unit_test(namesAreCutAtWholeCharacters),
        cmocka_unit_test(aSavedReportReadsBackTheSame),
        cmocka_unit_test(thePageStaysSmallForAHugeReport),
        cmocka_unit_test(anyValueAnywhereIsRefusedOrRendered),
        cmocka_unit_test(aFailedJsonAllocationIsNeverSilent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
