/* Which analyses a study runs on one heap, and which it can leave out. */
#include "diag/StudyState.h"

#include "base/Clock.h"
#include "base/Host.h"
#include "diag/dominators/FlameGraph.h"
#include "diag/graph/SpareArrays.h"
#include "diag/leaks/Tabulate.h"
#include "diag/sanity/Sanity.h"
#include "diag/snapshot/BlockTotals.h"
#include "diag/snapshot/Census.h"
#include "diag/snapshot/CostCentreCensus.h"
#include "diag/snapshot/Fragmentation.h"
#include "diag/snapshot/ThunkGraph.h"
#include "diag/waste/Waste.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* What each analysis needs for one object, at most, on a heap of the usual shapes. */
enum { RETAINER_BYTES = 6, STRUCTURE_BYTES = 20, DOMINATOR_BYTES = 20, WASTE_BYTES = 20 };

enum { SLOW_OBJECTS = 2000000, ENOUGH_TABLES = 8 };
static const double SKIPPED_ALWAYS = 0.02, SKIPPED_IN_A_HURRY = 0.28, TREE_SHARE = 0.25;

static void announce(const Study *study, const char *analysis, const Heap *heap)
{
    if (study->options.progress)
        study->options.progress(study->options.progressContext, analysis,
                                (uint64_t)heap->megablocks.count * MEGABLOCK_BYTES);
}

/* The program under study needs memory too, so by default we take at most half of what is free. */
static bool begin(Study *study, const Graph *graph, const char *analysis, uint64_t bytesPerObject)
{
    uint64_t budget = study->options.memoryBudget;
    const char *obstacle = NULL;
    if (heapCells(graph->heap) > MAX_NUMBERED_CELLS)
        obstacle = "over the limit of 32 GiB";
    else if (graph->nodes * bytesPerObject >
             (budget ? budget : hostHeadroom(getpid()) / 2 + spareBytes(graph) / 2))
        obstacle = "too large for the memory at hand";
    if (obstacle) {
        char note[160];
        snprintf(note, sizeof note, "Left out where the heap was %s: %s", obstacle, analysis);
        studyNote(study, note);
        study->size.lackedMemory |= heapCells(graph->heap) <= MAX_NUMBERED_CELLS;
    } else {
        announce(study, analysis, graph->heap);
    }
    return !obstacle;
}

static Pool *replace(KeptResult *result, uint64_t size)
{
    poolFree(&result->pool);
    result->size = size;
    result->present = true;
    return &result->pool;
}

/* An untested layout is believed only while every closure decodes and the totals agree. The last
 * collection is no test of that, because finalizers run between it and the sample. */
static bool checkUntestedLayout(const Heap *heap, const Sample *sample, Error *error)
{
    const Target *target = heap->target;
    uint64_t live = sample->liveBytes, marked = sample->markedBytes;
    uint64_t gap = live > marked ? live - marked : marked - live;
    if (target->layout->tested || sample->approximate)
        return true;
    if (sample->invalidClosures > 0)
        return failWith(error, "GHC %s is untested, and %" PRIu64 " of its closures do not decode",
                        target->version, sample->invalidClosures);
    if (sample->facts.moment != MOMENT_FINISHED && gap > live / 20 + 16 * (uint64_t)BLOCK_BYTES)
        return failWith(
            error, "GHC %s is untested, and counts %" PRIu64 " live bytes where we find %" PRIu64,
            target->version, live, marked);
    return true;
}

static void noteDisagreement(Study *study, const Sample *sample)
{
    uint64_t live = sample->liveBytes, marked = sample->markedBytes;
    uint64_t gap = live > marked ? live - marked : marked - live;
    if (sample->facts.moment == MOMENT_RUNNING && gap > live / 50 + 64 * (uint64_t)BLOCK_BYTES)
        studyNote(study, "In some samples the objects found differ from the runtime's count of "
                         "live bytes by over 2%: compare marked_bytes in the JSON report");
}

