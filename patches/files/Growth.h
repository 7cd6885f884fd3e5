/* The samples that are taken when there is no -i. */
#pragma once

#include <stdbool.h>

/* After startInspector. */
void startGrowthSampling(void);
/* With the world stopped, after profilerAfterGC. */
void growthAfterGC(bool major);
