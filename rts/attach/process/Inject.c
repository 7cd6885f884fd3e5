/* The stubs of Stubs.h go in the padding between the end of a code segment and the end of its
 * page, which nothing uses. They stay there: a thread may be in one when we leave.
 *
 * Note [A clone that cleans up after itself]
 *
 * We save a thread's registers and signal mask on its own stack, and send it to code that restores
 * them. Only then do we block its signals and move it back to the start of the stub, so that after
 * each of our steps it can finish alone. There it starts a helper thread, which makes the clone,
 * waits for it and ends. The clone lets go of the file descriptors and exits; it lasts only because
 * we keep it at the entry of that call.
 *
 * The clone has no exit signal, so the program gets no SIGCHLD and its own calls of wait do not see
 * it, and the helper reaps it. If the program is our child the clone is made our child too, because
 * the last clones outlive the program.
 *
 * While we live we put the thread back ourselves, which lets the kernel decide, as it would have,
 * whether a signal that came meanwhile ends the call that the thread was in.
 */
#include "attach/process/Inject.h"

#include "attach/process/BlockingCalls.h"
#include "attach/process/Padding.h"
#include "attach/process/Stubs.h"
#include "attach/process/TraceTree.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

Addr injectCallStubs(Tracer *tracer)
{
    Proc proc = tracerProc(tracer);
    AddressSpace space;
    CodeFiles files = {0};
    Error ignored;
    if (!tracer->callStubs && spaceRead(&space, proc, &files, &ignored)) {
        Addr at = paddingFind(proc, &space).calls;
        if (at && procWriteCode(proc, at, callStubs, callStubsEnd - callStubs))
            tracer->callStubs = at;
        spaceFree(&space);
    }
    codeFilesClose(&files);
    return tracer->callStubs;
}

static Addr addressOf(const Tracer *tracer, const char *label)
{
    return tracer->callStubs + (label - callStubs);
}

static StubFrame frameOf(const Tracee *tracee, uint64_t mask)
{
    KernelRegisters regs = tracee->regs;
    if (callWillRestart(tracee)) {
        NEXT_CALL_NUMBER(regs) = callToRestart(tracee);
        PROGRAM_COUNTER(regs) -= SYSCALL_INSTRUCTION_BYTES;
    }
    return stubFrameOf(&regs, mask);
}

static Addr frameAddress(const Tracee *tracee)
{
    return STACK_POINTER(tracee->regs) - RED_ZONE - sizeof(StubFrame);
}

Addr injectScratch(const Tracee *tracee, size_t size)
{
    return frameAddress(tracee) - size;
}

void injectRestOfCall(Tracer *tracer, Tracee *tracee, const KernelRegisters *call,
                      const void *scratch, size_t size)
{
    if (tracer->tree->passive) {
        tracer->cutCallShort = true;
        return;
    }
    Proc proc = tracerProc(tracer);
    StubFrame frame = frameOf(tracee, 0);
    KernelRegisters regs = *call;
    Addr frameAt = frameAddress(tracee), scratchAt = injectScratch(tracee, size);
    STACK_POINTER(regs) = scratchAt - sizeof frameAt;
    if (!injectCallStubs(tracer) ||
        !procWrite(proc, STACK_POINTER(regs), &frameAt, sizeof frameAt) ||
        (size > 0 && !procWrite(proc, scratchAt, scratch, size)) ||
        !procWrite(proc, frameAt, &frame, sizeof frame))
        return;
    PROGRAM_COUNTER(regs) = addressOf(tracer, restOfCallStub);
    NEXT_CALL_NUMBER(regs) = CALL_NUMBER(*call);
    CALL_NUMBER(regs) = -1;
    if (ptrace(PTRACE_SETREGS, tracee->tid, 0, &regs) == 0)
        tracee->regs = regs;
}

static bool enterStub(const Tracer *tracer, Tracee *tracee, uint64_t mask, uint64_t cloneFlags)
{
    StubFrame frame = frameOf(tracee, mask);
    KernelRegisters regs = tracee->regs;
    uint64_t everySignal = UINT64_MAX;
    STACK_POINTER(regs) = frameAddress(tracee);
    PROGRAM_COUNTER(regs) = addressOf(tracer, cloneStubReturn);
    CALL_NUMBER(regs) = -1;
    CLONE_STUB_FLAGS(regs) = cloneFlags;
    if (!procWrite(tracerProc(tracer), STACK_POINTER(regs), &frame, sizeof frame) ||
        ptrace(PTRACE_SETREGS, tracee->tid, 0, &regs) != 0 ||
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof everySignal, &everySignal) != 0)
        return false;
    PROGRAM_COUNTER(regs) = addressOf(tracer, cloneStub);
    return ptrace(PTRACE_SETREGS, tracee->tid, 0, &regs) == 0;
}

