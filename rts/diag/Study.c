#include "diag/Study.h"

#include "diag/Books.h"
#include "diag/Census.h"
#include "diag/Findings.h"
#include "diag/Flame.h"
#include "diag/Fragmentation.h"
#include "diag/Outside.h"
#include "diag/Retainers.h"
#include "diag/Sanity.h"
#include "diag/Spares.h"
#include "diag/ThunkGraph.h"
#include "diag/Timeline.h"
#include "heap/Clock.h"
#include "heap/Host.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* What each analysis needs for one object, at most, on a heap of the usual shapes. */
enum { RETAINER_BYTES = 6, STRUCTURE_BYTES = 20, DOMINATOR_BYTES = 20 };

enum { SLOW_OBJECTS = 2000000, ENOUGH_POINTS = 8 };
static const double SKIPPED_ALWAYS = 0.02, SKIPPED_IN_A_HURRY = 0.28, TREE_SHARE = 0.25;

/* A result that comes from one sample, and is replaced when a larger one comes. */
typedef struct Exhibit {
    Pool pool;
    uint64_t size;
    bool present;
} Exhibit;

struct Study {
    StudyOptions options;
    Strings strings;
    Timeline timeline;
    RetainerProfiler retainers;
    Tracker tracker;
    Outside outside;
    Table recursions;
    BlackholeLog blackholes;
    Sample sample;
    Pool samplePool, conclusions, faults;
    Exhibit books, dominators, thunkGraph, megablocks;
    uint64_t peakMegablocks, peakBlocks;
    uint64_t bytesAtRest; /* of the last sample of a program at rest that got a dominator tree */
    double treeSecondsPerNode;
    bool deliberate, hurried, sawExit, peakIsExact;
    Report report;
    VECTOR(const char *) notes;
};

Study *studyOpen(const StudyOptions *options, Error *error)
{
    Study *study = calloc(1, sizeof *study);
    if (!study) {
        failNoMemory(error);
        return NULL;
    }
    study->options = *options;
    if (!options->workStack)
        study->options.workStack = DEFAULT_WORK_STACK;
    study->retainers.strings = &study->strings;
    study->retainers.setLimit = options->setLimit ? options->setLimit : DEFAULT_SET_LIMIT;
    study->report.runtime = study->report.version = "";
    return study;
}

void studyClose(Study *study)
{
    if (!study)
        return;
    stringsFree(&study->strings);
    timelineFree(&study->timeline);
    retainerProfilerFree(&study->retainers);
    trackerFree(&study->tracker);
    tableFree(&study->recursions);
    blackholeLogFree(&study->blackholes);
    Pool *pools[] = {&study->samplePool,      &study->conclusions,     &study->books.pool,
                     &study->dominators.pool, &study->thunkGraph.pool, &study->megablocks.pool};
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        poolFree(pools[i]);
    poolFree(&study->faults);
    free(study->notes.items);
    free(study);
}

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
    } else {
        announce(study, analysis, graph->heap);
    }
    return !obstacle;
}

static Pool *replace(Exhibit *exhibit, uint64_t size)
{
    poolFree(&exhibit->pool);
    exhibit->size = size;
    exhibit->present = true;
    return &exhibit->pool;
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

/* In mid-GC the lists cannot be trusted, so the books of an earlier sample stand. */
static void keepBooks(Study *study, const Heap *heap)
{
    Report *report = &study->report;
    if (!heap->collecting || !study->books.present)
        report->blocks = balanceBooks(heap, replace(&study->books, 0));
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
        (sample->facts.moment == MOMENT_RUNNING && unexplained >= study->megablocks.size))
        study->report.megablocks = mapMegablocks(graph, replace(&study->megablocks, unexplained));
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
    return graph->nodes >= SLOW_OBJECTS && !study->deliberate && facts->moment == MOMENT_RUNNING &&
           study->treeSecondsPerNode * (double)graph->nodes > TREE_SHARE * facts->seconds;
}

