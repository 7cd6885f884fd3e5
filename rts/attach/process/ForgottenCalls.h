/* Makes the registers of a stopped thread tell of its system call on AArch64 as they do on x86-64.
 * See Note [Forgotten calls] in ForgottenCalls.c. Only for use if FORGETS_CALLS. */
#pragma once

#include "attach/process/Tracer.h"

/* If not, only a call that was traced can be mended. */
bool kernelKeepsFirstArgument(void);
/* At each stop, once `regs` has been read. `before` is what it held until then. `stop` is STOP_NONE
 * for a signal. */
void recallCall(Tracee *tracee, const KernelRegisters *before, Stop stop);
/* Before a signal is passed on. True if a handler will run; the thread's call is then ready for
 * that, and must not be mended. */
bool prepareForHandler(Tracee *tracee, int signal);
