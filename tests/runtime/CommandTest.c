/* The command that $STGRUN names, run with a C stack of 256 KiB and the program on its stdin. */
#include "Support.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    pid_t pid;
    FILE *output; /* stdout and stderr */
} Child;

static char output[8192];

static Child startCommand(const char *source, const char *arguments)
{
    FILE *input = tmpfile();
    assert_non_null(input);
    fputs(source, input);
    rewind(input);
    char command[200];
    snprintf(command, sizeof command, "ulimit -s 256; exec \"$STGRUN\" %s", arguments);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        dup2(fileno(input), STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        alarm(120);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    fclose(input);
    close(ends[1]);
    return (Child){pid, fdopen(ends[0], "r")};
}

static void finishCommand(Child child, int expected_status, const char *expected_text)
{
    output[fread(output, 1, sizeof output - 1, child.output)] = '\0';
    fclose(child.output);
    int status;
    assert_int_equal(waitpid(child.pid, &status, 0), child.pid);
    assertContains(output, expected_text);
    assert_true(WIFEXITED(status));
    assert_int_equal(WEXITSTATUS(status), expected_status);
}

static void assertCommand(const char *source, const char *arguments, int status, const char *text)
{
    finishCommand(startCommand(source, arguments), status, text);
}

TEST(argumentsReachTheProgram)
{
    assertCommand("main = do { print (getArg 1) (intArg 0 0 + 1) (argCount ()) (hasArg \"+RTS\");\n"
                  "  print \"a\\tb\" (Cons 1 Nil) not; exit 3 }",
                  "/dev/stdin 41 +RTS -N2 -RTS word --RTS +RTS", 3,
                  "word 42 3 True\na\tb Cons <a function>\n");
    assertCommand("main = intArg 0 0", "/dev/stdin 1x", 1, "'1x' is not a 64-bit integer");
}

TEST(mistakesInTheCommandAreExplained)
{
    assertCommand("", "", 1, "Usage:");
    assertCommand("", "-N2", 1, "RTS flags go after +RTS");
    assertCommand("", "/dev/null/x.stg", 1, "cannot read /dev/null/x.stg: Not a directory");
    assertCommand("", "/", 1, "cannot read /: Is a directory");
    assertCommand("", "/dev/zero", 1, "the file is too large");
    assertCommand("f = 1", "/dev/stdin", 1, "/dev/stdin:1:1: a program must define 'main'");
    assertCommand("main = 1", "/dev/stdin +RTS -Q", 1, "bad RTS option '-Q'");
    assertCommand("main = 1", "/dev/stdin +RTS -s/dev/null/x", 1, "cannot write /dev/null/x");
    assertCommand("main = print 1", "/dev/stdin >/dev/full", 1, "cannot write the standard output");
    assertCommand("", "+RTS '-?'", 0, "-A<size>");
    assertCommand("", "--help", 0, "-A<size>");
}

/* The statistics come from hs_exit, so they show that the ending passed through it. */
TEST(everyEndingTakesTheExitPath)
{
    const struct {
        const char *source;
        int status;
    } endings[] = {
        {"main = 1", 0},
        {"main = exit 9", 9},
        {"main = 1 + Nil", 1},
        {"main = takeMVar (newEmptyMVar ())", 1},
        {"f n = 1 + f n\nmain = f 0", EXIT_STACK_OVERFLOW},
        {"f xs = f (Cons 1 xs)\nmain = f Nil", EXIT_HEAP_OVERFLOW},
    };
    for (size_t i = 0; i < LENGTH(endings); i++)
        assertCommand(endings[i].source, "/dev/stdin +RTS -s -K64k -M3m", endings[i].status,
                      "bytes maximum residency");
}

TEST(sigintTakesTheExitPath)
{
    const char *const sources[] = {
        "main = do { print \"ready\"; delay 999999999999 }",
        "spin x = spin x\nmain = do { print \"ready\"; fork (spin 1); delay 0; spin 1 }",
    };
    for (size_t i = 0; i < LENGTH(sources); i++) {
        Child child = startCommand(sources[i], "/dev/stdin +RTS -s -N2");
        assert_non_null(fgets(output, sizeof output, child.output));
        assert_int_equal(kill(child.pid, SIGINT), 0);
        finishCommand(child, EXIT_INTERRUPTED, "bytes maximum residency");
        assertContains(output, "interrupted");
    }
}

/* Even a frame of 16 bytes for each link would overflow the C stack several times over. */
TEST(longChainsNeedNoCStack)
{
    assertCommand("inc x = x + 1\nstep next !x = next (x + 1)\n"
                  "chain link !n c = if n == 0 then do { performGC (); c } else link n c\n"
                  "thunks n c = chain thunks (n - 1) (c + 1)\n"
                  "aps n c = do { a <- suspend inc c; chain aps (n - 1) a }\n"
                  "paps n c = let !p = step c in chain paps (n - 1) p\n"
                  "cells n c = chain cells (n - 1) (Cons c Nil)\n"
                  "depth c = case c of { Nil -> do { performGC (); 0 }; Cons d _ -> 1 + depth d }\n"
                  "n = 100000\n"
                  "main = print (thunks n 0) (aps n 0) (paps n (\\x -> x) 0) (depth (cells n Nil))",
                  "/dev/stdin", 0, "100000 100000 100000 100000\n");
}

TEST(theDeepestNestingFitsTheCStack)
{
    const char *const shapes[][2] = {{"f (", ")"}, {"do { x <- ", "; x }"}, {"(1 * ", ")"}};
    for (size_t i = 0; i < LENGTH(shapes); i++) {
        int depth = i == 2 ? MAX_NESTING / 2 - 2 : MAX_NESTING - 3;
        char *opening = repeatText("f x = x\nmain = print (", shapes[i][0], depth, "7");
        char *source = repeatText(opening, shapes[i][1], depth, ")");
        assertCommand(source, "/dev/stdin", 0, "7\n");
        free(opening);
        free(source);
    }
}

int runCommandTests(void)
{
    const struct CMUnitTest command[] = {
        cmocka_unit_test(argumentsReachTheProgram),
        cmocka_unit_test(mistakesInTheCommandAreExplained),
        cmocka_unit_test(everyEndingTakesTheExitPath),
        cmocka_unit_test(sigintTakesTheExitPath),
        cmocka_unit_test(longChainsNeedNoCStack),
        cmocka_unit_test(theDeepestNestingFitsTheCStack),
    };
    return cmocka_run_group_tests(command, NULL, NULL);
}
