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

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* How long a sample waits for a GC: in a program that sleeps, and in one that computes. */
static const double IDLE_PATIENCE = 0.03, BUSY_PATIENCE = 0.25, MAX_BUSY_PATIENCE = 2;
/* A GC that has not ended by now may never: the process is stuck, or stopped. */
static const double GC_PATIENCE = 120;
static const double POLL_SECONDS = 0.002, SECONDS_PER_STOP = 1e-5;
/* What a clone costs the program: to copy its page tables, to free them, and the faults after. */
static const double CLONE_SECONDS_PER_BYTE = 2e-10;
enum { MAX_ATTACH_ATTEMPTS = 8, MAX_DEFERRALS = 16 };

static bool samplesEveryMajor(const Sampler *sampler)
{
    return sampler->pacer.fixedInterval == 0;
}

/* A major GC runs finalizers and throws BlockedIndefinitely earlier than the program would have. So
 * we force one only when -i asks for it. */
static bool forcesMajors(const Sampler *sampler)
{
    const Arguments *arguments = sampler->capture.arguments;
    return arguments->options.interval > 0 && !arguments->passive;
}

static bool takesOneSample(const Sampler *sampler)
{
    const Arguments *arguments = sampler->capture.arguments;
    return arguments->verb == VERB_ATTACH && arguments->duration == 0;
}

void samplerEnter(Sampler *sampler, Phase phase)
{
    sampler->phase = phase;
    writeWatchStop(&sampler->capture.writes);
    sampler->seek = (Seek){0};
    sampler->attempts = sampler->loadingCalls = 0;
    sampler->wake = phase == PHASE_OVER || phase == PHASE_EXITING ? INFINITY : 0;
}

void samplerInit(Sampler *sampler, const Arguments *arguments, Tracer *tracer, Analyst *analyst)
{
    *sampler = (Sampler){.capture = {arguments, tracer, analyst, .start = clockNow()},
                         .watchGrant = WATCH_STOPS};
    sampler->pacer = pacerStart(takesOneSample(sampler) ? -1 : arguments->options.interval);
    sampler->pacer.profiles = optionsWantProfile(&arguments->options);
    sampler->pacer.end = isfinite(arguments->duration) ? arguments->duration : 0;
    sampler->capture.budget.limit = arguments->options.maxLive;
    samplerEnter(sampler, PHASE_OVER);
}

void samplerFree(Sampler *sampler)
{
    captureFree(&sampler->capture);
}

void samplerEnd(Sampler *sampler)
{
    if (sampler->ended == 0)
        sampler->ended = clockNow();
    sampler->capture.hook = (ExitHook){0};
    analystHurry(sampler->capture.analyst);
    samplerEnter(sampler, PHASE_OVER);
}

double samplerSeconds(const Sampler *sampler)
{
    return sampler->ended - sampler->capture.start;
}

double samplerUnseenSeconds(const Sampler *sampler)
{
    double since = sampler->capture.unreadableSince;
    return since > 0 ? sampler->ended - since : 0;
}

bool samplerProbe(Sampler *sampler)
{
    bool ok = captureProbe(&sampler->capture, &sampler->refusal);
    if (ok)
        sampler->refusal.message[0] = '\0';
    return ok;
}

/* If no GC has used our zero, the runtime gets its own limit back. */
void samplerUnforce(Sampler *sampler)
{
    Proc proc = procOfSampler(sampler);
    Addr at = sampler->capture.probe.forceMajorAt;
    uint64_t word;
    if (sampler->seek.unforced && procRead(proc, at, &word, sizeof word) && word == 0)
        procWrite(proc, at, &sampler->seek.unforced, sizeof word);
    sampler->seek.unforced = 0;
}

/* After a forced GC too, the old limit goes back, so that the program's own major GCs come when
 * they would have without us. */
static void keepSchedule(Sampler *sampler, const RtsPulse *pulse)
{
    uint64_t limit = sampler->seek.unforced;
    if (limit > pulse->heapBytes / BLOCK_BYTES)
        procWrite(procOfSampler(sampler), sampler->capture.probe.forceMajorAt, &limit,
                  sizeof limit);
}

