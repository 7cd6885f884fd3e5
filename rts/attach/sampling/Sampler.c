/* Note [Landmarks]
 *
 * A breakpoint would kill the program if we died, and a stripped program has no symbols. So we know
 * where the runtime is by its system calls, which we trace only while we wait for one of these:
 *
 *   start-up     mmap of a huge range with no access: the heap's address space. The flags have
 *                been read by then.
 *   a GC         sigprocmask blocks the program's signals at its start. At its end, with the other
 *                capabilities still waiting, it restores them from a static variable.
 *   exit         our hook waits at the start of hs_exit. After the last GC, and before it frees
 *                anything, the runtime blocks SIGTTOU to reset the terminal. Next it gives SIGINT
 *                and then SIGPIPE their defaults, which is distinctive even with no hook before it.
 */
#include "attach/sampling/SamplerPhases.h"

#include "attach/core/WholeHeap.h"

#include <math.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* How long a sample waits for a GC: in a program that sleeps, and in one that computes. */
static const double IDLE_PATIENCE = 0.03, BUSY_PATIENCE = 0.25, MAX_BUSY_PATIENCE = 2;
/* A GC that has not ended by now may never: the process is stuck, or stopped. */
static const double GC_PATIENCE = 120;
/* The counters are read about as often as a heap could gain a quarter, within these bounds. */
static const double POLL_SECONDS = 0.002, LONGEST_POLL = 0.05, POLL_SECONDS_PER_BYTE = 2.5e-10;
static const double POLL_PER_RUN = 0.0002;
static const double FIRST_PROBE = 0.008;     /* a runtime takes a moment to start */
static const double SECONDS_PER_STOP = 1e-5; /* what tracing a call costs the program and us */
enum { MAX_ATTACH_ATTEMPTS = 8, MAX_BUDGET_BACKLOG = 2 };

static bool samplesEveryMajor(const Sampler *sampler)
{
    return sampler->pacer.fixedInterval == 0;
}

/* A major GC runs finalizers and throws BlockedIndefinitely earlier than the program would have. So
 * we force one only when -i asks for it. */
static bool forcesMajors(const Sampler *sampler)
{
    const Arguments *arguments = sampler->arguments;
    return arguments->options.interval > 0 && !arguments->passive;
}

static bool takesOneSample(const Sampler *sampler)
{
    const Arguments *arguments = sampler->arguments;
    return arguments->verb == VERB_ATTACH && arguments->duration == 0;
}

void samplerEnter(Sampler *sampler, Phase phase)
{
    sampler->phase = phase;
    writeWatchStop(&sampler->writes);
    sampler->seek = (Seek){0};
    sampler->attempts = sampler->loadingCalls = 0;
    sampler->wake = phase == PHASE_OVER || phase == PHASE_EXITING ? INFINITY : 0;
}

void samplerInit(Sampler *sampler, const Arguments *arguments, Tracer *tracer, Analyst *analyst)
{
    *sampler = (Sampler){arguments,
                         tracer,
                         analyst,
                         .start = clockNow(),
                         .runtime = {tracer},
                         .capture = {arguments, analyst},
                         .watchGrant = WATCH_STOPS};
    sampler->pacer = pacerStart(takesOneSample(sampler) ? -1 : arguments->options.interval);
    sampler->pacer.profiles = optionsWantProfile(&arguments->options);
    sampler->pacer.savesPeak = arguments->saveFile != NULL;
    sampler->pacer.end = isfinite(arguments->duration) ? arguments->duration : 0;
    sampler->budget.limit = arguments->options.maxLive;
    samplerEnter(sampler, PHASE_OVER);
}

void samplerFree(Sampler *sampler)
{
    WholeHeap *kept = sampler->arguments->keeps;
    Runtime *runtime = &sampler->runtime;
    if (kept && kept->heap && kept->heap->target == runtime->target) {
        kept->target = runtime->target;
        kept->files = runtime->files;
        *runtime = (Runtime){.twin = runtime->twin};
    }
    runtimeFree(runtime);
    captureFree(&sampler->capture);
    waitWatchFree(&sampler->waits);
    writeWatchFree(&sampler->writes);
}