/* In mid-GC the lists cannot be trusted, so the totals of an earlier sample stand. */
static void keepBlockTotals(Study *study, const Heap *heap, double seconds)
{
    Report *report = &study->report;
    if (!heap->collecting || !study->blockTotals.present) {
        report->blocks = countBlocks(heap, replace(&study->blockTotals, 0));
        report->blocks.seconds = seconds;
    }
    uint64_t megablocks = heap->megablocks.count;
    uint64_t blocks = report->blocks.megablocks * USABLE_BLOCKS - report->blocks.free;
    megablocks = heap->peakMegablocks > megablocks ? heap->peakMegablocks : megablocks;
    blocks = heap->peakBlocks > blocks ? heap->peakBlocks : blocks;
    study->peakMegablocks = megablocks > study->peakMegablocks ? megablocks : study->peakMegablocks;
    study->peakBlocks = blocks > study->peakBlocks ? blocks : study->peakBlocks;
    study->peakIsExact = heap->peakMegablocks != 0 && heap->peakBlocks != 0;
}

/* An exit frees nearly everything, which says nothing about how the program used its memory. */
static void mapIfEmptiest(Study *study, const Graph *graph, const Sample *sample)
{
    uint64_t unexplained = sample->fragmentation.mapped - sample->fragmentation.live;
    if (!study->megablocks.present ||
        (sample->facts.moment == MOMENT_RUNNING && unexplained >= study->megablocks.size)) {
        study->report.megablocks = mapMegablocks(graph, replace(&study->megablocks, unexplained));
        study->report.megablocks.seconds = sample->facts.seconds;
    }
}

/* Someone waits for the report, and the analyses of this heap take long enough to notice. */
static bool mustHurry(const Study *study, const Graph *graph)
{
    return graph->nodes >= SLOW_OBJECTS && __atomic_load_n(&study->hurried, __ATOMIC_RELAXED);
}

/* No sample is taken while a large one is analysed, and growth cannot be judged across a long gap.
 */
static bool treeMustWait(const Study *study, const Graph *graph)
{
    const SampleFacts *facts = &study->sample.facts;
    return graph->nodes >= SLOW_OBJECTS && !study->history.deliberate &&
           facts->moment == MOMENT_RUNNING &&
           study->treeSecondsPerNode * (double)graph->nodes > TREE_SHARE * facts->seconds;
}

static bool mayHaveFinding(const Study *study, const Structures *structures)
{
    for (size_t i = 0; i < structures->all.count; i++)
        if (structures->all.items[i].measures.of[MEASURE_LINK_BYTES] >= MEGABLOCK_BYTES)
            return true;
    return study->seesRise;
}

/* The tree is worked out again each time the heap has doubled, and in a hurry not at all; but if
 * the user asked to see it, each time the heap has grown by a quarter. Sharing shows truly only in
 * a program at rest, so those samples keep a count of their own. */
