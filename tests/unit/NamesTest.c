/* Symbol names, and places from a planted info-table map, from stgrun's inline names and from this
 * program's own ELF file. Real GHC executables are in tests/e2e/test_names.py. */
#include "heap/names/Names.h"

#include "heap/Closure.h"
#include "heap/names/ZDecode.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static void decodesEveryKindOfCode(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"zdwgo9", "$wgo9"},
        {"GHCziBase", "GHC.Base"},
        {"zazbzczdzezgzhzizlzmznzpzqzrzsztzuzvzz", "&|^$=>#.<-!+'\\/*_%z"},
        {"ZCZLZRZMZNZZ", ":()[]Z"},
        {"Z0TZ3TZ1HZ2H", "()(,,)(# #)(#,#)"},
        {"z0e9Uz2218Uz1d11eU", "\xc3\xa9\xe2\x88\x98\xf0\x9d\x84\x9e"},
        {"zxZQz12Z999Tz0d800Uz", "zxZQz12Z999Tz0d800Uz"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        char text[64];
        zDecode(pairs[i][0], strlen(pairs[i][0]), text, sizeof text);
        assert_string_equal(text, pairs[i][1]);
    }
}

static void cutsBetweenCharacters(void **state)
{
    (void)state;
    char text[4];
    zDecode("az2218Ub", 8, text, sizeof text);
    assert_string_equal(text, "a");
}

static void splitsHaskellSymbolsOnly(void **state)
{
    (void)state;
    static const char *const rows[][3] = {
        {"Main_squares_closure", "Main", "squares"},
        {"Main_con_info", "Main", "con"},
        {"base_GHCziBase_zpzp_info", "GHC.Base", "++"},
        {"QuickCheckzm2zi14_TestziQuickCheck_Fun_con_info", "Test.QuickCheck", "Fun"},
        {"stg_IND_STATIC_info"},
        {"s2Q8_info"},
        {"Main_sat_s37J_info"},
        {"stat_endGC"},
        {"Main_zdtrModule2_bytes"},
        {"_info"},
        {""},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        HaskellName name;
        assert_int_equal(haskellNameOf(rows[i][0], &name), rows[i][1] != NULL);
        if (rows[i][1]) {
            assert_string_equal(name.module, rows[i][1]);
            assert_string_equal(name.name, rows[i][2]);
        }
    }
}

/* A made-up file: a page of code and strings, then a page of data. */
enum {
    CODE = 0x400000,
    DATA = 0x401000,
    END = 0x402000,
    THUNK = CODE + 0x100,
    CAF_CODE = CODE + 0x140,
    INDIRECTION = CODE + 0x180,
    STRINGS = CODE + 0x800,
    CAF = DATA + 0x800
};

typedef struct Fixture {
    uint8_t bytes[END - CODE];
    Layout layout;
    Target target;
    Memory *memory;
} Fixture;

#define PUT(fixture, address, Type, ...)                                                           \
    memcpy((fixture)->bytes + ((address)-CODE), (Type[]){__VA_ARGS__},                             \
           sizeof((Type[]){__VA_ARGS__}))

static bool readFixture(void *source, Addr address, void *buffer, size_t size)
{
    memcpy(buffer, ((Fixture *)source)->bytes + (address - CODE), size);
    return true;
}

static void openWith(Fixture *f, const Mapping *mappings, size_t count)
{
    Error error;
    memoryClose(f->memory);
    f->memory = memoryOpen(
        &(MemorySpec){
            .read = readFixture, .source = f, .mappings = mappings, .mappingCount = count},
        &error);
    if (!f->target.names)
        f->target.names = namesOpen(&f->target, f->memory, &error);
    assert_non_null(f->target.names);
}

static void openFixture(Fixture *f)
{
    const Mapping mappings[] = {{CODE, DATA, 0, true, false, true, "/program", NULL},
                                {DATA, END, 0x1000, true, true, false, "/program", NULL}};
    openWith(f, mappings, COUNT_OF(mappings));
}

enum { MODULE = 0, TABLE = 5, TYPE = 14, LABEL = 28, PATH = 33, SPAN = 45, STRING_BYTES = 59 };

static int setUp(void **state)
{
    static const char strings[] =
        "Shop\0sat_info\0Int\n   -> Int\0bill\0src/Shop.hs\0(12,3)-(14,9)";
    Fixture *f = *state = calloc(1, sizeof *f);
    f->layout.closureTypes = CT_COUNT;
    f->target.layout = &f->layout;
    strcpy(f->target.version, "9.6.6");
    memcpy(f->bytes + (STRINGS - CODE), strings, sizeof strings);
    PUT(f, THUNK - 8, uint32_t, CT_THUNK);
    PUT(f, CAF_CODE - 8, uint32_t, CT_THUNK_STATIC);
    PUT(f, INDIRECTION - 8, uint32_t, CT_IND_STATIC);
    PUT(f, CAF, uint64_t, INDIRECTION, 0, 0, CAF_CODE);
    return 0;
}

