/* `rtscope report`: renders a saved JSON report again. */
#pragma once

#include "report/Options.h"

/* Writes the text to stdout or to leakReportFile, and the other files that the options name. */
bool renderSavedReport(const char *path, const Options *options, RunTotals *totals, Error *error);
