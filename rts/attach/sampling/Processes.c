/* Note [Many short children]
 *
 * To see a runtime start, we trace a new program's system calls, and a study of even the smallest
 * Haskell program takes some milliseconds. A script or a build may start thousands of programs. So
 * we remember each executable. One that has shown itself not to be Haskell, or that has often ended
 * at once with no finding, runs untraced from then on. If such a process lasts, its sampler's
 * occasional look finds any runtime that it has, and it is studied from there.
 */
#include "attach/sampling/Processes.h"

#include "attach/process/Permission.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

static const double BRIEF_SECONDS = 0.25;
enum { MAX_BRIEF_RUNS = 16, MAX_EXECUTABLES = 4096 };
/* The first Executable stands for every file that we cannot tell apart, and learns nothing. */
enum { UNKNOWN_EXECUTABLE = 0 };

void processesInit(Processes *processes, const Arguments *arguments, AnalysisThread *analysis)
{
    *processes = (Processes){.arguments = arguments, .analysis = analysis};
    treeInit(&processes->tree, arguments->verb == VERB_RUN, arguments->passive);
}

static void fail(Processes *processes, const Error *error)
{
    if (!processes->failure.message[0])
        processes->failure = *error;
}

static void failForMemory(Processes *processes)
{
    Error error;
    failNoMemory(&error);
    fail(processes, &error);
}

static bool isFirst(const Processes *processes, const Process *process)
{
    return process->tracer == processes->first;
}

/* ---- What is known of each executable ---- */

static size_t findExecutable(Processes *processes, const Process *process)
{
    char path[32];
    struct stat file;
    snprintf(path, sizeof path, "/proc/%d/exe", process->tracer->pid);
    if (stat(path, &file) != 0)
        return UNKNOWN_EXECUTABLE;
    Executable wanted = {.device = file.st_dev,
                         .inode = file.st_ino,
                         .changed =
                             (double)file.st_ctim.tv_sec + 1e-9 * (double)file.st_ctim.tv_nsec};
    snprintf(wanted.name, sizeof wanted.name, "%s", process->program.name);
    size_t count = processes->executables.count;
    for (size_t i = UNKNOWN_EXECUTABLE + 1; i < count; i++) {
        const Executable *known = &processes->executables.items[i];
        if (known->inode == wanted.inode && known->device == wanted.device &&
            known->changed == wanted.changed && strcmp(known->name, wanted.name) == 0)
            return i;
    }
    return count < MAX_EXECUTABLES && VECTOR_PUSH(processes->executables, wanted)
               ? count
               : UNKNOWN_EXECUTABLE;
}

static Executable *executableOf(const Processes *processes, const Process *process)
{
    return &processes->executables.items[process->executable];
}

static bool isOftenBrief(const Executable *executable)
{
    return executable->briefRuns >= MAX_BRIEF_RUNS;
}

static void learnFromEnd(Processes *processes, const Process *process, size_t findings)
{
    const Sampler *sampler = &process->sampler;
    Executable *executable = executableOf(processes, process);
    if (process->executable == UNKNOWN_EXECUTABLE)
        return;
    if (!sampler->isHaskell && sampler->tracedLoading)
        executable->isForeign = true;
    else if (!sampler->isHaskell)
        processes->briefUnstudied += isOftenBrief(executable) && process->tracer->ended;
    else if (findings > 0)
        executable->briefRuns = 0;
    else if (samplerSeconds(sampler) < BRIEF_SECONDS)
        executable->briefRuns++;
}

/* ---- The end of a program ---- */

static bool hasFinished(const Tracer *tracer)
{
    enum { HEAP_OVERFLOW = 251 };
    return tracer->ended && WIFEXITED(tracer->status) &&
           WEXITSTATUS(tracer->status) != HEAP_OVERFLOW;
}

