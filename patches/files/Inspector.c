/* One Recorder and one Target serve the whole Run. Each sample gets a new Memory and a new Heap. */
#include "Inspector.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "HeapDescriptor.h"
#include "LostBlocks.h"
#include "Stats.h"
#include "Timer.h"
#include "Trace.h"
#include "base/Clock.h"
#include "base/ProcMaps.h"
#include "report/Run.h"

static struct {
    Run *run; /* NULL unless inspecting */
    Recorder *recorder;
    Target *target;
    uint64_t sampled_collection; /* the number of the last one that was sampled */
    RunEnding ending;
    void (*before_report)(Study *study, Heap *heap);
    void (*after_sample)(Study *study, Heap *heap);
} inspector;

static uint64_t clock_origin; /* atomic: it moves on while a sample holds the program */

Memory *openOwnMemory(Error *error)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) {
        failWith(error, "cannot read /proc/self/maps: %s", strerror(errno));
        return NULL;
    }
    Pool pool = {0};
    MapsEntries entries = {0};
    bool read = procMapsRead(maps, &pool, &entries);
    fclose(maps);
    Mapping *mappings = read ? poolAlloc(&pool, entries.count, sizeof *mappings) : NULL;
    for (size_t i = 0; mappings && i < entries.count; i++) {
        mappings[i] = entries.items[i].mapping;
        mappings[i].name = ""; /* our names are in the info tables, so no file need be opened */
    }
    MemorySpec spec = {.mappings = mappings, .mappingCount = entries.count};
    Memory *memory = mappings ? memoryOpenOwn(&spec, error) : NULL;
    if (!mappings)
        failNoMemory(error);
    free(entries.items);
    poolFree(&pool);
    return memory;
}

Heap *openOwnHeap(Target *target, Memory *memory, Error *error)
{
    Inventory inventory = {0};
    for (void *mblock = getFirstMBlock(); mblock; mblock = getNextMBlock(mblock))
        INVENTORY_ADD(&inventory, megablocks, (Addr)mblock);
    Heap *heap = stgrunHeapOf(target, memory, &inventory, error);
    inventoryFree(&inventory);
    if (heap)
        heap->peakLiveBytes = rts_stats.max_live_bytes;
    return heap;
}

void startInspector(char *const command[])
{
    STORE_RELEASE(&clock_origin, monotonicNanoseconds());
    if (!optionsWantSamples(&rts_flags.options))
        return;
    Error error;
    Memory *memory = openOwnMemory(&error);
    inspector.target = memory ? targetOfStgrun(memory, (Addr)&stgrun_descriptor, &error) : NULL;
    memoryClose(memory);
    if (inspector.target)
        inspector.run = runOpenSingle(&rts_flags.options, command, &inspector.recorder, &error);
    if (!inspector.run)
        fatalError(EXIT_FAILURE, "%s", error.message);
    runSetInProgram(inspector.run);
    namesSetCompiledNow(inspector.target->names);
    inspector.sampled_collection = UINT64_MAX;
    inspector.ending = RUN_FINISHED;
}

bool isInspecting(void)
{
    return inspector.run != NULL;
}

Run *inspectorRun(void)
{
    return inspector.run;
}

Recorder *inspectorRecorder(void)
{
    return inspector.recorder;
}

OutputSet *inspectorOutputs(void)
{
    return isInspecting() ? runOutputs(inspector.run) : NULL;
}

double programSeconds(void)
{
    uint64_t origin = LOAD_ACQUIRE(&clock_origin);
    return (double)(int64_t)(monotonicNanoseconds() - origin) / 1e9;
}

void chargeInspector(uint64_t nanoseconds)
{
    __atomic_fetch_add(&clock_origin, nanoseconds, __ATOMIC_RELEASE);
}

static uint64_t residentBytes(void)
{
    uint64_t pages = 0;
    FILE *statm = fopen("/proc/self/statm", "re");
    if (statm && fscanf(statm, "%*s %" SCNu64, &pages) != 1)
        pages = 0;
    if (statm)
        fclose(statm);
    return pages * sysconf(_SC_PAGESIZE);
}

static void addLoss(const bdescr *group, void *heap)
{
    heapAddLoss(heap, (Addr)group->start);
}

