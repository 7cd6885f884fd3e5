/* rtscope's command line, and what is left of the program's. */
#include "attach/Arguments.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

typedef struct Parsed {
    char text[256], *words[32], operands[256];
    Arguments arguments;
    Error error;
} Parsed;

static bool parse(Parsed *parsed, const char *line, const char *ghcrts)
{
    memset(parsed, 0, sizeof *parsed);
    snprintf(parsed->text, sizeof parsed->text, "%s", line);
    char *rest = parsed->text;
    for (size_t i = 0; rest && *rest; i++)
        parsed->words[i] = strsep(&rest, " ");
    if (!argumentsParse(&parsed->arguments, parsed->words, ghcrts, &parsed->error))
        return false;
    for (size_t i = 0, used = 0; i < parsed->arguments.operandCount; i++)
        used += snprintf(parsed->operands + used, sizeof parsed->operands - used, "%s%s",
                         i ? " " : "", parsed->arguments.operands[i]);
    return true;
}

static void onlyOurFlagsAreLifted(void **state)
{
    static const char *const rows[][2] = {
        {"run p -hr --json=x", "p -hr --json=x"},
        {"run -- -p a", "-p a"},
        {"run p +RTS -hr -RTS a", "p a"},
        {"run p a +RTS -hr -R4 -L30 -i0.5", "p a"},
        {"run p +RTS -i0.5 -N2 -hr -s -RTS", "p +RTS -N2 -s -RTS"},
        {"run p +RTS -hr -RTS a +RTS -Da -A1m", "p a +RTS -A1m"},
        {"run p +RTS -hr -RTS -hr", "p -hr"},
        {"run p +RTS -RTS", "p +RTS -RTS"},
        {"run p +RTS -i0.5 -L30", "p +RTS -i0.5 -L30"},
        {"run p +RTS -hT -i0.5", "p +RTS -hT -i0.5"},
        {"run p +RTS -hT -hr -i0.5", "p +RTS -hT -i0.5"},
        {"run -hT p +RTS -i0.5", "p"},
        {"run p +RTS --nonmoving-gc --passive --info", "p +RTS --nonmoving-gc --info"},
        {"run p --RTS +RTS -hr", "p --RTS +RTS -hr"},
        {"run p -- +RTS -Dg", "p -- +RTS -Dg"},
        {"run p +RTS -hr --RTS -hr", "p +RTS --RTS -hr"},
        {"core a --exe=e b", "a b"},
    };
    Parsed parsed;
    (void)state;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        assert_true(parse(&parsed, rows[i][0], NULL));
        assert_string_equal(parsed.operands, rows[i][1]);
    }
}

static void liftedFlagsTakeEffect(void **state)
{
    Parsed parsed;
    const Arguments *arguments = &parsed.arguments;
    (void)state;
    assert_true(parse(&parsed, "run p +RTS -i0.5 -hr -R4 -Da --save=s --leak-exitcode=3", NULL));
    assert_true(arguments->options.profileRetainers && arguments->options.blackholes);
    assert_true(arguments->options.interval == 0.5 && arguments->sawDa && !arguments->ownProfile);
    assert_int_equal(arguments->options.setLimit, 4);
    assert_int_equal(arguments->options.leakExitCode, 3);
    assert_string_equal(arguments->saveFile, "s");

    assert_true(parse(&parsed, "run p +RTS -hr -i0.5", "-N2 -hT"));
    assert_true(arguments->ownProfile && arguments->options.interval < 0);
    assert_true(parse(&parsed, "run p", "--install-signal-handlers=no"));
    assert_false(arguments->ownProfile);

    assert_true(parse(&parsed, "attach 42 --duration=1.5 --passive", NULL));
    assert_true(arguments->pid == 42 && arguments->duration == 1.5 && arguments->passive);
}

static void mistakesAreNamed(void **state)
{
    static const char *const rows[][2] = {
        {"", "no command"},
        {"run", "needs a program"},
        {"run -hr --", "needs a program"},
        {"run -DS p", "-DS is a flag of stgrun only"},
        {"run --duration=1 p", "only for `rtscope attach`"},
        {"run --exe=e p", "only for `rtscope core`"},
        {"run --save p", "--save needs a file"},
        {"run p +RTS -hr -Rx", "-R"},
        {"attach", "one process id"},
        {"attach 1 2", "one process id"},
        {"attach 99999999999", "not a process id"},
        {"attach --duration=-1 1", "positive number"},
        {"attach --duration 1", "positive number"},
        {"core --report-every=1 c", "only for `rtscope run`"},
        {"report --max-live=1m r", "needs the heap itself"},
        {"report --eventlog=e r", "needs the heap itself"},
        {"attach --duration=nan 1", "positive number"},
        {"attach --duration=1s 1", "positive number"},
        {"core", "needs a core file"},
        {"report a b", "needs one file"},
    };
    Parsed parsed;
    (void)state;
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        assert_false(parse(&parsed, rows[i][0], NULL));
        if (!strstr(parsed.error.message, rows[i][1]))
            fail_msg("%s: %s", rows[i][0], parsed.error.message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(onlyOurFlagsAreLifted),
        cmocka_unit_test(liftedFlagsTakeEffect),
        cmocka_unit_test(mistakesAreNamed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
