/* Data that moves between like structures: one of them then gains what another loses, and neither
 * has grown or been freed.
 *
 * Note [Pieces]
 * A thread that is deep inside a tree holds a subtree in each frame. Structures.c joins them: the
 * subtree of the oldest frame whose return address has been seen twice in one stack, and all of its
 * family in younger frames.
 *
 * At the tree's root, or where thunks hold the pieces, a sample still sees each as a structure.
 * When the thread is done, they vanish and one like structure has their bytes. A piece that rose
 * until then is no leak that was dropped, and the step in its heir is no growth. Only their sum
 * tells.
 */
#pragma once

#include "diag/Tracker.h"

/* Made of the same, and held in the same way now or before. */
bool areSiblings(const Series *one, const Series *other);
/* True if, over the later half of its rise, one like structure, or all of them together, lost about
 * what it gained. */
bool wasMoved(const Tracker *tracker, const Series *series);
/* True if a thread carried it off and consumed it while its variable was refilled; or if it is that
 * refill, and at most twice as large and as old. */
bool isBatch(const Tracker *tracker, const Series *series);
/* Whether it goes on changing late in the run, so that it may be trading data with its siblings. */
bool keepsChanging(const Tracker *tracker, const Series *series);
/* The greatest fall in a measure that no like structure took up, and after which it rose again.
 * `points` are the first `count` of the series, or of a sum that it is part of. */
uint64_t mostGivenBack(const Tracker *tracker, const Series *series, const Measures *points,
                       size_t count, Measure measure);

/* The gatherings of threads as one series, described as the largest is; see Note [Pools of
 * workers]. NULL if there are not two, or the pool has failed. */
const Series *sumOfThreads(const Tracker *tracker, Pool *pool);

/* See Note [Pieces]. */
bool wasPiece(const Tracker *tracker, const Series *series);
/* Its bytes at each point, less what it has inherited from pieces by then. */
void ownBytes(const Tracker *tracker, const Series *series, uint64_t bytes[MAX_POINTS]);
