/* A Memory that reads through a cache, against the array that it stands for. */
#include "base/Pager.h"
#include "Cmocka.h"
#include "base/Memory.h"

#include <stdlib.h>
#include <string.h>

enum { START = 1 << 30, BYTES = 24 << 20, WORDS = BYTES / 8, PIECES = BYTES / PIECE_BYTES };

typedef struct Source {
    uint64_t version, reads;
    bool isSpoiled, isGone;
} Source;

static uint64_t wordAt(Addr address, uint64_t version)
{
    return address * 31 + version + 1;
}

static bool readWords(void *context, Addr address, void *buffer, size_t size)
{
    Source *source = context;
    source->reads++;
    for (size_t i = 0; i < size / 8; i++)
        ((uint64_t *)buffer)[i] = wordAt(address + 8 * i, source->version);
    return !source->isGone;
}

static bool isSpoiled(void *source)
{
    return ((Source *)source)->isSpoiled;
}

static Memory *openOn(Source *source)
{
    Mapping mapping = {START, START + BYTES, .readable = true};
    return memoryOpen(&(MemorySpec){readWords, source, .mappings = &mapping, .mappingCount = 1,
                                    .isSpoiled = isSpoiled},
                      &(Error){0});
}

static const volatile uint64_t *viewThroughCache(Memory *memory, size_t mostCacheBytes)
{
    assert_true(memoryUseCache(memory, START, mostCacheBytes));
    return memoryView(memory, START, BYTES);
}

TEST(whatWasViewedStaysAndTheRestIsReadLate)
{
    static Source source;
    Memory *memory = openOn(&source);
    enum { KEPT = 5 * 4096 };
    assert_non_null(memoryView(memory, START + KEPT, 4096));
    source.version = 7;
    const volatile uint64_t *words = viewThroughCache(memory, 1 << 20);
    unsigned seed = 1;
    for (int i = 0; i < 2000; i++) {
        uint64_t at = i % 2 ? rand_r(&seed) % WORDS : rand_r(&seed) % (PIECE_BYTES / 8);
        assert_int_equal(words[at], wordAt(START + 8 * at, 8 * at / 4096 == KEPT / 4096 ? 0 : 7));
    }
    assert_false(memoryIsSpoiled(memory));
    memoryClose(memory);
}

static uint64_t readsForTwentyPasses(size_t mostCacheBytes)
{
    static Source source;
    source = (Source){0};
    Memory *memory = openOn(&source);
    const volatile uint64_t *words = viewThroughCache(memory, mostCacheBytes);
    for (uint64_t i = 0; i < 20 * (uint64_t)PIECES; i++)
        assert_true(words[i % PIECES * (PIECE_BYTES / 8)] != 0);
    memoryClose(memory);
    return source.reads;
}

TEST(theCacheGrowsWhenItThrashesButOnlyToItsLimit)
{
    assert_int_equal(readsForTwentyPasses(BYTES / 2), 20 * PIECES);
    assert_in_range(readsForTwentyPasses(2 * (size_t)BYTES), 2 * PIECES, 11 * PIECES);
}

TEST(aSpoiledSourceSoonReadsAsZeros)
{
    static Source source;
    for (int gone = 0; gone < 2; gone++) {
        source = (Source){0};
        Memory *memory = openOn(&source);
        const volatile uint64_t *words = viewThroughCache(memory, 1 << 20);
        *(gone ? &source.isGone : &source.isSpoiled) = true;
        uint64_t nonzero = 0;
        for (uint64_t piece = 0; piece < PIECES; piece++)
            nonzero += words[piece * (PIECE_BYTES / 8)] != 0;
        assert_true(nonzero < PIECES / 8 && memoryIsSpoiled(memory));
        memoryClose(memory);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whatWasViewedStaysAndTheRestIsReadLate),
        cmocka_unit_test(theCacheGrowsWhenItThrashesButOnlyToItsLimit),
        cmocka_unit_test(aSpoiledSourceSoonReadsAsZeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
