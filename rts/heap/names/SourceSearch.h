/* Looks for words in Haskell source, by its lines and their layout. It does not parse. Each list of
 * words ends in NULL, and a word counts as a part of a name too. Lines are numbered from 1, and 0
 * means that there is none. */
#pragma once

#include "heap/names/SourceFiles.h"

/* The nearest line with one of the words, in the same top-level declaration. Later ones go first.
 */
unsigned long lineNaming(const SourceFile *source, unsigned long from, const char *const *words);

/* That line if it has one of the words, or else a line with one that it is indented under. */
unsigned long lineEnclosing(const SourceFile *source, unsigned long from, const char *const *words);

/* The first such line in a top-level function that the text of `call` names. Gives its name too. */
unsigned long lineOfCallee(const SourceFile *source, const char *call, const char *const *words,
                           char *name, size_t nameSize);

void visitImports(const SourceFile *source, void (*visit)(void *context, const char *module),
                  void *context);