void samplerEnd(Sampler *sampler)
{
    if (sampler->ended == 0)
        sampler->ended = clockNow();
    sampler->runtime.hook = (ExitHook){0};
    samplerEnter(sampler, PHASE_OVER);
}

double samplerSeconds(const Sampler *sampler)
{
    return sampler->ended - sampler->start;
}

double samplerUnseenSeconds(const Sampler *sampler)
{
    double since = sampler->runtime.unreadableSince;
    return since > 0 ? sampler->ended - since : 0;
}

bool samplerProbe(Sampler *sampler)
{
    bool ok = runtimeProbe(&sampler->runtime, &sampler->refusal);
    if (ok)
        sampler->refusal.message[0] = '\0';
    return ok;
}

bool samplerCounters(Sampler *sampler, GcCounters *counters)
{
    if (!runtimeCounters(&sampler->runtime, counters))
        return false;
    gcTimerPoll(&sampler->clock.majors, elapsed(sampler), counters->collectingMajor);
    return true;
}

/* If no GC has used our zero, the runtime gets its own limit back. */
void samplerUnforce(Sampler *sampler)
{
    Proc proc = procOfSampler(sampler);
    Addr at = sampler->runtime.probe.forceMajorAt;
    uint64_t word;
    if (sampler->seek.unforced && procRead(proc, at, &word, sizeof word) && word == 0)
        procWrite(proc, at, &sampler->seek.unforced, sizeof word);
    sampler->seek.unforced = 0;
}

/* After a forced GC too, the old limit goes back, so that the program's own major GCs come when
 * they would have without us. */
static void keepSchedule(Sampler *sampler, const GcCounters *counters)
{
    uint64_t limit = sampler->seek.unforced;
    if (limit > counters->heapBytes / BLOCK_BYTES)
        procWrite(procOfSampler(sampler), sampler->runtime.probe.forceMajorAt, &limit,
                  sizeof limit);
}

static void force(Sampler *sampler)
{
    Proc proc = procOfSampler(sampler);
    Addr at = sampler->runtime.probe.forceMajorAt;
    uint64_t word, zero = 0;
    if (at && procRead(proc, at, &word, sizeof word) && procWrite(proc, at, &zero, sizeof zero))
        sampler->seek.unforced = word;
}

void samplerLeave(Sampler *sampler)
{
    if (!sampler->tracer->ended && !tracerHasExeced(sampler->tracer)) {
        samplerUnforce(sampler);
        exitHookRemove(&sampler->runtime.hook, procOfSampler(sampler));
    }
    samplerEnter(sampler, PHASE_OVER);
}

static void beginSeek(Sampler *sampler)
{
    Seek seek = {.active = true, .began = elapsed(sampler), .stopsBefore = sampler->tracer->stops};
    double ownBefore = threadSeconds();
    /* The hold makes every thread pass through our hands, and so come to be traced. */
    if (!tracerHold(sampler->tracer, HOLD_SECONDS) || !samplerCounters(sampler, &seek.counters))
        return;
    sampler->ownSeconds += threadSeconds() - ownBefore;
    sampler->seek = seek;
    sampler->lastEvent = seek.began;
    if (forcesMajors(sampler) && !sampler->gcsAreSilent && !seek.counters.collectingMajor &&
        captureHasRoom(&seek.counters))
        force(sampler);
}

static void sampleAndEndSeek(Sampler *sampler, const Tracee *at, bool afterMajorGc, bool settled)
{
    Seek *seek = &sampler->seek;
    double since = clockNow();
    samplerUnforce(sampler);
    if (!samplerTake(sampler, (SampleFacts){.afterMajorGc = afterMajorGc, .inMidStep = at != NULL},
                     at, settled)) {
        /* A thread that woke may be caught by then. */
        seek->retry = elapsed(sampler) + IDLE_PATIENCE + 2 * (clockNow() - since);
        return;
    }
    sampler->ownSeconds += SECONDS_PER_STOP * (double)(sampler->tracer->stops - seek->stopsBefore);
    if (!sampler->owesSample) {
        pacerSampled(&sampler->pacer, seek->began, elapsed(sampler), sampler->ownSeconds);
        sampler->ownSeconds = 0;
    }
    seek->active = false;
    sampler->wake = 0;
}

