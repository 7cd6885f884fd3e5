/* The reports, on heaps with known contents. */
#include "Patched.h"

#include "Storage.h"

#define JSON "--json=report.json "

static StgArrBytes *newBytes(StgWord bytes, bool pinned)
{
    StgWord words = WORDS_OF(StgArrBytes) + bytes / sizeof(StgWord);
    StgArrBytes *array = (pinned ? allocatePinned : allocateMightFail)(capabilities[0], words);
    *array = (StgArrBytes){INFO(ARR_WORDS), bytes};
    return array;
}

TEST(aLostGroupHasItsAddressSizeAndOrigin)
{
    startRuntime(JSON "-i0", false);
    int line = __LINE__ + 1;
    bdescr *group = allocGroup_lock(7);
    char descriptor[24], address[24], site[100];
    snprintf(descriptor, sizeof descriptor, "%p", (void *)group);
    snprintf(address, sizeof address, "%p", (void *)group->start);
    snprintf(site, sizeof site, "%s (ReportTest.c:%d)", __func__, line);
    json_t *report = finishWithReport(), *blocks = at(report, "blocks");
    assert_string_equal(textAt(report, "findings.0.kind"), "lost-blocks");
    assert_string_equal(textAt(blocks, "lost_groups.0.descriptor"), descriptor);
    assert_string_equal(textAt(blocks, "lost_groups.0.address"), address);
    assert_string_equal(textAt(blocks, "lost_groups.0.allocated_by"), site);
    assert_int_equal(numberAt(blocks, "lost"), 7);
    assert_int_equal(numberAt(blocks, "by_owner.nursery"), 256);
    assert_int_equal(numberAt(blocks, "owned") + numberAt(blocks, "free") + 7,
                     numberAt(blocks, "megablocks") * BLOCKS_PER_MBLOCK);
}

TEST(onlyAFindingChangesTheStatus)
{
    const struct {
        const char *flags;
        bool loses;
        int status;
    } cases[] = {
        {"--leak-exitcode=9", true, 9},
        {"--leak-exitcode=9", false, 3},
        {"--leak-report=report.txt", true, 3},
        {"--leak-exitcode=9 --ignore=lost-blocks:onlyAFinding", true, 3},
        {"--leak-exitcode=9 --ignore=lost-blocks:another", true, 9},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        startRuntime(cases[i].flags, false);
        if (cases[i].loses)
            allocGroup_lock(1);
        assert_int_equal(hs_exit(3), cases[i].status);
    }
}

TEST(leftoversAreCountedWithTheirBytes)
{
    startRuntime(JSON "-i0", false);
    loadSource("stuck m = do { b <- newBytes 100000; takeMVar m; bytesLength b }\n"
               "pause n = if n == 0 then 0 else do { yield (); pause (n - 1) }\n"
               "main = do { m <- newEmptyMVar (); fork (stuck m); fork (stuck m); fork 1;\n"
               "  pause 20 }");
    evalInt(global("main"));
    for (int i = 0; i < 3; i++)
        getStablePtr((StgClosure *)newBytes(984, false));
    freeStablePtr(getStablePtr((StgClosure *)newBytes(984, false)));
    json_t *left = at(finishWithReport(), "leftovers");
    assert_int_equal(numberAt(left, "stable_pointers"), 3);
    assert_int_equal(numberAt(left, "stable_pointer_bytes"), 3000);
    assert_int_equal(numberAt(left, "threads"), 2);
    assert_in_range(numberAt(left, "thread_bytes"), 200000, 203000);
}

/* Each of 100 pinned blocks keeps 32 bytes and drops 4,000. A large array takes three blocks. */
TEST(fragmentationHasTheKnownParts)
{
    startRuntime(JSON "-i0 -A64k", false);
    for (int i = 0; i < 100; i++) {
        getStablePtr((StgClosure *)newBytes(16, true));
        newBytes(1984, true);
        newBytes(1984, true);
        capabilities[0]->pinned_object_block = NULL; /* the next key starts a block */
    }
    getStablePtr((StgClosure *)newBytes(9984, false));
    performMajorGC();
    json_t *report = finishWithReport(), *parts = at(report, "samples.0.fragmentation");
    assert_int_equal(numberAt(parts, "mapped"), MBLOCK_SIZE);
    assert_int_equal(numberAt(parts, "live"), 100 * 32 + 10000);
    assert_int_equal(numberAt(parts, "pinned_dead"), 100 * 4000);
    assert_int_equal(numberAt(parts, "slop"), 100 * 64 + 3 * BLOCK_SIZE - 10000);
    assert_int_equal(numberAt(parts, "garbage"), 0);
    assert_int_equal(numberAt(parts, "nursery"), 16 * BLOCK_SIZE);
    assert_int_equal(numberAt(parts, "free_blocks"), (252 - 100 - 3 - 16) * BLOCK_SIZE);
    assert_int_equal(numberAt(parts, "free_megablocks"), 0);
    assert_int_equal(numberAt(parts, "overhead"), 4 * BLOCK_SIZE);
    assert_true(numberAt(report, "samples.0.rss_bytes") > 0);
}

