#pragma once

#include "diag/leaks/Leak.h"

/* Sets `writtenAt` and `trimmedAt` from the sites that were seen writing to the leak's rows. */
void findWriters(const Leaks *leaks, const Leak *leak, Pool *pool, Finding *finding);
