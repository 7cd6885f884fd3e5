/* A long range of addresses that can all be read, of which only a few pieces are in memory at once.
 * See Note [Paging by signal] in Pager.c. A thread may have one open, and no other may read it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PIECE_BYTES = 64 << 10 };

/* Gives the piece at `offset` its contents. It is called from the handler of a signal that a read
 * of the range has raised, so it must not allocate, lock, or read the range. */
typedef void FillPiece(void *context, size_t offset, uint8_t *piece);

typedef struct Pager Pager;

/* The cache begins small. It grows, up to `mostCacheBytes`, while pieces are read again and again.
 * NULL if memory ran out. */
Pager *pagerOpen(size_t bytes, size_t mostCacheBytes, FillPiece *fill, void *context);
void pagerClose(Pager *pager);

/* Valid until pagerClose. A system call cannot read these bytes: it fails with EFAULT. */
const uint8_t *pagerBytes(const Pager *pager);
