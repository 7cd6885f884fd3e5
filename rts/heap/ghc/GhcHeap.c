/* The inventory of a GHC heap: every list that can hold a block or a root. */
#include "heap/Closure.h"
#include "heap/ghc/Ghc.h"

enum { MAX_NURSERIES = 1 << 22 };

typedef struct Nursery {
    Addr blocks;
    uint64_t blockCount;
} Nursery;

static void addList(Inventory *inventory, const char *name, Addr head, BlockOwner owner)
{
    if (head)
        INVENTORY_ADD(inventory, lists, (BlockList){name, head, owner, .shape = LIST_LINKED});
}

/* Lists that are empty except in mid-GC. */
static void addGenerationTail(const Ghc *ghc, Inventory *inventory, const GenerationTail *tail)
{
    addList(inventory, "a generation's old blocks", tail->oldBlocks, OWNER_GENERATION);
    addList(inventory, "scavenged large objects", tail->scavengedLarge, OWNER_LARGE);
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"live compact regions", tail->liveCompacts, OWNER_COMPACT,
                              .shape = LIST_COMPACTS});
    addList(inventory, "mark bits", tail->bitmap, OWNER_RUNTIME);
    inventory->collecting |= tail->oldBlocks || tail->scavengedLarge || tail->liveCompacts ||
                             tail->bitmap || spanHolds(ghc->space, tail->oldThreads);
}

/* A collection takes these off their lists as it starts. Afterwards the weak pointers may be stale.
 */
static void addOldThreadsAndWeaks(const Ghc *ghc, Inventory *inventory)
{
    const RtsProbe *probe = ghc->probe;
    for (unsigned i = 1; i <= probe->generationCount; i++) {
        Addr tail = probe->generations + i * probe->generationBytes - sizeof(GenerationTail);
        INVENTORY_ADD(inventory, threadLists,
                      ghcWord(ghc, tail + offsetof(GenerationTail, oldThreads)));
        INVENTORY_ADD(inventory, weakLists,
                      ghcWord(ghc, tail + offsetof(GenerationTail, oldWeaks)));
    }
}

static bool addGenerations(const Ghc *ghc, Inventory *inventory)
{
    const RtsProbe *probe = ghc->probe;
    for (unsigned i = 0; i < probe->generationCount; i++) {
        Addr start = probe->generations + i * probe->generationBytes;
        GenerationHead head;
        GenerationTail tail;
        if (!memoryRead(ghc->memory, start, &head, sizeof head) || head.number != i ||
            !memoryRead(ghc->memory, start + probe->generationBytes - sizeof tail, &tail,
                        sizeof tail))
            return false;
        if (start == inventory->nonmoving.generation) /* it counts segments, and lists none */
            head.blockCount = 0;
        if (tail.liveEstimate) /* swept in place, so its blocks hold garbage too */
            head.wordCount = tail.liveEstimate;
        inventoryAddGeneration(inventory, &head);
        addGenerationTail(ghc, inventory, &tail);
    }
    return true;
}

/* Full blocks that wait to be scavenged, in a circular queue. */
static void addTodoQueue(const Ghc *ghc, Inventory *inventory, Addr address)
{
    struct {
        uint64_t size, mask, top, bottom, elements;
    } queue;
    if (!memoryRead(ghc->memory, address, &queue, sizeof queue) || queue.size > UINT16_MAX ||
        queue.bottom - queue.top > queue.size)
        return;
    for (uint64_t i = queue.top; i != queue.bottom; i++) {
        Addr block = ghcWord(ghc, queue.elements + (i & queue.mask) * WORD_BYTES);
        INVENTORY_ADD(
            inventory, lists,
            (BlockList){"blocks to scavenge", block, OWNER_GENERATION, .shape = LIST_SINGLE});
    }
}

