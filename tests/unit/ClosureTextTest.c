/* The closure printer, on closures built by hand in the layout of stgrun. */
#include "report/text/ClosureText.h"

#include "heap/Poison.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { LONG_CHAIN = 1000000, WORDS = 3 * LONG_CHAIN + 4096 };

/* An info table as stgrun has it; the info pointer is the address of `name`. */
typedef struct Record {
    uint64_t unused, arguments;
    int32_t nameOffsetOrKind, arity;
    uint32_t pointers, others, type, srt;
    const char *name, *file;
    uint32_t line, column;
    char text[32];
} Record;

static struct {
    Record records[64];
    uint64_t words[WORDS];
} world;
static size_t recordsUsed, wordsUsed;

typedef struct Reader {
    Memory *memory;
    Target *target;
    BareHeap bare;
    char text[4096];
    Printed printed;
} Reader;

static Reader reader;

static void openReader(Reader *opened)
{
    Error error;
    Mapping all = {(Addr)&world, (Addr)(&world + 1), .readable = true, .writable = true};
    opened->memory = memoryOpenOwn(&(MemorySpec){.mappings = &all, .mappingCount = 1}, &error);
    opened->target = targetCreate(layoutOfStgrun(), "0", true, NULL, opened->memory, &error);
    bareHeap(&opened->bare, opened->target, opened->memory);
}

static void closeReader(Reader *opened)
{
    targetClose(opened->target);
    memoryClose(opened->memory);
}

static int setUp(void **state)
{
    (void)state;
    recordsUsed = wordsUsed = 0;
    openReader(&reader);
    return 0;
}

static int tearDown(void **state)
{
    (void)state;
    closeReader(&reader);
    return 0;
}

static Addr info(ClosureType type, const char *name, uint32_t pointers, uint32_t others)
{
    Record *record = &world.records[recordsUsed++];
    *record = (Record){.pointers = pointers, .others = others, .type = type, .name = record->text};
    strncpy(record->text, name, sizeof record->text - 1);
    if (type <= CT_CONSTR_NOCAF) {
        record->nameOffsetOrKind = offsetof(Record, text) - offsetof(Record, name);
    } else {
        record->arity = 2;
        record->arguments = 2 | 2 << 6; /* a pointer, then an unboxed word */
    }
    return (Addr)&record->name;
}

static Addr place(const uint64_t *words, size_t count)
{
    wordsUsed += count;
    return (Addr)memcpy(world.words + wordsUsed - count, words, count * sizeof *words);
}

#define MAKE(...) place((uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__})))
#define WORD(closure, number) ((uint64_t *)(closure))[number]

static Addr number(int64_t value)
{
    return MAKE(info(CT_CONSTR_0_1, "I#", 0, 1), value) + 1;
}

static Addr thread(uint64_t id)
{
    Addr tso = place((uint64_t[15]){info(CT_TSO, "", 0, 0)}, 15);
    WORD(tso, layoutOfStgrun()->tso.id.offset / WORD_BYTES) = id;
    return tso;
}

static const char *styled(Reader *by, Addr pointer, ClosureStyle style)
{
    by->printed = closureText(&by->bare.heap, pointer, style, by->text, sizeof by->text);
    return by->text;
}

static const char *show(Addr pointer, unsigned depth)
{
    return styled(&reader, pointer, (ClosureStyle){depth, .width = 3, .hideAddresses = true});
}

static void valuesShowTheirFields(void **state)
{
    (void)state;
    Addr just = info(CT_CONSTR_1_0, "base:GHC.Maybe.Just", 1, 0);
    Addr nested = MAKE(just, MAKE(just, number(-3)) + 2) + 2;
    assert_string_equal(show(nested, 2), "Just(Just(I#(-3)))");
    assert_string_equal(show(nested, 1), "Just(Just@[addr])");
    assert_string_equal(styled(&reader, nested, (ClosureStyle){2, .hideNumbers = true}),
                        "Just(Just(I#(_)))");
    assert_int_equal(strtoull(styled(&reader, nested, (ClosureStyle){0}) + 5, NULL, 16),
                     nested - 2);
    Addr add = MAKE(info(CT_FUN_STATIC, "add", 0, 0)) + 2;
    assert_string_equal(show(MAKE(info(CT_PAP, "", 0, 0), 1 | 2ULL << 32, add, number(1), 9), 1),
                        "PAP/1(FUN_STATIC/2<add>, I#(1), 9)");
    assert_string_equal(show(MAKE(info(CT_THUNK_1_1, "go\033", 1, 1), 0, number(7), 8), 1),
                        "THUNK_1_1<go\\x1b>@[addr](I#(7), 8)");
}

