/* Numbers as Haskell's `show` writes them, from the words that hold them. */
#pragma once

#include "heap/names/RecordLayout.h"
#include "report/text/Text.h"

/* An unboxed value in the low bytes of a word. A REP_WORD is written in hexadecimal. */
void textNumber(Text *out, FieldRep type, unsigned bytes, uint64_t bits);
/* For the constructor of a boxed number, such as "I#" or "D#". False, with no text, for any other.
 */
bool textBoxedNumber(Text *out, const char *constructor, uint64_t word);
/* One value whose type is not known. It is shown as an Int, unless it is a Double of a usual size
 * with few digits, which a large Int hardly ever is by chance. */
void textWordAsNumber(Text *out, uint64_t word);

enum { MAX_SHOWN_LIMBS = 64 };

/* A whole number of at most that many words, lowest first. */
void textBigNumber(Text *out, const uint64_t *limbs, size_t count);