static void addWorkspace(const Ghc *ghc, Inventory *inventory, const Workspace *space)
{
    Descriptor todo;
    if (ghcDescriptor(ghc, space->todo, &todo)) {
        inventory->countedBytes += todo.free - todo.start;
        inventory->collecting |= todo.free != space->todoFree;
    }
    inventory->countedBytes += (space->partialWordCount + space->scavengedWordCount) * WORD_BYTES;
    inventory->collecting |= space->overflow || space->todoLarge;
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"blocks being filled", space->todo, OWNER_GENERATION, LIST_SINGLE,
                              .current = space->todo, .free = space->todoFree});
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"partly full blocks", space->partial, OWNER_GENERATION,
                              .counted = true, .blocks = space->partialBlockCount});
    addList(inventory, "scavenged blocks", space->scavenged, OWNER_GENERATION);
    addList(inventory, "blocks to scavenge", space->overflow, OWNER_GENERATION);
    addList(inventory, "large objects to scavenge", space->todoLarge, OWNER_LARGE);
    addTodoQueue(ghc, inventory, space->todoQueue);
}

/* What comes before these fields of a collector thread varies with the version and the way, so they
 * are found by the last: its copy of the capability's pointer to the remembered sets. */
typedef struct CollectorFields {
    uint64_t spareBlocks, staticObjects, scavengedStaticObjects, collections, scanBlock, sets;
} CollectorFields;

static CollectorFields fieldsOf(const Ghc *ghc, const Collector *collector)
{
    Addr sets = ghcWord(ghc, collector->capability + CAPABILITY_MUT_LISTS);
    CollectorFields fields;
    for (Addr at = collector->thread; at < collector->workspaces; at += WORD_BYTES)
        if (memoryRead(ghc->memory, at, &fields, sizeof fields) && fields.sets == sets)
            return fields;
    return (CollectorFields){0};
}

static void addCollector(const Ghc *ghc, Inventory *inventory, const Collector *collector)
{
    CollectorFields fields = fieldsOf(ghc, collector);
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"a collector's spare blocks", fields.spareBlocks, OWNER_RUNTIME,
                              .empty = true});
    /* The block that is being scavenged is on no list, unless it is being filled too. */
    if (ghcDescriptor(ghc, fields.scanBlock, &(Descriptor){0})) {
        inventory->collecting = true;
        INVENTORY_ADD(inventory, lists,
                      (BlockList){"the block being scavenged", fields.scanBlock, OWNER_GENERATION,
                                  LIST_SINGLE, .guessed = true});
    }
    for (unsigned i = 0; i < ghc->probe->generationCount; i++) {
        Workspace space;
        if (memoryRead(ghc->memory, collector->workspaces + i * sizeof space, &space, sizeof space))
            addWorkspace(ghc, inventory, &space);
    }
}

static void addRememberedSets(const Ghc *ghc, Inventory *inventory, Addr capability)
{
    Addr current = ghcWord(ghc, capability + CAPABILITY_MUT_LISTS);
    Addr saved = ghcWord(ghc, capability + CAPABILITY_SAVED_MUT_LISTS);
    for (unsigned i = 1; i < ghc->probe->generationCount; i++) {
        addList(inventory, "remembered objects", ghcWord(ghc, current + i * WORD_BYTES),
                OWNER_REMEMBERED_SET);
        /* This array is not cleared before its first use. */
        INVENTORY_ADD(inventory, lists,
                      (BlockList){"remembered objects", ghcWord(ghc, saved + i * WORD_BYTES),
                                  OWNER_REMEMBERED_SET, .guessed = true});
    }
}

static void addPinnedBlocks(const Ghc *ghc, Inventory *inventory, Addr capability)
{
    const Layout *layout = ghc->target->layout;
    Addr current = ghcWord(ghc, capability + layout->capability.pinnedBlock);
    Addr full = ghcWord(ghc, capability + layout->capability.pinnedBlocks);
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"pinned blocks being filled", current, OWNER_PINNED, LIST_SINGLE,
                              .flags = GROUP_UNCOUNTED});
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"full pinned blocks", full, OWNER_PINNED, .flags = GROUP_UNCOUNTED});
    if (layout->capability.pinnedEmpty)
        INVENTORY_ADD(inventory, lists,
                      (BlockList){"empty pinned blocks",
                                  ghcWord(ghc, capability + layout->capability.pinnedEmpty),
                                  OWNER_NURSERY, .empty = true});
}

