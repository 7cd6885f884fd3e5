/* The Recorder belongs to the AnalysisThread while a job is waiting, and otherwise to whoever has
 * locked the Run. */
#include "attach/sampling/Analyst.h"

#include "attach/core/Core.h"
#include "attach/core/WholeHeap.h"
#include "heap/Inventory.h"

#include <pthread.h>
#include <string.h>

enum { MAX_NOTES = 16, MAX_REFUSALS = 5 };

struct Analyst {
    AnalysisThread *thread;
    const Arguments *arguments;
    char *const *command;
    pid_t pid;
    bool isFirst;
    Recorder *recorder;               /* NULL until analystBegin */
    Error lastFailure, outputFailure; /* empty if there was none */
    const char *cannotWatch;

    pthread_mutex_t lock; /* of the rest */
    Progress progress;
    Suspects suspects;
    bool hasSuspects;
    const char *notes[MAX_NOTES];
    size_t noteCount;
};

typedef struct QueuedJob {
    Task task;
    Analyst *analyst;
    Job job;
} QueuedJob;

static void saveIfLargest(Analyst *analyst, const Job *job)
{
    SavedCore *core = analysisCore(analyst->thread);
    uint64_t live = recorderLastSample(analyst->recorder)->liveBytes;
    Error error;
    if (live <= core->liveBytes)
        return;
    __atomic_store_n(&core->liveBytes, live, __ATOMIC_RELAXED);
    if (core->output->path &&
        !coreSave(job->heap, &job->facts, analyst->command + 1, core->output, &error))
        analyst->outputFailure = error;
}

static void renewSuspects(Analyst *analyst, const Job *job)
{
    Suspects suspects;
    if (!studySuspects(recorderStudy(analyst->recorder), job->heap, &job->sightings, &suspects))
        return;
    pthread_mutex_lock(&analyst->lock);
    analyst->suspects = suspects;
    analyst->hasSuspects = true;
    pthread_mutex_unlock(&analyst->lock);
}

/* In place of an analysis. samplerFree hands over the Target and the files. */
static bool keepWhole(Job *job, WholeHeap *whole)
{
    if (!whole->heap) {
        *whole = (WholeHeap){job->heap, job->facts, .memory = job->snapshot.memory};
        job->heap = NULL;
        job->snapshot.memory = NULL;
    }
    return true;
}

static bool prepareReading(Job *job)
{
    if (job->kind == JOB_CACHED)
        return memoryUseCache(job->snapshot.memory, job->heap->megablocks.items[0],
                              job->cacheBytes);
    return job->kind != JOB_COPY_REST || snapshotCopyAll(&job->snapshot, job->heap, job->settled);
}

static bool sample(Analyst *analyst, Job *job, Error *error)
{
    Study *study = recorderStudy(analyst->recorder);
    if (!job->heap) {
        *error = job->refusal;
        if (job->settled || job->facts.moment != MOMENT_RUNNING)
            studyRefusal(study, error);
        return false;
    }
    if (!prepareReading(job))
        return failNoMemory(error);
    if (analyst->arguments->keeps)
        return keepWhole(job, analyst->arguments->keeps);
    bool ok = recorderSample(analyst->recorder, job->heap, &job->facts, error);
    for (size_t i = 0; i < job->waits.count; i++)
        studyAddWait(study, job->heap, &job->waits.items[i]);
    renewSuspects(analyst, job);
    if (ok && job->saves)
        saveIfLargest(analyst, job);
    return ok;
}

/* Adds the outcome to `progress`. */
static void doJob(Analyst *analyst, Job *job, Progress *progress)
{
    Study *study = recorderStudy(analyst->recorder);
    Error error;
    targetAdoptLayout(job->target, &job->layout);
    if (job->heap)
        job->heap->target = job->target;
    if (job->kind == JOB_BLOCKS) {
        studyNote(study, "There was not enough memory for some samples, so only the heap's blocks "
                         "were checked there. Raise the limit, or take a core with gcore and run "
                         "`rtscope core` elsewhere");
        progress->samples += studyBlocks(study, job->heap, &job->facts, &error);
        analysisCore(analyst->thread)->lackedMemory = true;
    } else if (job->kind == JOB_SURVEY) {
        surveyHeap(job->survey, job->heap);
    } else if (sample(analyst, job, &error)) {
        const Sample *last = recorderLastSample(analyst->recorder);
        progress->samples++;
        progress->sampleSeconds = job->facts.seconds;
        progress->liveBytes = last ? last->liveBytes : 0;
        progress->isExact = last && !last->approximate;
        progress->seesRise = studySeesRise(study);
    } else if (job->heap && heapIsSpoiled(job->heap)) {
        progress->spoiled++;
    } else {
        progress->refusals += job->settled && error.kind != ERROR_NO_MEMORY;
        analysisCore(analyst->thread)->lackedMemory |= error.kind == ERROR_NO_MEMORY;
        analyst->lastFailure = error;
        studyNoteSkipped(study, &error);
    }
}

