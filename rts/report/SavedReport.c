#include "report/SavedReport.h"

#include "report/Gate.h"
#include "report/Ignore.h"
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

/* Which process matters most may change, so they are combined anew. */
static json_t *applyRules(json_t *document, const IgnoreRules *rules, Error *error)
{
    if (lengthAt(document, "other_processes") == 0)
        return ignoreApply(rules, document, error) ? json_incref(document) : NULL;
    json_t *documents = json_array(), *notes = json_incref(field(document, "run_notes"));
    json_t *unused = json_incref(field(document, "unused_ignores"));
    bool ok = (json_array_append(documents, document) == 0 &&
               json_array_extend(documents, field(document, "other_processes")) == 0) ||
              failNoMemory(error);
    for (size_t i = 0; ok && i < json_array_size(documents); i++)
        ok = ignoreApply(rules, json_array_get(documents, i), error);
    json_t *combined = ok ? processesCombine(documents, notes, error) : NULL;
    if (combined && unused && json_object_set(combined, "unused_ignores", unused) != 0) {
        json_decref(combined);
        combined = NULL;
        failNoMemory(error);
    }
    json_decref(unused);
    json_decref(documents);
    json_decref(notes);
    return combined;
}

static json_t *readReport(const char *path, const Options *options, Error *error)
{
    IgnoreRules rules;
    json_t *saved = ignoreLoad(&rules, options, error) ? documentRead(path, error) : NULL;
    bool ready = saved && (!options->replay || replayProcesses(saved, error));
    json_t *document = ready ? applyRules(saved, &rules, error) : NULL;
    if (document && !ignoreListUnused(&rules, document, error)) {
        json_decref(document);
        document = NULL;
    }
    json_decref(saved);
    ignoreFree(&rules);
    return document;
}

bool renderSavedReport(const char *path, const Options *options, RunTotals *totals, Error *error)
{
    *totals = (RunTotals){0};
    json_t *document = readReport(path, options, error);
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
