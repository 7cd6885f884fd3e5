/* Noticing that a program has a Haskell runtime. See Note [Landmarks] in Sampler.c. */
#include "attach/process/TraceTree.h"
#include "attach/sampling/SamplerPhases.h"

#include <math.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Calls that succeed. Those that fail are the loader's search, and may be far more. */
enum { MAX_LOADING_CALLS = 4000, LOADING_FAILURES_PER_CALL = 50 };
/* A program whose start is not traced gets its first look after this long. */
static const double FIRST_LOOK_SECONDS = 0.1;
/* Where GHC's runtime asks for its heap. No other runtime does. */
static const Addr GHC_HEAP_START = 0x4200000000;

bool startRecognise(Sampler *sampler)
{
    bool ok = runtimeRecognise(&sampler->runtime, &sampler->refusal) &&
              analystBegin(sampler->analyst, &sampler->refusal);
    if (ok && !sampler->arguments->passive)
        runtimeInstallStubs(&sampler->runtime);
    samplerEnter(sampler, ok ? PHASE_RUNNING : PHASE_OVER);
    if (ok)
        sampler->refusal.message[0] = '\0';
    sampler->isHaskell |= ok || runtimeIsHaskell(&sampler->runtime);
    if (!ok)
        samplerLeave(sampler);
    return ok;
}

/* For a Haskell program that the kernel has never let us read. */
static void giveUpUnseen(Sampler *sampler)
{
    sampler->isHaskell = true;
    sampler->runtime.unreadableSince = sampler->start;
    samplerEnter(sampler, PHASE_OVER);
}

static void enterUntraced(Sampler *sampler, Phase phase)
{
    samplerEnter(sampler, phase);
    sampler->wake = clockNow() + FIRST_LOOK_SECONDS;
}

void samplerOnExec(Sampler *sampler, bool tracesLoading)
{
    sampler->tracedLoading = tracesLoading;
    if (tracesLoading) {
        tracerKeepFiles(sampler->tracer);
        samplerEnter(sampler, PHASE_LOADING);
    } else {
        enterUntraced(sampler, PHASE_FOREIGN);
    }
}

void samplerOnFork(Sampler *sampler, Sampler *parent, bool catchesExit)
{
    ExitHook *hook = &sampler->runtime.hook;
    bool isHaskell = parent->isHaskell || parent->phase == PHASE_FORKED;
    enterUntraced(sampler, isHaskell ? PHASE_FORKED : PHASE_FOREIGN);
    if (!isHaskell)
        return;
    if (!tracerKeepFiles(sampler->tracer)) {
        /* This child may wait a moment for us at its exit, but its siblings need not. */
        exitHookRemove(&parent->runtime.hook, procOfSampler(parent));
        return;
    }
    *hook = parent->runtime.hook;
    hook->deadline = 0; /* so that the first poll renews the child's own */
    if (catchesExit && hasHook(sampler))
        exitHookPoll(hook, procOfSampler(sampler));
    else
        exitHookRemove(hook, procOfSampler(sampler));
}

bool samplerAttach(Sampler *sampler)
{
    sampler->owesSample = true;
    return startRecognise(sampler);
}

double startTickForeign(Sampler *sampler)
{
    if (!runtimeHasReserved(&sampler->runtime))
        return fmax(samplerBackOff(sampler), FIRST_LOOK_SECONDS);
    return startRecognise(sampler) ? 0 : INFINITY;
}

double startTickForked(Sampler *sampler)
{
    if (sampler->tracer->kept.mem >= 0)
        return startRecognise(sampler) ? 0 : INFINITY;
    giveUpUnseen(sampler);
    return INFINITY;
}

/* Under a limit on address space the range is smaller, but its address is still asked for. */
static bool reservesHeap(const KernelRegisters *call)
{
    bool placed = CALL_ARGUMENT(*call, 1) != 0 && !(CALL_ARGUMENT(*call, 4) & MAP_FIXED);
    return CALL_NUMBER(*call) == SYS_mmap && CALL_ARGUMENT(*call, 3) == PROT_NONE &&
           CALL_ARGUMENT(*call, 4) & MAP_ANONYMOUS &&
           CALL_ARGUMENT(*call, 2) >= (placed ? 1ull << 25 : 1ull << 30);
}

static void onLoadingCall(Sampler *sampler, const Tracee *tracee)
{
    bool failed = CALL_RESULT(tracee->regs) > -4096ull;
    sampler->loadingCalls += failed ? 1 : LOADING_FAILURES_PER_CALL;
    bool reserves = !failed && reservesHeap(&tracee->regs);
    if (reserves && sampler->tracer->kept.mem >= 0)
        sampler->tracedFromStart = startRecognise(sampler);
    else if (reserves && CALL_ARGUMENT(tracee->regs, 1) == GHC_HEAP_START)
        giveUpUnseen(sampler);
    else if (sampler->loadingCalls > MAX_LOADING_CALLS * LOADING_FAILURES_PER_CALL)
        samplerEnter(sampler, PHASE_FOREIGN);
}

void startOnLoadingStop(Sampler *sampler, const Tracee *tracee)
{
    if (tracee->stop == STOP_RETURN)
        onLoadingCall(sampler, tracee);
    else if (tracee->stop == STOP_CLONE && !traceeMadeThread(sampler->tracer, tracee))
        enterUntraced(sampler, PHASE_FOREIGN); /* a shell or the like, which should not be slowed */
}
