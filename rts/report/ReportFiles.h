/* The files that the flags ask for, and the rendering of a document into each. For rts/report only.
 */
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
    OUTPUT_METRICS,
    OUTPUT_TEXT,
    OUTPUT_KINDS
} OutputKind;

/* The first failure of several steps that all go ahead. */
typedef struct Outcome {
    bool failed;
    Error first, latest;
} Outcome;

/* An output that the flags do not ask for is NULL, and one that has been refused is closed. */
typedef struct Outputs {
    OutputSet set;
    Output *of[OUTPUT_KINDS];
    Output standard; /* for the text, if it has no file */
    OwnCost cost;    /* for the metrics */
} Outputs;

static inline void record(Outcome *outcome, bool done)
{
    if (!done && !outcome->failed) {
        outcome->failed = true;
        outcome->first = outcome->latest;
    }
}

static inline bool succeeded(const Outcome *outcome, Error *error)
{
    if (outcome->failed)
        *error = outcome->first;
    return !outcome->failed;
}

static inline bool isOpen(const Output *output)
{
    return output && output->path;
}

/* `profile` and `sets` are the paths of a heap profile, or NULL. */
bool openOutputs(Outputs *outputs, const Options *options, const char *profile, const char *sets,
                 Error *error);
/* STDOUT_FILENO or STDERR_FILENO. */
void sendTextTo(Outputs *outputs, int descriptor);
TextStyle styleFor(const json_t *document, const Options *options, const Output *output);
/* Writes each open output that is rendered from the document. */
void writeOutputs(Outputs *outputs, const json_t *document, const Options *options,
                  Outcome *outcome);

bool hasRenewableOutput(const Outputs *outputs);
/* For an unfinished report: writes the files that can say so, and that a later report can replace.
 * If the user has `asked` for it, the text is written even to a stream. */
void renewOutputs(Outputs *outputs, const json_t *document, const Options *options, bool asked,
                  Outcome *outcome);
