#include "attach/Capture.h"

#include "heap/Recognise.h"

#include "heap/Host.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

/* Below this much written memory, copying it holds the program no longer than a fork would. */
enum { MIN_CLONE_BYTES = 4 << 20 };
/* Descriptors are a 64th of a heap, and our lists of them take less than that again. */
enum { HEAP_PER_BOOKS = 32 };
enum { MAX_THREADS_TIMED = 32 };
/* Shares of the time between two samples. The program's own clock must never stand still. */
static const double MOST_QUEUED = 0.9, LEAST_OWN = 0.002;

bool captureSeesReservation(Capture *capture)
{
    AddressSpace space;
    Error ignored;
    bool seen = false;
    if (!spaceRead(&space, tracerLiveThread(capture->tracer), &capture->files, &ignored))
        return false;
    for (size_t i = 0; i < space.regions.count; i++) {
        const Mapping *mapping = &space.regions.items[i].mapping;
        seen |= !mapping->readable && mapping->end - mapping->start >= 1ull << 30;
    }
    spaceFree(&space);
    return seen;
}

static bool openLive(Capture *capture, Snapshot *live, Error *error)
{
    return snapshotOpen(live, tracerLiveThread(capture->tracer), &capture->files, NULL, 0, error);
}

static Target *openTarget(Capture *capture, Error *error)
{
    Snapshot live;
    if (!openLive(capture, &live, error))
        return NULL;
    Target *target = targetOpen(live.memory, error);
    memoryClose(live.memory);
    return target;
}

bool captureIsHaskell(Capture *capture, Error *error)
{
    Target *target = openTarget(capture, error);
    if (target)
        targetClose(target);
    return target != NULL;
}

static void installStubs(Capture *capture)
{
    Tracer *tracer = capture->tracer;
    AddressSpace space;
    Error ignored; /* without stubs we sample as if passive */
    if (!spaceRead(&space, tracerLiveThread(tracer), &capture->files, &ignored))
        return;
    bool held = tracerHold(tracer, HOLD_SECONDS);
    for (size_t i = 0; held && i < tracer->tracees.count; i++) {
        const Tracee *tracee = tracer->tracees.items[i];
        if (tracee->member && !tracee->gone && tracee->stop != STOP_NONE) {
            injectStubs(&capture->injection, tracer, tracee->tid, &space);
            break;
        }
    }
    spaceFree(&space);
}

bool captureRecognise(Capture *capture, Error *error)
{
    Target *target = openTarget(capture, error);
    if (!target)
        return false;
    if (capture->target) {
        analystRestart(capture->analyst);
        analystNote(capture->analyst, "One Haskell program ran another in its place by exec: "
                                      "this report is of the last");
        targetClose(capture->target);
    }
    capture->target = target;
    capture->probed = false;
    waitWatchFree(&capture->watch);
    capture->intake = (Intake){0};
    capture->injection = (Injection){0};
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

static bool readLive(void *tracer, Addr address, void *buffer, size_t size)
{
    return procRead(tracerLiveThread(tracer), address, buffer, size);
}

bool capturePulse(Capture *capture, RtsPulse *pulse)
{
    if (!capture->probed || !rtsPulse(&capture->probe, readLive, capture->tracer, pulse))
        return false;
    double now = clockNow() - capture->start;
    gcTimerGlance(&capture->majors, now, pulse->collectingMajor);
    if (!pulse->collecting)
        intakeRead(&capture->intake, (Reading){now, pulse->oldBytes, pulse->majorCollections});
    return true;
}

static Registers *gatherRegisters(const Tracer *tracer, size_t *count)
{
    Registers *threads = calloc(tracer->tracees.count + 1, sizeof *threads);
    *count = 0;
    for (size_t i = 0; threads && i < tracer->tracees.count; i++) {
        const Tracee *tracee = tracer->tracees.items[i];
        const struct user_regs_struct *r = &tracee->regs;
        if (tracee->member && !tracee->gone)
            threads[(*count)++] =
                (Registers){r->rip,
                            r->rsp,
                            r->rbp,
                            {r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->r8, r->r9, r->r10,
                             r->r11, r->r12, r->r13, r->r14, r->r15}};
    }
    return threads;
}

static uint64_t writtenBytes(pid_t pid)
{
    return procStatus(pid, "RssAnon", 10, 0) * 1024;
}

/* The copy is charged to us, and the pages that a clone keeps to the program. */
static bool hasRoomFor(const Capture *capture, pid_t pid, uint64_t written)
{
    return written < MIN_CLONE_BYTES ||
           (written <= hostHeadroom(getpid()) &&
            (capture->arguments->passive || written <= hostHeadroom(pid)));
}

bool captureHasRoom(const Capture *capture)
{
    pid_t pid = tracerLiveThread(capture->tracer);
    return hasRoomFor(capture, pid, writtenBytes(pid));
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
    if (written / HEAP_PER_BOOKS > room)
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
    bool fits = hasRoomFor(capture, pid, written);
    if (fits && written >= MIN_CLONE_BYTES && !dying && !capture->arguments->passive) {
        pid_t clone =
            injectClone(&capture->injection, tracer, at, capture->arguments->verb == VERB_RUN);
        fits = clone != -ENOMEM;
        /* After an attempt that went astray, a thread may be on the move. */
        if (clone < 0 && !tracerHold(tracer, HOLD_SECONDS))
            return false;
        job->clone = clone > 0 ? clone : 0;
    }
    if (!fits && !makeDoWithBlocks(capture, job, written))
        return false;
    Error error;
    if (!snapshotOpen(&job->snapshot, job->clone ? job->clone : pid, &capture->files, threads,
                      threadCount, &error)) {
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
    size_t threadCount;
    Registers *threads = gatherRegisters(capture->tracer, &threadCount);
    bool ok = threads && takeSnapshot(capture, &job, at, threads, threadCount);
    free(threads);
    if (!ok)
        return false;
    job.facts.seconds = since - capture->start;
    job.facts.stalledSeconds =
        capture->last.stalledSeconds + stalledSinceLast(capture, job.facts.seconds);
    job.facts.earlier = intakeBeforeLastQuarter(&capture->intake, job.facts.seconds);
    job.facts.pauseMs = (clockNow() - since) * 1000;
    if (job.lackedBytes == 0)
        job.waits = waitWatchTake(&capture->watch);
    analystSubmit(capture->analyst, &job);
    if (job.lackedBytes > 0) {
        analystAwait(capture->analyst, 0);
        job.facts.pauseMs = (clockNow() - since) * 1000;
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

void captureFree(Capture *capture)
{
    if (capture->target)
        targetClose(capture->target);
    waitWatchFree(&capture->watch);
    codeFilesClose(&capture->files);
}
