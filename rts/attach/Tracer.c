/* Note [Dying at any moment]
 *
 * When a tracer dies, each stopped thread resumes with the code of its stop as a signal, unless
 * wait has collected that code. So we only peek at a stop that delivers a signal, and the signal
 * outlives us. The code of a system-call stop is no valid signal, thanks to TRACESYSGOOD, and those
 * of the other stops are ignored. Nothing else here leaves state in the process: there is no
 * breakpoint, no single-stepping and no SIGSTOP.
 *
 * Note [Interrupted calls]
 *
 * The kernel restarts most calls that PTRACE_INTERRUPT cuts short, but epoll_wait and a few others
 * fail with EINTR, as they also do for an ignored signal once the process is traced. We turn that
 * result into ERESTARTNOHAND: restart, unless a handler runs. The call's timeout begins again, so
 * interrupting it over and over would keep it from ever expiring. Therefore a restarted call is
 * always traced, which makes its thread still without another interrupt.
 */
#include "attach/Tracer.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Results that only a tracer sees. */
enum { RESTART_FIRST = 512, RESTART_UNLESS_HANDLED = 514, RESTART_LAST = 516 };

/* Long enough for the fork of a huge process on a loaded machine. */
static const double STEP_SECONDS = 30;

static Tracee *findTracee(const Tracer *tracer, pid_t tid)
{
    for (size_t i = 0; i < tracer->tracees.count; i++)
        if (tracer->tracees.items[i]->tid == tid && !tracer->tracees.items[i]->gone)
            return tracer->tracees.items[i];
    return NULL;
}

static Tracee *addTracee(Tracer *tracer, pid_t tid)
{
    Tracee *tracee = calloc(1, sizeof *tracee);
    if (!tracee || !VECTOR_PUSH(tracer->tracees, tracee)) {
        free(tracee);
        return NULL;
    }
    tracee->tid = tid;
    tracee->member = tgkill(tracer->pid, tid, 0) == 0 || errno == EPERM;
    return tracee;
}

static bool isLive(const Tracee *tracee)
{
    return tracee->member && !tracee->gone && !tracee->exiting;
}

static int yamaScope(void)
{
    FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
    int scope = file ? fgetc(file) - '0' : 0;
    if (file)
        fclose(file);
    return scope;
}

static bool explainRefusal(pid_t pid, int cause, Error *error)
{
    if (cause == ESRCH)
        return failWith(error, "there is no process %d", pid);
    uint64_t other = procStatus(pid, "TracerPid", 10, 0), owner = procStatus(pid, "Uid", 10, 0);
    bool ours = procStatus(pid, "PPid", 10, 0) == (uint64_t)getpid();
    int scope = yamaScope();
    if (other)
        return failWith(error,
                        "cannot trace process %d: process %d traces it already; detach that "
                        "debugger or tracer first",
                        pid, (int)other);
    if (geteuid() != 0 && owner != geteuid())
        return failWith(error,
                        "cannot trace process %d: it belongs to user %u; run rtscope as that user "
                        "or as root",
                        pid, (unsigned)owner);
    if (scope >= 3)
        return failWith(error,
                        "Yama forbids all tracing until the next boot "
                        "(kernel.yama.ptrace_scope is 3); use `rtscope core` on a core file");
    if (scope == 2 || (scope == 1 && !ours))
        return failWith(error,
                        "Yama forbids tracing process %d (kernel.yama.ptrace_scope is %d); run "
                        "rtscope as root,%s or allow it with `sysctl kernel.yama.ptrace_scope=0`",
                        pid, scope, scope == 1 ? " start the program with `rtscope run`," : "");
    return failWith(error,
                    "cannot trace process %d: ptrace: %s; a container needs --cap-add=SYS_PTRACE "
                    "and a seccomp profile that allows ptrace, and a set-uid program needs root",
                    pid, strerror(cause));
}

static bool seizeThread(Tracer *tracer, pid_t tid)
{
    long options =
        PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXIT;
    return ptrace(PTRACE_SEIZE, tid, 0, options) == 0 && addTracee(tracer, tid);
}

