/* The heap reader on this runtime. HeapDescriptor.c asserts the layouts that are constants. */
#include "Patched.h"

#include "HeapDescriptor.h"
#include "Inspector.h"
#include "LostBlocks.h"
#include "heap/Closure.h"

static struct {
    Memory *memory;
    Target *target;
    Error error;
} reader;

static void openReader(void)
{
    reader.memory = openOwnMemory(&reader.error);
    assert_non_null(reader.memory);
    reader.target = targetOfStgrun(reader.memory, (Addr)&stgrun_descriptor, &reader.error);
    assert_non_null(reader.target);
}

static int closeReader(void **state)
{
    targetClose(reader.target);
    memoryClose(reader.memory);
    memset(&reader, 0, sizeof reader);
    return stopPatchedRuntime(state);
}

#define assertField(row, field)                                                                    \
    (assert_int_equal((row).offset, offsetof(StgTSO, field)),                                      \
     assert_int_equal((row).width, sizeof((StgTSO *)0)->field))

TEST(theLayoutRowDescribesOurThreads)
{
    const Layout *layout = layoutOfStgrun();
    assert_int_equal(layout->tso.bytes, sizeof(StgTSO));
    assertField(layout->tso.whatNext, what_next);
    assertField(layout->tso.whyBlocked, why_blocked);
    assertField(layout->tso.blockInfo, block_info);
    assertField(layout->tso.id, id);
    assertField(layout->tso.trec, trec);
    assertField(layout->tso.blockedExceptions, blocked_exceptions);
    assertField(layout->tso.blockingQueues, bq);
}

TEST(aRuntimeThatIsNotRunningIsRefused)
{
    openReader();
    assert_null(heapOpen(reader.target, reader.memory, &reader.error));
    assertContains(reader.error.message, "has not started yet, or has shut down");
}

static void assertSameBlocks(const Heap *inside, const Heap *outside)
{
    assert_int_equal(inside->megablocks.count, mblocks_allocated);
    assert_int_equal(outside->groups.count, inside->groups.count);
    for (size_t i = 0; i < inside->groups.count; i++) {
        assert_int_equal(outside->groups.items[i].start, inside->groups.items[i].start);
        assert_int_equal(outside->groups.items[i].owner, inside->groups.items[i].owner);
    }
}

/* Groups of every size are taken and given back at random, across regions; the rest are lost. */
TEST(exactlyTheForgottenGroupsAreLost)
{
    startRuntime("-A64k", false);
    bdescr *held[40] = {0};
    uint64_t seed = 7;
    for (int step = 0; step < 400; step++) {
        bdescr **slot = &held[randomBelow(&seed, LENGTH(held))];
        if (step % 50 == 0)
            next_mblock_address += (StgWord)1 << REGION_SHIFT;
        if (*slot)
            freeGroup_lock(*slot);
        *slot = *slot ? NULL : allocGroup_lock(1 + randomBelow(&seed, step % 8 ? 60 : 700));
        if (step % 30 == 0)
            performMajorGC();
    }
    openReader();
    Heap *inside = openOwnHeap(reader.target, reader.memory, &reader.error);
    Heap *outside = heapOpen(reader.target, reader.memory, &reader.error);
    assert_true(inside && outside);
    assertSameBlocks(inside, outside);
    int unexplained = 0;
    for (size_t i = 0; i < inside->groups.count; i++)
        unexplained += inside->groups.items[i].owner == OWNER_LOST;
    assert_true(unexplained > 10);
    for (size_t i = 0; i < LENGTH(held); i++) {
        if (!held[i])
            continue;
        const BlockGroup *group = heapGroupAt(inside, (Addr)held[i]->start);
        char site[100];
        assert_int_equal(group->owner, OWNER_LOST);
        assert_int_equal(group->blocks, held[i]->blocks);
        assertContains(inside->allocationSite(inside, (Addr)held[i], site, sizeof site),
                       "exactlyTheForgottenGroupsAreLost (ReaderTest.c:");
        unexplained--;
    }
    assert_int_equal(unexplained, 0);
    heapClose(inside);
    heapClose(outside);
}

typedef struct Losses {
    const bdescr *groups[64];
    size_t count;
} Losses;

static void noteLoss(const bdescr *group, void *context)
{
    Losses *losses = context;
    assert_in_range(losses->count, 0, LENGTH(losses->groups) - 1);
    losses->groups[losses->count++] = group;
}

static size_t compareSearchWithReader(void)
{
    Losses losses = {0};
    findLostGroups(noteLoss, &losses);
    targetClose(reader.target);
    memoryClose(reader.memory);
    openReader();
    Heap *heap = heapOpen(reader.target, reader.memory, &reader.error);
    assert_non_null(heap);
    size_t matched = 0;
    for (const BlockGroup *group = heap->groups.items;
         group < heap->groups.items + heap->groups.count; group++) {
        assert_false(group->flags & BF_KNOWN);
        if (group->owner == OWNER_LOST)
            assert_ptr_equal(losses.groups[matched++], descriptorOf(group->start));
    }
    assert_int_equal(matched, losses.count);
    heapClose(heap);
    return matched;
}

