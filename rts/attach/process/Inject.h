/* The one system call that we have the target make: the rest of a call that we cut short. It does
 * not need us to stay alive. With --passive there is none. */
#pragma once

#include "attach/process/Tracer.h"

/* Writes the stub, unless it is there. Gives its address, or 0 if there is no room, or if each
 * place in the code needs its own. */
Addr injectCallStub(Tracer *tracer);

/* Where injectRestOfCall puts `size` bytes of scratch, on the thread's stack. */
Addr injectScratch(const Tracee *tracee, size_t size);
/* For a thread that is stopped after a call which returned a count. It makes the same call again,
 * with the arguments in `call`, and then goes on with the sum of the two counts. */
void injectRestOfCall(Tracer *tracer, Tracee *tracee, const KernelRegisters *call,
                      const void *scratch, size_t size);