/* A thread that cannot be seized has ended, or is ours already because a seized one made it. */
static bool seizeNewThreads(Tracer *tracer)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", tracer->pid);
    DIR *folder = opendir(path);
    bool found = false;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        found |= tid > 0 && !findTracee(tracer, tid) && seizeThread(tracer, tid);
    }
    if (folder)
        closedir(folder);
    return found;
}

bool tracerSeize(Tracer *tracer, pid_t pid, Error *error)
{
    *tracer = (Tracer){.pid = pid};
    if (!seizeThread(tracer, pid))
        return explainRefusal(pid, errno, error);
    while (seizeNewThreads(tracer))
        continue;
    return true;
}

void tracerFree(Tracer *tracer)
{
    for (size_t i = 0; i < tracer->tracees.count; i++)
        free(tracer->tracees.items[i]);
    free(tracer->tracees.items);
    tracer->tracees = (__typeof__(tracer->tracees)){0};
}

static bool isAmong(uint64_t call, const int *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (call == (uint64_t)calls[i])
            return true;
    return false;
}

/* Calls that sleep, and have done nothing when they fail with EINTR. */
static bool isRepeatable(uint64_t call)
{
    static const int calls[] = {
        SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait, SYS_semop,
        SYS_semtimedop, SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,
        SYS_read,       SYS_readv,        SYS_recvfrom,       SYS_recvmsg,         SYS_recvmmsg,
        SYS_write,      SYS_writev,       SYS_sendto,         SYS_sendmsg,         SYS_sendmmsg};
    return isAmong(call, calls, COUNT_OF(calls));
}

static bool isSleep(uint64_t call)
{
    static const int calls[] = {
        SYS_futex,  SYS_poll,          SYS_ppoll,           SYS_select,
        SYS_pause,  SYS_pselect6,      SYS_nanosleep,       SYS_wait4,
        SYS_waitid, SYS_rt_sigsuspend, SYS_clock_nanosleep, SYS_restart_syscall};
    return isRepeatable(call) || isAmong(call, calls, COUNT_OF(calls));
}

static bool wasCutShort(const Tracee *tracee)
{
    return (long)tracee->regs.rax == -EINTR && isRepeatable(tracee->regs.orig_rax);
}

bool traceeWillRestart(const Tracee *tracee)
{
    long result = (long)tracee->regs.rax;
    return (long)tracee->regs.orig_rax >= 0 && result <= -RESTART_FIRST && result >= -RESTART_LAST;
}

/* Only on the kernel's way through signal handling, which is what acts on the new result. */
static void undoInterruption(Tracee *tracee)
{
    if (!wasCutShort(tracee))
        return;
    tracee->regs.rax = -RESTART_UNLESS_HANDLED;
    ptrace(PTRACE_SETREGS, tracee->tid, 0, &tracee->regs);
}

static void resumeWith(Tracee *tracee, int request, int signal)
{
    /* This fails only if the thread has been killed, and then wait says so. */
    ptrace(request, tracee->tid, 0, (long)signal);
    tracee->inCall = request == PTRACE_SYSCALL && (tracee->stop == STOP_ENTRY || tracee->inCall);
    tracee->listening = request == PTRACE_LISTEN;
    tracee->stop = STOP_NONE;
    tracee->fresh = false;
}

static int usualRequest(const Tracer *tracer, const Tracee *tracee)
{
    bool restarts = traceeWillRestart(tracee) && isRepeatable(tracee->regs.orig_rax);
    bool traced = tracer->traceCalls || tracee->clone || tracee->stop == STOP_ENTRY || restarts;
    return traced ? PTRACE_SYSCALL : PTRACE_CONT;
}

static void passSignal(Tracer *tracer, Tracee *tracee, int signal)
{
    siginfo_t info;
    if (tracee->member && ptrace(PTRACE_GETSIGINFO, tracee->tid, 0, &info) == 0)
        tracer->deliveries[signal] = (Delivery){clockNow(), info.si_pid};
    undoInterruption(tracee);
    if (tracer->holding) /* it stops again before the handler's first instruction */
        ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0);
    tracee->inCall = false;
    resumeWith(tracee, usualRequest(tracer, tracee), tracee->clone ? 0 : signal);
}

