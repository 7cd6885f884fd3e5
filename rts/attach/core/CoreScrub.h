/* Takes the user's text out of the pages that a saved core has only for the runtime's structures.
 */
#pragma once

#include "heap/Heap.h"

/* Blanks it in the heap's Memory, from `start` to `end` of one mapping. */
void coreScrub(Heap *heap, Addr start, Addr end, char *const arguments[]);