static int tearDown(void **state)
{
    Fixture *f = *state;
    namesClose(f->target.names);
    infoTablesFree(&f->target.infos);
    memoryClose(f->memory);
    free(f);
    return 0;
}

static Place placeAt(Fixture *f, Addr address)
{
    Place place;
    assert_true(placeOf(&f->target, f->memory, address, &place));
    return place;
}

static void assertIsBill(Place place)
{
    assert_non_null(place.name);
    assert_string_equal(place.name, "Shop.bill");
    assert_string_equal(place.location, "Shop.hs:12");
    assert_string_equal(place.type, "Int -> Int");
    assert_false(place.nameIsGuess);
}

static void plantInlineMap(Fixture *f, Addr info)
{
    PUT(f, DATA + 8, uint64_t, 0, STRINGS, 1, info);
    PUT(f, DATA + 40, uint32_t, TABLE, MODULE, TYPE, LABEL, MODULE, PATH, SPAN, 0);
}

static void plantSplitMap(Fixture *f, bool compressed)
{
    strcpy(f->target.version, "9.10.3");
    PUT(f, DATA + 8, uint64_t, 0, compressed, 1, DATA + 0x100, DATA + 0x200, 24, STRINGS,
        STRING_BYTES);
    PUT(f, DATA + 0x100, uint64_t, THUNK);
    PUT(f, DATA + 0x200, uint32_t, TABLE, CT_THUNK, TYPE, LABEL, PATH, SPAN);
}

/* Before 9.6 the file and the span are one string. */
static void joinPathAndSpan(Fixture *f, const char *version)
{
    snprintf(f->target.version, sizeof f->target.version, "%s", version);
    PUT(f, STRINGS + SPAN - 1, char, ':');
}

static void readsTheMapOf92(void **state)
{
    Fixture *f = *state;
    joinPathAndSpan(f, "9.2.8");
    const Addr infos[] = {CAF_CODE, THUNK};
    for (size_t i = 0; i < COUNT_OF(infos); i++)
        PUT(f, DATA + 8 + 64 * i, uint64_t, infos[i], STRINGS + TABLE, STRINGS, STRINGS + TYPE,
            STRINGS + LABEL, STRINGS + MODULE, STRINGS + PATH, i ? DATA + 8 : 0);
    openFixture(f);
    assertIsBill(placeAt(f, THUNK));
    assertIsBill(placeAt(f, CAF));
}

static void readsTheMapOf94(void **state)
{
    Fixture *f = *state;
    joinPathAndSpan(f, "9.4.8");
    PUT(f, DATA + 8, uint64_t, 0, STRINGS, 2, CAF_CODE, 0, 0, 0, THUNK);
    PUT(f, DATA + 40, uint32_t, TABLE, MODULE, MODULE, MODULE, MODULE, PATH);
    PUT(f, DATA + 72, uint32_t, TABLE, MODULE, TYPE, LABEL, MODULE, PATH);
    openFixture(f);
    assertIsBill(placeAt(f, THUNK));
}

static void readsTheMapOf98(void **state)
{
    Fixture *f = *state;
    strcpy(f->target.version, "9.8.4");
    PUT(f, DATA + 8, uint64_t, 0, 0, 2, DATA + 0x100, DATA + 0x200, 64, STRINGS, STRING_BYTES);
    PUT(f, DATA + 0x100, uint64_t, CAF_CODE, THUNK);
    PUT(f, DATA + 0x200, uint32_t, TABLE, MODULE, MODULE, MODULE, MODULE, PATH, SPAN, 0, TABLE,
        MODULE, TYPE, LABEL, MODULE, PATH, SPAN, 0);
    openFixture(f);
    assertIsBill(placeAt(f, THUNK));
}

static void readsTheMapOf96(void **state)
{
    plantInlineMap(*state, THUNK);
    openFixture(*state);
    assertIsBill(placeAt(*state, THUNK));
    assert_null(placeAt(*state, CAF_CODE).name);
}

static void readsTheMapOf910(void **state)
{
    plantSplitMap(*state, false);
    openFixture(*state);
    assertIsBill(placeAt(*state, THUNK));
}

static void skipsACompressedMap(void **state)
{
    plantSplitMap(*state, true);
    openFixture(*state);
    assert_null(placeAt(*state, THUNK).name);
}

