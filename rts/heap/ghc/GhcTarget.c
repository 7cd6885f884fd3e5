/* The Target of a stock GHC program. */
#include "heap/ghc/Ghc.h"

#include <stdlib.h>

static const Layout *layoutOfBuild(const GhcBuild *build, Error *error)
{
    const Layout *layout = layoutOfGhc(build->major, build->minor, build->patch);
    if (!layout)
        failWith(error, "GHC %s is too old; build the program with GHC 8.10 or later",
                 build->version);
    return layout;
}

/* From 9.2.4, a debugging runtime keeps a state before each segment's marks. */
static Layout adaptToBuild(Layout row, const GhcBuild *build, const Machine *machine)
{
    bool isRecent = row.since > 90200 || (row.since == 90200 && build->patch >= 4);
    row.profileWords = build->profiled ? PROFILE_WORDS : 0;
    row.segmentMarks = build->debugging && isRecent ? SEGMENT_HEADER_BYTES : SEGMENT_MARKS;
    row.separateSrt = row.since < machine->inlineSrtSince;
    return row;
}

static bool probeGhc(Target *target, Memory *memory, RtsProbe *probe, Error *error)
{
    RtsMap *map = target->rtsMap;
    if (!map->probe.generations) {
        Ghc ghc;
        if (!ghcOpen(&ghc, target, memory, error))
            map->probe = (RtsProbe){0};
        ghcClose(&ghc);
    }
    *probe = map->probe;
    return probe->generations != 0;
}

Target *targetOfGhc(const GhcBuild *build, Memory *memory, Error *error)
{
    const Layout *layout = layoutOfBuild(build, error);
    if (!layout)
        return NULL;
    Target *target =
        targetCreate(layout, build->version, build->threaded, ghcReadHeap, memory, error);
    if (!target)
        return NULL;
    target->rtsMap = malloc(sizeof build->map);
    if (!target->rtsMap) {
        targetClose(target);
        failNoMemory(error);
        return NULL;
    }
    *target->rtsMap = build->map;
    target->rtsMap->layout = adaptToBuild(*layout, build, memoryMachine(memory));
    target->layout = &target->rtsMap->layout;
    target->probe = probeGhc;
    return target;
}
