/* What the runtime tells the heap reader about itself. */
#pragma once

#include "heap/Stgrun.h"

extern StgrunDescriptor stgrun_descriptor;

/* Called by hs_init, which also draws the descriptor and its note out of the library. */
void describeHeap(void);
