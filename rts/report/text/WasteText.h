/* Waste in words. They hold none of the program's data. */
#pragma once

#include "report/text/Screen.h"

/* "80,000 buffers that only slices keep, which use 625 KiB" */
void proseWaste(Text *out, const json_t *row);
/* Says nothing if the document has no waste. */
void showWaste(const Screen *screen);