static bool dominate(Study *study, Graph *graph, const Structures *structures, Row *rows,
                     Error *error)
{
    uint64_t live = study->sample.liveBytes, before = study->dominators.size;
    bool shown = study->options.showsDominators;
    bool atRest = !study->sample.facts.inMidStep && !study->sample.approximate;
    bool due = !study->dominators.present || live > before + (shown ? before / 4 : before) ||
               (atRest && live >= before && live / 4 > study->bytesAtRest);
    bool optional = study->dominators.present && !shown;
    bool useless = study->options.hidesDominators && !(atRest && mayHaveFinding(study, structures));
    if (!due || useless || (optional && (mustHurry(study, graph) || treeMustWait(study, graph))) ||
        !begin(study, graph, "dominators", DOMINATOR_BYTES))
        return true;
    study->bytesAtRest = atRest ? live : study->bytesAtRest;
    graph->cancel = optional && graph->nodes >= SLOW_OBJECTS ? &study->hurried : NULL;
    Dominators tree;
    double began = threadSeconds();
    bool done = dominatorsOpen(&tree, graph, error);
    for (size_t i = 0; done && atRest && i < structures->all.count; i++) {
        const Structure *structure = &structures->all.items[i];
        if (structure->kind != STRUCTURE_DATA)
            continue;
        uint32_t retained = tree.retainedWords[dominatorsNumber(&tree, structure->headCell)];
        rows[i].sharedFraction = retained < structure->headWords
                                     ? 1 - (double)retained / (double)structure->headWords
                                     : 0;
    }
    if (done) {
        foldDominators(&tree, &study->strings, replace(&study->dominators, live), &study->report);
        study->report.dominatorSeconds = study->sample.facts.seconds;
    }
    dominatorsClose(&tree);
    if (graph->nodes >= SLOW_OBJECTS / 10) /* a small tree's time is mostly that of its names */
        study->treeSecondsPerNode = (threadSeconds() - began) / (double)graph->nodes;
    return done || (optional && mustHurry(study, graph));
}

/* Descriptions name threads and stable pointers by number, and a long run has no end of those. So
 * their strings belong to the table, and go when the history drops it. */
static bool drawTable(Study *study, Graph *graph, Breakdown *breakdown, SampleTable *table,
                      Error *error)
{
    Strings words = {0};
    bool done = breakDown(breakdown, graph, &words, error);
    if (done)
        *table = tabulate(breakdown, graph->heap, &study->sample.facts);
    poolAdopt(&table->pool, &words.pool);
    stringsFree(&words);
    if (!done)
        return false;
    for (Row *row = table->rows; study->options.showValues && row < table->rows + table->rowCount;
         row++)
        if (row->contents.firstKeys[0])
            row->examples = study->options.showValues(graph->heap, row->contents.firstKeys,
                                                      EXAMPLES, &table->pool);
    uint64_t lazyBytes = 0;
    for (size_t i = 0; i < table->rowCount; i++)
        lazyBytes += table->rows[i].measures.of[MEASURE_LAZY_BYTES];
    if (study->options.thunkGraph && lazyBytes >= study->thunkGraph.size)
        foldThunkGraph(graph, &breakdown->structures, breakdown->descriptions, &study->strings,
                       replace(&study->thunkGraph, lazyBytes), &study->report);
    breakdownDropNodes(breakdown, graph);
    return !table->pool.failed || failNoMemory(error);
}

/* Whether a running program has enough tables, the last within this share of the run. */
static bool hasRecentTable(const History *history, const SampleFacts *facts, double share)
{
    return facts->moment == MOMENT_RUNNING && history->count >= ENOUGH_TABLES &&
           history->tables[history->count - 1].seconds >= (1 - share) * facts->seconds;
}

/* Whether a large heap has such a table, at nearly this size. Then a sample has little to add. */
static bool wasJustTabulated(const Study *study, const Graph *graph, double share)
{
    return graph->nodes >= SLOW_OBJECTS &&
           hasRecentTable(&study->history, &study->sample.facts, share) &&
           (double)study->tabulated.liveBytes >= (1 - share) * (double)study->sample.liveBytes;
}

/* The nursery counts only with generation 0. */
static uint64_t occupiedBytes(const Heap *heap, unsigned generation)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < heap->groups.count; i++) {
        const BlockGroup *group = &heap->groups.items[i];
        if (group->owner == OWNER_NURSERY && generation == 0)
            bytes += (uint64_t)group->blocks * BLOCK_BYTES;
        else if (group->owner >= OWNER_GENERATION && group->owner <= OWNER_COMPACT &&
                 group->generation >= generation)
            bytes += group->free - group->start;
    }
    return bytes;
}

