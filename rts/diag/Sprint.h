/* Marking's inner loop, for plain closures in ordinary blocks; Mark.c does all else. The loop keeps
 * one stretch in registers, and changes it when a pointer leads into another. */
#pragma once

#include "diag/Graph.h"

enum { RECENT_STATICS = 256, BLOCK_WORDS = BLOCK_BYTES / WORD_BYTES };

/* A plain info table, and the closures counted for it. */
typedef struct Kind {
    Addr address;
    uint64_t count;
    const Info *info;
    uint32_t words;
    uint16_t first, end; /* of its pointers; `end` is 0 if it has none */
} Kind;

/* A megablock's stretch, with arrays that begin where the stretch does. */
typedef struct Track {
    Stretch stretch;
    uint64_t *marks;
    uint32_t *blocks;
    bool admitted;
} Track;

/* What the loop leaves to its caller: a pointer that it cannot judge, a node that it cannot read.
 */
typedef struct SprintHelp {
    void (*markPointer)(void *context, uint64_t pointer);
    void (*visitNode)(void *context, Cell cell);
    void (*meetNode)(void *context, Cell cell); /* only offers its info table to sprintLearn */
    void *context;
} SprintHelp;

typedef struct Sprint {
    Graph *graph;
    SprintHelp help;
    Track *tracks; /* by megablock number; the last is empty */
    const Track *current;
    uint32_t *blocks;   /* the weight counted in each, plus one; 0 for a block that needs help */
    Kind *kinds;        /* by plainSlot */
    uint64_t strangers; /* nodes that were put off because their slot was empty */
    bool batching;      /* see Note [Batches] */
    Addr recentStatics[RECENT_STATICS]; /* handed to markPointer already */
} Sprint;

/* After a failure too, the Sprint must be closed. */
bool sprintOpen(Sprint *sprint, Graph *graph, SprintHelp help);
/* Adds what the loop has counted to the graph's `byInfo` and `blockWords`, and sets its `stretch`.
 */
void sprintClose(Sprint *sprint);

/* For an info table that has a row in `byInfo`, and has been offered to graphLearn. */
void sprintLearn(Sprint *sprint, const Info *info);

/* Opens a megablock's ordinary blocks to the loop. Its last block stays shut, so that no closure
 * that the loop reads can run past the megablock's end. */
void sprintAdmit(Sprint *sprint, uint64_t number);

/* Marks from some fields. Work may be left on the work stack. */
void sprintFields(Sprint *sprint, const uint64_t *fields, uint64_t count);
/* Visits the nodes on the work stack, until it is empty. */
void sprintDrain(Sprint *sprint);
