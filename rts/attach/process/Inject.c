/* The stubs of Stubs.h go in the padding between the end of a code segment and the end of its
 * page, which nothing uses. They stay there: a thread may be in one when we leave. */
#include "attach/process/Inject.h"

#include "attach/process/Padding.h"
#include "attach/process/Stubs.h"
#include "attach/process/TraceTree.h"

#include <string.h>

enum { MOST_STUB_BYTES = 64 };

Addr injectCallStub(Tracer *tracer)
{
    Proc proc = tracerProc(tracer);
    AddressSpace space;
    CodeFiles files = {0};
    Error ignored;
    if (!STUB_REACH && !tracer->callStub && spaceRead(&space, proc, &files, &ignored)) {
        Addr at = paddingFind(proc, &space).calls;
        if (at && procWriteCode(proc, at, callStub, callStubEnd - callStub))
            tracer->callStub = at;
        spaceFree(&space);
    }
    codeFilesClose(&files);
    return tracer->callStub;
}

static bool holdsCallStub(Proc proc, Addr at, char code[MOST_STUB_BYTES])
{
    size_t size = callStubEnd - callStub;
    return procRead(proc, at, code, size) && memcmp(code, callStub, size - sizeof(uint32_t)) == 0;
}

/* Where a stub ends with a jump: the one that goes back to `site`, written if need be; or 0. */
static Addr findStubFor(Proc proc, const AddressSpace *space, Addr site)
{
    size_t size = callStubEnd - callStub, jumpAt = size - sizeof(uint32_t);
    Addr first = paddingFind(proc, space).calls, near = site > STUB_REACH ? site - STUB_REACH : 0;
    for (Addr at = first > near ? first : near;
         first && (at = paddingFrom(proc, space, at, size)) && at + size < site + STUB_REACH;
         at += size) {
        char code[MOST_STUB_BYTES];
        uint32_t jump = stubJump(at + jumpAt, site);
        if (!holdsCallStub(proc, at, code)) {
            memcpy(code, callStub, jumpAt);
            memcpy(code + jumpAt, &jump, sizeof jump);
            return procWriteCode(proc, at, code, size) ? at : 0;
        }
        if (memcmp(code + jumpAt, &jump, sizeof jump) == 0)
            return at;
    }
    return 0;
}

static Addr stubFor(Tracer *tracer, Addr site, bool *isInStub)
{
    if (!STUB_REACH)
        return injectCallStub(tracer);
    Proc proc = tracerProc(tracer);
    char code[MOST_STUB_BYTES];
    Addr stub = site - (sizeof CALL_INSTRUCTION - 1);
    *isInStub = holdsCallStub(proc, stub, code);
    if (*isInStub)
        return stub;
    AddressSpace space;
    CodeFiles files = {0};
    Error ignored;
    stub = 0;
    if (spaceRead(&space, proc, &files, &ignored)) {
        stub = findStubFor(proc, &space, site);
        spaceFree(&space);
    }
    codeFilesClose(&files);
    return stub;
}

static Addr frameAddress(const Tracee *tracee)
{
    return STACK_POINTER(tracee->regs) - RED_ZONE - sizeof(StubFrame);
}

Addr injectScratch(const Tracee *tracee, size_t size)
{
    return (frameAddress(tracee) - size) & -(Addr)STACK_ALIGNMENT;
}

void injectRestOfCall(Tracer *tracer, Tracee *tracee, const KernelRegisters *call,
                      const void *scratch, size_t size)
{
    if (tracer->tree->passive) {
        tracer->cutCallShort = true;
        return;
    }
    Proc proc = tracerProc(tracer);
    bool isInStub = false;
    Addr stub = stubFor(tracer, PROGRAM_COUNTER(tracee->regs), &isInStub);
    StubFrame frame = stubFrameOf(&tracee->regs, isInStub);
    KernelRegisters regs = *call;
    Addr frameAt = frameAddress(tracee), scratchAt = injectScratch(tracee, size);
    STACK_POINTER(regs) = scratchAt - STACK_ALIGNMENT;
    if (!stub || !procWrite(proc, STACK_POINTER(regs), &frameAt, sizeof frameAt) ||
        (size > 0 && !procWrite(proc, scratchAt, scratch, size)) ||
        !procWrite(proc, frameAt, &frame, sizeof frame))
        return;
    PROGRAM_COUNTER(regs) = stub;
    NEXT_CALL_NUMBER(regs) = CALL_NUMBER(*call);
    CALL_NUMBER(regs) = -1;
    if (registersWrite(tracee->tid, &regs))
        tracee->regs = regs;
}