/* The tree is worked out again each time the heap has doubled, and in a hurry not at all; but if
 * the user asked to see it, each time the heap has grown by a quarter. Sharing shows truly only in
 * a program at rest, so those samples keep a count of their own. */
static bool dominate(Study *study, Graph *graph, Structures *structures, Error *error)
{
    uint64_t live = study->sample.liveBytes, before = study->dominators.size;
    bool shown = study->options.showsDominators;
    bool atRest = !study->sample.facts.inMidStep && !study->sample.approximate;
    bool due = !study->dominators.present || live > before + (shown ? before / 4 : before) ||
               (atRest && live >= before && live / 4 > study->bytesAtRest);
    bool optional = study->dominators.present && !shown;
    bool useless = optional && study->options.hidesDominators && !atRest;
    if (!due || useless || (optional && (mustHurry(study, graph) || treeMustWait(study, graph))) ||
        !begin(study, graph, "dominators", DOMINATOR_BYTES))
        return true;
    study->bytesAtRest = atRest ? live : study->bytesAtRest;
    graph->cancel = optional && graph->nodes >= SLOW_OBJECTS ? &study->hurried : NULL;
    Dominators tree;
    double began = threadSeconds();
    bool done = dominatorsOpen(&tree, graph, error);
    for (size_t i = 0; done && atRest && i < structures->all.count; i++) {
        Structure *structure = &structures->all.items[i];
        if (structure->kind != STRUCTURE_DATA)
            continue;
        uint32_t retained = tree.retainedWords[dominatorsNumber(&tree, structure->headCell)];
        structure->sharedFraction = retained < structure->headWords
                                        ? 1 - (double)retained / (double)structure->headWords
                                        : 0;
    }
    if (done)
        foldDominators(&tree, &study->strings, replace(&study->dominators, live), &study->report);
    dominatorsClose(&tree);
    if (graph->nodes >= SLOW_OBJECTS / 10) /* a small tree's time is mostly that of its names */
        study->treeSecondsPerNode = (threadSeconds() - began) / (double)graph->nodes;
    return done || (optional && mustHurry(study, graph));
}

static bool findAndMeasure(Study *study, Graph *graph, Structures *structures, Error *error)
{
    ThunkDepths depths = {0};
    bool done = findStructuresAgain(structures, graph, &study->strings, &study->recursions, error);
    structures->totalsOnly = !study->options.thunkGraph;
    done = done && measureThunks(&depths, graph, structures, error);
    uint64_t lazyBytes = 0;
    for (size_t i = 0; done && i < structures->all.count; i++)
        lazyBytes += structures->all.items[i].measures.of[MEASURE_LAZY_BYTES];
    if (done && study->options.thunkGraph && lazyBytes >= study->thunkGraph.size)
        foldThunkGraph(&depths, structures, &study->strings, replace(&study->thunkGraph, lazyBytes),
                       &study->report);
    leaveArray(graph, &depths.states);
    leaveArray(graph, &structures->cells);
    leaveArray(graph, &structures->owners);
    thunkDepthsFree(&depths);
    structuresDropNodes(structures);
    return done;
}

/* Whether a running program's structures were followed often enough, and last within this share of
 * the run. */
static bool hasRecentPoint(const Tracker *tracker, const SampleFacts *facts, double share)
{
    return facts->moment == MOMENT_RUNNING && tracker->pointCount >= ENOUGH_POINTS &&
           tracker->seconds[tracker->pointCount - 1] >= (1 - share) * facts->seconds;
}

/* Whether a large heap has such a point, at nearly this size. Then a sample has little to add. */
static bool wasJustFollowed(const Study *study, const Graph *graph, double share)
{
    const Tracker *tracker = &study->tracker;
    const Sample *sample = &study->sample;
    return graph->nodes >= SLOW_OBJECTS && hasRecentPoint(tracker, &sample->facts, share) &&
           (double)tracker->liveBytes[tracker->pointCount - 1] >=
               (1 - share) * (double)sample->liveBytes;
}