/* For when no GC comes, or none that we can see the end of. */
static void sampleIfOverdue(Sampler *sampler)
{
    GcCounters counters;
    if (!samplerCounters(sampler, &counters))
        return;
    /* A thread that was left in its call is not traced, so its collections prove nothing. */
    if (tracerCatchWakers(sampler->tracer))
        sampler->seek.collectionsUnseen =
            counters.collections - sampler->seek.counters.collections + 1;
    if (counters.collections >
        sampler->seek.counters.collections + sampler->seek.collectionsUnseen + 2) {
        sampler->gcsAreSilent = true;
        analystNote(sampler->analyst,
                    "The ends of collections cannot be seen, as in stgrun or under GHC's "
                    "--install-signal-handlers=no, so samples may be approximate");
    }
    double now = elapsed(sampler), waited = now - sampler->seek.began;
    bool idle = tracerIsIdle(sampler->tracer) && now - sampler->lastEvent >= POLL_SECONDS / 2;
    bool anyhow = waited > GC_PATIENCE || tracerIsJobStopped(sampler->tracer);
    double patience = fmin(fmax(BUSY_PATIENCE, now / 10), MAX_BUSY_PATIENCE);
    /* An array that is over the budget may be dead by the next collection. */
    if (idle || sampler->gcsAreSilent || sampler->mayBeOverBudget)
        patience = IDLE_PATIENCE;
    /* Collections fall where the program allocates, as inside modifyMVar. At rest, its data is
     * back with the holders that keep it. */
    if (idle && sampler->pacer.fixedInterval < 0 && sampler->pacer.samples % 4 == 3)
        patience = 0;
    if (waited < patience || now < sampler->seek.retry || (counters.collecting && !anyhow))
        return;
    if (!tracerHold(sampler->tracer, HOLD_SECONDS) || !samplerCounters(sampler, &counters) ||
        (counters.collecting && !anyhow))
        return;
    sampleAndEndSeek(sampler, NULL, false, idle && !counters.collecting);
}

/* A heap that has no room for a sample would be held in vain, again and again. */
static bool mayBeOverBudget(Sampler *sampler, const GcCounters *counters, const Progress *progress)
{
    if (sampler->budget.limit == 0 || counters->collecting)
        return false;
    if (progress->done == progress->submitted && progress->sampleSeconds == sampler->lastSample)
        budgetWatchAnalysed(&sampler->budget, progress->liveBytes, progress->isExact);
    return budgetWatchLook(&sampler->budget, counters->heapBytes, counters->majorCollections) &&
           progress->submitted - progress->done < MAX_BUDGET_BACKLOG && captureHasRoom(counters);
}

static double sampleDue(Sampler *sampler)
{
    return sampler->owesSample ? 0
                               : pacerDue(&sampler->pacer, analystWaiting(sampler->analyst) > 0);
}

static bool wantsSample(Sampler *sampler, double now)
{
    Progress progress = analystProgress(sampler->analyst);
    GcCounters counters;
    if (takesOneSample(sampler))
        return progress.done == progress.submitted && progress.samples == 0;
    if ((tracerIsJobStopped(sampler->tracer) && progress.submitted > 0) ||
        !samplerCounters(sampler, &counters))
        return false;
    if (!counters.collecting)
        pacerLook(&sampler->pacer, now, counters.heapBytes, counters.majorCollections);
    sampler->mayBeOverBudget = mayBeOverBudget(sampler, &counters, &progress);
    /* The pacer has not heard yet what the last analysis cost. */
    bool isStale = progress.done != sampler->seen.done;
    return (sampler->mayBeOverBudget || (!isStale && now >= sampleDue(sampler))) &&
           captureIsReady(&sampler->capture, &counters, sampler->pacer.hasRecord);
}

