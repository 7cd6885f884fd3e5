/* Note [Dying at any moment]
 *
 * When a tracer dies, each stopped thread resumes with the code of its stop as a signal, unless
 * wait has collected that code. So we only peek at a stop that delivers a signal, and the signal
 * outlives us. The code of a system-call stop is no valid signal, thanks to TRACESYSGOOD, and those
 * of the other stops are ignored. Nothing else here leaves state in the process: there is no
 * single-stepping, no SIGSTOP, and no breakpoint but those of Note [Harmless breakpoints].
 */
#include "attach/process/Tracer.h"

#include "attach/process/BlockingCalls.h"
#include "attach/process/ForgottenCalls.h"
#include "attach/process/TraceTree.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static bool isLive(const Tracee *tracee)
{
    return tracee->member && !tracee->gone && !tracee->exiting;
}

bool tracerKeepFiles(Tracer *tracer)
{
    if (tracer->kept.mem < 0) {
        procRelease(&tracer->kept);
        tracer->kept = procKeep(tracerLiveThread(tracer), !tracer->tree->passive);
    }
    return tracer->kept.mem >= 0;
}

Proc tracerProc(const Tracer *tracer)
{
    Proc proc = tracer->kept;
    proc.pid = tracerLiveThread(tracer);
    return proc;
}

static void resumeWith(Tracee *tracee, int request, int signal)
{
    /* This fails only if the thread has been killed, and then wait says so. */
    ptrace(request, tracee->tid, 0, (long)signal);
    tracee->inCall = request == PTRACE_SYSCALL && (tracee->stop == STOP_ENTRY || tracee->inCall);
    tracee->listening = request == PTRACE_LISTEN;
    tracee->traced = tracee->listening ? tracee->traced : request == PTRACE_SYSCALL;
    tracee->stop = STOP_NONE;
    tracee->fresh = false;
}

static int usualRequest(const Tracer *tracer, const Tracee *tracee)
{
    /* A traced call makes its thread still without another interrupt. */
    bool traced = tracer->traceCalls || tracer->tree->tracesAllCalls ||
                  tracee->stop == STOP_ENTRY || callRestartsTimeout(tracee) ||
                  tracee->callsToTrace > 0 ||
                  (FORGETS_CALLS && tracee->interrupted && tracee->stop == STOP_RETURN);
    return traced ? PTRACE_SYSCALL : PTRACE_CONT;
}

static void passSignal(Tracer *tracer, Tracee *tracee, int signal)
{
    siginfo_t info;
    bool isKnown = tracee->member && signal > 0 && signal < NSIG &&
                   ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &info) == 0;
    if (isKnown && tracer->breakpointSignals >> (signal - 1) & 1 &&
        (info.si_code == POLL_IN || info.si_code == POLL_HUP)) {
        if (tracer->onBreakpoint)
            tracer->onBreakpoint(tracer->breakpointContext, tracee, info.si_fd);
        signal = 0;
    } else if (isKnown) {
        tracer->deliveries[signal] = (Delivery){clockNow(), info.si_pid};
    }
    if (!FORGETS_CALLS || !prepareForHandler(tracee, signal)) {
        callRestart(tracee);
        callFinishTransfer(tracer, tracee, signal);
    }
    if (tracer->holding) /* it stops again before the handler's first instruction */
        ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
    tracee->inCall = tracee->leftInCall = false;
    resumeWith(tracee, usualRequest(tracer, tracee), signal);
}

/* STOP_NONE for a signal of the program's. */
static Stop classify(const Tracee *tracee, int code)
{
    switch (code >> 8) {
    case PTRACE_EVENT_STOP:
        return (code & 0xff) == SIGTRAP ? STOP_TRAP : STOP_GROUP;
    case PTRACE_EVENT_CLONE:
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
        return STOP_CLONE;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    case PTRACE_EVENT_EXIT:
        return STOP_EXIT;
    default:
        if (code == (SIGTRAP | 0x80))
            return !tracee->inCall && isAtCallEntry(&tracee->regs) ? STOP_ENTRY : STOP_RETURN;
        return STOP_NONE;
    }
}

