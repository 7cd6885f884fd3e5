#include "report/json/ReportFields.h"

#include "report/Ignore.h"
#include "report/json/Diff.h"
#include "report/json/Recording.h"
#include "report/json/Rows.h"

static void putEmptyArray(Builder *b, json_t *object, const char *key, const void *record)
{
    (void)record;
    putArray(b, object, key);
}

/* Samples */

static const Field FRAGMENTATION[] = {
    {"mapped", VALUE_OF(Fragmentation, mapped)},
    {"live", VALUE_OF(Fragmentation, live)},
    {"garbage", VALUE_OF(Fragmentation, garbage)},
    {"slop", VALUE_OF(Fragmentation, slop)},
    {"pinned_dead", VALUE_OF(Fragmentation, pinnedDead)},
    {"free_blocks", VALUE_OF(Fragmentation, freeBlocks)},
    {"free_megablocks", VALUE_OF(Fragmentation, freeMegablocks)},
    {"nursery", VALUE_OF(Fragmentation, nursery)},
    {"overhead", VALUE_OF(Fragmentation, overhead)},
    {0},
};

static const Field RETAINER_SET[] = {
    {"set", STRINGS_OF(RetainerRow, names, nameCount), .required = true},
    {"bytes", VALUE_OF(RetainerRow, bytes), .required = true},
    {"id", VALUE_OF(RetainerRow, id)},
    {0},
};

static bool wantsRetainers(const Builder *b, const void *record)
{
    (void)record;
    return b->options->profileRetainers;
}

static const Field SAMPLE[] = {
    {"seconds", VALUE_OF(Sample, facts.seconds)},
    {"live_bytes", VALUE_OF(Sample, liveBytes), .required = true},
    {"marked_bytes", VALUE_OF(Sample, markedBytes)},
    {"objects", VALUE_OF(Sample, objects)},
    {"pinned_padding", VALUE_OF(Sample, pinnedPadding)},
    {"pause_ms", VALUE_OF(Sample, facts.pauseMs)},
    {"after_major_gc", VALUE_OF(Sample, facts.afterMajorGc)},
    {"moment", WORD_OF(Sample, facts.moment, WORDS_MOMENT)},
    {"approximate", VALUE_OF(Sample, approximate)},
    {"invalid_closures", VALUE_OF(Sample, invalidClosures)},
    {"rss_bytes", VALUE_OF(Sample, facts.rssBytes)},
    {"work_stack_peak", VALUE_OF(Sample, workStackPeak)},
    {"work_stack_spills", VALUE_OF(Sample, workStackSpills)},
    {"fragmentation", OBJECT_OF(Sample, fragmentation, FRAGMENTATION)},
    {"census", OBJECTS_OF(Sample, census, censusCount, CENSUS_FIELDS)},
    {"retainers", OBJECTS_OF(Sample, retainers, retainerCount, RETAINER_SET),
     .when = wantsRetainers},
    {0},
};

/* Findings and holdings */

static const Field POINT[] = {
    {"seconds", VALUE_OF(HoldingPoint, seconds), .required = true},
    {"bytes", VALUE_OF(HoldingPoint, bytes), .required = true},
    {"thunks", VALUE_OF(HoldingPoint, thunks)},
    {"depth", VALUE_OF(HoldingPoint, depth)},
    {0},
};

static const Field FINDING_PLACE[] = {
    {"role", WORD_OF(FindingPlace, role, WORDS_PLACE_ROLE)},
    {INLINE_OF(FindingPlace, place, PLACE_FIELDS)},
    {0},
};

static const Field WRITER[] = {
    {INLINE_OF(Writer, place, PLACE_FIELDS)},
    {"callers", OBJECTS_OF(Writer, callers.items, callers.count, PLACE_FIELDS)},
    {"writes", VALUE_OF(Writer, writes)},
    {0},
};

static void putPlaceHolds(Builder *b, json_t *object, const char *key, const void *finding)
{
    putFlag(b, object, key, ((const Finding *)finding)->placeRole == PLACE_HOLDS);
}

static void putPlaceAdds(Builder *b, json_t *object, const char *key, const void *finding)
{
    putFlag(b, object, key, ((const Finding *)finding)->placeRole == PLACE_ADDS);
}

static bool isCollection(const Builder *b, const void *finding)
{
    (void)b;
    return ((const Finding *)finding)->collection != NULL;
}

static bool isOverBudget(const Builder *b, const void *finding)
{
    (void)b;
    return ((const Finding *)finding)->kind == FINDING_OVER_BUDGET;
}

