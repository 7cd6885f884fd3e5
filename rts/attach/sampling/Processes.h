/* The processes of a session. Each runs one program at a time, and each program that turns out to
 * be Haskell gets a Sampler and a report of its own. The tracer's thread makes every call. */
#pragma once

#include "attach/process/Toolchain.h"
#include "attach/process/TraceTree.h"
#include "attach/sampling/Sampler.h"

typedef struct Process {
    Tracer *tracer;
    bool byToolchain; /* see programRole */
    /* What it ran before an exec, for as long as that has jobs waiting; or NULL. */
    struct Process *former;
    /* The rest begins again at each exec. */
    Pool pool;
    Program program; /* zeroed until the first process has called exec */
    Role role;
    size_t executable; /* its index among Processes.executables */
    Analyst *analyst;  /* NULL unless the role is ROLE_STUDIED; only then is there a sampler */
    Sampler sampler;
} Process;

/* What earlier runs of one file have shown. See Note [Many short children] in Processes.c. */
typedef struct Executable {
    uint64_t device, inode;
    double changed;
    char name[32];
    bool isForeign;     /* it ended and had started no Haskell runtime */
    unsigned briefRuns; /* that were studied, and had no finding */
} Executable;

typedef struct Processes {
    const Arguments *arguments;
    AnalysisThread *analysis;
    TraceTree tree;
    Tracer *first; /* what we started or attached to; it is kept after its end */
    VECTOR(Process *) all;
    VECTOR(Executable) executables;
    bool sawHaskell;
    double leftAt;  /* when processesLeave was first called, or 0 */
    double lastEnd; /* of the first process or of a Haskell program */

    unsigned reported, refused; /* programs; the refused are among the reported */
    unsigned briefUnstudied;
    char toolchain[32]; /* the name of the first program of ROLE_TOOLCHAIN */
    Error refusal;      /* why the first Haskell program, or else the first process, gave nothing */
    Error failure;      /* what makes the session fail, whatever is reported; empty if nothing */
} Processes;

void processesInit(Processes *processes, const Arguments *arguments, AnalysisThread *analysis);
void processesFree(Processes *processes);

/* Takes on the first process, which is seized in `tree`: one that has yet to call exec, or for
 * `attach` one that runs already. */
bool processesBegin(Processes *processes, Tracer *first, Error *error);
/* Does what is due, and leaves every process running. Returns the time by which it must be called
 * again, unless a SIGCHLD comes first. */
double processesAdvance(Processes *processes);

/* The first Process, or NULL once its report is done. */
Process *processesFirst(const Processes *processes);
/* A Process that has not ended and runs a Haskell program under study, or NULL. */
const Process *processesStudied(const Processes *processes);
/* Any Process that has not ended, or NULL. */
const Process *processesLive(const Processes *processes);

/* Takes no more samples, and undoes what we changed. Call it and processesAdvance until it gives
 * true: the analyses are then done. */
bool processesLeave(Processes *processes);
/* After that, reports the programs that still run. Fails if there is nothing to report. */
bool processesConclude(Processes *processes, Error *error);
