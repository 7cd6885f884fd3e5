/* Report to JSON. */
#include "report/json/Document.h"

#include "report/Vocabulary.h"
#include "report/json/JsonBuilder.h"
#include "report/json/Recording.h"
#include "report/json/Rows.h"
#include "report/json/WriterJson.h"

#include <string.h>

static void putFragmentation(Builder *b, json_t *parent, const Fragmentation *parts)
{
    json_t *object = putObject(b, parent, "fragmentation");
    putCount(b, object, "mapped", parts->mapped);
    putCount(b, object, "live", parts->live);
    putCount(b, object, "garbage", parts->garbage);
    putCount(b, object, "slop", parts->slop);
    putCount(b, object, "pinned_dead", parts->pinnedDead);
    putCount(b, object, "free_blocks", parts->freeBlocks);
    putCount(b, object, "free_megablocks", parts->freeMegablocks);
    putCount(b, object, "nursery", parts->nursery);
    putCount(b, object, "overhead", parts->overhead);
}

static void fillSample(Builder *b, json_t *object, const Sample *sample, bool retainers)
{
    putReal(b, object, "seconds", sample->facts.seconds);
    putCount(b, object, "live_bytes", sample->liveBytes);
    putCount(b, object, "marked_bytes", sample->markedBytes);
    putCount(b, object, "objects", sample->objects);
    putCount(b, object, "pinned_padding", sample->pinnedPadding);
    putReal(b, object, "pause_ms", sample->facts.pauseMs);
    putFlag(b, object, "after_major_gc", sample->facts.afterMajorGc);
    putString(b, object, "moment", momentKey(sample->facts.moment));
    putFlag(b, object, "approximate", sample->approximate);
    putCount(b, object, "invalid_closures", sample->invalidClosures);
    putCount(b, object, "rss_bytes", sample->facts.rssBytes);
    putCount(b, object, "work_stack_peak", sample->workStackPeak);
    putCount(b, object, "work_stack_spills", sample->workStackSpills);
    putFragmentation(b, object, &sample->fragmentation);
    json_t *rows = putArray(b, object, "census");
    for (size_t i = 0; i < sample->censusCount; i++)
        putCensusRow(b, rows, &sample->census[i]);
    if (!retainers)
        return;
    rows = putArray(b, object, "retainers");
    for (size_t i = 0; i < sample->retainerCount; i++) {
        const RetainerRow *set = &sample->retainers[i];
        json_t *row = putObject(b, rows, NULL);
        putStrings(b, row, "set", set->names, set->nameCount);
        putCount(b, row, "bytes", set->bytes);
        putCount(b, row, "id", set->id);
    }
}

static void putSamples(Builder *b, json_t *document, const Report *report, bool retainers)
{
    json_t *samples = putArray(b, document, "samples");
    for (size_t i = 0; i < report->sampleCount && !b->failed; i++)
        fillSample(b, putObject(b, samples, NULL), &report->samples[i], retainers);
}

static void putBlocks(Builder *b, json_t *document, const BlockTotals *totals)
{
    json_t *object = putObject(b, document, "blocks");
    putReal(b, object, "seconds", totals->seconds);
    putCount(b, object, "megablocks", totals->megablocks);
    putCount(b, object, "owned", totals->owned);
    putCount(b, object, "free", totals->free);
    putCount(b, object, "lost", totals->lost);
    putCount(b, object, "unchecked", totals->unchecked);
    putString(b, object, "unchecked_because", totals->uncheckedBecause);
    json_t *owners = putObject(b, object, "by_owner");
    for (BlockOwner owner = 0; owner < OWNER_COUNT; owner++)
        putCount(b, owners, ownerKey(owner), totals->byOwner[owner]);
    json_t *groups = putArray(b, object, "lost_groups");
    for (size_t i = 0; i < totals->lostGroupCount; i++) {
        const LostGroup *group = &totals->lostGroups[i];
        json_t *row = putObject(b, groups, NULL);
        putAddress(b, row, "descriptor", group->descriptor);
        putCount(b, row, "blocks", group->blocks);
        putAddress(b, row, "address", group->start);
        putString(b, row, "allocated_by", group->allocatedBy);
    }
}

