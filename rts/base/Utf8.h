/* UTF-8 and the width of characters, from libc's C.UTF-8 locale. The locale that the user or an
 * embedding program has chosen neither matters nor changes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MAX_UTF8_BYTES = 4, MAX_CODE_POINT = 0x10ffff };

/* The length of the character that starts the `count` bytes, or 0 if they start with none. */
size_t utf8Decode(const char *bytes, size_t count, uint32_t *code);
/* The length, or 0 if the number is no character. */
size_t utf8Encode(uint32_t code, char bytes[MAX_UTF8_BYTES]);
/* The columns that a terminal gives the text: two for 語, and none for a combining accent. */
size_t utf8Columns(const char *bytes, size_t count);
