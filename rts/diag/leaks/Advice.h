/* Why a leak leaks, and which line to open first. */
#pragma once

#include "diag/leaks/Leak.h"

/* Sets the finding's cause with its evidence, and its place. Its `writtenAt` must be set already.
 */
void advise(const Leaks *leaks, const Leak *leak, Pool *pool, Finding *finding);
