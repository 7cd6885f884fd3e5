/* Huge pages that one sample has done with, kept for the next.
 *
 * A fresh page must be cleared, and in a virtual machine often be had from the host too. That costs
 * more than to fill it with a copy of the heap. So pages are moved, with mremap, out of memory that
 * is about to be freed and into memory that is about to be filled. There is one store for the whole
 * process, and any thread may use it. Only the whole, aligned huge pages of a range count. */
#pragma once

#include <stddef.h>

enum { HUGE_PAGE_BYTES = 2 << 20, MAX_SPARE_BYTES = 512 << 20 };

/* Frees what is over the new limit, which at first is 0. */
void sparePagesLimit(size_t bytes);
/* Takes pages from private, anonymous memory, which stays mapped and may read as zeros after. */
void sparePagesKeep(void *memory, size_t bytes);
/* Puts pages into such memory, with whatever they held. Returns how far from `memory` they end, or
 * 0 if there were none. */
size_t sparePagesFill(void *memory, size_t bytes);
