#include "attach/sampling/Capture.h"

#include "attach/core/WholeHeap.h"
#include "base/Host.h"
#include "heap/Recognise.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* Below this much written memory, copying it holds the program no longer than a fork would. */
enum { MIN_CLONE_BYTES = 4 << 20 };
/* Descriptors are a 64th of a heap, and our lists of them take less than that again. */
enum { HEAP_PER_BLOCK_CHECK = 32 };
enum { MAX_THREADS_TIMED = 32, MIN_RESERVATION = 1 << 30, MAX_SPOILED = 2, MAX_BUDGET_BACKLOG = 2 };
enum { MAX_STALE_LISTS = 2 };
/* Shares of the time between two samples. The program's own clock must never stand still. */
static const double MOST_QUEUED = 0.9, LEAST_OWN = 0.002;

bool captureSeesReservation(Capture *capture)
{
    AddressSpace space;
    Error ignored;
    bool seen = false;
    Proc proc = tracerProc(capture->tracer);
    if (procStatus(proc.pid, "VmSize", 10, 0) * 1024 < MIN_RESERVATION ||
        !spaceRead(&space, proc, &capture->files, &ignored))
        return false;
    for (size_t i = 0; i < space.regions.count; i++) {
        const Mapping *mapping = &space.regions.items[i].mapping;
        seen |= !mapping->readable && mapping->end - mapping->start >= MIN_RESERVATION;
    }
    spaceFree(&space);
    return seen;
}

static bool openLive(Capture *capture, Snapshot *live, Error *error)
{
    return snapshotOpen(live, tracerProc(capture->tracer), &capture->files, NULL, 0, error);
}

static Target *openTarget(Capture *capture, Error *error)
{
    Snapshot live;
    if (!openLive(capture, &live, error))
        return NULL;
    Target *target = targetOpen(live.memory, error);
    if (target)
        namesUseRootOf(target->names, tracerLiveThread(capture->tracer));
    memoryClose(live.memory);
    return target;
}

bool captureIsHaskell(Capture *capture)
{
    Snapshot live;
    Error error;
    if (!openLive(capture, &live, &error))
        return false;
    Target *target = targetOpen(live.memory, &error);
    bool found = target || error.kind != ERROR_NOT_HASKELL;
    targetClose(target);
    memoryClose(live.memory);
    return found;
}

/* Without them we sample as if passive. A child of fork has its parent's hook already. */
static void installStubs(Capture *capture)
{
    Proc proc = tracerProc(capture->tracer);
    AddressSpace space;
    Error ignored;
    injectCallStubs(capture->tracer);
    if (!capture->hook.slot && spaceRead(&space, proc, &capture->files, &ignored)) {
        exitHookInstall(&capture->hook, proc, &space);
        spaceFree(&space);
    }
}

bool captureRecognise(Capture *capture, Error *error)
{
    tracerKeepFiles(capture->tracer);
    Target *target = openTarget(capture, error);
    if (!target)
        return false;
    capture->target = target;
    if (!analystBegin(capture->analyst, error))
        return false;
    if (!capture->arguments->passive)
        installStubs(capture);
    return true;
}

bool captureProbe(Capture *capture, Error *error)
{
    Snapshot live;
    if (capture->probed)
        return true;
    /* It fails for a dying process, which stands still anyway. */
    tracerHold(capture->tracer, HOLD_SECONDS);
    if (!openLive(capture, &live, error))
        return false;
    capture->probed = targetProbe(capture->target, live.memory, &capture->probe, error);
    memoryClose(live.memory);
    return capture->probed;
}

static bool readLive(void *context, Addr address, void *buffer, size_t size)
{
    Capture *capture = context;
    bool ok = procRead(tracerProc(capture->tracer), address, buffer, size);
    if (ok)
        capture->unreadableSince = 0;
    else if (errno == EPERM && capture->unreadableSince == 0)
        capture->unreadableSince = clockNow();
    return ok;
}

