#include "report/Recorder.h"

#include "report/Profile.h"
#include "report/Render.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROGRESS_FROM_BYTES = 100 * 1000 * 1000 };

/* The text comes last, so that it follows the rest on a stream that they share. */
typedef enum OutputKind {
    OUTPUT_PROFILE,
    OUTPUT_SETS,
    OUTPUT_JSON,
    OUTPUT_HTML,
    OUTPUT_FOLDED,
    OUTPUT_THUNK_GRAPH,
    OUTPUT_TEXT,
    OUTPUT_KINDS
} OutputKind;

/* The first failure of several steps that all go ahead. */
typedef struct Outcome {
    bool failed;
    Error first, latest;
} Outcome;

struct Recorder {
    Options options;
    Pool pool;
    char **command;
    Study *study;
    Output outputs[OUTPUT_KINDS];
    Profile profile;
    Outcome profiling;
    bool progressShown;
};

static void record(Outcome *outcome, bool done)
{
    if (!done && !outcome->failed) {
        outcome->failed = true;
        outcome->first = outcome->latest;
    }
}

static bool succeeded(const Outcome *outcome, Error *error)
{
    if (outcome->failed)
        *error = outcome->first;
    return !outcome->failed;
}

static void closeOutputs(Output outputs[OUTPUT_KINDS], Outcome *outcome)
{
    for (OutputKind kind = 0; kind < OUTPUT_KINDS; kind++)
        record(outcome, outputClose(&outputs[kind], &outcome->latest));
}

static bool openOutputs(Output outputs[OUTPUT_KINDS], const Options *options, const char *profile,
                        const char *sets, Error *error)
{
    const char *paths[OUTPUT_KINDS] = {
        [OUTPUT_PROFILE] = profile,
        [OUTPUT_SETS] = sets,
        [OUTPUT_JSON] = options->jsonFile,
        [OUTPUT_HTML] = options->htmlFile,
        [OUTPUT_FOLDED] = options->foldedFile,
        [OUTPUT_THUNK_GRAPH] = options->thunkGraphFile,
        [OUTPUT_TEXT] = options->leakReportFile,
    };
    for (OutputKind kind = 0; kind < OUTPUT_KINDS; kind++) {
        if (paths[kind] && !outputOpen(&outputs[kind], paths[kind], error))
            return false;
        for (OutputKind other = 0; other < kind; other++)
            if (outputsCollide(&outputs[kind], &outputs[other]))
                return failWith(error, "two outputs would go to %.300s: give each its own file",
                                paths[kind]);
    }
    return true;
}

static TextStyle styleFor(const json_t *document, const Options *options, const Output *output)
{
    const json_t *requested = field(document, "requested");
    const char *noColour = getenv("NO_COLOR");
    return (TextStyle){
        .colour = outputIsTerminal(output) && !(noColour && *noColour),
        .leaks = options->leakReport,
        .complete = options->leakReportFile != NULL,
        .fragmentation = options->fragmentation || flagAt(requested, "fragmentation"),
        .blackholes = options->blackholes || flagAt(requested, "blackholes"),
        .sanity = options->sanity || flagAt(requested, "sanity"),
        .retainers = options->profileRetainers || flagAt(requested, "retainers"),
        .columns = outputColumns(output),
    };
}

static void writeOutputs(Output outputs[OUTPUT_KINDS], const json_t *document,
                         const Options *options, Outcome *outcome)
{
    static void (*const RENDERERS[OUTPUT_KINDS])(Text *, const json_t *) = {
        [OUTPUT_JSON] = renderJson,
        [OUTPUT_HTML] = renderHtml,
        [OUTPUT_FOLDED] = renderFolded,
        [OUTPUT_THUNK_GRAPH] = renderThunkGraph,
    };
    for (OutputKind kind = OUTPUT_JSON; kind < OUTPUT_KINDS; kind++) {
        if (!outputs[kind].path)
            continue;
        Text text = {0};
        if (kind == OUTPUT_TEXT) {
            TextStyle style = styleFor(document, options, &outputs[kind]);
            renderText(&text, document, &style);
        } else {
            RENDERERS[kind](&text, document);
        }
        if (options->hideAddresses && kind != OUTPUT_JSON)
            textHideAddresses(&text);
        record(outcome, outputWrite(&outputs[kind], &text, &outcome->latest));
        textFree(&text);
    }
}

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
    outputWrite(&terminal, &text, &(Error){{0}});
    textFree(&text);
}

