/* Recognises a buffer that doubles each time it is full. How full it is cannot be seen, so between
 * two steps its size says nothing. But the steps come ever further apart, by a rule, and its bytes
 * keep changing. */
#pragma once

#include "diag/Forest.h"
#include "diag/Trend.h"

enum { BUFFER_OBJECTS = 16, MIN_BUFFER_BYTES = 2 << 20 };

/* A hash of some words from all over the large byte array that a node leads to; 0 if it has none.
 */
uint64_t probeBuffer(const Forest *forest, uint32_t node);

/* TREND_GROWING if the last three steps show one pace of filling, and the next is not overdue at
 * `end`; otherwise TREND_UNKNOWN. */
Verdict judgeDoubling(const double *seconds, const uint64_t *values, size_t count, double end);
