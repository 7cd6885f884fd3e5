/* Most containers and desktops refuse the breakpoint that would show who adds to a structure. So
 * the source is searched for the one statement that fits what the heap says of it. */
#pragma once

#include "diag/leaks/History.h"

/* Sets `likelyWriter` in the rows of a new table that have grown since the history's last. */
void inferWriters(const History *history, SampleTable *table, const Heap *heap);
