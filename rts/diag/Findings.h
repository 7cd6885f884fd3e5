/* From the series of a run to findings: one for each cause, under its most specific kind. */
#pragma once

#include "diag/Tracker.h"

/* Fills in the report's findings, holdings and growthJudged, in `pool`. The report's blocks must
 * be there already. `others` are findings made elsewhere, to be ranked with the rest.
 * `deliberate`: the user chose each sample, so that as few as three are judged, with a doubt. */
void drawFindings(const Tracker *tracker, bool deliberate, const Finding *others, size_t otherCount,
                  Pool *pool, Report *report);
