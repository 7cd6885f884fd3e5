#include "attach/cli/Session.h"

#include "attach/cli/Child.h"
#include "attach/sampling/Processes.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* After the first process and each Haskell program have ended, what is left gets this long to start
 * another. */
static const double START_GRACE = 0.25;
/* An interrupt from this long before the end of the first process was meant to end the run. What is
 * left then gets a moment to exit, as it may have had the signal too. */
static const double INTERRUPT_MEMORY = 10, EXIT_GRACE = 1;

typedef struct Session {
    const Arguments *arguments;
    AnalysisThread *analysis;
    Processes processes;
    bool failed;
    Error error;
} Session;

static bool isInterrupt(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

/* Whoever interrupts us a second after the end has lost patience with the analysis; before that, it
 * is an echo of what ended the run. */
static void finishAnalyses(Session *session, const sigset_t *signals)
{
    double began = clockNow();
    while (!processesLeave(&session->processes)) {
        double wake = fmin(processesAdvance(&session->processes), clockNow() + 0.1);
        if (processesLeave(&session->processes))
            break;
        int signal = awaitSignal(signals, wake, NULL);
        if (isInterrupt(signal) && clockNow() - began > 1)
            dieOfSignal(signal);
    }
    processesAdvance(&session->processes);
}

static bool conclude(Session *session, Outcome *outcome, Error *error)
{
    const Error *failure = &session->processes.failure;
    const WholeHeap *kept = session->arguments->keeps;
    if (kept && !kept->heap)
        return processesConclude(&session->processes, error) &&
               failWith(error,
                        "no snapshot of process %d could be taken; `rtscope attach` says why",
                        session->arguments->pid);
    return processesConclude(&session->processes, error) &&
           (kept || analysisFinish(session->analysis, &outcome->totals, error)) &&
           (!failure->message[0] || failWith(error, "%s", failure->message));
}

static bool openSession(Session *session, const Arguments *arguments, char *const command[],
                        Error *error)
{
    *session =
        (Session){.arguments = arguments, .analysis = analysisOpen(arguments, command, error)};
    processesInit(&session->processes, arguments, session->analysis);
    return session->analysis != NULL;
}

static void closeSession(Session *session)
{
    processesFree(&session->processes);
    analysisClose(session->analysis);
}

/* We keep every library of the program open. And if memory runs out, the kernel should kill us and
 * not the program, unless our death would end its container. A child would inherit both settings,
 * so this comes after the fork. */
static void setOwnLimits(void)
{
    int score = getpid() == 1 ? -1 : open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0) {
        dprintf(score, "1000");
        close(score);
    }
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void releaseDescriptors(const Arguments *arguments)
{
    const Options *options = &arguments->options;
    const char *outputs[] = {options->leakReportFile, options->jsonFile,       options->htmlFile,
                             options->foldedFile,     options->thunkGraphFile, options->metricsFile,
                             options->eventlogFile,   options->sarifFile,      arguments->saveFile};
    childReleaseDescriptors(outputs, COUNT_OF(outputs));
}

/* Returns the time of the last interrupt, or 0. */
static double followChild(Session *session, Child *child)
{
    Tracer *first = session->processes.first;
    double interrupted = 0;
    for (;;) {
        double wake = processesAdvance(&session->processes);
        if (first->ended)
            return interrupted;
        siginfo_t info;
        int signal = awaitSignal(&child->signals, fmin(wake, childRelay(child, first)), &info);
        if (signal)
            childNoteSignal(child, first, &info);
        if (isInterrupt(signal))
            interrupted = clockNow();
    }
}

/* A daemon is studied to its end. Any other process that is left behind is waited for only as long
 * as no Haskell program has been seen, since it may be the one to start it. */
static double timeToLeave(const Processes *processes)
{
    if (!processesLive(processes))
        return 0;
    bool awaits = processesStudied(processes) || !processes->sawHaskell;
    return awaits ? INFINITY : processes->lastEnd + START_GRACE;
}

static void followOrphans(Session *session, const sigset_t *signals, double interrupted)
{
    Processes *processes = &session->processes;
    double tell = clockNow() + EXIT_GRACE;
    double limit = interrupted > 0 && clockNow() - interrupted < INTERRUPT_MEMORY ? tell : INFINITY;
    for (;;) {
        double wake = processesAdvance(processes), end = fmin(limit, timeToLeave(processes));
        if (clockNow() >= end)
            return;
        if (clockNow() >= tell && isinf(end)) {
            const Process *awaited = processesStudied(processes) ?: processesLive(processes);
            dprintf(STDERR_FILENO,
                    "rtscope: the command has ended, but its process %d runs on; waiting for it. "
                    "Interrupt rtscope to get the report now\n",
                    awaited->tracer->pid);
            tell = INFINITY;
        }
        wake = fmin(fmin(wake, end), clockNow() < tell ? tell : INFINITY);
        if (isInterrupt(awaitSignal(signals, wake, NULL)))
            limit = fmin(limit, clockNow() + EXIT_GRACE);
    }
}

bool sessionRun(const Arguments *arguments, Outcome *outcome, Error *error)
{
    Child child;
    Session session;
    childPrepare(&child);
    if (!openSession(&session, arguments, arguments->operands, error))
        return false;
    Tracer *first = childStart(&child, &session.processes.tree, arguments->operands, error);
    bool ok = first && processesBegin(&session.processes, first, error);
    if (ok) {
        setOwnLimits();
        releaseDescriptors(arguments);
        followOrphans(&session, &child.signals, followChild(&session, &child));
        finishAnalyses(&session, &child.signals);
        outcome->status = first->status;
        ok = childDidStart(&child, arguments->operands[0], error) &&
             conclude(&session, outcome, error);
    }
    closeSession(&session);
    return ok;
}

static sigset_t attachSignals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    /* If Ctrl-Z stopped us, the program would stop at its next signal. */
    for (int signal = 1; signal < NSIG; signal++)
        if (isInterrupt(signal) || signal == SIGCHLD || signal == SIGTSTP || signal == SIGTTOU ||
            signal == SIGUSR1)
            sigaddset(&signals, signal);
    return signals;
}

