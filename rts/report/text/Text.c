#include "report/text/Text.h"

#include "base/Utf8.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHORTEST_ADDRESS = 5 }; /* hexadecimal digits; fewer are flags or offsets */

void textFree(Text *text)
{
    free(text->bytes);
    *text = (Text){0};
}

const char *textString(const Text *text)
{
    return text->bytes ? text->bytes : "";
}

/* Room for `count` more bytes and a terminator. */
static bool reserve(Text *text, size_t count)
{
    if (text->failed)
        return false;
    if (text->bytes && count < text->capacity - text->length)
        return true;
    size_t capacity = 2 * (text->length + count) + 256;
    char *bytes = realloc(text->bytes, capacity);
    if (!bytes) {
        text->failed = true;
        return false;
    }
    text->bytes = bytes;
    text->capacity = capacity;
    return true;
}

void textAppend(Text *text, const char *bytes, size_t count)
{
    if (!reserve(text, count))
        return;
    memcpy(text->bytes + text->length, bytes, count);
    text->length += count;
    text->bytes[text->length] = '\0';
}

void textPut(Text *text, const char *string)
{
    textAppend(text, string, strlen(string));
}

void textFormat(Text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int count = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    text->failed |= count < 0;
    if (!reserve(text, (size_t)count))
        return;
    va_start(arguments, format);
    vsnprintf(text->bytes + text->length, (size_t)count + 1, format, arguments);
    va_end(arguments);
    text->length += (size_t)count;
}

void textAbsorb(Text *text, Text *part)
{
    text->failed |= part->failed;
    textAppend(text, textString(part), part->length);
    textFree(part);
}

void textTruncate(Text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->bytes[length] = '\0';
    }
}

/* Controls, the marks that reorder a line, and spaces that only some parsers take for spaces. */
bool isUnprintable(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0xa0) || code == 0x61c || code == 0x1680 ||
           (code >= 0x2000 && code <= 0x200f) || (code >= 0x2028 && code <= 0x202f) ||
           (code >= 0x205f && code <= 0x206f) || code == 0x3000 || code == 0xfeff ||
           code == 0xfffe || code == 0xffff;
}

/* Appends one character, and returns how many bytes of `name` it took. */
static size_t putCharacter(Text *text, const char *name, bool printableOnly)
{
    uint32_t code;
    size_t length = utf8Decode(name, strnlen(name, MAX_UTF8_BYTES), &code);
    if (length == 0) {
        textFormat(text, "\\x%02x", (unsigned char)*name);
        return 1;
    }
    if (printableOnly && isUnprintable(code))
        textFormat(text, code < 0x80 ? "\\x%02x" : "\\u%04x", code);
    else
        textAppend(text, name, length);
    return length;
}

void textUtf8(Text *text, const char *name)
{
    while (*name)
        name += putCharacter(text, name, false);
}

void textName(Text *text, const char *name, size_t columns)
{
    size_t used = 0, cut = text->length;
    while (*name && used <= columns && !text->failed) {
        size_t start = text->length;
        name += putCharacter(text, name, true);
        /* A combining mark counts as a column here, or a name could have any length. */
        used += utf8Columns(textString(text) + start, text->length - start) ?: 1;
        if (used + 3 <= columns)
            cut = text->length;
    }
    if (used > columns) {
        textTruncate(text, cut);
        textAppend(text, "...", columns < 3 ? columns : 3);
    }
}

void textReplace(Text *text, size_t from, const char *characters, char replacement)
{
    for (size_t i = from; i < text->length; i++)
        if (strchr(characters, text->bytes[i]))
            text->bytes[i] = replacement;
}

void textHideAddresses(Text *text)
{
    Text hidden = {.failed = text->failed};
    const char *start = textString(text), *rest = start;
    for (const char *at = strstr(rest, "0x"); at; at = strstr(rest, "0x")) {
        size_t digits = strspn(at + 2, "0123456789abcdefABCDEF");
        bool inWord = at > start && isdigit((unsigned char)at[-1]);
        textAppend(&hidden, rest, (size_t)(at - rest));
        if (digits >= SHORTEST_ADDRESS && !inWord)
            textPut(&hidden, "[addr]");
        else
            textAppend(&hidden, at, digits + 2);
        rest = at + 2 + digits;
    }
    textPut(&hidden, rest);
    textFree(text);
    *text = hidden;
}

size_t textFitting(const char *text, size_t columns)
{
    size_t at = 0;
    for (size_t used = 0, step; text[at]; at += step) {
        step = utf8Decode(text + at, strnlen(text + at, MAX_UTF8_BYTES), &(uint32_t){0}) ?: 1;
        if ((used += utf8Columns(text + at, step)) > columns)
            break;
    }
    return at;
}

size_t textColumn(const Text *text)
{
    const char *newline = memrchr(textString(text), '\n', text->length);
    size_t columns = 0;
    for (const char *at = newline ? newline + 1 : textString(text); *at;) {
        size_t plain = strcspn(at, "\033");
        columns += utf8Columns(at, plain);
        at = strchrnul(at + plain, 'm'); /* which ends a colour sequence */
        at += *at != '\0';
    }
    return columns;
}

Figure figureCount(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    Figure figure = {{0}};
    for (int i = 0, used = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            figure.text[used++] = ',';
        figure.text[used++] = digits[i];
    }
    return figure;
}

Figure figureOf(uint64_t count, const char *singular)
{
    Figure figure = figureCount(count);
    size_t used = strlen(figure.text);
    snprintf(figure.text + used, sizeof figure.text - used, " %s%s", singular,
             count == 1 ? "" : "s");
    return figure;
}

Figure figureBytes(uint64_t bytes)
{
    static const char *const UNITS[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1023.5; unit++)
        value /= 1024;
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", unit > 0 && value < 99.95, value,
             UNITS[unit]);
    return figure;
}

Figure figureSeconds(double seconds)
{
    Figure figure;
    if (seconds < 0.9995)
        snprintf(figure.text, sizeof figure.text, "%.*f ms", seconds < 0.00995, seconds * 1000);
    else if (seconds < 600)
        snprintf(figure.text, sizeof figure.text, "%.1f s", seconds);
    else if (seconds < 7200)
        snprintf(figure.text, sizeof figure.text, "%.0f min", seconds / 60);
    else
        snprintf(figure.text, sizeof figure.text, "%.*g h", 4, seconds / 3600);
    return figure;
}

/* A package is NAME-VERSION-HASH, and each part of its name has a letter. */
void textBareType(Text *text, const char *name)
{
    enum { TYPE_COLUMNS = 60 };
    const char *colon = strchr(name, ':'), *bare = colon ? colon + 1 : name;
    for (const char *dot;
         colon && isupper((unsigned char)*bare) && (dot = strchr(bare, '.')) && dot[1];)
        bare = dot + 1;
    textPut(text, *bare == ':' ? "(" : "");
    textName(text, bare, TYPE_COLUMNS);
    textPut(text, *bare == ':' ? ")" : "");
}

void textLegend(Text *text, const char *name, size_t columns)
{
    const char *colon = name + strcspn(name, ":@"), *cut = colon;
    for (const char *at = name; *colon == ':' && isupper((unsigned char)colon[1]) && at < cut;
         at++) {
        size_t digits = *at == '-' ? strspn(at + 1, "0123456789.") : 0;
        if (digits > 0 && at[1 + digits] == '-')
            cut = at + 1 + digits;
    }
    Text whole = {0};
    textFormat(&whole, "%.*s%s", (int)(cut - name), name, colon);
    textName(text, textString(&whole), columns);
    text->failed |= whole.failed;
    textFree(&whole);
}
