/* Hardware breakpoints, by perf_event_open. See Note [Harmless breakpoints] in Breakpoint.c. */
#pragma once

#include "attach/process/Tracer.h"

typedef enum Access { ACCESS_WRITE, ACCESS_READ_OR_WRITE, ACCESS_EXECUTE } Access;

/* One address, with a descriptor for each thread. Zeroed, it is not set. */
typedef VECTOR(int) Breakpoint;

/* Sets it in one thread, or with a `tid` of 0 in all. A thread that hits it stops after the access,
 * or before the instruction, and the tracer's `onBreakpoint` is called. Returns 0, or an errno if
 * some thread cannot be watched; but EINTR only if each heeds every signal that could serve. */
int breakpointSet(Breakpoint *breakpoint, Tracer *tracer, pid_t tid, Addr address, Access access);
void breakpointClear(Breakpoint *breakpoint);
/* Whether the descriptor that `onBreakpoint` was given is of this one. */
bool breakpointHas(const Breakpoint *breakpoint, int descriptor);
