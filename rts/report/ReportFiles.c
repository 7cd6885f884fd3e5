#include "report/ReportFiles.h"

#include "report/Render.h"

#include <stdlib.h>

void sendTextTo(Outputs *outputs, int descriptor)
{
    outputs->standard = outputStandard(descriptor);
    outputs->of[OUTPUT_TEXT] = &outputs->standard;
}

bool openOutputs(Outputs *outputs, const Options *options, const char *profile, const char *sets,
                 Error *error)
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
    for (OutputKind kind = 0; kind < OUTPUT_KINDS; kind++)
        if (paths[kind] && !(outputs->of[kind] = outputSetAdd(&outputs->set, paths[kind], error)))
            return false;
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

void writeOutputs(Outputs *outputs, const json_t *document, const Options *options,
                  Outcome *outcome)
{
    static void (*const RENDERERS[OUTPUT_KINDS])(Text *, const json_t *) = {
        [OUTPUT_JSON] = renderJson,
        [OUTPUT_HTML] = renderHtml,
        [OUTPUT_FOLDED] = renderFolded,
        [OUTPUT_THUNK_GRAPH] = renderThunkGraph,
    };
    for (OutputKind kind = OUTPUT_JSON; kind < OUTPUT_KINDS; kind++) {
        if (!isOpen(outputs->of[kind]))
            continue;
        Text text = {0};
        if (kind == OUTPUT_TEXT) {
            TextStyle style = styleFor(document, options, outputs->of[kind]);
            renderText(&text, document, &style);
        } else {
            RENDERERS[kind](&text, document);
        }
        if (options->hideAddresses && kind != OUTPUT_JSON)
            textHideAddresses(&text);
        record(outcome, outputReplace(outputs->of[kind], &text, &outcome->latest));
        textFree(&text);
    }
}