/* Returns the helper, or 0. A thread that we cannot put back returns by itself. */
static pid_t startHelper(Tracer *tracer, Tracee *tracee, uint64_t cloneFlags)
{
    KernelRegisters saved = tracee->regs;
    uint64_t mask;
    pid_t helper = 0;
    if (ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof mask, &mask) != 0 ||
        !enterStub(tracer, tracee, mask, cloneFlags))
        return 0;
    if (tracerStep(tracer, tracee, PTRACE_SYSCALL) && tracee->stop == STOP_ENTRY &&
        tracerStep(tracer, tracee, PTRACE_SYSCALL) && tracee->stop == STOP_CLONE)
        helper = (pid_t)tracee->message;
    if (!tracerPark(tracer, tracee))
        return helper;
    /* First to where it starts no helper, since a helper must be born with signals blocked. */
    PROGRAM_COUNTER(tracee->regs) = addressOf(tracer, cloneStubReturn);
    CALL_NUMBER(tracee->regs) = -1;
    if (ptrace(PTRACE_SETREGS, tracee->tid, 0, &tracee->regs) == 0 &&
        ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask) == 0 &&
        ptrace(PTRACE_SETREGS, tracee->tid, 0, &saved) == 0)
        tracee->regs = saved;
    return helper;
}

/* If memory runs out, the kernel should kill the clone and not the program. */
static void offerToOomKiller(pid_t clone)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/oom_score_adj", clone);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0) {
        dprintf(fd, "1000");
        close(fd);
    }
}

static pid_t runHelper(Tracer *tracer, pid_t tid)
{
    Tracee *helper = tracerAwait(tracer, tid);
    if (!helper || helper->stop != STOP_TRAP || !tracerStep(tracer, helper, PTRACE_CONT))
        return -ESRCH;
    pid_t result = -ESRCH;
    if (helper->stop == STOP_EXIT && WEXITSTATUS(helper->message) != 0)
        result = -WEXITSTATUS(helper->message);
    Tracee *clone = helper->stop == STOP_CLONE ? tracerAwait(tracer, (pid_t)helper->message) : NULL;
    if (clone) {
        clone->clone = true;
        offerToOomKiller(clone->tid);
        result = clone->tid;
    }
    if (helper->stop == STOP_CLONE || helper->stop == STOP_EXIT)
        tracerDetach(helper);
    return result;
}

/* Best is a thread that is stopped anyway, then one whose sleep can be cut short at no cost. Any
 * other call might fail or do less if it were interrupted. */
static Tracee *chooseThread(const Tracer *tracer)
{
    Tracee *sleeper = NULL;
    for (size_t i = 0; i < tracer->tracees.count; i++) {
        Tracee *tracee = tracer->tracees.items[i];
        uint64_t call = CALL_NUMBER(tracee->regs);
        if (!tracee->member || tracee->gone || tracee->exiting || tracee->leftInCall)
            continue;
        if (tracee->stop == STOP_TRAP || tracee->stop == STOP_RETURN)
            return tracee;
        if (!sleeper && (call == SYS_futex || call == OLD_SYS_SELECT || call == SYS_pselect6 ||
                         call == OLD_SYS_POLL || call == SYS_restart_syscall))
            sleeper = tracee;
    }
    return sleeper;
}

bool injectLacksThread(const Tracer *tracer)
{
    return tracer->callStubs && !chooseThread(tracer);
}

pid_t injectClone(Tracer *tracer, Tracee *preferred)
{
    Tracee *tracee = preferred ? preferred : chooseThread(tracer);
    if (!tracer->callStubs || !tracee || procStatus(tracee->tid, "Seccomp", 10, 0) != 0 ||
        !tracerPark(tracer, tracee))
        return -ENOTSUP;
    bool ourChild = procStatus(tracee->tid, "PPid", 10, 0) == (uint64_t)getpid();
    pid_t helper = startHelper(tracer, tracee, CLONE_FILES | (ourChild ? CLONE_PARENT : 0));
    return helper ? runHelper(tracer, helper) : -EAGAIN;
}
