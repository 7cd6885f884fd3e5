/* GHC's symbol names. A symbol is [PACKAGE_]MODULE_NAME_KIND, each part Z-encoded: punctuation is
 * spelt as a pair of letters that starts with z or Z, so no part holds an underscore. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MAX_NAME_BYTES = 256 }; /* longer names are cut */

/* Decodes `length` bytes into UTF-8, cut to fit. What is not a valid code is copied as it is. */
void zDecode(const char *code, size_t length, char *buffer, size_t size);

typedef struct HaskellName {
    char module[MAX_NAME_BYTES], name[MAX_NAME_BYTES];
    bool isConstructor; /* the symbol is the info table of a data constructor */
} HaskellName;

/* False unless the symbol is the code or the closure of a top-level Haskell binding. */
bool haskellNameOf(const char *symbol, HaskellName *name);

/* The unit that such a symbol is of, as "shop-0.1-inplace"; "" for the main one. */
void unitOfSymbol(const char *symbol, char unit[MAX_NAME_BYTES]);

/* The length of a symbol without its _info, _con_info, _closure or _slow. */
size_t symbolStemLength(const char *symbol);
