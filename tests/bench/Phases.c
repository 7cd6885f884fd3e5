/* Measures the analyses on the heap of a saved core. Usage: Phases CORE PHASE...
 * Prints a line for each phase: its name, processor seconds, peak extra bytes, and the objects.
 * With EACH_STEP in the environment, the phase `step` lists the time of each query on stderr. */
#include "attach/core/Core.h"
#include "attach/process/Proc.h"
#include "attach/sampling/AnalysisThread.h"
#include "diag/snapshot/Census.h"
#include "diag/snapshot/Retainers.h"
#include "heap/Index.h"
#include "heap/Recognise.h"
#include "report/json/Moment.h"
#include "report/query/Listing.h"

#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static Error error;

static void require(bool done)
{
    if (!done) {
        fprintf(stderr, "Phases: %s\n", error.message);
        exit(1);
    }
}

static uint64_t statusBytes(const char *field)
{
    return procStatus(getpid(), field, 10, 0) * 1024;
}

static void resetPeakMemory(void)
{
    malloc_trim(0);
    FILE *file = fopen("/proc/self/clear_refs", "w");
    require((file && fputs("5", file) >= 0 && fclose(file) == 0) ||
            failWith(&error, "cannot reset the peak of resident memory"));
}

/* Returns the time of the retainer pass alone, which is what GHC's RP time covers. */
static double markAndCount(Heap *heap, size_t workStack, bool retainers, Sample *sample)
{
    Graph graph;
    Pool pool = {0};
    Strings strings = {0};
    RetainerProfiler profiler = {.strings = &strings, .setLimit = DEFAULT_SET_LIMIT};
    require(graphOpen(&graph, heap, true, workStack, &error));
    takeCensus(&graph, &pool, sample);
    double began = threadSeconds();
    require(!retainers || profileRetainers(&profiler, &graph, &pool, sample, &error));
    double spent = threadSeconds() - began;
    retainerProfilerFree(&profiler);
    stringsFree(&strings);
    poolFree(&pool);
    graphClose(&graph);
    return spent;
}

static void noteMarked(void *marked, const char *analysis, uint64_t heapBytes)
{
    (void)heapBytes;
    if (*(double *)marked == 0 && analysis && strcmp(analysis, "marking") != 0)
        *(double *)marked = threadSeconds();
}

/* Returns the time of all that follows the census: structures, thunks, dominators, findings. */
static double studyWhole(Heap *heap, Sample *sample)
{
    double marked = 0;
    StudyOptions options = {.findings = true,
                            .dominators = true,
                            .showsDominators = true,
                            .progress = noteMarked,
                            .progressContext = &marked};
    Study *study = studyOpen(&options, &error);
    require(study);
    const Sample *result = studySample(study, heap, &(SampleFacts){.afterMajorGc = true}, &error);
    require(result);
    sample->objects = result->objects;
    const Report *report = studyConclude(study, &error);
    require(report && (report->dominatorCount > 0 || failWith(&error, "dominators left out")));
    studyClose(study);
    return threadSeconds() - marked;
}

/* What `rtscope explore` does before its first page; without `findings`, only the tables. */
static void openQueries(Heap *heap, HeapQueries *queries, bool findings, Sample *sample)
{
    require(queriesOpen(queries, heap, true, &error));
    StudyOptions wanted = {.findings = true};
    SampleFacts facts = {.afterMajorGc = true};
    json_t *report = findings ? documentOfHeap(heap, &facts, "", &wanted, &error) : NULL;
    require((report || !findings) && queriesNeed(queries, ALL_TABLES, &error));
    json_decref(report);
    sample->objects = queries->graph.objects;
}

/* The fastest of a few tries. */
static double timeStep(HeapQueries *queries, Query query)
{
    enum { BROWSER_ROWS = 100, TRIES = 3 };
    double least = INFINITY;
    query.limit = BROWSER_ROWS;
    for (int i = 0; i < TRIES; i++) {
        double began = threadSeconds();
        Listing listing = {.columns = 80};
        json_t *answer = queryAnswer(queries, &query, &error);
        require(answer);
        listAnswer(&listing, &query, answer);
        listingFree(&listing);
        json_decref(answer);
        least = fmin(least, threadSeconds() - began);
    }
    if (getenv("EACH_STEP"))
        fprintf(stderr, "%s %.1f ms\n", queryVerbName(query.verb), 1000 * least);
    return least;
}

