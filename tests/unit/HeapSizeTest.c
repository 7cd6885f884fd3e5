/* What is known of a heap's growth, from samples and from the runtime's own figures. */
#include "diag/HeapSize.h"
#include "Cmocka.h"

#include <string.h>

enum { MIB = 1 << 20 };

static void addSample(HeapSize *size, uint64_t live, uint64_t residency)
{
    heapSizeAdd(size, &(Heap){.countedBytes = 3 * live, .peakLiveBytes = residency},
                &(Sample){.liveBytes = live});
}

static void addBlocks(HeapSize *size, uint64_t counted, uint64_t residency)
{
    heapSizeLackMemory(size);
    heapSizeAdd(size, &(Heap){.countedBytes = counted, .peakLiveBytes = residency}, NULL);
}

static void addExit(HeapSize *size, uint64_t residency)
{
    heapSizeAdd(size, &(Heap){.peakLiveBytes = residency},
                &(Sample){.facts.moment = MOMENT_FINISHED, .liveBytes = 1000});
}

static Report reportOf(const HeapSize *size, bool judged)
{
    Report report = {.growthJudged = judged, .unjudgedBecause = judged ? NULL : "too soon"};
    heapSizeReport(size, &report);
    return report;
}

TEST(aProgramThatWeStartedGrewFromNothing)
{
    HeapSize size = {0};
    addSample(&size, 7 * MIB, 0);
    assert_int_equal(reportOf(&size, false).grownBytes, 7 * MIB);
    assert_string_equal(reportOf(&size, false).unjudgedBecause, "too soon");
}

TEST(aPeakBetweenSamplesIsGrowth)
{
    HeapSize size = {0};
    addSample(&size, 1000, 0);
    addSample(&size, 1000, 9 * MIB);
    assert_int_equal(reportOf(&size, true).grownBytes, 9 * MIB);
    assert_int_equal(reportOf(&size, true).maxResidency, 9 * MIB);
    assert_true(reportOf(&size, true).growthJudged);
}

TEST(whatCameBeforeWeJoinedIsNoGrowth)
{
    HeapSize size = {.awaitsBaseline = true};
    addSample(&size, 50 * MIB, 90 * MIB);
    addSample(&size, 40 * MIB, 90 * MIB);
    assert_int_equal(reportOf(&size, false).grownBytes, 0);
    addSample(&size, 42 * MIB, 90 * MIB);
    assert_int_equal(reportOf(&size, false).grownBytes, 2 * MIB);
    addSample(&size, 42 * MIB, 95 * MIB);
    assert_int_equal(reportOf(&size, false).grownBytes, 55 * MIB);
}

TEST(withoutMemoryTheBlocksTellAndTheReasonIsMemory)
{
    HeapSize size = {.awaitsBaseline = true};
    addBlocks(&size, 100 * MIB, 0);
    addBlocks(&size, 130 * MIB, 0);
    assert_int_equal(reportOf(&size, false).grownBytes, 30 * MIB);
    assert_non_null(strstr(reportOf(&size, false).unjudgedBecause, "not enough memory"));
}

TEST(earlySamplesDoNotClearAHeapThatOutgrewThem)
{
    HeapSize size = {0};
    addSample(&size, 10 * MIB, 10 * MIB);
    addBlocks(&size, 18 * MIB, 10 * MIB);
    assert_true(reportOf(&size, true).growthJudged);
    addBlocks(&size, 30 * MIB, 20 * MIB);
    assert_false(reportOf(&size, true).growthJudged);
    assert_non_null(strstr(reportOf(&size, true).unjudgedBecause, "not enough memory"));
    addExit(&size, 20 * MIB);
    assert_false(reportOf(&size, true).growthJudged);
    addSample(&size, 10 * MIB, 20 * MIB);
    assert_true(reportOf(&size, true).growthJudged);
}

TEST(aHeapThatCouldNoLongerBeReadMayHaveGrown)
{
    HeapSize size = {0};
    addSample(&size, 1000, 1000);
    heapSizeLackMemory(&size);
    assert_true(reportOf(&size, true).endUnseen && !reportOf(&size, true).growthJudged);
    HeapSize grown = size;
    addExit(&size, 1000);
    assert_true(!reportOf(&size, true).endUnseen && reportOf(&size, true).growthJudged);
    addExit(&grown, 50 * MIB);
    assert_false(reportOf(&grown, true).growthJudged);
}

TEST(aSampleThatFailedForAnotherReasonWithdrawsNothing)
{
    HeapSize size = {0};
    addSample(&size, 10 * MIB, 10 * MIB);
    heapSizeAdd(&size, &(Heap){.countedBytes = 30 * MIB, .peakLiveBytes = 20 * MIB}, NULL);
    assert_true(reportOf(&size, true).growthJudged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aProgramThatWeStartedGrewFromNothing),
        cmocka_unit_test(aPeakBetweenSamplesIsGrowth),
        cmocka_unit_test(whatCameBeforeWeJoinedIsNoGrowth),
        cmocka_unit_test(withoutMemoryTheBlocksTellAndTheReasonIsMemory),
        cmocka_unit_test(earlySamplesDoNotClearAHeapThatOutgrewThem),
        cmocka_unit_test(aHeapThatCouldNoLongerBeReadMayHaveGrown),
        cmocka_unit_test(aSampleThatFailedForAnotherReasonWithdrawsNothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