/* STOP_NONE for a signal of the program's. */
static Stop classify(const Tracer *tracer, const Tracee *tracee, int code)
{
    switch (code >> 8) {
    case PTRACE_EVENT_STOP:
        return (code & 0xff) == SIGTRAP ? STOP_TRAP : STOP_GROUP;
    case PTRACE_EVENT_CLONE:
        return STOP_CLONE;
    case PTRACE_EVENT_EXEC:
        return STOP_EXEC;
    case PTRACE_EVENT_EXIT:
        return STOP_EXIT;
    default:
        if (code == (SIGTRAP | 0x80))
            return !tracee->inCall && (long)tracee->regs.rax == -ENOSYS ? STOP_ENTRY : STOP_RETURN;
        return code == SIGURG && tracee->regs.rip == tracer->hookAt ? STOP_HOOK : STOP_NONE;
    }
}

/* The thread that called exec has taken the id of the first, and the others are no more. */
static void forgetOtherThreads(Tracer *tracer, Tracee *survivor)
{
    for (size_t i = 0; i < tracer->tracees.count; i++)
        tracer->tracees.items[i]->gone |= tracer->tracees.items[i]->member;
    survivor->gone = survivor->exiting = survivor->inCall = false;
    tracer->hookAt = 0;
}

static void noteStop(Tracer *tracer, Tracee *tracee, Stop stop, int code)
{
    tracee->stop = stop;
    tracee->fresh = true;
    tracee->listening = false;
    tracee->inCall &= stop == STOP_CLONE;
    tracee->exiting |= stop == STOP_EXIT;
    if (stop == STOP_CLONE || stop == STOP_EXIT)
        ptrace(PTRACE_GETEVENTMSG, tracee->tid, 0, &tracee->message);
    else if (stop == STOP_TRAP)
        undoInterruption(tracee);
    else if (stop == STOP_GROUP)
        tracer->stopSignal = code & 0xff;
    else if (stop == STOP_EXEC)
        forgetOtherThreads(tracer, tracee);
}

static void collectEnd(Tracer *tracer, pid_t tid)
{
    int status = 0;
    waitpid(tid, &status, __WALL);
    Tracee *tracee = findTracee(tracer, tid);
    if (tracee)
        tracee->gone = true;
    if (tid == tracer->pid) {
        tracer->ended = true;
        tracer->status = status;
    }
}

/* Takes in one event, if there is any. See Note [Dying at any moment]. */
static bool takeEvent(Tracer *tracer)
{
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !info.si_pid)
        return false;
    pid_t tid = info.si_pid;
    if (info.si_code != CLD_TRAPPED) {
        collectEnd(tracer, tid);
        return true;
    }
    Tracee *tracee = findTracee(tracer, tid);
    if (!tracee && !(tracee = addTracee(tracer, tid))) {
        ptrace(PTRACE_DETACH, tid, 0, 0);
        return true;
    }
    tracer->stops++;
    if (ptrace(PTRACE_GETREGS, tid, 0, &tracee->regs) != 0)
        return true; /* killed meanwhile */
    Stop stop = classify(tracer, tracee, info.si_status);
    if (stop == STOP_NONE) {
        tracee->stop = STOP_NONE;
        passSignal(tracer, tracee, info.si_status);
        return true;
    }
    siginfo_t taken = {0};
    if (waitid(P_PID, tid, &taken, WSTOPPED | WNOHANG | __WALL) == 0 && taken.si_pid)
        noteStop(tracer, tracee, classify(tracer, tracee, taken.si_status), taken.si_status);
    return true;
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

Tracee *tracerNext(Tracer *tracer)
{
    for (bool drained = false;; drained = true) {
        sweep(tracer);
        for (size_t i = 0; i < tracer->tracees.count; i++) {
            Tracee *tracee = tracer->tracees.items[i];
            if (tracee->fresh) {
                tracee->fresh = false;
                return tracee;
            }
        }
        if (drained)
            return NULL;
        /* All at once: wait favours some threads, and busy ones could starve the rest. */
        while (takeEvent(tracer))
            continue;
    }
}

