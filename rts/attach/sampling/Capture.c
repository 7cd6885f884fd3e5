/* Note [How a sample is taken]
 *
 * The program is held while the Heap is opened, which reads its descriptors and roots. What else is
 * copied then decides how long that takes, and how much memory:
 *
 *   - Of a large heap, only what can change: see Note [Reading in place]. The analysis reads the
 *     rest through a cache while the program runs. If the survey is out of date, this job makes
 *     that, and the next one is the sample.
 *   - Of a small heap, all. That is quick, and leaves the program free to collect or exit. So too
 *     for a heap profile or --sanity, which must be exact, if there is room.
 *   - Otherwise nothing, and the program stays held while the analysis reads it through the cache.
 *     That is for an exact sample, for the exit, and for a program whose major GCs come so fast
 *     that they spoil the first kind.
 *
 * A batch job's heap is often of a middle size, with a major GC every second or so. The cache would
 * be too slow for that. So if there is room, the rest is copied before the analysis begins; and
 * where that too is spoiled, or the sample must be exact, all is copied in the pause.
 *
 * Note [Room for the program]
 *
 * A copying collector needs as much again as the heap holds, and the heap may double before that.
 * A whole copy must leave this room. The cache need not: a program that is held does not collect,
 * and a major GC of one that runs spoils the sample, which frees its memory within milliseconds. */
#include "attach/sampling/Capture.h"

#include "base/Host.h"
#include "heap/Inventory.h"
#include "heap/Late.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    SMALL_HEAP = 32 << 20,
    MIDDLE_HEAP = 384 << 20,
    MAX_UNSURVEYED = 8 << 20, /* old blocks that are rather copied than surveyed first */
    MAX_WAITING = 8,
    MAX_WAITING_BYTES = 256 << 20,
    MAX_BEFORE_PEAK = 2, /* jobs behind which a peak that is to be saved may wait */
    MAX_SETBACKS = 2,
    MAX_DISTURBANCES = 2,
};
/* See Note [Room for the program]. A copy has slack, and the analyses of a whole heap are dearer.
 */
enum { PROGRAM_ROOM_PER_HEAP = 2, COPY_ROOM_PER_HEAP = 2 };
/* Descriptors, our lists of them and the bitmaps take this part of a heap, beside the least cache.
 */
enum { HEAP_PER_SAMPLE = 16, LEAST_SAMPLE_BYTES = 4 << 20 };
enum { HEAP_PER_BLOCK_CHECK = 32 };

struct Shared {
    Survey survey;
    bool disturbed; /* while the program was pinned */
};

static uint64_t sampleBytes(const GcCounters *counters)
{
    return counters->heapBytes / HEAP_PER_SAMPLE + LEAST_SAMPLE_BYTES;
}

/* The program goes on allocating meanwhile, so we take at most half of what is free. */
static uint64_t roomForCache(void)
{
    return hostHeadroom() / 2;
}

bool captureHasRoom(const GcCounters *counters)
{
    return sampleBytes(counters) <= roomForCache();
}

static bool hasRoomForCopy(const Runtime *runtime, uint64_t heapBytes)
{
    return COPY_ROOM_PER_HEAP * heapBytes + 2 * LEAST_SAMPLE_BYTES <=
           hostHeadroomBeside(runtime->tracer->pid, PROGRAM_ROOM_PER_HEAP * heapBytes);
}

static bool mustBeExact(const Options *options)
{
    return optionsWantProfile(options) || options->interval >= 0 || options->sanity ||
           options->blackholes;
}

bool captureIsReady(const Capture *capture, const GcCounters *counters, bool isPeak)
{
    Progress progress = analystProgress(capture->analyst);
    unsigned waiting = progress.submitted - progress.done;
    bool mayWait = (waiting + 1) * counters->heapBytes <= MAX_WAITING_BYTES;
    /* Writing one core can take as long as the next peak lasts. */
    mayWait |= isPeak && capture->arguments->saveFile && waiting <= MAX_BEFORE_PEAK &&
               counters->heapBytes <= MIDDLE_HEAP;
    return waiting == 0 ||
           (mayWait && waiting < MAX_WAITING && progress.done >= capture->lastSurvey);
}

static Registers *gatherRegisters(const Tracer *tracer, size_t *count)
{
    Registers *threads = calloc(tracer->tracees.count + 1, sizeof *threads);
    *count = 0;
    for (size_t i = 0; threads && i < tracer->tracees.count; i++) {
        const Tracee *tracee = tracer->tracees.items[i];
        if (tracee->member && !tracee->gone)
            threads[(*count)++] = registersFromKernel(&tracee->regs);
    }
    return threads;
}

