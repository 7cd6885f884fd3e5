/* Note [Forgotten calls]
 *
 * On AArch64 a call's result overwrites its first argument, x0. And the kernel settles an
 * interrupted call before it stops the thread for a signal or for our interrupt: it forgets the
 * call's number, and winds back one that starts again. That leaves what Note [Interrupted calls]
 * mends: a thread just after an `svc`, with EINTR or a short count in x0, and no way to tell which
 * descriptor it was using. We take the first of these that is to be had:
 *
 *   - The call was traced, so we saw its arguments.
 *   - The kernel keeps a copy of x0, which /proc shows if we give the call its number back for a
 *     moment. Recent kernels overwrite that copy as we do so, and there every call is traced.
 *   - For EINTR alone: /proc showed the thread asleep in a call with the same number, place, stack
 *     and other arguments, and it has not slept again since. That would not do for a transfer: a
 *     loop may write one buffer to several descriptors.
 *
 * Otherwise the thread is left as it is. To make that rare, one that sleeps in a transfer is never
 * interrupted there.
 *
 * A thread that returns from a signal's handler looks just like one that returns from the call
 * which the signal cut short, but the kernel's copy of x0 is then the handler's. So such a thread
 * is traced until its first call after the handler.
 *
 * We wind a call back by hand, where x86-64 has "restart, unless a handler runs". The thread is
 * traced until it has entered the call again, and if a handler is to run first it gets its EINTR.
 */
#include "attach/process/ForgottenCalls.h"

#include "attach/process/BlockingCalls.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INSTRUCTION_BYTES = sizeof CALL_INSTRUCTION - 1 };
/* A handler may never return, as with longjmp. */
enum { MOST_CALLS_OF_HANDLERS = 256 };

static bool isCallInstruction(pid_t tid, Addr address)
{
    long word = ptrace(PTRACE_PEEKTEXT, tid, address - address % sizeof word, 0);
    return address % INSTRUCTION_BYTES == 0 &&
           memcmp((char *)&word + address % sizeof word, CALL_INSTRUCTION, INSTRUCTION_BYTES) == 0;
}

static bool restarts(const KernelRegisters *regs)
{
    return (long)CALL_NUMBER(*regs) >= 0 && (long)CALL_RESULT(*regs) == -RESTART_UNLESS_HANDLED;
}

/* Whether the two are of one call, but for the first argument. */
static bool areAlike(KernelRegisters a, KernelRegisters b)
{
    for (int i = 2; i <= 6; i++)
        if (*callArgument(&a, i) != *callArgument(&b, i))
            return false;
    return CALL_NUMBER(a) == CALL_NUMBER(b) && STACK_POINTER(a) == STACK_POINTER(b) &&
           PROGRAM_COUNTER(a) == PROGRAM_COUNTER(b);
}

/* A traced thread has made no call since its last stop, but may have moved on from that one. */
static void recallTraced(KernelRegisters *regs, const KernelRegisters *before)
{
    KernelRegisters now = *regs;
    CALL_NUMBER(now) = NEXT_CALL_NUMBER(now);
    PROGRAM_COUNTER(now) += restarts(before) ? INSTRUCTION_BYTES : 0;
    if (!areAlike(now, *before) ||
        CALL_RESULT(now) != (restarts(before) ? CALL_ARGUMENT(*before, 1) : CALL_RESULT(*before)))
        return;
    CALL_ARGUMENT(now, 1) = CALL_ARGUMENT(*before, 1);
    CALL_RESULT(now) = CALL_RESULT(*before);
    *regs = now;
}

/* The number means nothing to the kernel at this stop, so it is harmless if we die meanwhile. */
static bool askKernel(pid_t tid, KernelRegisters *call)
{
    KernelRegisters shown;
    bool isKept = setCallNumber(tid, (int)CALL_NUMBER(*call)) &&
                  callSeenInProc(tid, &shown) == SEEN_IN_CALL && areAlike(shown, *call) &&
                  CALL_ARGUMENT(shown, 1) != CALL_RESULT(*call);
    setCallNumber(tid, -1);
    if (isKept)
        CALL_ARGUMENT(*call, 1) = CALL_ARGUMENT(shown, 1);
    return isKept;
}

/* A child of ours stops just after a call whose first argument is not its result. */
bool kernelKeepsFirstArgument(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) != 0 || kill(getpid(), SIGSTOP) != 0);
    int status;
    KernelRegisters call;
    if (child < 0 || waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
        return false;
    bool keeps = registersRead(child, &call);
    if (keeps) {
        CALL_NUMBER(call) = NEXT_CALL_NUMBER(call);
        keeps = askKernel(child, &call);
    }
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return keeps;
}

