/* Puts every query to a heap, for the tests that damage one. */
#pragma once

#include "Synth.h"

/* Adds closures of the constructors that the queries know, with roots. They point at each other at
 * random and have random numbers, so they are at once familiar and wrong. */
void addLibraryValues(Synth *synth, uint64_t seed);

/* Asks about the heap as a whole, and about some objects from a seeded choice. Gives the bytes of
 * text in the tables, or 0 if an answer failed or had a control character. */
size_t askEverything(Heap *heap, uint64_t seed);
