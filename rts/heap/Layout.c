/* One row for each runtime. docs/compatibility.md says how to add one; tests/layouts checks a row
 * against its compiler's headers. */
#include "heap/Layout.h"

#include "base/Pool.h"

/* clang-format off */
#define TSO_UNLABELLED(idBytes) { \
    .bytes = 120, .whatNext = {32, 2}, .whyBlocked = {34, 2}, .blockInfo = {40, 8}, \
    .id = {48, idBytes}, .trec = {80, 8}, .blockedExceptions = {88, 8}, .blockingQueues = {96, 8}}
#define TSO_LABELLED { \
    .bytes = 128, .whatNext = {32, 2}, .whyBlocked = {34, 2}, .blockInfo = {40, 8}, \
    .id = {48, 8}, .trec = {80, 8}, .label = {88, 8}, .blockedExceptions = {96, 8}, \
    .blockingQueues = {104, 8}}
#define TSO_WIDE_STATE { \
    .bytes = 136, .whatNext = {32, 2}, .whyBlocked = {40, 4}, .blockInfo = {48, 8}, \
    .id = {56, 8}, .trec = {88, 8}, .label = {96, 8}, .blockedExceptions = {104, 8}, \
    .blockingQueues = {112, 8}}

#define CAPABILITY_FIRST \
    {.pinnedBlock = 1144, .pinnedBlocks = 1152, .weaks = 1160, .inbox = 1272}
#define CAPABILITY_WITH_POOL \
    {.pinnedBlock = 1144, .pinnedBlocks = 1152, .pinnedEmpty = 1160, .weaks = 1168, .inbox = 1280}
#define CAPABILITY_WITH_SEGMENTS \
    {.pinnedBlock = 1152, .pinnedBlocks = 1160, .pinnedEmpty = 1168, .weaks = 1176, .inbox = 1288}

static const Layout ghcRows[] = {
    {"ghc", "8.10", .since = 81001, .tested = true, .closureTypes = 64, .tso = TSO_UNLABELLED(4),
     .capability = CAPABILITY_FIRST},
    {"ghc", "9.0", .since = 90001, .tested = true, .closureTypes = 64, .tso = TSO_UNLABELLED(8),
     .capability = CAPABILITY_FIRST},
    {"ghc", "9.2", .since = 90200, .tested = true, .closureTypes = 64, .tso = TSO_UNLABELLED(8),
     .capability = CAPABILITY_WITH_POOL, .censusOfArrays = true},
    {"ghc", "9.2", .since = 90206, .closureTypes = 64, .tso = TSO_UNLABELLED(8),
     .capability = CAPABILITY_WITH_SEGMENTS, .censusOfArrays = true},
    {"ghc", "9.4", .since = 90400, .closureTypes = 64, .tso = TSO_UNLABELLED(8),
     .capability = CAPABILITY_WITH_POOL, .censusOfArrays = true},
    {"ghc", "9.4", .since = 90405, .closureTypes = 64, .tso = TSO_UNLABELLED(8),
     .capability = CAPABILITY_WITH_SEGMENTS, .censusOfArrays = true},
    {"ghc", "9.6", .since = 90600, .closureTypes = 65, .tso = TSO_LABELLED,
     .capability = CAPABILITY_WITH_POOL, .censusOfArrays = true, .firstStablePointer = 1},
    {"ghc", "9.6", .since = 90602, .tested = true, .closureTypes = 65, .tso = TSO_LABELLED,
     .capability = CAPABILITY_WITH_SEGMENTS, .censusOfArrays = true, .firstStablePointer = 1},
    {"ghc", "9.8", .since = 90700, .tested = true, .closureTypes = 65, .tso = TSO_LABELLED,
     .capability = CAPABILITY_WITH_SEGMENTS, .censusOfArrays = true, .firstStablePointer = 1},
    {"ghc", "9.8", .since = 90803, .tested = true, .closureTypes = 65, .tso = TSO_LABELLED,
     .capability = CAPABILITY_WITH_SEGMENTS, .censusOfArrays = true, .firstStablePointer = 1,
     .numbersSizeClasses = true},
    {"ghc", "9.10", .since = 91000, .tested = true, .closureTypes = 65, .tso = TSO_WIDE_STATE,
     .capability = CAPABILITY_WITH_SEGMENTS, .censusOfArrays = true, .firstStablePointer = 1,
     .numbersSizeClasses = true},
    {"ghc", "9.12", .since = 91100, .closureTypes = 65, .tso = TSO_WIDE_STATE,
     .capability = CAPABILITY_WITH_SEGMENTS, .censusOfArrays = true, .firstStablePointer = 1,
     .numbersSizeClasses = true},
    {"ghc", "9.14", .since = 91300, .closureTypes = 66, .tso = TSO_WIDE_STATE,
     .capability = CAPABILITY_WITH_SEGMENTS, .censusOfArrays = true, .firstStablePointer = 1,
     .numbersSizeClasses = true},
};

static const Layout stgrunRow = {
    "stgrun", "0", .tested = true, .closureTypes = 64, .tso = TSO_UNLABELLED(8),
    .namesAtInfoPointer = true};
/* clang-format on */

const Layout *layoutOfGhc(unsigned major, unsigned minor, unsigned patch)
{
    /* A development build has a date for its patch level. */
    unsigned version = major * 10000 + minor * 100 + (patch < 99 ? patch : 99);
    for (size_t i = COUNT_OF(ghcRows); i-- > 0;)
        if (version >= ghcRows[i].since)
            return &ghcRows[i];
    return NULL;
}

const Layout *ghcLayouts(size_t *count)
{
    *count = COUNT_OF(ghcRows);
    return ghcRows;
}

const Layout *layoutOfStgrun(void)
{
    return &stgrunRow;
}
