/* Finds the declaration of a constructor in Haskell source. It reads only the plain forms, and
 * gives up on the rest. */
#pragma once

#include "heap/names/Tokens.h"

enum { MAX_RECORD_FIELDS = 128 };

typedef struct RecordField {
    Token name; /* empty if the constructor is no record */
    /* The type's outermost constructor, unqualified: "Map", "[" for a list, "->" for a function.
     * It is empty for anything else. */
    Token type;
    bool isVariable;       /* the type is a type variable, perhaps applied */
    bool strict, lazy;     /* ! and ~ */
    bool unpack, noUnpack; /* the pragmas */
} RecordField;

typedef struct Record {
    RecordField fields[MAX_RECORD_FIELDS];
    size_t count;
} Record;

/* True if the source is that module, and declares that constructor once, as a record or with its
 * fields after it, and with no class context and no preprocessor lines among its fields. */
bool recordFind(const char *source, const char *module, const char *constructor, Record *record);
