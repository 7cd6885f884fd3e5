/* getFirstMBlock and getNextMBlock. */
#include <sys/mman.h>

#include "MBlock.h"
#include "Suite.h"

#define REGION ((StgWord)1 << REGION_SHIFT)

static StgWord base; /* the start of a region */

/* The sanitizers keep different addresses for themselves, so the OS is asked for some free ones. */
static int findFreeRegions(void **state)
{
    (void)state;
    void *range = mmap(NULL, 10 * REGION, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    base = ((StgWord)range & -REGION) + 2 * REGION;
    return range == MAP_FAILED ? -1 : munmap(range, 10 * REGION);
}

static int unmapAll(void **state)
{
    (void)state;
    freeAllMBlocks();
    return 0;
}

static StgWord mapAt(StgWord address, uint32_t n)
{
    next_mblock_address = address;
    StgWord got = (StgWord)getMBlocks(n);
    assert_int_equal(got, address);
    return got;
}

static void assertVisits(const StgWord *expected, size_t count)
{
    void *mblock = getFirstMBlock();
    for (size_t i = 0; i < count; i++, mblock = getNextMBlock(mblock))
        assert_int_equal((StgWord)mblock, expected[i]);
    assert_null(mblock);
    assert_int_equal(mblocks_allocated, count);
}

TEST(noMegablocksGiveNone)
{
    assertVisits(NULL, 0);
    freeMBlocks(getMBlocks(2), 2);
    assertVisits(NULL, 0);
}

TEST(holesAreSkipped)
{
    mapAt(base, 6);
    freeMBlocks((void *)base, 1);
    freeMBlocks((void *)(base + 2 * MBLOCK_SIZE), 2);
    freeMBlocks((void *)(base + 5 * MBLOCK_SIZE), 1);
    assertVisits((StgWord[]){base + MBLOCK_SIZE, base + 4 * MBLOCK_SIZE}, 2);
}

/* As in a megablock group, whose data covers what would be the later ones' descriptors. */
TEST(everyMegablockOfARunIsVisitedWhateverItHolds)
{
    memset((void *)mapAt(base, 3), 0xff, 3 * MBLOCK_SIZE);
    assertVisits((StgWord[]){base, base + MBLOCK_SIZE, base + 2 * MBLOCK_SIZE}, 3);
}

TEST(iterationDoesNotWrapRoundAtTheLastAddress)
{
    mapAt(base, 1);
    assert_null(getNextMBlock((void *)((StgWord)N_REGIONS * REGION - MBLOCK_SIZE)));
}

/* A later region's megablock has a lower number within it than the earlier region's. */
TEST(regionsAreCrossedInAddressOrder)
{
    StgWord far = mapAt(base + 5 * REGION + MBLOCK_SIZE, 1);
    StgWord straddling = mapAt(base + 2 * REGION - MBLOCK_SIZE, 2);
    StgWord near = mapAt(base + 100 * MBLOCK_SIZE, 1);
    freeMBlocks((void *)mapAt(base + 3 * REGION, 1), 1); /* leaves a region with an empty map */
    assertVisits((StgWord[]){near, straddling, straddling + MBLOCK_SIZE, far}, 4);
}

TEST(aVisitedMegablockMayBeFreed)
{
    mapAt(base + REGION - 2 * MBLOCK_SIZE, 5);
    int visits = 0;
    for (void *mblock = getFirstMBlock(); mblock; mblock = getNextMBlock(mblock), visits++)
        freeMBlocks(mblock, 1);
    assert_int_equal(visits, 5);
    assertVisits(NULL, 0);
}

TEST(iterationAgreesWithAModel)
{
    enum { PER_REGION = 8, SLOTS = 4 * PER_REGION };
    bool mapped[SLOTS] = {0};
    StgWord addresses[SLOTS], expected[SLOTS];
    for (StgWord i = 0; i < SLOTS; i++) /* on both sides of four boundaries */
        addresses[i] = base + i / PER_REGION * REGION + (i % PER_REGION - 4) * MBLOCK_SIZE;
    uint64_t seed = 1;
    for (int step = 0; step < 300; step++) {
        size_t slot = randomBelow(&seed, SLOTS), count = 0;
        if (mapped[slot])
            freeMBlocks((void *)addresses[slot], 1);
        else
            mapAt(addresses[slot], 1);
        mapped[slot] = !mapped[slot];
        for (size_t i = 0; i < SLOTS; i++)
            if (mapped[i])
                expected[count++] = addresses[i];
        assertVisits(expected, count);
    }
}

int runMBlockTests(void)
{
    const struct CMUnitTest megablocks[] = {
        cmocka_unit_test_teardown(noMegablocksGiveNone, unmapAll),
        cmocka_unit_test_teardown(holesAreSkipped, unmapAll),
        cmocka_unit_test_teardown(everyMegablockOfARunIsVisitedWhateverItHolds, unmapAll),
        cmocka_unit_test_teardown(iterationDoesNotWrapRoundAtTheLastAddress, unmapAll),
        cmocka_unit_test_teardown(regionsAreCrossedInAddressOrder, unmapAll),
        cmocka_unit_test_teardown(aVisitedMegablockMayBeFreed, unmapAll),
        cmocka_unit_test_teardown(iterationAgreesWithAModel, unmapAll),
    };
    return cmocka_run_group_tests(megablocks, findFreeRegions, NULL);
}
