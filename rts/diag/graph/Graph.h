/* The live objects of a heap, as a graph that every analysis shares.
 *
 * Nodes are the reachable closures in the megablocks, named by their Cell; a compact region is one
 * node. Edges are not stored: they are decoded again from the heap when needed. Static closures are
 * not nodes. Marking goes through them and through SRTs, and each CAF that it reaches is a root.
 *
 * Note [Samples between major collections]
 * A major GC drops the indirections that finished thunks leave, and evaluates selector thunks whose
 * selectee is a value. A sample taken at another time does the same on paper: both weigh
 * nothing, and such a selector points at its field alone. Samples of both kinds can then be
 * compared, and a tuple that only a selector keeps is not mistaken for a leak. A major GC of the
 * nonmoving collector may have only begun when it returns, so every sample of that is of this kind.
 *
 * Note [Plain closures]
 * Nearly every node is plain: its info table alone gives its weight and one run of pointers. Each
 * analysis spends most of its time reading those, so graphRead and graphEdge do that in a few
 * instructions, from a small cache of plain info tables, and leave all else to the decoder.
 *
 * Note [Stretches]
 * Adjacent megablocks have adjacent cells, and lie side by side in our own memory too. So within
 * such a stretch one subtraction takes a pointer to its cell and its words, where the index needs
 * two tables, one after the other. On a list or a chain, that wait is most of the time.
 */
#pragma once

#include "diag/graph/Bits.h"
#include "diag/graph/WorkStack.h"
#include "heap/Closure.h"

typedef struct GraphRoot {
    Cell cell; /* NO_CELL for a stable pointer to a static closure */
    RootKind kind;
    uint32_t index;
    Addr caf;    /* ROOT_CAF: the static closure */
    bool doomed; /* ROOT_THREAD: nothing can wake it, so the next major GC throws it an exception */
} GraphRoot;

#define NO_CELL UINT64_MAX

typedef struct Tally {
    uint64_t objects, words;
    uint64_t plain; /* those of the objects that marking counted the quick way */
} Tally;

enum { PLAIN_SLOTS = 2048, PREFETCH_WORDS = 512 };

/* See Note [Stretches]. */
typedef struct Stretch {
    uint64_t firstWord, wordCount; /* in the target's address space */
    Cell firstCell;
    const uint64_t *words; /* only the megablocks that hold a node are sure to be there */
} Stretch;

/* The number of the megablock after the stretch that begins with this one. */
size_t stretchEnd(Heap *heap, size_t first);

typedef struct Graph {
    Heap *heap;
    HeapIndex index; /* a copy of the heap's, one load nearer */
    uint64_t *marks;
    uint64_t nodes;
    uint64_t objects; /* the nodes that weigh something */
    uint64_t invalidClosures;
    uint64_t deadWeaks;   /* weak pointers whose keys have died, which no GC has noticed yet */
    uint32_t *blockWords; /* for each block, the weight of the nodes that start in it */
    VECTOR(Tally) byInfo; /* by Info.id; may be shorter than the table of infos */
    /* CAFs come first. Those of kind ROOT_WEAK are last: the WEAKs, values and finalizers. */
    VECTOR(GraphRoot) roots;
    WorkStack work;  /* empty between traversals */
    uint32_t *ranks; /* see graphNumber */
    /* For the pointers of a node that has several runs of them. */
    uint64_t *gathered, gatheredCapacity;
    const Info **plain; /* by plainSlot; see Note [Plain closures] */
    Stretch stretch;    /* the fullest; empty until marking is done */
    bool afterMajorGc;  /* and it was a copying one; see Note [Samples between major collections] */
    bool pointsStraight; /* every field that points into the heap points at a node's own cell */
    uint32_t *spares[4]; /* arrays by node that an analysis has left for the next */
    unsigned spareCount;
} Graph;

/* Marks. After a failure too, the Graph must be closed. */
bool graphOpen(Graph *graph, Heap *heap, bool afterMajorGc, size_t workStack, Error *error);
void graphClose(Graph *graph);

