#include "report/Run.h"

#include "base/Clock.h"
#include "base/Host.h"
#include "report/Command.h"
#include "report/Ignore.h"
#include "report/export/HeapLog.h"
#include "report/json/OtherProcesses.h"
#include "report/live/Renewal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Member {
    Recorder *recorder;
    size_t program; /* its index in OwnCost.counts */
    bool finished;
} Member;

struct Run {
    Options options;
    Pool pool;
    char **command;
    IgnoreRules rules;
    Outputs outputs;
    Failures failures;
    Renewal renewal;
    VECTOR(Member) members;
    VECTOR(const char *) profileNames;
    json_t *notes;
    bool isSingle, isInProgram;
    /* Of the processes that have finished: */
    json_t *documents;
    size_t finishedCount, dropped;
    OwnCost spent;
};

static const char *baseNameOf(char *const command[])
{
    return command[0] ? basename(command[0]) : "";
}

static const char *profileName(Run *run)
{
    const char *name = baseNameOf(run->command);
    size_t length = strlen(name);
    if (length > 4 && strcmp(name + length - 4, ".stg") == 0)
        length -= 4;
    return poolFormat(&run->pool, "%.*s", (int)length, name);
}

static bool prepare(Run *run, Error *error)
{
    const Options *options = &run->options;
    const char *name = profileName(run), *profile = NULL, *sets = NULL;
    if (optionsWantProfile(options))
        profile = profilePath(&run->pool, OUTPUT_PROFILE, name);
    if (options->profileRetainers)
        sets = profilePath(&run->pool, OUTPUT_SETS, name);
    if (run->pool.failed)
        return failNoMemory(error);
    if (options->record && !options->jsonFile)
        return failWith(error, "--record adds to the JSON report, so it needs --json=FILE");
    run->outputs.set.makesPrivate = options->values;
    if (!ignoreLoad(&run->rules, options, error) ||
        !openOutputs(&run->outputs, options, profile, sets, error))
        return false;
    if (!options->leakReportFile &&
        (options->leakReport || options->fragmentation || options->blackholes || options->sanity))
        sendTextTo(&run->outputs, STDERR_FILENO);
    return true;
}

Run *runOpen(const Options *options, char *const command[], Error *error)
{
    Run *run = calloc(1, sizeof *run);
    if (!run) {
        failNoMemory(error);
        return NULL;
    }
    run->options = *options;
    run->options.leakReport |= options->maxLive > 0; /* a run that fails must say why */
    renewalBegin(&run->renewal, &run->options, &run->outputs);
    run->documents = json_array();
    run->command = commandToShow(&run->pool, command, options->values);
    if (run->documents && run->command ? prepare(run, error) : failNoMemory(error))
        return run;
    runClose(run);
    return NULL;
}

void runClose(Run *run)
{
    if (!run)
        return;
    renewalEnd(&run->renewal);
    for (size_t i = 0; i < run->members.count; i++)
        recorderClose(run->members.items[i].recorder);
    outputSetClose(&run->outputs.set);
    ignoreFree(&run->rules);
    json_decref(run->documents);
    json_decref(run->notes);
    free(run->members.items);
    free(run->profileNames.items);
    poolFree(&run->pool);
    free(run);
}

OutputSet *runOutputs(Run *run)
{
    return &run->outputs.set;
}

void runSetInProgram(Run *run)
{
    run->isInProgram = true;
}

static size_t programNamed(Run *run, const char *name)
{
    OwnCost *spent = &run->spent;
    size_t at = 0;
    while (at < spent->programCount && at < MAX_PROGRAMS &&
           strcmp(spent->counts[at].program, name) != 0)
        at++;
    if (at == spent->programCount)
        spent->counts[spent->programCount++].program =
            at < MAX_PROGRAMS ? poolString(&run->pool, name) : NULL;
    return at;
}