static void keepTable(Study *study, const Heap *heap, const SampleTable *table)
{
    budgetAddTable(&study->budget, table, &study->sample);
    historyAdd(&study->history, table);
    study->tabulated.liveBytes = study->sample.liveBytes;
    study->tabulated.oldBytes = occupiedBytes(heap, heap->oldestGeneration);
    study->tabulated.majorCollections = heap->majorCollections;
}

static bool followStructures(Study *study, Graph *graph, Error *error)
{
    const StudyOptions *options = &study->options;
    Breakdown breakdown = {0};
    SampleTable table = {0};
    bool optional = wasJustTabulated(study, graph, SKIPPED_IN_A_HURRY);
    bool follows = (options->findings || options->thunkGraph) &&
                   historyRunning(&study->history) == study->history.count &&
                   !wasJustTabulated(study, graph, SKIPPED_ALWAYS) &&
                   begin(study, graph, "growth and thunks", STRUCTURE_BYTES);
    graph->cancel = optional ? &study->hurried : NULL;
    bool done = !follows || drawTable(study, graph, &breakdown, &table, error);
    if (!done && optional && mustHurry(study, graph)) {
        breakdownFree(&breakdown);
        follows = false;
        done = true;
    }
    if (done && follows)
        study->seesRise = historyIsExceeded(&study->history, &table);
    done = done && (!options->dominators ||
                    dominate(study, graph, &breakdown.structures, table.rows, error));
    if (done && follows) {
        keepTable(study, graph->heap, &table);
        study->report.leftovers = breakdown.structures.roots;
    } else {
        poolFree(&table.pool);
    }
    if (study->sample.facts.moment != MOMENT_FINISHED)
        studyPassTime(study, &study->sample.facts);
    breakdownFree(&breakdown);
    return done;
}

static bool lookForWaste(Study *study, Graph *graph, Error *error)
{
    uint64_t live = study->sample.liveBytes, before = study->waste.size;
    if (!study->options.waste || live <= before + before / 2 || mustHurry(study, graph) ||
        !wasteMayBeLarge(graph, live) || !begin(study, graph, "waste", WASTE_BYTES))
        return true;
    bool done = findLargeWaste(graph, live, &study->strings, replace(&study->waste, live),
                               &study->report.waste, error);
    study->report.waste.seconds = study->sample.facts.seconds;
    return done;
}

static bool analyse(Study *study, Graph *graph, Error *error)
{
    const StudyOptions *options = &study->options;
    Sample *sample = &study->sample;
    takeCensus(graph, &study->samplePool, sample);
    if (!checkUntestedLayout(graph->heap, sample, error))
        return false;
    if (options->costCentreLabel && !graph->heap->target->layout->profileWords)
        studyNote(study, "-hc needs a program built with -prof, so the census is by closure type");
    else if (options->costCentreLabel &&
             !takeCostCentreCensus(graph, options->costCentreLabel, &study->samplePool, sample))
        return failNoMemory(error);
    if (options->infoTables && !takeSiteCensus(graph, &study->samplePool, sample))
        return failNoMemory(error);
    if (options->findings)
        study->report.build = buildFactsOf(graph->heap->target, graph->heap->memory);
    noteDisagreement(study, sample);
    budgetAddHeap(&study->budget, graph->heap, sample);
    keepBlockTotals(study, graph->heap, sample->facts.seconds);
    sample->fragmentation = measureFragmentation(graph);
    if (options->fragmentation)
        mapIfEmptiest(study, graph, sample);
    if (options->blackholes)
        logBlackholes(&study->blackholes, graph, &study->strings);
    if (options->retainers && begin(study, graph, "retainer sets", RETAINER_BYTES) &&
        !profileRetainers(&study->retainers, graph, &study->samplePool, sample, error))
        return false;
    bool done = followStructures(study, graph, error) && lookForWaste(study, graph, error);
    sample->workStackPeak = graph->work.peak;
    sample->workStackSpills = graph->work.spills;
    return done;
}

/* Damage stays, so each later sample would repeat it: the report has the sample with the most. For
 * the same reason, a sample in which the program was at work can be left to a later one. */