static void force(Sampler *sampler)
{
    Proc proc = procOfSampler(sampler);
    Addr at = sampler->capture.probe.forceMajorAt;
    uint64_t word, zero = 0;
    if (at && procRead(proc, at, &word, sizeof word) && procWrite(proc, at, &zero, sizeof zero))
        sampler->seek.unforced = word;
}

void samplerLeave(Sampler *sampler)
{
    if (!sampler->capture.tracer->ended && !tracerHasExeced(sampler->capture.tracer)) {
        samplerUnforce(sampler);
        exitHookRemove(&sampler->capture.hook, procOfSampler(sampler));
    }
    samplerEnter(sampler, PHASE_OVER);
}

static void beginSeek(Sampler *sampler)
{
    Capture *capture = &sampler->capture;
    Seek seek = {.active = true, .began = elapsed(sampler), .stopsBefore = capture->tracer->stops};
    /* The hold makes every thread pass through our hands, and so come to be traced. */
    if (!tracerHold(capture->tracer, HOLD_SECONDS) || !capturePulse(capture, &seek.pulse))
        return;
    sampler->seek = seek;
    sampler->lastEvent = seek.began;
    if (forcesMajors(sampler) && !sampler->gcsAreSilent && !seek.pulse.collectingMajor &&
        captureHasRoom(capture))
        force(sampler);
}

static void sampleAndEndSeek(Sampler *sampler, Tracee *at, bool afterMajorGc, bool settled)
{
    Capture *capture = &sampler->capture;
    Seek *seek = &sampler->seek;
    double since = clockNow(), ownBefore = threadSeconds();
    samplerUnforce(sampler);
    unsigned spoiled = capture->spoiled;
    captureSample(capture, (SampleFacts){.afterMajorGc = afterMajorGc, .inMidStep = at != NULL}, at,
                  settled, since);
    if (capture->spoiled > spoiled) { /* the thread that woke may be caught by then */
        seek->retry = elapsed(sampler) + IDLE_PATIENCE + 2 * (clockNow() - since);
        return;
    }
    double cost = threadSeconds() - ownBefore +
                  CLONE_SECONDS_PER_BYTE * (double)capture->last.rssBytes +
                  SECONDS_PER_STOP * (double)(capture->tracer->stops - seek->stopsBefore);
    sampler->pacer.stalled = capture->waitedSeconds;
    sampler->pacer.inMajors = capture->last.stalledSeconds - capture->waitedSeconds;
    sampler->pacer.idle = fmin(fmax(capture->last.idleSeconds, 0) /
                                   fmax(elapsed(sampler) - capture->waitedSeconds, POLL_SECONDS),
                               1);
    pacerSampled(&sampler->pacer, seek->began, elapsed(sampler), cost, seek->pulse.heapBytes);
    seek->active = false;
    sampler->wake = 0;
}

/* For when no GC comes, or none that we can see the end of. */
static void sampleIfOverdue(Sampler *sampler)
{
    Capture *capture = &sampler->capture;
    RtsPulse pulse;
    if (!capturePulse(capture, &pulse))
        return;
    /* A thread that was left in its call is not traced, so its collections prove nothing. */
    if (tracerCatchWakers(capture->tracer))
        sampler->seek.collectionsUnseen = pulse.collections - sampler->seek.pulse.collections + 1;
    if (pulse.collections > sampler->seek.pulse.collections + sampler->seek.collectionsUnseen + 2) {
        sampler->gcsAreSilent = true;
        analystNote(capture->analyst,
                    "The ends of collections cannot be seen, as in stgrun or under GHC's "
                    "--install-signal-handlers=no, so samples may be approximate");
    }
    double now = elapsed(sampler), waited = now - sampler->seek.began;
    bool idle = tracerIsIdle(capture->tracer) && now - sampler->lastEvent >= POLL_SECONDS / 2;
    bool anyhow = waited > GC_PATIENCE || tracerIsJobStopped(capture->tracer);
    double patience = fmin(fmax(BUSY_PATIENCE, now / 10), MAX_BUSY_PATIENCE);
    /* An array that is over the budget may be dead by the next collection. */
    if (idle || sampler->gcsAreSilent || sampler->mayBeOverBudget)
        patience = IDLE_PATIENCE;
    /* Collections fall where the program allocates, as inside modifyMVar. At rest, its data is
     * back with the holders that keep it. */
    if (idle && sampler->pacer.fixedInterval < 0 && capture->jobs % 4 == 3)
        patience = 0;
    if (waited < patience || now < sampler->seek.retry || (pulse.collecting && !anyhow))
        return;
    if (!tracerHold(capture->tracer, HOLD_SECONDS) || !capturePulse(capture, &pulse) ||
        (pulse.collecting && !anyhow))
        return;
    /* With no clone, the program would be held for as long as it takes to copy its heap. */
    if (!injectLacksThread(capture->tracer) || sampler->seek.deferrals++ >= MAX_DEFERRALS)
        sampleAndEndSeek(sampler, NULL, false, idle && !pulse.collecting);
}

