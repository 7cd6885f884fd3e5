/* An analyst's jobs live in a ring: `collected` <= `copied` <= `submitted`, and `done` is `copied`
 * or one less. The thread's queue links the jobs of all analysts, and its `lock` guards that and
 * the counters. A Recorder belongs to the thread while a job is waiting, and otherwise to whoever
 * holds `recorders`, as does the Run. No thread holds both locks. */
#include "attach/sampling/Analyst.h"

#include "attach/core/Core.h"
#include "attach/core/WholeHeap.h"
#include "attach/process/Prefault.h"
#include "attach/sampling/LowMemory.h"
#include "base/Clock.h"
#include "base/Host.h"
#include "heap/Inventory.h"

#include <malloc.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { MAX_WAITING = 12, RING = 2 * MAX_WAITING, MAX_NOTES = 16, MAX_REFUSALS = 5, NICENESS = 3 };
enum { MAPPED_BYTES = 256 << 10, CLONE_DEATH_MS = 100, LONGEST_WAIT_SECONDS = 3600 };
/* A sample's pages are kept this long for the next, and take at most this part of what is free. */
enum { SPARE_SECONDS = 2, HEADROOM_PER_SPARE = 8 };

typedef struct QueuedJob {
    Job job;
    Analyst *analyst;
    struct QueuedJob *next;
} QueuedJob;

struct AnalysisThread {
    const Arguments *arguments;
    Run *run;
    Output *core; /* for --save; the run owns it */
    uint64_t savedBytes;
    bool lackedMemory;
    pthread_t thread;
    pthread_mutex_t lock, recorders;
    pthread_cond_t changed;
    QueuedJob *first, *last;
    bool closing;
    double renewalDue; /* 0 if the thread must ask the run again */
    double sparesDue;  /* when the spare pages are to be freed */
    bool reportAsked;
};

struct Analyst {
    AnalysisThread *thread;
    char *const *command;
    pid_t pid;
    bool isFirst;
    Recorder *recorder; /* NULL until analystBegin */
    QueuedJob jobs[RING];
    unsigned collected, copied, done, submitted;
    double seconds;
    bool hurried, seesRise;

    Suspects suspects;
    bool hasSuspects;
    const char *cannotWatch;

    unsigned samples, refusals;
    LowMemory lowMemory;
    Error lastFailure, outputFailure; /* empty if there was none */
    const char *notes[MAX_NOTES];     /* only the caller adds to them */
    size_t noteCount;
};

static void saveIfLargest(Analyst *analyst, Heap *heap, const SampleFacts *facts)
{
    Error error;
    const Report *report = studyConclude(recorderStudy(analyst->recorder), &error);
    if (!report || report->peak.liveBytes <= analyst->thread->savedBytes)
        return;
    analyst->thread->savedBytes = report->peak.liveBytes;
    char *const *secrets =
        analyst->thread->arguments->options.values ? (char *[]){NULL} : analyst->command + 1;
    if (analyst->thread->core->path &&
        !coreSave(heap, facts, secrets, analyst->thread->core, &error))
        analyst->outputFailure = error;
}

/* While a clone lives, the program must copy each page that it writes. Once the last has gone, see
 * Note [Faults after a clone]. */
static void releaseClone(Analyst *analyst, const Job *job, const Heap *heap)
{
    struct pollfd death = {(int)syscall(SYS_pidfd_open, job->clone, 0), .events = POLLIN};
    pthread_mutex_lock(&analyst->thread->lock);
    analyst->copied = analyst->done + 1;
    bool isLast = analyst->copied == analyst->submitted;
    pthread_mutex_unlock(&analyst->thread->lock);
    kill(getpid(), SIGCHLD);
    if (death.fd < 0)
        return;
    if (isLast && poll(&death, 1, CLONE_DEATH_MS + (int)heap->megablocks.count / 10) > 0)
        prefaultHeap(job->program, &job->probe, heap, &analyst->hurried);
    close(death.fd);
}

/* False if the sample is dropped, because the run has ended and the report can do without it. */
static bool fetch(Analyst *analyst, Job *job, Heap *heap)
{
    /* Most of the heap is dead at an exit, and is then better left unread. */
    if (!job->clone || job->facts.moment != MOMENT_RUNNING)
        return true;
    bool spare = studyCanSpare(recorderStudy(analyst->recorder), heap, &job->facts);
    if (snapshotFreezeHeap(&job->snapshot, heap, job->settled, spare ? &analyst->hurried : NULL))
        releaseClone(analyst, job, heap);
    return !spare || !__atomic_load_n(&analyst->hurried, __ATOMIC_RELAXED);
}