static void putLeftovers(Builder *b, json_t *document, const Leftovers *leftovers)
{
    json_t *object = putObject(b, document, "leftovers");
    putCount(b, object, "stable_pointers", leftovers->stablePointers);
    putCount(b, object, "stable_pointer_bytes", leftovers->stablePointerBytes);
    putCount(b, object, "threads", leftovers->threads);
    putCount(b, object, "thread_bytes", leftovers->threadBytes);
}

static void putHistory(Builder *b, json_t *row, const HoldingPoint *points, size_t count)
{
    json_t *history = putArray(b, row, "history");
    for (size_t i = 0; i < count; i++) {
        json_t *point = putObject(b, history, NULL);
        putReal(b, point, "seconds", points[i].seconds);
        putCount(b, point, "bytes", points[i].bytes);
        putCount(b, point, "thunks", points[i].thunks);
        putCount(b, point, "depth", points[i].depth);
    }
}

static void putFindings(Builder *b, json_t *document, const Report *report)
{
    json_t *rows = putArray(b, document, "findings");
    for (size_t i = 0; i < report->findingCount; i++) {
        const Finding *finding = &report->findings[i];
        json_t *row = putObject(b, rows, NULL);
        putString(b, row, "kind", findingKindName(finding->kind));
        putCount(b, row, "bytes", finding->bytes);
        putCount(b, row, "count", finding->count);
        putCount(b, row, "foreign_bytes", finding->foreignBytes);
        putStrings(b, row, "path", finding->path.steps, finding->path.count);
        putPlace(b, row, &finding->place);
        putString(b, row, "subject", finding->subject);
        putString(b, row, "container", containerKey(finding->container));
        putReal(b, row, "bytes_per_second", finding->bytesPerSecond);
        putCount(b, row, "depth", finding->depth);
        putReal(b, row, "waited_seconds", finding->waitedSeconds);
        putFlag(b, row, "place_holds", finding->placeRole == PLACE_HOLDS);
        putFlag(b, row, "place_adds", finding->placeRole == PLACE_ADDS);
        putPlaces(b, row, "allocated_at", finding->allocatedAt.items, finding->allocatedAt.count);
        putCostCentres(b, row, &finding->costCentres);
        putString(b, row, "holder", finding->holder);
        put(b, row, "entries",
            finding->collection ? json_integer((json_int_t)(finding->entries & INT64_MAX))
                                : json_null());
        putString(b, row, "collection", finding->collection);
        putString(b, row, "element", finding->element);
        putString(b, row, "examples", finding->examples);
        putString(b, row, "cause", causeKey(finding->cause));
        putString(b, row, "evidence", finding->evidence);
        putReal(b, row, "shared_fraction", finding->sharedFraction);
        putString(b, row, "doubt", finding->doubt);
        putWriters(b, row, "written_at", &finding->writtenAt);
        putWriters(b, row, "trimmed_at", &finding->trimmedAt);
        putHistory(b, row, finding->history, finding->historyCount);
        if (finding->kind == FINDING_OVER_BUDGET) {
            putCount(b, row, "budget_bytes", finding->budgetBytes);
            putCount(b, row, "held_bytes", finding->heldBytes);
        }
    }
    putArray(b, document, "ignored_findings");
}

static void putHoldings(Builder *b, json_t *rows, const Holding *holdings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const Holding *holding = &holdings[i];
        json_t *row = putObject(b, rows, NULL);
        putStrings(b, row, "path", holding->path.steps, holding->path.count);
        putString(b, row, "holder", holding->holder);
        putPlace(b, row, &holding->place);
        putString(b, row, "trend", trendKey(holding->trend));
        putFlag(b, row, "reported", holding->reported);
        putCount(b, row, "bytes", holding->bytes);
        putCount(b, row, "objects", holding->objects);
        putCount(b, row, "thunks", holding->thunks);
        putCount(b, row, "depth", holding->depth);
        putReal(b, row, "seconds", holding->seconds);
        putHistory(b, row, holding->history, holding->historyCount);
    }
}

