/* -Da: one line for each call of an unknown function. */
#pragma once

#include "Storage.h"
#include "Trace.h"

/* For a running capability. Other threads may be entering or updating the closure meanwhile.
 * `site` may be NULL. */
void traceApply(const Capability *cap, const StgClosure *function, uint32_t arguments,
                const SourcePos *site) __attribute__((cold));

/* Between runs: writes the last lines, and drops what is known about the address space. */
void endApplyTrace(void);
