/* Which process each traced thread belongs to, from its birth to its end. */
#include "attach/process/TraceTree.h"

#include "attach/process/ForgottenCalls.h"
#include "attach/process/Permission.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

Tracee *tracerFind(const Tracer *tracer, pid_t tid)
{
    for (size_t i = 0; i < tracer->tracees.count; i++)
        if (tracer->tracees.items[i]->tid == tid && !tracer->tracees.items[i]->gone)
            return tracer->tracees.items[i];
    return NULL;
}

static bool isThreadOf(pid_t pid, pid_t tid)
{
    return tgkill(pid, tid, 0) == 0 || errno == EPERM;
}

static Tracee *addTracee(Tracer *tracer, pid_t tid)
{
    Tracee *tracee = calloc(1, sizeof *tracee);
    if (!tracee || !VECTOR_PUSH(tracer->tracees, tracee)) {
        free(tracee);
        return NULL;
    }
    tracee->tid = tid;
    tracee->member = tracer != &tracer->tree->newborn;
    return tracee;
}

/* The Tracer that has a thread of this id, or NULL. */
static Tracer *ownerOf(TraceTree *tree, pid_t tid)
{
    for (size_t i = 0; i < tree->processes.count; i++)
        if (tracerFind(tree->processes.items[i], tid))
            return tree->processes.items[i];
    return tracerFind(&tree->newborn, tid) ? &tree->newborn : NULL;
}

Tracer *treeFind(const TraceTree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->processes.count; i++)
        if (tree->processes.items[i]->pid == pid && !tree->processes.items[i]->ended)
            return tree->processes.items[i];
    return NULL;
}

static Tracer *addProcess(TraceTree *tree, pid_t pid)
{
    Tracer *tracer = malloc(sizeof *tracer);
    if (!tracer || !VECTOR_PUSH(tree->processes, tracer)) {
        free(tracer);
        return NULL;
    }
    *tracer = (Tracer){.tree = tree, .pid = pid, .kept = procOf(pid)};
    return tracer;
}

/* Moves a tracee from the newborn to a Tracer. */
static Tracee *claim(Tracer *tracer, pid_t tid)
{
    Tracee *newborn = tracerFind(&tracer->tree->newborn, tid);
    Tracee *tracee = newborn ? addTracee(tracer, tid) : NULL;
    if (tracee) {
        *tracee = *newborn;
        tracee->member = tid == tracer->pid;
        newborn->gone = true;
    }
    return tracee;
}

static bool seizeThread(Tracer *tracer, pid_t tid)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
                   (tracer->tree->followsSpawns ? PTRACE_O_TRACEVFORK : 0);
    return ptrace(PTRACE_SEIZE, tid, 0, options) == 0 && addTracee(tracer, tid);
}

/* A thread that cannot be seized has ended, or is ours already because a seized one made it. */
static bool seizeNewThreads(Tracer *tracer)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", tracer->pid);
    DIR *folder = opendir(path);
    bool found = false;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        found |= tid > 0 && !tracerFind(tracer, tid) && seizeThread(tracer, tid);
    }
    if (folder)
        closedir(folder);
    return found;
}

void treeInit(TraceTree *tree, bool followsSpawns, bool passive)
{
    *tree = (TraceTree){.newborn = {.tree = tree, .kept = procOf(0)},
                        .followsSpawns = followsSpawns,
                        .passive = passive,
                        .tracesAllCalls = FORGETS_CALLS && !kernelKeepsFirstArgument()};
}

Tracer *treeSeize(TraceTree *tree, pid_t pid, Error *error)
{
    if (!permissionKernelServes(error))
        return NULL;
    Tracer *tracer = addProcess(tree, pid);
    if (!tracer) {
        failNoMemory(error);
        return NULL;
    }
    if (!seizeThread(tracer, pid)) {
        permissionExplain(pid, errno, error);
        treeForget(tree, tracer);
        return NULL;
    }
    while (seizeNewThreads(tracer))
        continue;
    return tracer;
}

