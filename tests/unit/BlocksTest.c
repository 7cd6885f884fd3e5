/* Lost blocks and fragmentation, on heaps whose every block is known. */
#include "Cmocka.h"
#include "Synth.h"
#include "diag/snapshot/BlockTotals.h"
#include "diag/snapshot/Fragmentation.h"

#define BLOCKS(count) ((uint64_t)(count)*BLOCK_BYTES)

static Synth *newHeap(void)
{
    return synthOpen(layoutOfGhc(9, 0, 2), false);
}

static Heap *finish(Synth *synth)
{
    synthFinish(synth);
    if (!synthRead(synth))
        fail_msg("%s", synth->error.message);
    return synth->heap;
}

static Addr addBytes(Synth *synth, uint64_t withHeader)
{
    Addr info = synthInfo(synth, (InfoSpec){.type = CT_ARR_WORDS});
    Addr array = synthClosure(synth, info, withHeader / WORD_BYTES);
    synthAt(synth, array)[1] = withHeader - 16;
    return array;
}

static void keep(Synth *synth, Addr closure)
{
    synthRoot(synth, ROOT_STABLE_POINTER, closure);
}

static void checkRandomGroups(uint64_t seed)
{
    static const BlockOwner owners[] = {OWNER_LOST,          OWNER_FREE,       OWNER_NURSERY,
                                        OWNER_RUNTIME,       OWNER_GENERATION, OWNER_LARGE,
                                        OWNER_REMEMBERED_SET};
    Synth *synth = newHeap();
    uint64_t blocks[OWNER_COUNT] = {0}, lostCount = 0;
    LostGroup lost[100];
    for (uint64_t n = randomBelow(&seed, COUNT_OF(lost)); n-- > 0;) {
        BlockOwner owner = owners[randomBelow(&seed, COUNT_OF(owners))];
        uint32_t megablocks = randomBelow(&seed, 20) ? 0 : 1 + randomBelow(&seed, 3);
        uint32_t size = megablocks ? 256 * megablocks - 4 : 1 + randomBelow(&seed, 40);
        Addr start = synthGroup(synth, owner, size, randomBelow(&seed, BLOCK_BYTES));
        blocks[owner] += megablocks ? 252 * megablocks : size;
        if (owner == OWNER_LOST)
            lost[lostCount++] =
                (LostGroup){(start & ~0xfffff) | (start & 0xff000) >> 6, start, size, NULL};
    }
    BlockTotals totals = countBlocks(finish(synth), &synth->pool);
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        if (owners[i] != OWNER_FREE)
            assert_int_equal(totals.byOwner[owners[i]], blocks[owners[i]]);
    assert_int_equal(totals.lost, blocks[OWNER_LOST]);
    assert_int_equal(totals.owned + totals.free + totals.lost, totals.megablocks * 252);
    assert_int_equal(totals.lostGroupCount, lostCount);
    assert_true(lostCount == 0 || totals.lostGroups);
    for (size_t i = 0; i < lostCount; i++) {
        assert_int_equal(totals.lostGroups[i].descriptor, lost[i].descriptor);
        assert_int_equal(totals.lostGroups[i].start, lost[i].start);
        assert_int_equal(totals.lostGroups[i].blocks, lost[i].blocks);
    }
    synthClose(synth);
}

TEST(justTheGroupsOnNoListAreLost)
{
    for (uint64_t seed = 0; seed < 200; seed++)
        checkRandomGroups(seed);
}

TEST(manyLostGroupsAreAllCountedThoughNotAllListed)
{
    Synth *synth = newHeap();
    for (int i = 0; i < 1500; i++)
        synthGroup(synth, OWNER_LOST, 1, 0);
    BlockTotals totals = countBlocks(finish(synth), &synth->pool);
    assert_int_equal(totals.lost, 1500);
    assert_int_equal(totals.lostGroupCount, 1000);
    synthClose(synth);
}

