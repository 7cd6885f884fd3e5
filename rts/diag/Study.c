#include "diag/Study.h"

#include "diag/Books.h"
#include "diag/Census.h"
#include "diag/Fragmentation.h"
#include "diag/Retainers.h"
#include "diag/Timeline.h"

#include <inttypes.h>

struct Study {
    StudyOptions options;
    Strings strings;
    Timeline timeline;
    RetainerProfiler retainers;
    Sample sample;
    Pool samplePool;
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
    poolFree(&study->samplePool);
    free(study->notes.items);
    free(study);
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

const Sample *studySample(Study *study, Heap *heap, const SampleFacts *facts, Error *error)
{
    Graph graph;
    Pool *pool = &study->samplePool;
    poolFree(pool);
    Sample *sample = &study->sample;
    *sample = (Sample){.facts = *facts, .approximate = heapIsApproximate(heap)};
    study->report.runtime = heap->target->layout->runtime;
    study->report.version = stringsKeep(&study->strings, heap->target->version);
    study->report.threaded = heap->target->threaded;
    study->report.versionTested = heap->target->layout->tested;
    study->report.blocks = balanceBooks(heap, pool);
    bool done = graphOpen(&graph, heap, facts->afterMajorGc, study->options.workStack, error);
    if (done) {
        takeCensus(&graph, pool, sample);
        done = checkUntestedLayout(heap, sample, error);
    }
    if (done) {
        sample->fragmentation = measureFragmentation(&graph);
        done = !study->options.retainers ||
               profileRetainers(&study->retainers, &graph, pool, sample, error);
        sample->workStackPeak = graph.work.peak;
        sample->workStackSpills = graph.work.spills;
    }
    graphClose(&graph);
    if (done && (pool->failed || !timelineAdd(&study->timeline, &study->strings, sample)))
        done = failNoMemory(error);
    return done ? sample : NULL;
}

void studyNote(Study *study, const char *text)
{
    const char *kept = stringsKeep(&study->strings, text);
    for (size_t i = 0; i < study->notes.count; i++)
        if (study->notes.items[i] == kept)
            return;
    study->strings.pool.failed |= !VECTOR_PUSH(study->notes, kept);
}

const Report *studyConclude(Study *study, Error *error)
{
    Report *report = &study->report;
    report->samples = study->timeline.samples.items;
    report->sampleCount = study->timeline.samples.count;
    report->samplesTaken = study->timeline.taken;
    report->peak = study->timeline.peak;
    report->notes = study->notes.items;
    report->noteCount = study->notes.count;
    if (study->strings.pool.failed) {
        failNoMemory(error);
        return NULL;
    }
    return report;
}