static bool isInHaskell(const Ghc *ghc, Addr capability)
{
    uint64_t flag;
    return memoryField(ghc->memory, capability + CAPABILITY_IN_HASKELL, 1, &flag) && flag;
}

static void addCapability(const Ghc *ghc, Inventory *inventory, Addr capability)
{
    const Layout *layout = ghc->target->layout;
    addRememberedSets(ghc, inventory, capability);
    addPinnedBlocks(ghc, inventory, capability);
    INVENTORY_ADD(inventory, runQueues, ghcWord(ghc, capability + CAPABILITY_RUN_QUEUE));
    INVENTORY_ADD(inventory, weakLists, ghcWord(ghc, capability + layout->capability.weaks));
    Addr inboxAt =
        capability + layout->capability.inbox + memoryMachine(ghc->memory)->mutexExtraBytes;
    Addr inbox = ghc->target->threaded ? ghcWord(ghc, inboxAt) : 0;
    if (spanHolds(ghc->space, inbox))
        INVENTORY_ADD(inventory, roots, (Root){inbox, ROOT_RUNTIME, 0});
    if (isInHaskell(ghc, capability)) {
        INVENTORY_ADD(inventory, runningThreads, ghcWord(ghc, capability + CAPABILITY_THREAD));
        inventory->unsettled = "Haskell code was running";
    }
}

static bool readNursery(const Ghc *ghc, Addr address, Nursery *nursery)
{
    Descriptor first;
    return memoryRead(ghc->memory, address, nursery, sizeof *nursery) &&
           nursery->blockCount - 1 < UINT32_MAX && ghcDescriptor(ghc, nursery->blocks, &first) &&
           first.generation == ghc->probe->generations && first.flags == 0;
}

/* The start of the array that the first capability's nursery is in. */
static Addr findNurseries(const Ghc *ghc)
{
    Addr own = ghcWord(ghc, ghc->collectors.items[0].capability + CAPABILITY_NURSERY);
    Addr earliest = own, start = own;
    Nursery nursery;
    while (own - earliest < MAX_NURSERIES * sizeof nursery &&
           readNursery(ghc, earliest - sizeof nursery, &nursery))
        earliest -= sizeof nursery;
    for (size_t i = 0; i < ghc->pointers.count; i++) {
        Addr pointer = ghc->pointers.items[i];
        if (pointer >= earliest && pointer < start && (own - pointer) % sizeof nursery == 0)
            start = pointer;
    }
    return start;
}

/* Under -n there are more nurseries than capabilities, which take them in order: those after the
 * last one taken are empty. Where the array ends is a guess, but a safe one, because a look-alike
 * can only claim blocks that are marked as a nursery's and have no other owner. */
static void addNurseries(const Ghc *ghc, Inventory *inventory)
{
    Addr start = findNurseries(ghc), lastTaken = 0;
    for (size_t i = 0; i < ghc->collectors.count; i++) {
        Addr capability = ghc->collectors.items[i].capability;
        Addr taken = ghcWord(ghc, capability + CAPABILITY_NURSERY);
        BlockList list = {"nursery blocks", ghcWord(ghc, taken), OWNER_NURSERY,
                          .current = ghcWord(ghc, capability + CAPABILITY_CURRENT_BLOCK)};
        Descriptor current;
        /* The heap pointer is in a register, so take the whole block. */
        if (isInHaskell(ghc, capability) && ghcDescriptor(ghc, list.current, &current))
            list.free = current.start + (uint64_t)current.blocks * BLOCK_BYTES;
        INVENTORY_ADD(inventory, lists, list);
        lastTaken = taken > lastTaken ? taken : lastTaken;
    }
    Nursery nursery;
    for (size_t i = 0; i < MAX_NURSERIES; i++) {
        Addr at = start + i * sizeof nursery;
        if (!readNursery(ghc, at, &nursery))
            break;
        INVENTORY_ADD(inventory, lists,
                      (BlockList){"nursery blocks", nursery.blocks, OWNER_NURSERY, .guessed = true,
                                  .empty = at > lastTaken});
    }
}

