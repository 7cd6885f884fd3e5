/* The runtime's tables that nothing points to but a variable: each is known by its contents. */
#include "base/CycleCheck.h"
#include "heap/Closure.h"
#include "heap/ghc/Ghc.h"

#include <string.h>

enum {
    NEARBY_BYTES = 256, /* the variables of one C file of the allocator lie this close together */
    MAX_MEGABLOCKS = 1 << 22,
    FIRST_TABLE_ENTRIES = 64,
    OWN_STABLE_POINTERS = 8, /* at least this many static closures open the table */
    CAF_LIST_TAG = 3,
    CENSUS_WORDS = 16,
};

static bool areNearby(Addr a, Addr b)
{
    return (a > b ? a - b : b - a) <= NEARBY_BYTES;
}

/* Note [Mapped megablocks]
 *
 * Megablocks that went back to the OS stay readable and keep stale descriptors, so only the
 * allocator knows which are in use: all from the start of the address space to a watermark, less an
 * ascending list of holes. The list's head is the variable next to the watermark, and a variable
 * nearby holds the number of megablocks that results, with its peak beside it.
 */
typedef struct Hole {
    Addr previous, next, start;
    uint64_t bytes;
} Hole;

/* Counts the megablocks, and lists them if there is an inventory. False if the holes are none. */
static bool walkMegablocks(const Ghc *ghc, Addr watermark, Addr holes, Inventory *inventory,
                           uint64_t *count)
{
    *count = 0;
    for (Addr at = ghc->space.start, previous = 0;;) {
        Hole hole = {.start = watermark};
        if (holes && (!memoryRead(ghc->memory, holes, &hole, sizeof hole) ||
                      hole.previous != previous || hole.start < at || hole.start > watermark ||
                      hole.bytes == 0 || hole.bytes > watermark - hole.start ||
                      (hole.start | hole.bytes) % MEGABLOCK_BYTES != 0))
            return false;
        *count += (hole.start - at) / MEGABLOCK_BYTES;
        for (; inventory && at < hole.start; at += MEGABLOCK_BYTES)
            INVENTORY_ADD(inventory, megablocks, at);
        if (!holes)
            return true;
        at = hole.start + hole.bytes;
        previous = holes;
        holes = hole.next;
    }
}

/* The neighbour of a counter that could be its peak, or 0. */
static uint64_t peakBeside(const Ghc *ghc, const Variable *counter, uint64_t limit)
{
    for (int side = -WORD_BYTES; side <= WORD_BYTES; side += 2 * WORD_BYTES) {
        uint64_t peak = ghcWord(ghc, counter->address + side);
        if (peak >= counter->value && peak <= limit)
            return peak;
    }
    return 0;
}

/* The peak beside any variable that counts that many megablocks, or 0. The counter is exported, so
 * it may have been copied far from its file's other variables. */
static uint64_t findMegablockPeak(const Ghc *ghc, uint64_t count, bool *counted)
{
    *counted = false;
    for (size_t i = 0; i < ghc->variables.count; i++) {
        const Variable *counter = &ghc->variables.items[i];
        if (counter->value != count)
            continue;
        *counted = true;
        uint64_t peak = peakBeside(ghc, counter, MAX_MEGABLOCKS);
        if (peak && areNearby(counter->address, ghc->spaceAt))
            return peak;
    }
    return 0;
}

typedef struct Megablocks {
    Addr watermark, holes;
    uint64_t peak;
    int evidence;
} Megablocks;

static void considerWatermark(const Ghc *ghc, const Variable *watermark, Megablocks *best)
{
    const Mapping *last = memoryMappingAt(ghc->memory, watermark->value - 1);
    if (!last || !last->readable)
        return;
    for (int side = -WORD_BYTES; side <= WORD_BYTES; side += 2 * WORD_BYTES) {
        Megablocks found = {watermark->value, ghcWord(ghc, watermark->address + side), 0, 0};
        uint64_t count;
        bool counted;
        if (!walkMegablocks(ghc, found.watermark, found.holes, NULL, &count) ||
            count > MAX_MEGABLOCKS)
            continue;
        found.peak = findMegablockPeak(ghc, count, &counted);
        found.evidence = 1 + counted + 2 * (found.peak != 0) + 4 * (found.holes != 0) +
                         8 * areNearby(watermark->address, ghc->spaceAt);
        if (found.evidence > best->evidence ||
            (found.evidence == best->evidence && found.watermark > best->watermark))
            *best = found;
    }
}

