#include "attach/Session.h"

#include "attach/Child.h"
#include "attach/Sampler.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Session {
    const Arguments *arguments;
    Analyst *analyst;
    Tracer tracer;
    Sampler sampler;
    bool failed;
    Error error;
} Session;

/* Does what is due, and leaves the process running. */
static void advance(Session *session)
{
    samplerTick(&session->sampler);
    for (Tracee *tracee; (tracee = tracerNext(&session->tracer));)
        samplerOnStop(&session->sampler, tracee);
    samplerSettle(&session->sampler);
    tracerResume(&session->tracer);
}

static bool isInterrupt(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT;
}

/* Clones need us until they have been read. Whoever interrupts us a second after the end has lost
 * patience with the analysis; before that, it is an echo of what ended the run. */
static void finishAnalyses(Session *session, const sigset_t *signals)
{
    double began = clockNow();
    analystHurry(session->analyst);
    for (;;) {
        bool busy = analystWaiting(session->analyst) > 0;
        samplerLeave(&session->sampler);
        advance(session);
        if (!busy && !tracerHasClones(&session->tracer))
            return;
        int signal = awaitSignal(signals, clockNow() + 0.1, NULL);
        if (isInterrupt(signal) && clockNow() - began > 1)
            dieOfSignal(signal);
    }
}

static void describeEnd(const Tracer *tracer, char *text, size_t size)
{
    int status = tracer->status;
    if (!tracer->ended)
        snprintf(text, size, "is still running");
    else if (WIFEXITED(status))
        snprintf(text, size, "exited with %d", WEXITSTATUS(status));
    else if (sigabbrev_np(WTERMSIG(status)))
        snprintf(text, size, "killed by SIG%s", sigabbrev_np(WTERMSIG(status)));
    else
        snprintf(text, size, "killed by signal %d", WTERMSIG(status));
}

static bool conclude(Session *session, Outcome *outcome, Error *error)
{
    const Sampler *sampler = &session->sampler;
    const char *refusal = analystRefusal(session->analyst);
    if (!refusal && sampler->refusal.message[0])
        refusal = sampler->refusal.message;
    if (analystSamples(session->analyst) == 0 && refusal)
        return failWith(error, "%s", refusal);
    if (analystSamples(session->analyst) == 0)
        analystNote(session->analyst, sampler->neverStarted
                                          ? "The program ended before its runtime had started"
                                          : "The run ended before a sample could be taken");
    char ending[48];
    describeEnd(&session->tracer, ending, sizeof ending);
    return analystFinish(session->analyst, ending, &outcome->findings, error);
}

static void closeSession(Session *session)
{
    analystClose(session->analyst);
    samplerFree(&session->sampler);
    tracerFree(&session->tracer);
}

/* We keep every library of the program open. */
static void raiseFileLimit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static bool mayBeStdout(const char *path)
{
    return path && (strncmp(path, "/dev/", 5) == 0 || strncmp(path, "/proc/", 6) == 0 ||
                    strcmp(path, "-") == 0);
}

/* The other end of a pipe must see it close when the program closes it. */
static void releaseStreams(const Arguments *arguments)
{
    const Options *options = &arguments->options;
    const char *outputs[] = {options->leakReportFile, options->jsonFile,       options->htmlFile,
                             options->foldedFile,     options->thunkGraphFile, arguments->saveFile};
    int last = STDOUT_FILENO, null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (size_t i = 0; i < COUNT_OF(outputs); i++)
        last = mayBeStdout(outputs[i]) ? STDIN_FILENO : last;
    for (int fd = STDIN_FILENO; null >= 0 && fd <= last; fd++)
        if (fcntl(fd, F_GETFD) == 0) /* else it was closed, and now is a file of ours */
            dup2(null, fd);
    if (null >= 0)
        close(null);
}

static void followChild(Session *session, Child *child)
{
    for (advance(session); !session->tracer.ended; advance(session)) {
        siginfo_t info;
        double wake = fmin(session->sampler.wake, childRelay(child, &session->tracer));
        if (awaitSignal(&child->signals, wake, &info))
            childNoteSignal(child, &session->tracer, &info);
    }
    finishAnalyses(session, &child->signals);
}

/* The command as the outputs name it. If the program writes NAME.hp, we write NAME.rtscope.hp. */
static char **namedCommand(const Arguments *arguments, Pool *pool)
{
    const Options *options = &arguments->options;
    char **words = poolCopy(pool, arguments->operands, arguments->operandCount + 1, sizeof *words);
    if (words && arguments->ownProfile && (options->profileTypes || options->profileRetainers))
        words[0] = (char *)poolFormat(pool, "%s.rtscope", words[0]);
    return pool->failed ? NULL : words;
}

bool sessionRun(const Arguments *arguments, Outcome *outcome, Error *error)
{
    Pool pool = {0};
    Child child;
    Session session = {.arguments = arguments};
    char **command = namedCommand(arguments, &pool);
    childPrepare(&child);
    bool ok = command ? (session.analyst = analystOpen(arguments, command, error)) != NULL
                      : failNoMemory(error);
    if (ok) {
        samplerInit(&session.sampler, arguments, &session.tracer, session.analyst);
        ok = childStart(&child, &session.tracer, arguments->operands, error);
        if (ok) {
            raiseFileLimit();
            releaseStreams(arguments);
            followChild(&session, &child);
            outcome->status = session.tracer.status;
            ok = childDidStart(&child, arguments->operands[0], error) &&
                 conclude(&session, outcome, error);
        }
        closeSession(&session);
    }
    poolFree(&pool);
    return ok;
}

static sigset_t attachSignals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    /* If Ctrl-Z stopped us, the program would stop at its next signal. */
    for (int signal = 1; signal < NSIG; signal++)
        if (isInterrupt(signal) || signal == SIGCHLD || signal == SIGTSTP || signal == SIGTTOU)
            sigaddset(&signals, signal);
    return signals;
}

static bool hasSeenEnough(Session *session, double deadline)
{
    if (session->tracer.ended || session->sampler.phase == PHASE_OVER)
        return true;
    /* However short the duration, there is one sample; but -i0 takes only what comes. */
    const Arguments *arguments = session->arguments;
    bool satisfied = analystSamples(session->analyst) > 0 ||
                     (arguments->duration > 0 && arguments->options.interval == 0);
    return satisfied && clockNow() >= deadline;
}

/* On a thread of its own, whose end detaches from every thread without interrupting any. */
static void *followProcess(void *context)
{
    Session *session = context;
    sigset_t signals = attachSignals();
    if (!tracerSeize(&session->tracer, session->arguments->pid, &session->error)) {
        session->failed = true;
        return NULL;
    }
    double deadline = clockNow() + session->arguments->duration;
    if (!samplerAttach(&session->sampler))
        return NULL;
    for (advance(session); !hasSeenEnough(session, deadline); advance(session)) {
        double wake = fmin(session->sampler.wake, clockNow() < deadline ? deadline : INFINITY);
        if (isInterrupt(awaitSignal(&signals, wake, NULL)))
            break;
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
    raiseFileLimit();

    Pool pool = {0};
    Session session = {.arguments = arguments};
    char **command = procCommand(pid, &pool);
    bool ok = command ? (session.analyst = analystOpen(arguments, command, error)) != NULL
                      : failWith(error, "cannot read /proc/%d/cmdline", pid);
    if (ok) {
        samplerInit(&session.sampler, arguments, &session.tracer, session.analyst);
        ok = attachTo(&session, outcome, error);
        closeSession(&session);
    }
    poolFree(&pool);
    return ok;
}