/* The report's lost groups are those that the runtime's own search finds. */
static void findLosses(Heap *heap)
{
    heapWithdrawLosses(heap, "the runtime has an owner that the heap reader does not know");
    findLostGroups(addLoss, heap);
}

/* The time in which the program has neither run nor waited for a processor. */
static double idleSeconds(void)
{
    double queued = 0;
    FILE *schedstat = fopen("/proc/self/schedstat", "re");
    if (schedstat && fscanf(schedstat, "%*f %lf", &queued) != 1)
        queued = 0;
    if (schedstat)
        fclose(schedstat);
    return ((double)(monotonicNanoseconds() - rts_stats.start_ns) - queued) / 1e9 -
           secondsOnClock(CLOCK_PROCESS_CPUTIME_ID);
}

static bool inspect(Moment moment, bool after_major_gc, Error *error)
{
    uint64_t began = monotonicNanoseconds();
    SampleFacts facts = {.seconds = programSeconds(),
                         .idleSeconds = idleSeconds(),
                         .afterMajorGc = after_major_gc,
                         .moment = moment,
                         .heldThroughout = true,
                         .inMidStep = moment == MOMENT_RUNNING,
                         .rssBytes = residentBytes()};
    Study *study = recorderStudy(inspector.recorder);
    Memory *memory = openOwnMemory(error);
    Heap *heap = memory ? openOwnHeap(inspector.target, memory, error) : NULL;
    if (heap && moment == MOMENT_EXITING)
        findLosses(heap);
    facts.pauseMs = (monotonicNanoseconds() - began) / 1e6;
    if (memory && !heap)
        studyRefusal(study, error);
    bool sampled = heap && recorderSample(inspector.recorder, heap, &facts, error);
    if (heap && inspector.after_sample)
        inspector.after_sample(study, heap);
    if (heap && moment == MOMENT_EXITING && inspector.before_report)
        inspector.before_report(study, heap);
    heapClose(heap);
    memoryClose(memory);
    if (!sampled)
        studyNoteSkipped(study, error);
    chargeInspector(monotonicNanoseconds() - began);
    return sampled;
}

void takeSample(bool after_major_gc)
{
    uint64_t collection = (uint64_t)g0->collections + oldest_gen->collections;
    if (after_major_gc && collection == inspector.sampled_collection)
        return;
    if (after_major_gc)
        inspector.sampled_collection = collection;
    inspect(MOMENT_RUNNING, after_major_gc, &(Error){0});
}

void noteEnding(RunEnding ending)
{
    inspector.ending = ending;
}

void beforeReport(void (*add)(Study *study, Heap *heap))
{
    inspector.before_report = add;
}

void afterEachSample(void (*renew)(Study *study, Heap *heap))
{
    inspector.after_sample = renew;
}

static const char *causeOfEnding(void)
{
    switch (inspector.ending) {
    case RUN_DEADLOCKED:
        return " after a deadlock";
    case RUN_HEAP_EXHAUSTED:
        return " when its heap was exhausted";
    case RUN_STACK_EXHAUSTED:
        return " after a stack overflow";
    case RUN_INTERRUPTED:
        return " when it was interrupted";
    default:
        return "";
    }
}

/* There is no collection first: marking finds what is live, and memory may have run out. */
int finishInspector(int status)
{
    if (!isInspecting())
        return status;
    Error unread, unwritten;
    char ending[64];
    RunTotals totals;
    snprintf(ending, sizeof ending, "exited with %d%s", status, causeOfEnding());
    flushTrace();
    bool sampled = inspect(MOMENT_EXITING, false, &unread);
    if (inspector.ending == RUN_FINISHED || inspector.ending == RUN_EXITED)
        studyProgramFinished(recorderStudy(inspector.recorder));
    bool written = runFinishSingle(inspector.run, ending, &totals, &unwritten);
    if (!sampled)
        errorBelch("the heap could not be checked on exit: %s", unread.message);
    if (!written)
        errorBelch("%s", unwritten.message);
    runClose(inspector.run);
    targetClose(inspector.target);
    memset(&inspector, 0, sizeof inspector);
    status = gateExitStatus(&rts_flags.options, &totals, status);
    return status || (sampled && written) ? status : EXIT_FAILURE;
}
