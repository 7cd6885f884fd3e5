/* Measures the analyses on the heap of a saved core. Usage: Phases CORE PHASE...
 * Prints a line for each phase: its name, processor seconds, peak extra bytes, and the objects. */
#include "attach/core/Core.h"
#include "attach/process/Proc.h"
#include "attach/sampling/Analyst.h"
#include "diag/snapshot/Census.h"
#include "diag/snapshot/Retainers.h"
#include "heap/Index.h"
#include "heap/Recognise.h"

#include <inttypes.h>
#include <malloc.h>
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
    StudyOptions options = {
        .findings = true, .dominators = true, .progress = noteMarked, .progressContext = &marked};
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
    else
        require(failWith(&error, "unknown phase %s", phase));
    spent = spent > 0 ? spent : threadSeconds() - began;
    printf("%s %f %" PRIu64 " %" PRIu64 "\n", phase, spent, statusBytes("VmHWM") - before,
           sample.objects);
}

int main(int argc, char **argv)
{
    require(argc > 2 || failWith(&error, "usage: Phases CORE PHASE..."));
    analystTuneAllocator();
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
