/* Tells the program's own words from its data.
 *
 * A string that was written in the source is code, and may go into any report. The compiler puts
 * each into the constants of the executable or of a Haskell library, ended by a NUL. The linker may
 * keep one as the tail of a longer one, so a tail counts too, unless it is so short that it would
 * match by chance. */
#pragma once

#include "heap/Target.h"

/* Of one ELF file. Zeroed, they are not loaded. */
typedef struct Literals {
    const char *bytes;
    size_t size;
    uint8_t *tails; /* a bit for the hash of each string's end, to refuse most texts at once */
} Literals;

/* False if it is not one, or if that cannot be told. A saved core keeps each true answer. */
bool isLiteralOfProgram(Target *target, Memory *memory, const char *text);
