/* Puts a structure into words: its path from a root, and its place in the source. */
#pragma once

#include "diag/Structures.h"

/* The longest path from a root to the head of a structure. */
enum { MAX_HEAD_DEPTH = 64 };

/* Sets the path, the anchor and the holder's place. Needs the whole Forest. */
void describePath(const Forest *forest, Strings *strings, Structure *structure);
/* Adds what `types` tells. */
void describeContents(const Heap *heap, Strings *strings, Structure *structure);
/* The name of a root as a step: "thread 1", "CAF Main.table", "stable pointer 7". */
const char *describeRoot(const Graph *graph, Strings *strings, const GraphRoot *root);

/* With repeats written out: "THUNK_1_0 x 800,000". */
Path pathOf(const Description *description, Pool *pool);