static void renewSuspects(Analyst *analyst, const Job *job, Heap *heap)
{
    Suspects suspects;
    if (!studySuspects(recorderStudy(analyst->recorder), heap, &job->sightings, &suspects))
        return;
    pthread_mutex_lock(&analyst->thread->lock);
    analyst->suspects = suspects;
    analyst->hasSuspects = true;
    pthread_mutex_unlock(&analyst->thread->lock);
}

/* In place of an analysis. captureFree hands over the Target and the files. */
static bool keepWhole(Analyst *analyst, Job *job, WholeHeap *whole, Error *error)
{
    if (whole->heap)
        return true;
    if (job->lackedBytes > 0) {
        job->settled = true;
        return failWith(error, "there is not enough memory for a snapshot; take a core with gcore");
    }
    if (job->clone && !snapshotFreeze(&job->snapshot, error))
        return false;
    Heap *heap = heapOpen(job->target, job->snapshot.memory, error);
    if (!heap)
        return false;
    if (job->disturbed)
        heapWithdrawLosses(heap, "a thread came back from a system call during the sample");
    if (job->clone)
        releaseClone(analyst, job, heap);
    *whole = (WholeHeap){heap, job->facts, .memory = job->snapshot.memory};
    job->snapshot.memory = NULL;
    return true;
}

static bool analyse(Analyst *analyst, Job *job, Error *error)
{
    if (analyst->thread->arguments->keeps)
        return keepWhole(analyst, job, analyst->thread->arguments->keeps, error);
    if (job->lackedBytes > 0)
        return lowMemoryCheckBlocks(&analyst->lowMemory, recorderStudy(analyst->recorder), job,
                                    error);
    Heap *heap = heapOpen(job->target, job->snapshot.memory, error);
    if (!heap && (job->settled || job->facts.moment != MOMENT_RUNNING))
        studyRefusal(recorderStudy(analyst->recorder), error);
    if (heap && job->disturbed)
        heapWithdrawLosses(heap, "a thread came back from a system call during the sample");
    if (heap && !fetch(analyst, job, heap)) {
        heapClose(heap);
        return true;
    }
    bool ok = heap && !snapshotLost(&job->snapshot) &&
              recorderSample(analyst->recorder, heap, &job->facts, error);
    for (size_t i = 0; heap && i < job->waits.count; i++)
        studyAddWait(recorderStudy(analyst->recorder), heap, &job->waits.items[i]);
    if (heap)
        renewSuspects(analyst, job, heap);
    if (ok && analyst->thread->arguments->saveFile)
        saveIfLargest(analyst, heap, &job->facts);
    if (heap)
        heapClose(heap);
    Study *study = recorderStudy(analyst->recorder);
    if (snapshotLost(&job->snapshot)) {
        bool exited = job->inInnerNamespace && __atomic_load_n(&analyst->hurried, __ATOMIC_RELAXED);
        failWith(error, "its snapshot was killed, %s",
                 exited ? "as is every process in a PID namespace when its PID 1 exits"
                        : "perhaps for lack of memory");
        job->settled = false;
        if (ok)
            studyNote(study, "A snapshot was killed while it was read: its figures are too low");
    }
    if (!ok)
        studyNoteSkipped(study, error);
    return ok;
}

static void passNotes(Analyst *analyst)
{
    for (size_t i = 0; i < __atomic_load_n(&analyst->noteCount, __ATOMIC_ACQUIRE); i++)
        studyNote(recorderStudy(analyst->recorder), analyst->notes[i]);
}

/* Called with `lock`, which it gives up meanwhile. Waits if there is neither a job nor a renewal.
 */
static void renewOrWait(AnalysisThread *thread)
{
    if (clockNow() >= thread->sparesDue && !thread->first) {
        thread->sparesDue = INFINITY;
        sparePagesLimit(0);
    }
    double due =
        fmin(fmin(thread->renewalDue, thread->sparesDue), clockNow() + LONGEST_WAIT_SECONDS);
    if (clockNow() < thread->renewalDue) {
        struct timespec until = {(time_t)due, (long)((due - floor(due)) * 1e9)};
        if (!thread->first)
            pthread_cond_clockwait(&thread->changed, &thread->lock, CLOCK_MONOTONIC, &until);
        return;
    }
    bool asked = thread->reportAsked;
    thread->reportAsked = false;
    thread->renewalDue = INFINITY;
    pthread_mutex_unlock(&thread->lock);
    pthread_mutex_lock(&thread->recorders);
    Error error;
    if (!runRenew(thread->run, asked, &error))
        dprintf(STDERR_FILENO, "rtscope: %s; the study goes on\n", error.message);
    due = runRenewalDue(thread->run);
    pthread_mutex_unlock(&thread->recorders);
    pthread_mutex_lock(&thread->lock);
    thread->renewalDue = fmin(thread->renewalDue, due);
}

