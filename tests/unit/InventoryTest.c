/* The block totals, on megablocks made by hand. */
#include "heap/Inventory.h"
#include "heap/Index.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { MEGABLOCKS = 4 };

/* One megablock of small groups, and far from it a group of three megablocks. */
static const Addr addresses[MEGABLOCKS] = {0x10000000, 0x7f0000000000, 0x7f0000100000,
                                           0x7f0000200000};

typedef struct Fixture {
    Descriptor descriptors[MEGABLOCKS][MEGABLOCK_BYTES / BLOCK_BYTES];
    Inventory inventory;
    Target target;
    Memory *memory;
    Heap *heap;
    Error error;
} Fixture;

static bool readBytes(void *source, Addr address, void *buffer, size_t size)
{
    Fixture *fixture = source;
    for (size_t i = 0; i < MEGABLOCKS; i++)
        if (address == addresses[i] && size <= sizeof fixture->descriptors[i]) {
            memcpy(buffer, fixture->descriptors[i], size);
            return true;
        }
    return false;
}

static Addr at(unsigned megablock, unsigned slot)
{
    return addresses[megablock] + slot * DESCRIPTOR_BYTES;
}

static Descriptor *group(Fixture *fixture, unsigned megablock, unsigned slot, uint32_t blocks,
                         Addr link)
{
    Addr start = addresses[megablock] + slot * BLOCK_BYTES;
    Descriptor *descriptor = &fixture->descriptors[megablock][slot];
    *descriptor = (Descriptor){.start = start, .free = start + 64, .link = link, .blocks = blocks};
    return descriptor;
}

static int setUp(void **state)
{
    Fixture *fixture = *state = calloc(1, sizeof *fixture);
    if (!fixture)
        return 1;
    fixture->target.layout = layoutOfStgrun();
    Inventory *inventory = &fixture->inventory;
    for (size_t i = 0; i < MEGABLOCKS; i++)
        INVENTORY_ADD(inventory, megablocks, addresses[i]);
    group(fixture, 0, 4, 1, at(0, 5));
    group(fixture, 0, 5, 1, 0);
    group(fixture, 0, 6, 1, at(1, 4))->flags = BLOCK_LARGE | BLOCK_PINNED;
    group(fixture, 0, 7, 7, 0); /* on no list */
    group(fixture, 0, 14, 242, 0)->free = FREE_GROUP_MARK;
    group(fixture, 1, 4, 764, 0)->flags = BLOCK_LARGE | BLOCK_PINNED;
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"nursery blocks", at(0, 4), OWNER_NURSERY, .current = at(0, 4)});
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"large", at(0, 6), OWNER_LARGE, .counted = true, .blocks = 765});
    inventory->freeByMark = true;
    return 0;
}

static int tearDown(void **state)
{
    Fixture *fixture = *state;
    heapClose(fixture->heap);
    memoryClose(fixture->memory);
    inventoryFree(&fixture->inventory);
    infoTablesFree(&fixture->target.infos);
    free(fixture);
    return 0;
}

static Heap *readFixture(Fixture *fixture)
{
    const Mapping mappings[] = {
        {addresses[0], addresses[0] + MEGABLOCK_BYTES, .readable = true},
        {addresses[1], addresses[3] + MEGABLOCK_BYTES, .readable = true},
    };
    MemorySpec spec = {readBytes, fixture, .mappings = mappings, COUNT_OF(mappings)};
    fixture->memory = memoryOpen(&spec, &fixture->error);
    assert_non_null(fixture->memory);
    fixture->heap =
        heapFromInventory(&fixture->target, fixture->memory, &fixture->inventory, &fixture->error);
    return fixture->heap;
}

static const BlockGroup *groupAsRead(Fixture *fixture, size_t number)
{
    const Heap *heap = fixture->heap ? fixture->heap : readFixture(fixture);
    if (!heap || number >= heap->groups.count)
        abort();
    return &heap->groups.items[number];
}

static void assertRefused(Fixture *fixture, const char *reason)
{
    assert_null(readFixture(fixture));
    assert_non_null(strstr(fixture->error.message, reason));
}

static void everyGroupGetsItsOwner(void **state)
{
    const BlockOwner owners[] = {OWNER_NURSERY, OWNER_NURSERY, OWNER_PINNED,
                                 OWNER_LOST,    OWNER_FREE,    OWNER_LARGE};
    uint64_t blocks = 0;
    for (size_t i = 0; i < COUNT_OF(owners); i++) {
        assert_int_equal(groupAsRead(*state, i)->owner, owners[i]);
        blocks += countedBlocks(groupAsRead(*state, i));
    }
    assert_int_equal(blocks, MEGABLOCKS * USABLE_BLOCKS);
}

static void nurseryIsEmptyAfterItsCurrentBlock(void **state)
{
    assert_int_equal(groupAsRead(*state, 0)->free, groupAsRead(*state, 0)->start + 64);
    assert_int_equal(groupAsRead(*state, 1)->free, groupAsRead(*state, 1)->start);
}

static void freeGroupOffTheFreeListsIsLost(void **state)
{
    ((Fixture *)*state)->inventory.freeByMark = false;
    assert_int_equal(groupAsRead(*state, 4)->owner, OWNER_LOST);
}

static void guessYieldsToACertainOwner(void **state)
{
    Inventory *inventory = &((Fixture *)*state)->inventory;
    INVENTORY_ADD(inventory, lists, inventory->lists.items[0]);
    inventory->lists.items[0] = (BlockList){"stale", at(0, 5), OWNER_RUNTIME, .guessed = true};
    assert_int_equal(groupAsRead(*state, 1)->owner, OWNER_NURSERY);
}

static void circularListIsRefused(void **state)
{
    group(*state, 0, 5, 1, at(0, 4));
    assertRefused(*state, "on a list already");
}

static void freeGroupOnAListIsRefused(void **state)
{
    group(*state, 0, 5, 1, at(0, 14));
    assertRefused(*state, "which is free");
}

static void linkIntoAGroupIsRefused(void **state)
{
    group(*state, 0, 5, 1, at(0, 8));
    assertRefused(*state, "no block descriptor");
}

static void wrongCountIsRefused(void **state)
{
    ((Fixture *)*state)->inventory.lists.items[1].blocks++;
    assertRefused(*state, "holds 765 blocks, but the runtime counts 766");
}

static void groupThatRunsOffItsMegablocksIsRefused(void **state)
{
    group(*state, 1, 4, 1020, 0);
    assertRefused(*state, "0x7f0000000100 is damaged");
}

static void unsettledRuntimeLosesNothing(void **state)
{
    Fixture *fixture = *state;
    fixture->inventory.unsettled = "it was running";
    fixture->inventory.lists.items[1].blocks++;
    assert_int_equal(groupAsRead(fixture, 3)->owner, OWNER_UNCHECKED);
    assert_string_equal(fixture->heap->unchecked, "it was running");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setUp, tearDown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(everyGroupGetsItsOwner),
        TEST(nurseryIsEmptyAfterItsCurrentBlock),
        TEST(freeGroupOffTheFreeListsIsLost),
        TEST(guessYieldsToACertainOwner),
        TEST(circularListIsRefused),
        TEST(freeGroupOnAListIsRefused),
        TEST(linkIntoAGroupIsRefused),
        TEST(wrongCountIsRefused),
        TEST(groupThatRunsOffItsMegablocksIsRefused),
        TEST(unsettledRuntimeLosesNothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