static const Field FINDING[] = {
    {"kind", WORD_OF(Finding, kind, WORDS_FINDING_KIND), .required = true},
    {"bytes", VALUE_OF(Finding, bytes), .required = true},
    {"count", VALUE_OF(Finding, count)},
    {"foreign_bytes", VALUE_OF(Finding, foreignBytes)},
    {"path", STRINGS_OF(Finding, path.steps, path.count)},
    {INLINE_OF(Finding, place, PLACE_FIELDS)},
    {"places", OBJECTS_OF(Finding, places, placeCount, FINDING_PLACE)},
    {"subject", VALUE_OF(Finding, subject)},
    {"container", WORD_OF(Finding, container, WORDS_CONTAINER)},
    {"bytes_per_second", VALUE_OF(Finding, bytesPerSecond)},
    {"depth", VALUE_OF(Finding, depth)},
    {"waited_seconds", VALUE_OF(Finding, waitedSeconds)},
    {"place_holds", FIELD_FLAG, .put = putPlaceHolds},
    {"place_adds", FIELD_FLAG, .put = putPlaceAdds},
    {"allocated_at", OBJECTS_OF(Finding, allocatedAt.items, allocatedAt.count, PLACE_FIELDS)},
    {INLINE_OF(Finding, costCentres, COST_CENTRE_FIELDS)},
    {"holder", VALUE_OF(Finding, holder)},
    {"entries", VALUE_OF(Finding, entries), .when = isCollection, .orNull = true},
    {"collection", VALUE_OF(Finding, collection)},
    {"element", VALUE_OF(Finding, element)},
    {"examples", VALUE_OF(Finding, examples)},
    {"cause", WORD_OF(Finding, cause, WORDS_CAUSE)},
    {"evidence", VALUE_OF(Finding, evidence)},
    {"shared_fraction", VALUE_OF(Finding, sharedFraction)},
    {"doubt", VALUE_OF(Finding, doubt)},
    {"written_at", OBJECTS_OF(Finding, writtenAt.items, writtenAt.count, WRITER)},
    {"trimmed_at", OBJECTS_OF(Finding, trimmedAt.items, trimmedAt.count, WRITER)},
    {"history", OBJECTS_OF(Finding, history, historyCount, POINT)},
    {"budget_bytes", VALUE_OF(Finding, budgetBytes), .when = isOverBudget},
    {"held_bytes", VALUE_OF(Finding, heldBytes), .when = isOverBudget},
    {"ignored_by", FIELD_STRING, .byHand = true},
    {0},
};

static const Field HOLDING[] = {
    {"path", STRINGS_OF(Holding, path.steps, path.count)},
    {"holder", VALUE_OF(Holding, holder)},
    {INLINE_OF(Holding, place, PLACE_FIELDS)},
    {"trend", WORD_OF(Holding, trend, WORDS_TREND)},
    {"reported", VALUE_OF(Holding, reported)},
    {"bytes", VALUE_OF(Holding, bytes), .required = true},
    {"objects", VALUE_OF(Holding, objects)},
    {"thunks", VALUE_OF(Holding, thunks)},
    {"depth", VALUE_OF(Holding, depth)},
    {"seconds", VALUE_OF(Holding, seconds)},
    {"made_of", OBJECTS_OF(Holding, madeOf, madeOfCount, CENSUS_FIELDS)},
    {"history", OBJECTS_OF(Holding, history, historyCount, POINT)},
    {0},
};

const Field VERDICT_FIELDS[] = {
    {"findings", OBJECTS_OF(Report, findings, findingCount, FINDING), .required = true},
    {"ignored_findings", FIELD_OBJECTS, FINDING, .put = putEmptyArray},
    {"growth_judged", VALUE_OF(Report, growthJudged)},
    {"unjudged_because", VALUE_OF(Report, unjudgedBecause)},
    {"batch_bytes", VALUE_OF(Report, batchBytes)},
    {"holdings", OBJECTS_OF(Report, holdings, holdingCount, HOLDING)},
    {"latest_holdings", OBJECTS_OF(Report, latest, latestCount, HOLDING)},
    {0},
};

/* Blocks and megablocks */

static const Field LOST_GROUP[] = {
    {"descriptor", ADDRESS_OF(LostGroup, descriptor), .required = true},
    {"blocks", VALUE_OF(LostGroup, blocks), .required = true},
    {"address", ADDRESS_OF(LostGroup, start)},
    {"allocated_by", VALUE_OF(LostGroup, allocatedBy)},
    {0},
};

