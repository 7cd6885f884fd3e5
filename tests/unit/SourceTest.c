/* Source files, their lines, and the records in them. Real programs are in test_source.py. */
#include "Cmocka.h"
#include "heap/names/RecordLayout.h"
#include "heap/names/SourceFiles.h"
#include "report/text/Text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The name of each pointer of Main.R, with "?" where there is no one answer. */
static void assertFields(const char *source, uint32_t pointers, uint32_t words,
                         const char *expected)
{
    static Record record;
    static FieldOwners owners;
    Text names = {0};
    bool found = recordFind(source, "Main", "R", &record);
    if (found)
        recordOwners(&record, pointers, words, &owners);
    for (uint32_t p = 0; found && p < pointers; p++) {
        Token name = {"?", 1};
        for (size_t field = 0, count = 0; field < record.count; field++)
            if (owners.canHold[p][field])
                name = count++ ? (Token){"?", 1} : record.fields[field].name;
        textFormat(&names, "%s%.*s", p ? " " : "", (int)name.length, name.text);
    }
    assert_string_equal(found ? textString(&names) : "not found", expected);
    textFree(&names);
}

static void followsTheLayout(void **state)
{
    (void)state;
    const char *stats = "data R = R { n :: !Int, a :: Double, t :: !Double, b :: Maybe Int }";
    assertFields(stats, 2, 2, "a b");
    assertFields(stats, 4, 0, "n a t b");
    assertFields(stats, 1, 3, "b");
    assertFields(stats, 3, 0, "? ? ?");
    assertFields("data R = R { t :: {-# UNPACK #-} !Text, m :: !(M.Map k v) }", 2, 2, "t m");
    assertFields("data R = R { q :: {-# UNPACK #-} !(Chan a), x :: a }", 3, 0, "q q x");
    assertFields("data R = R { n :: {-# NOUNPACK #-} !Int, m :: !Int }", 1, 1, "n");
    assertFields("data R = R { a, b :: !Word8, f :: !(Int -> Int), i :: Int# }", 1, 2, "f");
    assertFields("data R = R { a :: !Foo, b :: !Bar }", 2, 0, "a b");
    assertFields("data R = R { a :: !Foo, b :: !Bar }", 1, 1, "?");
    assertFields("data R = R { a :: !(Int, Int), b :: !Foo }", 1, 2, "?");
}

/* Each part of Main.R as "TYPE OFFSET+BYTES", given the field of each pointer. */
static void assertParts(const char *source, ClosureShape shape, const char *expected)
{
    static Record record;
    FieldPart parts[MAX_FIELD_PARTS];
    Text text = {0};
    assert_true(recordFind(source, "Main", "R", &record));
    size_t count = recordParts(&record, shape, parts);
    for (size_t i = 0; i < count; i++)
        textFormat(&text, "%s%c%u+%u", i ? " " : "", parts[i].type, parts[i].offset,
                   parts[i].bytes);
    assert_string_equal(textString(&text), expected);
    textFree(&text);
}

static void placesUnboxedFieldsOnlyWhereTheyAreProven(void **state)
{
    (void)state;
    const char *mixed = "data T = Q | R !Word8 (Maybe Int)\n  !Int32 !Int8 deriving Eq\nf = R 1";
    assertParts(mixed, (ClosureShape){(int[]){1}, 1, 2, true}, "u8+1 p0+8 s12+4 s16+1");
    assertParts(mixed, (ClosureShape){(int[]){1}, 1, 3, false}, "u8+8 p0+8 s16+8 s24+8");
    assertParts(mixed, (ClosureShape){(int[]){1}, 1, 3, true}, "");
    assertParts(mixed, (ClosureShape){(int[]){-1}, 1, 2, true}, "");
    assertParts("data R = R !Id !Int\nx = 1", (ClosureShape){NULL, 0, 2, true}, "w0+8 s8+8");
    assertParts("data R = R !Id !Float !Float", (ClosureShape){NULL, 0, 2, true}, "");
    assertParts("data R = R {-# UNPACK #-} !Text !Int !Text",
                (ClosureShape){(int[]){0, 2}, 2, 3, true}, "p0+8 n16+8 n24+8 s32+8 p8+8");
    assertParts("data R = R !Text !ByteString", (ClosureShape){(int[]){0, 1}, 2, 4, true}, "");
}