static bool checkHeap(Study *study, Heap *heap, Error *error)
{
    bool hasSequel = study->sample.facts.moment == MOMENT_RUNNING && !study->history.deliberate;
    if (heap->collecting || (heapIsApproximate(heap) && hasSequel)) {
        studyNote(study, "Samples taken in mid-GC or while Haskell code ran were not checked for "
                         "corruption");
        return true;
    }
    if (heapIsApproximate(heap))
        studyNote(study, "Haskell code was running in a sample, so only its pointers were checked "
                         "for corruption");
    Pool pool = {0};
    Sanity found, *kept = &study->report.sanity;
    announce(study, "sanity checks", heap);
    bool done = checkSanity(heap, &pool, &found, error);
    if (done && (!kept->checked || found.faultCount > kept->faultCount)) {
        poolFree(&study->faults);
        study->faults = pool;
        *kept = found;
    } else {
        poolFree(&pool);
    }
    return done;
}

static void nameRuntime(Study *study, const Target *target)
{
    study->report.runtime = target->layout->runtime;
    study->report.version = stringsKeep(&study->strings, target->version);
    study->report.threaded = target->threaded;
    study->report.versionTested = target->layout->tested;
}

bool studyBlocks(Study *study, const Heap *heap, const SampleFacts *facts, Error *error)
{
    nameRuntime(study, heap->target);
    keepBlockTotals(study, heap, facts->seconds);
    budgetAddHeap(&study->budget, heap, NULL);
    heapSizeAdd(&study->size, heap, NULL);
    study->size.lackedMemory = true;
    studyPassTime(study, facts);
    return !studyRanOutOfMemory(study) || failNoMemory(error);
}

const Sample *studySample(Study *study, Heap *heap, const SampleFacts *facts, Error *error)
{
    heap->target->showsData |= study->options.showValues != NULL;
    namesUseSourceFolder(heap->target->names, study->options.sourceFolder);
    Sample *sample = &study->sample;
    double began = clockNow();
    poolFree(&study->samplePool);
    *sample = (Sample){.facts = *facts, .approximate = heapIsApproximate(heap)};
    nameRuntime(study, heap->target);
    if (study->options.sanity && !checkHeap(study, heap, error))
        return NULL;
    announce(study, "marking", heap);
    Graph graph = {0}, *marked = study->options.marked;
    bool done =
        (marked || graphOpen(&graph, heap, facts->afterMajorGc, study->options.workStack, error)) &&
        analyse(study, marked ?: &graph, error);
    graphClose(&graph);
    announce(study, NULL, heap);
    for (size_t i = 0; namesNote(heap->target->names, i); i++)
        studyNote(study, namesNote(heap->target->names, i));
    if (facts->heldThroughout)
        sample->facts.pauseMs += (clockNow() - began) * 1000;
    if (done && (study->samplePool.failed || studyRanOutOfMemory(study) ||
                 !timelineAdd(&study->timeline, &study->strings, sample)))
        done = failNoMemory(error);
    heapSizeAdd(&study->size, heap, done ? sample : NULL);
    return done ? sample : NULL;
}

/* Only a major GC takes anything out of the oldest generation. So if none has come, all that is
 * newer than the last table lies beside what was there then; but the nonmoving collector fills
 * gaps. */
bool studyCanSpare(const Study *study, const Heap *heap, const SampleFacts *facts)
{
    return study->sample.objects >= SLOW_OBJECTS && !study->options.sanity &&
           !study->options.blackholes && study->options.maxLive == 0 &&
           hasRecentTable(&study->history, facts, SKIPPED_IN_A_HURRY) && !heap->collecting &&
           !heap->nonmoving.generation &&
           heap->majorCollections == study->tabulated.majorCollections &&
           occupiedBytes(heap, 0) <= study->tabulated.oldBytes + study->tabulated.liveBytes / 10;
}
