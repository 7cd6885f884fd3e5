#include "base/Clock.h"
#include "base/Host.h"
#include "report/Command.h"
#include "report/RecorderState.h"
#include "report/json/OtherProcesses.h"
#include "report/text/ValueText.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PROGRESS_FROM_BYTES = 100 * 1000 * 1000 };

/* Note [Progress beside the program's output]
 * The program shares our terminal, and may be in the middle of a line. So the message goes to the
 * right of the cursor, with wrapping off, and the cursor is put back. What the program has printed
 * is never erased, and what it prints next lands where it would have. */
static void showProgress(void *context, const char *analysis, uint64_t heapBytes)
{
    Recorder *recorder = context;
    bool show = analysis && heapBytes >= PROGRESS_FROM_BYTES;
    if ((!show && !recorder->progressShown) || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    recorder->progressShown = show;
    Text text = {0};
    textPut(&text, "\033[K");
    if (show)
        textFormat(&text, "\0337\033[?7l[rtscope: %s, %s]\033[?7h\0338", analysis,
                   figureBytes(heapBytes).text);
    Output terminal = outputStandard(STDERR_FILENO);
    outputAppend(&terminal, &text, &(Error){0});
    textFree(&text);
}

static const char *showValues(Heap *heap, const Addr *values, size_t count, Pool *pool)
{
    Text text = {0};
    for (size_t i = 0; i < count && values[i]; i++) {
        textPut(&text, i > 0 ? ", " : "");
        textValue(&text, heap, values[i], (ValueStyle){.depth = 2, .elements = 8, .bytes = 40});
    }
    const char *words = poolString(pool, textString(&text));
    pool->failed |= text.failed;
    textFree(&text);
    return words;
}

static StudyOptions studyOptionsFor(Recorder *recorder)
{
    const Options *options = &recorder->options;
    bool findings = options->leakReport || options->jsonFile || options->htmlFile ||
                    options->leakExitCode >= 0 || options->metricsFile || options->maxLive > 0;
    Output terminal = outputStandard(STDERR_FILENO);
    return (StudyOptions){
        .workStack = options->workStack,
        .setLimit = options->setLimit,
        .findings = findings,
        .waste = findings,
        .retainers = options->profileRetainers,
        .sourceFolder = options->sourceFolder,
        .infoTables = options->profileInfoTables,
        .costCentreLabel = options->profileCostCentres ? options->labelLength : 0,
        .dominators = findings || options->foldedFile,
        .showsDominators = options->htmlFile || options->foldedFile,
        .hidesDominators = !options->jsonFile && !options->htmlFile && !options->foldedFile,
        .thunkGraph = options->thunkGraphFile != NULL,
        .fragmentation = options->fragmentation || options->htmlFile,
        .blackholes = options->blackholes,
        .sanity = options->sanity,
        .progress = outputIsTerminal(&terminal) ? showProgress : NULL,
        .showValues = options->values ? showValues : NULL,
        .progressContext = recorder,
        .maxLive = options->maxLive,
    };
}

static const char *profileName(Recorder *recorder)
{
    const char *name = recorder->command[0] ? basename(recorder->command[0]) : "";
    size_t length = strlen(name);
    if (length > 4 && strcmp(name + length - 4, ".stg") == 0)
        length -= 4;
    return poolFormat(&recorder->pool, "%.*s", (int)length, name);
}

/* The run's own profile only shows early that one can be written. Each process has its own. */
static bool openProcessProfile(Recorder *recorder, const char *profile, const char *sets,
                               Error *error)
{
    Outputs *own = &recorder->outputs, *run = &recorder->run->outputs;
    if (!openOutputs(own, &(Options){0}, profile, sets, error))
        return false;
    for (OutputKind kind = OUTPUT_PROFILE; kind <= OUTPUT_SETS; kind++)
        if (isOpen(run->of[kind]))
            outputClose(run->of[kind]);
    for (size_t i = 0; i < own->set.count; i++)
        if (!outputSetAdmits(&run->set, &own->set.items[i], error))
            return false;
    return true;
}

static bool prepare(Recorder *recorder, const char *name, Error *error)
{
    const Options *options = &recorder->options;
    Outputs *outputs = &recorder->outputs;
    bool profiling = optionsWantProfile(options);
    const char *profile = profiling ? poolFormat(&recorder->pool, "%s.hp", name) : NULL;
    const char *sets =
        options->profileRetainers ? poolFormat(&recorder->pool, "%s.prof", name) : NULL;
    if (recorder->pool.failed)
        return failNoMemory(error);
    if (options->record && !options->jsonFile)
        return failWith(error, "--record adds to the JSON report, so it needs --json=FILE");
    StudyOptions wanted = studyOptionsFor(recorder);
    recorder->study = studyOpen(&wanted, error);
    if (!recorder->study || !(recorder->run ? openProcessProfile(recorder, profile, sets, error)
                                            : openOutputs(outputs, options, profile, sets, error)))
        return false;
    if (!options->leakReportFile &&
        (options->leakReport || options->fragmentation || options->blackholes || options->sanity))
        sendTextTo(outputs, STDERR_FILENO);
    if (!profiling)
        return true;
    if (options->profileTypes && sets)
        studyNote(recorder->study, "with both -hT and -hr, the .hp file is by retainer set; "
                                   "--json and --html have the closure types too");
    int others = options->profileCostCentres + options->profileInfoTables;
    if (others > 1 || (others > 0 && (sets || options->profileTypes)))
        studyNote(recorder->study,
                  "the .hp file has one kind of profile: the first of -hr, -hi, -hc and -hT");
    recorder->profile = (Profile){.samples = outputs->of[OUTPUT_PROFILE],
                                  .sets = outputs->of[OUTPUT_SETS],
                                  .labelLength = options->labelLength};
    return profileBegin(&recorder->profile, recorder->command, error);
}

static Recorder *openRecorder(const Options *options, char *const command[], Recorder *run,
                              const char *name, Error *error)
{
    Recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        failNoMemory(error);
        return NULL;
    }
    recorder->options = *options;
    recorder->run = run;
    recorder->options.leakReport |= options->maxLive > 0; /* a run that fails must say why */
    renewalBegin(recorder);
    recorder->command = commandToShow(&recorder->pool, command, options->values);
    if (recorder->command ? prepare(recorder, name ?: profileName(recorder), error)
                          : failNoMemory(error))
        return recorder;
    recorderClose(recorder);
    return NULL;
}

