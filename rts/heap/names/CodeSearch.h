/* Finding code in a target's files, where Names.h says what a known address is. */
#pragma once

#include "heap/names/Names.h"

/* The entry of a function in the first file that has its symbol, as the linker binds it; or 0. */
Addr addressOfFunction(Target *target, Memory *memory, const char *name);

/* The place of an instruction, or of the call that returns to a frame's code. `words` has parts of
 * the names that the source may use for what is done there, and ends in NULL; it may be NULL.
 * See Note [The line of a call]. The strings live as long as the Target. */
Place placeOfCall(Target *target, Memory *memory, Addr code, const char *const *words);

/* The place of an operation, named by one of the words, in whose arguments some code is written.
 * It has no location if there is none, or the source is not at hand. */
Place placeOfEnclosing(Target *target, Memory *memory, Addr code, const char *const *words);

/* The place of the call that installs a handler with this code, which is as a rule on a line near
 * the handler's own. Failing that, the handler's place. */
Place placeOfHandler(Target *target, Memory *memory, Addr code);

/* The one line that builds a constructor, by the program's code. It has no location if there are
 * several, since nothing tells which of them built a given object. */
Place placeOfBuilder(Target *target, Memory *memory, const Info *constructor);
