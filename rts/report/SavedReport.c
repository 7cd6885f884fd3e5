#include "report/SavedReport.h"

#include "report/Gate.h"
#include "report/ReportFiles.h"
#include "report/json/OtherProcesses.h"
#include "report/json/Recording.h"

#include <unistd.h>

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

static bool usesStdout(const OutputSet *set)
{
    for (size_t i = 0; i < set->count; i++)
        if (set->items[i].standard == STDOUT_FILENO)
            return true;
    return false;
}

static bool replayProcesses(json_t *document, Error *error)
{
    bool done = replayRecording(document, error);
    for (size_t i = 0; done && i < lengthAt(document, "other_processes"); i++)
        done = replayRecording(json_array_get(field(document, "other_processes"), i), error);
    return done;
}

bool renderSavedReport(const char *path, const Options *options, RunTotals *totals, Error *error)
{
    *totals = (RunTotals){0};
    json_t *saved = documentRead(path, error);
    bool ready = saved && (!options->replay || replayProcesses(saved, error));
    json_t *document = ready ? processesIgnore(saved, options, error) : NULL;
    json_decref(saved);
    if (!document)
        return false;
    Outputs outputs = {.set.makesPrivate = options->values || documentHasValues(document)};
    Failures failures = {0};
    Error *latest = &failures.latest;
    failuresCheck(&failures,
                  canRender(path, document, options, latest) &&
                      openOutputs(&outputs, options, NULL, NULL, latest) &&
                      outputSetProtect(&outputs.set, path, "the report being read", latest));
    if (!failures.any) {
        if (!outputs.of[OUTPUT_TEXT])
            sendTextTo(&outputs, usesStdout(&outputs.set) ? STDERR_FILENO : STDOUT_FILENO);
        Options withText = *options;
        withText.leakReport = true;
        *totals = runTotalsOf(document);
        writeOutputs(&outputs, document, &withText, &failures);
    }
    outputSetFinishEach(&outputs.set, &failures);
    json_decref(document);
    return failuresNone(&failures, error);
}
