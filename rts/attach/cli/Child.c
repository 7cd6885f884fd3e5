#include "attach/cli/Child.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long we wait to see whether a signal reached the program too, and how far we look back. */
static const double RELAY_DELAY = 0.025, SAME_SIGNAL_SECONDS = 0.5;

/* How long the other processes get to stop, once job control has stopped the program. */
static const double STOP_DELAY = 0.5;

/* libc's wrapper refuses its own signals. Our first thread replaces their actions. */
static void libcSigaction(size_t number, const KernelSigaction *action, KernelSigaction *before)
{
    syscall(SYS_rt_sigaction, __SIGRTMIN + number, action, before, sizeof(uint64_t));
}

void childPrepare(Child *child)
{
    static const int ourFaults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
    *child = (Child){.execErrors = -1};
    sigfillset(&child->signals);
    for (size_t i = 0; i < COUNT_OF(ourFaults); i++)
        sigdelset(&child->signals, ourFaults[i]);
    sigprocmask(SIG_BLOCK, &child->signals, &child->originalMask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &child->originalSigchld);
    for (size_t i = 0; i < COUNT_OF(child->originalsOfLibc); i++)
        libcSigaction(i, NULL, &child->originalsOfLibc[i]);
}

static _Noreturn void becomeProgram(const Child *child, int channel, char *const command[])
{
    char go;
    while (read(channel, &go, 1) < 0 && errno == EINTR)
        continue;
    sigaction(SIGCHLD, &child->originalSigchld, NULL);
    for (size_t i = 0; i < COUNT_OF(child->originalsOfLibc); i++)
        libcSigaction(i, &child->originalsOfLibc[i], NULL);
    sigprocmask(SIG_SETMASK, &child->originalMask, NULL);
    execvp(command[0], command);
    int cause = errno;
    send(channel, &cause, sizeof cause, MSG_NOSIGNAL);
    _exit(127);
}

Tracer *childStart(Child *child, TraceTree *tree, char *const command[], Error *error)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0) {
        failWith(error, "cannot make a socket pair: %s", strerror(errno));
        return NULL;
    }
    pid_t pid = fork();
    if (pid == 0) {
        close(channel[0]);
        becomeProgram(child, channel[1], command);
    }
    if (pid < 0)
        failWith(error, "cannot fork: %s", strerror(errno));
    Tracer *tracer = pid > 0 ? treeSeize(tree, pid, error) : NULL;
    close(channel[1]);
    if (tracer) {
        shutdown(channel[0], SHUT_WR);
        child->execErrors = channel[0];
        return tracer;
    }
    if (pid > 0) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    close(channel[0]);
    return NULL;
}

/* Every descriptor of our own is closed on exec, and no inherited one is. */
static bool isInherited(int fd)
{
    return fcntl(fd, F_GETFD) == 0;
}

static bool isNamedBy(int fd, const char *const paths[], size_t count)
{
    struct stat open, named;
    for (size_t i = 0; i < count; i++)
        if (paths[i] && stat(paths[i], &named) == 0 && fstat(fd, &open) == 0 &&
            open.st_dev == named.st_dev && open.st_ino == named.st_ino)
            return true;
    return false;
}

void childReleaseDescriptors(const char *const outputs[], size_t count)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] == '.' || fd == STDERR_FILENO || !isInherited(fd) ||
            isNamedBy(fd, outputs, count))
            continue;
        if (fd > STDERR_FILENO)
            close(fd);
        else if (null >= 0)
            dup2(null, fd);
    }
    if (folder)
        closedir(folder);
    if (null >= 0)
        close(null);
}

bool childDidStart(Child *child, const char *program, Error *error)
{
    int cause = 0;
    bool failed = recv(child->execErrors, &cause, sizeof cause, MSG_DONTWAIT) == sizeof cause;
    close(child->execErrors);
    if (!failed)
        return true;
    const char *cure = "";
    if (cause == ENOENT && access(program, F_OK) == 0)
        cure = strchr(program, '/') ? "; the interpreter that it names is missing"
                                    : "; to run a program in this folder, put ./ before its name";
    else if (cause == ENOENT)
        cure = strchr(program, '/') ? "; check the path, and build the program first"
                                    : "; it is not on PATH, so give its path";
    else if (cause == EACCES)
        cure = "; give the compiled program, as a file that may be executed (chmod +x)";
    return failWith(error, "cannot run %s: %s%s", program, strerror(cause), cure);
}