static StudyOptions studyOptionsFor(Recorder *recorder)
{
    const Options *options = &recorder->options;
    bool findings =
        options->leakReport || options->jsonFile || options->htmlFile || options->leakExitCode >= 0;
    Output terminal = outputStandard(STDERR_FILENO);
    return (StudyOptions){
        .workStack = options->workStack,
        .setLimit = options->setLimit,
        .findings = findings,
        .retainers = options->profileRetainers,
        .dominators = findings || options->foldedFile,
        .showsDominators = options->htmlFile || options->foldedFile,
        .hidesDominators = !options->jsonFile && !options->htmlFile && !options->foldedFile,
        .thunkGraph = options->thunkGraphFile != NULL,
        .fragmentation = options->fragmentation || options->htmlFile,
        .blackholes = options->blackholes,
        .sanity = options->sanity,
        .progress = outputIsTerminal(&terminal) ? showProgress : NULL,
        .progressContext = recorder,
    };
}

static bool copyCommand(Recorder *recorder, char *const command[], Error *error)
{
    size_t count = 0;
    while (command[count])
        count++;
    recorder->command = poolAlloc(&recorder->pool, count + 1, sizeof *recorder->command);
    for (size_t i = 0; recorder->command && i < count; i++)
        recorder->command[i] = poolCopy(&recorder->pool, command[i], strlen(command[i]) + 1, 1);
    return !recorder->pool.failed || failNoMemory(error);
}

static const char *profilePath(Recorder *recorder, const char *extension)
{
    const char *name = recorder->command[0] ? basename(recorder->command[0]) : "";
    size_t length = strlen(name);
    if (length > 4 && strcmp(name + length - 4, ".stg") == 0)
        length -= 4;
    return poolFormat(&recorder->pool, "%.*s.%s", (int)length, name, extension);
}

static bool prepare(Recorder *recorder, Error *error)
{
    const Options *options = &recorder->options;
    Output *outputs = recorder->outputs;
    bool profiling = options->profileTypes || options->profileRetainers;
    const char *profile = profiling ? profilePath(recorder, "hp") : NULL;
    const char *sets = options->profileRetainers ? profilePath(recorder, "prof") : NULL;
    if (recorder->pool.failed)
        return failNoMemory(error);
    StudyOptions wanted = studyOptionsFor(recorder);
    recorder->study = studyOpen(&wanted, error);
    if (!recorder->study || !openOutputs(outputs, options, profile, sets, error))
        return false;
    if (!options->leakReportFile &&
        (options->leakReport || options->fragmentation || options->blackholes || options->sanity))
        outputs[OUTPUT_TEXT] = outputStandard(STDERR_FILENO);
    if (!profiling)
        return true;
    if (options->profileTypes && sets)
        studyNote(recorder->study, "with both -hT and -hr, the .hp file is by retainer set; "
                                   "--json and --html have the closure types too");
    recorder->profile = (Profile){.samples = &outputs[OUTPUT_PROFILE],
                                  .sets = sets ? &outputs[OUTPUT_SETS] : NULL,
                                  .labelLength = options->labelLength};
    return profileBegin(&recorder->profile, recorder->command, error);
}

Recorder *recorderOpen(const Options *options, char *const command[], Error *error)
{
    Recorder *recorder = calloc(1, sizeof *recorder);
    if (!recorder) {
        failNoMemory(error);
        return NULL;
    }
    recorder->options = *options;
    if (copyCommand(recorder, command, error) && prepare(recorder, error))
        return recorder;
    recorderClose(recorder);
    return NULL;
}

