/* The copy of a target: see Note [Huge pages for the mirror]. */
#include "Cmocka.h"
#include "Synth.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, SIZE = 3 * HUGE_PAGE_BYTES, STRIDE = 7 * PAGE };

static bool readGeneration(void *generation, Addr address, void *buffer, size_t size)
{
    (void)address;
    memset(buffer, *(int *)generation, size);
    return true;
}

static void viewEarlyPagesAndThenAll(size_t early)
{
    int generation = 1;
    Error error;
    Addr start = SYNTH_HEAP - STRIDE;
    Mapping mapping = {start, start + SIZE, .readable = true};
    Memory *memory = memoryOpen(
        &(MemorySpec){readGeneration, &generation, .mappings = &mapping, .mappingCount = 1},
        &error);
    const uint8_t *first = memoryView(memory, start, 1);
    for (size_t i = 1; i < early; i++)
        assert_non_null(memoryView(memory, start + i * STRIDE, 1));
    generation = (int)early + 1;
    const uint8_t *all = memoryView(memory, start, SIZE);
    assert_ptr_equal(all, first);
    assert_int_equal((Addr)all % HUGE_PAGE_BYTES, start % HUGE_PAGE_BYTES);
    for (size_t at = 0; at < SIZE; at += PAGE) {
        int wanted = at % STRIDE == 0 && at / STRIDE < early ? 1 : generation;
        assert_int_equal(all[at], wanted);
        assert_int_equal(all[at + PAGE - 1], wanted);
    }
    memoryClose(memory);
}

TEST(aLongViewKeepsWhatWasViewedBefore)
{
    for (size_t early = 1; early < 100; early += early / 8 + 1)
        viewEarlyPagesAndThenAll(early);
}

TEST(aCopyOnSparePagesShowsNothingOfTheLast)
{
    sparePagesLimit(MAX_SPARE_BYTES);
    for (size_t early = 1; early < 20; early += 6)
        viewEarlyPagesAndThenAll(early);
    sparePagesLimit(0);
}

TEST(sparePagesAreWholeAndKeepToTheirLimit)
{
    enum { PAGES = 4, KEPT = 2, BYTES = PAGES * HUGE_PAGE_BYTES };
    uint8_t *old = aligned_alloc(HUGE_PAGE_BYTES, BYTES),
            *new = aligned_alloc(HUGE_PAGE_BYTES, BYTES);
    memset(old, 1, BYTES);
    memset(new, 2, BYTES);
    sparePagesKeep(old, BYTES);
    assert_int_equal(sparePagesFill(new, BYTES), 0);
    sparePagesLimit(BYTES);
    sparePagesKeep(old + 1, BYTES - 1);
    assert_int_equal(old[HUGE_PAGE_BYTES - 1], 1);
    sparePagesLimit((size_t)KEPT * HUGE_PAGE_BYTES);
    assert_int_equal(sparePagesFill(new + 1, BYTES - 1), (1 + KEPT) * HUGE_PAGE_BYTES - 1);
    for (size_t at = 0; at < BYTES; at += PAGE)
        assert_int_equal(new[at], at >= HUGE_PAGE_BYTES && at / HUGE_PAGE_BYTES <= KEPT ? 1 : 2);
    sparePagesLimit(0);
    free(old);
    free(new);
}

static bool isResident(const uint64_t *words)
{
    unsigned char resident;
    assert_int_equal(mincore((void *)((Addr)words & -(Addr)PAGE), PAGE, &resident), 0);
    return resident & 1;
}

TEST(aMegablockIsFetchedWithItsNeighbourOnlyIfThatIsInUse)
{
    static const BlockOwner owners[] = {OWNER_LARGE, OWNER_LARGE, OWNER_LARGE, OWNER_FREE};
    Synth *synth = synthOpen(layoutOfGhc(9, 0, 2), true);
    for (size_t i = 0; i < COUNT_OF(owners); i++)
        synthGroup(synth, owners[i], USABLE_BLOCKS, 0);
    synthFinish(synth);
    Heap *heap = synthRead(synth);
    assert_int_equal(heap->megablocks.count, COUNT_OF(owners));
    Cell middle = CELLS_PER_MEGABLOCK / 2;
    assert_true(isResident(heapWordsAt(heap, middle) + CELLS_PER_MEGABLOCK));
    const uint64_t *third = heapWordsAt(heap, middle + 2 * (Cell)CELLS_PER_MEGABLOCK);
    assert_false(isResident(third + CELLS_PER_MEGABLOCK));
    synthClose(synth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aLongViewKeepsWhatWasViewedBefore),
        cmocka_unit_test(aCopyOnSparePagesShowsNothingOfTheLast),
        cmocka_unit_test(sparePagesAreWholeAndKeepToTheirLimit),
        cmocka_unit_test(aMegablockIsFetchedWithItsNeighbourOnlyIfThatIsInUse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