void putVerdict(Builder *b, json_t *document, const Report *report)
{
    putFindings(b, document, report);
    putFlag(b, document, "growth_judged", report->growthJudged);
    putHoldings(b, putArray(b, document, "holdings"), report->holdings, report->holdingCount);
    putHoldings(b, putArray(b, document, "latest_holdings"), report->latest, report->latestCount);
}

static void putDominators(Builder *b, json_t *document, const Report *report)
{
    putReal(b, document, "dominators_seconds", report->dominatorSeconds);
    json_t *rows = putArray(b, document, "dominators");
    for (size_t i = 0; i < report->dominatorCount; i++) {
        const DominatorNode *node = &report->dominators[i];
        json_t *row = putObject(b, rows, NULL);
        putString(b, row, "name", node->name);
        put(b, row, "parent", i ? json_integer(node->parent) : json_null());
        putCount(b, row, "objects", node->objects);
        putCount(b, row, "self_bytes", node->selfBytes);
        putCount(b, row, "retained_bytes", node->retainedBytes);
    }
}

static void putThunkGraph(Builder *b, json_t *document, const Report *report)
{
    json_t *graph = putObject(b, document, "thunk_graph");
    json_t *rows = putArray(b, graph, "nodes");
    for (size_t i = 0; i < report->thunkNodeCount; i++) {
        const ThunkNode *node = &report->thunkNodes[i];
        json_t *row = putObject(b, rows, NULL);
        putString(b, row, "closure", node->name);
        putPlace(b, row, &node->place);
        putFlag(b, row, "is_thunk", node->isThunk);
        putCount(b, row, "objects", node->objects);
        putCount(b, row, "bytes", node->bytes);
        putCount(b, row, "depth", node->depth);
        putCount(b, row, "reachable_thunks", node->reachableThunks);
    }
    rows = putArray(b, graph, "edges");
    for (size_t i = 0; i < report->thunkEdgeCount; i++) {
        json_t *row = putObject(b, rows, NULL);
        putCount(b, row, "from", report->thunkEdges[i].from);
        putCount(b, row, "to", report->thunkEdges[i].to);
        putCount(b, row, "pointers", report->thunkEdges[i].pointers);
    }
}

static void putSizeClasses(Builder *b, json_t *object, const MegablockUse *use)
{
    putCount(b, object, "empty_segments", use->emptySegments);
    json_t *rows = putArray(b, object, "size_classes");
    for (size_t i = 0; i < use->sizeClassCount; i++) {
        const SizeClassRow *sizeClass = &use->sizeClasses[i];
        json_t *row = putObject(b, rows, NULL);
        putCount(b, row, "slot_bytes", sizeClass->slotBytes);
        putCount(b, row, "segments", sizeClass->segments);
        putCount(b, row, "live_slots", sizeClass->liveSlots);
        putCount(b, row, "dead_slots", sizeClass->deadSlots);
        putCount(b, row, "unused_slots", sizeClass->unusedSlots);
        putCount(b, row, "live_bytes", sizeClass->liveBytes);
    }
}

