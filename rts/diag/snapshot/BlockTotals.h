/* The block inventory: who owns how many blocks, and which groups nobody does. */
#pragma once

#include "diag/Results.h"

BlockTotals countBlocks(const Heap *heap, Pool *pool);
