/* The report of one heap at one moment, for those who have the heap at hand. */
#pragma once

#include "diag/Study.h"
#include "report/json/Document.h"

/* A new reference, or NULL. Each finding has the "address" of its structure, or null. */
json_t *documentOfHeap(Heap *heap, const SampleFacts *facts, const char *program,
                       const StudyOptions *wanted, Error *error);
