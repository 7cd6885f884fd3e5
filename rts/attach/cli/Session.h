/* `rtscope run` and `rtscope attach`, from the first ptrace to the report. */
#pragma once

#include "attach/Arguments.h"
#include "attach/core/WholeHeap.h"
#include "report/ProcessFacts.h"

typedef struct Outcome {
    int status; /* of the program under `run`, as from wait; otherwise 0 */
    RunTotals totals;
} Outcome;

/* If a program was started, these return only once it has ended, also on failure. */
bool sessionRun(const Arguments *arguments, Outcome *outcome, Error *error);
bool sessionAttach(const Arguments *arguments, Outcome *outcome, Error *error);
/* Takes one snapshot of `arguments->pid` into an empty WholeHeap, and lets the process go. */
bool sessionSnapshot(const Arguments *arguments, WholeHeap *whole, Error *error);
