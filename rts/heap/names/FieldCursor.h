/* The fields of a closure, in the order of their declaration where that is known, and otherwise as
 * they lie in memory: the pointers, and then each word. */
#pragma once

#include "heap/Closure.h"
#include "heap/names/RecordLayout.h"
#include "heap/names/ZDecode.h"

typedef struct ClosureField {
    FieldRep type;
    unsigned bytes;
    uint64_t slot;             /* the number of the word that it lies in, from 1 */
    uint64_t bits;             /* the pointer, or the value with zeros above it */
    char name[MAX_NAME_BYTES]; /* "" if it is not known */
} ClosureField;

typedef struct FieldCursor {
    Heap *heap;
    const Closure *closure;
    const char *declared; /* the rest of what declaredFields gave, or NULL */
    uint64_t next, count; /* words */
} FieldCursor;

/* For a constructor, a function or a thunk. The closure must stay where it is. */
FieldCursor fieldCursor(Heap *heap, const Closure *closure);
bool nextField(FieldCursor *cursor, ClosureField *field);
