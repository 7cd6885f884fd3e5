/* The generational copying collector. It runs on one OS thread, with the world stopped. */
#pragma once

#include "Storage.h"

/* Called with the address of each root. */
typedef void RootVisitor(StgClosure **root);

/* The only way in. It collects the old generation too if told to, or if that has outgrown its
 * limit. Returns false if the live data no longer fits in -M; the heap is sound either way.
 * The caller holds sched_mutex, and no capability is running. */
bool collectGarbage(bool force_major);
