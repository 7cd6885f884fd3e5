/* What the kernel lets a tracer do, and what tracing takes from a program. */
#pragma once

#include "attach/process/Proc.h"

/* Fails on a kernel where tracing could harm a program. */
bool permissionKernelServes(Error *error);
/* Fails with the likely reason why PTRACE_SEIZE gave `cause`, and its cure. */
bool permissionExplain(pid_t pid, int cause, Error *error);

/* For a process that is stopped at an exec: the privilege that its executable should have given it
 * and did not, because we trace it, as words such as "is set-uid"; or NULL. `command` is the name
 * that it was run by, for when the kernel hides the executable. */
const char *permissionWithheld(pid_t pid, const char *command);
/* Makes such a process call exec again as soon as it is detached, before any code of its own.
 * `entry` is where it would begin. False if its memory cannot be written. */
bool permissionExecAgain(Proc proc, Addr entry);
