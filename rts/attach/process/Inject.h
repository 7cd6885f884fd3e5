/* The system calls that we have the target make: those for a copy-on-write clone of itself, and the
 * rest of a call that we cut short. None needs us to stay alive. With --passive there are none. */
#pragma once

#include "attach/process/Tracer.h"

/* Writes the stubs for both, unless they are there. Gives their address, or 0 if there is no room.
 */
Addr injectCallStubs(Tracer *tracer);

/* Whether a held process cannot be cloned just now, because each thread is in a system call. */
bool injectLacksThread(const Tracer *tracer);
/* Clones a held process, borrowing `preferred` or else some other thread. Returns the clone, which
 * stands still until tracerDismiss, or minus an errno. A thread with a seccomp filter is refused.
 */
pid_t injectClone(Tracer *tracer, Tracee *preferred);

/* Where injectRestOfCall puts `size` bytes of scratch, on the thread's stack. */
Addr injectScratch(const Tracee *tracee, size_t size);
/* For a thread that is stopped after a call which returned a count. It makes the same call again,
 * with the arguments in `call`, and then goes on with the sum of the two counts. */
void injectRestOfCall(Tracer *tracer, Tracee *tracee, const KernelRegisters *call,
                      const void *scratch, size_t size);
