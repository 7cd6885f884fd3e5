/* The stubs of Stubs.h go in the padding between the end of a code segment and the end of its
 * page, which nothing uses. They stay there: a thread may be in one when we leave. */
#include "attach/process/Inject.h"

#include "attach/process/Padding.h"
#include "attach/process/Stubs.h"
#include "attach/process/TraceTree.h"

#include <sys/ptrace.h>

Addr injectCallStub(Tracer *tracer)
{
    Proc proc = tracerProc(tracer);
    AddressSpace space;
    CodeFiles files = {0};
    Error ignored;
    if (!tracer->callStub && spaceRead(&space, proc, &files, &ignored)) {
        Addr at = paddingFind(proc, &space).calls;
        if (at && procWriteCode(proc, at, callStub, callStubEnd - callStub))
            tracer->callStub = at;
        spaceFree(&space);
    }
    codeFilesClose(&files);
    return tracer->callStub;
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
    StubFrame frame = stubFrameOf(&tracee->regs);
    KernelRegisters regs = *call;
    Addr frameAt = frameAddress(tracee), scratchAt = injectScratch(tracee, size);
    STACK_POINTER(regs) = scratchAt - sizeof frameAt;
    if (!injectCallStub(tracer) ||
        !procWrite(proc, STACK_POINTER(regs), &frameAt, sizeof frameAt) ||
        (size > 0 && !procWrite(proc, scratchAt, scratch, size)) ||
        !procWrite(proc, frameAt, &frame, sizeof frame))
        return;
    PROGRAM_COUNTER(regs) = tracer->callStub;
    NEXT_CALL_NUMBER(regs) = CALL_NUMBER(*call);
    CALL_NUMBER(regs) = -1;
    if (ptrace(PTRACE_SETREGS, tracee->tid, 0, &regs) == 0)
        tracee->regs = regs;
}
