#include "attach/sampling/Runtime.h"

#include "attach/process/Inject.h"
#include "attach/process/Snapshot.h"
#include "heap/Recognise.h"
#include "heap/names/Names.h"

#include <errno.h>

enum { MIN_RESERVATION = 1 << 30 };

bool runtimeHasReserved(Runtime *runtime)
{
    AddressSpace space;
    Error ignored;
    bool seen = false;
    Proc proc = tracerProc(runtime->tracer);
    if (procStatus(proc.pid, "VmSize", 10, 0) * 1024 < MIN_RESERVATION ||
        !spaceRead(&space, proc, &runtime->files, &ignored))
        return false;
    for (size_t i = 0; i < space.regions.count; i++) {
        const Mapping *mapping = &space.regions.items[i].mapping;
        seen |= !mapping->readable && mapping->end - mapping->start >= MIN_RESERVATION;
    }
    spaceFree(&space);
    return seen;
}

static Memory *openLive(Runtime *runtime, Error *error)
{
    Snapshot live;
    snapshotOpen(&live, tracerProc(runtime->tracer), &runtime->files, NULL, 0, error);
    return live.memory;
}

bool runtimeRecognise(Runtime *runtime, Error *error)
{
    tracerKeepFiles(runtime->tracer);
    Memory *live = openLive(runtime, error);
    runtime->target = live ? targetOpen(live, error) : NULL;
    memoryClose(live);
    if (!runtime->target)
        return false;
    namesUseRootOf(runtime->target->names, tracerLiveThread(runtime->tracer));
    runtime->twin = targetTwin(runtime->target);
    return runtime->twin || failNoMemory(error);
}

bool runtimeIsHaskell(Runtime *runtime)
{
    Error error;
    Memory *live = openLive(runtime, &error);
    if (!live)
        return false;
    Target *target = targetOpen(live, &error);
    bool found = target || error.kind != ERROR_NOT_HASKELL;
    targetClose(target);
    memoryClose(live);
    return found;
}

/* A child of fork has its parent's hook already. */
void runtimeInstallStubs(Runtime *runtime)
{
    Proc proc = tracerProc(runtime->tracer);
    AddressSpace space;
    Error ignored;
    injectCallStub(runtime->tracer);
    if (!runtime->hook.slot && spaceRead(&space, proc, &runtime->files, &ignored)) {
        exitHookInstall(&runtime->hook, proc, &space);
        spaceFree(&space);
    }
}

bool runtimeProbe(Runtime *runtime, Error *error)
{
    if (runtime->probed)
        return true;
    /* It fails for a dying process, which stands still anyway. */
    tracerHold(runtime->tracer, HOLD_SECONDS);
    Memory *live = openLive(runtime, error);
    runtime->probed = live && targetProbe(runtime->twin, live, &runtime->probe, error);
    memoryClose(live);
    return runtime->probed;
}

static bool readLive(void *context, Addr address, void *buffer, size_t size)
{
    Runtime *runtime = context;
    bool ok = procRead(tracerProc(runtime->tracer), address, buffer, size);
    if (ok)
        runtime->unreadableSince = 0;
    else if (errno == EPERM && runtime->unreadableSince == 0)
        runtime->unreadableSince = clockNow();
    return ok;
}

bool runtimeCounters(Runtime *runtime, GcCounters *counters)
{
    return runtime->probed && readGcCounters(&runtime->probe, readLive, runtime, counters);
}

void runtimeFree(Runtime *runtime)
{
    targetClose(runtime->target);
    targetClose(runtime->twin);
    codeFilesClose(&runtime->files);
}
