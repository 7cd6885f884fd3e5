/* Finding code in a target's files, where Names.h says what a known address is. */
#pragma once

#include "heap/Target.h"

/* The entry of a function in the first file that has its symbol, as the linker binds it; or 0. */
Addr addressOfFunction(Target *target, Memory *memory, const char *name);

/* The info-table map has no instructions, only the entries and return points before them. This
 * gives the nearest such point, if the instruction seems to be in its code; or 0. */
Addr mappedCodeBefore(Target *target, Memory *memory, Addr instruction);