static void ignoresDataThatOnlyLooksLikeAMap(void **state)
{
    Fixture *f = *state;
    plantInlineMap(f, THUNK);
    PUT(f, DATA + 40, uint32_t, LABEL);
    openFixture(f);
    assert_null(placeAt(f, THUNK).name);
}

static void placesAnEvaluatedCafByItsCode(void **state)
{
    plantInlineMap(*state, CAF_CODE);
    openFixture(*state);
    assertIsBill(placeAt(*state, CAF));
}

static void picksUpAFileMappedLater(void **state)
{
    plantInlineMap(*state, THUNK);
    openWith(*state, NULL, 0);
    openFixture(*state);
    assertIsBill(placeAt(*state, THUNK));
}

static void readsNamesAtTheInfoPointer(void **state)
{
    Fixture *f = *state;
    f->layout.namesAtInfoPointer = true;
    PUT(f, CAF_CODE, uint64_t, STRINGS + LABEL, STRINGS + PATH, 7);
    PUT(f, THUNK, uint64_t, STRINGS + MODULE, 0, 0);
    openFixture(f);
    assert_string_equal(placeAt(f, CAF).name, "bill");
    assert_string_equal(placeAt(f, CAF_CODE).location, "Shop.hs:7");
    assert_string_equal(placeAt(f, THUNK).name, "Shop");
    assert_null(placeAt(f, THUNK).location);
    assert_null(placeAt(f, END + 8).name);
}

static void remembersManyPlaces(void **state)
{
    Fixture *f = *state;
    openFixture(f);
    for (Addr address = 1; address <= 5000; address++) {
        char name[16];
        snprintf(name, sizeof name, "%u", (unsigned)address);
        assert_true(placeRemember(&f->target, address * 8, &(Place){.name = name}));
    }
    for (Addr address = 1; address <= 5000; address++)
        assert_int_equal(strtoul(placeAt(f, address * 8).name, NULL, 10), address);
}

/* Two bindings as GHC lays them out, each after some nameless code; the second is far from its. */
extern const char namelessCode[];
__asm__(".pushsection .text\n"
        "namelessCode: .fill 64\n"
        ".globl shopzm1_ShopziTill_zdwtotal_info\n"
        "shopzm1_ShopziTill_zdwtotal_info: .fill 32\n"
        ".size shopzm1_ShopziTill_zdwtotal_info, 32\n"
        ".fill 65536\n"
        ".globl Main_far_info\n"
        "Main_far_info: .fill 8\n"
        ".popsection");

extern const char __executable_start[], etext[];

static bool readNothing(void *source, Addr address, void *buffer, size_t size)
{
    (void)source, (void)address, (void)buffer, (void)size;
    return false;
}

static void namesFromAFileThatIsGone(void **state)
{
    Fixture *f = *state;
    char folder[] = "/tmp/rtscope-names-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/program", folder);
    assert_int_equal(symlink("/proc/self/exe", path), 0);
    Mapping code = {(Addr)__executable_start, (Addr)etext, 0, true, false, true, "/program", path};
    Error error;
    f->memory = memoryOpen(&(MemorySpec){.read = readNothing, .mappings = &code, .mappingCount = 1},
                           &error);
    f->target.names = namesOpen(&f->target, f->memory, &error);
    assert_int_equal(unlink(path) | rmdir(folder), 0);

    Addr nameless = (Addr)namelessCode;
    Place guessed = placeAt(f, nameless + 16), within = placeAt(f, nameless + 72);
    assert_string_equal(guessed.name, "Shop.Till.$wtotal");
    assert_true(guessed.nameIsGuess);
    assert_string_equal(within.name, "Shop.Till.$wtotal");
    assert_false(within.nameIsGuess);
    assert_null(placeAt(f, nameless + 128).name);
    assert_string_equal(placeAt(f, (Addr)zDecode).name, "zDecode");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, setUp, tearDown)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decodesEveryKindOfCode),
        cmocka_unit_test(cutsBetweenCharacters),
        cmocka_unit_test(splitsHaskellSymbolsOnly),
        TEST(readsTheMapOf92),
        TEST(readsTheMapOf94),
        TEST(readsTheMapOf96),
        TEST(readsTheMapOf98),
        TEST(readsTheMapOf910),
        TEST(skipsACompressedMap),
        TEST(ignoresDataThatOnlyLooksLikeAMap),
        TEST(placesAnEvaluatedCafByItsCode),
        TEST(picksUpAFileMappedLater),
        TEST(readsNamesAtTheInfoPointer),
        TEST(remembersManyPlaces),
        TEST(namesFromAFileThatIsGone),
    };
    return cmocka_run_group_tests_name("names", tests, NULL, NULL);
}