void tracerDetach(Tracee *tracee)
{
    ptrace(PTRACE_DETACH, tracee->tid, 0, 0);
    tracee->gone = true;
}

static void resume(Tracer *tracer, Tracee *tracee)
{
    if (tracee->clone) {
        if (tracee->dismissed || tracee->stop != STOP_ENTRY || tracee->regs.orig_rax != SYS_exit)
            resumeWith(tracee, PTRACE_SYSCALL, 0);
    } else if (!tracee->member) {
        tracerDetach(tracee);
    } else if (tracee->stop == STOP_GROUP) {
        resumeWith(tracee, PTRACE_LISTEN, 0);
    } else {
        if (tracee->stop == STOP_RETURN && wasCutShort(tracee))
            ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0); /* to reach undoInterruption */
        resumeWith(tracee, usualRequest(tracer, tracee), 0);
    }
}

void tracerResume(Tracer *tracer)
{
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
    while (!takeEvent(tracer)) {
        if (tracer->ended || clockNow() >= deadline)
            return false;
        awaitSignal(&child, deadline, NULL);
    }
    return true;
}

static bool isMoving(const Tracee *tracee)
{
    return isLive(tracee) && tracee->stop == STOP_NONE && !tracee->inCall && !tracee->listening;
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

bool tracerHold(Tracer *tracer, double seconds)
{
    tracer->holding = true;
    for (size_t i = 0; i < tracer->tracees.count; i++)
        if (isMoving(tracer->tracees.items[i]))
            ptrace(PTRACE_INTERRUPT, tracer->tracees.items[i]->tid, 0, 0);
    double deadline = clockNow() + seconds;
    while (anyTracee(tracer, isMoving))
        if (!awaitEvent(tracer, deadline))
            return false;
    return anyTracee(tracer, isLive) && !anyTracee(tracer, hasJustExeced);
}

static bool awaitStop(Tracer *tracer, Tracee *tracee)
{
    double deadline = clockNow() + STEP_SECONDS;
    while (!tracee->gone && tracee->stop == STOP_NONE)
        if (!awaitEvent(tracer, deadline))
            return false;
    return !tracee->gone;
}

bool tracerStep(Tracer *tracer, Tracee *tracee, int request)
{
    resumeWith(tracee, request, 0);
    return awaitStop(tracer, tracee);
}

bool tracerPark(Tracer *tracer, Tracee *tracee)
{
    if (!isLive(tracee) || tracee->listening)
        return false;
    if (tracee->stop == STOP_NONE &&
        (ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) != 0 || !awaitStop(tracer, tracee)))
        return false;
    bool passable = tracee->stop == STOP_ENTRY || tracee->stop == STOP_RETURN ||
                    tracee->stop == STOP_CLONE || (tracee->stop == STOP_HOOK && !tracee->fresh);
    if (passable && (ptrace(PTRACE_INTERRUPT, tracee->tid, 0, 0) != 0 ||
                     !tracerStep(tracer, tracee, PTRACE_CONT)))
        return false;
    return tracee->stop == STOP_TRAP;
}

Tracee *tracerAwait(Tracer *tracer, pid_t tid)
{
    double deadline = clockNow() + STEP_SECONDS;
    while (!findTracee(tracer, tid))
        if (!awaitEvent(tracer, deadline))
            return NULL;
    return findTracee(tracer, tid);
}

void tracerDismiss(Tracer *tracer, pid_t clone)
{
    Tracee *tracee = findTracee(tracer, clone);
    if (!tracee || !tracee->clone)
        return;
    tracee->dismissed = true;
    tracee->stop = STOP_NONE;
    kill(clone, SIGKILL);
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
    return isLive(tracee) && !tracee->listening &&
           !(tracee->inCall && isSleep(tracee->regs.orig_rax));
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

static bool isClone(const Tracee *tracee)
{
    return tracee->clone && !tracee->gone;
}

bool tracerHasClones(const Tracer *tracer)
{
    return anyTracee(tracer, isClone);
}