static void wakeForRenewal(AnalysisThread *thread, bool asked)
{
    pthread_mutex_lock(&thread->lock);
    thread->renewalDue = 0;
    thread->reportAsked |= asked;
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
}

static void *work(void *context)
{
    AnalysisThread *thread = context;
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + NICENESS);
    pthread_mutex_lock(&thread->lock);
    while (!thread->closing || thread->first) {
        renewOrWait(thread);
        if (!thread->first)
            continue;
        Job *job = &thread->first->job;
        Analyst *analyst = thread->first->analyst;
        thread->first = thread->first->next;
        pthread_mutex_unlock(&thread->lock);

        Error error;
        double began = threadSeconds();
        sparePagesLimit(thread->arguments->keeps ? 0 : hostHeadroom(getpid()) / HEADROOM_PER_SPARE);
        bool ok = analyse(analyst, job, &error);
        passNotes(analyst);
        memoryClose(job->snapshot.memory);
        free(job->waits.items);
        free(job->sightings.items);
        if (!ok)
            analyst->lastFailure = error;

        pthread_mutex_lock(&thread->lock);
        analyst->samples += ok;
        analyst->seesRise = studySeesRise(recorderStudy(analyst->recorder));
        analyst->refusals += !ok && job->settled;
        analyst->seconds += threadSeconds() - began;
        analyst->copied = ++analyst->done;
        thread->renewalDue = 0;
        thread->sparesDue = clockNow() + SPARE_SECONDS;
        pthread_cond_broadcast(&thread->changed);
        kill(getpid(), SIGCHLD);
    }
    pthread_mutex_unlock(&thread->lock);
    return NULL;
}

void analystTuneAllocator(void)
{
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
}

static bool addCore(AnalysisThread *thread, OutputSet *outputs, Error *error)
{
    thread->core = outputSetAdd(outputs, thread->arguments->saveFile, error);
    if (!thread->core)
        return false;
    thread->core->isPrivate = true;
    return !outputIsTerminal(thread->core) ||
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
                               .recorders = PTHREAD_MUTEX_INITIALIZER,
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
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
    pthread_join(thread->thread, NULL);
    runClose(thread->run);
    free(thread);
}

void analysisNote(AnalysisThread *thread, const char *text)
{
    pthread_mutex_lock(&thread->recorders);
    runNote(thread->run, text);
    pthread_mutex_unlock(&thread->recorders);
}

void analysisReportNow(AnalysisThread *thread)
{
    wakeForRenewal(thread, true);
}

bool analysisFinish(AnalysisThread *thread, RunTotals *totals, Error *error)
{
    const char *path = thread->arguments->saveFile;
    pthread_mutex_lock(&thread->recorders);
    bool written = runFinish(thread->run, totals, error);
    pthread_mutex_unlock(&thread->recorders);
    return written &&
           (!path || thread->savedBytes > 0 || !thread->lackedMemory ||
            failWith(error, "cannot save %s: there was not enough memory for a snapshot", path));
}

Analyst *analystOpen(AnalysisThread *thread, char *const command[], pid_t pid, bool isFirst)
{
    Analyst *analyst = malloc(sizeof *analyst);
    if (analyst)
        *analyst = (Analyst){.thread = thread, .command = command, .pid = pid, .isFirst = isFirst};
    return analyst;
}

/* The profile of the process that we started has the name that the user gave, even if that was a
 * wrapper's. If the program writes NAME.hp itself, we write NAME.rtscope.hp. */
bool analystBegin(Analyst *analyst, Error *error)
{
    const Arguments *arguments = analyst->thread->arguments;
    bool given = analyst->isFirst && arguments->verb == VERB_RUN;
    bool taken = arguments->ownProfile || argumentsAskForProfile(analyst->command);
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.200s%s",
             basename(given ? arguments->operands[0] : analyst->command[0]),
             taken ? ".rtscope" : "");
    pthread_mutex_lock(&analyst->thread->recorders);
    if (!analyst->recorder)
        analyst->recorder =
            runOpenProcess(analyst->thread->run, analyst->command, analyst->pid, name, error);
    pthread_mutex_unlock(&analyst->thread->recorders);
    return analyst->recorder != NULL;
}

void analystClose(Analyst *analyst)
{
    analystAwait(analyst, 0);
    if (analyst->recorder) {
        pthread_mutex_lock(&analyst->thread->recorders);
        runCloseProcess(analyst->thread->run, analyst->recorder);
        pthread_mutex_unlock(&analyst->thread->recorders);
    }
    free(analyst);
}

void analystAwait(Analyst *analyst, unsigned waiting)
{
    pthread_mutex_lock(&analyst->thread->lock);
    while (analyst->submitted - analyst->done > waiting)
        pthread_cond_wait(&analyst->thread->changed, &analyst->thread->lock);
    pthread_mutex_unlock(&analyst->thread->lock);
}