static bool wantsSample(Sampler *sampler, double now)
{
    Capture *capture = &sampler->capture;
    unsigned waiting = analystWaiting(capture->analyst);
    RtsPulse pulse;
    if (takesOneSample(sampler))
        return waiting == 0 && analystSamples(capture->analyst) == 0;
    if (tracerIsJobStopped(capture->tracer) && capture->jobs > 0)
        return false;
    if (!capturePulse(capture, &pulse))
        return false;
    sampler->mayBeOverBudget = captureMayBeOverBudget(capture, &pulse);
    if (sampler->mayBeOverBudget)
        return true;
    bool due = now >= sampler->pacer.due ||
               (pulse.collectingMajor && pacerWelcomesMajor(&sampler->pacer, now));
    return due && pacerAllowsBacklog(&sampler->pacer, now, waiting, pulse.heapBytes);
}

double samplerBackOff(Sampler *sampler)
{
    sampler->attempts++;
    return fmin(0.005 * exp2(sampler->attempts), 2);
}

static const double LONGEST_POLL = 0.05;

/* Returns the seconds until it has work again. */
static double tickRunning(Sampler *sampler)
{
    Capture *capture = &sampler->capture;
    double now = elapsed(sampler);
    idleTimerGlance(&capture->idle, capture->tracer->pid, now);
    if (!capture->probed && now < sampler->pacer.due && capture->budget.limit == 0)
        return sampler->pacer.due - now;
    if (samplesEveryMajor(sampler) && sampler->tracedFromStart)
        return LONGEST_POLL;
    if (!samplerProbe(sampler))
        return samplerBackOff(sampler);
    if (!sampler->seek.active && (samplesEveryMajor(sampler) || wantsSample(sampler, now)))
        beginSeek(sampler);
    else if (sampler->seek.active && !samplesEveryMajor(sampler))
        sampleIfOverdue(sampler);
    else if (sampler->seek.active)
        tracerCatchWakers(capture->tracer);
    if (sampler->seek.active)
        return samplesEveryMajor(sampler) && !tracerLeftThreads(capture->tracer) ? LONGEST_POLL
                                                                                 : POLL_SECONDS;
    /* Often enough to notice a major GC of the program's own. */
    double poll =
        fmin(fmax((sampler->pacer.due - sampler->pacer.last) / 16, POLL_SECONDS), LONGEST_POLL);
    if (gcTimerIsAlert(&capture->majors) || capture->budget.limit > 0)
        poll = POLL_SECONDS;
    return now < sampler->pacer.due ? fmin(poll, sampler->pacer.due - now) : poll;
}

static bool isHopeless(Sampler *sampler)
{
    Capture *capture = &sampler->capture;
    bool attached = capture->arguments->verb == VERB_ATTACH;
    if (attached && capture->jobs == 0 && capture->lackedBytes > 0) {
        failWith(
            &sampler->refusal,
            "a snapshot needs %" PRIu64 " MiB, and the machine or a cgroup's limit leaves "
            "less; raise the limit, or take a core with gcore and run `rtscope core` elsewhere",
            (capture->lackedBytes >> 20) + 1);
        return true;
    }
    return analystGaveUp(capture->analyst) ||
           (attached && !capture->probed && sampler->attempts > MAX_ATTACH_ATTEMPTS) ||
           (takesOneSample(sampler) && capture->jobs > MAX_ATTACH_ATTEMPTS);
}

