/* Turns sightings into lines, and sums them in the History. */
#pragma once

#include "diag/Strings.h"
#include "diag/leaks/Suspects.h"

/* `heap` is later than the sightings. */
void logSightings(SuspectLog *log, History *history, Heap *heap, Strings *strings,
                  const Sighting *sightings, size_t count);