/* The thread that called exec has taken the id of the first, and the others are no more. */
static void forgetOtherThreads(Tracer *tracer, Tracee *survivor)
{
    for (size_t i = 0; i < tracer->tracees.count; i++)
        tracer->tracees.items[i]->gone |= tracer->tracees.items[i]->member;
    survivor->gone = survivor->exiting = survivor->inCall = false;
    tracer->callStub = 0;
    procRelease(&tracer->kept);
}

static void noteStop(Tracer *tracer, Tracee *tracee, Stop stop, int code)
{
    tracee->stop = stop;
    tracee->fresh = true;
    tracee->listening = tracee->leftInCall = false;
    tracee->inCall &= stop == STOP_CLONE;
    tracee->exiting |= stop == STOP_EXIT;
    if (stop == STOP_CLONE || stop == STOP_EXIT)
        ptrace(PTRACE_GETEVENTMSG, tracee->tid, 0, &tracee->message);
    else if (stop == STOP_TRAP)
        callRestart(tracee);
    else if (stop == STOP_GROUP)
        tracer->stopSignal = code & 0xff;
    else if (stop == STOP_EXEC)
        forgetOtherThreads(tracer, tracee);
    /* An interrupt that came as a call began still cuts that call short. */
    if (tracee->interrupted && (stop == STOP_TRAP || stop == STOP_RETURN))
        callFinishTransfer(tracer, tracee, 0);
    tracee->interrupted &= stop == STOP_ENTRY;
}

void tracerTakeStop(Tracer *tracer, Tracee *tracee, int code)
{
    pid_t tid = tracee->tid;
    tracer->stops++;
    KernelRegisters before = tracee->regs;
    if (!registersRead(tid, &tracee->regs))
        return; /* killed meanwhile */
    Stop stop = classify(tracee, code);
    if (FORGETS_CALLS && runsNativeCode(&tracee->regs))
        recallCall(tracee, &before, stop);
    if (stop == STOP_NONE) {
        tracee->stop = STOP_NONE;
        passSignal(tracer, tracee, code);
        return;
    }
    siginfo_t taken = {0};
    if (waitid(P_PID, tid, &taken, WSTOPPED | WNOHANG | __WALL) == 0 && taken.si_pid)
        noteStop(tracer, tracee, classify(tracee, taken.si_status), taken.si_status);
}

static void sweep(Tracer *tracer)
{
    size_t kept = 0;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        Tracee *tracee = tracer->tracees.items[i];
        if (tracee->gone)
            free(tracee);
        else
            tracer->tracees.items[kept++] = tracee;
    }
    tracer->tracees.count = kept;
}

static Tracee *firstFresh(const Tracer *tracer)
{
    for (size_t i = 0; i < tracer->tracees.count; i++)
        if (tracer->tracees.items[i]->fresh && !tracer->tracees.items[i]->gone)
            return tracer->tracees.items[i];
    return NULL;
}

Tracee *tracerNext(Tracer *tracer)
{
    sweep(tracer);
    Tracee *tracee = firstFresh(tracer);
    if (tracee)
        tracee->fresh = false;
    return tracee;
}

void tracerDetach(Tracee *tracee)
{
    ptrace(PTRACE_DETACH, tracee->tid, 0, 0);
    tracee->gone = true;
}

static void interrupt(Tracee *tracee)
{
    ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
    tracee->interrupted = true;
}

static void resume(Tracer *tracer, Tracee *tracee)
{
    if (!tracee->member) {
        tracerDetach(tracee);
    } else if (tracee->stop == STOP_GROUP) {
        resumeWith(tracee, PTRACE_LISTEN, 0);
    } else if (!treeAwaitsChild(tracer->tree, tracee)) {
        if (tracee->stop == STOP_RETURN && callNeedsRestart(tracee))
            interrupt(tracee); /* to reach callRestart */
        resumeWith(tracee, usualRequest(tracer, tracee), 0);
    }
}

void tracerResume(Tracer *tracer)
{
    if (tracer->pinned)
        return;
    tracer->holding = false;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        Tracee *tracee = tracer->tracees.items[i];
        if (tracee->stop != STOP_NONE && !tracee->fresh && !tracee->gone)
            resume(tracer, tracee);
    }
}

