#include "report/Recorder.h"

#include "base/Clock.h"
#include "report/Command.h"
#include "report/ReportFiles.h"
#include "report/export/HeapLog.h"
#include "report/export/Profile.h"
#include "report/text/ValueText.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PROGRESS_FROM_BYTES = 100 * 1000 * 1000, SAMPLES_SO_FAR = 128 };

struct Recorder {
    const Options *options;
    Outputs *ofRun;
    Pool pool;
    char **command;
    int pid;
    Study *study;
    const Sample *last;
    SampleTotals totals;
    double origin; /* the time 0 of its samples, on clockNow's clock */
    json_t *diff;  /* or NULL */
    bool progressShown;

    OutputSet outputs; /* those that the run does not have */
    Profile profile;
    HeapLog log; /* its command is NULL until the first sample */
    bool profileFailed, logFailed;
    Failures failures;
};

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
    const Options *options = recorder->options;
    bool findings = options->leakReport || options->jsonFile || options->htmlFile ||
                    options->sarifFile || options->leakExitCode >= 0 || options->metricsFile ||
                    options->maxLive > 0;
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
        .joinsLate = options->joinsLate,
    };
}

static Output *addOwnOutput(Recorder *recorder, const char *path, Error *error)
{
    Output *output = outputSetAdd(&recorder->outputs, path, error);
    return output && outputSetAdmits(&recorder->ofRun->set, output, error) ? output : NULL;
}

/* The run has opened the profile of its command. The first process of that name takes it. */
static Output *openProfileFile(Recorder *recorder, OutputKind kind, const char *name, Error *error)
{
    const char *path = profilePath(&recorder->pool, kind, name);
    Output *opened = recorder->ofRun->of[kind];
    if (recorder->pool.failed) {
        failNoMemory(error);
        return NULL;
    }
    if (!isOpen(opened) || strcmp(opened->path, path) != 0)
        return addOwnOutput(recorder, path, error);
    recorder->ofRun->of[kind] = NULL;
    return opened;
}

static bool beginProfile(Recorder *recorder, const char *name, Error *error)
{
    const Options *options = recorder->options;
    Profile *profile = &recorder->profile;
    profile->labelLength = options->labelLength;
    if (!(profile->samples = openProfileFile(recorder, OUTPUT_PROFILE, name, error)) ||
        (options->profileRetainers &&
         !(profile->sets = openProfileFile(recorder, OUTPUT_SETS, name, error))))
        return false;
    if (options->profileTypes && options->profileRetainers)
        studyNote(recorder->study, "with both -hT and -hr, the .hp file is by retainer set; "
                                   "--json and --html have the closure types too");
    int others = options->profileCostCentres + options->profileInfoTables;
    if (others > 1 || (others > 0 && (options->profileRetainers || options->profileTypes)))
        studyNote(recorder->study,
                  "the .hp file has one kind of profile: the first of -hr, -hi, -hc and -hT");
    return profileBegin(profile, recorder->command, error);
}

Recorder *recorderOpen(const Options *options, Outputs *ofRun, char *const command[], int pid,
                       const char *name, Error *error)
{
    Recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        failNoMemory(error);
        return NULL;
    }
    recorder->options = options;
    recorder->ofRun = ofRun;
    recorder->pid = pid;
    recorder->outputs.makesPrivate = ofRun->set.makesPrivate;
    recorder->origin = clockNow();
    recorder->command = commandToShow(&recorder->pool, command, options->values);
    StudyOptions wanted = studyOptionsFor(recorder);
    if ((recorder->command || failNoMemory(error)) &&
        (recorder->study = studyOpen(&wanted, error)) &&
        (!optionsWantProfile(options) || beginProfile(recorder, name, error)))
        return recorder;
    recorderClose(recorder);
    return NULL;
}