/* A heap that is refused makes a job too, which tells why. */
static bool openHeap(Runtime *runtime, Job *job, bool whole)
{
    size_t threadCount;
    Registers *threads = gatherRegisters(runtime->tracer, &threadCount);
    bool opened = threads && snapshotOpen(&job->snapshot, tracerProc(runtime->tracer),
                                          &runtime->files, threads, threadCount, &job->refusal);
    free(threads);
    runtime->twin->readsSparingly = !whole;
    job->heap = opened ? heapOpen(runtime->twin, job->snapshot.memory, &job->refusal) : NULL;
    job->layout = *runtime->twin->layout;
    return opened;
}

/* A dominator tree needs a heap that stands still, and gets one near its peak. */
static bool wantsTree(Capture *capture, const Runtime *runtime, uint64_t heapBytes)
{
    const Options *options = &capture->arguments->options;
    if (!(options->htmlFile || options->foldedFile || options->thunkGraphFile) ||
        heapBytes < capture->treeBytes + capture->treeBytes / 2 ||
        !hasRoomForCopy(runtime, heapBytes))
        return false;
    capture->treeBytes = heapBytes;
    return true;
}

/* False if what can change does not fit. */
static bool takeInPlace(Capture *capture, const Runtime *runtime, uint64_t heapBytes, Job *job)
{
    bool isIdle = analystWaiting(capture->analyst) == 0;
    bool wasInVain = capture->lastSurvey > 0 && capture->lastSurvey == capture->lastReader &&
                     job->survey->majorCollections != job->heap->majorCollections;
    if (surveyRenew(job->survey, job->heap) > (isIdle ? MAX_UNSURVEYED : SMALL_HEAP)) {
        capture->setbacks += wasInVain;
        job->kind = JOB_SURVEY;
        return true;
    }
    uint64_t copied = lateBytesToCopy(job->heap, job->survey, job->settled);
    if (copied > job->cacheBytes || !lateBegin(job->heap, job->survey, job->settled))
        return false;
    job->cacheBytes -= copied;
    if (wantsTree(capture, runtime, heapBytes))
        job->kind = JOB_COPY_REST;
    return true;
}

/* With the nursery, which the runtime's count leaves out. */
static uint64_t bytesInUse(const Heap *heap)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < heap->groups.count; i++)
        bytes += heap->groups.items[i].free - heap->groups.items[i].start;
    return bytes;
}

static bool lackMemory(Capture *capture, Job *job, uint64_t bytes)
{
    capture->lackedMemory = true;
    heapClose(job->heap);
    job->heap = NULL;
    failAs(&job->refusal, ERROR_NO_MEMORY,
           "there is not enough memory for a sample, which needs %" PRIu64 " MiB; raise the limit, "
           "or take a core with gcore and run `rtscope core` elsewhere",
           (bytes >> 20) + 1);
    return true;
}

/* See Note [How a sample is taken]. */
static bool takeHeap(Capture *capture, Runtime *runtime, const GcCounters *counters,
                     bool collectsOften, Job *job)
{
    const Arguments *arguments = capture->arguments;
    uint64_t room = roomForCache();
    capture->lackedMemory = false;
    if (counters->heapBytes / HEAP_PER_BLOCK_CHECK > room)
        return lackMemory(capture, job, 2 * sampleBytes(counters));
    if (!openHeap(runtime, job, counters->heapBytes <= SMALL_HEAP))
        return false;
    if (!job->heap)
        return true;
    uint64_t bytes = bytesInUse(job->heap);
    bool running = job->facts.moment == MOMENT_RUNNING;
    job->saves = arguments->saveFile && bytes > analystSavedBytes(capture->analyst);
    bool exact = mustBeExact(&arguments->options) || !lateIsPossible(job->heap);
    bool inPlace = running && !exact && !job->saves && capture->setbacks < MAX_SETBACKS &&
                   !job->facts.heldThroughout;
    bool fits = hasRoomForCopy(runtime, bytes);
    if (arguments->keeps && !fits)
        return lackMemory(capture, job, (COPY_ROOM_PER_HEAP + PROGRAM_ROOM_PER_HEAP) * bytes);
    bool prefersCopy = arguments->keeps || (fits && collectsOften && bytes <= MIDDLE_HEAP);
    if (fits && (bytes <= SMALL_HEAP || (running && (exact || (prefersCopy && !inPlace)))))
        return snapshotCopyAll(&job->snapshot, job->heap, job->settled);
    if (sampleBytes(counters) > room) {
        job->kind = JOB_BLOCKS;
        return true;
    }
    job->kind = !prefersCopy                  ? JOB_CACHED
                : running || arguments->keeps ? JOB_COPY_REST
                                              : JOB_ON_DEMAND;
    job->cacheBytes = room - sampleBytes(counters);
    inPlace = inPlace && takeInPlace(capture, runtime, bytes, job);
    job->facts.heldThroughout = !inPlace;
    snapshotGuard(&job->snapshot,
                  &(Guard){runtime->probe, *counters, inPlace, &capture->shared->disturbed});
    return true;
}

