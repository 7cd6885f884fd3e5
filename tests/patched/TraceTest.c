/* Whole lines on stderr, the debug flags, and -Da. */
#include "Patched.h"

#include <regex.h>

#include "Trace.h"

enum { WRITERS = 4, LINES = 2000 };

static char *traceOf(const char *flags, const char *source, int64_t expected)
{
    captureStderr();
    startRuntime(flags, false);
    loadSource(source);
    RunOutcome outcome = rts_eval(global("main"));
    int64_t value = -1;
    if (outcome.ending == RUN_FINISHED)
        rts_getInt(outcome.value, &value);
    stopRuntime(NULL);
    char *text = capturedText();
    assert_int_equal(value, expected);
    return text;
}

/* Cuts up the text. Every line must match the pattern. */
static int countLines(char *text, const char *pattern)
{
    regex_t expression;
    assert_int_equal(regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB), 0);
    int count = 0;
    const char *line = strtok(text, "\n");
    for (; line && regexec(&expression, line, 0, NULL, 0) == 0; line = strtok(NULL, "\n"))
        count++;
    regfree(&expression);
    if (line)
        fail_msg("unexpected line: %s", line);
    return count;
}

static void *writeLines(void *letter)
{
    char line[300];
    memset(line, *(char *)letter, sizeof line);
    for (int i = 0; i < LINES; i++) {
        int length = 1 + i % sizeof line;
        if (i % 3)
            queueTraceLine(line, length);
        else
            debugBelch("%.*s", length, line);
    }
    return NULL;
}

TEST(linesOfManyThreadsStayWholeAndInOrder)
{
    static char letters[] = "abcd";
    pthread_t threads[WRITERS];
    captureStderr();
    for (int i = 0; i < WRITERS; i++)
        pthread_create(&threads[i], NULL, writeLines, &letters[i]);
    for (int i = 0; i < WRITERS; i++)
        pthread_join(threads[i], NULL);
    flushTrace();
    int seen[WRITERS] = {0};
    for (char *line = strtok(capturedText(), "\n"); line; line = strtok(NULL, "\n")) {
        assert_in_range(line[0], 'a', 'd');
        assert_int_equal(strspn(line, (char[]){line[0], 0}), strlen(line));
        assert_int_equal(strlen(line), 1 + seen[line[0] - 'a']++ % 300);
    }
    for (int i = 0; i < WRITERS; i++)
        assert_int_equal(seen[i], LINES);
}

TEST(aLongLineIsCutAndSaysSo)
{
    captureStderr();
    debugBelch("%5000d", 1);
    const char *text = capturedText();
    assert_int_equal(strlen(text), MAX_TRACE_LINE);
    assert_string_equal(text + MAX_TRACE_LINE - 4, "...\n");
}

TEST(eachLetterTracesItsOwnSubject)
{
    const char *source = "main = do { p <- newStablePtr 1; newBytes 20000; performGC ();\n"
                         "  delay 1; freeStablePtr p; 5 }";
    assert_string_equal(traceOf("", source, 5), "");
    assert_string_equal(traceOf("-Dt --hide-addresses", source, 5),
                        "stable: made 1 for [addr]\nstable: freed 1\n");
    assert_int_equal(
        countLines(traceOf("-Dg", source, 5), "^gc: major, [0-9]+ bytes copied, [0-9]+ live, "), 1);
    char *text = traceOf("-Db --hide-addresses", source, 5);
    assertContains(text, "block: allocated 5 at [addr]\n");
    assertContains(text, "block: freed 5 at [addr]\n");
    text = traceOf("-Dst", source, 5);
    assertContains(text, "stable: made 1 for 0x");
    assertContains(text, "thread 1 stops\ncap 0: thread 1 is runnable\ncap 0: thread 1 runs\n");
    assertContains(text, "cap 0: thread 1 finishes\n");
}

TEST(lostGroupsAreTracedOnExit)
{
    captureStderr();
    startRuntime("-Db --hide-addresses", false);
    allocGroup_lock(7);
    stopRuntime(NULL);
    const char *lost = strstr(capturedText(), "block: lost");
    assert_non_null(lost);
    assertContains(lost, "lost 7 at [addr], allocated by lostGroupsAreTracedOnExit (TraceTest.c:");
    assert_null(strstr(lost + 1, "block: lost"));
}

