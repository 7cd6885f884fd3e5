/* Ways into a structure, found by a bounded number of reads. They serve only to describe it. */
#pragma once

#include "diag/graph/Graph.h"

enum { MAX_SPINE = 160, MAX_WAY = 12, TYPE_BITS = 512 };

/* The info tables of a structure, each as a bit that a hash chooses. */
typedef struct TypeSet {
    uint64_t bits[TYPE_BITS / 64];
} TypeSet;

/* True if it was not there. */
bool typeSetAdd(TypeSet *set, const Info *info);

/* Nodes of which each leads to the next. */
typedef struct Spine {
    Cell cells[MAX_SPINE];
    size_t count;
    size_t cutAt; /* the node at which it left a repetition that goes on; or 0 */
} Spine;

/* Adds a node, and goes on from there: along what repeats, and else to the child that seems to have
 * the most below it. It keeps to the given types. */
void spineFollow(Spine *spine, const Graph *graph, const TypeSet *types, Cell cell);

/* Adds the nodes from `head` to one like `holder`, and that node's child which is like `child`. If
 * there is none near the head, it jumps to `holder` and `child` themselves. At most MAX_WAY nodes.
 */
void spineAddWay(Spine *spine, const Graph *graph, Cell head, Cell holder, Cell child);
