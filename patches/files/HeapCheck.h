/* -DS: the checks of diag/sanity/Sanity.h, on the runtime's own heap. */
#pragma once

#include <stdbool.h>

/* Needs the world stopped. On a fault it prints what it found, and ends the process with
 * EXIT_INTERNAL_ERROR. `when` is "before" or "after". */
void checkHeap(const char *when, bool major);
