/* The Haskell runtime in a traced process: recognising it, and reading its counters. The tracer's
 * thread makes every call. */
#pragma once

#include "attach/process/ExitHook.h"
#include "attach/process/Tracer.h"
#include "heap/Target.h"

/* How long a thread may take to stop before we give up a sample. */
#define HOLD_SECONDS 2.0

/* Zeroed but for `tracer`, none has been recognised. */
typedef struct Runtime {
    Tracer *tracer;
    CodeFiles files;
    Target *target; /* for the analyses, on their thread */
    Target *twin;   /* for the tracer's thread */
    ExitHook hook;
    bool probed;
    RtsProbe probe;
    double unreadableSince; /* on clockNow's clock; 0 while the kernel lets us read */
} Runtime;

/* Whether the mappings show the address space that GHC's runtime reserves as it starts. */
bool runtimeHasReserved(Runtime *runtime);
/* Opens the Targets. */
bool runtimeRecognise(Runtime *runtime, Error *error);
/* Whether the process holds a runtime, even one that runtimeRecognise refuses. */
bool runtimeIsHaskell(Runtime *runtime);
/* Without them we sample as if passive. */
void runtimeInstallStubs(Runtime *runtime);
/* Holds the process if the counters have yet to be found. */
bool runtimeProbe(Runtime *runtime, Error *error);
bool runtimeCounters(Runtime *runtime, GcCounters *counters);
void runtimeFree(Runtime *runtime);
