/* The parsing of RTS flags. */
#include "Support.h"

typedef struct {
    RtsFlags flags;
    RtsError error;
    char words[200];
    char rest[200]; /* the arguments that were left */
} Parsed;

static Parsed parsed;

static int freeParsed(void **state)
{
    (void)state;
    freeRtsFlags(&parsed.flags);
    return 0;
}

static bool parse(const char *ghcrts, const char *line)
{
    freeParsed(NULL);
    char *argv[20] = {"stgrun"}, *next = parsed.words;
    int argc = 1;
    snprintf(parsed.words, sizeof parsed.words, "%s", line);
    while (next && *next)
        argv[argc++] = strsep(&next, " ");
    if (!parseRtsFlags(&parsed.flags, &argc, argv, ghcrts, &parsed.error))
        return false;
    assert_null(argv[argc]);
    parsed.rest[0] = '\0';
    for (int i = 1, used = 0; i < argc; i++)
        used += snprintf(parsed.rest + used, sizeof parsed.rest - used, "[%s]", argv[i]);
    return true;
}

TEST(sizesTakeUnits)
{
    assert_true(parse(NULL, "+RTS -A1.5m -M2G -K1000w -N3 -sout.txt"));
    assert_int_equal(parsed.flags.nursery_bytes, 3 << 19);
    assert_int_equal(parsed.flags.max_heap_bytes, 1UL << 31);
    assert_int_equal(parsed.flags.max_stack_bytes, 8000);
    assert_int_equal(parsed.flags.capabilities, 3);
    assert_string_equal(parsed.flags.stats_file, "out.txt");
}

TEST(sectionsAreLiftedOut)
{
    assert_true(parse(NULL, "a +RTS -N2 -RTS -N5 +RTS -s --RTS +RTS -N7"));
    assert_string_equal(parsed.rest, "[a][-N5][+RTS][-N7]");
    assert_int_equal(parsed.flags.capabilities, 2);
    assert_string_equal(parsed.flags.stats_file, "");
    assert_true(parse(NULL, "a -- +RTS -N7"));
    assert_string_equal(parsed.rest, "[a][--][+RTS][-N7]");
}

TEST(argumentsOverrideGhcrts)
{
    assert_true(parse(" -N4\t-A64k ", "+RTS -N2"));
    assert_int_equal(parsed.flags.capabilities, 2);
    assert_int_equal(parsed.flags.nursery_bytes, 64 << 10);
}

TEST(theNurseryShrinksToFitTheHeap)
{
    assert_true(parse(NULL, "+RTS -M1m -N2"));
    assert_int_equal(parsed.flags.nursery_bytes, 256 << 10);
    assert_false(parse(NULL, "+RTS -M16k -N2"));
}

TEST(badFlagsAreNamed)
{
    const char *const bad[] = {"-A",
                               "-A0",
                               "-A1k",
                               "-Ak",
                               "-A4mb",
                               "-A-4m",
                               "-A1e9",
                               "-Anan",
                               "-A1..",
                               "-M",
                               "-M1x",
                               "-K",
                               "-K17g",
                               "-N0",
                               "-N257",
                               "-N2x",
                               "-N-1",
                               "-\?\?",
                               "--help=1",
                               "-Z",
                               "--helpful",
                               "word",
                               "-N99999999999999999999999"};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        char line[60];
        snprintf(line, sizeof line, "+RTS %s", bad[i]);
        assert_false(parse(NULL, line));
        assertContains(parsed.error.message, bad[i]);
        assert_false(parse(bad[i], ""));
        assertContains(parsed.error.message, "in GHCRTS");
    }
}

int runFlagTests(void)
{
    const struct CMUnitTest flags[] = {
        cmocka_unit_test(sizesTakeUnits),          cmocka_unit_test(sectionsAreLiftedOut),
        cmocka_unit_test(argumentsOverrideGhcrts), cmocka_unit_test(theNurseryShrinksToFitTheHeap),
        cmocka_unit_test(badFlagsAreNamed),
    };
    return cmocka_run_group_tests(flags, NULL, freeParsed);
}