static void putEveryOwner(Builder *b, json_t *object, const char *key, const void *totals)
{
    json_t *owners = putObject(b, object, key);
    for (BlockOwner owner = 0; owner < OWNER_COUNT; owner++)
        putCount(b, owners, ownerKey(owner), ((const BlockTotals *)totals)->byOwner[owner]);
}

static const Field BLOCKS[] = {
    {"seconds", VALUE_OF(BlockTotals, seconds)},
    {"megablocks", VALUE_OF(BlockTotals, megablocks), .required = true},
    {"owned", VALUE_OF(BlockTotals, owned), .required = true},
    {"free", VALUE_OF(BlockTotals, free), .required = true},
    {"lost", VALUE_OF(BlockTotals, lost), .required = true},
    {"unchecked", VALUE_OF(BlockTotals, unchecked)},
    {"unchecked_because", VALUE_OF(BlockTotals, uncheckedBecause)},
    {"by_owner", FIELD_COUNTS, .put = putEveryOwner},
    {"lost_groups", OBJECTS_OF(BlockTotals, lostGroups, lostGroupCount, LOST_GROUP)},
    {0},
};

static const Field KEEPER[] = {
    {"name", VALUE_OF(KeeperRow, name)},
    {"objects", VALUE_OF(KeeperRow, objects)},
    {"bytes", VALUE_OF(KeeperRow, bytes)},
    {"megablocks", VALUE_OF(KeeperRow, megablocks)},
    {0},
};

static const Field SIZE_CLASS[] = {
    {"slot_bytes", VALUE_OF(SizeClassRow, slotBytes), .required = true},
    {"segments", VALUE_OF(SizeClassRow, segments)},
    {"live_slots", VALUE_OF(SizeClassRow, liveSlots)},
    {"dead_slots", VALUE_OF(SizeClassRow, deadSlots)},
    {"unused_slots", VALUE_OF(SizeClassRow, unusedSlots)},
    {"live_bytes", VALUE_OF(SizeClassRow, liveBytes)},
    {0},
};

static void putOwnersPresent(Builder *b, json_t *object, const char *key, const void *record)
{
    const MegablockRow *row = record;
    json_t *owners = putObject(b, object, key);
    for (BlockOwner owner = 0; owner < OWNER_COUNT; owner++)
        if (row->blocks[owner] > 0)
            putCount(b, owners, ownerKey(owner), row->blocks[owner]);
}

static const Field MEGABLOCK[] = {
    {"address", ADDRESS_OF(MegablockRow, address), .required = true},
    {"live_bytes", VALUE_OF(MegablockRow, liveBytes)},
    {"blocks", FIELD_COUNTS, .put = putOwnersPresent, .required = true},
    {0},
};

static bool hasSegments(const Builder *b, const void *use)
{
    (void)b;
    return ((const MegablockUse *)use)->sizeClasses != NULL;
}

static const Field MEGABLOCK_USE[] = {
    {"seconds", VALUE_OF(MegablockUse, seconds)},
    {"returnable", VALUE_OF(MegablockUse, returnable)},
    {"sparse", VALUE_OF(MegablockUse, sparse)},
    {"peak_megablocks", VALUE_OF(MegablockUse, peakMegablocks)},
    {"peak_unused_bytes", VALUE_OF(MegablockUse, peakUnusedBytes)},
    {"peak_is_exact", VALUE_OF(MegablockUse, peakIsExact)},
    {"keepers", OBJECTS_OF(MegablockUse, keepers, keeperCount, KEEPER)},
    {"empty_segments", VALUE_OF(MegablockUse, emptySegments), .when = hasSegments},
    {"size_classes", OBJECTS_OF(MegablockUse, sizeClasses, sizeClassCount, SIZE_CLASS),
     .when = hasSegments},
    {"map", OBJECTS_OF(MegablockUse, rows, count, MEGABLOCK)},
    {0},
};

/* The other analyses */

static const Field LEFTOVERS[] = {
    {"stable_pointers", VALUE_OF(Leftovers, stablePointers)},
    {"stable_pointer_bytes", VALUE_OF(Leftovers, stablePointerBytes)},
    {"threads", VALUE_OF(Leftovers, threads)},
    {"thread_bytes", VALUE_OF(Leftovers, threadBytes)},
    {0},
};