Recorder *recorderOpen(const Options *options, char *const command[], Error *error)
{
    return openRecorder(options, command, NULL, NULL, error);
}

Recorder *recorderOpenProcess(Recorder *run, char *const command[], int pid, const char *name,
                              Error *error)
{
    bool profiling = optionsWantProfile(&run->options);
    for (size_t i = 0; profiling && i < run->profileNames.count; i++)
        if (strcmp(name, run->profileNames.items[i]) == 0)
            name = poolFormat(&run->pool, "%s.%d", name, pid);
    if (profiling &&
        (!VECTOR_PUSH(run->profileNames, poolString(&run->pool, name)) || run->pool.failed)) {
        failNoMemory(error);
        return NULL;
    }
    Recorder *recorder = openRecorder(&run->options, command, run, name, error);
    if (recorder && !VECTOR_PUSH(run->running, recorder)) {
        recorderClose(recorder);
        failNoMemory(error);
        return NULL;
    }
    if (recorder)
        recorder->pid = pid;
    return recorder;
}

static void leaveRun(Recorder *recorder)
{
    Recorder *run = recorder->run;
    for (size_t i = 0; run && i < run->running.count; i++)
        if (run->running.items[i] == recorder)
            run->running.items[i] = run->running.items[--run->running.count];
}