static void describeEnd(const Tracer *tracer, char *text, size_t size)
{
    int status = tracer->status;
    if (!tracer->ended)
        snprintf(text, size, STILL_RUNNING);
    else if (WIFEXITED(status))
        snprintf(text, size, "exited with %d", WEXITSTATUS(status));
    else if (sigabbrev_np(WTERMSIG(status)))
        snprintf(text, size, "killed by SIG%s", sigabbrev_np(WTERMSIG(status)));
    else
        snprintf(text, size, "killed by signal %d", WTERMSIG(status));
}

/* Returns the number of findings. `execs`: the process goes on with another program. */
static size_t report(Processes *processes, Process *process, bool execs)
{
    const Sampler *sampler = &process->sampler;
    Analyst *analyst = process->analyst;
    char ending[48] = "ran another program by exec";
    if (!execs)
        describeEnd(process->tracer, ending, sizeof ending);
    ProcessFacts facts = {.pid = process->tracer->pid,
                          .ending = ending,
                          .isLauncher = execs,
                          .finished = execs || hasFinished(process->tracer),
                          .seconds = samplerSeconds(sampler),
                          .unseenSeconds = samplerUnseenSeconds(sampler)};
    const char *refusal = analystRefusal(analyst) ?: sampler->refusal.message;
    bool sampled = analystProgress(analyst).samples > 0;
    /* A wrapper such as runghc calls exec before, or while, its first sample is taken. */
    if (execs && !sampled && sampler->runtime.target && !analystGaveUp(analyst))
        return 0;
    if (process->tracer->cutCallShort)
        analystNote(analyst, "Tracing made a system call of the program move fewer bytes than it "
                             "was asked to. rtscope can mend that only without --passive");
    if (facts.unseenSeconds > 0) {
        analystNote(analyst, "The kernel did not let rtscope read the program, which belongs to "
                             "another user or is not dumpable. Run rtscope as root, and in a "
                             "container with --cap-add=SYS_PTRACE");
    } else if (!sampled && *refusal) {
        if (processes->refused++ == 0)
            failWith(&processes->refusal, "%s", refusal);
        facts.unseenSeconds = facts.seconds;
        analystNote(analyst, refusal);
    } else if (!sampled) {
        analystNote(analyst, sampler->runtime.target
                                 ? "The run ended before a sample could be taken"
                                 : "The program ended before its runtime had started");
    }
    size_t findings = 0;
    Error error;
    if (!analystFinish(analyst, &facts, &findings, &error))
        fail(processes, &error);
    processes->reported++;
    return findings;
}

static void dropProgram(Process *process)
{
    if (process->analyst) {
        analystClose(process->analyst);
        samplerFree(&process->sampler);
    }
    poolFree(&process->pool);
    *process = (Process){.tracer = process->tracer,
                         .byToolchain = process->byToolchain,
                         .former = process->former,
                         .role = ROLE_UNWANTED};
}

static void endProgram(Processes *processes, Process *process, bool execs)
{
    Sampler *sampler = &process->sampler;
    if (process->analyst) {
        samplerEnd(sampler);
        learnFromEnd(processes, process,
                     sampler->isHaskell ? report(processes, process, execs) : 0);
        if (sampler->isHaskell)
            processes->lastEnd = clockNow();
        else if (isFirst(processes, process) && processes->refused == 0)
            processes->refusal = sampler->refusal;
    }
    dropProgram(process);
}

static bool hasJobs(const Process *process)
{
    return process->analyst && analystWaiting(process->analyst) > 0;
}

/* The oldest first. */
static void endFormerPrograms(Processes *processes, Process *process)
{
    while (process->former) {
        Process **oldest = &process->former;
        while ((*oldest)->former)
            oldest = &(*oldest)->former;
        if (hasJobs(*oldest))
            return;
        endProgram(processes, *oldest, true);
        free(*oldest);
        *oldest = NULL;
    }
}

