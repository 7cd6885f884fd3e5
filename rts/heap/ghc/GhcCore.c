/* The structures from which all else is found: the heap's address space, the generations, and each
 * capability with its collector thread. */
#include "heap/Closure.h"
#include "heap/ghc/Ghc.h"

#include <stdlib.h>

enum {
    MAX_GENERATIONS = 255,
    MAX_GENERATION_BYTES = 1024,
    MAX_COLLECTOR_BYTES = 512, /* before the workspaces */
    MAX_CAPABILITIES = 4096,
};

uint64_t ghcWord(const Ghc *ghc, Addr address)
{
    uint64_t word;
    memoryWord(ghc->memory, address, &word);
    return word;
}

bool ghcDescriptor(const Ghc *ghc, Addr address, Descriptor *descriptor)
{
    return spanHolds(ghc->space, address) && address % DESCRIPTOR_BYTES == 0 &&
           memoryRead(ghc->memory, address, descriptor, sizeof *descriptor) &&
           descriptorOf(descriptor->start) == address;
}

const Info *ghcInfoOf(const Ghc *ghc, Addr pointer)
{
    Addr info = ghcWord(ghc, untagged(pointer));
    const Mapping *mapping = memoryMappingAt(ghc->memory, info);
    if (!mapping || !mapping->executable)
        return NULL;
    return infoAt(&ghc->target->infos, ghc->target->layout, ghc->memory, info);
}

static void readVariables(Ghc *ghc, Span span)
{
    for (Addr at = span.start; at < span.end && !ghc->failed;) {
        Addr pageEnd = (at | (SMALLEST_PAGE_BYTES - 1)) + 1,
             end = pageEnd < span.end ? pageEnd : span.end;
        const uint64_t *words = memoryView(ghc->memory, at, end - at);
        for (size_t i = 0; words && i < (end - at) / WORD_BYTES; i++) {
            if (!words[i])
                continue;
            ghc->failed |= !VECTOR_PUSH(ghc->variables, (Variable){at + i * WORD_BYTES, words[i]});
            const Mapping *mapping = memoryMappingAt(ghc->memory, words[i]);
            if (mapping && mapping->writable && words[i] % WORD_BYTES == 0)
                ghc->failed |= !VECTOR_PUSH(ghc->pointers, words[i]);
        }
        at = end;
    }
}

/* `oldThreads` is never null. In the larger size, a count lies where the smaller has that field. */
static unsigned loneGenerationBytes(const Ghc *ghc, Addr address)
{
    if (!ghc->target->threaded)
        return PLAIN_GENERATION_BYTES;
    Addr tail = address + LOCKED_GENERATION_BYTES - sizeof(GenerationTail);
    return memoryMappingAt(ghc->memory, ghcWord(ghc, tail + offsetof(GenerationTail, oldThreads)))
               ? LOCKED_GENERATION_BYTES
               : COUNTING_GENERATION_BYTES;
}

/* The generations are an array in which each promotes `to` the next, and the last to itself. That
 * gives their size too, unless there is only one. */
static bool readGenerations(const Ghc *ghc, Addr address, RtsProbe *probe)
{
    uint64_t bytes = ghcWord(ghc, address + offsetof(GenerationHead, to)) - address;
    if (bytes == 0)
        bytes = loneGenerationBytes(ghc, address);
    if (bytes < sizeof(GenerationHead) + sizeof(GenerationTail) || bytes > MAX_GENERATION_BYTES)
        return false;
    for (unsigned number = 0; number < MAX_GENERATIONS; number++) {
        GenerationHead head;
        Addr at = address + number * bytes;
        if (!memoryRead(ghc->memory, at, &head, sizeof head) || head.number != number)
            return false;
        if (head.to == at) {
            *probe =
                (RtsProbe){address, number + 1, bytes, at + offsetof(GenerationHead, maxBlocks), 0};
            return true;
        }
        if (head.to != at + bytes)
            return false;
    }
    return false;
}