static bool hasSeenEnough(Session *session, double deadline)
{
    const Process *process = processesFirst(&session->processes);
    if (!process || !process->analyst || process->tracer->ended ||
        (process->sampler.phase == PHASE_OVER && process->sampler.runtime.unreadableSince == 0))
        return true;
    /* However short the duration, there is one sample; but -i0 takes only what comes. */
    const Arguments *arguments = session->arguments;
    bool satisfied = analystProgress(process->analyst).samples > 0 ||
                     process->sampler.phase != PHASE_RUNNING ||
                     process->sampler.runtime.unreadableSince > 0 ||
                     (arguments->duration > 0 && arguments->options.interval == 0);
    return satisfied && clockNow() >= deadline;
}

/* On a thread of its own, whose end detaches from every thread without interrupting any. */
static void *followProcess(void *context)
{
    Session *session = context;
    sigset_t signals = attachSignals();
    Processes *processes = &session->processes;
    Tracer *first = treeSeize(&processes->tree, session->arguments->pid, &session->error);
    double deadline = clockNow() + session->arguments->duration;
    session->failed = !first || !processesBegin(processes, first, &session->error);
    if (session->failed)
        return NULL;
    for (;;) {
        double wake = processesAdvance(processes);
        if (hasSeenEnough(session, deadline))
            break;
        wake = fmin(wake, clockNow() < deadline ? deadline : INFINITY);
        int signal = awaitSignal(&signals, wake, NULL);
        if (isInterrupt(signal))
            break;
        if (signal == SIGUSR1)
            analysisReportNow(session->analysis);
    }
    finishAnalyses(session, &signals);
    return NULL;
}

static bool attachTo(Session *session, Outcome *outcome, Error *error)
{
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, followProcess, session);
    if (cause != 0)
        return failWith(error, "cannot start a thread: %s", strerror(cause));
    pthread_join(thread, NULL);
    return session->failed ? failWith(error, "%s", session->error.message)
                           : conclude(session, outcome, error);
}

bool sessionAttach(const Arguments *arguments, Outcome *outcome, Error *error)
{
    pid_t pid = arguments->pid;
    uint64_t process = procStatus(pid, "Tgid", 10, 0);
    if (process == 0)
        return failWith(error, "there is no process %d; `pgrep NAME` finds a program's id", pid);
    if (process != (uint64_t)pid)
        return failWith(error, "%d is a thread; attach to its process, %d", pid, (int)process);
    sigset_t signals = attachSignals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    setOwnLimits();

    Pool pool = {0};
    Session session;
    char **command = procCommand(pid, &pool);
    bool ok = command ? openSession(&session, arguments, command, error)
                      : failWith(error, "cannot read /proc/%d/cmdline", pid);
    if (ok) {
        ok = attachTo(&session, outcome, error);
        closeSession(&session);
    }
    poolFree(&pool);
    return ok;
}

bool sessionSnapshot(const Arguments *arguments, WholeHeap *whole, Error *error)
{
    Arguments attach = {VERB_ATTACH, optionsDefault(), arguments->passive, .pid = arguments->pid,
                        .keeps = whole};
    sigset_t before;
    sigprocmask(SIG_SETMASK, NULL, &before);
    bool taken = sessionAttach(&attach, &(Outcome){0}, error);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return taken;
}