static bool followStructures(Study *study, Graph *graph, Error *error)
{
    const StudyOptions *options = &study->options;
    Moment moment = study->sample.facts.moment;
    Structures structures = {0};
    bool optional = wasJustFollowed(study, graph, SKIPPED_IN_A_HURRY);
    bool follows = (options->findings || options->thunkGraph) &&
                   (moment != MOMENT_FINISHED || !study->sawExit) &&
                   !wasJustFollowed(study, graph, SKIPPED_ALWAYS) &&
                   begin(study, graph, "growth and thunks", STRUCTURE_BYTES);
    graph->cancel = optional ? &study->hurried : NULL;
    bool done = !follows || findAndMeasure(study, graph, &structures, error);
    if (!done && optional && mustHurry(study, graph)) {
        structuresFree(&structures);
        follows = false;
        done = true;
    }
    done = done && (!options->dominators || dominate(study, graph, &structures, error));
    if (done && follows) {
        done = trackerAdd(&study->tracker, &structures, &study->sample) || failNoMemory(error);
        study->report.leftovers = structures.roots;
        study->sawExit = moment == MOMENT_EXITING;
    }
    structuresFree(&structures);
    return done;
}

static bool analyse(Study *study, Graph *graph, Error *error)
{
    const StudyOptions *options = &study->options;
    Sample *sample = &study->sample;
    takeCensus(graph, &study->samplePool, sample);
    if (!checkUntestedLayout(graph->heap, sample, error))
        return false;
    noteDisagreement(study, sample);
    keepBooks(study, graph->heap);
    if (options->findings)
        outsideAdd(&study->outside, graph->heap, &sample->facts);
    sample->fragmentation = measureFragmentation(graph);
    if (options->fragmentation)
        mapIfEmptiest(study, graph, sample);
    if (options->blackholes)
        logBlackholes(&study->blackholes, graph, &study->strings);
    if (options->retainers && begin(study, graph, "retainer sets", RETAINER_BYTES) &&
        !profileRetainers(&study->retainers, graph, &study->samplePool, sample, error))
        return false;
    bool done = followStructures(study, graph, error);
    trackerBound(&study->tracker, graph->heap, sample);
    sample->workStackPeak = graph->work.peak;
    sample->workStackSpills = graph->work.spills;
    return done;
}

/* Damage stays, so each later sample would repeat it: the report has the sample with the most. For
 * the same reason, a sample in which the program was at work can be left to a later one. */