static void readsDeclarationsAsPeopleWriteThem(void **state)
{
    (void)state;
    assertFields("{- data R = R { no :: A } {- -} -}\r\nmodule Main (R (..)) where\r\n"
                 "s = \"R { no :: A }\"; c = '\"'; f R{..} = R { a = 1 }\r\n"
                 "data T = Q { q :: [A] } | R\r\n\t{ a::![(A, B)] -- ^ one, {\r\n"
                 "\t, b' :: forall x. x -> (x, x) {- , -} } deriving Eq",
                 2, 0, "a b'");
    assertFields("data T where\n  R :: { a ∷ [Int] } -> T", 1, 0, "a");
}

static void refusesWhatItCannotProve(void **state)
{
    (void)state;
    static const char *const sources[] = {
        "data R = Int `R` Int",
        "data R = R Int\n#if X\n  Int\n#endif",
        "data T = T\nr = R x",
        "module Other where data R = R { a :: [Int] }",
        "data R = forall a. Show a => R { a :: a }",
        "data R = R { a :: [Int]\n#if X\n , b :: [Int]\n#endif\n }",
        "#if X\ndata R = R { a :: [Int] }\n#else\ndata R = R { b :: [Int] }\n#endif",
        "data R = R { a :: [Int]",
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        assertFields(sources[i], 1, 0, "not found");
    assertFields("data R = R {- { a :: [Int] }", 1, 0, "?");
}

static void givesALineAsItLooks(void **state)
{
    (void)state;
    Pool pool = {0};
    char text[1024] = "one\r\n\r\né\tb  \r\n";
    while (strlen(text) < 900)
        memcpy(text + strlen(text), "語", sizeof "語");
    SourceFile file = {.text = text};
    assert_string_equal(sourceFileLine(&file, 1, &pool), "one");
    assert_null(sourceFileLine(&file, 2, &pool));
    assert_string_equal(sourceFileLine(&file, 3, &pool), "é       b");
    const char *cut = sourceFileLine(&file, 4, &pool);
    assert_string_equal(cut + MAX_SOURCE_LINE_BYTES / 3 * 3 - 3, "語...");
    assert_null(sourceFileLine(&file, 5, &pool));
    assert_null(sourceFileLine(&file, 0, &pool));
    poolFree(&pool);
}

static void leavesHashesOutOfLegends(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"unordered-containers-0.2.17.0-7fZ2:D.Leaf", "unordered-containers-0.2.17.0:D.Leaf"},
        {"utf8-string-1.0-1234:A.:|", "utf8-string-1.0:A.:|"},
        {"shop-0.1-inplace-exe:A.B", "shop-0.1:A.B"},
        {"containers-0.6.4.1:D.Bin", "containers-0.6.4.1:D.Bin"},
        {"(2)a-1-b.hs:3", "(2)a-1-b.hs:3"},
        {"FUN@a-1-b.stg:3", "FUN@a-1-b.stg:3"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        Text text = {0};
        textLegend(&text, pairs[i][0], 100);
        assert_string_equal(textString(&text), pairs[i][1]);
        textFree(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(followsTheLayout),
        cmocka_unit_test(placesUnboxedFieldsOnlyWhereTheyAreProven),
        cmocka_unit_test(readsDeclarationsAsPeopleWriteThem),
        cmocka_unit_test(refusesWhatItCannotProve),
        cmocka_unit_test(givesALineAsItLooks),
        cmocka_unit_test(leavesHashesOutOfLegends),
    };
    return cmocka_run_group_tests_name("source", tests, NULL, NULL);
}
