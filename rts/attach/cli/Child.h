/* Being the parent of the program under `rtscope run` without its noticing: it starts with what we
 * started with, gets the signals that were meant for it, and stops and ends as the shell expects.
 */
#pragma once

#include "attach/process/TraceTree.h"

typedef struct KernelSigaction {
    uint64_t handler, flags, restorer, mask;
} KernelSigaction;

typedef struct Child {
    sigset_t signals;      /* those that we block and wait for */
    sigset_t originalMask; /* ours when we started */
    struct sigaction originalSigchld;
    KernelSigaction originalsOfLibc[2];
    int execErrors;        /* from which a failed exec's errno can be read */
    Delivery relays[NSIG]; /* signals that we got, and may have to pass on; time 0 if none */
    bool askedToStop;
    double stoppedSince; /* when job control stopped the program; 0 while it runs */
} Child;

/* Blocks `signals`. Call it before any thread is started. */
void childPrepare(Child *child);
/* Starts the command, traced from before its exec. */
Tracer *childStart(Child *child, TraceTree *tree, char *const command[], Error *error);
/* Gives up the descriptors that we inherited, so that the other end of a pipe sees it close when
 * the program closes it. We keep stderr, and any that one of `outputs` names. Those may be NULL. */
void childReleaseDescriptors(const char *const outputs[], size_t count);
/* Once it has ended: false if that was because the command could not be run. */
bool childDidStart(Child *child, const char *program, Error *error);

/* We got one of `signals`. */
void childNoteSignal(Child *child, const Tracer *tracer, const siginfo_t *info);
/* Passes on the signals that reached only us, and stops us while job control has the program
 * stopped. Returns the time by which it must be called again. */
double childRelay(Child *child, Tracer *tracer);

/* Ends us by a signal, leaving no core of our own. */
_Noreturn void dieOfSignal(int signal);
