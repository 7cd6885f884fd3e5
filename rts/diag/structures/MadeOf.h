/* What each structure is made of: its largest types, from the tallies by info table. */
#pragma once

#include "diag/structures/Structures.h"

/* Fills in each `madeOf`. A tally's `account` is the index of its structure. It sorts them. */
void findMadeOf(Structures *structures, TypeTally *tallies, size_t count);