void recorderClose(Recorder *recorder)
{
    if (!recorder)
        return;
    leaveRun(recorder);
    renewalEnd(recorder);
    outputSetClose(&recorder->outputs.set);
    if (recorder->study)
        studyClose(recorder->study);
    profileFree(&recorder->profile);
    heapLogFree(&recorder->log);
    free(recorder->running.items);
    json_decref(recorder->diff);
    json_decref(recorder->documents);
    json_decref(recorder->notes);
    free(recorder->profileNames.items);
    poolFree(&recorder->pool);
    free(recorder);
}

void recorderSetDiff(Recorder *recorder, json_t *diff)
{
    recorder->diff = diff;
}

Study *recorderStudy(Recorder *recorder)
{
    return recorder->study;
}

OutputSet *recorderOutputs(Recorder *recorder)
{
    return &recorder->outputs.set;
}

static bool isProfiling(const Recorder *recorder)
{
    const Profile *profile = &recorder->profile;
    return isOpen(profile->samples) && (!profile->sets || isOpen(profile->sets)) &&
           !recorder->profiling.failed;
}

/* The first program with a sample gets the file. A log holds one process, so each later one gets
 * its own: heap.2.eventlog beside heap.eventlog. A stream has only the first. */
static bool openLog(Recorder *recorder, Error *error)
{
    Recorder *run = recorder->run ?: recorder;
    Output *file = run->outputs.of[OUTPUT_EVENTLOG];
    if (recorder->log.command || !isOpen(file))
        return true;
    recorder->log = (HeapLog){.command = recorder->command, .options = &recorder->options};
    if (++run->logsBegun > 1 && !file->isFile) {
        studyNote(recorder->study,
                  "The eventlog went to a stream, which holds only the first program");
        return true;
    }
    if (run->logsBegun > 1) {
        const char *path = file->path, *suffix = strrchr(basename(path), '.') ?: strchr(path, 0);
        path = poolFormat(&recorder->pool, "%.*s.%u%s", (int)(suffix - path), path, run->logsBegun,
                          suffix);
        file = outputSetAdd(&recorder->outputs.set, path, error);
        if (!file || !outputSetAdmits(&run->outputs.set, file, error))
            return false;
    }
    recorder->log.file = file;
    return true;
}

static bool isLogging(Recorder *recorder)
{
    record(&recorder->logging, openLog(recorder, &recorder->logging.latest));
    return isOpen(recorder->log.file) && !recorder->logging.failed;
}

static void countSample(Recorder *recorder, const SampleFacts *facts)
{
    Recorder *run = recorder->run ?: recorder;
    recorder->sampled = recorder->hasNews = true;
    recorder->origin = fmin(recorder->origin, clockNow() - facts->seconds);
    run->pausedSeconds += facts->pauseMs / 1000;
    run->isInProgram = facts->heldThroughout;
}

OwnCost recorderCost(const Recorder *run)
{
    if (run->isInProgram)
        return (OwnCost){true, run->pausedSeconds, run->pausedSeconds, 0};
    return (OwnCost){true, secondsOnClock(CLOCK_PROCESS_CPUTIME_ID), run->pausedSeconds,
                     1024 * hostNumber("/proc/self/status", "VmRSS:", 10, 0)};
}

bool recorderSample(Recorder *recorder, Heap *heap, const SampleFacts *facts, Error *error)
{
    Outcome *protecting = &recorder->protecting;
    record(protecting,
           outputSetProtectCode(&recorder->outputs.set, heap->memory, &protecting->latest));
    if (recorder->run)
        record(protecting, outputSetProtectCode(&recorder->run->outputs.set, heap->memory,
                                                &protecting->latest));
    const Sample *sample = recorder->last = studySample(recorder->study, heap, facts, error);
    showProgress(recorder, NULL, 0);
    if (!sample)
        return false;
    Outcome *profiling = &recorder->profiling;
    if (isProfiling(recorder))
        record(profiling, profileAppend(&recorder->profile, sample, &profiling->latest));
    Outcome *logging = &recorder->logging;
    if (isLogging(recorder))
        record(logging, heapLogAppend(&recorder->log, heap, sample, &logging->latest));
    countSample(recorder, &sample->facts);
    return true;
}