static void passNotes(Analyst *analyst)
{
    for (size_t i = 0; i < analyst->noteCount; i++)
        studyNote(recorderStudy(analyst->recorder), analyst->notes[i]);
}

static void perform(Task *task)
{
    QueuedJob *queued = (QueuedJob *)task;
    Analyst *analyst = queued->analyst;
    Progress progress = analystProgress(analyst);
    double began = threadSeconds();
    doJob(analyst, &queued->job, &progress);
    jobFree(&queued->job);
    free(queued);
    progress.done++;
    progress.seconds += threadSeconds() - began;
    pthread_mutex_lock(&analyst->lock);
    passNotes(analyst);
    progress.submitted = analyst->progress.submitted;
    analyst->progress = progress;
    pthread_mutex_unlock(&analyst->lock);
}

Analyst *analystOpen(AnalysisThread *thread, const Arguments *arguments, char *const command[],
                     pid_t pid, bool isFirst)
{
    Analyst *analyst = malloc(sizeof *analyst);
    if (analyst)
        *analyst =
            (Analyst){thread, arguments, command, pid, isFirst, .lock = PTHREAD_MUTEX_INITIALIZER};
    return analyst;
}

/* The profile of the process that we started has the name that the user gave, even if that was a
 * wrapper's. If the program writes NAME.hp itself, we write NAME.rtscope.hp. */
bool analystBegin(Analyst *analyst, Error *error)
{
    if (analyst->recorder)
        return true;
    const Arguments *arguments = analyst->arguments;
    bool given = analyst->isFirst && arguments->verb == VERB_RUN;
    bool taken = arguments->ownProfile || argumentsAskForProfile(analyst->command);
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.200s%s",
             basename(given ? arguments->operands[0] : analyst->command[0]),
             taken ? ".rtscope" : "");
    analyst->recorder = runOpenProcess(analysisLockRun(analyst->thread), analyst->command,
                                       analyst->pid, name, error);
    analysisUnlockRun(analyst->thread);
    return analyst->recorder != NULL;
}

bool analystSubmit(Analyst *analyst, Job *job)
{
    QueuedJob *queued = malloc(sizeof *queued);
    if (!queued) {
        jobFree(job);
        return false;
    }
    *queued = (QueuedJob){{.perform = perform}, analyst, *job};
    pthread_mutex_lock(&analyst->lock);
    analyst->progress.submitted++;
    pthread_mutex_unlock(&analyst->lock);
    analysisSubmit(analyst->thread, &queued->task);
    return true;
}

Progress analystProgress(Analyst *analyst)
{
    pthread_mutex_lock(&analyst->lock);
    Progress progress = analyst->progress;
    pthread_mutex_unlock(&analyst->lock);
    return progress;
}

unsigned analystWaiting(Analyst *analyst)
{
    Progress progress = analystProgress(analyst);
    return progress.submitted - progress.done;
}

bool analystTakeSuspects(Analyst *analyst, Suspects *suspects)
{
    pthread_mutex_lock(&analyst->lock);
    bool hasSuspects = analyst->hasSuspects;
    if (hasSuspects)
        *suspects = analyst->suspects;
    analyst->hasSuspects = false;
    pthread_mutex_unlock(&analyst->lock);
    return hasSuspects;
}

uint64_t analystSavedBytes(Analyst *analyst)
{
    return __atomic_load_n(&analysisCore(analyst->thread)->liveBytes, __ATOMIC_RELAXED);
}

bool analystGaveUp(Analyst *analyst)
{
    Progress progress = analystProgress(analyst);
    return progress.refusals >= MAX_REFUSALS && progress.samples == 0;
}

void analystNote(Analyst *analyst, const char *text)
{
    size_t i = 0;
    pthread_mutex_lock(&analyst->lock);
    while (i < analyst->noteCount && analyst->notes[i] != text)
        i++;
    if (i == analyst->noteCount && i < MAX_NOTES)
        analyst->notes[analyst->noteCount++] = text;
    pthread_mutex_unlock(&analyst->lock);
}

void analystCannotWatch(Analyst *analyst, const char *note)
{
    analyst->cannotWatch = note;
}

const char *analystRefusal(const Analyst *analyst)
{
    return analyst->lastFailure.message[0] ? analyst->lastFailure.message : NULL;
}

bool analystFinish(Analyst *analyst, const ProcessFacts *facts, size_t *findings, Error *error)
{
    if (!analystBegin(analyst, error))
        return false;
    Run *run = analysisLockRun(analyst->thread);
    passNotes(analyst);
    studyCannotWatch(recorderStudy(analyst->recorder), analyst->cannotWatch);
    if (analyst->outputFailure.message[0])
        runNoteFailure(run, &analyst->outputFailure);
    bool finished = runFinishProcess(run, analyst->recorder, facts, findings, error);
    analysisUnlockRun(analyst->thread);
    return finished;
}

void analystClose(Analyst *analyst)
{
    if (analyst->recorder) {
        runCloseProcess(analysisLockRun(analyst->thread), analyst->recorder);
        analysisUnlockRun(analyst->thread);
    }
    free(analyst);
}