bool ghcFindMegablocks(Ghc *ghc, Inventory *inventory, uint64_t *peak, Error *error)
{
    Megablocks best = {0};
    for (size_t i = 0; i < ghc->variables.count; i++) {
        const Variable *variable = &ghc->variables.items[i];
        if (variable->value % MEGABLOCK_BYTES == 0 && spanHolds(ghc->space, variable->value - 1) &&
            variable->address != ghc->spaceAt + WORD_BYTES)
            considerWatermark(ghc, variable, &best);
    }
    uint64_t count;
    if (!best.evidence || !walkMegablocks(ghc, best.watermark, best.holes, inventory, &count))
        return failWith(error, "the runtime's list of megablocks cannot be found");
    *peak = best.peak;
    return true;
}

/* The count of blocks in use is kept twice: in all, beside its peak, and for each NUMA node. */
uint64_t ghcFindPeakBlocks(const Ghc *ghc, uint64_t blocks, uint64_t peakMegablocks)
{
    const Variable *previous = NULL;
    for (size_t i = 0; i < ghc->variables.count; i++) {
        const Variable *counter = &ghc->variables.items[i];
        if (counter->value != blocks)
            continue;
        if (previous && areNearby(previous->address, counter->address)) {
            uint64_t before = peakBeside(ghc, previous, peakMegablocks * USABLE_BLOCKS);
            uint64_t after = peakBeside(ghc, counter, peakMegablocks * USABLE_BLOCKS);
            if (!before != !after)
                return before + after;
        }
        previous = counter;
    }
    return 0;
}

/* The start of the runtime's RTSStats, which it keeps up with or without +RTS -T. */
typedef struct Statistics {
    uint32_t collections, majorCollections;
    uint64_t allocated, mostLive, mostLarge, mostCompact, mostSlop, mostMapped, sumOfLive;
} Statistics;

/* The statistics begin with the counts of collections, which the generations have too. Those go up
 * just before the statistics do, so the statistics may be one collection behind. */
uint64_t ghcFindPeakLiveBytes(const Ghc *ghc)
{
    uint32_t all = 0, majors = 0;
    for (unsigned i = 0; i < ghc->probe->generationCount; i++) {
        Addr generation = ghc->probe->generations + (Addr)i * ghc->probe->generationBytes;
        majors = (uint32_t)ghcWord(ghc, generation + offsetof(GenerationHead, collections));
        all += majors;
    }
    for (size_t i = 0; i < ghc->variables.count; i++) {
        const Variable *counts = &ghc->variables.items[i];
        Statistics found;
        if (all - (uint32_t)counts->value <= 1 && majors - (uint32_t)(counts->value >> 32) <= 1 &&
            memoryRead(ghc->memory, counts->address, &found, sizeof found) &&
            found.majorCollections > 0 && found.mostLive > 0 && found.mostLive % WORD_BYTES == 0 &&
            found.mostMapped % MEGABLOCK_BYTES == 0 && found.mostLive <= found.mostMapped &&
            found.mostLive <= found.sumOfLive &&
            found.sumOfLive / found.majorCollections <= found.mostLive)
            return found.mostLive;
    }
    return 0;
}

static const Info *staticInfo(Ghc *ghc, Addr pointer)
{
    bool outside = memoryMappingAt(ghc->memory, pointer) && !spanHolds(ghc->space, pointer);
    return outside ? ghcInfoOf(ghc, pointer) : NULL;
}

static bool someVariableIs(const Ghc *ghc, uint32_t value)
{
    for (size_t i = 0; i < ghc->variables.count; i++)
        if ((uint32_t)ghc->variables.items[i].value == value ||
            ghc->variables.items[i].value >> 32 == value)
            return true;
    return false;
}

static bool isInCodeFile(const Ghc *ghc, Addr address)
{
    size_t count;
    const Mapping *all = memoryMappings(ghc->memory, &count),
                  *own = memoryMappingAt(ghc->memory, address);
    for (size_t i = 0; own && own->name[0] == '/' && i < count; i++)
        if (all[i].executable && strcmp(all[i].name, own->name) == 0)
            return true;
    return false;
}

/* A table has a power of two of entries, and some variable says how many. Each points to a closure
 * or to the next free entry, but for the last free one. 0 if this is no such table. */
static uint64_t stablePointerCount(Ghc *ghc, Addr table)
{
    for (unsigned i = 0; i < OWN_STABLE_POINTERS; i++)
        if (!staticInfo(ghc, ghcWord(ghc, table + i * WORD_BYTES)))
            return 0;
    /* It comes from malloc. An SRT begins alike, and the collector leaves pointers to those. */
    if (isInCodeFile(ghc, table))
        return 0;
    uint64_t count = 0, nulls = 0, i = 0;
    for (uint64_t size = FIRST_TABLE_ENTRIES; size <= UINT32_MAX; size *= 2) {
        const uint64_t *entries = memoryView(ghc->memory, table, size * WORD_BYTES);
        for (; entries && i < size; i++)
            if (entries[i] ? !spanHolds(ghc->space, entries[i]) &&
                                 !memoryMappingAt(ghc->memory, entries[i])
                           : ++nulls > size / 8)
                break;
        if (i < size)
            break;
        if (someVariableIs(ghc, size))
            count = size;
    }
    return count;
}

