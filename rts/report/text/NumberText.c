#include "report/text/NumberText.h"

#include "base/Pool.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DIGITS = 17, FEW_DIGITS = 10, FIXED_EXPONENTS = 7 };

typedef struct Decimal {
    char digits[MAX_DIGITS + 1];
    int count, exponent; /* of the first digit */
} Decimal;

/* The fewest digits that read back as the number. */
static Decimal shortest(double value, bool isFloat)
{
    char text[48];
    for (int precision = 0; precision < MAX_DIGITS; precision++) {
        snprintf(text, sizeof text, "%.*e", precision, value);
        if (isFloat ? strtof(text, NULL) == (float)value : strtod(text, NULL) == value)
            break;
    }
    Decimal decimal = {0};
    const char *at = text;
    for (; *at != 'e'; at++)
        if (isdigit((unsigned char)*at))
            decimal.digits[decimal.count++] = *at;
    decimal.exponent = (int)strtol(at + 1, NULL, 10);
    return decimal;
}

static void putFloating(Text *out, double value, bool isFloat)
{
    textPut(out, signbit(value) && !isnan(value) ? "-" : "");
    if (!isfinite(value)) {
        textPut(out, isnan(value) ? "NaN" : "Infinity");
        return;
    }
    Decimal decimal = shortest(fabs(value), isFloat);
    bool isFixed = decimal.exponent >= -1 && decimal.exponent < FIXED_EXPONENTS;
    int whole = isFixed ? decimal.exponent + 1 : 1;
    textPut(out, whole == 0 ? "0" : "");
    for (int i = 0; i < whole; i++)
        textAppend(out, i < decimal.count ? &decimal.digits[i] : "0", 1);
    textFormat(out, ".%s", whole < decimal.count ? decimal.digits + whole : "0");
    if (!isFixed)
        textFormat(out, "e%d", decimal.exponent);
}

typedef union Bits {
    uint64_t word;
    double wide;
    float narrow;
} Bits;

void textNumber(Text *out, FieldRep type, unsigned bytes, uint64_t bits)
{
    unsigned spare = 64 - 8 * bytes;
    if (type == REP_SIGNED)
        textFormat(out, "%" PRId64, (int64_t)(bits << spare) >> spare);
    else if (type == REP_UNSIGNED)
        textFormat(out, "%" PRIu64, bits << spare >> spare);
    else if (type == REP_FLOATING)
        putFloating(out, spare ? (Bits){bits}.narrow : (Bits){bits}.wide, spare > 0);
    else if (type == REP_NUMBER)
        textWordAsNumber(out, bits);
    else
        textFormat(out, bits < 10 ? "%" PRIx64 : "0x%" PRIx64, bits);
}

bool textBoxedNumber(Text *out, const char *constructor, uint64_t word)
{
    static const struct {
        const char *name;
        char kind; /* a FieldRep */
        unsigned bits;
    } BOXES[] = {{"I#", 's', 64},   {"I8#", 's', 8},   {"I16#", 's', 16}, {"I32#", 's', 32},
                 {"I64#", 's', 64}, {"W#", 'u', 64},   {"W8#", 'u', 8},   {"W16#", 'u', 16},
                 {"W32#", 'u', 32}, {"W64#", 'u', 64}, {"D#", 'f', 64},   {"F#", 'f', 32},
                 {"IS", 's', 64},   {"NS", 'u', 64},   {"S#", 's', 64},   {"NatS#", 'u', 64}};
    for (size_t i = 0; i < COUNT_OF(BOXES); i++) {
        if (strcmp(constructor, BOXES[i].name) != 0)
            continue;
        textNumber(out, (FieldRep)BOXES[i].kind, BOXES[i].bits / 8, word);
        return true;
    }
    return false;
}

void textWordAsNumber(Text *out, uint64_t word)
{
    double real = (Bits){word}.wide;
    if (fabs(real) >= 1e-9 && fabs(real) < 1e15 && shortest(real, false).count <= FEW_DIGITS)
        putFloating(out, real, false);
    else
        textFormat(out, "%" PRId64, (int64_t)word);
}

void textBigNumber(Text *out, const uint64_t *limbs, size_t count)
{
    const uint64_t base = 1000000000000000000;
    uint64_t rest[MAX_SHOWN_LIMBS], parts[2 * MAX_SHOWN_LIMBS];
    size_t partCount = 0;
    memcpy(rest, limbs, count * sizeof *rest);
    do {
        unsigned __int128 carry = 0;
        for (size_t i = count; i-- > 0; carry %= base) {
            carry = carry << 64 | rest[i];
            rest[i] = carry / base;
        }
        parts[partCount++] = carry;
        while (count > 0 && rest[count - 1] == 0)
            count--;
    } while (count > 0);
    for (size_t i = partCount; i-- > 0;)
        textFormat(out, "%0*" PRIu64, i + 1 == partCount ? 1 : 18, parts[i]);
}