void recorderClose(Recorder *recorder)
{
    if (!recorder)
        return;
    outputSetClose(&recorder->outputs);
    if (recorder->study)
        studyClose(recorder->study);
    profileFree(&recorder->profile);
    heapLogFree(&recorder->log);
    json_decref(recorder->diff);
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

static bool isProfiling(const Recorder *recorder)
{
    const Profile *profile = &recorder->profile;
    return isOpen(profile->samples) && (!profile->sets || isOpen(profile->sets)) &&
           !recorder->profileFailed;
}

static bool isLogging(const Recorder *recorder)
{
    return isOpen(recorder->log.file) && !recorder->logFailed;
}

/* The first program with a sample gets the file. A log holds one process, so each later one gets
 * its own: heap.2.eventlog beside heap.eventlog. A stream has only the first. */
static bool openLog(Recorder *recorder, Error *error)
{
    Output *file = recorder->ofRun->of[OUTPUT_EVENTLOG];
    if (recorder->log.command || !isOpen(file))
        return true;
    recorder->log = (HeapLog){.command = recorder->command, .options = recorder->options};
    unsigned number = ++recorder->ofRun->logsBegun;
    if (number == 1) {
        recorder->log.file = file;
    } else if (!file->isFile) {
        studyNote(recorder->study,
                  "The eventlog went to a stream, which holds only the first program");
    } else {
        const char *path = file->path, *suffix = strrchr(basename(path), '.') ?: strchr(path, 0);
        path = poolFormat(&recorder->pool, "%.*s.%u%s", (int)(suffix - path), path, number, suffix);
        recorder->log.file = addOwnOutput(recorder, path, error);
        return recorder->log.file != NULL;
    }
    return true;
}

bool recorderSample(Recorder *recorder, Heap *heap, const SampleFacts *facts, Error *error)
{
    Failures *failures = &recorder->failures;
    Error *latest = &failures->latest;
    failuresCheck(failures, outputSetProtectCode(&recorder->outputs, heap->memory, latest));
    failuresCheck(failures, outputSetProtectCode(&recorder->ofRun->set, heap->memory, latest));
    const Sample *sample = recorder->last = studySample(recorder->study, heap, facts, error);
    showProgress(recorder, NULL, 0);
    if (!sample)
        return false;
    if (isProfiling(recorder))
        recorder->profileFailed =
            !failuresCheck(failures, profileAppend(&recorder->profile, sample, latest));
    failuresCheck(failures, openLog(recorder, latest));
    if (isLogging(recorder))
        recorder->logFailed =
            !failuresCheck(failures, heapLogAppend(&recorder->log, heap, sample, latest));
    recorder->origin = fmin(recorder->origin, clockNow() - facts->seconds);
    recorder->totals.samples++;
    recorder->totals.pausedSeconds += sample->facts.pauseMs / 1000;
    return true;
}

const Sample *recorderLastSample(const Recorder *recorder)
{
    return recorder->last;
}

SampleTotals recorderTotals(const Recorder *recorder)
{
    return recorder->totals;
}

/* Thins the samples evenly, and keeps the last. */
static void abridge(Report *report, bool brief, Pool *pool)
{
    size_t all = report->sampleCount, most = brief ? 1 : SAMPLES_SO_FAR;
    Sample *kept = all > most ? poolAlloc(pool, most, sizeof *kept) : NULL;
    for (size_t i = 0; kept && i < most; i++)
        kept[i] = report->samples[(i + 1) * all / most - 1];
    if (kept) {
        report->samples = kept;
        report->sampleCount = most;
    }
    if (brief) {
        report->holdingCount = report->dominatorCount = report->megablocks.count = 0;
        report->peak.censusCount = report->peak.retainerCount = report->blocks.lostGroupCount = 0;
        report->history = NULL;
    }
}

json_t *recorderReportSoFar(Recorder *recorder, bool brief, Error *error)
{
    const Report *whole = studyConclude(recorder->study, error);
    if (!whole)
        return NULL;
    Pool pool = {0};
    Report report = *whole;
    abridge(&report, brief, &pool);
    ProcessFacts process = {recorder->pid ?: getpid(), .seconds = clockNow() - recorder->origin};
    RunFacts run = {recorder->command, STILL_RUNNING, recorder->options, &process,
                    .unfinished = true};
    json_t *document = documentOf(&report, &run, error);
    poolFree(&pool);
    return document;
}

json_t *recorderFinish(Recorder *recorder, const ProcessFacts *facts, Failures *failures,
                       Error *error)
{
    Error *latest = &failures->latest;
    if (facts->finished)
        studyProgramFinished(recorder->study);
    const Report *report = studyConclude(recorder->study, error);
    showProgress(recorder, NULL, 0);
    RunFacts run = {recorder->command, facts->ending, recorder->options,
                    recorder->pid ? facts : NULL, .diff = recorder->diff};
    json_t *document = report ? documentOf(report, &run, error) : NULL;
    failuresCheck(failures, failuresNone(&recorder->failures, latest));
    if (!document)
        return NULL;
    if (isLogging(recorder))
        failuresCheck(failures, heapLogEnd(&recorder->log, latest));
    if (isProfiling(recorder))
        failuresCheck(failures, profileEnd(&recorder->profile, report, latest));
    outputSetFinishEach(&recorder->outputs, failures);
    return document;
}