double samplerWake(const Sampler *sampler)
{
    double wake = fmin(sampler->wake, writeWatchDue(&sampler->capture.writes));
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
    Capture *capture = &sampler->capture;
    if (sampler->phase == PHASE_RUNNING && capture->arguments->options.blackholes &&
        capture->probed)
        sampler->wake =
            fmin(sampler->wake, waitWatchLook(&capture->watch, capture->target, &capture->probe,
                                              procOfSampler(sampler), &capture->files));
}

/* A collection removes the BLACKHOLEs of finished thunks, and crashes on a corrupt heap. To see
 * either, every other sample is taken just before one; for --sanity -i0, before each. */
static void onGcStart(Sampler *sampler, Tracee *tracee)
{
    Capture *capture = &sampler->capture;
    const Options *options = &capture->arguments->options;
    double since = sampler->seek.gcBegan = clockNow();
    if (sampler->phase != PHASE_RUNNING)
        return;
    if (samplesEveryMajor(sampler) && options->sanity && samplerProbe(sampler)) {
        analystAwait(capture->analyst, 1);
        captureSample(capture, (SampleFacts){.inMidStep = true}, tracee, true, since);
        sampler->seek.gcBegan = clockNow();
    } else if (!samplesEveryMajor(sampler) && (options->blackholes || options->sanity) &&
               sampler->seek.active && capture->jobs % 2 == 0) {
        sampleAndEndSeek(sampler, tracee, false, true);
    }
}

static void onGcEnd(Sampler *sampler, Tracee *tracee)
{
    Seek *seek = &sampler->seek;
    RtsPulse pulse, before = seek->pulse;
    if (!samplerProbe(sampler) || !capturePulse(&sampler->capture, &pulse) || pulse.collecting ||
        pulse.collections == before.collections)
        return;
    seek->pulse = pulse;
    bool major = pulse.majorCollections != before.majorCollections;
    if (sampler->phase == PHASE_EXITING) {
        exitSample(sampler, tracee, MOMENT_EXITING, major);
    } else if (samplesEveryMajor(sampler)) {
        double since = clockNow();
        if (!major)
            return;
        /* No pulse falls within a collection here, but both its ends are seen. */
        if (seek->gcBegan > 0)
            sampler->capture.majors.seconds += since - seek->gcBegan;
        analystAwait(sampler->capture.analyst, 1);
        captureSample(&sampler->capture, (SampleFacts){.afterMajorGc = true, .inMidStep = true},
                      tracee, true, since);
    } else if (!major && seek->unforced && !seek->passedMinorGc) {
        seek->passedMinorGc = true;
    } else {
        if (major)
            keepSchedule(sampler, &pulse);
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
    else if (tracee->stop == STOP_RETURN && sampler->seek.active && sampler->seek.deferrals > 0)
        sampleIfOverdue(sampler);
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
    captureCollect(&sampler->capture);
    double analysed = analystTakeSeconds(sampler->capture.analyst);
    if (analysed > 0) {
        sampler->pacer.isRising = analystSeesRise(sampler->capture.analyst);
        pacerAnalysed(&sampler->pacer, analysed);
        sampler->wake = fmin(sampler->wake, sampler->phase == PHASE_RUNNING ? 0 : INFINITY);
    }
    Phase phase = sampler->phase;
    if (phase == PHASE_RUNNING)
        captureWatchWrites(&sampler->capture,
                           sampler->pacer.analysisPerByte * (double)sampler->pacer.heapBytes);
    sampler->capture.tracer->traceCalls =
        phase == PHASE_LOADING || phase == PHASE_EXITING ||
        (phase == PHASE_RUNNING &&
         (sampler->seek.active || samplesEveryMajor(sampler) || exitIsWatchedFor(sampler)));
}