static const char *unusedProfileName(Run *run, const char *name, int pid)
{
    for (size_t i = 0; i < run->profileNames.count; i++)
        if (strcmp(name, run->profileNames.items[i]) == 0)
            name = poolFormat(&run->pool, "%s.%d", name, pid);
    run->pool.failed |= !VECTOR_PUSH(run->profileNames, poolString(&run->pool, name));
    return name;
}

Recorder *runOpenProcess(Run *run, char *const command[], int pid, const char *name, Error *error)
{
    if (optionsWantProfile(&run->options))
        name = unusedProfileName(run, name, pid);
    Member member = {.program = programNamed(run, baseNameOf(command))};
    if (run->pool.failed) {
        failNoMemory(error);
        return NULL;
    }
    member.recorder = recorderOpen(&run->options, &run->outputs, command, pid, name, error);
    if (!member.recorder || VECTOR_PUSH(run->members, member))
        return member.recorder;
    recorderClose(member.recorder);
    failNoMemory(error);
    return NULL;
}

static void addSamples(OwnCost *cost, const Member *member)
{
    SampleTotals totals = recorderTotals(member->recorder);
    cost->counts[member->program].samples += totals.samples;
    cost->pausedSeconds += totals.pausedSeconds;
}

static Member *retire(Run *run, const Recorder *recorder)
{
    Member *member = run->members.items;
    while (member->recorder != recorder)
        member++;
    if (!member->finished) {
        addSamples(&run->spent, member);
        run->finishedCount++;
    }
    member->finished = true;
    return member;
}

bool runFinishProcess(Run *run, Recorder *recorder, const ProcessFacts *facts, size_t *findings,
                      Error *error)
{
    retire(run, recorder);
    json_t *document = recorderFinish(recorder, facts, &run->failures, error);
    bool kept = document && ignoreApply(&run->rules, document, error) &&
                (processesKeep(run->documents, document, &run->dropped) || failNoMemory(error));
    *findings = processesTotals(document).findings;
    json_decref(document);
    return kept;
}

void runCloseProcess(Run *run, Recorder *recorder)
{
    Member *member = retire(run, recorder);
    *member = run->members.items[--run->members.count];
    recorderClose(recorder);
}

void runNote(Run *run, const char *text)
{
    run->notes = run->notes ?: json_array();
    run->pool.failed |= json_array_append_new(run->notes, json_string(text)) != 0;
}

void runNoteFailure(Run *run, const Error *failure)
{
    failuresAdd(&run->failures, failure);
}

static OwnCost samplesSoFar(const Run *run)
{
    OwnCost cost = run->spent;
    for (size_t i = 0; i < run->members.count; i++)
        if (!run->members.items[i].finished)
            addSamples(&cost, &run->members.items[i]);
    return cost;
}

static OwnCost costSoFar(const Run *run)
{
    OwnCost cost = samplesSoFar(run);
    cost.known = true;
    cost.processorSeconds =
        run->isInProgram ? cost.pausedSeconds : secondsOnClock(CLOCK_PROCESS_CPUTIME_ID);
    if (!run->isInProgram)
        cost.residentBytes = 1024 * hostNumber("/proc/self/status", "VmRSS:", 10, 0);
    return cost;
}

/* How many samples have been taken, and processes have ended. */
static uint64_t eventCount(const Run *run)
{
    OwnCost cost = samplesSoFar(run);
    uint64_t count = run->finishedCount;
    for (size_t i = 0; i < cost.programCount; i++)
        count += cost.counts[i].samples;
    return count;
}

/* Combining changes the documents, so those of finished processes are copied first. */
static json_t *documentSoFar(Run *run, bool brief, Error *error)
{
    json_t *documents = json_array(), *document;
    bool done = true;
    for (size_t i = 0; done && (document = json_array_get(run->documents, i)); i++)
        done = json_array_append_new(documents, json_copy(document)) == 0 || failNoMemory(error);
    for (size_t i = 0; done && i < run->members.count; i++) {
        if (run->members.items[i].finished)
            continue;
        document = recorderReportSoFar(run->members.items[i].recorder, brief, error);
        done = document && ignoreApply(&run->rules, document, error) &&
               (json_array_append(documents, document) == 0 || failNoMemory(error));
        json_decref(document);
    }
    document = done ? processesCombine(documents, run->notes, error) : NULL;
    json_decref(documents);
    if (!document || json_object_set_new(document, "unfinished", json_true()) == 0)
        return document;
    json_decref(document);
    failNoMemory(error);
    return NULL;
}

