/* Chooses the place in the source that a structure is blamed on.
 *
 * Note [Borrowed lines]
 * Much that leaks is made by code with no line: a library's thunk, the runtime's CATCH_FRAME. But
 * such a closure as a rule holds a function of the program's own: the one that it will apply, or
 * the handler. That function's line is borrowed. It replaces no line that is known, but for that of
 * a combinator, which in turn holds the functions that it combines.
 */
#pragma once

#include "diag/Strings.h"
#include "heap/Closure.h"

/* Of two places that tell as much, the later offer wins. True if this one does. */
bool preferPlace(Place *best, Place place);
/* The same, with the place of some code. */
void offerPlace(Place *best, const Heap *heap, Strings *strings, Addr code);

/* From a function that a frame or a thunk holds. */
void borrowLine(Place *place, Heap *heap, Strings *strings, const Closure *holder);

/* From the frames nearest to one of a stack, its caller first. Those at the top of the stack would
 * only say what the thread happens to be doing. */
void borrowLineNear(Place *place, Heap *heap, Strings *strings, const Closure *stack,
                    const Closure *frame);

/* From one turn of a deep stack's recursion, between two frames of the kind that repeats. If that
 * is all library code, from the turn in hand. */
void borrowLineOfRecursion(Place *place, Heap *heap, Strings *strings, const Closure *stack,
                           const Info *repeated);

/* The youngest frame of the program's own code says where a thread is. */
Place placeOfThread(Heap *heap, Strings *strings, const Closure *stack);

/* An operator or a class's method serves many callers, so the fault is seldom its own. */
bool isCombinator(Place place);
/* Code that follows an inlined field selector often gets the line of the record's declaration. */
bool isInDeclaration(Place place);