/* The tables that this one has outgrown are kept until the next GC, so take the largest. */
bool ghcFindStablePointers(Ghc *ghc, Inventory *inventory)
{
    for (size_t i = 0; i < ghc->pointers.count; i++) {
        Addr table = ghc->pointers.items[i];
        uint64_t count = spanHolds(ghc->space, table) ? 0 : stablePointerCount(ghc, table);
        if (count > inventory->stablePointerCount) {
            inventory->stablePointers = table;
            inventory->stablePointerCount = count;
        }
    }
    return inventory->stablePointerCount != 0;
}

/* The CAFs that are kept for dynamically loaded code. A pointer to a constructor may bear the same
 * tag, and so may the static_link of a closure that refers to no CAF, but neither is an evaluated
 * CAF that a variable points to. */
void ghcFindCafLists(Ghc *ghc, Inventory *inventory)
{
    for (size_t i = 0; i < ghc->variables.count; i++) {
        Addr head = ghc->variables.items[i].value;
        const Info *info = (head & POINTER_TAG_MASK) == CAF_LIST_TAG ? staticInfo(ghc, head) : NULL;
        if (info && info->type == CT_IND_STATIC)
            INVENTORY_ADD(inventory, cafLists, head);
    }
}

static bool isDeadWeak(Ghc *ghc, Addr address, uint64_t *words)
{
    Target *target = ghc->target;
    Descriptor block;
    if (address % WORD_BYTES != 0 || !ghcDescriptor(ghc, descriptorOf(address), &block) ||
        !(block.flags & BLOCK_EVACUATED) || block.free == FREE_GROUP_MARK ||
        address >= block.free ||
        !memoryRead(ghc->memory, address + wordOffset(target->layout, 0), words,
                    (WEAK_LINK_WORD + 1) * sizeof *words))
        return false;
    const Info *info = ghcInfoOf(ghc, address);
    return info && strcmp(info->censusName, "DEAD_WEAK") == 0;
}

/* The weak pointers that the last GC found dead wait on a list until their C finalizers have run.
 * One that has such a finalizer keeps its value for it. */
void ghcFindDeadWeaks(Ghc *ghc, Inventory *inventory)
{
    uint64_t words[WEAK_LINK_WORD + 1];
    for (size_t i = 0; i < ghc->pointers.count; i++) {
        CycleCheck lap = {0};
        for (Addr weak = ghc->pointers.items[i];
             isDeadWeak(ghc, weak, words) && !hasCycled(&lap, weak); weak = words[WEAK_LINK_WORD]) {
            INVENTORY_ADD(inventory, roots, (Root){weak, ROOT_RUNTIME, 0});
            if (!spanHolds(ghc->space, words[WEAK_C_FINALIZERS_WORD]))
                continue;
            INVENTORY_ADD(inventory, roots, (Root){words[WEAK_C_FINALIZERS_WORD], ROOT_RUNTIME, 0});
            INVENTORY_ADD(inventory, roots, (Root){words[WEAK_VALUE_WORD], ROOT_RUNTIME, 0});
        }
    }
}

typedef struct Arena {
    Addr current, free, limit;
} Arena;

static void addIfArena(const Ghc *ghc, Inventory *inventory, Addr address)
{
    Arena arena;
    Descriptor current;
    if (!spanHolds(ghc->space, address) && memoryRead(ghc->memory, address, &arena, sizeof arena) &&
        ghcDescriptor(ghc, arena.current, &current) &&
        arena.limit == current.start + (uint64_t)current.blocks * BLOCK_BYTES &&
        arena.free >= current.start && arena.free <= arena.limit)
        INVENTORY_ADD(
            inventory, lists,
            (BlockList){"an arena's blocks", arena.current, OWNER_RUNTIME, .guessed = true});
}

/* A variable points to the arena of the cost-centre stacks, and another to that of the retainer
 * sets. A third points to the heap profiler's census, which points to an arena. */
void ghcFindArenas(Ghc *ghc, Inventory *inventory)
{
    for (size_t i = 0; i < ghc->pointers.count; i++) {
        Addr pointer = ghc->pointers.items[i];
        if (ghc->target->layout->profileWords)
            addIfArena(ghc, inventory, pointer);
        for (unsigned word = 0; word < CENSUS_WORDS && !spanHolds(ghc->space, pointer); word++)
            addIfArena(ghc, inventory, ghcWord(ghc, pointer + word * WORD_BYTES));
    }
}
