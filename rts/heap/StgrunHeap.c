/* The inventory of a stgrun heap, from the runtime's descriptor. Everything is read through a
 * Memory, so this serves the runtime itself, gdb, a running process and a core alike. */
#include "heap/Stgrun.h"

#include "heap/Closure.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { FIRST_PAGE = 4096, MAX_CAPABILITIES = 1 << 16, RUNNING_SLOTS = 32 };

typedef struct Reader {
    Memory *memory;
    StgrunDescriptor runtime;
    bool missing; /* some read has failed */
} Reader;

static uint64_t fieldAt(Reader *reader, Addr address, unsigned width)
{
    uint64_t value;
    reader->missing |= !memoryField(reader->memory, address, width, &value);
    return value;
}

static uint64_t wordAt(Reader *reader, Addr address)
{
    return fieldAt(reader, address, WORD_BYTES);
}

static bool openReader(Reader *reader, const Target *target, Memory *memory, Error *error)
{
    *reader = (Reader){.memory = memory};
    if (!memoryRead(memory, target->descriptor, &reader->runtime, sizeof reader->runtime))
        return failWith(error, "the runtime's descriptor cannot be read");
    const StgrunVariables *at = &reader->runtime.at;
    if (!at->generations || !wordAt(reader, at->generations) || !wordAt(reader, at->stablePointers))
        return failWith(error, "the runtime has not started yet, or has shut down");
    return true;
}

static void addList(Inventory *inventory, const char *name, Addr head, BlockOwner owner)
{
    INVENTORY_ADD(inventory, lists, (BlockList){name, head, owner, .shape = LIST_LINKED});
}

static void addGenerations(Reader *reader, Inventory *inventory)
{
    Addr first = wordAt(reader, reader->runtime.at.generations);
    for (Addr g = 0; g < STGRUN_GENERATIONS; g++) {
        GenerationHead head;
        if (memoryRead(reader->memory, first + g * PLAIN_GENERATION_BYTES, &head, sizeof head))
            inventoryAddGeneration(inventory, &head);
        else
            reader->missing = true;
    }
}

static void addCapability(Reader *reader, Inventory *inventory, Addr capability)
{
    const StgrunCapability *field = &reader->runtime.capability;
    INVENTORY_ADD(inventory, lists,
                  (BlockList){"nursery blocks", wordAt(reader, capability + field->nursery),
                              OWNER_NURSERY,
                              .current = wordAt(reader, capability + field->currentBlock)});
    addList(inventory, "remembered objects", wordAt(reader, capability + field->rememberedSet),
            OWNER_REMEMBERED_SET);
    Addr thread = wordAt(reader, capability + field->thread);
    if (thread) {
        INVENTORY_ADD(inventory, runningThreads, thread);
        inventory->unsettled = "a thread was running";
    }
}

/* Threads move to their new lists first of all, from the head of the old one on. */
static void addFromSpace(Reader *reader, Inventory *inventory)
{
    StgrunFromSpace from;
    Addr address = wordAt(reader, reader->runtime.at.fromSpace);
    inventory->collecting = address != 0;
    if (!address || !memoryRead(reader->memory, address, &from, sizeof from))
        return;
    for (int g = 0; g < STGRUN_GENERATIONS; g++) {
        uint64_t header;
        addList(inventory, "condemned blocks", from.blocks[g], OWNER_GENERATION);
        addList(inventory, "condemned large objects", from.large[g], OWNER_LARGE);
        if (memoryWord(reader->memory, from.threads[g], &header) && !(header & 1))
            INVENTORY_ADD(inventory, threadLists, from.threads[g]);
    }
}

static void takeInventory(Reader *reader, Inventory *inventory)
{
    const StgrunVariables *at = &reader->runtime.at;
    for (Addr i = 0; i < STGRUN_FREE_LISTS; i++)
        addList(inventory, "free groups", wordAt(reader, at->freeLists + i * WORD_BYTES),
                OWNER_FREE);
    addList(inventory, "free megablocks", wordAt(reader, at->freeMegablocks), OWNER_FREE);
    addGenerations(reader, inventory);
    Addr capabilities = wordAt(reader, at->capabilities);
    uint64_t count = fieldAt(reader, at->capabilityCount, sizeof(uint32_t));
    for (uint64_t i = 0; i < count && i < MAX_CAPABILITIES && !reader->missing; i++)
        addCapability(reader, inventory, wordAt(reader, capabilities + i * WORD_BYTES));
    addFromSpace(reader, inventory);
    inventory->stablePointers = wordAt(reader, at->stablePointers);
    inventory->stablePointerCount = fieldAt(reader, at->stablePointerCount, sizeof(uint32_t));
}

static const char *allocationSite(const Heap *heap, Addr descriptor, char *buffer, size_t size)
{
    Addr address;
    StgrunSite site;
    char function[128], file[1024];
    if (!memoryWord(heap->memory, descriptor + STGRUN_SITE_OFFSET, &address) ||
        !memoryRead(heap->memory, address, &site, offsetof(StgrunSite, line) + sizeof site.line) ||
        !memoryString(heap->memory, site.function, function, sizeof function) ||
        !memoryString(heap->memory, site.file, file, sizeof file))
        return NULL;
    snprintf(buffer, size, "%s (%s:%" PRIu32 ")", function, basename(file), site.line);
    return buffer;
}

/* A running body keeps its variables just below its stack's frames, with no header to say how many
 * there are or which are pointers. So the nearest are taken for registers. */
