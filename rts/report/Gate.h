/* What a run's exit status depends on, and that status. */
#pragma once

#include "report/Options.h"

/* The exit status for a failure of our own, and for a pass that has no evidence. */
enum { EXIT_NO_VERDICT = 125 };

/* Over every process of a document, which may be NULL. */
struct json_t;
RunTotals runTotalsOf(const struct json_t *document);

/* The status to exit with, for a run that would otherwise end with `status`. If --leak-exitcode
 * cannot let it pass for want of evidence, this says why on stderr. */
int gateExitStatus(const Options *options, const RunTotals *totals, int status);
