/* One heap with all that it is read through: a core's, or a snapshot that outlasts its session. */
#pragma once

#include "attach/process/Proc.h"
#include "diag/Results.h"

/* Zeroed, it is empty. */
typedef struct WholeHeap {
    Heap *heap;
    SampleFacts facts;
    Memory *memory;
    Target *target;
    CodeFiles files; /* of a process */
} WholeHeap;

/* `exe` may be NULL. After a failure too, the WholeHeap must be closed. */
bool wholeHeapOfCore(WholeHeap *whole, const char *path, const char *exe, Error *error);
void wholeHeapClose(WholeHeap *whole);