void analystSubmit(Analyst *analyst, const Job *job)
{
    analystAwait(analyst, MAX_WAITING - 1);
    AnalysisThread *thread = analyst->thread;
    pthread_mutex_lock(&thread->lock);
    QueuedJob *queued = &analyst->jobs[analyst->submitted++ % RING];
    *queued = (QueuedJob){*job, analyst, NULL};
    *(thread->first ? &thread->last->next : &thread->first) = queued;
    thread->last = queued;
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
}

static unsigned readLocked(Analyst *analyst, const unsigned *counter)
{
    pthread_mutex_lock(&analyst->thread->lock);
    unsigned value = *counter;
    pthread_mutex_unlock(&analyst->thread->lock);
    return value;
}

unsigned analystWaiting(Analyst *analyst)
{
    return analyst->submitted - readLocked(analyst, &analyst->done);
}

bool analystCollect(Analyst *analyst, pid_t *clone)
{
    if (analyst->collected == readLocked(analyst, &analyst->copied))
        return false;
    *clone = analyst->jobs[analyst->collected++ % RING].job.clone;
    return true;
}

double analystTakeSeconds(Analyst *analyst)
{
    pthread_mutex_lock(&analyst->thread->lock);
    double seconds = analyst->seconds;
    analyst->seconds = 0;
    pthread_mutex_unlock(&analyst->thread->lock);
    return seconds;
}

bool analystSeesRise(Analyst *analyst)
{
    pthread_mutex_lock(&analyst->thread->lock);
    bool seesRise = analyst->seesRise;
    pthread_mutex_unlock(&analyst->thread->lock);
    return seesRise;
}

bool analystTakeSuspects(Analyst *analyst, Suspects *suspects)
{
    pthread_mutex_lock(&analyst->thread->lock);
    bool hasSuspects = analyst->hasSuspects;
    if (hasSuspects)
        *suspects = analyst->suspects;
    analyst->hasSuspects = false;
    pthread_mutex_unlock(&analyst->thread->lock);
    return hasSuspects;
}

void analystCannotWatch(Analyst *analyst, const char *note)
{
    analyst->cannotWatch = note;
}

unsigned analystSamples(Analyst *analyst)
{
    return readLocked(analyst, &analyst->samples);
}

void analystInform(Analyst *analyst, BudgetWatch *watch, double seconds)
{
    if (!watch->awaitsAnalysis || analystWaiting(analyst) > 0)
        return;
    const Sample *sample = recorderLastSample(analyst->recorder);
    if (sample && sample->facts.seconds == seconds)
        budgetWatchAnalysed(watch, sample->liveBytes, !sample->approximate);
}

bool analystGaveUp(Analyst *analyst)
{
    return readLocked(analyst, &analyst->refusals) >= MAX_REFUSALS && !analystSamples(analyst);
}

void analystHurry(Analyst *analyst)
{
    __atomic_store_n(&analyst->hurried, true, __ATOMIC_RELAXED);
    if (analyst->recorder)
        studyHurry(recorderStudy(analyst->recorder));
}

void analystNote(Analyst *analyst, const char *text)
{
    for (size_t i = 0; i < analyst->noteCount; i++)
        if (analyst->notes[i] == text)
            return;
    if (analyst->noteCount == MAX_NOTES)
        return;
    analyst->notes[analyst->noteCount] = text;
    __atomic_store_n(&analyst->noteCount, analyst->noteCount + 1, __ATOMIC_RELEASE);
}

const char *analystRefusal(Analyst *analyst)
{
    analystAwait(analyst, 0);
    return analyst->lastFailure.message[0] ? analyst->lastFailure.message : NULL;
}

bool analystFinish(Analyst *analyst, const ProcessFacts *facts, size_t *findings, Error *error)
{
    analystAwait(analyst, 0);
    if (!analystBegin(analyst, error))
        return false;
    pthread_mutex_lock(&analyst->thread->recorders);
    passNotes(analyst);
    studyCannotWatch(recorderStudy(analyst->recorder), analyst->cannotWatch);
    lowMemoryExplain(&analyst->lowMemory, recorderStudy(analyst->recorder));
    analyst->thread->lackedMemory |= analyst->lowMemory.count > 0;
    if (analyst->outputFailure.message[0])
        runNoteFailure(analyst->thread->run, &analyst->outputFailure);
    bool finished =
        runFinishProcess(analyst->thread->run, analyst->recorder, facts, findings, error);
    pthread_mutex_unlock(&analyst->thread->recorders);
    wakeForRenewal(analyst->thread, false);
    return finished;
}