static void blackholesSayWhatTheyHold(void **state)
{
    (void)state;
    Addr hole = MAKE(info(CT_BLACKHOLE, "", 1, 0), number(42)), owner = thread(2);
    assert_string_equal(show(hole, 1), "BLACKHOLE@[addr](value: I#(42))");
    WORD(hole, 1) = owner;
    assert_string_equal(show(hole, 1),
                        "BLACKHOLE@[addr](evaluating: TSO@[addr](thread 2, runnable))");
    Addr end = MAKE(info(CT_CONSTR_NOCAF, "END_TSO_QUEUE", 0, 0)), sent = info(CT_PRIM, "", 3, 0);
    Addr messages = MAKE(sent, MAKE(sent, end, thread(3), hole), thread(4), hole);
    WORD(hole, 1) = MAKE(info(CT_BLOCKING_QUEUE, "", 4, 0), end, hole, owner, messages);
    assert_string_equal(
        show(hole, 1),
        "BLACKHOLE@[addr](queue: BLOCKING_QUEUE@[addr](thread 2 evaluates, 2 waiting))");
    WORD(hole, 1) = hole;
    assert_string_equal(show(hole, 9), "BLACKHOLE@[addr](<cycle>@[addr])");
}

static void listsAreCutAndCyclesSeen(void **state)
{
    (void)state;
    Addr cons = info(CT_CONSTR_2_0, "ghc-prim:GHC.Types.:", 2, 0), one = number(1);
    Addr nil = MAKE(info(CT_CONSTR_NOCAF, "[]", 0, 0)), last = MAKE(cons, one, nil), list = last;
    assert_string_equal(show(last, 1), "[I#(1)]");
    Addr quote = MAKE(info(CT_CONSTR_0_1, "C#", 0, 1), '"');
    assert_string_equal(show(MAKE(cons, quote, MAKE(cons, quote, last)), 1),
                        "\"\\\"\\\"\" ++ ...@[addr]");
    for (int i = 1; i < LONG_CHAIN; i++)
        list = MAKE(cons, one, list);
    assert_string_equal(show(list, 99), "[I#(1), I#(1), I#(1) | ...@[addr]]");
    WORD(last, 2) = last;
    assert_string_equal(show(last, 1), "[I#(1) | <cycle>@[addr]]");
}

static void everyBufferSizeIsRespected(void **state)
{
    (void)state;
    Addr pair = info(CT_CONSTR_2_0, "\xc3\xa9\xc3\xa9", 2, 0), tree = number(0);
    for (int i = 0; i < LONG_CHAIN; i++)
        tree = MAKE(pair, tree, tree);
    for (size_t size = 1; size < 2000; size += 1 + size / 50) {
        char *buffer = malloc(size);
        Printed printed =
            closureText(&reader.bare.heap, tree, (ClosureStyle){.depth = UINT32_MAX}, buffer, size);
        assert_true(printed.cut);
        assert_int_equal(printed.length, strlen(buffer));
        assert_null(strstr(buffer, "\xc3."));
        assert_true(size < 4 || strcmp(buffer + printed.length - 3, "...") == 0);
        free(buffer);
    }
}

static void badPointersAreNamed(void **state)
{
    (void)state;
    assert_string_equal(show(0, 1), "NULL");
    assert_string_equal(show(0x1234560, 1), "<unreadable>@[addr]");
    assert_string_equal(show(MAKE(0x1234560), 1), "<not a closure, header [addr]>@[addr]");
    assert_string_equal(show(MAKE(number(5)), 1), "<forwarded>@[addr](to [addr]: I#(5))");
    assert_string_equal(show(MAKE(POISON_FREED), 1),
                        "<dead memory: its block group was freed>@[addr]");
    assert_string_equal(show(POISON_FROM_SPACE + 9, 1),
                        "<read from dead memory: from-space of an earlier collection>");
    assert_string_equal(show(MAKE(info(CT_ARR_WORDS, "", 0, 0), UINT64_MAX), 1),
                        "<damaged ARR_WORDS, header [addr]>@[addr]");
}

static Addr racedHole;
static bool raceOver;

static void *printWhileUpdated(void *wrongLines)
{
    Reader own;
    openReader(&own);
    for (int i = 0; i < 100000; i++) {
        const char *line = styled(&own, racedHole, (ClosureStyle){1, .hideAddresses = true});
        *(int *)wrongLines +=
            strcmp(line, "BLACKHOLE@[addr](value: I#(42))") != 0 &&
            strcmp(line, "BLACKHOLE@[addr](evaluating: TSO@[addr](thread 2, runnable))") != 0;
    }
    closeReader(&own);
    __atomic_store_n(&raceOver, true, __ATOMIC_RELAXED);
    return NULL;
}

static void aLabelAlwaysFitsItsIndirectee(void **state)
{
    (void)state;
    Addr states[] = {number(42), thread(2)};
    racedHole = MAKE(info(CT_BLACKHOLE, "", 1, 0), states[0]);
    pthread_t threads[2];
    int wrongLines[2] = {0};
    for (int i = 0; i < 2; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, printWhileUpdated, &wrongLines[i]), 0);
    for (unsigned i = 0; !__atomic_load_n(&raceOver, __ATOMIC_RELAXED); i++)
        __atomic_store_n(&WORD(racedHole, 1), states[i % 2], __ATOMIC_RELEASE);
    for (int i = 0; i < 2; i++) {
        pthread_join(threads[i], NULL);
        assert_int_equal(wrongLines[i], 0);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, setUp, tearDown)
    const struct CMUnitTest tests[] = {
        TEST(valuesShowTheirFields),    TEST(blackholesSayWhatTheyHold),
        TEST(listsAreCutAndCyclesSeen), TEST(everyBufferSizeIsRespected),
        TEST(badPointersAreNamed),      TEST(aLabelAlwaysFitsItsIndirectee),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
