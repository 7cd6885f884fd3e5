/* Looks for names in Haskell source, by its tokens and their layout. Comments and strings never
 * match. Lines are numbered from 1, and 0 means that there is none, or that memory ran out.
 *
 * A list of `words` ends in NULL. A word matches an operator, or a whole name under any qualifier;
 * if it ends in "*", the start of one. */
#pragma once

#include "heap/names/Tokens.h"

/* Whether some text, such as one line, has one of the words. */
bool textNames(const char *text, const char *const *words);

/* The nearest line with one of the words, in the same top-level declaration. Later ones go first.
 */
unsigned long lineNaming(const char *source, unsigned long from, const char *const *words);

/* That line if it has one of the words, or else a line with one that it is indented under. */
unsigned long lineEnclosing(const char *source, unsigned long from, const char *const *words);

/* The line on which a function in the declaration around `from` calls itself, directly or through
 * one other. One under a handler goes first, as in "bracket a b $ do", then one at `from`, and then
 * one in brackets, since that is no tail call. */
unsigned long lineOfRecursion(const char *source, unsigned long from);

/* The same in another function, which names the one around `from`: for code that was inlined there.
 * Only a call in brackets counts. */
unsigned long lineOfCallersRecursion(const char *source, unsigned long from);

/* What the heap says of the statement that adds to a structure. Each name may be NULL. */
typedef struct WriteClues {
    const char *const *words; /* for a write to its variable */
    const char *const *adds;  /* for putting more into such a structure */
    const char *fields[2];    /* on the way to it */
    const char *element;      /* the constructor of its entries */
    bool isArgument;          /* it is in no variable or field, but in the function at `near` */
} WriteClues;

/* The statement that fits best. Zeroed, none has been seen. */
typedef struct BestWrite {
    unsigned long line;
    unsigned points, rivals; /* rivals have as many points */
    unsigned candidates;
} BestWrite;

/* Weighs the statements of one more file. Its entries are built on the line `near`, unless that is
 * 0. True if the best is now in this file. */
bool weighWrites(const char *source, const WriteClues *clues, unsigned long near, BestWrite *best);
/* Whether it stands out enough to be named. */
bool isConvincing(const BestWrite *best);

/* The first line of a top-level function. */
unsigned long lineOfBinding(const char *source, Token name);
/* The top-level function, or the method of an instance, that a line is in; or an empty token. */
Token bindingAt(const char *source, unsigned long line);
/* "Main" if there is no header. */
Token moduleOf(const char *source);

/* Where a field of a record is declared. */
unsigned long lineOfField(const char *source, const char *field);

/* The head of the instance of a class for a type. */
unsigned long lineOfInstance(const char *source, const char *class, Token type);

/* The names by which one module knows another's functions. Zeroed, it is the module itself. */
typedef struct Import {
    Token module, alias;
    bool isQualified;
} Import;

void visitImports(const char *source, void (*visit)(void *context, const Import *import),
                  void *context);

/* The first line with one of the words in a top-level function that the text of `call` names. */
unsigned long lineOfCallee(const char *source, const Import *import, const char *call,
                           const char *const *words);