/* A collector thread starts with its capability, and ends with workspaces that point back to it. */
static bool readCollector(const Ghc *ghc, Addr thread, unsigned number, Collector *collector)
{
    uint64_t capability = ghcWord(ghc, thread), itsNumber;
    if (!memoryField(ghc->memory, capability + CAPABILITY_NUMBER, 4, &itsNumber) ||
        itsNumber != number)
        return false;
    for (Addr at = thread; at <= thread + MAX_COLLECTOR_BYTES; at += WORD_BYTES)
        if (ghcWord(ghc, at + offsetof(Workspace, generation)) == ghc->probe->generations &&
            ghcWord(ghc, at + offsetof(Workspace, collector)) == thread) {
            *collector = (Collector){thread, at, capability};
            return true;
        }
    return false;
}

/* Of the arrays that start with the first collector thread, the runtime's is the longest. */
static bool findCollectors(Ghc *ghc)
{
    for (size_t i = 0; i < ghc->pointers.count; i++) {
        Collector collector;
        for (unsigned number = 0; number < MAX_CAPABILITIES; number++) {
            Addr thread = ghcWord(ghc, ghc->pointers.items[i] + number * WORD_BYTES);
            if (!readCollector(ghc, thread, number, &collector))
                break;
            if (number == ghc->collectors.count)
                ghc->failed |= !VECTOR_PUSH(ghc->collectors, collector);
        }
    }
    return ghc->collectors.count > 0;
}

static bool findGenerations(Ghc *ghc)
{
    RtsProbe *kept = &ghc->target->rtsMap->probe, probe;
    if (kept->generations)
        return findCollectors(ghc);
    ghc->probe = &probe;
    for (size_t i = 0; i < ghc->pointers.count && !kept->generations; i++)
        if (readGenerations(ghc, ghc->pointers.items[i], &probe) && findCollectors(ghc))
            *kept = probe;
    ghc->probe = kept;
    return kept->generations != 0;
}

/* Two adjacent variables, each a multiple of a megablock, that enclose a block we know of. */
static bool findSpace(Ghc *ghc)
{
    Addr known = ghcWord(ghc, ghc->collectors.items[0].capability + CAPABILITY_CURRENT_BLOCK);
    for (size_t i = 0; i + 1 < ghc->variables.count; i++) {
        const Variable *pair = &ghc->variables.items[i];
        Span space = {pair[0].value, pair[1].value};
        if (pair[1].address == pair[0].address + WORD_BYTES && spanHolds(space, known) &&
            (space.start | space.end) % MEGABLOCK_BYTES == 0 &&
            memoryMappingAt(ghc->memory, space.start) && space.start > ghc->space.start) {
            ghc->space = space;
            ghc->spaceAt = pair[0].address;
        }
    }
    return ghc->spaceAt != 0;
}

bool ghcOpen(Ghc *ghc, Target *target, Memory *memory, Error *error)
{
    const RtsMap *map = target->rtsMap;
    *ghc = (Ghc){.target = target, .memory = memory, .probe = &map->probe};
    for (size_t i = 0; i < COUNT_OF(map->variables); i++)
        readVariables(ghc, map->variables[i]);
    bool wasStarted = map->probe.generations != 0, started = findGenerations(ghc);
    if (ghc->failed || memoryExhausted(memory))
        return failNoMemory(error);
    if (!started && wasStarted)
        return failWith(error, "the runtime has shut down");
    if (!started)
        return failWith(error, "the runtime has not started, or has shut down%s",
                        target->layout->tested ? "" : ", or this untested GHC's layout differs");
    if (!findSpace(ghc))
        return failWith(error, "the heap's address space cannot be found; a GHC configured with "
                               "--disable-large-address-space is not supported");
    return true;
}

void ghcClose(Ghc *ghc)
{
    free(ghc->variables.items);
    free(ghc->pointers.items);
    free(ghc->collectors.items);
}
