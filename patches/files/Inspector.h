/* The bridge to the heap reader, the analyses and the reports. They read the heap in place, so all
 * but programSeconds and openOwnMemory need the world stopped.
 *
 * Note [Where to hook in]
 * - A new flag: `flag_specs` in RtsFlags.c, and RtsFlags; for a -D letter, setDebug too.
 * - Each call of an unknown function, before that is evaluated: genericApply in Interpreter.c.
 * - A thread that waits for a thunk: blockOnBlackHole in Threads.c.
 * - Each collection, with the world stopped: collectGarbage in GC.c. Any OS thread can ask for one
 *   with requestGC.
 * - The passing of time: handleTick in Timer.c.
 * - Threads that start and stop: runThread in Schedule.c.
 * - Groups that are allocated and freed: allocGroupMightFail and freeGroup in BlockAlloc.c.
 * - The start, and each ending with the heap intact: startDiagnostics and hs_exit in RtsStartup.c.
 *   Only a fatal error skips hs_exit: the OS refusing memory for anything but an array, a misuse of
 *   the block allocator, or a fault that -DS finds.
 *
 * Trace.h writes whole lines to stderr, Track.h speaks to memcheck and AddressSanitizer, and
 * LostBlocks.h finds the groups that nothing owns. ClosureMemory.h opens just enough of the heap to
 * print a closure. HeapDescriptor.c asserts that the runtime and the reader agree on the layouts,
 * and puts the descriptor in an ELF note. An added file may include the library's headers.
 */
#pragma once

#include "Schedule.h"
#include "diag/Results.h"

/* Opens the outputs, or ends the process. Does nothing unless a flag asks for samples. */
void startInspector(char *const command[]);
bool isInspecting(void);
/* NULL unless inspecting. */
struct Run *inspectorRun(void);
struct Recorder *inspectorRecorder(void);
/* The files of the reports and profiles; NULL unless inspecting. */
struct OutputSet *inspectorOutputs(void);

/* Seconds since startInspector, less the time for which samples have held the program. */
double programSeconds(void);
/* Takes that time off the program's clock. */
void chargeInspector(uint64_t nanoseconds);

/* Adds the heap to the study, unless this very collection has been sampled already. */
void takeSample(bool after_major_gc);

/* How the last run ended, for the report. */
void noteEnding(RunEnding ending);
/* Takes the last sample, writes the outputs, and returns the status to exit with. */
int finishInspector(int status);

/* Has the function called after the last sample, so that it can add to the study. */
struct Study;
void beforeReport(void (*add)(struct Study *study, Heap *heap));
/* The same after every sample. */
void afterEachSample(void (*renew)(struct Study *study, Heap *heap));

/* This process's address space, as it is mapped now. */
Memory *openOwnMemory(Error *error);
/* The heap as it is now. It needs a Memory that is as new, and a Target from targetOfStgrun. */
Heap *openOwnHeap(Target *target, Memory *memory, Error *error);
