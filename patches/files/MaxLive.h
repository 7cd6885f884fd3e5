/* The extra samples that --max-live needs. */
#pragma once

#include <stdbool.h>

void startMaxLiveWatch(void);
/* Needs the world stopped. */
void maxLiveAfterGC(bool major);
