/* Jobs live in a ring: `collected` <= `copied` <= `submitted`, and `done` is `copied` or one less.
 * `lock` guards the counters; the Recorder belongs to the thread while a job is waiting, and to the
 * caller otherwise. */
#include "attach/Analyst.h"

#include "attach/Core.h"
#include "attach/Prefault.h"
#include "attach/Shortage.h"

#include <malloc.h>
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
enum { MAPPED_BYTES = 256 << 10, CLONE_DEATH_MS = 100 };

struct Analyst {
    const Arguments *arguments;
    char *const *command;
    Recorder *recorder; /* NULL if it could not be opened again */
    Output *core;       /* for --save; the recorder owns it */
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Job jobs[RING];
    unsigned collected, copied, done, submitted;
    double seconds;
    bool closing, hurried;

    unsigned samples, refusals;
    uint64_t savedBytes;
    Shortage shortage;
    Error lastFailure, outputFailure; /* empty if there was none */
    const char *notes[MAX_NOTES];     /* the caller's own, until the end */
    size_t noteCount;
};

static void saveIfLargest(Analyst *analyst, Heap *heap, const SampleFacts *facts)
{
    Error error;
    const Report *report = studyConclude(recorderStudy(analyst->recorder), &error);
    if (!report || report->peak.liveBytes <= analyst->savedBytes)
        return;
    analyst->savedBytes = report->peak.liveBytes;
    char *const *secrets =
        analyst->arguments->options.values ? (char *[]){NULL} : analyst->command + 1;
    if (analyst->core->path && !coreSave(heap, facts, secrets, analyst->core, &error))
        analyst->outputFailure = error;
}

/* While a clone lives, the program must copy each page that it writes. Once the last has gone, see
 * Note [Faults after a clone]. */
static void releaseClone(Analyst *analyst, const Job *job, const Heap *heap)
{
    struct pollfd death = {(int)syscall(SYS_pidfd_open, job->clone, 0), .events = POLLIN};
    pthread_mutex_lock(&analyst->lock);
    analyst->copied = analyst->done + 1;
    bool isLast = analyst->copied == analyst->submitted;
    pthread_mutex_unlock(&analyst->lock);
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
    if (snapshotFreezeHeap(&job->snapshot, heap, spare ? &analyst->hurried : NULL))
        releaseClone(analyst, job, heap);
    return !spare || !__atomic_load_n(&analyst->hurried, __ATOMIC_RELAXED);
}

static bool analyse(Analyst *analyst, Job *job, Error *error)
{
    if (!analyst->recorder)
        return failWith(error, "%s", analyst->outputFailure.message);
    if (job->lackedBytes > 0)
        return shortageCheckBlocks(&analyst->shortage, recorderStudy(analyst->recorder), job,
                                   error);
    Heap *heap = heapOpen(job->target, job->snapshot.memory, error);
    if (!heap && (job->settled || job->facts.moment != MOMENT_RUNNING))
        studyRefusal(recorderStudy(analyst->recorder), error);
    if (heap && !fetch(analyst, job, heap)) {
        heapClose(heap);
        return true;
    }
    bool ok = heap && !snapshotLost(&job->snapshot) &&
              recorderSample(analyst->recorder, heap, &job->facts, error);
    for (size_t i = 0; heap && i < job->waits.count; i++)
        studyAddWait(recorderStudy(analyst->recorder), heap, &job->waits.items[i]);
    if (ok && analyst->arguments->saveFile)
        saveIfLargest(analyst, heap, &job->facts);
    if (heap)
        heapClose(heap);
    Study *study = recorderStudy(analyst->recorder);
    if (snapshotLost(&job->snapshot)) {
        failWith(error, "its snapshot was killed, perhaps for lack of memory");
        job->settled = false;
        if (ok)
            studyNote(study, "A snapshot was killed while it was read: its figures are too low");
    }
    if (!ok) {
        char note[sizeof error->message + 32];
        snprintf(note, sizeof note, "A sample was skipped: %s", error->message);
        if (strcmp(error->message, analyst->lastFailure.message) != 0)
            studyNote(study, note);
    }
    return ok;
}

static void *work(void *context)
{
    Analyst *analyst = context;
    setpriority(PRIO_PROCESS, gettid(), getpriority(PRIO_PROCESS, gettid()) + NICENESS);
    pthread_mutex_lock(&analyst->lock);
    while (!analyst->closing || analyst->done != analyst->submitted) {
        if (analyst->done == analyst->submitted) {
            pthread_cond_wait(&analyst->changed, &analyst->lock);
            continue;
        }
        Job *job = &analyst->jobs[analyst->done % RING];
        pthread_mutex_unlock(&analyst->lock);

        Error error;
        double began = threadSeconds();
        bool ok = analyse(analyst, job, &error);
        memoryClose(job->snapshot.memory);
        free(job->waits.items);
        if (!ok)
            analyst->lastFailure = error;

        pthread_mutex_lock(&analyst->lock);
        analyst->samples += ok;
        analyst->refusals += !ok && job->settled;
        analyst->seconds += threadSeconds() - began;
        analyst->copied = ++analyst->done;
        pthread_cond_broadcast(&analyst->changed);
        kill(getpid(), SIGCHLD);
    }
    pthread_mutex_unlock(&analyst->lock);
    return NULL;
}

