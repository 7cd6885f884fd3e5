/* The extra samples of --fragmentation. */
#pragma once

#include <stdbool.h>

void startFragmentationWatch(void);
/* With the world stopped. */
void fragmentationAfterGC(bool major);