/* A thread that was left in a call and woke may have run Haskell code meanwhile. If that keeps
 * happening, we make do with a moment in which at least no collection moved anything. */
static bool isUsable(Capture *capture, Runtime *runtime, const GcCounters *before, Job *job)
{
    GcCounters after;
    if (!tracerWasDisturbed(runtime->tracer))
        return true;
    job->settled = false;
    if (job->heap)
        heapWithdrawLosses(job->heap, "a thread came back from a system call during the sample");
    return capture->disturbances++ >= MAX_DISTURBANCES && runtimeCounters(runtime, &after) &&
           after.collections == before->collections && after.collecting == before->collecting;
}

bool captureTake(Capture *capture, Runtime *runtime, const Request *request, Job *job)
{
    GcCounters counters = {0};
    /* The program must not end, or collect for the last time, under a job that reads it. */
    if (request->facts.moment != MOMENT_RUNNING)
        capture->awaited =
            capture->lastReader > capture->awaited ? capture->lastReader : capture->awaited;
    if (!capture->shared && !(capture->shared = calloc(1, sizeof *capture->shared)))
        return false;
    runtimeCounters(runtime, &counters);
    *job = (Job){.target = runtime->target,
                 .survey = &capture->shared->survey,
                 .facts = request->facts,
                 .settled = request->settled};
    job->facts.heldThroughout = request->holds;
    job->facts.rssBytes = procStatus(tracerLiveThread(runtime->tracer), "VmRSS", 10, 0) * 1024;
    __atomic_store_n(&capture->shared->disturbed, false, __ATOMIC_RELAXED);
    bool taken = takeHeap(capture, runtime, &counters, request->collectsOften, job) &&
                 (request->atLandmark || isUsable(capture, runtime, &counters, job));
    if (!taken)
        jobFree(job);
    capture->watchesLeftThreads =
        taken && !request->atLandmark && job->kind != JOB_COPIED && job->facts.heldThroughout &&
        job->facts.moment == MOMENT_RUNNING && capture->disturbances < MAX_DISTURBANCES;
    return taken;
}

void captureSubmit(Capture *capture, Job *job)
{
    JobKind kind = job->kind;
    bool holds = job->facts.heldThroughout;
    if (!analystSubmit(capture->analyst, job))
        return;
    unsigned number = analystProgress(capture->analyst).submitted;
    if (kind != JOB_COPIED && kind != JOB_BLOCKS)
        capture->lastReader = number;
    if (kind == JOB_SURVEY)
        capture->lastSurvey = number;
    /* With -i0 the program waits until one job is left, so that no major GC goes without. */
    if (holds || capture->arguments->options.interval == 0)
        capture->awaited = holds                           ? number
                           : number - 1 > capture->awaited ? number - 1
                                                           : capture->awaited;
}

void captureSettle(Capture *capture, Tracer *tracer)
{
    Progress progress = analystProgress(capture->analyst);
    if (progress.samples > capture->seen.samples) {
        /* After a hold, one more setback is enough for the next. */
        capture->setbacks = capture->setbacks >= MAX_SETBACKS ? MAX_SETBACKS - 1 : 0;
        capture->disturbances = 0;
    }
    capture->setbacks += progress.spoiled - capture->seen.spoiled;
    capture->seen = progress;
    tracer->pinned = progress.done < capture->awaited;
    if (tracer->pinned && capture->watchesLeftThreads && tracerWasDisturbed(tracer)) {
        __atomic_store_n(&capture->shared->disturbed, true, __ATOMIC_RELAXED);
        capture->disturbances++;
        capture->watchesLeftThreads = false;
    }
}

void captureFree(Capture *capture)
{
    if (capture->shared)
        surveyFree(&capture->shared->survey);
    free(capture->shared);
}
