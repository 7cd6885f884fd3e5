#include "heap/Target.h"

#include "heap/ghc/Ghc.h"
#include "heap/names/Names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

Target *targetTwin(const Target *target)
{
    Target *twin = malloc(sizeof *twin);
    RtsMap *map = target->rtsMap ? malloc(sizeof *map) : NULL;
    if (!twin || (target->rtsMap && !map)) {
        free(twin);
        free(map);
        return NULL;
    }
    if (map)
        *map = *target->rtsMap;
    *twin = (Target){.layout = map ? &map->layout : target->layout,
                     .threaded = target->threaded,
                     .rtsMap = map,
                     .descriptor = target->descriptor,
                     .readHeap = target->readHeap,
                     .probe = target->probe,
                     .readsSparingly = true};
    memcpy(twin->version, target->version, sizeof twin->version);
    return twin;
}

void targetAdoptLayout(Target *target, const Layout *layout)
{
    if (target->rtsMap)
        target->rtsMap->layout = *layout;
}

void targetClose(Target *target)
{
    if (!target)
        return;
    if (target->names)
        namesClose(target->names);
    infoTablesFree(&target->infos);
    staticsFree(&target->statics);
    free(target->rtsMap);
    free(target);
}

bool targetProbe(Target *target, Memory *memory, RtsProbe *probe, Error *error)
{
    return target->probe ? target->probe(target, memory, probe, error)
                         : failWith(error, "this runtime has no counters to read");
}

/* The runtime counts a collection only for the oldest generation that it takes in. */
bool readGcCounters(const RtsProbe *probe, ReadBytes *read, void *source, GcCounters *counters)
{
    *counters = (GcCounters){0};
    for (unsigned i = 0; i < probe->generationCount; i++) {
        Addr start = probe->generations + i * probe->generationBytes;
        GenerationHead head;
        GenerationTail tail;
        if (!read(source, start, &head, sizeof head) || head.number != i ||
            !read(source, start + probe->generationBytes - sizeof tail, &tail, sizeof tail))
            return false;
        counters->collections += head.collections;
        counters->majorCollections = head.collections;
        counters->collectingMajor = tail.oldBlocks != 0;
        counters->collecting |= tail.oldBlocks || tail.scavengedLarge;
        counters->heapBytes +=
            (head.blockCount + head.largeBlockCount + head.compactBlockCount + tail.oldBlockCount) *
            BLOCK_BYTES;
    }
    uint64_t collecting;
    if (probe->collectingAt && read(source, probe->collectingAt, &collecting, sizeof collecting))
        counters->collecting |= collecting != 0;
    return probe->generationCount > 0;
}
