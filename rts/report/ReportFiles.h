/* The files that the flags ask for, and the rendering of a document into each. Only rts/report
 * uses this header. */
#pragma once

#include "report/OutputSet.h"
#include "report/Render.h"
#include "report/export/Metrics.h"

/* The text comes last, so that it follows the rest on a stream that they share. */
typedef enum OutputKind {
    OUTPUT_PROFILE,
    OUTPUT_SETS,
    OUTPUT_EVENTLOG,
    OUTPUT_JSON,
    OUTPUT_HTML,
    OUTPUT_FOLDED,
    OUTPUT_THUNK_GRAPH,
    OUTPUT_SARIF,
    OUTPUT_METRICS,
    OUTPUT_TEXT,
    OUTPUT_KINDS
} OutputKind;

/* An output that the flags do not ask for is NULL, and one that has been refused is closed. */
typedef struct Outputs {
    OutputSet set;
    Output *of[OUTPUT_KINDS];
    Output standard;    /* for the text, if it has no file */
    OwnCost cost;       /* for the metrics */
    unsigned logsBegun; /* how many processes have begun an eventlog */
} Outputs;

static inline bool isOpen(const Output *output)
{
    return output && output->path;
}

/* NAME.hp for OUTPUT_PROFILE, and NAME.prof for OUTPUT_SETS. */
const char *profilePath(Pool *pool, OutputKind kind, const char *name);
/* `profile` and `sets` are the paths of a heap profile, or NULL. */
bool openOutputs(Outputs *outputs, const Options *options, const char *profile, const char *sets,
                 Error *error);
/* STDOUT_FILENO or STDERR_FILENO. */
void sendTextTo(Outputs *outputs, int descriptor);
TextStyle styleFor(const json_t *document, const Options *options, const Output *output);
/* Writes each open output that is rendered from the document. */
void writeOutputs(Outputs *outputs, const json_t *document, const Options *options,
                  Failures *failures);

bool hasRenewableOutput(const Outputs *outputs);
/* For an unfinished report: writes the files that can say so, and that a later report can replace.
 * If the user has `asked` for it, the text is written even to a stream. */
void renewOutputs(Outputs *outputs, const json_t *document, const Options *options, bool asked,
                  Failures *failures);