/* Its data fills the later megablocks of a large group, where descriptors would otherwise be. */
static bdescr *filledGroup(uint64_t *seed)
{
    bdescr *group = allocGroup_lock(1 + randomBelow(seed, randomBelow(seed, 6) ? 40 : 800));
    memset(group->start, (int)randomBelow(seed, 256), (size_t)group->blocks * BLOCK_SIZE);
    return group;
}

/* The program leaves small, large and pinned objects in both generations, and remembered sets. */
TEST(theRuntimesSearchAgreesWithTheReaderOnRandomHeaps)
{
    size_t lost = 0;
    for (uint64_t trial = 1; trial <= 12; trial++) {
        uint64_t seed = trial;
        startRuntime(trial % 2 ? "-A64k" : "-A32k -N3", false);
        loadSource("list n = if n == 0 then Nil else do { !rest <- list (n - 1); Cons n rest }\n"
                   "step n = do { !xs <- list (n % 3000); !a <- newBytes n;\n"
                   "  !p <- newPinnedBytes (n % 5000); !m <- newMVar 0;\n"
                   "  performGC (); takeMVar m; putMVar m (Cons xs (Cons a (Cons p Nil))); m }");
        bdescr *held[16] = {0};
        for (int step = 0; step < 40; step++) {
            bdescr **slot = &held[randomBelow(&seed, LENGTH(held))];
            if (*slot)
                freeGroup_lock(*slot);
            *slot = *slot ? NULL : filledGroup(&seed);
            if (randomBelow(&seed, 12) == 0)
                next_mblock_address += (1 + randomBelow(&seed, 5000)) * MBLOCK_SIZE;
            if (randomBelow(&seed, 4) == 0) {
                int64_t size = (int64_t)randomBelow(&seed, step % 3 ? 20000 : 3000000);
                RunOutcome outcome = rts_eval(rts_apply(global("step"), rts_mkInt(size)));
                assert_int_equal(outcome.ending, RUN_FINISHED);
                getStablePtr(outcome.value);
            }
            size_t expected = 0;
            for (size_t i = 0; i < LENGTH(held); i++)
                expected += held[i] != NULL;
            if (step % 4 == 0)
                assert_int_equal(compareSearchWithReader(), expected);
            lost += expected;
        }
        closeReader(NULL);
    }
    assert_true(lost > 1000);
}

TEST(theRuntimesSearchSurvivesABrokenList)
{
    startRuntime("-A64k", false);
    bdescr *first = capabilities[0]->nursery.blocks, *second = first->link;
    bdescr *const links[] = {first, (bdescr *)first->start, (bdescr *)8, (bdescr *)-64};
    for (size_t i = 0; i < LENGTH(links); i++) {
        Losses losses = {0};
        first->link = links[i];
        findLostGroups(noteLoss, &losses);
        first->link = second;
        assert_int_equal(losses.count, capabilities[0]->nursery.n_blocks - 1);
    }
}

TEST(aBrokenListIsRefusedWithItsName)
{
    startRuntime("-A64k", false);
    bdescr *first = capabilities[0]->nursery.blocks, *second = first->link;
    first->link = first;
    openReader();
    Heap *heap = openOwnHeap(reader.target, reader.memory, &reader.error);
    first->link = second;
    assert_null(heap);
    assertContains(reader.error.message, "the list of nursery blocks");
}

TEST(namesAndLinesComeFromInfoTables)
{
    startRuntime("", false);
    loadSource("twice f x = f (f x)\n\ntable = 1 + 2\nmain = table");
    assert_int_equal(evalInt(global("main")), 3);
    openReader();
    const struct {
        Addr address;
        const char *name, *location;
    } cases[] = {
        {(Addr)infoOf(global("twice")), "twice", "t.stg:1"},
        {(Addr)untag(global("twice")), "twice", "t.stg:1"},
        {(Addr)global("table"), "table", "t.stg:3"}, /* an IND_STATIC by now */
    };
    assert_non_null(
        infoAt(&reader.target->infos, reader.target->layout, reader.memory, cases[0].address));
    for (size_t i = 0; i < LENGTH(cases); i++) {
        Place place;
        assert_true(placeOf(reader.target, reader.memory, cases[i].address, &place));
        assert_string_equal(place.name, cases[i].name);
        assert_string_equal(place.location, cases[i].location);
    }
}

int runReaderTests(void)
{
    const struct CMUnitTest reading[] = {
        cmocka_unit_test(theLayoutRowDescribesOurThreads),
        cmocka_unit_test_teardown(aRuntimeThatIsNotRunningIsRefused, closeReader),
        cmocka_unit_test_teardown(exactlyTheForgottenGroupsAreLost, closeReader),
        cmocka_unit_test_teardown(theRuntimesSearchAgreesWithTheReaderOnRandomHeaps, closeReader),
        cmocka_unit_test_teardown(theRuntimesSearchSurvivesABrokenList, closeReader),
        cmocka_unit_test_teardown(aBrokenListIsRefusedWithItsName, closeReader),
        cmocka_unit_test_teardown(namesAndLinesComeFromInfoTables, closeReader),
    };
    return cmocka_run_group_tests(reading, NULL, NULL);
}
