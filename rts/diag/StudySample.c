/* Which analyses a study runs on one heap, and which it can leave out. */
#include "diag/StudyState.h"

#include "base/Clock.h"
#include "base/Host.h"
#include "diag/dominators/FlameGraph.h"
#include "diag/graph/SpareArrays.h"
#include "diag/leaks/LikelyWriters.h"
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
enum { RETAINER_BYTES = 6, THUNK_GRAPH_BYTES = 24, DOMINATOR_BYTES = 20, WASTE_BYTES = 20 };

/* Up to this size, the dominator tree and the search for waste take some ten megabytes. */
enum { SMALL_OBJECTS = 1 << 19 };

/* What is read from one heap, before the study keeps any of it. */
typedef struct Reading {
    Graph graph;
    bool hasTable;
    Structures structures;
    SampleTable table;
    BuildFacts build;
    bool hasMegablocks;
    MegablockUse megablocks;
    Pool megablockPool;
} Reading;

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
             (budget ? budget : hostHeadroom() / 2 + spareBytes(graph) / 2))
        obstacle = "too large for the memory at hand";
    if (obstacle) {
        char note[160];
        snprintf(note, sizeof note, "Left out where the heap was %s: %s", obstacle, analysis);
        studyNote(study, note);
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

static uint64_t unexplainedBytes(const Sample *sample)
{
    return sample->fragmentation.mapped - sample->fragmentation.live;
}

/* An exit frees nearly everything, which says nothing about how the program used its memory. */
static void mapIfEmptiest(const Study *study, Reading *reading)
{
    const Sample *sample = &study->sample;
    reading->hasMegablocks =
        !study->megablocks.present || (sample->facts.moment == MOMENT_RUNNING &&
                                       unexplainedBytes(sample) >= study->megablocks.size);
    if (reading->hasMegablocks) {
        reading->megablocks = mapMegablocks(&reading->graph, &reading->megablockPool);
        reading->megablocks.seconds = sample->facts.seconds;
    }
}

/* The extras read the heap again, at random, and keep arrays by object. A core has no running
 * program that would suffer from that. */
static bool hasRoomForExtras(const Study *study, const Graph *graph)
{
    return !heapIsUnstable(graph->heap) &&
           (study->options.showsDominators || study->history.deliberate ||
            (graph->nodes <= SMALL_OBJECTS && !memoryUsesCache(graph->heap->memory)));
}

static bool mayHaveFinding(const Study *study, const Structures *structures)
{
    for (size_t i = 0; i < structures->all.count; i++)
        if (structures->all.items[i].measures.of[MEASURE_LINK_BYTES] >= MEGABLOCK_BYTES)
            return true;
    return study->seesRise;
}

/* The tree is worked out again each time the heap has doubled; but if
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
    bool useless = study->options.hidesDominators && !(atRest && mayHaveFinding(study, structures));
    if (!due || useless || !hasRoomForExtras(study, graph) ||
        !begin(study, graph, "dominators", DOMINATOR_BYTES))
        return true;
    study->bytesAtRest = atRest ? live : study->bytesAtRest;
    Dominators tree;
    bool done = dominatorsOpen(&tree, graph, error);
    for (size_t i = 0; done && atRest && i < structures->all.count; i++) {
        const Structure *structure = &structures->all.items[i];
        if (structure->headWords == 0 || !bitIsSet(graph->marks, structure->headCell))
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
    return done;
}

static void drawThunkGraph(Study *study, Reading *reading)
{
    uint64_t lazyBytes = 0;
    for (size_t i = 0; i < reading->table.rowCount; i++)
        lazyBytes += reading->table.rows[i].measures.of[MEASURE_LAZY_BYTES];
    if (reading->structures.nodes.count > 0 && lazyBytes >= study->thunkGraph.size &&
        begin(study, &reading->graph, "the thunk graph", THUNK_GRAPH_BYTES))
        foldThunkGraph(&reading->graph, &reading->structures, &study->strings,
                       replace(&study->thunkGraph, lazyBytes), &study->report);
}

static bool lookForWaste(Study *study, Graph *graph, Error *error)
{
    uint64_t live = study->sample.liveBytes, before = study->waste.size;
    if (!study->options.waste || live <= before + before / 2 || !wasteMayBeLarge(graph, live))
        return true;
    if (!hasRoomForExtras(study, graph)) {
        studyNote(study,
                  "To spare memory, a large heap was not searched for waste: give --html, or "
                  "use `rtscope query PID waste`");
        return true;
    }
    if (!begin(study, graph, "waste", WASTE_BYTES))
        return true;
    bool done = findLargeWaste(graph, live, &study->strings, replace(&study->waste, live),
                               &study->report.waste, error);
    study->report.waste.seconds = study->sample.facts.seconds;
    return done;
}

static bool markAndTabulate(const Study *study, Heap *heap, Reading *reading, Error *error)
{
    const StudyOptions *options = &study->options;
    const SampleFacts *facts = &study->sample.facts;
    reading->hasTable = (options->findings || options->thunkGraph) &&
                        historyRunning(&study->history) == study->history.count;
    if (!reading->hasTable)
        return graphOpen(&reading->graph, heap, facts->afterMajorGc, options->workStack, error);
    StructureOptions wanted = {facts->afterMajorGc, options->workStack,
                               .listsNodes = options->thunkGraph && !heapIsUnstable(heap)};
    if (!structuresFind(&reading->structures, &reading->graph, heap, wanted, error))
        return false;
    announce(study, "describing", heap);
    SampleTable *table = &reading->table;
    *table = tabulate(&reading->structures, &reading->graph, facts);
    inferWriters(&study->history, table, heap);
    for (size_t i = 0; options->showValues && i < table->rowCount; i++)
        if (table->rows[i].contents.firstKeys[0])
            table->rows[i].examples = options->showValues(heap, table->rows[i].contents.firstKeys,
                                                          EXAMPLES, &table->pool);
    return !table->pool.failed || failNoMemory(error);
}

/* Of the study, it changes only the sample in hand. */
static bool readHeap(Study *study, Heap *heap, Reading *reading, Error *error)
{
    const StudyOptions *options = &study->options;
    Sample *sample = &study->sample;
    Graph *graph = &reading->graph;
    if (!markAndTabulate(study, heap, reading, error))
        return false;
    takeCensus(graph, &study->samplePool, sample);
    if (!checkUntestedLayout(heap, sample, error))
        return false;
    if ((options->costCentreLabel && heap->target->layout->profileWords &&
         !takeCostCentreCensus(graph, options->costCentreLabel, &study->samplePool, sample)) ||
        (options->infoTables && !takeSiteCensus(graph, &study->samplePool, sample)))
        return failNoMemory(error);
    if (options->findings)
        reading->build = buildFactsOf(heap->target, heap->memory);
    sample->fragmentation = measureFragmentation(graph);
    if (options->fragmentation)
        mapIfEmptiest(study, reading);
    return true;
}

/* These read the heap again, and write to the study as they go. */
static bool runExtras(Study *study, Reading *reading, Error *error)
{
    const StudyOptions *options = &study->options;
    Graph *graph = &reading->graph;
    if (options->blackholes)
        logBlackholes(&study->blackholes, graph, &study->strings);
    if (options->retainers && begin(study, graph, "retainer sets", RETAINER_BYTES) &&
        !profileRetainers(&study->retainers, graph, &study->samplePool, &study->sample, error))
        return false;
    drawThunkGraph(study, reading);
    return (!options->dominators ||
            dominate(study, graph, &reading->structures, reading->table.rows, error)) &&
           lookForWaste(study, graph, error);
}

static bool keepReading(Study *study, Reading *reading, Error *error)
{
    Sample *sample = &study->sample;
    const Heap *heap = reading->graph.heap;
    if (study->options.costCentreLabel && !heap->target->layout->profileWords)
        studyNote(study, "-hc needs a program built with -prof, so the census is by closure type");
    if (study->options.findings)
        study->report.build = reading->build;
    noteDisagreement(study, sample);
    budgetAddHeap(&study->budget, heap, sample);
    keepBlockTotals(study, heap, sample->facts.seconds);
    if (reading->hasMegablocks) {
        poolAdopt(replace(&study->megablocks, unexplainedBytes(sample)), &reading->megablockPool);
        study->report.megablocks = reading->megablocks;
    }
    if (reading->hasTable)
        study->seesRise = historyIsExceeded(&study->history, &reading->table);
    if (!runExtras(study, reading, error))
        return false;
    if (reading->hasTable) {
        budgetAddTable(&study->budget, &reading->table, sample);
        historyAdd(&study->history, &reading->table);
        reading->table = (SampleTable){0};
        study->report.leftovers = reading->structures.roots;
    }
    if (sample->facts.moment != MOMENT_FINISHED)
        studyPassTime(study, &sample->facts);
    sample->workStackPeak = reading->graph.work.peak;
    sample->workStackSpills = reading->graph.work.spills;
    return true;
}

static bool analyse(Study *study, Heap *heap, Error *error)
{
    Reading reading = {0};
    bool done = readHeap(study, heap, &reading, error);
    if (heapIsSpoiled(heap))
        done = failWith(error, "a major GC began while the heap was being read");
    done = done && keepReading(study, &reading, error);
    poolFree(&reading.table.pool);
    poolFree(&reading.megablockPool);
    structuresFree(&reading.structures);
    graphClose(&reading.graph);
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
    heapSizeLackMemory(&study->size);
    heapSizeAdd(&study->size, heap, NULL);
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
    bool done = analyse(study, heap, error);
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
