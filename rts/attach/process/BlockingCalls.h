/* Which system calls a tracer may interrupt, and how to mend one that was cut short all the same.
 * See Note [Interrupted calls] in BlockingCalls.c. */
#pragma once

#include "attach/process/Tracer.h"

typedef enum Sighting { SEEN_RUNNING, SEEN_IN_CALL, SEEN_NOTHING } Sighting;

/* Takes what /proc tells of a sleeping thread's registers. It tells nothing once the process has
 * changed its user. */
Sighting callSeenInProc(pid_t tid, KernelRegisters *regs);

/* Looks at a thread that is not stopped. True if it should be interrupted. Otherwise it is about to
 * report a stop anyway, or it must be left in its call, and then `leftInCall` is set. */
bool callAllowsInterrupt(const Tracer *tracer, Tracee *tracee);
/* Whether a thread that was left in its call has run since the last look at it. */
bool callHasWoken(const Tracee *tracee);

/* Whether the call waits for something, so that its thread counts as idle. */
bool callIsSleep(const Tracee *tracee);
/* Whether the thread's call will start again with a new timeout, so that it should not be
 * interrupted twice. */
bool callRestartsTimeout(const Tracee *tracee);

/* Whether the kernel may resume a call of this kind through restart_syscall. */
bool callResumesThroughBlock(const KernelRegisters *regs);
/* By the call's number and result alone: whether one of the functions below might act on it. */
bool callMayNeedMending(const KernelRegisters *regs);
/* Whether the call's result shows an interruption that the kernel would not hide by itself. */
bool callNeedsRestart(const Tracee *tracee);
/* Makes such a call start again. Only for a thread on its way through the kernel's signal handling,
 * which is what acts on the new result. */
void callRestart(Tracee *tracee);
/* If the call moved only a part of its bytes, makes the thread move the rest before it returns.
 * `signal` is what woke it, or 0 for our own interrupt. A signal that the program heeds would have
 * cut the call short without us, and then nothing is done. */
void callFinishTransfer(Tracer *tracer, Tracee *tracee, int signal);