int awaitSignal(const sigset_t *signals, double deadline, siginfo_t *info)
{
    double left = deadline - clockNow();
    left = left < 0 ? 0 : left > 3600 ? 3600 : left;
    struct timespec timeout = {(time_t)left, (long)((left - (double)(time_t)left) * 1e9)};
    int signal = sigtimedwait(signals, info, &timeout);
    return signal < 0 ? 0 : signal;
}

static bool awaitEvent(Tracer *tracer, double deadline)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    tracer->tree->waited = true;
    while (!treeTakeEvent(tracer->tree)) {
        if (tracer->ended || clockNow() >= deadline)
            return false;
        awaitSignal(&child, deadline, NULL);
    }
    return true;
}

static bool isLeftInCall(const Tracee *tracee)
{
    return isLive(tracee) && tracee->leftInCall;
}

static bool isMoving(const Tracee *tracee)
{
    return isLive(tracee) && tracee->stop == STOP_NONE && !tracee->inCall && !tracee->listening &&
           !tracee->leftInCall;
}

static void interruptIfAllowed(Tracer *tracer, Tracee *tracee)
{
    if (callAllowsInterrupt(tracer, tracee))
        interrupt(tracee);
}

static bool anyTracee(const Tracer *tracer, bool (*test)(const Tracee *))
{
    for (size_t i = 0; i < tracer->tracees.count; i++)
        if (test(tracer->tracees.items[i]))
            return true;
    return false;
}

static bool hasJustExeced(const Tracee *tracee)
{
    return isLive(tracee) && tracee->stop == STOP_EXEC;
}

bool tracerHasExeced(const Tracer *tracer)
{
    return anyTracee(tracer, hasJustExeced);
}

bool tracerHold(Tracer *tracer, double seconds)
{
    tracer->holding = true;
    for (size_t i = 0; i < tracer->tracees.count; i++)
        if (isMoving(tracer->tracees.items[i]) || isLeftInCall(tracer->tracees.items[i]))
            interruptIfAllowed(tracer, tracer->tracees.items[i]);
    double deadline = clockNow() + seconds;
    while (anyTracee(tracer, isMoving))
        if (!awaitEvent(tracer, deadline))
            return false;
    return anyTracee(tracer, isLive) && !tracerHasExeced(tracer);
}

static bool isInterrupted(const Tracee *tracee)
{
    return isLive(tracee) && tracee->interrupted;
}

bool tracerAwaitsInterrupts(const Tracer *tracer)
{
    return anyTracee(tracer, isInterrupted);
}

bool tracerLeftThreads(const Tracer *tracer)
{
    return anyTracee(tracer, isLeftInCall);
}

static bool hasWoken(const Tracee *tracee)
{
    return isLeftInCall(tracee) && callHasWoken(tracee);
}

bool tracerWasDisturbed(const Tracer *tracer)
{
    return anyTracee(tracer, hasWoken);
}

bool tracerCatchWakers(Tracer *tracer)
{
    bool woke = false;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        Tracee *tracee = tracer->tracees.items[i];
        if (hasWoken(tracee)) {
            interruptIfAllowed(tracer, tracee);
            woke = true;
        } else if (isLeftInCall(tracee)) {
            tracee->lookedAt = clockNow();
        }
    }
    return woke;
}

pid_t tracerLiveThread(const Tracer *tracer)
{
    pid_t atExit = tracer->pid;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        const Tracee *tracee = tracer->tracees.items[i];
        if (isLive(tracee))
            return tracee->tid;
        if (tracee->member && !tracee->gone && tracee->stop == STOP_EXIT)
            atExit = tracee->tid;
    }
    return atExit;
}

static bool isAwake(const Tracee *tracee)
{
    return isLive(tracee) && !tracee->listening && !tracee->leftInCall &&
           !(tracee->inCall && callIsSleep(tracee));
}

bool tracerIsIdle(const Tracer *tracer)
{
    return !anyTracee(tracer, isAwake);
}

static bool isNotJobStopped(const Tracee *tracee)
{
    return isLive(tracee) && !tracee->listening;
}

bool tracerIsJobStopped(const Tracer *tracer)
{
    return anyTracee(tracer, isLive) && !anyTracee(tracer, isNotJobStopped);
}
