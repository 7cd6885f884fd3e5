/* The last samples of a program, as it exits or dies. See Note [Landmarks] in Sampler.c. */
#include "attach/sampling/SamplerPhases.h"

#include <math.h>
#include <sys/wait.h>

/* The program waits at its exit until we next poll the hook: for this share of its run at most. */
static const double HOOK_POLL_SHARE = 0.02, MIN_HOOK_POLL = 0.001, MAX_HOOK_POLL = 0.05;

void exitSample(Sampler *sampler, Tracee *at, Moment moment, bool afterMajorGc)
{
    SampleFacts facts = {.moment = moment, .afterMajorGc = afterMajorGc};
    bool taken =
        samplerProbe(sampler) && samplerTake(sampler, facts, at, moment == MOMENT_FINISHED);
    sampler->owesExitSample = !taken && !at;
}

static bool pointsAt(const Sampler *sampler, Addr address, uint64_t wanted)
{
    uint64_t word;
    return procRead(procOfSampler(sampler), address, &word, sizeof word) && word == wanted;
}

static void onFinished(Sampler *sampler, Tracee *tracee)
{
    GcCounters counters;
    bool major = samplerProbe(sampler) && samplerCounters(sampler, &counters) &&
                 counters.majorCollections > sampler->majorsAtExit;
    exitSample(sampler, tracee, MOMENT_FINISHED, major);
    samplerLeave(sampler);
}

void exitOnSigprocmask(Sampler *sampler, Tracee *tracee)
{
    if (CALL_ARGUMENT(tracee->regs, 1) == SIG_BLOCK &&
        pointsAt(sampler, CALL_ARGUMENT(tracee->regs, 2), 1ull << (SIGTTOU - 1)))
        onFinished(sampler, tracee);
}

void exitOnSigaction(Sampler *sampler, Tracee *tracee)
{
    const KernelRegisters *regs = &tracee->regs;
    bool resets = CALL_ARGUMENT(*regs, 3) == 0 &&
                  pointsAt(sampler, CALL_ARGUMENT(*regs, 2), (uint64_t)SIG_DFL);
    if (resets && CALL_ARGUMENT(*regs, 1) == SIGPIPE && sampler->resetSigint)
        onFinished(sampler, tracee);
    sampler->resetSigint = resets && CALL_ARGUMENT(*regs, 1) == SIGINT;
}

static void noteMissedExit(Sampler *sampler)
{
    analystNote(sampler->analyst,
                "The program's exit could not be caught, so the last sample is from before it");
}

/* Other threads may be collecting. Then the one that exits must wait for them, and so do we. */
static void onExitHook(Sampler *sampler)
{
    GcCounters counters = {0};
    samplerUnforce(sampler);
    samplerEnter(sampler, PHASE_EXITING);
    tracerHold(sampler->tracer, HOLD_SECONDS);
    if (exitHookPoll(&sampler->runtime.hook, procOfSampler(sampler)) != HOOK_WAITING) {
        noteMissedExit(sampler);
        return;
    }
    if (samplerProbe(sampler))
        samplerCounters(sampler, &counters);
    sampler->majorsAtExit = counters.majorCollections;
    sampler->seek.counters = counters;
    sampler->owesExitSample = counters.collecting;
    if (!counters.collecting)
        exitSample(sampler, NULL, MOMENT_EXITING, false);
}

void exitPollHook(Sampler *sampler)
{
    ExitHook *hook = &sampler->runtime.hook;
    HookState state = exitHookPoll(hook, procOfSampler(sampler));
    double gap = fmin(fmax(HOOK_POLL_SHARE * elapsed(sampler), MIN_HOOK_POLL), MAX_HOOK_POLL);
    sampler->hookDue = clockNow() + gap;
    if (state == HOOK_ARMED)
        return;
    if (state == HOOK_WAITING && sampler->phase == PHASE_FORKED)
        startRecognise(sampler);
    if (state == HOOK_WAITING && sampler->phase == PHASE_RUNNING) {
        onExitHook(sampler);
    } else {
        noteMissedExit(sampler);
        samplerEnter(sampler, PHASE_OVER);
    }
    exitHookRemove(hook, procOfSampler(sampler));
}

/* The process ends with no landmark after the last. Unless we know that hs_exit has not run, the
 * runtime's structures may have been freed; it ends by SIGINT after a Ctrl-C. */
void exitOnDeath(Sampler *sampler, Tracee *tracee)
{
    int status = (int)tracee->message;
    bool intact = hasHook(sampler)
                      ? exitHookPoll(&sampler->runtime.hook, procOfSampler(sampler)) != HOOK_MISSED
                      : WIFSIGNALED(status) && WTERMSIG(status) != SIGINT;
    if (sampler->tracedLoading &&
        (sampler->phase == PHASE_LOADING || sampler->phase == PHASE_FOREIGN))
        sampler->isHaskell = runtimeIsHaskell(&sampler->runtime);
    else if (sampler->phase == PHASE_RUNNING && intact)
        exitSample(sampler, tracee, MOMENT_EXITING, false);
    else if (sampler->phase == PHASE_RUNNING)
        noteMissedExit(sampler);
    sampler->runtime.hook = (ExitHook){0};
    samplerEnter(sampler, PHASE_OVER);
}

/* The threaded runtime ends its workers on the way out: a hint for when there is no hook. */
void exitOnThreadExit(Sampler *sampler)
{
    double now = clockNow();
    if (sampler->phase != PHASE_RUNNING || hasHook(sampler) || now - sampler->lastThreadExit < 0.5)
        return;
    sampler->lastThreadExit = now;
    sampler->watchGrant += WATCH_STOPS / 4;
    tracerHold(sampler->tracer, 0);
}

/* With no hook, calls are traced for as long as that is cheap, in the hope of seeing the exit. */
bool exitIsWatchedFor(const Sampler *sampler)
{
    return !hasHook(sampler) &&
           (double)sampler->tracer->stops <
               (double)sampler->watchGrant + WATCH_STOPS_PER_SECOND * elapsed(sampler);
}
