#pragma once

#include "Fuzz.h"
#include "diag/Study.h"
#include "report/json/Document.h"

/* Runs every renderer, and checks what each promises for any document. */
void renderEverything(json_t *document);

/* Runs every analysis, checks that the totals add up, and renders the report. `choices` is a byte
 * of the input, which picks among the options. */
void studyAndRender(Heap *heap, uint8_t choices);