static bool addRunningSlots(Heap *heap, const RunningStack *running)
{
    Addr lowest = running->stack + STACK_FIRST_WORD * WORD_BYTES, at = running->sp;
    for (uint64_t i = 0, word; i < RUNNING_SLOTS && at > lowest; i++) {
        at -= WORD_BYTES;
        const BlockGroup *group =
            memoryWord(heap->memory, at, &word) ? heapGroupAt(heap, word) : NULL;
        if (group && untagged(word) < group->free &&
            !VECTOR_PUSH(heap->roots, (Root){word, ROOT_REGISTER, 0}))
            return false;
    }
    return true;
}

Heap *stgrunHeapOf(Target *target, Memory *memory, Inventory *inventory, Error *error)
{
    Reader reader;
    if (!openReader(&reader, target, memory, error))
        return NULL;
    takeInventory(&reader, inventory);
    uint64_t peakMegablocks = wordAt(&reader, reader.runtime.at.peakMegablocks);
    uint64_t peakBlocks = wordAt(&reader, reader.runtime.at.peakBlocks);
    if (reader.missing) {
        failWith(error, "the runtime's generations or capabilities cannot be read");
        return NULL;
    }
    Heap *heap = heapFromInventory(target, memory, inventory, error);
    if (!heap)
        return NULL;
    for (size_t i = 0; i < heap->runningStacks.count; i++)
        if (!addRunningSlots(heap, &heap->runningStacks.items[i])) {
            heapClose(heap);
            failNoMemory(error);
            return NULL;
        }
    heap->peakMegablocks = peakMegablocks;
    heap->peakBlocks = peakBlocks;
    heap->allocationSite = allocationSite;
    /* A saved core keeps what is read while its heap is opened. */
    char site[1];
    for (size_t i = 0; i < heap->groups.count; i++)
        if (heap->groups.items[i].owner == OWNER_LOST)
            allocationSite(heap, descriptorOf(heap->groups.items[i].start), site, sizeof site);
    return heap;
}

/* From outside, the map is read in place of getFirstMBlock and getNextMBlock. A megablock is
 * entered in it after it is mapped, and taken out before it is unmapped. */
static bool addMegablocks(Reader *reader, Inventory *inventory)
{
    const uint64_t *regions = memoryView(reader->memory, reader->runtime.at.megablockMap,
                                         (size_t)STGRUN_REGIONS * WORD_BYTES);
    for (Addr r = 0; regions && r < STGRUN_REGIONS; r++) {
        if (!regions[r])
            continue;
        const uint8_t *mapped = memoryView(reader->memory, regions[r], STGRUN_REGION_MEGABLOCKS);
        if (!mapped)
            return false;
        for (Addr m = 0; m < STGRUN_REGION_MEGABLOCKS; m++)
            if (mapped[m])
                INVENTORY_ADD(inventory, megablocks,
                              (r * STGRUN_REGION_MEGABLOCKS + m) << MEGABLOCK_SHIFT);
    }
    return regions != NULL;
}

static Heap *readHeap(Target *target, Memory *memory, Error *error)
{
    Reader reader;
    if (!openReader(&reader, target, memory, error))
        return NULL;
    Inventory inventory = {.mayBeCollecting = true};
    for (size_t i = 0; i < COUNT_OF(reader.runtime.at.locks); i++)
        if (fieldAt(&reader, reader.runtime.at.locks[i], sizeof(uint32_t)) != 0)
            inventory.unsettled = "the scheduler or the block allocator was at work";
    Heap *heap = NULL;
    if (addMegablocks(&reader, &inventory))
        heap = stgrunHeapOf(target, memory, &inventory, error);
    else
        failWith(error, "the runtime's map of megablocks cannot be read");
    inventoryFree(&inventory);
    return heap;
}

static Addr descriptorInPage(Memory *memory, Addr page)
{
    static const struct {
        uint32_t nameSize, payloadSize, type;
        char name[8];
    } note = {sizeof "stgrun", WORD_BYTES, 1, "stgrun"};
    const char *bytes = memoryView(memory, page, FIRST_PAGE);
    const char *found = bytes && memcmp(bytes, "\177ELF", 4) == 0
                            ? memmem(bytes, FIRST_PAGE, &note, sizeof note)
                            : NULL;
    Addr payload = found ? page + (found - bytes) + sizeof note : 0, distance;
    return payload && memoryWord(memory, payload, &distance) ? payload + distance : 0;
}

Addr stgrunFind(Memory *memory)
{
    size_t count;
    const Mapping *mappings = memoryMappings(memory, &count);
    Addr descriptor = 0;
    for (size_t i = 0; i < count && !descriptor; i++)
        if (mappings[i].offset == 0 && mappings[i].name[0] && mappings[i].name[0] != '[')
            descriptor = descriptorInPage(memory, mappings[i].start);
    return descriptor;
}

static bool probeStgrun(Target *target, Memory *memory, RtsProbe *probe, Error *error)
{
    Reader reader;
    if (!openReader(&reader, target, memory, error))
        return false;
    *probe = (RtsProbe){.generations = wordAt(&reader, reader.runtime.at.generations),
                        .generationCount = STGRUN_GENERATIONS,
                        .generationBytes = PLAIN_GENERATION_BYTES,
                        .collectingAt = reader.runtime.at.fromSpace};
    return true;
}

Target *targetOfStgrun(Memory *memory, Addr descriptor, Error *error)
{
    StgrunDescriptor runtime;
    if (!memoryRead(memory, descriptor, &runtime, sizeof runtime)) {
        failWith(error, "this is stgrun, but its descriptor cannot be read");
        return NULL;
    }
    if (runtime.format != STGRUN_FORMAT) {
        failWith(error, "this stgrun is of another release; use the rtscope that came with it");
        return NULL;
    }
    runtime.version[sizeof runtime.version - 1] = '\0';
    Target *target = targetCreate(layoutOfStgrun(), runtime.version, true, readHeap, memory, error);
    if (target) {
        target->descriptor = descriptor;
        target->probe = probeStgrun;
    }
    return target;
}
