#include "report/ReportFiles.h"

#include <stdlib.h>

void sendTextTo(Outputs *outputs, int descriptor)
{
    outputs->standard = outputStandard(descriptor);
    outputs->of[OUTPUT_TEXT] = &outputs->standard;
}

const char *profilePath(Pool *pool, OutputKind kind, const char *name)
{
    return poolFormat(pool, "%s.%s", name, kind == OUTPUT_SETS ? "prof" : "hp");
}

bool openOutputs(Outputs *outputs, const Options *options, const char *profile, const char *sets,
                 Error *error)
{
    const char *paths[OUTPUT_KINDS] = {
        [OUTPUT_PROFILE] = profile,
        [OUTPUT_SETS] = sets,
        [OUTPUT_EVENTLOG] = options->eventlogFile,
        [OUTPUT_JSON] = options->jsonFile,
        [OUTPUT_HTML] = options->htmlFile,
        [OUTPUT_FOLDED] = options->foldedFile,
        [OUTPUT_THUNK_GRAPH] = options->thunkGraphFile,
        [OUTPUT_SARIF] = options->sarifFile,
        [OUTPUT_METRICS] = options->metricsFile,
        [OUTPUT_TEXT] = options->leakReportFile,
    };
    for (OutputKind kind = 0; kind < OUTPUT_KINDS; kind++)
        if (paths[kind] && !(outputs->of[kind] = outputSetAdd(&outputs->set, paths[kind], error)))
            return false;
    for (size_t i = 0; i < options->ignoreFileCount; i++)
        if (!outputSetProtect(&outputs->set, options->ignoreFiles[i], "the file of --ignore-file",
                              error))
            return false;
    return true;
}

TextStyle styleFor(const json_t *document, const Options *options, const Output *output)
{
    const json_t *requested = field(document, "requested");
    return (TextStyle){
        .colour = outputWantsColour(output),
        .leaks = options->leakReport,
        .gates = options->leakExitCode >= 0 || options->ignoreFileCount > 0,
        .complete = options->leakReportFile != NULL,
        .fragmentation = options->fragmentation || flagAt(requested, "fragmentation"),
        .blackholes = options->blackholes || flagAt(requested, "blackholes"),
        .sanity = options->sanity || flagAt(requested, "sanity"),
        .retainers = options->profileRetainers || flagAt(requested, "retainers"),
        .columns = outputColumns(output),
    };
}

static bool writeOutput(Outputs *outputs, OutputKind kind, const json_t *document,
                        const Options *options, Error *error)
{
    static void (*const RENDERERS[OUTPUT_KINDS])(Text *, const json_t *) = {
        [OUTPUT_JSON] = renderJson,     [OUTPUT_HTML] = renderHtml,
        [OUTPUT_FOLDED] = renderFolded, [OUTPUT_THUNK_GRAPH] = renderThunkGraph,
        [OUTPUT_SARIF] = renderSarif,
    };
    Text text = {0};
    if (kind == OUTPUT_TEXT) {
        TextStyle style = styleFor(document, options, outputs->of[kind]);
        renderText(&text, document, &style);
    } else if (kind == OUTPUT_METRICS) {
        renderMetrics(&text, document, options->metricsFile, &outputs->cost);
    } else {
        RENDERERS[kind](&text, document);
    }
    if (options->hideAddresses && kind != OUTPUT_JSON && kind != OUTPUT_SARIF &&
        kind != OUTPUT_METRICS)
        textHideAddresses(&text);
    bool written = outputReplace(outputs->of[kind], &text, error);
    textFree(&text);
    return written;
}

void writeOutputs(Outputs *outputs, const json_t *document, const Options *options,
                  Failures *failures)
{
    for (OutputKind kind = OUTPUT_JSON; kind < OUTPUT_KINDS; kind++)
        if (isOpen(outputs->of[kind]))
            failuresCheck(failures,
                          writeOutput(outputs, kind, document, options, &failures->latest));
}

static bool isRenewable(const Outputs *outputs, OutputKind kind)
{
    return isOpen(outputs->of[kind]) && outputs->of[kind]->isFile &&
           (kind == OUTPUT_JSON || kind == OUTPUT_HTML || kind == OUTPUT_METRICS ||
            kind == OUTPUT_TEXT);
}

bool hasRenewableOutput(const Outputs *outputs)
{
    bool found = false;
    for (OutputKind kind = OUTPUT_JSON; kind < OUTPUT_KINDS; kind++)
        found |= isRenewable(outputs, kind);
    return found;
}

void renewOutputs(Outputs *outputs, const json_t *document, const Options *options, bool asked,
                  Failures *failures)
{
    for (OutputKind kind = OUTPUT_JSON; kind < OUTPUT_KINDS; kind++)
        if (isRenewable(outputs, kind) ||
            (asked && kind == OUTPUT_TEXT && isOpen(outputs->of[kind])))
            failuresCheck(failures,
                          writeOutput(outputs, kind, document, options, &failures->latest));
}