/* The next program runs while the jobs of this one are done. False if memory ran out. */
static bool retireProgram(Processes *processes, Process *process)
{
    Process *former = malloc(sizeof *former);
    if (!former)
        return false;
    if (process->analyst)
        samplerEnd(&process->sampler);
    *former = *process;
    *process = (Process){.tracer = former->tracer,
                         .byToolchain = former->byToolchain || former->role == ROLE_TOOLCHAIN,
                         .former = former,
                         .role = ROLE_UNWANTED};
    process->tracer->pinned = false;
    endFormerPrograms(processes, process);
    return true;
}

/* ---- The start of a program ---- */

static bool openSampler(Processes *processes, Process *process)
{
    process->analyst =
        analystOpen(processes->analysis, processes->arguments, process->program.command,
                    process->tracer->pid, isFirst(processes, process));
    if (process->analyst)
        samplerInit(&process->sampler, processes->arguments, process->tracer, process->analyst);
    else
        failForMemory(processes);
    return process->analyst != NULL;
}

static void letGo(Process *process, Tracee *tracee)
{
    tracerDetach(tracee);
    process->tracer->ended = true;
}

/* True if the process is no longer ours to follow. The one that we started cannot be let go, since
 * we stand in for it. */
static bool guardPrivilege(Processes *processes, Process *process, Tracee *tracee)
{
    pid_t pid = process->tracer->pid;
    const char *name = process->program.name;
    const char *privilege = permissionWithheld(pid, process->program.command[0]);
    if (!privilege)
        return false;
    Error error;
    if (isFirst(processes, process) && processes->arguments->verb == VERB_RUN) {
        kill(pid, SIGKILL);
        failWith(&error,
                 "cannot run %.200s: it %s, and the kernel withholds that privilege from a program "
                 "that is traced; run rtscope as root, with CAP_SYS_PTRACE",
                 name, privilege);
        fail(processes, &error);
        return true;
    }
    Runtime look = {.tracer = process->tracer};
    bool isHaskell = process->role == ROLE_STUDIED && runtimeIsHaskell(&look);
    runtimeFree(&look);
    if (!permissionExecAgain(tracerProc(process->tracer), PROGRAM_COUNTER(tracee->regs))) {
        failWith(&error,
                 "%.200s %s, but ran without that privilege, since it was traced and cannot be "
                 "read; run rtscope as root, with CAP_SYS_PTRACE",
                 name, privilege);
        fail(processes, &error);
        return false;
    }
    if (isHaskell) {
        failWith(&error,
                 "%.200s %s, so it ran untraced and was not studied; run rtscope as root, with "
                 "CAP_SYS_PTRACE, or name the other programs with --only",
                 name, privilege);
        fail(processes, &error);
    }
    letGo(process, tracee);
    return true;
}

static void onExec(Processes *processes, Process *process, Tracee *tracee)
{
    Tracer *tracer = process->tracer;
    tracer->traceCalls = false;
    if (!retireProgram(processes, process)) {
        failForMemory(processes);
        return;
    }
    if (!programRead(&process->program, tracer->pid, &process->pool)) {
        if (process->pool.failed)
            failForMemory(processes);
        return;
    }
    bool first = isFirst(processes, process);
    process->role =
        programRole(&process->program, processes->arguments, first, process->byToolchain);
    if (guardPrivilege(processes, process, tracee))
        return;
    if (process->role == ROLE_DEBUGGER)
        letGo(process, tracee);
    if (process->role == ROLE_TOOLCHAIN && !processes->toolchain[0])
        snprintf(processes->toolchain, sizeof processes->toolchain, "%s", process->program.name);
    if (process->role != ROLE_STUDIED || !openSampler(processes, process))
        return;
    process->executable = findExecutable(processes, process);
    const Executable *known = executableOf(processes, process);
    samplerOnExec(&process->sampler, first || !(known->isForeign || isOftenBrief(known)));
}

static Process *addProcess(Processes *processes, Tracer *tracer)
{
    Process *process = malloc(sizeof *process);
    if (!process || !VECTOR_PUSH(processes->all, process)) {
        free(process);
        return NULL;
    }
    *process = (Process){.tracer = tracer, .role = ROLE_UNWANTED};
    return process;
}