static bool checkHeap(Study *study, Heap *heap, Error *error)
{
    bool hasSequel = study->sample.facts.moment == MOMENT_RUNNING && !study->deliberate;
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

void studyRefusal(Study *study, const Error *refusal)
{
    Sanity *kept = &study->report.sanity;
    if (!study->options.sanity || kept->faultCount > 0 || refusal->kind != ERROR_CORRUPT_HEAP)
        return;
    const char *fault = poolString(&study->faults, refusal->message);
    const char **faults = poolCopy(&study->faults, &fault, 1, sizeof fault);
    *kept = (Sanity){.checked = true, 1, faults, faults != NULL};
}

static bool lostSomething(const Study *study)
{
    return study->strings.pool.failed || study->books.pool.failed ||
           study->dominators.pool.failed || study->thunkGraph.pool.failed ||
           study->megablocks.pool.failed;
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
    keepBooks(study, heap);
    study->tracker.blindClock = facts->seconds - facts->stalledSeconds;
    return !lostSomething(study) || failNoMemory(error);
}

const Sample *studySample(Study *study, Heap *heap, const SampleFacts *facts, Error *error)
{
    Graph graph;
    Sample *sample = &study->sample;
    double began = clockNow();
    poolFree(&study->samplePool);
    *sample = (Sample){.facts = *facts, .approximate = heapIsApproximate(heap)};
    nameRuntime(study, heap->target);
    if (study->options.sanity && !checkHeap(study, heap, error))
        return NULL;
    announce(study, "marking", heap);
    bool done = graphOpen(&graph, heap, facts->afterMajorGc, study->options.workStack, error) &&
                analyse(study, &graph, error);
    graphClose(&graph);
    announce(study, NULL, heap);
    if (facts->heldThroughout)
        sample->facts.pauseMs += (clockNow() - began) * 1000;
    if (done && (study->samplePool.failed || lostSomething(study) ||
                 !timelineAdd(&study->timeline, &study->strings, sample)))
        done = failNoMemory(error);
    return done ? sample : NULL;
}

void studyAddWait(Study *study, const Heap *heap, const Wait *wait)
{
    logWait(&study->blackholes, heap, &study->strings, wait);
}

void studyTrustFewSamples(Study *study)
{
    study->deliberate = true;
}

void studyHurry(Study *study)
{
    __atomic_store_n(&study->hurried, true, __ATOMIC_RELAXED);
}

bool studyCanSpare(const Study *study, const Heap *heap, const SampleFacts *facts)
{
    const Tracker *tracker = &study->tracker;
    return study->sample.objects >= SLOW_OBJECTS && !study->options.sanity &&
           !study->options.blackholes && hasRecentPoint(tracker, facts, SKIPPED_IN_A_HURRY) &&
           trackerNewBytes(tracker, heap) <= tracker->liveBytes[tracker->pointCount - 1] / 10;
}

void studyNote(Study *study, const char *text)
{
    const char *kept = stringsKeep(&study->strings, text);
    for (size_t i = 0; i < study->notes.count; i++)
        if (study->notes.items[i] == kept)
            return;
    study->strings.pool.failed |= !VECTOR_PUSH(study->notes, kept);
}

/* The notes on growth can change with each sample, so they are not among the study's own. */
static void listNotes(Study *study)
{
    Report *report = &study->report;
    uint64_t gain = outsideGrowth(&study->outside);
    size_t count = study->notes.count;
    const char **notes = poolAlloc(&study->conclusions, count + 2, sizeof *notes);
    report->notes = notes;
    report->noteCount = 0;
    if (notes && gain > 0)
        notes[report->noteCount++] = poolFormat(
            &study->conclusions,
            "Memory outside the Haskell heap grew by about %" PRIu64
            " MiB, and had not stopped: %s",
            gain >> 20,
            report->findingCount > 0
                ? "a leaked ForeignPtr or ByteString may keep it, or else malloc lacks its free"
                : "look for malloc without free, also in C libraries");
    if (notes && report->awaitsSweep)
        notes[report->noteCount++] = "A reaper's workload grew, as Warp's does between its sweeps "
                                     "every 30 s: watch for over a minute to judge it";
    for (size_t i = 0; notes && i < count; i++)
        notes[report->noteCount++] = study->notes.items[i];
}

const Report *studyConclude(Study *study, Error *error)
{
    Report *report = &study->report;
    report->samples = study->timeline.samples.items;
    report->sampleCount = study->timeline.samples.count;
    report->samplesTaken = study->timeline.taken;
    report->peak = study->timeline.peak;
    uint64_t usable = study->peakMegablocks * USABLE_BLOCKS;
    report->megablocks.peakMegablocks = study->peakMegablocks;
    report->megablocks.peakUnusedBytes =
        usable > study->peakBlocks ? (usable - study->peakBlocks) * BLOCK_BYTES : 0;
    report->megablocks.peakIsExact = study->peakIsExact;
    poolFree(&study->conclusions);
    if (study->options.blackholes)
        report->blackholes = summariseBlackholes(&study->blackholes, &study->conclusions);
    Finding contention;
    bool contended = findContention(&report->blackholes, study->sample.facts.seconds,
                                    &study->conclusions, &contention);
    drawFindings(&study->tracker, study->deliberate, &contention, contended, &study->conclusions,
                 report);
    listNotes(study);
    if (study->conclusions.failed || lostSomething(study)) {
        failNoMemory(error);
        return NULL;
    }
    return report;
}