TEST(badLettersAreRefused)
{
    const char *const bad[] = {"-D", "-Dx", "-Dg1", "-D-", "-lx", "-R0", "--json", "-hy"};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        RtsFlags flags = defaultRtsFlags();
        RtsError error;
        assert_false(parseRtsFlags(&flags, &(int){0}, NULL, bad[i], &error));
        freeRtsFlags(&flags);
        assertContains(error.message, bad[i]);
    }
}

/* The gate holds thread 2 inside the thunk until threads 3 and 4 have both applied it. */
TEST(aBlackholeShowsEachKindOfIndirectee)
{
    const char *source = "pause n = if n == 0 then 0 else do { yield (); pause (n - 1) }\n"
                         "main = do { gate <- newEmptyMVar (); ready <- newEmptyMVar ();\n"
                         "  let f = do { putMVar ready 0; takeMVar gate; \\x -> x };\n"
                         "  fork (f 1); takeMVar ready; pause 20; fork (f 2); pause 20;\n"
                         "  fork (f 3); pause 20; putMVar gate 0; f; f 4 }";
    const char *text = traceOf("-Da", source, 4);
    assertContains(text, "apply/1 at t.stg:4: THUNK_2_0<main.f, t.stg:3>@0x");
    assertContains(text, "(evaluating: TSO@0x");
    assertContains(text, "(thread 2, waits on an MVar))\n");
    assertContains(text, "(queue: BLOCKING_QUEUE@0x");
    assertContains(text, "(thread 2 evaluates, 1 waiting))\n");
    text =
        traceOf("-Da --hide-addresses", "main = do { let f = seq 0 not; f True; f False; 0 }", 0);
    assertContains(text, "apply/1 at t.stg:1: BLACKHOLE@[addr](value: FUN_STATIC/1");
}

TEST(cyclesEnd)
{
    const char *source = "main = letrec { f = \\n -> if n == 0 then 7 else g (n - 1);\n"
                         "  g = \\n -> f n; h = \\n -> if n == 0 then f 2 else h 0 } in h 1";
    assertContains(traceOf("-Da", source, 7), "<cycle>");
    /* A thunk that applies itself, which ends in <<loop>>. */
    assertContains(traceOf("-Da", "main = letrec f = seq (f 1) not in f 2", -1), "evaluating: ");
}

/* Four threads race through a list of thunks, and the heap grows into new megablocks meanwhile. */
TEST(thunksAreTracedWhileOthersUpdateThem)
{
    const char *source =
        "make n = do { if n % 64 == 0 then yield () else (); newBytes 900; \\x -> x + n }\n"
        "list n = if n == 0 then Nil else Cons (make n) (list (n - 1))\n"
        "sum !a fs = case fs of { Nil -> a; Cons f rest -> sum (f a) rest }\n"
        "start fs = do { m <- newEmptyMVar (); fork (do { !s <- sum 0 fs; putMVar m s }); m }\n"
        "main = do { let fs = list 5000; a <- start fs; b <- start fs; c <- start fs;\n"
        "  sum 0 fs + takeMVar a + takeMVar b + takeMVar c }";
    const char *pattern =
        "^apply/1 at t.stg:3: (WHITEHOLE@\\[addr]|THUNK_1_0<list.thunk, t.stg:2>@[^ ]*\\(.*\\)|"
        "(BLACKHOLE@\\[addr]\\(value: )?FUN_1_0/1<make.lambda, t.stg:1>\\(I#\\(_\\)\\)\\)?|"
        "BLACKHOLE@\\[addr]\\((evaluating: TSO|queue: BLOCKING_QUEUE)@\\[addr]\\([a-zA-Z_, "
        "]*\\)\\))$";
    char *text = traceOf("-Da -N4 -A32k --hide-addresses", source, 4L * 5000 * 5001 / 2);
    assert_in_range(countLines(text, pattern), 4 * 5000, 2 * 4 * 5000);
}

int runTraceTests(void)
{
    const struct CMUnitTest tracing[] = {
        PATCHED_TEST(linesOfManyThreadsStayWholeAndInOrder),
        PATCHED_TEST(aLongLineIsCutAndSaysSo),
        PATCHED_TEST(eachLetterTracesItsOwnSubject),
        PATCHED_TEST(badLettersAreRefused),
        PATCHED_TEST(aBlackholeShowsEachKindOfIndirectee),
        PATCHED_TEST(cyclesEnd),
        PATCHED_TEST(lostGroupsAreTracedOnExit),
        PATCHED_TEST(thunksAreTracedWhileOthersUpdateThem),
    };
    return cmocka_run_group_tests(tracing, NULL, NULL);
}
