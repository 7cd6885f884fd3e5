/* Reasons why a series that rose is no leak after all. `bytes` has a value for each point. */
#pragma once

#include "diag/Court.h"

/* Stacks hold the work in hand as many structures that come and go, and one of those will rise by
 * chance. So there a rise that is late or ragged must show in the whole heap too. */
bool isWorkInHand(const Tracker *tracker, const Series *series, const uint64_t *bytes,
                  uint64_t gain);

/* A leak that vanishes near the end was only dropped. One that its own holder is seen to give up
 * is a batch of work, however much of the run went into building it. */
bool wasDrained(const Tracker *tracker, const Series *series);

/* False if the bytes do not grow, are work in hand, or were seen to stop. */
bool stillGrows(const Court *court, const Series *series, const uint64_t *bytes);
