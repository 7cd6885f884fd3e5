/* What a GHC program uses outside its Haskell heap: mostly what malloc has handed out. */
#pragma once

#include "heap/Heap.h"

/* 0 if it cannot be known. */
uint64_t foreignBytes(const Heap *heap, uint64_t resident);