static void fillFirstMegablock(Synth *synth)
{
    Addr inner;
    synthGroup(synth, OWNER_NURSERY, 10, 512);
    keep(synth, addBytes(synth, 1000));
    addBytes(synth, 600);
    keep(synth, synthPinned(synth, 84)); /* 104 bytes */
    synthPinned(synth, 3000);            /* 3,016, in the same block */
    synthPinned(synth, 2000);            /* 2,016, in a block with no survivor */
    keep(synth, addBytes(synth, 10000));
    addBytes(synth, 5000);
    synthCompact(synth, 2, &inner);
    keep(synth, inner);
    synthCompact(synth, 3, &inner);
    synthGroup(synth, OWNER_REMEMBERED_SET, 1, 64);
    synthGroup(synth, OWNER_LOST, 7, 0);
}

TEST(eachPartOfTheMappedMemoryIsExact)
{
    Synth *synth = newHeap();
    fillFirstMegablock(synth); /* 31 blocks */
    synthGroup(synth, OWNER_FREE, 508, 0);
    keep(synth, addBytes(synth, 1500000));
    Graph graph;
    assert_true(graphOpen(&graph, finish(synth), true, 16, &synth->error));
    Fragmentation parts = measureFragmentation(&graph);
    assert_int_equal(parts.mapped, BLOCKS(5 * 256));
    assert_int_equal(parts.live, 1000 + 104 + 10000 + BLOCKS(2) + 1500000);
    assert_int_equal(parts.garbage, 600 + 2016 + 5000 + BLOCKS(3));
    assert_int_equal(parts.pinnedDead, 3016);
    assert_int_equal(parts.slop,
                     BLOCKS(1 + 2 + 3 + 2 + 508) - 1600 - 3120 - 2016 - 10000 - 5000 - 1500000);
    assert_int_equal(parts.freeBlocks, BLOCKS(252 - 31));
    assert_int_equal(parts.freeMegablocks, BLOCKS(2 * 256));
    assert_int_equal(parts.nursery, BLOCKS(10));
    assert_int_equal(parts.overhead, BLOCKS(1 + 7 + 2 * 4));

    MegablockUse use = mapMegablocks(&graph, &synth->pool);
    assert_int_equal(use.count, 5);
    assert_int_equal(use.returnable, 2);
    assert_int_equal(use.sparse, 0);
    assert_int_equal(use.rows[0].blocks[OWNER_PINNED], 2);
    assert_int_equal(use.rows[0].liveBytes, parts.live - 1500000);
    assert_int_equal(use.rows[3].liveBytes + use.rows[4].liveBytes, 1500000);
    graphClose(&graph);
    synthClose(synth);
}

TEST(survivorsThatKeepMegablocksAreNamed)
{
    Synth *synth = newHeap();
    for (int i = 0; i < 3 * USABLE_BLOCKS; i++) {
        Addr array = synthPinned(synth, 2984);
        if (i % 126 == 0)
            keep(synth, array);
    }
    keep(synth, addBytes(synth, 8000));
    Graph graph;
    assert_true(graphOpen(&graph, finish(synth), true, 16, &synth->error));
    MegablockUse use = mapMegablocks(&graph, &synth->pool);
    assert_int_equal(use.sparse, 4);
    assert_int_equal(use.keeperCount, 2);
    assert_string_equal(use.keepers[0].name, "pinned ARR_WORDS");
    assert_int_equal(use.keepers[0].objects, 6);
    assert_int_equal(use.keepers[0].bytes, 6 * 3000);
    assert_int_equal(use.keepers[0].megablocks, 3);
    assert_string_equal(use.keepers[1].name, "ARR_WORDS");
    graphClose(&graph);
    synthClose(synth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(justTheGroupsOnNoListAreLost),
        cmocka_unit_test(manyLostGroupsAreAllCountedThoughNotAllListed),
        cmocka_unit_test(eachPartOfTheMappedMemoryIsExact),
        cmocka_unit_test(survivorsThatKeepMegablocksAreNamed),
    };
    return cmocka_run_group_tests_name("blocks", tests, NULL, NULL);
}
