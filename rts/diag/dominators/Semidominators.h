/* The middle step of Dominators.c: from a depth-first tree to each node's semidominator. */
#pragma once

#include "diag/dominators/DepthFirst.h"

/* `semis` and `scratch` have an entry for each node. Uses up the sharers, and leaves the parents as
 * they were. False if memory ran out. */
bool findSemidominators(const DepthFirst *search, uint32_t *semis, uint32_t *scratch);