void analystTuneAllocator(void)
{
    mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
}

static bool addCore(Analyst *analyst, OutputSet *outputs, Error *error)
{
    analyst->core = outputSetAdd(outputs, analyst->arguments->saveFile, error);
    if (!analyst->core)
        return false;
    analyst->core->isPrivate = true;
    return !outputIsTerminal(analyst->core) ||
           failWith(error, "--save would write a core to the terminal; give it a file or a pipe");
}

static Recorder *openRecorder(Analyst *analyst, Error *error)
{
    const Arguments *arguments = analyst->arguments;
    Recorder *recorder = recorderOpen(&arguments->options, analyst->command, error);
    if (recorder && (!arguments->saveFile || addCore(analyst, recorderOutputs(recorder), error)) &&
        argumentsProtectInputs(arguments, recorderOutputs(recorder), error))
        return recorder;
    recorderClose(recorder);
    return NULL;
}

Analyst *analystOpen(const Arguments *arguments, char *const command[], Error *error)
{
    Analyst *analyst = malloc(sizeof *analyst);
    if (!analyst) {
        failNoMemory(error);
        return NULL;
    }
    *analyst = (Analyst){.arguments = arguments,
                         .command = command,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};
    analyst->recorder = openRecorder(analyst, error);
    if (analyst->recorder) {
        int cause = pthread_create(&analyst->thread, NULL, work, analyst);
        if (cause == 0)
            return analyst;
        failWith(error, "cannot start a thread: %s", strerror(cause));
        recorderClose(analyst->recorder);
    }
    free(analyst);
    return NULL;
}

void analystClose(Analyst *analyst)
{
    pthread_mutex_lock(&analyst->lock);
    analyst->closing = true;
    pthread_cond_broadcast(&analyst->changed);
    pthread_mutex_unlock(&analyst->lock);
    pthread_join(analyst->thread, NULL);
    if (analyst->recorder)
        recorderClose(analyst->recorder);
    free(analyst);
}

void analystAwait(Analyst *analyst, unsigned waiting)
{
    pthread_mutex_lock(&analyst->lock);
    while (analyst->submitted - analyst->done > waiting)
        pthread_cond_wait(&analyst->changed, &analyst->lock);
    pthread_mutex_unlock(&analyst->lock);
}

void analystSubmit(Analyst *analyst, const Job *job)
{
    analystAwait(analyst, MAX_WAITING - 1);
    pthread_mutex_lock(&analyst->lock);
    analyst->jobs[analyst->submitted++ % RING] = *job;
    pthread_cond_broadcast(&analyst->changed);
    pthread_mutex_unlock(&analyst->lock);
}

static unsigned readLocked(Analyst *analyst, const unsigned *counter)
{
    pthread_mutex_lock(&analyst->lock);
    unsigned value = *counter;
    pthread_mutex_unlock(&analyst->lock);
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
    *clone = analyst->jobs[analyst->collected++ % RING].clone;
    return true;
}

double analystTakeSeconds(Analyst *analyst)
{
    pthread_mutex_lock(&analyst->lock);
    double seconds = analyst->seconds;
    analyst->seconds = 0;
    pthread_mutex_unlock(&analyst->lock);
    return seconds;
}

unsigned analystSamples(Analyst *analyst)
{
    return readLocked(analyst, &analyst->samples);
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
    if (analyst->noteCount < MAX_NOTES)
        analyst->notes[analyst->noteCount++] = text;
}

void analystRestart(Analyst *analyst)
{
    analystAwait(analyst, 0);
    if (analyst->recorder)
        recorderClose(analyst->recorder);
    analyst->recorder = openRecorder(analyst, &analyst->outputFailure);
    analyst->samples = analyst->refusals = 0;
    analyst->hurried = false;
    analyst->shortage = (Shortage){0};
    analyst->savedBytes = analyst->noteCount = 0;
    analyst->lastFailure.message[0] = '\0';
}

const char *analystRefusal(Analyst *analyst)
{
    analystAwait(analyst, 0);
    return analyst->lastFailure.message[0] ? analyst->lastFailure.message : NULL;
}

bool analystFinish(Analyst *analyst, const char *ending, size_t *findings, Error *error)
{
    analystAwait(analyst, 0);
    if (analyst->recorder) {
        for (size_t i = 0; i < analyst->noteCount; i++)
            studyNote(recorderStudy(analyst->recorder), analyst->notes[i]);
        shortageExplain(&analyst->shortage, recorderStudy(analyst->recorder));
        if (!recorderFinish(analyst->recorder, ending, findings, error))
            return false;
    }
    if (analyst->arguments->saveFile && analyst->savedBytes == 0 && analyst->shortage.count > 0)
        return failWith(error, "cannot save %s: there was not enough memory for a snapshot",
                        analyst->arguments->saveFile);
    return !analyst->outputFailure.message[0] ||
           failWith(error, "%s", analyst->outputFailure.message);
}
