#include "base/Utf8.h"

#include <limits.h>
#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>

static locale_t utf8; /* constant from its first use to the exit */

static void loadLocale(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* A program that embeds the runtime may be checked for every block that it has not freed. */
__attribute__((destructor)) static void freeLocale(void)
{
    if (utf8)
        freelocale(utf8);
    utf8 = (locale_t)0;
}

/* Gives the thread's locale, for the caller to put back. */
static locale_t useUtf8(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, loadLocale);
    return uselocale(utf8);
}

size_t utf8Decode(const char *bytes, size_t count, uint32_t *code)
{
    wchar_t wide = 0;
    locale_t before = useUtf8();
    size_t length = mbrtowc(&wide, bytes, count, &(mbstate_t){0});
    uselocale(before);
    *code = (uint32_t)wide;
    return length <= MAX_UTF8_BYTES && *code <= MAX_CODE_POINT ? length : 0;
}

size_t utf8Encode(uint32_t code, char bytes[MAX_UTF8_BYTES])
{
    if (code > MAX_CODE_POINT)
        return 0;
    char encoded[MB_LEN_MAX];
    locale_t before = useUtf8();
    size_t length = wcrtomb(encoded, (wchar_t)code, &(mbstate_t){0});
    uselocale(before);
    if (length > MAX_UTF8_BYTES)
        return 0;
    memcpy(bytes, encoded, length);
    return length;
}

size_t utf8Columns(const char *bytes, size_t count)
{
    size_t columns = 0;
    locale_t before = useUtf8();
    for (size_t at = 0; at < count;) {
        uint32_t code;
        size_t length = utf8Decode(bytes + at, count - at, &code);
        int width = length ? wcwidth((wchar_t)code) : 1;
        columns += width < 0 ? 1 : width;
        at += length ? length : 1;
    }
    uselocale(before);
    return columns;
}