static Process *findProcess(const Processes *processes, const Tracer *tracer)
{
    for (size_t i = 0; i < processes->all.count; i++)
        if (processes->all.items[i]->tracer == tracer)
            return processes->all.items[i];
    return NULL;
}

/* A child of fork runs its parent's program. One that shares its parent's memory will call exec. */
static void inherit(Processes *processes, Process *child, Process *parent, const Tracee *tracee)
{
    child->byToolchain = parent->byToolchain || parent->role == ROLE_TOOLCHAIN;
    if (!traceeIsCopyOfParent(tracee))
        return;
    child->tracer->callStub = parent->tracer->callStub;
    if (!parent->analyst || (parent->sampler.phase == PHASE_OVER && !parent->sampler.isHaskell) ||
        !programRead(&child->program, child->tracer->pid, &child->pool) ||
        !openSampler(processes, child))
        return;
    child->role = ROLE_STUDIED;
    child->executable = parent->executable;
    samplerOnFork(&child->sampler, &parent->sampler,
                  processes->arguments->verb == VERB_RUN &&
                      !isOftenBrief(executableOf(processes, child)));
}

/* `attach` is about one process, and follows a fork only to take its exit hook out of the child. */
static void adoptChildren(Processes *processes)
{
    Tracer *tracer;
    for (Tracee *tracee; (tracee = treeAdopt(&processes->tree, &tracer));) {
        pid_t parentId = (pid_t)procStatus(tracer->pid, "PPid", 10, 0);
        Process *parent = findProcess(processes, treeFind(&processes->tree, parentId));
        Process *child = addProcess(processes, tracer);
        if (!child) {
            failForMemory(processes);
            tracerDetach(tracee);
            treeForget(&processes->tree, tracer);
            continue;
        }
        if (parent)
            inherit(processes, child, parent, tracee);
        if (processes->arguments->verb == VERB_ATTACH || processes->leftAt > 0) {
            if (child->analyst)
                samplerLeave(&child->sampler);
            dropProgram(child);
            letGo(child, tracee);
        }
    }
}

bool processesBegin(Processes *processes, Tracer *first, Error *error)
{
    processes->first = first;
    Process *process = addProcess(processes, first);
    if (!process || !VECTOR_PUSH(processes->executables, (Executable){0}))
        return failNoMemory(error);
    if (processes->arguments->verb == VERB_RUN)
        return true;
    if (!programRead(&process->program, first->pid, &process->pool))
        return failWith(error, "cannot read /proc/%d/cmdline", first->pid);
    process->role = ROLE_STUDIED;
    if (!openSampler(processes, process))
        return failNoMemory(error);
    return samplerAttach(&process->sampler) ||
           failWith(error, "%s", process->sampler.refusal.message);
}

/* ---- Running ---- */

static double advanceProcess(Processes *processes, Process *process)
{
    Tracer *tracer = process->tracer;
    endFormerPrograms(processes, process);
    if (process->analyst && tracer->ended)
        samplerEnd(&process->sampler);
    else if (process->analyst && !tracerHasExeced(tracer))
        samplerTick(&process->sampler);
    for (Tracee *tracee; (tracee = tracerNext(tracer));)
        if (tracee->member && tracee->stop == STOP_EXEC)
            onExec(processes, process, tracee);
        else if (process->analyst)
            samplerOnStop(&process->sampler, tracee);
    if (process->analyst)
        samplerSettle(&process->sampler);
    processes->sawHaskell |= process->analyst && process->sampler.isHaskell;
    tracerResume(tracer);
    return process->analyst ? samplerWake(&process->sampler) : INFINITY;
}

static bool isBusy(const Process *process)
{
    return process->former || hasJobs(process);
}

static void removeProcess(Processes *processes, size_t index)
{
    Process *process = processes->all.items[index];
    if (!isFirst(processes, process))
        treeForget(&processes->tree, process->tracer);
    free(process);
    processes->all.items[index] = processes->all.items[--processes->all.count];
}

