/* From a History to the findings and holdings of a report. */
#pragma once

#include "diag/leaks/History.h"

/* Sets the report's findings, holdings and `growthJudged`, in `pool`. `others` are findings that no
 * table shows, to be ranked with the rest. Returns a note on growth that is no finding, or NULL. */
const char *drawFindings(const History *history, const Finding *others, size_t otherCount,
                         Pool *pool, Report *report);
