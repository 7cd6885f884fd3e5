#include "ReportFixture.h"

#include "base/Pool.h"

#define MIB (UINT64_C(1) << 20)

static const char *STEPS[] = {"thread 1", "STACK", "MVAR", "THUNK_1_0 x 800,000"};
static const char *TABLE[] = {"CAF Main.table", "Bin x 17"};
static const char *SET[] = {"MVAR", "Main.bump"};
static const char *MANY[] = {"MANY"};
static const char *NOTES[] = {"one sample was skipped"};
static const CensusRow CENSUS[] = {{"THUNK_1_0", 800000, 19200000, NULL},
                                   {"ghc-prim:GHC.Types.:", 1000, 24000, NULL}};
static const RetainerRow RETAINERS[] = {{7, SET, 2, 19200000}, {1, MANY, 1, 24000}};
static const LostGroup LOST[] = {{0x4200b00300, 0x4200b0c000, 7, "forget (lost-blocks.c:21)"}};
static const HoldingPoint HISTORY[] = {{0.5, MIB, 0, 0}, {2, MIB, 0, 0}};
static const KeeperRow KEEPERS[] = {{"ARR_WORDS", 90, 4320, 11}};
static const ThunkEdge EDGES[] = {{0, 1, 1}, {1, 1, 799999}};

static const Sample SAMPLES[] = {
    {.facts = {.seconds = 0.5, .pauseMs = 1.25, .rssBytes = 12 * MIB},
     .liveBytes = MIB,
     .objects = 40000,
     .fragmentation = {.mapped = 8 * MIB, .live = MIB, .freeBlocks = 6 * MIB, .nursery = MIB}},
    {.facts = {.seconds = 2, .afterMajorGc = true, .rssBytes = 70 * MIB},
     .liveBytes = 19224000,
     .objects = 801000,
     .fragmentation = {64 * MIB, 19224000, 2 * MIB, MIB, 20 * MIB - 19224000, 30 * MIB, 9 * MIB,
                       MIB, MIB},
     .census = CENSUS,
     .censusCount = 2,
     .retainers = RETAINERS,
     .retainerCount = 2,
     .workStackPeak = 16,
     .workStackSpills = 3},
};

static const Finding FINDINGS[] = {
    {.kind = FINDING_THUNK_CHAIN,
     .cause = CAUSE_LAZY_WRITE,
     .container = CONTAINER_MVAR,
     .bytes = 19200000,
     .count = 800000,
     .path = {STEPS, 4},
     .place = {"Main.bump", true, "LazyMVar.hs:11", .type = "Int"},
     .bytesPerSecond = 9 * MIB,
     .depth = 800000,
     .sharedFraction = 0.25},
    {.kind = FINDING_LOST_BLOCKS, .bytes = 28672, .count = 7},
    {.kind = FINDING_THREADS,
     .bytes = 8 * MIB,
     .count = 8000,
     .path = {STEPS, 2},
     .subject = "an MVar",
     .doubt = "they may be idle workers"},
};

static const Holding HOLDINGS[] = {
    {.path = {STEPS, 4}, .trend = TREND_GROWING, .reported = true, .bytes = 19200000},
    {.path = {TABLE, 2},
     .trend = TREND_LEVELLED,
     .bytes = MIB,
     .history = HISTORY,
     .historyCount = 2},
};

static const DominatorNode DOMINATORS[] = {{"all", 0, 0, 0, 19224000, NULL},
                                           {"MVAR", 0, 1, 32, 19200000, NULL},
                                           {"THUNK_1_0", 1, 800000, 19199968, 19199968, NULL},
                                           {"CAF Main.table", 0, 1000, 24000, 24000, NULL}};

static const ThunkNode THUNKS[] = {
    {.name = "MVAR", .objects = 1, .bytes = 32},
    {"THUNK_1_0",
     {"Main.bump", true, .location = "LazyMVar.hs:11"},
     true,
     800000,
     19200000,
     800000,
     800000},
};

static const MegablockRow MEGABLOCKS[] = {
    {0x4200000000, {[OWNER_NURSERY] = 252}, 0},
    {0x4200100000, {[OWNER_PINNED] = 12, [OWNER_FREE] = 240}, 4320},
};

static const BlackholeRow BLACKHOLES[] = {{INDIRECTEE_VALUE, "I#", 51200},
                                          {INDIRECTEE_THREAD, "TSO", 12},
                                          {INDIRECTEE_QUEUE, "BLOCKING_QUEUE", 3}};
