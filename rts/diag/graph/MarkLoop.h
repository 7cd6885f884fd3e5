/* Marking's inner loop, for plain closures in ordinary blocks; Mark.c does all else. The loop keeps
 * one stretch in registers, and changes it when a pointer leads into another. */
#pragma once

#include "diag/graph/Graph.h"

enum { RECENT_STATICS = 256, BLOCK_WORDS = BLOCK_BYTES / WORD_BYTES };

/* A plain info table, and the closures counted for it. */
typedef struct PlainCount {
    Addr address;
    uint64_t count;
    const Info *info;
    uint32_t words;
    uint16_t first, end; /* of its pointers; `end` is 0 if it has none */
} PlainCount;

/* A megablock's stretch, with arrays that begin where the stretch does. */
typedef struct StretchView {
    Stretch stretch;
    uint64_t *marks;
    uint32_t *blocks;
    bool admitted;
} StretchView;

/* What the loop leaves to its caller: a pointer that it cannot judge, a node that it cannot read.
 */
typedef struct SlowPath {
    void (*markPointer)(void *context, uint64_t pointer);
    void (*visitNode)(void *context, Cell cell);
    void (*meetNode)(void *context, Cell cell); /* only offers its info table to markLoopLearn */
    void *context;
} SlowPath;

typedef struct MarkLoop {
    Graph *graph;
    SlowPath slow;
    StretchView *views; /* by megablock number; the last is empty */
    const StretchView *current;
    uint32_t *blocks;   /* the weight counted in each, plus one; 0 if it needs the slow path */
    PlainCount *kinds;  /* by plainSlot */
    uint64_t postponed; /* nodes that were put off because their slot was empty */
    Addr recentStatics[RECENT_STATICS]; /* handed to markPointer already */
} MarkLoop;

/* After a failure too, the MarkLoop must be closed. */
bool markLoopOpen(MarkLoop *loop, Graph *graph, SlowPath slow);
/* Adds what the loop has counted to the graph's `byInfo` and `blockWords`. */
void markLoopClose(MarkLoop *loop);

/* For an info table that has a row in `byInfo`, and has been offered to graphLearn. */
void markLoopLearn(MarkLoop *loop, const Info *info);

/* Marks from some fields. Work may be left on the work stack. */
void markLoopFields(MarkLoop *loop, const uint64_t *fields, uint64_t count);
/* Visits the nodes on the work stack, until it is empty. */
void markLoopDrain(MarkLoop *loop);