TEST(freeMegablocksAreUnusedAndNotFragmentation)
{
    startRuntime(JSON "--fragmentation --leak-report=report.txt -i0 -A64k", false);
    freeGroup_lock(allocGroup_lock(mblockGroupBlocks(5)));
    json_t *report = finishWithReport(), *parts = at(report, "samples.0.fragmentation");
    assert_int_equal(numberAt(parts, "free_megablocks"), 5 * MBLOCK_SIZE);
    assert_int_equal(numberAt(parts, "free_blocks"), (252 - 16) * BLOCK_SIZE);
    assert_int_equal(numberAt(report, "megablock_use.returnable"), 5);
    assert_int_equal(numberAt(report, "megablock_use.peak_megablocks"), 6);
    assert_int_equal(numberAt(report, "megablock_use.peak_unused_bytes"), (252 - 16) * BLOCK_SIZE);
}

static const char *const every_kind =
    "data Pair = Pair a b\n"
    "table = Cons 1 (Cons (2 + 3) Nil)\n"
    "add a b = a + b\n"
    "deep n = if n == 0 then 0 else 1 + deep (n - 1)\n"
    "work shared m = do { array <- newArray 500 table; pinned <- newPinnedBytes 10;\n"
    "  ref <- newRef (Pair (add 1) (suspend (add 2) 3)); p <- newStablePtr ref;\n"
    "  !n <- shared + deep 30; freeStablePtr p;\n"
    "  putMVar m (n + arrayLength array + bytesLength pinned) }\n"
    "main = do { m <- newEmptyMVar (); let shared = do { delay 2000; deep 100 };\n"
    "  fork (work shared m); fork (work shared m); fork (work shared m);\n"
    "  takeMVar m + takeMVar m + takeMVar m }";

/* The collector's count is an independent answer to what is reachable. */
TEST(everySampleAgreesWithTheCollector)
{
    startRuntime(JSON "--leak-report=report.txt -i0 -hr --blackholes -l -N2 -A16k", true);
    loadSource(every_kind);
    assert_int_equal(evalInt(global("main")), 3 * (100 + 30 + 500 + 10));
    json_t *report = finishWithReport(), *samples = at(report, "samples"), *sample;
    assert_true(json_array_size(samples) > 20);
    size_t i;
    json_array_foreach(samples, i, sample)
    {
        assert_int_equal(numberAt(sample, "invalid_closures"), 0);
        assert_int_equal(numberAt(sample, "marked_bytes"), numberAt(sample, "live_bytes"));
    }
    assert_int_equal(json_array_size(at(report, "notes")), 0);
    assert_int_equal(numberAt(report, "blocks.lost"), 0);
}

TEST(timedSamplesStopRunningThreads)
{
    const char *const flags[] = {JSON "-N3", JSON "-N3 -hT -i0.001"};
    for (size_t i = 0; i < LENGTH(flags); i++) {
        startRuntime(flags[i], false);
        loadSource("spin !n = spin (n + 1)\n"
                   "wait n = if n == 0 then 1 else do { delay 25000; wait (n - 1) }\n"
                   "main = do { fork (spin 0); fork (spin 0); wait 8 }");
        evalInt(global("main"));
        json_t *report = finishWithReport();
        assert_true(numberAt(report, "samples_taken") >= 2);
        assert_int_equal(numberAt(report, "peak.invalid_closures"), 0);
        assert_int_equal(numberAt(report, "leftovers.threads"), 2);
        assert_true(json_is_true(at(report, "samples.0.after_major_gc")));
        assert_true(json_number_value(at(report, "samples.0.pause_ms")) > 0);
    }
}

static void assertWaiters(const char *ending)
{
    char *source = repeatText("pause n = if n == 0 then 0 else do { yield (); pause (n - 1) }\n"
                              "main = do { gate <- newEmptyMVar ();\n"
                              "  let slow = takeMVar gate;\n",
                              " fork slow;", 6, ending);
    startRuntime(JSON "--leak-report=report.txt --blackholes -i0", false);
    loadSource(source);
    free(source);
    evalInt(global("main"));
    json_t *row = at(finishWithReport(), "blackholes.contention.0");
    assert_string_equal(textAt(row, "name"), "main.slow");
    assert_string_equal(textAt(row, "location"), "t.stg:3");
    assert_int_equal(numberAt(row, "threads"), 5);
    assert_int_equal(numberAt(row, "most_at_once"), 5);
    assert_true(json_number_value(at(row, "waited_seconds")) >= 5 * 0.03);
}

TEST(waitsAreCountedAndNamed)
{
    assertWaiters(" pause 20; delay 30000; putMVar gate 1; pause 20 }");
}

TEST(waitsThatNeverEndCountToo)
{
    assertWaiters(" pause 20; delay 30000; 0 }");
}

int runReportTests(void)
{
    const struct CMUnitTest reports[] = {
        PATCHED_TEST(aLostGroupHasItsAddressSizeAndOrigin),
        PATCHED_TEST(onlyAFindingChangesTheStatus),
        PATCHED_TEST(leftoversAreCountedWithTheirBytes),
        PATCHED_TEST(fragmentationHasTheKnownParts),
        PATCHED_TEST(freeMegablocksAreUnusedAndNotFragmentation),
        PATCHED_TEST(everySampleAgreesWithTheCollector),
        PATCHED_TEST(timedSamplesStopRunningThreads),
        PATCHED_TEST(waitsAreCountedAndNamed),
        PATCHED_TEST(waitsThatNeverEndCountToo),
    };
    return cmocka_run_group_tests(reports, NULL, NULL);
}