static Addr addressOfLargest(const HeapQueries *queries)
{
    return heapAddressOf(queries->graph.heap,
                         queries->tree.cells[queries->largest.items[0].number]);
}

/* Returns the time of the slowest step of the browser: each view, a search, each question about the
 * commonest type, and each about the largest holder, one of the deepest objects and one between. */
static double slowestStep(Heap *heap, Sample *sample)
{
    HeapQueries queries;
    Pool pool = {0};
    openQueries(heap, &queries, false, sample);
    takeCensus(&queries.graph, &pool, sample);
    const Query views[] = {
        {.verb = QUERY_CENSUS},         {.verb = QUERY_SITES},
        {.verb = QUERY_LARGEST},        {.verb = QUERY_THREADS},
        {.verb = QUERY_WASTE},          {.verb = QUERY_RETAINED},
        {QUERY_FIND, .name = "absent"}, {QUERY_INSTANCES, .name = sample->census[0].name}};
    const char *commonest = sample->census[0].name;
    const Query byType[] = {{QUERY_HOLDERS, .name = commonest},
                            {QUERY_INSTANCES, .name = commonest, .heldBy = " -> "},
                            {QUERY_RETAINED, addressOfLargest(&queries), .name = commonest}};
    const Cell cells[] = {
        queries.tree.cells[queries.largest.items[0].number],
        queries.paths.cells[queries.paths.count / 2],
        queries.paths.cells[queries.paths.count - 1 - queries.paths.count / 1000]};
    double most = 0;
    for (size_t i = 0; i < COUNT_OF(views); i++)
        most = fmax(most, timeStep(&queries, views[i]));
    for (size_t i = 0; i < COUNT_OF(byType); i++)
        most = fmax(most, timeStep(&queries, byType[i]));
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        for (QueryVerb verb = QUERY_SHOW; verb <= QUERY_PATH; verb++)
            most = fmax(
                most, timeStep(&queries, (Query){verb, .address = heapAddressOf(heap, cells[i])}));
    poolFree(&pool);
    queriesClose(&queries);
    return most;
}

static void openAndClose(Heap *heap, Sample *sample)
{
    HeapQueries queries;
    openQueries(heap, &queries, true, sample);
    queriesClose(&queries);
}

static void measure(Heap *heap, const char *phase)
{
    Sample sample = {0};
    resetPeakMemory();
    uint64_t before = statusBytes("VmRSS");
    double began = threadSeconds(), spent = 0;
    if (strcmp(phase, "census") == 0)
        markAndCount(heap, DEFAULT_WORK_STACK, false, &sample);
    else if (strcmp(phase, "retainers") == 0)
        spent = markAndCount(heap, DEFAULT_WORK_STACK, true, &sample);
    else if (strcmp(phase, "retainers16") == 0)
        spent = markAndCount(heap, MIN_WORK_STACK, true, &sample);
    else if (strcmp(phase, "findings") == 0)
        spent = studyWhole(heap, &sample);
    else if (strcmp(phase, "open") == 0)
        openAndClose(heap, &sample);
    else if (strcmp(phase, "step") == 0)
        spent = slowestStep(heap, &sample);
    else
        require(failWith(&error, "unknown phase %s", phase));
    spent = spent > 0 ? spent : threadSeconds() - began;
    printf("%s %f %" PRIu64 " %" PRIu64 "\n", phase, spent, statusBytes("VmHWM") - before,
           sample.objects);
}

int main(int argc, char **argv)
{
    require(argc > 2 || failWith(&error, "usage: Phases CORE PHASE..."));
    analysisTuneAllocator();
    CoreFacts facts;
    Memory *memory = coreOpen(argv[1], NULL, &facts, &error);
    require(memory);
    Target *target = targetOpen(memory, &error);
    require(target);
    Heap *heap = heapOpen(target, memory, &error);
    require(heap);
    /* The image of the heap is fetched first, so that no phase is charged for it. */
    for (uint64_t megablock = 0; megablock < heap->megablocks.count; megablock++)
        heapWordsAt(heap, megablock << CELL_SHIFT);
    for (int i = 2; i < argc; i++)
        measure(heap, argv[i]);
    heapClose(heap);
    targetClose(target);
    memoryClose(memory);
    return 0;
}