static bool someThreadIsInTheRuntime(const Ghc *ghc)
{
    size_t count;
    const Registers *threads = memoryThreads(ghc->memory, &count);
    for (size_t i = 0; i < count; i++)
        if (spanHolds(ghc->target->rtsMap->code, threads[i].pc))
            return true;
    return false;
}

static bool takeInventory(Ghc *ghc, Inventory *inventory, uint64_t *peak, Error *error)
{
    const RtsProbe *probe = ghc->probe;
    inventory->freeByMark = true;
    inventory->mayBeCollecting = ghc->target->layout->tested && someThreadIsInTheRuntime(ghc);
    /* Only the nonmoving collector gives a capability a queue for its write barrier. */
    bool nonmoving = ghcWord(ghc, ghc->collectors.items[0].capability + CAPABILITY_NONMOVING_QUEUE);
    if (nonmoving)
        inventory->nonmoving =
            (Nonmoving){probe->generations + (probe->generationCount - 1) * probe->generationBytes,
                        .mayBeAtWork = someThreadIsInTheRuntime(ghc)};
    if (!addGenerations(ghc, inventory))
        return failWith(error, "the runtime has shut down");
    if (!ghcFindMegablocks(ghc, inventory, peak, error))
        return false;
    for (size_t i = 0; i < ghc->collectors.count; i++) {
        addCollector(ghc, inventory, &ghc->collectors.items[i]);
        addCapability(ghc, inventory, ghc->collectors.items[i].capability);
    }
    if (inventory->collecting)
        addOldThreadsAndWeaks(ghc, inventory);
    addNurseries(ghc, inventory);
    if (nonmoving && !ghcFindNonmoving(ghc, inventory, error))
        return false;
    ghcFindArenas(ghc, inventory);
    ghcFindCafLists(ghc, inventory);
    ghcFindDeadWeaks(ghc, inventory);
    if (ghcFindStablePointers(ghc, inventory) || inventory->collecting)
        return true;
    if (ghc->target->infos.pool.failed)
        return failNoMemory(error);
    return failAs(error, ERROR_CORRUPT_HEAP,
                  "the table of stable pointers cannot be found: the runtime is starting "
                  "or shutting down, or its memory is corrupt");
}

/* A group that a thread has in a register may be on its way from the allocator to a list. */
static void spareGroupsInTransit(Heap *heap)
{
    size_t count;
    const Registers *threads = memoryThreads(heap->memory, &count);
    for (size_t i = 0; i < count; i++) {
        if (!spanHolds(heap->target->rtsMap->code, threads[i].pc))
            continue;
        for (size_t r = 0; r <= COUNT_OF(threads[i].others); r++) {
            Addr value =
                r < COUNT_OF(threads[i].others) ? threads[i].others[r] : threads[i].haskellSp;
            Addr offset = value % MEGABLOCK_BYTES;
            const BlockGroup *group =
                heapGroupAt(heap, value - offset + offset / DESCRIPTOR_BYTES * BLOCK_BYTES);
            if (group && group->owner == OWNER_LOST && descriptorOf(group->start) == value) {
                heap->groups.items[group - heap->groups.items].owner = OWNER_UNCHECKED;
                heap->unchecked = "the runtime was moving blocks between lists";
            }
        }
    }
}

/* GHC's retainer and biographical profilers leave many arenas, which nothing that we can find
 * leads to. Both write to the second word of each profiling header, which is otherwise zero. */
static bool mayHaveHiddenArenas(Heap *heap)
{
    Closure root;
    for (size_t i = 0; i < heap->roots.count; i++)
        if (closureAt(heap, heap->roots.items[i].closure, &root) && root.info->profileWords &&
            root.words[0] != 0)
            return true;
    return heap->roots.count == 0;
}

