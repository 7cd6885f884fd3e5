/* The megablock allocator and its map. */
#include <sys/mman.h>

#include "MBlock.h"
#include "Suite.h"

static int unmapAll(void **state)
{
    (void)state;
    freeAllMBlocks();
    return 0;
}

static bool isMapped(void *page)
{
    unsigned char resident;
    return mincore(page, 1, &resident) == 0;
}

TEST(freedMegablocksGoBackToTheOS)
{
    char *first = getMBlocks(3);
    char *middle = first + MBLOCK_SIZE;
    assert_int_equal((StgWord)first & MBLOCK_MASK, 0);
    freeMBlocks(middle, 1);
    assert_true(isMapped(first) && !isMapped(middle) && isMapped(middle + MBLOCK_SIZE));
    assert_true(HEAP_ALLOCED(middle - 1) && HEAP_ALLOCED(middle + MBLOCK_SIZE));
    assert_false(HEAP_ALLOCED(middle) || HEAP_ALLOCED(&mblocks_allocated));
    assert_int_equal(mblocks_allocated, 2);
    assert_int_equal(peak_mblocks_allocated, 3);
}

/* The sanitizers keep HEAP_BASE for themselves, so ask the OS for a free range. */
TEST(megablocksCanStraddleRegions)
{
    const size_t span = (size_t)3 << REGION_SHIFT;
    void *range = mmap(NULL, span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(range, MAP_FAILED);
    munmap(range, span);
    StgWord boundary = (((StgWord)range >> REGION_SHIFT) + 2) << REGION_SHIFT;
    next_mblock_address = boundary - MBLOCK_SIZE;
    assert_ptr_equal(getMBlocks(2), boundary - MBLOCK_SIZE);
    assert_true(HEAP_ALLOCED((void *)(boundary - 1)) && HEAP_ALLOCED((void *)boundary));
    assert_false(HEAP_ALLOCED((void *)(boundary + MBLOCK_SIZE)));

    next_mblock_address = boundary; /* taken */
    char *elsewhere = getMBlocks(1);
    assert_ptr_not_equal(elsewhere, boundary);
    assert_int_equal((StgWord)elsewhere & MBLOCK_MASK, 0);
    assert_true(HEAP_ALLOCED(elsewhere));
}

/* In 32 bits, its size would wrap round to one megablock. */
TEST(aRunBeyondTheAddressSpaceIsRefused)
{
    assert_null(getMBlocks((1U << 31) + 1));
    assert_int_equal(mblocks_allocated, 0);
}

int runMBlockMapTests(void)
{
    const struct CMUnitTest map[] = {
        cmocka_unit_test_teardown(freedMegablocksGoBackToTheOS, unmapAll),
        cmocka_unit_test_teardown(megablocksCanStraddleRegions, unmapAll),
        cmocka_unit_test_teardown(aRunBeyondTheAddressSpaceIsRefused, unmapAll),
    };
    return cmocka_run_group_tests(map, NULL, NULL);
}
