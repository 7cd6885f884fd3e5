#include "diag/structures/CostCentreTally.h"

#include "heap/CostCentres.h"

/* What one cost-centre stack allocated of one structure. */
typedef struct Share {
    Addr stack;
    uint32_t owner;
    uint64_t words;
} Share;

typedef struct Tallier {
    const Graph *graph;
    VECTOR(Share) shares;
    Table indices;        /* into `shares`, by a hash of owner and stack */
    Table threadOfChunks; /* the index of a STACK's thread among the graph's roots */
} Tallier;

/* The frame that leads to an older chunk is a chunk's last two words. */
static bool noteChunks(Tallier *tallier, uint32_t root)
{
    Heap *heap = tallier->graph->heap;
    Closure tso = graphNode(tallier->graph, tallier->graph->roots.items[root].cell), chunk;
    Addr at = tso.info->type == CT_TSO ? tso.words[TSO_STACK_WORD] : 0;
    while (!tableFind(&tallier->threadOfChunks, at) && closureAt(heap, at, &chunk) &&
           chunk.info->type == CT_STACK) {
        if (!tablePut(&tallier->threadOfChunks, at, root))
            return false;
        const Info *last = heapInfoAt(heap, chunk.words[chunk.size - 2]);
        if (last && last->type == CT_UNDERFLOW_FRAME)
            at = chunk.words[chunk.size - 1];
    }
    return true;
}

static Addr chargedStack(const Tallier *tallier, Closure node)
{
    const Graph *graph = tallier->graph;
    const uint32_t *root =
        node.info->type == CT_STACK ? tableFind(&tallier->threadOfChunks, node.address) : NULL;
    if (root)
        node = graphNode(graph, graph->roots.items[*root].cell);
    return node.info->type == CT_TSO ? threadsCostCentreStack(&node) : costCentreStackOf(&node);
}

static Share *shareOf(Tallier *tallier, uint32_t owner, Addr stack)
{
    uint64_t key = hashMix(owner, stack);
    const uint32_t *known = tableFind(&tallier->indices, key);
    if (known)
        return &tallier->shares.items[*known];
    bool added = VECTOR_PUSH(tallier->shares, (Share){stack, owner, 0}) &&
                 tablePut(&tallier->indices, key, tallier->shares.count - 1);
    return added ? &tallier->shares.items[tallier->shares.count - 1] : NULL;
}

static bool tallyNodes(Tallier *tallier, const Structures *structures)
{
    const Graph *graph = tallier->graph;
    for (uint32_t i = 0; i < graph->roots.count; i++)
        if (graph->roots.items[i].kind == ROOT_THREAD && !noteChunks(tallier, i))
            return false;
    Share *share = NULL;
    for (uint32_t at = 0; at < structures->nodeCount; at++) {
        Closure node = graphNode(graph, structures->cells[at]);
        uint32_t owner = structures->owners[at] & ~LAZY;
        Addr stack = chargedStack(tallier, node);
        if (!share || share->owner != owner || share->stack != stack)
            share = shareOf(tallier, owner, stack);
        if (!share)
            return false;
        share->words += graphWeight(graph, &node);
    }
    return true;
}

/* Every stack ends in MAIN, which is left out unless it is all there is. */
static void describeStack(const Heap *heap, Addr stack, Strings *strings, Description *description)
{
    CostCentre centre;
    size_t *count = &description->costCentreCount;
    for (; *count < MAX_COST_CENTRES && costCentreOf(heap->memory, stack, &centre) &&
           (centre.stack.parent || *count == 0);
         stack = centre.stack.parent)
        description->costCentres[(*count)++] = stringsCostCentre(strings, heap, &centre);
}

static int byOwnerThenWords(const void *left, const void *right)
{
    const Share *a = left, *b = right;
    if (a->owner != b->owner)
        return COMPARE(a->owner, b->owner);
    return a->words != b->words ? COMPARE(b->words, a->words) : COMPARE(a->stack, b->stack);
}

bool tallyCostCentres(const Structures *structures, const Graph *graph, Strings *strings,
                      Description *descriptions)
{
    if (!graph->heap->target->layout->profileWords)
        return true;
    Tallier tallier = {.graph = graph};
    bool done = tallyNodes(&tallier, structures);
    const Share *shares = tallier.shares.items;
    sortArray(tallier.shares.items, tallier.shares.count, sizeof(Share), byOwnerThenWords);
    for (size_t i = 0; done && i < tallier.shares.count; i++) {
        uint32_t owner = shares[i].owner;
        if ((i > 0 && shares[i - 1].owner == owner) || shares[i].words == 0)
            continue;
        describeStack(graph->heap, shares[i].stack, strings, &descriptions[owner]);
        descriptions[owner].costCentreShare =
            (double)shares[i].words * WORD_BYTES /
            (double)structures->all.items[owner].measures.of[MEASURE_BYTES];
    }
    free(tallier.shares.items);
    tableFree(&tallier.indices);
    tableFree(&tallier.threadOfChunks);
    return done;
}
