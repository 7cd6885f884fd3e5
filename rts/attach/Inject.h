/* The two things that we make the target do: tell us that it is about to exit, and make a
 * copy-on-write clone of itself. Neither needs us to stay alive. Never used with --passive. */
#pragma once

#include "attach/Tracer.h"

/* Zeroed, nothing is installed. An address is 0 where we found no place or no hook. */
typedef struct Injection {
    Addr cloneStub;
    Addr hookSlot, originalHook;
} Injection;

/* Writes the stubs through a stopped thread, once the runtime has read its flags. From then on the
 * start of hs_exit is a STOP_HOOK. */
void injectStubs(Injection *injection, Tracer *tracer, pid_t stopped, const AddressSpace *space);
/* True if the hook is there and has not run, which proves that hs_exit has not either. */
bool injectHookIsArmed(const Injection *injection, pid_t pid);
/* Gives the runtime its own hook back. */
void injectRemove(Injection *injection, Tracer *tracer);

/* Whether a held process cannot be cloned just now, because each thread is in a system call. */
bool injectLacksThread(const Injection *injection, const Tracer *tracer);
/* Clones a held process, borrowing `preferred` or else some other thread. Returns the clone, which
 * stands still until tracerDismiss, or minus an errno. `ourChild`: we are the process's parent. */
pid_t injectClone(const Injection *injection, Tracer *tracer, Tracee *preferred, bool ourChild);
