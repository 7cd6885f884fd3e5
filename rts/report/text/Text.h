/* Text that is built whole in memory and then written once.
 *
 * A name from the target is any string of bytes. It enters a Text through textName, which leaves
 * only printable UTF-8: everything else is spelt out, as \x1b or \u202e. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed Text is empty. A failed allocation sets `failed`, which stays set. */
typedef struct Text {
    char *bytes;
    size_t length, capacity;
    bool failed;
} Text;

void textFree(Text *text);
/* Never NULL. */
const char *textString(const Text *text);

void textAppend(Text *text, const char *bytes, size_t count);
void textPut(Text *text, const char *string);
void textFormat(Text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Appends `part`, or inherits its failure, and frees it. */
void textAbsorb(Text *text, Text *part);
void textTruncate(Text *text, size_t length);

/* Whether textName would spell a character out. */
bool isUnprintable(uint32_t code);
/* Spells out only what is not UTF-8, for formats that can quote control characters. */
void textUtf8(Text *text, const char *name);
/* At most `columns` wide, ending in "..." if the name was cut. */
void textName(Text *text, const char *name, size_t columns);
/* The same for a name in a census, less its package's hash: "aeson-2.0.3.0:Data.Aeson.Key". */
void textLegend(Text *text, const char *name, size_t columns);
/* The same less its package and its module: "Posting", "(:)". */
void textBareType(Text *text, const char *name);
/* Replaces each of the ASCII `characters` from offset `from` on. */
void textReplace(Text *text, size_t from, const char *characters, char replacement);
/* Replaces each long hexadecimal number with [addr]. */
void textHideAddresses(Text *text);

/* How many bytes at the start of printable text fit in that many columns. */
size_t textFitting(const char *text, size_t columns);
/* Columns since the last newline, not counting colour sequences. */
size_t textColumn(const Text *text);

/* A number for people, returned by value so that it can be an argument of textFormat. */
typedef struct Figure {
    char text[48];
} Figure;

Figure figureCount(uint64_t count);                    /* 800,000 */
Figure figureOf(uint64_t count, const char *singular); /* 1 thread, 2 threads */
Figure figureBytes(uint64_t bytes);                    /* 18.3 MiB */
Figure figureSeconds(double seconds);                  /* 41 ms, 2.5 s, 3.0 h */