static void freeTracees(Tracer *tracer)
{
    for (size_t i = 0; i < tracer->tracees.count; i++)
        free(tracer->tracees.items[i]);
    free(tracer->tracees.items);
}

void treeForget(TraceTree *tree, Tracer *tracer)
{
    for (size_t i = 0; i < tree->processes.count; i++)
        if (tree->processes.items[i] == tracer)
            tree->processes.items[i] = tree->processes.items[--tree->processes.count];
    procRelease(&tracer->kept);
    freeTracees(tracer);
    free(tracer);
}

void treeFree(TraceTree *tree)
{
    while (tree->processes.count > 0)
        treeForget(tree, tree->processes.items[0]);
    free(tree->processes.items);
    freeTracees(&tree->newborn);
}

static void collectEnd(TraceTree *tree, pid_t tid)
{
    int status = 0;
    waitpid(tid, &status, __WALL);
    Tracer *owner = ownerOf(tree, tid), *process = treeFind(tree, tid);
    if (owner)
        tracerFind(owner, tid)->gone = true;
    if (process) {
        process->ended = true;
        process->status = status;
    }
}

/* For the first stop of a thread or a process, and for an exec by a thread that took the place of
 * one which had gone. */
static Tracer *welcome(TraceTree *tree, pid_t tid)
{
    pid_t pid = isThreadOf(tid, tid) ? tid : (pid_t)procStatus(tid, "Tgid", 10, 0);
    Tracer *tracer = treeFind(tree, pid) ?: &tree->newborn;
    return addTracee(tracer, tid) ? tracer : NULL;
}

/* Takes in one event, if there is any. A stop is only peeked at: see Note [Dying at any moment]. */
bool treeTakeEvent(TraceTree *tree)
{
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0 || !info.si_pid)
        return false;
    pid_t tid = info.si_pid;
    if (info.si_code != CLD_TRAPPED) {
        collectEnd(tree, tid);
        return true;
    }
    Tracer *tracer = ownerOf(tree, tid) ?: welcome(tree, tid);
    if (!tracer) {
        ptrace(PTRACE_DETACH, tid, 0, 0);
        return true;
    }
    tracerTakeStop(tracer, tracerFind(tracer, tid), info.si_status);
    return true;
}

void treeTakeEvents(TraceTree *tree)
{
    tree->waited = false;
    /* All at once: wait favours some threads, and busy ones could starve the rest. */
    while (treeTakeEvent(tree))
        continue;
}

bool treeHasNews(const TraceTree *tree)
{
    return tree->waited;
}

bool traceeMadeThread(const Tracer *tracer, const Tracee *tracee)
{
    return isThreadOf(tracer->pid, (pid_t)tracee->message);
}

bool traceeIsCopyOfParent(const Tracee *tracee)
{
    const KernelRegisters *call = &tracee->regs;
    return CALL_NUMBER(*call) == OLD_SYS_FORK ||
           (CALL_NUMBER(*call) == SYS_clone && !(CALL_ARGUMENT(*call, 1) & CLONE_VM));
}

Tracee *treeAdopt(TraceTree *tree, Tracer **adopted)
{
    for (Tracee *newborn; (newborn = tracerNext(&tree->newborn));) {
        *adopted = addProcess(tree, newborn->tid);
        Tracee *tracee = *adopted ? claim(*adopted, newborn->tid) : NULL;
        if (tracee)
            return tracee;
        if (*adopted)
            treeForget(tree, *adopted);
        tracerDetach(newborn);
    }
    return NULL;
}

bool treeAwaitsChild(TraceTree *tree, const Tracee *parent)
{
    pid_t child = (pid_t)parent->message;
    siginfo_t info;
    return parent->stop == STOP_CLONE && isThreadOf(child, child) && !treeFind(tree, child) &&
           waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 &&
           (!ownerOf(tree, child) || ownerOf(tree, child) == &tree->newborn);
}
