/* The lines of a stack's frames, for what has no line of its own. See Note [Borrowed lines]. */
#pragma once

#include "diag/structures/Codes.h"

/* From the frames nearest to one of a stack, its caller first. Those at the top of the stack would
 * only say what the thread happens to be doing. */
void borrowLineNear(Place *place, Heap *heap, Strings *strings, const Closure *stack,
                    const Closure *frame);

/* The youngest frame of the program's own code says where a thread is. */
Place placeOfThread(Heap *heap, Strings *strings, const Closure *stack);
