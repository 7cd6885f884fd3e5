/* The block inventory: who owns how many blocks, and which groups nobody does. */
#pragma once

#include "diag/Results.h"

BlockBooks balanceBooks(const Heap *heap, Pool *pool);