static const ContentionRow CONTENTION[] = {
    {{"Main.shared", false, .location = "Shared.hs:9"}, 8, 7, 1.5}};

Report fullReport(void)
{
    return (Report){
        .runtime = "ghc",
        .version = "9.0.2",
        .threaded = true,
        .versionTested = true,
        .samples = SAMPLES,
        .sampleCount = 2,
        .samplesTaken = 2,
        .growthJudged = true,
        .peak = SAMPLES[1],
        .blocks =
            {.megablocks = 2,
             .owned = 257,
             .free = 240,
             .lost = 7,
             .byOwner =
                 {[OWNER_LOST] = 7, [OWNER_FREE] = 240, [OWNER_NURSERY] = 252, [OWNER_LARGE] = 5},
             .lostGroups = LOST,
             .lostGroupCount = 1},
        .leftovers = {40, 2048, 8003, 8 * MIB},
        .findings = FINDINGS,
        .findingCount = COUNT_OF(FINDINGS),
        .holdings = HOLDINGS,
        .holdingCount = 2,
        .dominators = DOMINATORS,
        .dominatorCount = 4,
        .thunkNodes = THUNKS,
        .thunkNodeCount = 2,
        .thunkEdges = EDGES,
        .thunkEdgeCount = 2,
        .build = {.known = true, .hasSymbols = true},
        .megablocks = {MEGABLOCKS, 2, 9, 11, KEEPERS, 1, .peakMegablocks = 64, 5 * MIB, true},
        .blackholes = {true, BLACKHOLES, 3, CONTENTION, 1},
        .sanity = {.checked = true},
        .notes = NOTES,
        .noteCount = 1,
    };
}

#define BAD HOSTILE_NAME
#define BAD_PLACE                                                                                  \
    {                                                                                              \
        BAD, true, BAD, BAD, BAD, .file = BAD                                                      \
    }

Report hostileReport(void)
{
    static const char *names[] = {BAD, BAD};
    static const CensusRow census[] = {{BAD, 1, 16, NULL}};
    static const RetainerRow retainers[] = {{3, names, 2, 16}};
    static const LostGroup lost[] = {{0x4200b00300, 0x4200b0c000, 7, BAD}};
    static const Finding findings[] = {{.kind = FINDING_GROWTH,
                                        .path = {names, 2},
                                        .place = BAD_PLACE,
                                        .subject = BAD,
                                        .doubt = BAD},
                                       {.kind = FINDING_LOST_BLOCKS}};
    static const Holding holdings[] = {{.path = {names, 2}, .place = BAD_PLACE}};
    static const DominatorNode dominators[] = {{BAD, 0, 0, 0, 16, BAD}, {BAD, 0, 1, 16, 16, BAD}};
    static const ThunkNode thunks[] = {{.name = BAD, .place = BAD_PLACE}, {.name = BAD}};
    static const KeeperRow keepers[] = {{BAD, 1, 1, 1}};
    static const BlackholeRow blackholes[] = {{INDIRECTEE_VALUE, BAD, 1}};
    static const ContentionRow contention[] = {{BAD_PLACE, 1, 1, 1}};
    Report report = fullReport();
    report.runtime = report.version = report.blocks.uncheckedBecause = BAD;
    report.versionTested = false;
    report.blocks.unchecked = 1;
    report.blocks.lostGroups = lost;
    report.peak.census = census;
    report.peak.retainers = retainers;
    report.peak.censusCount = report.peak.retainerCount = report.holdingCount = 1;
    report.findings = findings;
    report.holdings = holdings;
    report.dominators = dominators;
    report.findingCount = report.dominatorCount = 2;
    report.thunkNodes = thunks;
    report.megablocks.keepers = keepers;
    report.blackholes = (Blackholes){true, blackholes, 1, contention, 1};
    report.sanity = (Sanity){true, 2, names, 2};
    report.notes = names;
    return report;
}

json_t *documentWithEverything(const Report *report)
{
    Options options = {.fragmentation = true,
                       .blackholes = true,
                       .sanity = true,
                       .profileRetainers = true,
                       .thunkGraphFile = "thunks.dot"};
    RunFacts run = {(char *const[]){"./bin/Server", "--port=1", NULL}, "exited with 0",
                    .options = &options};
    return documentOf(report, &run, &(Error){0});
}
