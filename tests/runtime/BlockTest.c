/* The block allocator, against a model: a list of what has been handed out. */
#include "Support.h"

typedef struct {
    bdescr *bd;
    char *start, *end;
} Held;

typedef struct {
    Held held[200];
    size_t n;
} Model;

static int resetAllocator(void **state)
{
    (void)state;
    resetBlockAllocator();
    return 0;
}

static void assertNotHeld(const Model *model, const char *start, const char *end)
{
    for (size_t i = 0; i < model->n; i++) {
        if (start < model->held[i].end && model->held[i].start < end)
            fail_msg("%p overlaps the allocated group at %p", start, model->held[i].start);
    }
}

static char *groupEnd(const bdescr *bd)
{
    return (char *)bd->start + (size_t)bd->blocks * BLOCK_SIZE;
}

static StgWord checkFreeList(const Model *model, int i)
{
    StgWord total = 0;
    for (bdescr *bd = free_list[i], *back = NULL; bd; back = bd, bd = bd->link) {
        assert_ptr_equal(bd->free, FREE_GROUP);
        assert_ptr_equal(bd->u.back, back);
        assert_in_range(bd->blocks, 1U << i, (2U << i) - 1);
        assert_true(bd->blocks < BLOCKS_PER_MBLOCK);
        if (bd->blocks > 1)
            assert_ptr_equal(bd[bd->blocks - 1].link, bd);
        if ((StgWord)groupEnd(bd) & MBLOCK_MASK)
            assert_ptr_not_equal(bd[bd->blocks].free, FREE_GROUP);
        assertNotHeld(model, (char *)bd->start, groupEnd(bd));
        total += bd->blocks;
    }
    return total;
}

static void checkModel(const Model *model)
{
    StgWord unused = 0, held = 0;
    for (int i = 0; i < NUM_FREE_LISTS; i++)
        unused += checkFreeList(model, i);
    for (bdescr *bd = free_mblock_list; bd; bd = bd->link) {
        assert_ptr_equal(bd->free, FREE_GROUP);
        assert_true(!bd->link || ((StgWord)bd->link & ~MBLOCK_MASK) > (StgWord)groupEnd(bd));
        assertNotHeld(model, (char *)bd->start, groupEnd(bd));
        unused += blocksToMBlocks(bd->blocks) * BLOCKS_PER_MBLOCK;
    }
    for (const Held *h = model->held; h < model->held + model->n; h++) {
        StgWord blocks = (h->end - h->start) / BLOCK_SIZE;
        assert_ptr_equal(groupEnd(h->bd), h->end);
        assert_ptr_equal(((bdescr **)h->start)[0], h->bd);
        assert_ptr_equal(((bdescr **)h->end)[-1], h->bd);
        held += blocks < BLOCKS_PER_MBLOCK ? blocks : (blocks + 4) / 256 * BLOCKS_PER_MBLOCK;
    }
    assert_int_equal(held, n_alloc_blocks);
    assert_int_equal(held + unused, mblocks_allocated * BLOCKS_PER_MBLOCK);
}

static void allocateOne(Model *model, uint64_t *seed)
{
    const uint64_t limits[] = {1, 4, 40, 260, 1100};
    StgWord n = 1 + randomBelow(seed, limits[randomBelow(seed, LENGTH(limits))]);
    bdescr *bd = allocGroup(n);
    assert_in_range(bd->blocks, n, n < BLOCKS_PER_MBLOCK ? n : n + 255);
    assert_ptr_equal(Bdescr(bd->start), bd);
    assert_ptr_equal(bd->free, bd->start);
    Held h = {bd, (char *)bd->start, groupEnd(bd)};
    assert_true(HEAP_ALLOCED(h.start) && HEAP_ALLOCED(h.end - 1));
    assertNotHeld(model, h.start, h.end);
    ((bdescr **)h.start)[0] = ((bdescr **)h.end)[-1] = bd;
    /* Data overwrites the descriptors of a group's later megablocks. */
    for (StgWord m = 1; m < blocksToMBlocks(n); m++)
        memset((char *)((StgWord)bd & ~MBLOCK_MASK) + m * MBLOCK_SIZE, 0xff, 4UL * BLOCK_SIZE);
    model->held[model->n++] = h;
}

static void freeOne(Model *model, uint64_t *seed)
{
    Held *h = &model->held[randomBelow(seed, model->n)];
    freeGroup(h->bd);
    *h = model->held[--model->n];
}

TEST(blocksFollowTheModel)
{
    for (uint64_t run = 1; run <= 4; run++) {
        uint64_t seed = run;
        Model model = {0};
        for (int step = 0; step < 1000; step++) {
            uint64_t choice = randomBelow(&seed, 100);
            if (choice < 2)
                returnMemoryToOS(randomBelow(&seed, 8));
            else if (choice < 56 && model.n < LENGTH(model.held))
                allocateOne(&model, &seed);
            else if (model.n > 0)
                freeOne(&model, &seed);
            checkModel(&model);
        }
        while (model.n > 0)
            freeOne(&model, &seed);
        checkModel(&model);
        returnMemoryToOS(mblocks_allocated);
        assert_int_equal(mblocks_allocated, 0);
    }
}

int runBlockTests(void)
{
    const struct CMUnitTest blocks[] = {
        cmocka_unit_test_teardown(blocksFollowTheModel, resetAllocator),
    };
    return cmocka_run_group_tests(blocks, NULL, NULL);
}