/* Analyses with arrays over the nodes keep cells and node numbers in 32 bits. */
#define MAX_NUMBERED_CELLS ((uint64_t)UINT32_MAX - CELLS_PER_MEGABLOCK)

/* Numbers the nodes from 0 in address order, for graphRank. */
bool graphNumber(Graph *graph, Error *error);

static inline uint32_t graphRank(const Graph *graph, Cell cell)
{
    uint64_t below = graph->marks[cell / 64] & (((uint64_t)1 << cell % 64) - 1);
    return graph->ranks[cell / 64] + __builtin_popcountll(below);
}

typedef enum Pointee { POINTS_INTO_HEAP, POINTS_OUTSIDE, POINTS_AT_NOTHING } Pointee;

/* Where a pointer leads, through forwarding pointers and up to a compact region's own closure. */
Pointee graphResolve(const Graph *graph, uint64_t pointer, Cell *cell);
/* The node that a pointer leads to, or NO_CELL. */
Cell graphTarget(const Graph *graph, uint64_t pointer);

/* The cell that a pointer names, which may be no node. False if it points outside the heap. */
static inline bool graphCell(const Graph *graph, uint64_t pointer, Cell *cell)
{
    uint64_t at = pointer / WORD_BYTES - graph->stretch.firstWord;
    if (__builtin_expect(at >= graph->stretch.wordCount, 0))
        return indexCellOf(&graph->index, pointer, cell);
    *cell = graph->stretch.firstCell + at;
    return true;
}

/* From that cell to the node that the pointer leads to, if any. */
static inline bool graphSettle(const Graph *graph, Cell *cell)
{
    if (__builtin_expect(bitIsSet(graph->marks, *cell), 1))
        return true;
    *cell = graphTarget(graph, heapAddressOf(graph->heap, *cell));
    return *cell != NO_CELL;
}

/* True if a pointer field is an edge. */
static inline bool graphEdge(const Graph *graph, uint64_t pointer, Cell *cell)
{
    return graphCell(graph, pointer, cell) && graphSettle(graph, cell);
}

/* A bitmap with a bit set for each node, for graphClaim; or NULL. The caller frees it. */
uint64_t *graphUnclaimed(const Graph *graph);

typedef enum Claim { CLAIM_NO_EDGE, CLAIM_NEW, CLAIM_TAKEN } Claim;

/* graphSettle and then bitTake, as a rule in one look-up. */
static inline Claim graphClaimCell(const Graph *graph, uint64_t *unclaimed, Cell *cell)
{
    if (bitTake(unclaimed, *cell))
        return CLAIM_NEW;
    if (__builtin_expect(graph->pointsStraight, 1))
        return CLAIM_TAKEN;
    if (!graphSettle(graph, cell))
        return CLAIM_NO_EDGE;
    return bitTake(unclaimed, *cell) ? CLAIM_NEW : CLAIM_TAKEN;
}

/* The same, from a pointer field. */
static inline Claim graphClaim(const Graph *graph, uint64_t *unclaimed, uint64_t pointer,
                               Cell *cell)
{
    return graphCell(graph, pointer, cell) ? graphClaimCell(graph, unclaimed, cell) : CLAIM_NO_EDGE;
}

/* Stands in for a node that no longer decodes, which needs a source that changes under us. */
extern const Info vanishedInfo;

Closure graphNode(const Graph *graph, Cell cell);

/* The value that an indirection leads to, or 0 if the thunk is still being evaluated. */
uint64_t finishedIndirectee(const Graph *graph, const Closure *indirection);

/* The pointer that a finished thunk or a vanishing selector stands for; 0 for any other node. */
uint64_t graphPassesTo(const Graph *graph, const Closure *node);
/* What a pointer leads to past those, marked or not. NO_CELL if that is outside the heap. */
Cell graphValue(const Graph *graph, uint64_t pointer, Closure *value);

/* A selector whose selectee is a value is none, since it has no work left to do. */
bool graphIsThunk(const Graph *graph, const Closure *node);

