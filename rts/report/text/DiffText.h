/* A diff from diffOf, in words. */
#pragma once

#include "report/text/Screen.h"

/* "live data grew by 8.0 MiB (80%), from 10.0 MiB to 18.0 MiB" */
void proseGrowth(Text *out, const json_t *diff);
/* The largest changes by holder and by type, at most `rows` of each. */
void showChanges(const Screen *screen, const json_t *diff, size_t rows);