/* Its stop is the one sleep that it may have begun since. */
static bool wasSeenAsleep(const Tracee *tracee, const KernelRegisters *before,
                          KernelRegisters *call)
{
    CALL_ARGUMENT(*call, 1) = CALL_ARGUMENT(*before, 1);
    return (long)CALL_RESULT(*call) == -EINTR && tracee->sleeps > 0 && areAlike(*before, *call) &&
           procThreadState(tracee->tid).sleeps == tracee->sleeps + 1;
}

static void recallUntraced(Tracee *tracee, const KernelRegisters *before)
{
    KernelRegisters call = tracee->regs;
    CALL_NUMBER(call) = NEXT_CALL_NUMBER(call);
    if (callMayNeedMending(&call) &&
        isCallInstruction(tracee->tid, PROGRAM_COUNTER(call) - INSTRUCTION_BYTES) &&
        (askKernel(tracee->tid, &call) || wasSeenAsleep(tracee, before, &call)))
        tracee->regs = call;
}

/* The kernel may be about to turn a call that it has wound back into restart_syscall. */
static void recallTimedSleep(Tracee *tracee)
{
    KernelRegisters call = tracee->regs;
    CALL_NUMBER(call) = NEXT_CALL_NUMBER(call);
    if (!callResumesThroughBlock(&call) || !isCallInstruction(tracee->tid, PROGRAM_COUNTER(call)))
        return;
    PROGRAM_COUNTER(call) += INSTRUCTION_BYTES;
    CALL_RESULT(call) = -RESTART_THROUGH_BLOCK;
    tracee->regs = call;
}

/* A seccomp filter sees the call only after this stop. */
static void replaceRestartCall(Tracee *tracee, const KernelRegisters *before)
{
    KernelRegisters call = tracee->regs;
    if (CALL_NUMBER(call) != SYS_restart_syscall || !restarts(before))
        return;
    NEXT_CALL_NUMBER(call) = CALL_NUMBER(call) = CALL_NUMBER(*before);
    if (areAlike(call, *before) && setCallNumber(tracee->tid, (int)CALL_NUMBER(call)) &&
        registersWrite(tracee->tid, &call))
        tracee->regs = call;
}

static void followHandlers(Tracee *tracee)
{
    if (tracee->callsToTrace == 0)
        return;
    if (tracee->handlers == 0 || --tracee->callsToTrace == 0)
        tracee->callsToTrace = tracee->handlers = 0;
    else
        tracee->handlers -= CALL_NUMBER(tracee->regs) == SYS_rt_sigreturn;
}

void recallCall(Tracee *tracee, const KernelRegisters *before, Stop stop)
{
    if (stop == STOP_ENTRY) {
        replaceRestartCall(tracee, before);
        followHandlers(tracee);
    } else if (stop == STOP_RETURN) {
        CALL_ARGUMENT(tracee->regs, 1) = CALL_ARGUMENT(*before, 1);
    } else if (stop == STOP_NONE || stop == STOP_TRAP || stop == STOP_GROUP) {
        if (tracee->traced)
            recallTraced(&tracee->regs, before);
        else
            recallUntraced(tracee, before);
        if ((long)CALL_NUMBER(tracee->regs) < 0)
            recallTimedSleep(tracee);
    }
}

bool prepareForHandler(Tracee *tracee, int signal)
{
    KernelRegisters *regs = &tracee->regs, call = *regs;
    CALL_NUMBER(call) = NEXT_CALL_NUMBER(call);
    bool matters = tracee->callsToTrace > 0 || restarts(regs) || callMayNeedMending(&call) ||
                   (long)CALL_NUMBER(*regs) >= 0;
    if (!matters || signal <= 0 || !(procStatus(tracee->tid, "SigCgt", 16, 0) >> (signal - 1) & 1))
        return false;
    /* A timed sleep was wound back by the kernel, which knows whether the handler restarts it. */
    if (restarts(regs) && !callResumesThroughBlock(regs)) {
        CALL_RESULT(*regs) = -EINTR;
        registersWrite(tracee->tid, regs);
    }
    CALL_NUMBER(call) = NEXT_CALL_NUMBER(*regs);
    CALL_RESULT(call) = CALL_RESULT(*regs);
    if (tracee->callsToTrace > 0 || callMayNeedMending(&call)) {
        tracee->handlers++;
        tracee->callsToTrace = MOST_CALLS_OF_HANDLERS;
    }
    CALL_NUMBER(*regs) = -1;
    return true;
}