void childNoteSignal(Child *child, const Tracer *tracer, const siginfo_t *info)
{
    int signal = info->si_signo;
    bool fromProcess = info->si_code <= 0;
    if (signal == SIGCHLD ||
        (fromProcess && (info->si_pid == getpid() || info->si_pid == tracer->pid)))
        return;
    if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
        child->askedToStop = true;
    /* A terminal signals the whole group, but a hang-up only the leader of the session. */
    bool byTerminal = signal == SIGINT || signal == SIGQUIT || signal == SIGTSTP ||
                      signal == SIGTTIN || signal == SIGTTOU || signal == SIGWINCH;
    if (!fromProcess && byTerminal && getpgid(tracer->pid) == getpgrp())
        return;
    if (child->relays[signal].time == 0)
        child->relays[signal] = (Delivery){clockNow(), info->si_pid};
}

static void relay(Tracer *tracer, int signal, Delivery ours)
{
    Delivery *its = &tracer->deliveries[signal];
    if (its->sender == ours.sender && its->time > ours.time - SAME_SIGNAL_SECONDS)
        its->time = 0;
    else if (!procSignalPending(tracer->pid, signal))
        kill(tracer->pid, signal);
}

/* While we are stopped the program cannot go on, so somebody must wake us if it alone is continued
 * or killed. */
static _Noreturn void wakeWhenContinued(pid_t us, pid_t program)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close_range(0, ~0U, 0);
    while (getppid() == us) {
        usleep(20000);
        if (procSignalPending(program, SIGCONT) || procSignalPending(program, SIGKILL))
            kill(us, SIGCONT);
    }
    _exit(0);
}

static void raiseByDefault(int signal)
{
    sigset_t one, before;
    sigemptyset(&one);
    sigaddset(&one, signal);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &one, &before);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void stopLikeProgram(Child *child, Tracer *tracer)
{
    pid_t us = getpid(), waker = fork();
    if (waker == 0)
        wakeWhenContinued(us, tracer->pid);
    if (waker < 0)
        return;
    raiseByDefault(tracer->stopSignal);
    kill(waker, SIGKILL);
    waitpid(waker, NULL, 0);

    sigset_t cont;
    siginfo_t info;
    sigemptyset(&cont);
    sigaddset(&cont, SIGCONT);
    if (awaitSignal(&cont, 0, &info) && info.si_pid != waker)
        childNoteSignal(child, tracer, &info);
}

static bool othersRun(const TraceTree *tree)
{
    for (size_t i = 0; i < tree->processes.count; i++)
        if (!tree->processes.items[i]->ended && !tracerIsJobStopped(tree->processes.items[i]))
            return true;
    return false;
}

/* While we are stopped, any process that we trace stands still at its next signal. So if others
 * run on, we stop only for a shell that waits for it, and only once they have had time to stop. */
static double timeToStop(Child *child, const Tracer *tracer)
{
    if (!tracer->stopSignal || !tracerIsJobStopped(tracer)) {
        child->stoppedSince = 0;
        return INFINITY;
    }
    if (child->stoppedSince == 0)
        child->stoppedSince = clockNow();
    if (!othersRun(tracer->tree))
        return 0;
    bool awaited = child->askedToStop || tcgetpgrp(STDERR_FILENO) == getpgrp();
    return awaited ? child->stoppedSince + STOP_DELAY : INFINITY;
}

double childRelay(Child *child, Tracer *tracer)
{
    double next = timeToStop(child, tracer), now = clockNow();
    if (now >= next) {
        if (!procSignalPending(tracer->pid, SIGCONT))
            stopLikeProgram(child, tracer);
        tracer->stopSignal = 0;
        child->askedToStop = false;
        child->relays[SIGTSTP].time = 0;
        return 0;
    }
    for (int signal = 1; signal < NSIG; signal++) {
        Delivery *ours = &child->relays[signal];
        if (ours->time != 0 && now >= ours->time + RELAY_DELAY) {
            relay(tracer, signal, *ours);
            ours->time = 0;
        } else if (ours->time != 0) {
            next = fmin(next, ours->time + RELAY_DELAY);
        }
    }
    return next;
}

void dieOfSignal(int signal)
{
    prctl(PR_SET_DUMPABLE, 0);
    raiseByDefault(signal);
    _exit(128 + signal);
}
