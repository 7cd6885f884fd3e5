/* Finding code in a target's files, where Names.h says what a known address is. */
#pragma once

#include "heap/names/Names.h"
#include "heap/names/SourceSearch.h"

/* The entry of a function in the first file that has its symbol, as the linker binds it; or 0. */
Addr addressOfFunction(Target *target, Memory *memory, const char *name);

/* As placeOf, but with the name that the source has: "Main.serve" for "Main.$wserve" or
 * "Main.main9". So have all the places below. Their strings live as long as the Target. */
Place placeOfCode(Target *target, Memory *memory, Addr code);

/* The place of an instruction, or of the call that returns to a frame's code. `words` is NULL, or a
 * static list of the names that the source may use for what is done there, as in SourceSearch.h.
 * See Note [The line of a call]. */
Place placeOfCall(Target *target, Memory *memory, Addr code, const char *const *words);

/* The place of an operation, named by one of the words, in whose arguments some code is written.
 * It has no location if there is none, or the source is not at hand. */
Place placeOfEnclosing(Target *target, Memory *memory, Addr code, const char *const *words);

/* The recursive call in the function that some code is a part of. It has no location if there is
 * none, or the source is not at hand. */
Place placeOfRecursion(Target *target, Memory *memory, Addr code);

/* If some code belongs to an instance of Applicative, that instance, or failing that the code's own
 * place. Otherwise it has no name. */
Place placeOfInstance(Target *target, Memory *memory, Addr code);

/* The declaration of a field of a constructor. It has no location unless its source is at hand. */
Place placeOfField(Target *target, Memory *memory, const Info *constructor, const char *field);

/* The statement in the program's source that fits these clues, if one stands out; else it has no
 * location. `near` is the location that builds the entries, or NULL. In a program of hundreds of
 * files, only that one is searched. */
Place placeOfLikelyWrite(Target *target, Memory *memory, const WriteClues *clues, const char *near);

/* The one line that builds a constructor, by the program's code. It has no location if there are
 * several, since nothing tells which of them built a given object. */
Place placeOfBuilder(Target *target, Memory *memory, const Info *constructor);