double processesAdvance(Processes *processes)
{
    double wake = INFINITY;
    bool firstHadEnded = processes->first->ended;
    treeTakeEvents(&processes->tree);
    adoptChildren(processes);
    for (size_t i = 0; i < processes->all.count;) {
        Process *process = processes->all.items[i];
        wake = fmin(wake, advanceProcess(processes, process));
        if (process->tracer->ended && !isBusy(process)) {
            endProgram(processes, process, false);
            removeProcess(processes, i);
        } else {
            i++;
        }
    }
    if (processes->first->ended && !firstHadEnded)
        processes->lastEnd = clockNow();
    return treeHasNews(&processes->tree) ? 0 : wake;
}

Process *processesFirst(const Processes *processes)
{
    return findProcess(processes, processes->first);
}

const Process *processesStudied(const Processes *processes)
{
    for (size_t i = 0; i < processes->all.count; i++) {
        const Process *process = processes->all.items[i];
        if (!process->tracer->ended && process->analyst && process->sampler.isHaskell)
            return process;
    }
    return NULL;
}

const Process *processesLive(const Processes *processes)
{
    for (size_t i = 0; i < processes->all.count; i++)
        if (!processes->all.items[i]->tracer->ended)
            return processes->all.items[i];
    return NULL;
}

bool processesLeave(Processes *processes)
{
    bool busy = false;
    if (processes->leftAt == 0)
        processes->leftAt = clockNow();
    bool patient = clockNow() < processes->leftAt + HOLD_SECONDS;
    for (size_t i = 0; i < processes->all.count; i++) {
        Process *process = processes->all.items[i];
        if (process->analyst) {
            samplerLeave(&process->sampler);
            samplerEnd(&process->sampler);
        }
        busy |= isBusy(process) || (patient && tracerAwaitsInterrupts(process->tracer));
    }
    return !busy;
}

static bool explainNothing(const Processes *processes, Error *error)
{
    const Arguments *arguments = processes->arguments;
    if (processes->refused == 0 && arguments->onlyCount > 0)
        return failWith(error,
                        "no Haskell program named %.200s was run; --only takes the name of "
                        "an executable",
                        arguments->only[0]);
    if (processes->refused == 0 && processes->toolchain[0])
        return failWith(error,
                        "%s ran no Haskell program but those of the toolchain, so nothing was "
                        "studied; --only=%s studies %s itself",
                        processes->toolchain, processes->toolchain, processes->toolchain);
    if (processes->refusal.message[0])
        return failWith(error, "%s", processes->refusal.message);
    return failWith(error, "no Haskell program was run: no process held a GHC runtime");
}

bool processesConclude(Processes *processes, Error *error)
{
    const Process *left = NULL;
    char note[256];
    for (size_t i = 0; i < processes->all.count; i++) {
        Process *process = processes->all.items[i];
        if (!process->tracer->ended && !(process->analyst && process->sampler.isHaskell))
            left = process;
    }
    if (left && processes->arguments->verb == VERB_RUN) {
        snprintf(note, sizeof note,
                 "Process %d was still running, and what it starts from now on is not studied",
                 left->tracer->pid);
        analysisNote(processes->analysis, note);
    }
    for (size_t i = 0; i < processes->all.count; i++)
        endProgram(processes, processes->all.items[i], false);
    if (processes->briefUnstudied > 0) {
        snprintf(note, sizeof note,
                 "%s ended within a moment and went unstudied, after %d such runs of the same "
                 "program had no finding",
                 figureOf(processes->briefUnstudied, "run").text, MAX_BRIEF_RUNS);
        analysisNote(processes->analysis, note);
    }
    if (processes->reported > processes->refused)
        return true;
    return processes->failure.message[0] ? failWith(error, "%s", processes->failure.message)
                                         : explainNothing(processes, error);
}

void processesFree(Processes *processes)
{
    while (processes->all.count > 0) {
        dropProgram(processes->all.items[0]);
        removeProcess(processes, 0);
    }
    free(processes->all.items);
    free(processes->executables.items);
    treeFree(&processes->tree);
}
