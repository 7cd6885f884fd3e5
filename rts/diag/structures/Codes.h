/* Chooses among pieces of code the one that a programmer should look at.
 *
 * Note [Borrowed lines]
 * Much that leaks is made by code with no line: a library's thunk, the runtime's CATCH_FRAME. But
 * such a closure as a rule holds a function of the program's own: the one that it will apply, or
 * the handler. So the code that a closure holds is a candidate too, after its own.
 */
#pragma once

#include "diag/Strings.h"
#include "heap/Closure.h"

enum {
    MAX_FIELDS = 16,
    MAX_CANDIDATES = 48,
    LINE_DEPTH = 2,     /* of held code whose line may be borrowed */
    INSTANCE_DEPTH = 4, /* of held code that may tell an instance */
};

/* The first pointers of a closure or a frame. */
typedef struct Fields {
    uint64_t items[MAX_FIELDS];
    size_t count;
} Fields;

Fields fieldsOf(Heap *heap, const Closure *closure);
/* As valueAt, but also past the selections that a collection would make. */
bool selectedAt(Heap *heap, uint64_t pointer, Closure *value);

static inline bool isCode(const Info *info)
{
    return info->traits & (IS_FUNCTION | IS_THUNK) || info->type == CT_PAP;
}

/* Distinct info tables, the likeliest first. Zeroed, it is empty. */
typedef struct Codes {
    const Info *items[MAX_CANDIDATES];
    size_t count;
} Codes;

bool hasCode(const Codes *codes, const Info *info);
void addCode(Codes *codes, const Info *info);
/* The functions and thunks that a closure holds, those that these hold, and so on to a depth. */
void addHeldCode(Codes *codes, Heap *heap, const Closure *holder, unsigned depth);

/* An operator or a class's method serves many callers, so the fault is seldom its own. */
bool isCombinator(Place place);
/* Code that follows an inlined field selector often gets the line of the record's declaration. */
bool isInDeclaration(Place place);

/* Of two places that tell as much, the later offer wins. True if this one does. */
bool preferPlace(Place *best, Place place);
/* The same, with the place of some code. */
void offerPlace(Place *best, const Heap *heap, Strings *strings, Addr code);

/* The first of those that tell the most: a line of the program's own, any line, or a name. */
Place bestPlace(const Codes *codes, Heap *heap, Strings *strings);
/* The instance of Applicative whose default (*>) a unit is left from. No name if there is none. */
Place defaultingInstance(const Codes *own, const Codes *held, Heap *heap, Strings *strings);
/* Where the function that one of them is in calls itself; see placeOfRecursion. */
Place recursiveCall(const Codes *codes, Heap *heap, Strings *strings, bool mayInfer);
/* A second line of the program's own: another loop, or else the first. */
Place otherLine(const Codes *codes, Heap *heap, Strings *strings, Place known);