uint64_t graphWeight(const Graph *graph, const Closure *node);

/* Visits a node's pointer fields. A WEAK's key, value and finalizer are not among them. */
bool graphFields(const Graph *graph, const Closure *node, VisitFields *visit, VisitSrt *visitSrt,
                 void *context);

/* What a traversal needs of a node: its graphWeight and its graphFields. */
typedef struct Node {
    const Info *info;
    const uint64_t *fields; /* if this is Graph.gathered, valid only until the next graphRead */
    uint64_t count, weight;
} Node;

static inline bool isPlain(const Info *info)
{
    return info->words != 0 && !(info->traits & IS_INDIRECTION) && info->type != CT_THUNK_SELECTOR;
}

static inline size_t plainSlot(Addr infoPointer)
{
    return infoPointer / WORD_BYTES % PLAIN_SLOTS;
}

/* A branch, which the processor can guess: a sum would make each link of a chain wait for the info
 * table of the one before. */
static inline const uint64_t *firstField(const uint64_t *words, uint32_t firstPointer)
{
    if (firstPointer == 1)
        return words + 1;
    __asm__ volatile("");
    if (__builtin_expect(firstPointer == 2, 1))
        return words + 2;
    __asm__ volatile("");
    return words + firstPointer;
}

/* The collector lays a structure out in nearly the order in which we walk it, except that a
 * depth-first walk crosses each of its breadth-first levels backwards. */
PREFETCHER graphPrefetchAround(const uint64_t *words)
{
    enum { WORDS_BEHIND = 16 };
    __builtin_prefetch(words + PREFETCH_WORDS);
    __builtin_prefetch(words - WORDS_BEHIND);
}

/* Only the header is checked: marking has checked the rest, for a cell that is a node. */
static inline bool graphPeek(const Graph *graph, Cell cell, Node *node)
{
    uint64_t at = cell - graph->stretch.firstCell;
    const uint64_t *words;
    if (__builtin_expect(at < graph->stretch.wordCount, 1))
        words = graph->stretch.words + at;
    else if ((words = graph->index.words[cell >> CELL_SHIFT]))
        words += cell % CELLS_PER_MEGABLOCK;
    else
        return false;
    const Info *info = graph->plain[plainSlot(words[0])];
    if (__builtin_expect(info->address != words[0], 0))
        return false;
    *node =
        (Node){info, firstField(words, info->wholeFirstPointer), info->pointers, info->wholeWords};
    return true;
}

/* The same, for a walk that does not know its next nodes. */
static inline bool graphReadPlain(const Graph *graph, Cell cell, Node *node)
{
    if (!graphPeek(graph, cell, node))
        return false;
    graphPrefetchAround(node->fields);
    return true;
}

/* Enters an info table in the cache, if it is plain. */
void graphLearn(const Graph *graph, const Info *info);
Node graphReadSlowly(const Graph *graph, Cell cell);

static inline Node graphRead(const Graph *graph, Cell cell)
{
    Node node;
    return graphReadPlain(graph, cell, &node) ? node : graphReadSlowly(graph, cell);
}

/* For a node that has been fetched: where nodes lie at random, fetching around each would be a
 * second miss of the TLB. */
static inline Node graphReadFetched(const Graph *graph, Cell cell)
{
    Node node;
    return graphPeek(graph, cell, &node) ? node : graphReadSlowly(graph, cell);
}

/* A traversal that knows its next nodes has them fetched this many steps early. */
enum { PREFETCH_STEPS = 16 };
_Static_assert(2 * PREFETCH_STEPS < SPARE_NODES,
               "a traversal may look past the end of a nodeArray");

/* Outside the stretch it fetches an address of no use, which does no harm. */
PREFETCHER graphPrefetch(const Graph *graph, Cell cell)
{
    Addr at = (Addr)graph->stretch.words + (cell - graph->stretch.firstCell) * WORD_BYTES;
    __builtin_prefetch((const void *)at);
    __builtin_prefetch((const void *)(at + 4 * (Addr)WORD_BYTES));
}
