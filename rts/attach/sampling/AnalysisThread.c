#include "attach/sampling/AnalysisThread.h"

#include "base/Clock.h"
#include "base/Host.h"
#include "base/SparePages.h"

#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum { NICENESS = 3, MAPPED_BYTES = 256 << 10, LONGEST_WAIT_SECONDS = 3600 };
/* A sample's pages are kept this long for the next, and take at most this part of what is free. */
enum { SPARE_SECONDS = 2, HEADROOM_PER_SPARE = 8 };

/* No thread holds both locks. */
struct AnalysisThread {
    const Arguments *arguments;
    pthread_t thread;
    SavedCore core;
    pthread_mutex_t runLock;
    Run *run;

    pthread_mutex_t lock; /* of the rest */
    pthread_cond_t changed;
    Task *first, *last;
    bool closing, reportAsked;
    double renewalDue; /* 0 if the thread must ask the run again */
    double sparesDue;  /* when the spare pages are to be freed */
};

/* These three are called with `lock`, and give it up meanwhile. */
static void renew(AnalysisThread *thread)
{
    bool asked = thread->reportAsked;
    thread->reportAsked = false;
    thread->renewalDue = INFINITY;
    pthread_mutex_unlock(&thread->lock);
    pthread_mutex_lock(&thread->runLock);
    Error error;
    if (!runRenew(thread->run, asked, &error))
        dprintf(STDERR_FILENO, "rtscope: %s; the study goes on\n", error.message);
    double due = runRenewalDue(thread->run);
    pthread_mutex_unlock(&thread->runLock);
    pthread_mutex_lock(&thread->lock);
    thread->renewalDue = fmin(thread->renewalDue, due);
}

static void performFirst(AnalysisThread *thread)
{
    Task *task = thread->first;
    thread->first = task->next;
    pthread_mutex_unlock(&thread->lock);
    sparePagesLimit(thread->arguments->keeps ? 0 : hostHeadroom() / HEADROOM_PER_SPARE);
    task->perform(task);
    kill(getpid(), SIGCHLD);
    pthread_mutex_lock(&thread->lock);
    thread->renewalDue = 0;
    thread->sparesDue = clockNow() + SPARE_SECONDS;
}

static void rest(AnalysisThread *thread)
{
    if (clockNow() >= thread->sparesDue) {
        thread->sparesDue = INFINITY;
        sparePagesLimit(0);
    }
    double due =
        fmin(fmin(thread->renewalDue, thread->sparesDue), clockNow() + LONGEST_WAIT_SECONDS);
    struct timespec until = {(time_t)due, (long)((due - floor(due)) * 1e9)};
    pthread_cond_clockwait(&thread->changed, &thread->lock, CLOCK_MONOTONIC, &until);
}

static void *work(void *context)
{
    AnalysisThread *thread = context;
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + NICENESS);
    pthread_mutex_lock(&thread->lock);
    while (!thread->closing || thread->first) {
        if (clockNow() >= thread->renewalDue)
            renew(thread);
        if (thread->first)
            performFirst(thread);
        else if (!thread->closing)
            rest(thread);
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

void analysisTuneAllocator(void)
{
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
}

static bool addCore(AnalysisThread *thread, OutputSet *outputs, Error *error)
{
    Output *core = thread->core.output = outputSetAdd(outputs, thread->arguments->saveFile, error);
    if (!core)
        return false;
    core->isPrivate = true;
    return !outputIsTerminal(core) ||
           failWith(error, "--save would write a core to the terminal; give it a file or a pipe");
}

static bool start(AnalysisThread *thread, Error *error)
{
    const Arguments *arguments = thread->arguments;
    OutputSet *outputs = runOutputs(thread->run);
    if ((arguments->saveFile && !addCore(thread, outputs, error)) ||
        !argumentsProtectInputs(arguments, outputs, error))
        return false;
    if (arguments->duration > 0)
        runShowSummary(thread->run);
    int cause = pthread_create(&thread->thread, NULL, work, thread);
    return cause == 0 || failWith(error, "cannot start a thread: %s", strerror(cause));
}

AnalysisThread *analysisOpen(const Arguments *arguments, char *const command[], Error *error)
{
    AnalysisThread *thread = malloc(sizeof *thread);
    if (!thread) {
        failNoMemory(error);
        return NULL;
    }
    *thread = (AnalysisThread){.arguments = arguments,
                               .run = runOpen(&arguments->options, command, error),
                               .lock = PTHREAD_MUTEX_INITIALIZER,
                               .runLock = PTHREAD_MUTEX_INITIALIZER,
                               .changed = PTHREAD_COND_INITIALIZER};
    if (thread->run && start(thread, error))
        return thread;
    runClose(thread->run);
    free(thread);
    return NULL;
}

void analysisClose(AnalysisThread *thread)
{
    pthread_mutex_lock(&thread->lock);
    thread->closing = true;
    pthread_cond_signal(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
    pthread_join(thread->thread, NULL);
    runClose(thread->run);
    free(thread);
}

void analysisSubmit(AnalysisThread *thread, Task *task)
{
    task->next = NULL;
    pthread_mutex_lock(&thread->lock);
    *(thread->first ? &thread->last->next : &thread->first) = task;
    thread->last = task;
    pthread_cond_signal(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
}

SavedCore *analysisCore(AnalysisThread *thread)
{
    return &thread->core;
}

static void wakeForRenewal(AnalysisThread *thread, bool asked)
{
    pthread_mutex_lock(&thread->lock);
    thread->renewalDue = 0;
    thread->reportAsked |= asked;
    pthread_cond_signal(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
}

Run *analysisLockRun(AnalysisThread *thread)
{
    pthread_mutex_lock(&thread->runLock);
    return thread->run;
}

void analysisUnlockRun(AnalysisThread *thread)
{
    pthread_mutex_unlock(&thread->runLock);
    wakeForRenewal(thread, false);
}

void analysisNote(AnalysisThread *thread, const char *text)
{
    runNote(analysisLockRun(thread), text);
    analysisUnlockRun(thread);
}

void analysisReportNow(AnalysisThread *thread)
{
    wakeForRenewal(thread, true);
}

bool analysisFinish(AnalysisThread *thread, RunTotals *totals, Error *error)
{
    bool written = runFinish(analysisLockRun(thread), totals, error);
    pthread_mutex_unlock(&thread->runLock);
    const SavedCore *core = &thread->core;
    return written && (!core->output || core->liveBytes > 0 || !core->lackedMemory ||
                       failWith(error, "cannot save %s: there was not enough memory for a sample",
                                thread->arguments->saveFile));
}
