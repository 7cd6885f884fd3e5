/* From an inventory to a Heap: find the blocks and roots, then judge whether to believe them. */
#include "heap/HeapReader.h"
#include "heap/Index.h"
#include "heap/Late.h"

#include <stdio.h>
#include <stdlib.h>

void inventoryAddGeneration(Inventory *inventory, const GenerationHead *generation)
{
    const BlockList lists[] = {
        {"a generation's blocks", generation->blocks, OWNER_GENERATION, LIST_LINKED,
         .counted = true, .blocks = generation->blockCount},
        {"a generation's large objects", generation->large, OWNER_LARGE, LIST_LINKED,
         .counted = true, .blocks = generation->largeBlockCount},
        {"a generation's compact regions", generation->compacts, OWNER_COMPACT, LIST_COMPACTS,
         .counted = true, .blocks = generation->compactBlockCount},
        {"the compact regions being imported", generation->imports, OWNER_RUNTIME, LIST_COMPACTS,
         .counted = false},
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        INVENTORY_ADD(inventory, lists, lists[i]);
    INVENTORY_ADD(inventory, threadLists, generation->threads);
    INVENTORY_ADD(inventory, weakLists, generation->weaks);
    inventory->oldestGeneration = generation->number;
    inventory->collections += generation->collections;
    inventory->majorCollections = generation->collections;
    inventory->countedBytes += (generation->wordCount + generation->largeWordCount) * WORD_BYTES +
                               generation->compactBlockCount * BLOCK_BYTES;
}

void inventoryFree(Inventory *inventory)
{
    free(inventory->megablocks.items);
    free(inventory->lists.items);
    free(inventory->threadLists.items);
    free(inventory->runQueues.items);
    free(inventory->weakLists.items);
    free(inventory->guessedWeakLists.items);
    free(inventory->cafLists.items);
    free(inventory->roots.items);
    free(inventory->runningThreads.items);
    *inventory = (Inventory){0};
}

void noteMismatch(HeapReader *reader, const char *format, ...)
{
    if (reader->mismatch)
        return;
    reader->mismatch = true;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->firstMismatch.message, sizeof reader->firstMismatch.message, format,
              arguments);
    va_end(arguments);
}

static bool copyMegablocks(Heap *heap, const Inventory *inventory, Error *error)
{
    for (size_t i = 0; i < inventory->megablocks.count; i++)
        if (!VECTOR_PUSH(heap->megablocks, inventory->megablocks.items[i]))
            return failNoMemory(error);
    return true;
}

void heapWithdrawLosses(Heap *heap, const char *reason)
{
    for (size_t i = 0; i < heap->groups.count; i++)
        if (heap->groups.items[i].owner == OWNER_LOST) {
            heap->groups.items[i].owner = OWNER_UNCHECKED;
            heap->unchecked = reason;
        }
}

void heapAddLoss(Heap *heap, Addr start)
{
    const BlockGroup *group = heapGroupAt(heap, start);
    if (group)
        heap->groups.items[group - heap->groups.items].owner = OWNER_LOST;
}

static bool checkConsistency(HeapReader *reader, Error *error)
{
    Heap *heap = reader->heap;
    const Inventory *inventory = reader->inventory;
    const Layout *layout = heap->target->layout;
    if (memoryExhausted(heap->memory) || heap->target->infos.pool.failed)
        return failNoMemory(error);
    const char *unsettled = heap->collecting ? "the collector was running" : inventory->unsettled;
    if (!unsettled && reader->mismatch && inventory->mayBeCollecting) {
        unsettled = "the runtime's lists did not add up: it was changing them, or they are corrupt";
        heap->collecting = true;
    }
    if (unsettled) {
        heapWithdrawLosses(heap, unsettled);
        return true;
    }
    if (!reader->mismatch)
        return true;
    return failAs(error, layout->tested ? ERROR_CORRUPT_HEAP : ERROR_OTHER,
                  "the heap does not fit the layout of %s %s: %s; %s", layout->runtime,
                  heap->target->version, reader->firstMismatch.message,
                  layout->tested ? "it may be corrupt" : "this version is untested");
}

Heap *heapFromInventory(Target *target, Memory *memory, const Inventory *inventory, Error *error)
{
    Heap *heap = inventory->failed ? NULL : calloc(1, sizeof *heap);
    if (!heap) {
        failNoMemory(error);
        return NULL;
    }
    heap->target = target;
    heap->memory = memory;
    heap->collecting = inventory->collecting;
    heap->nonmoving = inventory->nonmoving;
    heap->countedBytes = inventory->countedBytes;
    heap->oldestGeneration = inventory->oldestGeneration;
    heap->collections = inventory->collections;
    heap->majorCollections = inventory->majorCollections;
    HeapReader reader = {.heap = heap, .inventory = inventory};
    if (copyMegablocks(heap, inventory, error) && readBlocks(&reader, error) &&
        heapIndexBuild(heap, error) && (readRoots(&reader) || failNoMemory(error)) &&
        checkConsistency(&reader, error))
        return heap;
    if (memoryExhausted(memory))
        failNoMemory(error);
    heapClose(heap);
    return NULL;
}

Heap *heapOpen(Target *target, Memory *memory, Error *error)
{
    Heap *heap = target->readHeap(target, memory, error);
    if (!heap && memoryExhausted(memory))
        failNoMemory(error);
    return heap;
}

void heapClose(Heap *heap)
{
    if (!heap)
        return;
    lateFree(heap->late);
    heapIndexFree(heap);
    free(heap->megablocks.items);
    free(heap->groups.items);
    free(heap->roots.items);
    free(heap->labels.items);
    free(heap->runningStacks.items);
    free(heap);
}
