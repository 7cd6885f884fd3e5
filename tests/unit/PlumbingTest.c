/* The parser of /proc/PID/maps, and the width of text. */
#include "Cmocka.h"
#include "base/ProcMaps.h"
#include "base/Utf8.h"
#include "report/text/Text.h"

#include <stdlib.h>
#include <string.h>

static void mapsComeOutAscendingAndDisjoint(void **state)
{
    (void)state;
    char text[] = "1000-3000 r-xp 00002000 08:01 77      /a b (deleted)\n"
                  "2000-5000 rw-s 00004000 08:01 78      /merged\n"
                  "4000-5000 rw-p 00000000 00:00 0 \n"
                  "Size: 4 kB\n"
                  "6000-7000 ---p 00000000 00:00 0";
    FILE *file = fmemopen(text, strlen(text), "r");
    Pool pool = {0};
    MapsEntries entries = {0};
    assert_true(procMapsRead(file, &pool, &entries));
    assert_int_equal(entries.count, 3);
    const MapsEntry *code = entries.items, *merged = code + 1, *guard = code + 2;
    assert_string_equal(code->mapping.name, "/a b (deleted)");
    assert_true(code->mapping.executable && !code->mapping.writable && code->inode == 77);
    assert_true(merged->shared && merged->mapping.start == 0x3000 &&
                merged->mapping.offset == 0x5000);
    assert_true(!guard->mapping.readable && !guard->inode && !guard->mapping.name[0]);
    free(entries.items);
    poolFree(&pool);
    fclose(file);
}

static void textIsAsWideAsATerminalShowsIt(void **state)
{
    (void)state;
    Text text = {0};
    textPut(&text, "first\n\033[1mm日本\033[0m e\u0301");
    assert_int_equal(textColumn(&text), 7);
    textTruncate(&text, 0);
    textName(&text, "日本語の名前", 8);
    assert_string_equal(textString(&text), "日本...");
    textTruncate(&text, 0);
    textName(&text, "e\u0301\u0301\u0301\u0301\u0301\u0301\u0301", 5);
    assert_string_equal(textString(&text), "e\u0301...");
    textFree(&text);
}

static void onlyCharactersDecode(void **state)
{
    (void)state;
    const char *const bad[] = {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe6\x97", "\x80"};
    uint32_t code;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(utf8Decode(bad[i], strlen(bad[i]), &code), 0);
    assert_int_equal(utf8Decode("\xf4\x8f\xbf\xbf", 4, &code), 4);
    assert_int_equal(code, MAX_CODE_POINT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(mapsComeOutAscendingAndDisjoint),
                                       cmocka_unit_test(textIsAsWideAsATerminalShowsIt),
                                       cmocka_unit_test(onlyCharactersDecode)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
