/* Threads, MVars and BLACKHOLEs, on one capability and on several. */
#include "Support.h"

#include "Timer.h"

/* `sumOf n f` runs f 1 ... f n in a thread each, and adds up the results. */
#define PRELUDE                                                                                    \
    "sumOf !n f = if n == 0 then 0 else do { m <- newEmptyMVar ();\n"                              \
    "  fork (do { let !x = f n; putMVar m x }); sumOf (n - 1) f + takeMVar m }\n"                  \
    "times !n f = if n == 0 then 0 else do { f n; times (n - 1) f }\n"

static void assertEverywhere(const char *source, int64_t expected)
{
    assertResult("", false, source, expected);
    assertResult("-N2", false, source, expected);
    assertResult("-N4 -A16k", false, source, expected);
    assertResult("-A8k", true, source, expected);
    assertResult("-N3 -A8k", true, source, expected);
}

TEST(anMVarGuardsACounter)
{
    assertEverywhere(PRELUDE
                     "main = do { c <- newMVar 0; sumOf 6 (\\_ -> times 100 (\\_ -> do {\n"
                     "  n <- takeMVar c; yield (); let !m = n + 1; putMVar c m })); takeMVar c }",
                     600);
}

TEST(aSharedThunkIsEvaluatedOnce)
{
    assertEverywhere(PRELUDE
                     "main = do { c <- newMVar 0;\n"
                     "  let f = do { n <- takeMVar c; putMVar c (n + 1); delay 2000; \\x -> x };\n"
                     "  sumOf 8 (\\i -> f i) * 10 + takeMVar c }",
                     361);
}

TEST(threadsRaceDownOneLazyList)
{
    const char *source = PRELUDE
        "from n = Cons n (from (n + 1))\nshared = from 1\n"
        "add !n !s xs = if n == 0 then s else case xs of { Cons x r -> add (n - 1) (s + x) r }\n"
        "main = sumOf 4 (\\_ -> add 30000 0 shared)";
    assertResult("-N4 -A64k", false, source, 4L * 30000 * 30001 / 2);
}

TEST(threadsRaceOnVariablesArraysAndStablePointers)
{
    assertEverywhere(
        PRELUDE "main = do { a <- newArray 600 1; r <- newRef 1; sumOf 4 (\\_ -> do {\n"
                "  times 60 (\\i -> do { writeArray a (i * 9) (i / i); x <- readArray a (i * 9);\n"
                "    s <- newStablePtr x; y <- deRefStablePtr s; freeStablePtr s;\n"
                "    newPinnedBytes 300; writeRef r (y * 1) }); readRef r }) }",
        4);
}

TEST(waitersAreServedInOrder)
{
    assertResult("", false,
                 PRELUDE "main = do { m <- newMVar 9; times 3 (\\i -> fork (putMVar m i));\n"
                         "  times 4 yield; takeMVar m * 1000 + takeMVar m * 100\n"
                         "  + takeMVar m * 10 + takeMVar m }",
                 9321);
    assertEverywhere(PRELUDE
                     "main = do { m <- newEmptyMVar (); fork (do { delay 2000; putMVar m 5 });\n"
                     "  sumOf 4 (\\_ -> readMVar m) + takeMVar m }",
                     25);
}

TEST(aShortSleepIsNotHeldUpByLongOnes)
{
    uint64_t start = monotonicNanoseconds();
    assertEverywhere(PRELUDE
                     "main = do { times 3 (\\i -> fork (do { delay (i * 9999999999); exit 1 }));\n"
                     "  yield (); sumOf 3 (\\i -> do { delay (i * 2000); i }) }",
                     6);
    assert_true(monotonicNanoseconds() - start >= 5 * 6000000UL);
}

TEST(aLoopThatDoesNotAllocateIsPreempted)
{
    assertEverywhere("spin x = spin x\nmain = do { fork (spin ()); yield (); performGC (); 1 }", 1);
}

TEST(busyThreadsSpreadOverTheCapabilities)
{
    assertResult("-N2", false,
                 "mark a = do { let !c = myCapability (); writeArray a c 1;\n"
                 "  if readArray a 0 + readArray a 1 == 2 then 1 else mark a }\n"
                 "main = do { a <- newArray 2 0; fork (mark a); mark a }",
                 1);
}

TEST(deadlockIsDetected)
{
    const char *const flags[] = {"", "-N3"};
    for (size_t i = 0; i < LENGTH(flags); i++) {
        assertEnding(flags[i], "main = do { m <- newEmptyMVar (); fork (delay 1000); takeMVar m }",
                     RUN_DEADLOCKED, "1:54: deadlock: thread blocked indefinitely in an MVar");
        assertEnding(flags[i],
                     "main = do { m <- newEmptyMVar (); n <- newEmptyMVar ();\n"
                     "  letrec { a = do { putMVar m 1; takeMVar n; b + 1 };\n"
                     "    b = do { putMVar n 1; takeMVar m; a + 1 } }; fork a; b }",
                     RUN_DEADLOCKED, "<<loop>>");
        assertEnding(flags[i], "main = do { fork (error \"child\"); delay 9999999999 }", RUN_FAILED,
                     "child");
    }
}

TEST(unfinishedThreadsOutliveTheRun)
{
    startRuntime("", false);
    loadSource(
        "main = do { m <- newEmptyMVar (); let slow = takeMVar m + 1; fork 0;\n"
        "  fork slow; fork slow; fork (delay 9999999999); yield (); yield (); yield (); m }\n"
        "release m = do { putMVar m 1; yield (); yield (); yield (); yield (); 0 }");
    StgStablePtr mvar = getStablePtr(rts_eval(global("main")).value);
    const unsigned expected[] = {1 << BlockedOnMVar | 1 << BlockedOnBlackHole | 1 << BlockedOnDelay,
                                 1 << BlockedOnDelay};
    for (size_t i = 0; i < LENGTH(expected); i++) {
        performMajorGC();
        unsigned states = 0;
        for (const generation *gen = g0; gen <= oldest_gen; gen++) {
            for (const StgTSO *tso = gen->threads; tso != END_TSO_QUEUE; tso = tso->global_link)
                states += 1 << tso->why_blocked;
        }
        assert_int_equal(states, expected[i]);
        evalInt(rts_apply(global("release"), deRefStablePtr(mvar)));
    }
}

int runThreadTests(void)
{
    const struct CMUnitTest threads[] = {
        RUNTIME_TEST(anMVarGuardsACounter),
        RUNTIME_TEST(aSharedThunkIsEvaluatedOnce),
        RUNTIME_TEST(threadsRaceDownOneLazyList),
        RUNTIME_TEST(threadsRaceOnVariablesArraysAndStablePointers),
        RUNTIME_TEST(waitersAreServedInOrder),
        RUNTIME_TEST(aShortSleepIsNotHeldUpByLongOnes),
        RUNTIME_TEST(aLoopThatDoesNotAllocateIsPreempted),
        RUNTIME_TEST(busyThreadsSpreadOverTheCapabilities),
        RUNTIME_TEST(deadlockIsDetected),
        RUNTIME_TEST(unfinishedThreadsOutliveTheRun),
    };
    return cmocka_run_group_tests(threads, NULL, NULL);
}