static void putMegablocks(Builder *b, json_t *document, const MegablockUse *use)
{
    json_t *object = putObject(b, document, "megablock_use");
    putReal(b, object, "seconds", use->seconds);
    putCount(b, object, "returnable", use->returnable);
    putCount(b, object, "sparse", use->sparse);
    putCount(b, object, "peak_megablocks", use->peakMegablocks);
    putCount(b, object, "peak_unused_bytes", use->peakUnusedBytes);
    putFlag(b, object, "peak_is_exact", use->peakIsExact);
    json_t *rows = putArray(b, object, "keepers");
    for (size_t i = 0; i < use->keeperCount; i++) {
        json_t *row = putObject(b, rows, NULL);
        putString(b, row, "name", use->keepers[i].name);
        putCount(b, row, "objects", use->keepers[i].objects);
        putCount(b, row, "bytes", use->keepers[i].bytes);
        putCount(b, row, "megablocks", use->keepers[i].megablocks);
    }
    if (use->sizeClasses)
        putSizeClasses(b, object, use);
    rows = putArray(b, object, "map");
    for (size_t i = 0; i < use->count && !b->failed; i++) {
        json_t *row = putObject(b, rows, NULL);
        putAddress(b, row, "address", use->rows[i].address);
        putCount(b, row, "live_bytes", use->rows[i].liveBytes);
        json_t *blocks = putObject(b, row, "blocks");
        for (BlockOwner owner = 0; owner < OWNER_COUNT; owner++)
            if (use->rows[i].blocks[owner] > 0)
                putCount(b, blocks, ownerKey(owner), use->rows[i].blocks[owner]);
    }
}

static void putBlackholes(Builder *b, json_t *document, const Blackholes *blackholes)
{
    json_t *object = putObject(b, document, "blackholes");
    putFlag(b, object, "measured", blackholes->measured);
    json_t *rows = putArray(b, object, "indirectees");
    for (size_t i = 0; i < blackholes->rowCount; i++) {
        json_t *row = putObject(b, rows, NULL);
        putString(b, row, "state", indirecteeKey(blackholes->rows[i].kind));
        putString(b, row, "indirectee", blackholes->rows[i].indirectee);
        putCount(b, row, "count", blackholes->rows[i].count);
    }
    rows = putArray(b, object, "contention");
    for (size_t i = 0; i < blackholes->contentionCount; i++) {
        const ContentionRow *thunk = &blackholes->contention[i];
        json_t *row = putObject(b, rows, NULL);
        putPlace(b, row, &thunk->place);
        putCount(b, row, "threads", thunk->threads);
        putCount(b, row, "most_at_once", thunk->mostAtOnce);
        putReal(b, row, "waited_seconds", thunk->waitedSeconds);
    }
}

static void putWaste(Builder *b, json_t *document, const Waste *waste)
{
    json_t *rows = putArray(b, document, "waste");
    for (size_t i = 0; i < waste->count; i++)
        putWasteRow(b, rows, &waste->rows[i]);
    json_t *totals = putObject(b, document, "waste_totals");
    putCount(b, totals, "bytes", waste->bytes);
    putCount(b, totals, "live_bytes", waste->liveBytes);
    putReal(b, document, "waste_seconds", waste->seconds);
}

static void putSanity(Builder *b, json_t *document, const Sanity *sanity)
{
    json_t *object = putObject(b, document, "sanity");
    putFlag(b, object, "checked", sanity->checked);
    putCount(b, object, "fault_count", sanity->faultCount);
    putStrings(b, object, "faults", sanity->faults, sanity->listedCount);
}

static void putRun(Builder *b, json_t *document, const Report *report, const RunFacts *run)
{
    json_t *target = putObject(b, document, "target");
    putString(b, target, "runtime", report->runtime ? report->runtime : "");
    putString(b, target, "version", report->version ? report->version : "");
    putFlag(b, target, "threaded", report->threaded);
    putFlag(b, target, "version_tested", report->versionTested);
    json_t *build = put(b, target, "build", report->build.known ? json_object() : json_null());
    if (report->build.known) {
        putFlag(b, build, "symbols", report->build.hasSymbols);
        putFlag(b, build, "lines", report->build.hasLines);
        putFlag(b, build, "info_table_map", report->build.hasInfoMap);
        putFlag(b, build, "distinct_constructor_tables", report->build.distinctConstructors);
    }
    json_t *command = putArray(b, target, "command");
    for (size_t i = 0; run->command[i]; i++)
        putString(b, command, NULL, run->command[i]);
    putString(b, target, "ending", run->ending);
    put(b, target, "pid", json_null());
    if (run->process) {
        putCount(b, target, "pid", run->process->pid);
        putFlag(b, target, "launcher", run->process->isLauncher);
        putReal(b, target, "seconds", run->process->seconds);
        putReal(b, target, "unseen_seconds", run->process->unseenSeconds);
    }
    json_t *asked = putObject(b, document, "requested");
    putFlag(b, asked, "fragmentation", run->options->fragmentation);
    putFlag(b, asked, "blackholes", run->options->blackholes);
    putFlag(b, asked, "sanity", run->options->sanity);
    putFlag(b, asked, "retainers", run->options->profileRetainers);
}

