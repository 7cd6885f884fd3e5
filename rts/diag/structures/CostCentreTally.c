#include "diag/structures/CostCentreTally.h"

#include "heap/CostCentres.h"

#include <stdlib.h>

/* The frame that leads to an older chunk is a chunk's last two words. */
static bool noteChunks(CostCentreTally *tally, Heap *heap, uint32_t root)
{
    Closure tso, chunk;
    bool isThread =
        closureAt(heap, heap->roots.items[root].closure, &tso) && tso.info->type == CT_TSO;
    Addr at = isThread ? tso.words[TSO_STACK_WORD] : 0;
    while (!tableFind(&tally->threadOfChunks, at) && closureAt(heap, at, &chunk) &&
           chunk.info->type == CT_STACK) {
        if (!tablePut(&tally->threadOfChunks, at, root))
            return false;
        const Info *last = heapInfoAt(heap, chunk.words[chunk.size - 2]);
        if (last && last->type == CT_UNDERFLOW_FRAME)
            at = chunk.words[chunk.size - 1];
    }
    return true;
}

bool costCentreTallyOpen(CostCentreTally *tally, Heap *heap)
{
    for (uint32_t i = 0; i < heap->roots.count; i++)
        if (heap->roots.items[i].kind == ROOT_THREAD && !noteChunks(tally, heap, i))
            return false;
    return true;
}

bool costCentreTallyAddShare(CostCentreTally *tally, CostShare share)
{
    uint64_t key = hashMix(share.owner, share.stack);
    if (tally->shares.count == 0 || key != tally->lastKey) {
        const uint32_t *known = tableFind(&tally->indices, key);
        tally->last = known ? *known : tally->shares.count;
        tally->lastKey = key;
    }
    if (tally->last >= tally->shares.count)
        return VECTOR_PUSH(tally->shares, share) && tablePut(&tally->indices, key, tally->last);
    tally->shares.items[tally->last].words += share.words;
    return true;
}

bool costCentreTallyAdd(CostCentreTally *tally, Heap *heap, uint32_t owner, Closure node,
                        uint64_t words)
{
    const uint32_t *root =
        node.info->type == CT_STACK ? tableFind(&tally->threadOfChunks, node.address) : NULL;
    Closure tso;
    if (root && closureAt(heap, heap->roots.items[*root].closure, &tso))
        node = tso;
    Addr stack =
        node.info->type == CT_TSO ? threadsCostCentreStack(&node) : costCentreStackOf(&node);
    return costCentreTallyAddShare(tally, (CostShare){stack, owner, words});
}

void costCentreTallyFree(CostCentreTally *tally)
{
    free(tally->shares.items);
    tableFree(&tally->indices);
    tableFree(&tally->threadOfChunks);
    *tally = (CostCentreTally){0};
}
