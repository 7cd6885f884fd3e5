#include "heap/names/ZDecode.h"

#include "base/Pool.h"
#include "base/Utf8.h"

#include <stdint.h>
#include <string.h>

enum { MAX_TUPLE = 64 };

typedef struct Output {
    char *bytes;
    size_t length, size;
    bool full;
} Output;

/* Whole or not at all, so that a cut never splits a character. */
static void put(Output *out, const char *bytes, size_t count)
{
    out->full |= out->length + count >= out->size;
    if (out->full)
        return;
    memcpy(out->bytes + out->length, bytes, count);
    out->length += count;
}

static void putTuple(Output *out, uint32_t arity, bool unboxed)
{
    put(out, "(#", 1 + unboxed);
    if (unboxed && arity == 1)
        put(out, " ", 1);
    for (uint32_t i = 1; i < arity; i++)
        put(out, ",", 1);
    put(out, &"#)"[!unboxed], 1 + unboxed);
}

static bool isBetween(char c, char low, char high)
{
    return c >= low && c <= high;
}

/* z2218U is a code point in hex, Z3T a tuple and Z3H an unboxed one. Gives the bytes used, or 0. */
static size_t decodeNumber(Output *out, const char *code, size_t length)
{
    bool hex = code[0] == 'z';
    uint32_t value = 0;
    size_t i = 1;
    for (; i < length && value <= MAX_CODE_POINT; i++) {
        if (isBetween(code[i], '0', '9'))
            value = value * (hex ? 16 : 10) + (code[i] - '0');
        else if (hex && isBetween(code[i], 'a', 'f'))
            value = value * 16 + (code[i] - 'a' + 10);
        else
            break;
    }
    if (i == length)
        return 0;
    char bytes[MAX_UTF8_BYTES];
    size_t count = hex && code[i] == 'U' && value > 0 ? utf8Encode(value, bytes) : 0;
    if (count > 0)
        put(out, bytes, count);
    else if (!hex && (code[i] == 'T' || code[i] == 'H') && value <= MAX_TUPLE)
        putTuple(out, value, code[i] == 'H');
    else
        return 0;
    return i + 1;
}

static size_t decodeEscape(Output *out, const char *code, size_t length)
{
    static const char letters[2][24] = {"abcdeghilmnpqrstuvz", "CLMNRZ"};
    static const char meanings[2][24] = {"&|^$=>#.<-!+'\\/*_%z", ":([])Z"};
    if (length < 2 || (code[0] != 'z' && code[0] != 'Z') || !code[1])
        return 0;
    if (isBetween(code[1], '0', '9'))
        return decodeNumber(out, code, length);
    bool upper = code[0] == 'Z';
    const char *letter = strchr(letters[upper], code[1]);
    if (!letter)
        return 0;
    put(out, &meanings[upper][letter - letters[upper]], 1);
    return 2;
}

void zDecode(const char *code, size_t length, char *buffer, size_t size)
{
    Output out = {buffer, 0, size, false};
    for (size_t i = 0; i < length && !out.full;) {
        size_t used = decodeEscape(&out, code + i, length - i);
        if (!used)
            put(&out, code + i, 1);
        i += used ? used : 1;
    }
    buffer[out.length] = '\0';
}

size_t symbolStemLength(const char *symbol)
{
    static const char *const kinds[] = {"_con_info", "_info", "_closure", "_slow"};
    size_t length = strlen(symbol);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t kind = strlen(kinds[i]);
        if (length > kind && strcmp(symbol + length - kind, kinds[i]) == 0)
            return length - kind;
    }
    return length;
}

bool haskellNameOf(const char *symbol, HaskellName *name)
{
    const char *end = symbol + symbolStemLength(symbol);
    if (!*end || strncmp(symbol, "stg_", 4) == 0)
        return false;
    const char *last = memrchr(symbol, '_', end - symbol);
    const char *first = last ? memchr(symbol, '_', last - symbol) : NULL;
    const char *module = first ? first + 1 : symbol;
    if (!last && strcmp(end, "_con_info") == 0) { /* a function that is called "con" */
        last = end;
        end += strlen("_con");
    }
    if (!last || !isBetween(*module, 'A', 'Z') || memchr(module, '_', last - module))
        return false;
    zDecode(module, last - module, name->module, sizeof name->module);
    zDecode(last + 1, end - last - 1, name->name, sizeof name->name);
    name->isConstructor = strcmp(end, "_con_info") == 0;
    return true;
}

void unitOfSymbol(const char *symbol, char unit[MAX_NAME_BYTES])
{
    const char *first = strchr(symbol, '_'), *second = first ? strchr(first + 1, '_') : NULL;
    bool hasUnit = second && second < symbol + symbolStemLength(symbol);
    zDecode(symbol, hasUnit ? (size_t)(first - symbol) : 0, unit, MAX_NAME_BYTES);
}
