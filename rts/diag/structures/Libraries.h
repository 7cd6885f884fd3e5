/* What the analyses make of the constructors in heap/Known.h. */
#pragma once

#include "diag/Results.h"
#include "diag/graph/Graph.h"

static inline bool knownIsSlice(Known known)
{
    return known == KNOWN_TEXT || known == KNOWN_BYTE_STRING;
}

/* The type that such a constructor belongs to, as a programmer says it: "HashMap". */
const char *knownTypeName(Known known);

/* What a closure is a part of. */
Container containerOf(const Info *info);
Container containerOfKnown(Known known);
/* The seconds for which a container keeps what it is about to drop, by default; as a rule 0. */
double containerSweepSeconds(Container container);

/* The bytes that a Text or a ByteString uses. */
typedef struct Slice {
    Closure buffer; /* the ARR_WORDS that it keeps; its `info` is NULL if that is not in the heap */
    Addr start;
    uint64_t bytes;
    bool isText, isUtf16;
} Slice;

/* The length that a Text or a ByteString claims, without a look at its buffer. */
uint64_t sliceBytes(const Closure *slice);
/* False if the closure is neither, or does not fit its buffer. */
bool sliceOf(Heap *heap, const Closure *closure, Slice *slice);