static const Field DOMINATOR[] = {
    {"name", VALUE_OF(DominatorNode, name)},
    {"constructor", VALUE_OF(DominatorNode, constructor)},
    {"parent", VALUE_OF(DominatorNode, parent)},
    {"objects", VALUE_OF(DominatorNode, objects)},
    {"self_bytes", VALUE_OF(DominatorNode, selfBytes), .required = true},
    {"retained_bytes", VALUE_OF(DominatorNode, retainedBytes), .required = true},
    {0},
};

static const Field THUNK_NODE[] = {
    {"closure", VALUE_OF(ThunkNode, name)},
    {INLINE_OF(ThunkNode, place, PLACE_FIELDS)},
    {"is_thunk", VALUE_OF(ThunkNode, isThunk)},
    {"objects", VALUE_OF(ThunkNode, objects)},
    {"bytes", VALUE_OF(ThunkNode, bytes)},
    {"depth", VALUE_OF(ThunkNode, depth)},
    {"reachable_thunks", VALUE_OF(ThunkNode, reachableThunks)},
    {0},
};

static const Field THUNK_EDGE[] = {
    {"from", VALUE_OF(ThunkEdge, from), .required = true},
    {"to", VALUE_OF(ThunkEdge, to), .required = true},
    {"pointers", VALUE_OF(ThunkEdge, pointers)},
    {0},
};

static const Field THUNK_GRAPH[] = {
    {"nodes", OBJECTS_OF(Report, thunkNodes, thunkNodeCount, THUNK_NODE), .required = true},
    {"edges", OBJECTS_OF(Report, thunkEdges, thunkEdgeCount, THUNK_EDGE), .required = true},
    {0},
};

static bool wantsThunkGraph(const Builder *b, const void *record)
{
    (void)record;
    return b->options->thunkGraphFile != NULL;
}

static const Field WASTE_TOTALS[] = {
    {"bytes", VALUE_OF(Waste, bytes)},
    {"live_bytes", VALUE_OF(Waste, liveBytes)},
    {0},
};

static const Field INDIRECTEE[] = {
    {"state", WORD_OF(BlackholeRow, kind, WORDS_INDIRECTEE), .required = true},
    {"indirectee", VALUE_OF(BlackholeRow, indirectee)},
    {"count", VALUE_OF(BlackholeRow, count), .required = true},
    {0},
};

static const Field CONTENTION[] = {
    {INLINE_OF(ContentionRow, place, PLACE_FIELDS)},
    {"threads", VALUE_OF(ContentionRow, threads)},
    {"most_at_once", VALUE_OF(ContentionRow, mostAtOnce)},
    {"waited_seconds", VALUE_OF(ContentionRow, waitedSeconds)},
    {0},
};

static const Field BLACKHOLES[] = {
    {"measured", VALUE_OF(Blackholes, measured)},
    {"indirectees", OBJECTS_OF(Blackholes, rows, rowCount, INDIRECTEE)},
    {"contention", OBJECTS_OF(Blackholes, contention, contentionCount, CONTENTION)},
    {0},
};

static const Field SANITY[] = {
    {"checked", VALUE_OF(Sanity, checked)},
    {"fault_count", VALUE_OF(Sanity, faultCount)},
    {"faults", STRINGS_OF(Sanity, faults, listedCount)},
    {0},
};

static const Field REPORT[] = {
    {MORE_OF(VERDICT_FIELDS)},
    {"notes", STRINGS_OF(Report, notes, noteCount)},
    {"samples_taken", VALUE_OF(Report, samplesTaken)},
    {"max_residency_bytes", VALUE_OF(Report, maxResidency)},
    {"grown_bytes", VALUE_OF(Report, grownBytes)},
    {"end_unseen", VALUE_OF(Report, endUnseen)},
    {"blocks", OBJECT_OF(Report, blocks, BLOCKS), .required = true},
    {"leftovers", OBJECT_OF(Report, leftovers, LEFTOVERS)},
    {"peak", OBJECT_OF(Report, peak, SAMPLE), .required = true},
    {"samples", OBJECTS_OF(Report, samples, sampleCount, SAMPLE), .required = true},
    {"dominators", OBJECTS_OF(Report, dominators, dominatorCount, DOMINATOR)},
    {"dominators_seconds", VALUE_OF(Report, dominatorSeconds)},
    {"thunk_graph", GROUP_OF(THUNK_GRAPH), .when = wantsThunkGraph},
    {"megablock_use", OBJECT_OF(Report, megablocks, MEGABLOCK_USE)},
    {"waste", OBJECTS_OF(Report, waste.rows, waste.count, WASTE_FIELDS)},
    {"waste_totals", OBJECT_OF(Report, waste, WASTE_TOTALS)},
    {"waste_seconds", VALUE_OF(Report, waste.seconds)},
    {"blackholes", OBJECT_OF(Report, blackholes, BLACKHOLES)},
    {"sanity", OBJECT_OF(Report, sanity, SANITY)},
    {0},
};

