#include "heap/Ghc.h"
#include "heap/Names.h"
#include "heap/Stgrun.h"

#include <stdio.h>
#include <stdlib.h>

Target *targetCreate(const Layout *layout, const char *version, bool threaded, ReadHeap *readHeap,
                     Memory *memory, Error *error)
{
    Target *target = calloc(1, sizeof *target);
    if (!target) {
        failNoMemory(error);
        return NULL;
    }
    *target = (Target){.layout = layout, .threaded = threaded, .readHeap = readHeap};
    snprintf(target->version, sizeof target->version, "%s", version);
    target->names = namesOpen(target, memory, error);
    if (target->names)
        return target;
    targetClose(target);
    return NULL;
}

static const Layout *layoutOfBuild(const GhcBuild *build, Error *error)
{
    const Layout *layout = layoutOfGhc(build->major, build->minor, build->patch);
    if (!layout)
        failWith(error, "GHC %s is too old; build the program with GHC 8.10 or later",
                 build->version);
    else if (build->profiled)
        failWith(error, "a program built with -prof is not supported, because its closures have "
                        "another layout; build it without -prof");
    return build->profiled ? NULL : layout;
}

Target *targetOpen(Memory *memory, Error *error)
{
    Addr descriptor = stgrunFind(memory);
    if (descriptor)
        return targetOfStgrun(memory, descriptor, error);
    GhcBuild build;
    const Layout *layout =
        ghcRecognise(memory, &build, error) ? layoutOfBuild(&build, error) : NULL;
    if (!layout)
        return NULL;
    Target *target =
        targetCreate(layout, build.version, build.threaded, ghcReadHeap, memory, error);
    if (!target)
        return NULL;
    target->rtsMap = malloc(sizeof build.map);
    if (!target->rtsMap) {
        targetClose(target);
        failNoMemory(error);
        return NULL;
    }
    *target->rtsMap = build.map;
    target->rtsMap->layout = *layout;
    target->layout = &target->rtsMap->layout;
    return target;
}

void targetClose(Target *target)
{
    if (!target)
        return;
    if (target->names)
        namesClose(target->names);
    infoTablesFree(&target->infos);
    free(target->rtsMap);
    free(target);
}

bool targetProbe(Target *target, Memory *memory, RtsProbe *probe, Error *error)
{
    if (target->descriptor)
        return stgrunProbe(target, memory, probe, error);
    RtsMap *map = target->rtsMap;
    if (!map)
        return failWith(error, "only a GHC runtime can be probed");
    if (!map->probe.generations) {
        Ghc ghc;
        if (!ghcOpen(&ghc, target, memory, error))
            map->probe = (RtsProbe){0};
        ghcClose(&ghc);
    }
    *probe = map->probe;
    return probe->generations != 0;
}

/* The runtime counts a collection only for the oldest generation that it takes in. */
bool rtsPulse(const RtsProbe *probe, ReadBytes *read, void *source, RtsPulse *pulse)
{
    *pulse = (RtsPulse){0};
    for (unsigned i = 0; i < probe->generationCount; i++) {
        Addr start = probe->generations + i * probe->generationBytes;
        GenerationHead head;
        GenerationTail tail;
        if (!read(source, start, &head, sizeof head) || head.number != i ||
            !read(source, start + probe->generationBytes - sizeof tail, &tail, sizeof tail))
            return false;
        pulse->collections += head.collections;
        pulse->majorCollections = head.collections;
        pulse->collectingMajor = tail.oldBlocks != 0;
        pulse->collecting |= tail.oldBlocks || tail.scavengedLarge;
        pulse->oldBytes =
            (head.blockCount + head.largeBlockCount + head.compactBlockCount + tail.oldBlockCount) *
            BLOCK_BYTES;
        pulse->heapBytes += pulse->oldBytes;
    }
    uint64_t collecting;
    if (probe->collectingAt && read(source, probe->collectingAt, &collecting, sizeof collecting))
        pulse->collecting |= collecting != 0;
    return probe->generationCount > 0;
}