json_t *documentOf(const Report *report, const RunFacts *run, Error *error)
{
    Builder builder = {0}, *b = &builder;
    json_t *document = json_object();
    putCount(b, document, "format", DOCUMENT_FORMAT);
    putString(b, document, "generator", "rtscope " RTSCOPE_VERSION);
    putFlag(b, document, "unfinished", run->unfinished);
    putRun(b, document, report, run);
    putVerdict(b, document, report);
    putStrings(b, document, "notes", report->notes, report->noteCount);
    putCount(b, document, "samples_taken", report->samplesTaken);
    putBlocks(b, document, &report->blocks);
    putLeftovers(b, document, &report->leftovers);
    fillSample(b, putObject(b, document, "peak"), &report->peak, run->options->profileRetainers);
    putSamples(b, document, report, run->options->profileRetainers);
    putDominators(b, document, report);
    if (run->options->thunkGraphFile)
        putThunkGraph(b, document, report);
    putMegablocks(b, document, &report->megablocks);
    putWaste(b, document, &report->waste);
    putBlackholes(b, document, &report->blackholes);
    putSanity(b, document, &report->sanity);
    putArray(b, document, "other_processes");
    if (run->options->record && report->history)
        putRecording(b, document, report->history);
    if (run->diff)
        put(b, document, "diff", json_incref(run->diff));
    if (!b->failed)
        return document;
    json_decref(document);
    failNoMemory(error);
    return NULL;
}

static bool mentions(const json_t *finding, const char *text)
{
    const json_t *path = field(finding, "path");
    for (size_t i = 0; i < json_array_size(path); i++)
        if (strstr(stringOf(json_array_get(path, i)), text))
            return true;
    return strstr(stringAt(finding, "holder"), text) ||
           strstr(stringAt(finding, "location"), text) || strstr(stringAt(finding, "name"), text) ||
           strstr(stringAt(finding, "subject"), text);
}

static const char *ruleAccepting(const json_t *finding, const Options *options)
{
    const char *kind = stringAt(finding, "kind");
    size_t length = strlen(kind);
    for (size_t i = 0; i < options->ignoreCount; i++) {
        const char *rule = options->ignores[i];
        if (strcspn(rule, ":") == length && memcmp(rule, kind, length) == 0 &&
            (!rule[length] || mentions(finding, rule + length + 1)))
            return rule;
    }
    return NULL;
}

bool documentIgnore(json_t *document, const Options *options, Error *error)
{
    Builder builder = {0}, *b = &builder;
    json_t *all = field(document, "findings"), *kept = json_array();
    json_t *ignored = field(document, "ignored_findings");
    if (!json_is_array(ignored))
        ignored = putArray(b, document, "ignored_findings");
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *finding = json_array_get(all, i);
        const char *rule = ruleAccepting(finding, options);
        if (rule)
            putString(b, finding, "ignored_by", rule);
        put(b, rule ? ignored : kept, NULL, json_incref(finding));
    }
    put(b, document, "findings", kept);
    return !b->failed || failNoMemory(error);
}

static int appendJson(const char *bytes, size_t count, void *text)
{
    textAppend(text, bytes, count);
    return 0;
}

void textJson(Text *text, const json_t *value, size_t flags)
{
    if (json_dump_callback(value, appendJson, text, flags | JSON_REAL_PRECISION(15)) != 0)
        text->failed = true;
}