/* The run */

static bool hasUnreadZstd(const Builder *b, const void *build)
{
    (void)b;
    return ((const BuildFacts *)build)->hasUnreadZstd;
}

static bool cannotHaveLines(const Builder *b, const void *build)
{
    (void)b;
    return ((const BuildFacts *)build)->cannotHaveLines;
}

static bool knowsTool(const Builder *b, const void *build)
{
    (void)b;
    return ((const BuildFacts *)build)->tool;
}

static const Field BUILD[] = {
    {"symbols", VALUE_OF(BuildFacts, hasSymbols)},
    {"lines", VALUE_OF(BuildFacts, hasLines)},
    {"info_table_map", VALUE_OF(BuildFacts, hasInfoMap)},
    {"distinct_constructor_tables", VALUE_OF(BuildFacts, distinctConstructors)},
    {"tool", VALUE_OF(BuildFacts, tool), .when = knowsTool},
    {"unread_zstd", VALUE_OF(BuildFacts, hasUnreadZstd), .when = hasUnreadZstd},
    {"no_dwarf", VALUE_OF(BuildFacts, cannotHaveLines), .when = cannotHaveLines},
    {0},
};

static bool knowsBuild(const Builder *b, const void *source)
{
    (void)b;
    return ((const DocumentSource *)source)->report.build.known;
}

static bool knowsProcess(const Builder *b, const void *source)
{
    (void)b;
    return ((const DocumentSource *)source)->run.process != NULL;
}

static const Field TARGET[] = {
    {"runtime", VALUE_OF(DocumentSource, report.runtime), .required = true},
    {"version", VALUE_OF(DocumentSource, report.version)},
    {"threaded", VALUE_OF(DocumentSource, report.threaded)},
    {"version_tested", VALUE_OF(DocumentSource, report.versionTested)},
    {"build", OBJECT_OF(DocumentSource, report.build, BUILD), .when = knowsBuild, .orNull = true},
    {"command", STRINGS_OF(DocumentSource, run.command, commandCount)},
    {"ending", VALUE_OF(DocumentSource, run.ending)},
    {"pid", VALUE_OF(DocumentSource, process.pid), .when = knowsProcess, .orNull = true},
    {"launcher", VALUE_OF(DocumentSource, process.isLauncher), .when = knowsProcess},
    {"seconds", VALUE_OF(DocumentSource, process.seconds), .when = knowsProcess},
    {"unseen_seconds", VALUE_OF(DocumentSource, process.unseenSeconds), .when = knowsProcess},
    {0},
};

static const Field REQUESTED[] = {
    {"fragmentation", VALUE_OF(Options, fragmentation)},
    {"blackholes", VALUE_OF(Options, blackholes)},
    {"sanity", VALUE_OF(Options, sanity)},
    {"retainers", VALUE_OF(Options, profileRetainers)},
    {"values", VALUE_OF(Options, values)},
    {0},
};

const Field IGNORE_RULE_FIELDS[] = {
    {"rule", VALUE_OF(IgnoreRule, text), .required = true},
    {"file", VALUE_OF(IgnoreRule, file)},
    {"line", VALUE_OF(IgnoreRule, line)},
    {0},
};

const Field DOCUMENT_FIELDS[] = {
    {"generator", VALUE_OF(DocumentSource, generator)},
    {"unfinished", VALUE_OF(DocumentSource, run.unfinished)},
    {"target", GROUP_OF(TARGET), .required = true},
    {"requested", OBJECT_OF(DocumentSource, options, REQUESTED)},
    {INLINE_OF(DocumentSource, report, REPORT)},
    {"other_processes", FIELD_OBJECTS, .put = putEmptyArray}, /* each is a document */
    {"run_notes", FIELD_STRINGS, .byHand = true},
    {"unused_ignores", FIELD_OBJECTS, IGNORE_RULE_FIELDS, .byHand = true},
    {"diff", FIELD_OBJECT, DIFF_FIELDS, .byHand = true},
    {"recording", FIELD_OBJECT, RECORDING_FIELDS, .byHand = true},
    {0},
};
