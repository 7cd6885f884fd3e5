/* Where the fields of a constructor lie in its closure. */
#pragma once

#include "heap/names/RecordSyntax.h"

#include <stdint.h>

enum { MAX_RECORD_POINTERS = 128 };

typedef struct FieldOwners {
    bool canHold[MAX_RECORD_POINTERS][MAX_RECORD_FIELDS];
} FieldOwners;

/* For a closure with that many pointers and other words. If the record cannot be laid out so, no
 * field can hold any pointer. */
void recordOwners(const Record *record, uint32_t pointers, uint32_t words, FieldOwners *owners);

/* Saved cores have these letters. */
typedef enum FieldRep {
    REP_POINTER = 'p',
    REP_SIGNED = 's',
    REP_UNSIGNED = 'u',
    REP_FLOATING = 'f',
    REP_CHARACTER = 'c',
    REP_NUMBER = 'n', /* a word that holds one value, of a type that is not known */
    REP_WORD = 'w',   /* a word that may hold several */
} FieldRep;

/* A field, or one part of a field that was unpacked. */
typedef struct FieldPart {
    size_t field;
    FieldRep type;
    uint32_t offset, bytes; /* from the closure's first pointer */
} FieldPart;

enum { MAX_FIELD_PARTS = 2 * MAX_RECORD_POINTERS };

/* Before GHC 9.2 only a Float was narrower than a word. */
enum { NARROW_INTEGERS_SINCE = 90200 };

/* What a closure is known to have. */
typedef struct ClosureShape {
    const int *owners; /* the field of each pointer; negative if that is not known */
    uint32_t pointers, words;
    bool hasNarrowIntegers; /* an Int8 takes one byte and not a word */
} ClosureShape;

/* Where each field lies, in the order of the declaration. Gives the number of parts, or 0 unless
 * the declaration proves them. */
size_t recordParts(const Record *record, ClosureShape shape, FieldPart parts[MAX_FIELD_PARTS]);