static uint64_t blocksInUse(const Heap *heap)
{
    uint64_t blocks = 0;
    for (size_t i = 0; i < heap->groups.count; i++)
        if (heap->groups.items[i].owner != OWNER_FREE)
            blocks += countedBlocks(&heap->groups.items[i]);
    return blocks;
}

static Heap *readHeap(Ghc *ghc, Error *error)
{
    Inventory inventory = {0};
    Heap *heap = NULL;
    uint64_t peak = 0;
    if (takeInventory(ghc, &inventory, &peak, error))
        heap = heapFromInventory(ghc->target, ghc->memory, &inventory, error);
    inventoryFree(&inventory);
    if (heap) {
        spareGroupsInTransit(heap);
        if (heap->nonmoving.generation)
            ghcSpareCollectorsGroups(heap);
        if (heap->target->layout->profileWords && mayHaveHiddenArenas(heap))
            heapWithdrawLosses(heap, "GHC's own heap profiler may have them");
        heap->peakMegablocks = peak;
        /* The nonmoving collector counts what died while it was marking. */
        heap->peakLiveBytes = heap->nonmoving.generation ? 0 : ghcFindPeakLiveBytes(ghc);
        heap->peakBlocks = ghcFindPeakBlocks(ghc, blocksInUse(heap), peak);
    }
    return heap;
}

static bool hasLostBlocks(const Heap *heap)
{
    for (size_t i = 0; i < heap->groups.count; i++)
        if (heap->groups.items[i].owner == OWNER_LOST)
            return true;
    return false;
}

/* Note [Untested versions]
 *
 * Changes to the TSO and the Capability get backported, so an untested row may be wrong for some
 * releases of its series. If the heap does not fit it, or seems to have lost blocks, we try each
 * pair of those two that some row has, and keep the first that explains the whole heap.
 */
static Heap *readHeapWithOtherRows(Ghc *ghc)
{
    Layout *layout = &ghc->target->rtsMap->layout, original = *layout;
    size_t count;
    const Layout *rows = ghcLayouts(&count);
    for (size_t t = 0; t < count; t++)
        for (size_t c = 0; c < count; c++) {
            if ((t && rows[t].tso.bytes == rows[t - 1].tso.bytes) ||
                (c && rows[c].capability.weaks == rows[c - 1].capability.weaks))
                continue;
            layout->tso = rows[t].tso;
            layout->capability = rows[c].capability;
            Error ignored;
            Heap *heap = readHeap(ghc, &ignored);
            if (heap && !heapIsApproximate(heap) && !hasLostBlocks(heap))
                return heap;
            heapClose(heap);
        }
    *layout = original;
    return NULL;
}

static bool isNewerThanAllTested(const Layout *layout)
{
    size_t count;
    const Layout *rows = ghcLayouts(&count);
    for (size_t i = 0; i < count; i++)
        if (rows[i].tested && rows[i].since >= layout->since)
            return false;
    return true;
}

Heap *ghcReadHeap(Target *target, Memory *memory, Error *error)
{
    Ghc ghc;
    bool started = ghcOpen(&ghc, target, memory, error);
    Heap *heap = started ? readHeap(&ghc, error) : NULL;
    if (started && !target->layout->tested && (!heap || hasLostBlocks(heap))) {
        Heap *better = readHeapWithOtherRows(&ghc);
        if (better) {
            heapClose(heap);
            heap = better;
        }
    }
    if (heap && isNewerThanAllTested(target->layout))
        heapWithdrawLosses(heap, "this GHC is newer than any tested, and may have other owners");
    if (heap && target->layout->tso.label.width == 0)
        ghcFindThreadLabels(&ghc, heap);
    if (heap && ghc.failed) {
        heapClose(heap);
        heap = NULL;
        failNoMemory(error);
    }
    ghcClose(&ghc);
    return heap;
}
