/* Claims nodes for a Forest, breadth first. Forest.c chooses where each search starts. */
#pragma once

#include "diag/graph/Forest.h"

typedef struct BreadthFirst {
    Forest *forest;
    uint64_t *unclaimed;
    uint64_t *threads, *nearThreads; /* by cell, and by block: that one stays in the cache */
    uint32_t expanded;               /* the nodes before this one have claimed their children */
    bool failed;
} BreadthFirst;

/* The only place in a Forest's `common` where an info table can be. */
static inline uint8_t kindFor(const Info *info)
{
    return info->id % FOREST_KINDS;
}

/* The Forest's arrays must be there. After a failure too, the BreadthFirst must be closed. */
bool breadthFirstOpen(BreadthFirst *search, Forest *forest);
void breadthFirstClose(BreadthFirst *search);

/* Keeps an unfinished thread from being claimed, and has each pointer to it noted. It must come
 * before any claim. False if that has been done already. */
bool breadthFirstSetThreadApart(BreadthFirst *search, Cell thread);

/* Adds a node to the Forest whose children the caller claims. Its bit must have been taken. */
uint32_t breadthFirstAddAlone(BreadthFirst *search, Cell cell, uint32_t parent);

/* Claims a cell that is unclaimed, and all that it leads to. Returns their weight. */
uint64_t breadthFirstFrom(BreadthFirst *search, Cell cell, uint32_t parent);

/* Claims all that the fields of a node of the Forest lead to. */
void breadthFirstBelow(BreadthFirst *search, uint32_t node);
