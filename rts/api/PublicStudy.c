/* The targets and studies of rtscope.h. Every sample is of a core, so a process is first saved
 * as one. */
#include "api/ProcessCore.h"
#include "api/PublicError.h"
#include "api/PublicReport.h"
#include "attach/core/Core.h"
#include "attach/process/Proc.h"
#include "report/json/Document.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct RtscopeTarget {
    const char *name;              /* for the report */
    const char *core, *executable; /* each may be NULL */
    int pid;
    Pool pool;
};

struct RtscopeStudy {
    Study *study;
    Target *target;
    char *name; /* of the first sample's target; NULL until there is one */
    CoreIdentity first, last;
    double seconds; /* of the last sample */
};

static RtscopeTarget *finishTarget(RtscopeTarget *target, bool good, Error *cause,
                                   RtscopeError *error)
{
    if (good && (!target->pool.failed || failNoMemory(cause)))
        return target;
    rtscopeCloseTarget(target);
    return publishError(error, cause);
}

RtscopeTarget *rtscopeOpenCore(const char *path, const char *executable, RtscopeError *error)
{
    RtscopeTarget *target = calloc(1, sizeof *target);
    if (!target)
        return publishNoMemory(error);
    Error cause;
    target->core = poolString(&target->pool, path);
    target->executable = poolString(&target->pool, executable);
    target->name = executable ? target->executable : target->core;
    return finishTarget(target, coreIdentify(&(CoreIdentity){.path = path}, executable, &cause),
                        &cause, error);
}

RtscopeTarget *rtscopeOpenProcess(int pid, RtscopeError *error)
{
    RtscopeTarget *target = calloc(1, sizeof *target);
    if (!target)
        return publishNoMemory(error);
    Error cause;
    char **command = procCommand(pid, &target->pool);
    target->name = command ? command[0] : NULL;
    target->pid = pid;
    return finishTarget(target, command || failWith(&cause, "there is no process %d", pid), &cause,
                        error);
}

void rtscopeCloseTarget(RtscopeTarget *target)
{
    if (target)
        poolFree(&target->pool);
    free(target);
}

RtscopeStudy *rtscopeOpenStudy(RtscopeError *error)
{
    RtscopeStudy *study = calloc(1, sizeof *study);
    if (!study)
        return publishNoMemory(error);
    Error cause;
    StudyOptions options = {.findings = true,
                            .dominators = true,
                            .showsDominators = true,
                            .fragmentation = true,
                            .joinsLate = true};
    if (!(study->study = studyOpen(&options, &cause))) {
        free(study);
        return publishError(error, &cause);
    }
    studyTrustFewSamples(study->study);
    return study;
}

void rtscopeCloseStudy(RtscopeStudy *study)
{
    if (!study)
        return;
    studyClose(study->study);
    targetClose(study->target);
    free(study->name);
    free(study);
}

/* See Note [The times of cores]. */
static double secondsOf(RtscopeStudy *study, const CoreIdentity *core)
{
    if (!study->name)
        return 0;
    double step = core->facts.time - study->last.facts.time;
    if (step <= 0)
        studyNote(study->study, "a core's file is no newer than the one before it, so it counts as "
                                "one second later; `cp -p` keeps times");
    return study->seconds + (step > 0 ? step : 1);
}

static bool follows(RtscopeStudy *study, const CoreIdentity *core, Error *error)
{
    return !study->name ||
           (coreCheckSameRun(&study->first, core, error) &&
            (core->collections >= study->last.collections ||
             failWith(error, "%s was taken before the last sample; give them in order",
                      core->path)));
}

static bool sampleCore(RtscopeStudy *study, const RtscopeTarget *from, const char *path,
                       Error *error)
{
    CoreIdentity core = {.path = path};
    CoreFacts facts;
    if (!coreIdentify(&core, from->executable, error))
        return false;
    core.path = from->name;
    core.facts.pid = from->pid ? from->pid : core.facts.pid;
    Memory *memory =
        follows(study, &core, error) ? coreOpen(path, from->executable, &facts, error) : NULL;
    if (!memory)
        return false;
    facts.sample.seconds = secondsOf(study, &core);
    Heap *heap = coreOpenHeap(&study->target, memory, &facts, error);
    bool sampled = heap && studySample(study->study, heap, &facts.sample, error);
    heapClose(heap);
    memoryClose(memory);
    if (sampled && !study->name) {
        study->first = core;
        study->first.path = study->name = strdup(from->name);
        sampled = study->name || failNoMemory(error);
    }
    if (sampled) {
        study->last = core;
        study->seconds = facts.sample.seconds;
    } else if (!study->name) {
        targetClose(study->target);
        study->target = NULL;
    }
    return sampled;
}

static bool sampleProcess(RtscopeStudy *study, const RtscopeTarget *from, Error *error)
{
    const char *temporary = getenv("TMPDIR");
    char folder[PATH_MAX], path[PATH_MAX + 8];
    temporary = temporary && *temporary ? temporary : P_tmpdir;
    snprintf(folder, sizeof folder, "%s/rtscope-XXXXXX", temporary);
    if (!mkdtemp(folder))
        return failWith(error, "cannot make a folder in %s: %s", temporary, strerror(errno));
    snprintf(path, sizeof path, "%s/core", folder);
    bool sampled =
        saveCoreOfProcess(from->pid, path, error) && sampleCore(study, from, path, error);
    unlink(path);
    rmdir(folder);
    return sampled;
}

bool rtscopeSample(RtscopeStudy *study, RtscopeTarget *target, RtscopeError *error)
{
    Error cause;
    return (target->core ? sampleCore(study, target, target->core, &cause)
                         : sampleProcess(study, target, &cause)) ||
           publishError(error, &cause);
}

RtscopeReport *rtscopeGetReport(RtscopeStudy *study, RtscopeError *error)
{
    if (!study->name)
        return publishError(error, &(Error){.message = "the study has no sample yet"});
    Error cause;
    Options options = optionsDefault();
    char *command[] = {study->name, NULL};
    RunFacts run = {.command = command, .options = &options};
    const Report *report = studyConclude(study->study, &cause);
    json_t *document = report ? documentOf(report, &run, &cause) : NULL;
    return document ? reportOfDocument(document, error) : publishError(error, &cause);
}