double samplerBackOff(Sampler *sampler)
{
    sampler->attempts++;
    return fmin(0.005 * exp2(sampler->attempts), 2);
}

/* Returns the seconds until it has work again. */
static double tickRunning(Sampler *sampler)
{
    double now = elapsed(sampler);
    if (sampler->tracer->pinned)
        return POLL_SECONDS;
    programClockPoll(&sampler->clock, sampler->tracer->pid, now);
    if (!sampler->runtime.probed && sampler->tracedFromStart && now < FIRST_PROBE)
        return FIRST_PROBE - now;
    if (samplesEveryMajor(sampler) && sampler->tracedFromStart)
        return LONGEST_POLL;
    if (!samplerProbe(sampler))
        return samplerBackOff(sampler);
    if (!sampler->seek.active && (samplesEveryMajor(sampler) || wantsSample(sampler, now)))
        beginSeek(sampler);
    else if (sampler->seek.active && !samplesEveryMajor(sampler))
        sampleIfOverdue(sampler);
    else if (sampler->seek.active)
        tracerCatchWakers(sampler->tracer);
    if (sampler->seek.active)
        return samplesEveryMajor(sampler) && !tracerLeftThreads(sampler->tracer) ? LONGEST_POLL
                                                                                 : POLL_SECONDS;
    double poll =
        fmax(POLL_SECONDS_PER_BYTE * (double)sampler->pacer.heapBytes, POLL_PER_RUN * now);
    poll = fmin(fmax(poll, POLL_SECONDS), LONGEST_POLL);
    if (gcTimerIsAlert(&sampler->clock.majors) || sampler->budget.limit > 0)
        poll = POLL_SECONDS;
    double due = sampleDue(sampler);
    return now < due ? fmin(poll, due - now) : poll;
}

static bool isHopeless(Sampler *sampler)
{
    bool attached = sampler->arguments->verb == VERB_ATTACH;
    Progress progress = analystProgress(sampler->analyst);
    return analystGaveUp(sampler->analyst) ||
           (attached && progress.samples == 0 && sampler->capture.lackedMemory) ||
           (attached && !sampler->runtime.probed && sampler->attempts > MAX_ATTACH_ATTEMPTS) ||
           (takesOneSample(sampler) && progress.submitted > MAX_ATTACH_ATTEMPTS);
}

double samplerWake(const Sampler *sampler)
{
    double wake = fmin(sampler->wake, writeWatchDue(&sampler->writes));
    return hasHook(sampler) ? fmin(wake, sampler->hookDue) : wake;
}

void samplerTick(Sampler *sampler)
{
    if (hasHook(sampler) && clockNow() >= samplerWake(sampler))
        exitPollHook(sampler);
    if (clockNow() < sampler->wake)
        return;
    if (sampler->phase == PHASE_RUNNING && isHopeless(sampler))
        samplerLeave(sampler);
    double delay = INFINITY;
    if (sampler->phase == PHASE_RUNNING)
        delay = tickRunning(sampler);
    else if (sampler->phase == PHASE_FOREIGN)
        delay = startTickForeign(sampler);
    else if (sampler->phase == PHASE_FORKED)
        delay = startTickForked(sampler);
    sampler->wake = clockNow() + delay;
    if (sampler->phase == PHASE_RUNNING && sampler->arguments->options.blackholes &&
        sampler->runtime.probed)
        sampler->wake =
            fmin(sampler->wake,
                 waitWatchLook(&sampler->waits, sampler->runtime.twin, &sampler->runtime.probe,
                               procOfSampler(sampler), &sampler->runtime.files));
}

/* A collection removes the BLACKHOLEs of finished thunks, and crashes on a corrupt heap. To see
 * either, every other sample is taken just before one; for --sanity -i0, before each. */