static bool hasAnythingToReport(const Run *run)
{
    if (run->isSingle)
        return eventCount(run) > 0;
    bool anything = json_array_size(run->documents) > 0;
    for (size_t i = 0; i < run->members.count; i++)
        anything |= !run->members.items[i].finished;
    return anything;
}

bool runRenew(Run *run, bool asked, Error *error)
{
    Renewal *renewal = &run->renewal;
    uint64_t events = eventCount(run);
    if (renewal->isOver || !hasAnythingToReport(run)) {
        renewalSkip(renewal, events);
        return true;
    }
    renewalStart(renewal, asked);
    if (renewalWantsPreview(renewal, events))
        renewalPreview(renewal, documentSoFar(run, true, &renewal->failures.latest), events);
    if (renewalWantsFiles(renewal)) {
        run->outputs.cost = costSoFar(run);
        renewalWrite(renewal, documentSoFar(run, false, &renewal->failures.latest));
    }
    return renewalSucceeded(renewal, error);
}

double runRenewalDue(const Run *run)
{
    return renewalDue(&run->renewal, eventCount(run));
}

void runShowSummary(Run *run)
{
    Output terminal = outputStandard(STDERR_FILENO);
    run->renewal.showsSummary = outputIsTerminal(&terminal);
}

static bool writeEmptyLog(Run *run, Error *error)
{
    HeapLog log = {run->outputs.of[OUTPUT_EVENTLOG], run->command, .options = &run->options};
    bool written = heapLogEnd(&log, error);
    heapLogFree(&log);
    return written;
}

static json_t *finalDocument(Run *run, Error *error)
{
    if (run->dropped > 0)
        runNote(run, poolFormat(&run->pool, "The report leaves out %s with no finding",
                                figureOf(run->dropped, "smaller program").text));
    if (run->pool.failed)
        failNoMemory(error);
    else if (json_array_size(run->documents) == 0)
        failWith(error, "no report could be made");
    else
        return processesCombine(run->documents, run->notes, error);
    return NULL;
}

bool runFinish(Run *run, RunTotals *totals, Error *error)
{
    Failures *failures = &run->failures;
    Outputs *outputs = &run->outputs;
    renewalEnd(&run->renewal);
    json_t *document = finalDocument(run, &failures->latest);
    *totals = runTotalsOf(document);
    if (failuresCheck(failures, document != NULL)) {
        failuresCheck(failures, ignoreListUnused(&run->rules, document, &failures->latest));
        if (outputs->logsBegun == 0 && isOpen(outputs->of[OUTPUT_EVENTLOG]))
            failuresCheck(failures, writeEmptyLog(run, &failures->latest));
        outputs->cost = costSoFar(run);
        writeOutputs(outputs, document, &run->options, failures);
        outputSetFinishEach(&outputs->set, failures);
    }
    json_decref(document);
    return failuresNone(failures, error);
}

Run *runOpenSingle(const Options *options, char *const command[], Recorder **recorder, Error *error)
{
    Run *run = runOpen(options, command, error);
    *recorder = run ? runOpenProcess(run, command, 0, profileName(run), error) : NULL;
    if (*recorder) {
        run->isSingle = true;
        return run;
    }
    runClose(run);
    return NULL;
}

bool runFinishSingle(Run *run, const char *ending, RunTotals *totals, Error *error)
{
    size_t findings;
    *totals = (RunTotals){0};
    return runFinishProcess(run, run->members.items[0].recorder, &(ProcessFacts){.ending = ending},
                            &findings, error) &&
           runFinish(run, totals, error);
}