const Sample *recorderLastSample(const Recorder *recorder)
{
    return recorder->last;
}

/* Concludes the study and ends the profile. A failure of the profile is left in `outcome`. */
static json_t *conclude(Recorder *recorder, const char *ending, Outcome *outcome, Error *error)
{
    const Report *report = studyConclude(recorder->study, error);
    showProgress(recorder, NULL, 0);
    if (!report)
        return NULL;
    RunFacts run = {recorder->command, ending, &recorder->options};
    json_t *document = documentOf(report, &run, error);
    if (!document || !documentIgnore(document, &recorder->options, error)) {
        json_decref(document);
        return NULL;
    }
    *outcome = recorder->protecting.failed ? recorder->protecting : recorder->profiling;
    *outcome = outcome->failed ? *outcome : recorder->logging;
    if (recorder->log.file && isLogging(recorder))
        record(outcome, heapLogEnd(&recorder->log, &outcome->latest));
    if (isProfiling(recorder))
        record(outcome, profileEnd(&recorder->profile, report, &outcome->latest));
    return document;
}

/* Takes over the document. */
static bool publish(Recorder *recorder, json_t *document, Outcome *outcome, Error *error)
{
    renewalEnd(recorder);
    if (recorder->logsBegun == 0 && isLogging(recorder))
        record(outcome, heapLogEnd(&recorder->log, &outcome->latest));
    recorder->totals = processesTotals(document);
    recorder->outputs.cost = recorderCost(recorder);
    writeOutputs(&recorder->outputs, document, &recorder->options, outcome);
    record(outcome, outputSetFinish(&recorder->outputs.set, &outcome->latest));
    json_decref(document);
    return succeeded(outcome, error);
}

bool recorderFinish(Recorder *recorder, const char *ending, size_t *findings, Error *error)
{
    Outcome outcome;
    json_t *document = conclude(recorder, ending, &outcome, error);
    if (document && recorder->diff)
        record(&outcome, json_object_set(document, "diff", recorder->diff) == 0 ||
                             failNoMemory(&outcome.latest));
    *findings = processesTotals(document).findings;
    return document && publish(recorder, document, &outcome, error);
}

RunTotals recorderTotals(const Recorder *recorder)
{
    return recorder->totals;
}

bool recorderFinishProcess(Recorder *recorder, const ProcessFacts *facts, size_t *findings,
                           Error *error)
{
    Recorder *run = recorder->run;
    Outcome outcome;
    leaveRun(recorder);
    run->hasNews = true;
    if (facts->finished)
        studyProgramFinished(recorder->study);
    json_t *document = conclude(recorder, facts->ending, &outcome, error);
    *findings = processesTotals(document).findings;
    if (!document)
        return false;
    record(&outcome, outputSetFinish(&recorder->outputs.set, &outcome.latest));
    record(&outcome, documentSetProcess(document, facts, &outcome.latest));
    run->documents = run->documents ?: json_array();
    record(&outcome,
           processesKeep(run->documents, document, &run->dropped) || failNoMemory(&outcome.latest));
    json_decref(document);
    return succeeded(&outcome, error);
}

void recorderNoteRun(Recorder *run, const char *text)
{
    run->notes = run->notes ?: json_array();
    run->pool.failed |= json_array_append_new(run->notes, json_string(text)) != 0;
}

bool recorderFinishRun(Recorder *run, RunTotals *totals, Error *error)
{
    renewalEnd(run);
    if (run->dropped > 0)
        recorderNoteRun(run, poolFormat(&run->pool, "The report leaves out %s with no finding",
                                        figureOf(run->dropped, "smaller program").text));
    if (run->pool.failed)
        return failNoMemory(error);
    if (json_array_size(run->documents) == 0)
        return failWith(error, "no report could be made");
    json_t *document = processesCombine(run->documents, run->notes, error);
    *totals = processesTotals(document);
    return document && publish(run, document, &(Outcome){0}, error);
}