static void onGcStart(Sampler *sampler, Tracee *tracee)
{
    const Options *options = &sampler->arguments->options;
    sampler->seek.gcBegan = clockNow();
    if (sampler->phase != PHASE_RUNNING)
        return;
    if (samplesEveryMajor(sampler) && options->sanity && samplerProbe(sampler)) {
        samplerTake(sampler, (SampleFacts){.inMidStep = true}, tracee, true);
        sampler->seek.gcBegan = clockNow();
    } else if (!samplesEveryMajor(sampler) && (options->blackholes || options->sanity) &&
               sampler->seek.active && sampler->pacer.samples % 2 == 0) {
        sampleAndEndSeek(sampler, tracee, false, true);
    }
}

static void onGcEnd(Sampler *sampler, Tracee *tracee)
{
    Seek *seek = &sampler->seek;
    GcCounters counters, before = seek->counters;
    if (!samplerProbe(sampler) || !samplerCounters(sampler, &counters) || counters.collecting ||
        counters.collections == before.collections)
        return;
    seek->counters = counters;
    bool major = counters.majorCollections != before.majorCollections;
    if (sampler->phase == PHASE_EXITING) {
        exitSample(sampler, tracee, MOMENT_EXITING, major);
    } else if (samplesEveryMajor(sampler)) {
        if (!major)
            return;
        /* No reading falls within a collection here, but both its ends are seen. */
        if (seek->gcBegan > 0)
            sampler->clock.majors.seconds += clockNow() - seek->gcBegan;
        samplerTake(sampler, (SampleFacts){.afterMajorGc = true, .inMidStep = true}, tracee, true);
    } else if (!major && seek->unforced && !seek->passedMinorGc) {
        seek->passedMinorGc = true;
    } else {
        if (major)
            keepSchedule(sampler, &counters);
        sampleAndEndSeek(sampler, tracee, major, true);
    }
}

/* See Note [Landmarks]. */
static void onSigprocmask(Sampler *sampler, Tracee *tracee)
{
    const KernelRegisters *regs = &tracee->regs;
    bool onStack = llabs((long long)(CALL_ARGUMENT(*regs, 2) - STACK_POINTER(*regs))) < 1 << 16;
    bool awaited = sampler->phase == PHASE_EXITING
                       ? sampler->owesExitSample
                       : sampler->seek.active || samplesEveryMajor(sampler);
    if (onStack && sampler->phase == PHASE_EXITING)
        exitOnSigprocmask(sampler, tracee);
    else if (!onStack && awaited && CALL_ARGUMENT(*regs, 1) == SIG_BLOCK)
        onGcStart(sampler, tracee);
    else if (!onStack && awaited && CALL_ARGUMENT(*regs, 1) == SIG_SETMASK &&
             CALL_ARGUMENT(*regs, 3) == 0)
        onGcEnd(sampler, tracee);
}

void samplerOnStop(Sampler *sampler, Tracee *tracee)
{
    if (!tracee->member)
        return;
    uint64_t call = CALL_NUMBER(tracee->regs);
    bool sampling = sampler->phase == PHASE_RUNNING || sampler->phase == PHASE_EXITING;
    sampler->lastEvent = elapsed(sampler);
    if (sampler->phase == PHASE_LOADING && tracee->stop != STOP_EXIT)
        startOnLoadingStop(sampler, tracee);
    else if (tracee->stop == STOP_ENTRY && sampling && call == SYS_rt_sigprocmask)
        onSigprocmask(sampler, tracee);
    else if (tracee->stop == STOP_ENTRY && sampling && call == SYS_rt_sigaction)
        exitOnSigaction(sampler, tracee);
    else if (tracee->stop == STOP_EXIT && (WIFSIGNALED(tracee->message) || call == SYS_exit_group))
        exitOnDeath(sampler, tracee);
    else if (tracee->stop == STOP_EXIT)
        exitOnThreadExit(sampler);
}

void samplerSettle(Sampler *sampler)
{
    samplerFollowJobs(sampler);
    Phase phase = sampler->phase;
    sampler->tracer->traceCalls =
        phase == PHASE_LOADING || phase == PHASE_EXITING ||
        (phase == PHASE_RUNNING &&
         (sampler->seek.active || samplesEveryMajor(sampler) || exitIsWatchedFor(sampler)));
}
