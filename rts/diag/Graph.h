/* The live objects of a heap, as a graph that every analysis shares.
 *
 * Nodes are the reachable closures in the megablocks, named by their Cell; a compact region is one
 * node. Edges are not stored: they are decoded again from the heap when needed. Static closures are
 * not nodes. Marking goes through them and through SRTs, and each CAF that it reaches is a root.
 *
 * Note [Samples between major collections]
 * A major GC drops the indirections that finished thunks leave, and evaluates selector thunks whose
 * selectee is a value. A sample taken at another time does the same on paper: such an indirection
 * weighs nothing, and such a selector points at its field alone. Samples of both kinds can then be
 * compared, and a tuple that only a selector keeps is not mistaken for a leak.
 */
#pragma once

#include "diag/Bits.h"
#include "diag/WorkStack.h"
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
} Tally;

typedef struct Graph {
    Heap *heap;
    bool afterMajorGc;
    uint64_t *marks;
    uint64_t nodes;
    uint64_t objects; /* the nodes that weigh something */
    uint64_t invalidClosures;
    uint32_t *blockWords; /* for each block, the weight of the nodes that start in it */
    VECTOR(Tally) byInfo; /* by Info.id; may be shorter than the table of infos */
    /* CAFs come first. Those of kind ROOT_WEAK are last: the WEAKs, values and finalizers. */
    VECTOR(GraphRoot) roots;
    WorkStack work;  /* empty between traversals */
    uint32_t *ranks; /* see graphNumber */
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

Pointee graphResolveSlowly(const Graph *graph, Addr address, Cell *cell);

/* Where a pointer leads, through forwarding pointers and up to a compact region's own closure. */
static inline Pointee graphResolve(const Graph *graph, uint64_t pointer, Cell *cell)
{
    const Heap *heap = graph->heap;
    if (!heapCellOf(heap, pointer, cell))
        return POINTS_OUTSIDE;
    BlockUse use = heapUseOf(heap, *cell);
    if (__builtin_expect((use == USE_OBJECTS || use == USE_PINNED) && !heap->collecting, 1))
        return POINTS_INTO_HEAP;
    return graphResolveSlowly(graph, untagged(pointer), cell);
}

/* True if a pointer field is an edge. */
static inline bool graphEdge(const Graph *graph, uint64_t pointer, Cell *cell)
{
    return graphResolve(graph, pointer, cell) == POINTS_INTO_HEAP && bitIsSet(graph->marks, *cell);
}

/* Stands in for a node that no longer decodes, which needs a source that changes under us. */
extern const Info vanishedInfo;

static inline Closure graphNode(const Graph *graph, Cell cell)
{
    Closure closure;
    Addr address = heapAddressOf(graph->heap, cell);
    if (__builtin_expect(!closureInCell(graph->heap, address, cell, &closure), 0))
        closure = (Closure){address, &vanishedInfo, &vanishedInfo.address, 1};
    return closure;
}

/* The value that an indirection leads to, or 0 if the thunk is still being evaluated. */
uint64_t finishedIndirectee(const Graph *graph, const Closure *indirection);
/* The field that a selector thunk will select, if that is known already; or NULL. */
const uint64_t *selectedField(const Graph *graph, const Closure *selector);

static inline uint64_t graphWeight(const Graph *graph, const Closure *node)
{
    if (__builtin_expect(node->info->traits & IS_INDIRECTION, 0) && !graph->afterMajorGc &&
        finishedIndirectee(graph, node))
        return 0;
    return node->size;
}

/* Visits a node's pointer fields. A WEAK's key, value and finalizer are not among them. Always
 * inlined, so that `visit` is too. */
static inline __attribute__((always_inline)) bool graphFields(const Graph *graph,
                                                              const Closure *node,
                                                              VisitFields *visit,
                                                              VisitSrt *visitSrt, void *context)
{
    const Info *info = node->info;
    if (__builtin_expect(info->words == 0, 0))
        return closurePointers(graph->heap, node, visit, visitSrt, context);
    const uint64_t *fields = node->words + info->firstPointer;
    if (__builtin_expect(info->type == CT_THUNK_SELECTOR, 0) && !graph->afterMajorGc) {
        const uint64_t *selected = selectedField(graph, node);
        fields = selected ? selected : fields;
    }
    visit(context, fields, info->pointers);
    return true;
}
