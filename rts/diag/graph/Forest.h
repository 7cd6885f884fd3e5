/* Gives every node one path from a root: a spanning forest of the Graph.
 *
 * Note [Why growth is not measured on the dominator tree]
 * A sample often falls while a thread is working on the very structure that leaks. Its stack then
 * points into the middle of a list, or at a new version of a Map that shares most of the old one,
 * and the dominator tree hands all that to a common ancestor: the structure's retained size jumps
 * about from sample to sample. So here shared data goes to its most lasting holder. Roots claim
 * what they reach in this order: CAFs; stable pointers; threads, oldest first; the runtime; weak
 * pointers. Within a stack, mutable variables claim first, then the other slots from the oldest
 * frame up. Each claim is breadth first, so its paths are the shortest.
 *
 * Nodes are numbered in the order of claiming, so a parent comes before its children.
 */
#pragma once

#include "diag/graph/Frequent.h"
#include "diag/graph/Graph.h"
#include "heap/Thread.h"

#define NO_NODE UINT32_MAX

enum { FOREST_KINDS = 256 };

typedef struct Tree {
    const GraphRoot *root;
    uint32_t top; /* NO_NODE if an earlier root has claimed everything */
    /* Threads only. All later chunks of the stack, and all slots, hang under its first chunk. */
    Thread thread;
    uint32_t stack;
    uint64_t stackWords, frames, updateFrames;
    const Info *commonestFrame;
    uint64_t likeFrames; /* those of its closure type */
} Tree;

/* The frame whose slot claimed a large subtree. */
typedef struct SlotOrigin {
    uint32_t node;
    Closure frame;
} SlotOrigin;

typedef struct Forest {
    Graph *graph;
    uint32_t largeWords; /* a subtree of this weight is worth following by itself */
    uint32_t count;
    uint32_t *cells, *parents;
    uint32_t *words;   /* of each subtree */
    uint32_t *heavy;   /* the child with the heaviest subtree; 0 for a leaf */
    uint64_t *sharers; /* a bit for each node with an edge that is not in the forest */
    VECTOR(Tree) trees;
    VECTOR(SlotOrigin) origins;
    VECTOR(uint32_t) threadHolders; /* a node for each pointer to an unfinished thread */
    /* The commonest info tables of a fixed size, from 1. A byte for each node names its own, or is
     * 0, so that a later pass need not go back to the heap for most of them. */
    const Info *common[FOREST_KINDS];
    uint8_t *kinds;
} Forest;

/* After a failure too, the Forest must be closed. */
bool forestOpen(Forest *forest, Graph *graph, Error *error);
void forestClose(Forest *forest);

/* The frame whose slot claimed a large subtree; NULL for any other node. */
const Closure *forestFrameHolding(const Forest *forest, uint32_t node);

static inline Closure forestNode(const Forest *forest, uint32_t node)
{
    return graphNode(forest->graph, forest->cells[node]);
}

/* A node's info table and weight, but not its fields. For a pass over the nodes in their order. */
static inline Node forestGlance(const Forest *forest, uint32_t node)
{
    if (__builtin_expect(forest->kinds[node + PREFETCH_STEPS] == 0, 0))
        graphPrefetch(forest->graph, forest->cells[node + PREFETCH_STEPS]);
    const Info *info = forest->common[forest->kinds[node]];
    return info ? (Node){info, .weight = info->wholeWords}
                : graphRead(forest->graph, forest->cells[node]);
}

static inline bool forestIsLarge(const Forest *forest, uint32_t node)
{
    return forest->words[node] >= forest->largeWords;
}
