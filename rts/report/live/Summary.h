/* The few lines that `rtscope attach` keeps up to date at the foot of a terminal. */
#pragma once

#include "report/json/Document.h"

/* Zeroed, it is not on the screen. */
typedef struct Summary {
    size_t lines;
} Summary;

/* Both write to stderr, which must be a terminal, and do nothing while we are in the background. */
void summaryDraw(Summary *summary, const json_t *document, const Options *options);
void summaryErase(Summary *summary);
