/* The steps of heapFromInventory, and what they share. */
#pragma once

#include "heap/Inventory.h"

typedef struct Survey {
    Heap *heap;
    const Inventory *inventory;
    bool misfit; /* something did not add up */
    Error firstMisfit;
} Survey;

void surveyMisfit(Survey *survey, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fills heap->groups. A group that no list holds is left OWNER_LOST. */
bool surveyBlocks(Survey *survey, Error *error);
/* Fills heap->roots and heap->runningStacks. Needs the index. False only if memory ran out. */
bool surveyRoots(Survey *survey);