void recorderClose(Recorder *recorder)
{
    if (!recorder)
        return;
    closeOutputs(recorder->outputs, &(Outcome){0});
    if (recorder->study)
        studyClose(recorder->study);
    profileFree(&recorder->profile);
    poolFree(&recorder->pool);
    free(recorder);
}

Study *recorderStudy(Recorder *recorder)
{
    return recorder->study;
}

/* Once the run is under way, an older report must not pass for this run's if we are killed. An
 * output that cannot be emptied fails again when it is written. */
static void dropOldContents(Recorder *recorder)
{
    for (OutputKind kind = 0; kind < OUTPUT_KINDS; kind++)
        if (recorder->outputs[kind].path && !recorder->outputs[kind].created)
            outputBegin(&recorder->outputs[kind], &(Error){{0}});
}

bool recorderSample(Recorder *recorder, Heap *heap, const SampleFacts *facts, Error *error)
{
    dropOldContents(recorder);
    const Sample *sample = studySample(recorder->study, heap, facts, error);
    showProgress(recorder, NULL, 0);
    if (!sample)
        return false;
    Outcome *profiling = &recorder->profiling;
    if (recorder->outputs[OUTPUT_PROFILE].path && !profiling->failed)
        record(profiling, profileAppend(&recorder->profile, sample, &profiling->latest));
    return true;
}

static size_t complaintsIn(const json_t *document)
{
    return lengthAt(document, "findings") + (countAt(field(document, "sanity"), "fault_count") > 0);
}

bool recorderFinish(Recorder *recorder, const char *ending, size_t *findings, Error *error)
{
    *findings = 0;
    dropOldContents(recorder);
    const Report *report = studyConclude(recorder->study, error);
    showProgress(recorder, NULL, 0);
    if (!report)
        return false;
    RunFacts run = {recorder->command, ending, &recorder->options};
    json_t *document = documentOf(report, &run, error);
    if (!document || !documentIgnore(document, &recorder->options, error)) {
        json_decref(document);
        return false;
    }
    *findings = complaintsIn(document);
    Outcome outcome = recorder->profiling;
    if (!outcome.failed)
        record(&outcome, profileEnd(&recorder->profile, report, &outcome.latest));
    writeOutputs(recorder->outputs, document, &recorder->options, &outcome);
    closeOutputs(recorder->outputs, &outcome);
    json_decref(document);
    return succeeded(&outcome, error);
}

static bool canRender(const char *path, const json_t *document, const Options *options,
                      Error *error)
{
    if (options->foldedFile && lengthAt(document, "dominators") == 0)
        return failWith(error, "%.300s holds no dominator tree, which --folded needs", path);
    if (options->thunkGraphFile && !field(document, "thunk_graph"))
        return failWith(error, "%.300s holds no thunk graph: give --thunk-graph to the run itself",
                        path);
    return true;
}

static bool sparesInput(const char *path, const Output outputs[OUTPUT_KINDS], Error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    Output input = {.regular = true, .device = status.st_dev, .inode = status.st_ino};
    for (OutputKind kind = 0; kind < OUTPUT_KINDS; kind++)
        if (outputsCollide(&input, &outputs[kind]))
            return failWith(error, "%.300s is the report being read: write to another file", path);
    return true;
}

bool renderSavedReport(const char *path, const Options *options, size_t *findings, Error *error)
{
    *findings = 0;
    json_t *document = documentRead(path, error);
    if (!document)
        return false;
    Output outputs[OUTPUT_KINDS] = {[OUTPUT_TEXT] = outputStandard(STDOUT_FILENO)};
    Outcome outcome = {0};
    Error *latest = &outcome.latest;
    record(&outcome, documentIgnore(document, options, latest) &&
                         canRender(path, document, options, latest) &&
                         openOutputs(outputs, options, NULL, NULL, latest) &&
                         sparesInput(path, outputs, latest));
    if (!outcome.failed) {
        Options withText = *options;
        withText.leakReport = true;
        *findings = complaintsIn(document);
        writeOutputs(outputs, document, &withText, &outcome);
    }
    closeOutputs(outputs, &outcome);
    json_decref(document);
    return succeeded(&outcome, error);
}