bool capturePulse(Capture *capture, RtsPulse *pulse)
{
    if (!capture->probed || !rtsPulse(&capture->probe, readLive, capture, pulse))
        return false;
    double now = clockNow() - capture->start;
    gcTimerGlance(&capture->majors, now, pulse->collectingMajor);
    return true;
}

/* A heap that had no room for a snapshot would be held in vain, again and again. */
bool captureMayBeOverBudget(Capture *capture, const RtsPulse *pulse)
{
    if (capture->budget.limit == 0 || pulse->collecting)
        return false;
    analystInform(capture->analyst, &capture->budget, capture->last.seconds);
    return budgetWatchLook(&capture->budget, pulse->heapBytes, pulse->majorCollections) &&
           analystWaiting(capture->analyst) < MAX_BUDGET_BACKLOG && captureHasRoom(capture);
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

static uint64_t writtenBytes(pid_t pid)
{
    return procStatus(pid, "RssAnon", 10, 0) * 1024;
}

/* Why we must not make the process clone itself, as a note for the report; or NULL. */
static const char *obstacleToCloning(pid_t pid, const HostRoom *room)
{
#define SO_COPIED                                                                                  \
    ", so its heap was copied and not cloned, which holds it about ten times longer for each "     \
    "sample"
    if (procStatus(pid, "Seccomp", 10, 0) != 0)
        return "The program has a seccomp filter, as is usual in a container" SO_COPIED;
    if (!procIsReadable(pid))
        return "The program changed its user or made itself undumpable" SO_COPIED;
    if (room->fewTasks)
        return "The program is near its limit of processes (RLIMIT_NPROC or pids.max)" SO_COPIED;
    if (room->killsGroup)
        return "The program's cgroup is killed as a whole if memory runs out" SO_COPIED;
    return room->hidden ? "The limits of the program's cgroup cannot be seen" SO_COPIED : NULL;
#undef SO_COPIED
}

/* How a snapshot can be had. */
typedef struct Means {
    bool fits, clones;
    const char *obstacle;
} Means;

/* The copy is charged to us, and the pages that a clone keeps to the program. */
static Means meansFor(const Capture *capture, pid_t pid, uint64_t written)
{
    if (written < MIN_CLONE_BYTES)
        return (Means){.fits = true};
    Means means = {.fits = written <= hostHeadroom(getpid())};
    if (capture->arguments->passive)
        return means;
    HostRoom room = hostRoom(capture->tracer->pid);
    means.obstacle = obstacleToCloning(pid, &room);
    means.clones = !means.obstacle;
    means.fits &= !means.clones || written <= room.bytes;
    return means;
}

bool captureHasRoom(const Capture *capture)
{
    pid_t pid = tracerLiveThread(capture->tracer);
    return meansFor(capture, pid, writtenBytes(pid)).fits;
}

static bool skipForMemory(Capture *capture, uint64_t written)
{
    capture->lackedBytes = written;
    analystNote(capture->analyst,
                "Samples were skipped: there was not enough memory for a snapshot");
    return false;
}

/* A running program is not held while an earlier sample is finished. */
static bool makeDoWithBlocks(Capture *capture, Job *job, uint64_t written)
{
    uint64_t room = hostHeadroom(getpid());
    if (written / HEAP_PER_BLOCK_CHECK > room)
        return skipForMemory(capture, written);
    if (written <= room)
        analystNote(capture->analyst,
                    "Only the program lacked memory. --passive needs none of its, "
                    "but holds it for as long as the copy takes");
    job->lackedBytes = written;
    return job->facts.moment != MOMENT_RUNNING || analystWaiting(capture->analyst) == 0;
}

static bool takeSnapshot(Capture *capture, Job *job, Tracee *at, const Registers *threads,
                         size_t threadCount)
{
    Tracer *tracer = capture->tracer;
    bool dying = at && at->stop == STOP_EXIT;
    pid_t pid = dying ? at->tid : tracerLiveThread(tracer);
    uint64_t written = writtenBytes(pid);
    job->facts.rssBytes = procStatus(pid, "VmRSS", 10, 0) * 1024;
    Means means = meansFor(capture, pid, written);
    bool fits = means.fits;
    if (fits && means.obstacle && !dying)
        analystNote(capture->analyst, means.obstacle);
    /* A namespace often ends with the program, and the kernel then kills every process in it. */
    job->inInnerNamespace = written >= MIN_CLONE_BYTES && procIsInInnerNamespace(pid);
    bool mayOutlive = job->facts.moment == MOMENT_RUNNING || !job->inInnerNamespace;
    if (fits && means.clones && !dying && mayOutlive && !capture->holds) {
        pid_t clone = injectClone(tracer, at);
        fits = clone != -ENOMEM;
        /* After an attempt that went astray, a thread may be on the move. */
        if (clone < 0 && !tracerHold(tracer, HOLD_SECONDS))
            return false;
        job->clone = clone > 0 ? clone : 0;
    }
    if (!fits && !makeDoWithBlocks(capture, job, written))
        return false;
    Error error;
    Proc proc = job->clone ? procOf(job->clone) : tracer->kept;
    proc.pid = job->clone ?: pid;
    if (!snapshotOpen(&job->snapshot, proc, &capture->files, threads, threadCount, &error)) {
        tracerDismiss(tracer, job->clone);
        return false;
    }
    if (job->clone)
        snapshotSharesPages(&job->snapshot);
    return job->clone || !fits || snapshotFreeze(&job->snapshot, &error) ||
           (tracerHold(tracer, 0) && skipForMemory(capture, written));
}

/* Threads queue at the same time, so the one that queued longest stands for the program. */
static double queuedSinceLast(const Capture *capture)
{
    Tracer *tracer = capture->tracer;
    double longest = 0;
    for (size_t i = 0; i < tracer->tracees.count && i < MAX_THREADS_TIMED; i++) {
        Tracee *tracee = tracer->tracees.items[i];
        if (!tracee->member || tracee->gone)
            continue;
        double before = tracee->queuedSeconds;
        tracee->queuedSeconds = procQueuedSeconds(tracer->pid, tracee->tid);
        longest = fmax(longest, tracee->queuedSeconds - before);
    }
    return longest;
}

/* The collector waits for a processor too, and that time must not count twice. */
static double stalledSinceLast(Capture *capture, double now)
{
    double elapsed = now - capture->last.seconds, least = LEAST_OWN * elapsed;
    double unheld = fmax(elapsed - capture->last.pauseMs / 1000, least);
    double ran = fmax(unheld - queuedSinceLast(capture), (1 - MOST_QUEUED) * unheld);
    double own = ran * (1 - capture->majors.seconds / unheld);
    capture->waitedSeconds += elapsed - ran;
    capture->majors.seconds = 0;
    return elapsed - fmax(own, least);
}

static uint64_t collectionsSoFar(Capture *capture)
{
    RtsPulse pulse = {0};
    rtsPulse(&capture->probe, readLive, capture, &pulse);
    return 2 * pulse.collections + pulse.collecting;
}

/* A thread that was left in a call and woke may have run Haskell code during the snapshot. If that
 * keeps happening, we make do with a snapshot in which at least no collection moved anything. */
static bool keepSnapshot(Capture *capture, Job *job, uint64_t collections)
{
    Tracer *tracer = capture->tracer;
    job->disturbed = job->lackedBytes > 0 ? tracerLeftThreads(tracer) : tracerWasDisturbed(tracer);
    job->settled &= !job->disturbed;
    if (!job->disturbed || job->lackedBytes > 0 ||
        (capture->spoiled >= MAX_SPOILED && collectionsSoFar(capture) == collections))
        return true;
    capture->spoiled++;
    memoryClose(job->snapshot.memory);
    tracerDismiss(tracer, job->clone);
    return false;
}

bool captureSample(Capture *capture, SampleFacts facts, Tracee *at, bool settled, double since)
{
    bool dying = at && at->stop == STOP_EXIT;
    /* A thread that dumps core waits for the others, which wait for us. */
    if (!tracerHold(capture->tracer, dying ? 0.1 : HOLD_SECONDS) && !dying)
        return false;
    Job job = {.target = capture->target,
               .facts = facts,
               .settled = settled,
               .program = tracerLiveThread(capture->tracer),
               .probe = capture->probe};
    capture->holds &= facts.moment == MOMENT_RUNNING && analystWaiting(capture->analyst) == 0;
    size_t threadCount;
    Registers *threads = gatherRegisters(capture->tracer, &threadCount);
    uint64_t collections = collectionsSoFar(capture);
    /* At a landmark, no other thread can get at the heap. */
    bool ok = threads && takeSnapshot(capture, &job, at, threads, threadCount) &&
              (at || keepSnapshot(capture, &job, collections));
    free(threads);
    if (!ok)
        return false;
    capture->spoiled = 0;
    job.facts.seconds = since - capture->start;
    job.facts.stalledSeconds =
        capture->last.stalledSeconds + stalledSinceLast(capture, job.facts.seconds);
    job.facts.idleSeconds = idleTimerSeconds(&capture->idle, capture->tracer->pid);
    job.facts.pauseMs = (clockNow() - since) * 1000;
    if (job.lackedBytes == 0) {
        job.waits = waitWatchTake(&capture->watch);
        job.sightings = writeWatchTake(&capture->writes);
    }
    RtsPulse pulse;
    if (capture->budget.limit > 0 && rtsPulse(&capture->probe, readLive, capture, &pulse))
        budgetWatchSampled(&capture->budget, pulse.heapBytes, pulse.majorCollections);
    job.facts.heldThroughout = capture->holds;
    analystSubmit(capture->analyst, &job);
    if (job.lackedBytes > 0 || capture->holds) {
        analystAwait(capture->analyst, 0);
        job.facts.pauseMs = (clockNow() - since) * 1000;
        capture->heldSeconds += capture->holds ? clockNow() - since : 0;
    }
    capture->last = job.facts;
    capture->jobs++;
    return true;
}

void captureCollect(Capture *capture)
{
    for (pid_t clone; analystCollect(capture->analyst, &clone);)
        tracerDismiss(capture->tracer, clone);
}

/* Where major GCs come faster than analyses end, the variables have always moved by the time that
 * they are known. Such a heap is as a rule small, so the program can wait for one analysis. */
static bool affordsHold(const Capture *capture, double analysisSeconds)
{
    static const double GRANT_SECONDS = 0.08, SHARE = 0.005, LONGEST = 0.25;
    return analysisSeconds <= LONGEST && capture->heldSeconds + analysisSeconds <=
                                             GRANT_SECONDS + SHARE * (clockNow() - capture->start);
}

void captureWatchWrites(Capture *capture, double analysisSeconds)
{
    Suspects suspects;
    if (capture->arguments->passive) {
        analystCannotWatch(capture->analyst, "--passive sets no breakpoint. Without it, the lines "
                                             "that add to a leak are watched");
        return;
    }
    if (capture->probed && analystTakeSuspects(capture->analyst, &suspects))
        writeWatchBegin(&capture->writes, capture->tracer, &capture->files, capture->target,
                        &capture->probe, &suspects);
    writeWatchAdvance(&capture->writes);
    capture->holds =
        capture->writes.staleLists >= MAX_STALE_LISTS && affordsHold(capture, analysisSeconds);
    analystCannotWatch(capture->analyst, capture->writes.obstacle);
}

void captureFree(Capture *capture)
{
    WholeHeap *kept = capture->arguments ? capture->arguments->keeps : NULL;
    if (kept && kept->heap && kept->heap->target == capture->target) {
        kept->target = capture->target;
        kept->files = capture->files;
        capture->target = NULL;
        capture->files = (CodeFiles){0};
    }
    if (capture->target)
        targetClose(capture->target);
    waitWatchFree(&capture->watch);
    writeWatchFree(&capture->writes);
    codeFilesClose(&capture->files);
}
