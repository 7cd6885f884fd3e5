#include "report/Options.h"
#include "base/Pool.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static Options parsed(const char *word)
{
    Options options = optionsDefault();
    assert_int_equal(optionsParse(&options, word, &(Error){0}), FLAG_TAKEN);
    return options;
}

static void readsValues(void **state)
{
    (void)state;
    assert_int_equal(parsed("-R4").setLimit, 4);
    assert_int_equal(parsed("-L010").labelLength, 10);
    assert_int_equal(parsed("--work-stack=16").workStack, 16);
    assert_int_equal(parsed("--leak-exitcode=0").leakExitCode, 0);
    assert_true(parsed("-i0").interval == 0 && parsed("-i.5").interval == 0.5);
    assert_true(parsed("-i12.25").interval == 12.25 && optionsDefault().interval < 0);
    assert_true(parsed("--report-every=0.5").reportEvery == 0.5);
    assert_int_equal(parsed("--max-live=1.5G").maxLive, 3 << 29);
    assert_int_equal(parsed("--max-live=200k").maxLive, 200 << 10);
    assert_int_equal(parsed("--max-live=77").maxLive, 77);
    assert_string_equal(parsed("--json=a=b.json").jsonFile, "a=b.json");
    assert_string_equal(parsed("--ignore=growth:Main.hs:4").ignores[0], "growth:Main.hs:4");
    assert_true(parsed("--leak-report=x").leakReport);
    assert_null(parsed("--leak-report").leakReportFile);
    assert_false(parsed("--html=x").leakReport);
}

static void knowsWhichFlagsNeedSamples(void **state)
{
    (void)state;
    const char *wanting[] = {"--leak-report", "--leak-exitcode=0", "--blackholes", "--sanity",
                             "-hT",           "--fragmentation",   "-hr",          "--json=x",
                             "--html=x",      "--folded=x",        "--metrics=x",  "--eventlog=x",
                             "--max-live=1m", "--thunk-graph=x"};
    const char *settings[] = {"-R2", "-L9", "-i1", "--hide-addresses", "--ignore=stack"};
    for (size_t i = 0; i < COUNT_OF(wanting); i++) {
        Options options = parsed(wanting[i]);
        assert_true(optionsWantSamples(&options));
    }
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        Options options = parsed(settings[i]);
        assert_false(optionsWantSamples(&options));
    }
}

static void refusesBadValuesAndSaysWhy(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"-R", "from 1"},
        {"-R0", "from 1"},
        {"-R-1", "from 1"},
        {"-L 4", "from 1"},
        {"-R4294967297", "from 1"},
        {"-R99999999999999999999999", "from 1"},
        {"-i", "seconds"},
        {"-i.", "seconds"},
        {"-i-1", "seconds"},
        {"-inan", "seconds"},
        {"-i1s", "seconds"},
        {"-i9999999999", "seconds"},
        {"--report-every", "seconds"},
        {"--max-live", "size"},
        {"--max-live=0", "size"},
        {"--max-live=m", "size"},
        {"--max-live=1t", "size"},
        {"--max-live=1mm", "size"},
        {"--max-live=99999999999g", "size"},
        {"--work-stack=15", "from 16"},
        {"--leak-exitcode=256", "to 255"},
        {"--leak-exitcode", "to 255"},
        {"--json", "file name"},
        {"--leak-report=", "file name"},
        {"--sanity=yes", "no value"},
        {"--ignore", "lost-blocks, thunk-chain"},
        {"--ignore=thunk", "blackhole-contention"},
        {"--ignore=growth:", "missing"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Options options = optionsDefault();
        Error error;
        assert_int_equal(optionsParse(&options, cases[i][0], &error), FLAG_BAD);
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

static void leavesOtherFlagsAlone(void **state)
{
    (void)state;
    const char *words[] = {"",    "-",  "--",        "-I0",    "-N2",
                           "-hy", "-l", "--jsonl=x", "--leak", "--install-signal-handlers=no"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        Options options = optionsDefault();
        assert_int_equal(optionsParse(&options, words[i], &(Error){0}), FLAG_UNKNOWN);
    }
}

static void limitsTheIgnoreRules(void **state)
{
    (void)state;
    Options options = optionsDefault();
    for (size_t i = 0; i <= MAX_IGNORES; i++)
        assert_int_equal(optionsParse(&options, "--ignore=stack", &(Error){0}),
                         i < MAX_IGNORES ? FLAG_TAKEN : FLAG_BAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readsValues),
        cmocka_unit_test(knowsWhichFlagsNeedSamples),
        cmocka_unit_test(refusesBadValuesAndSaysWhy),
        cmocka_unit_test(leavesOtherFlagsAlone),
        cmocka_unit_test(limitsTheIgnoreRules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
