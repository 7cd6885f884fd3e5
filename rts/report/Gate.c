#include "report/Gate.h"

#include "diag/HeapSize.h"
#include "report/Failures.h"
#include "report/json/OtherProcesses.h"
#include "report/text/Prose.h"

#include <stdlib.h>
#include <string.h>

enum { NAME_COLUMNS = 80 };

/* A report without "grown_bytes" has only its samples to tell. If it saw the program end, it is
 * taken to have seen it start. */
static uint64_t growthOf(const json_t *process)
{
    const json_t *samples = field(process, "samples");
    bool ended = *stringAt(field(process, "target"), "ending") && !processIsRunning(process);
    uint64_t first = countAt(json_array_get(samples, 0), "live_bytes");
    uint64_t peak = countAt(field(process, "peak"), "live_bytes");
    if (field(process, "grown_bytes"))
        return countAt(process, "grown_bytes");
    return ended ? peak : peak > first ? peak - first : 0;
}

static bool wasSeen(const json_t *process)
{
    return lengthAt(process, "samples") > 0 || countAt(field(process, "blocks"), "megablocks") > 0;
}

static bool lacksEvidence(const json_t *process)
{
    if (!wasSeen(process))
        return true;
    return json_is_false(field(process, "growth_judged")) &&
           growthOf(process) >= SLIGHT_GROWTH_BYTES;
}

static void explain(const json_t *process, Error *why)
{
    const json_t *command = field(field(process, "target"), "command");
    Text words = {0};
    textPut(&words, "the heap of ");
    textName(&words, basename(stringOf(json_array_get(command, 0))), NAME_COLUMNS);
    if (wasSeen(process)) {
        textFormat(&words,
                   " grew by %s, which was not judged: ", figureBytes(growthOf(process)).text);
        proseUnjudged(&words, process);
    } else {
        textPut(&words, " was never sampled");
    }
    failWith(why, "--leak-exitcode cannot pass this run: %.400s",
             words.failed ? "its growth was not judged" : textString(&words));
    textFree(&words);
}

RunTotals runTotalsOf(const json_t *document)
{
    RunTotals totals = processesTotals(document);
    const json_t *process;
    for (size_t i = 0; !totals.unjudged && (process = processAt(document, i)); i++)
        if ((totals.unjudged = lacksEvidence(process)))
            explain(process, &totals.whyUnjudged);
    return totals;
}

/* A program that fails keeps its own status, which says more than ours would. */
int gateExitStatus(const Options *options, const RunTotals *totals, int status)
{
    bool hasGate = options->leakExitCode >= 0, hasBudget = options->maxLive > 0;
    if (hasGate && totals->findings > 0)
        return options->leakExitCode;
    if (totals->unseen && !totals->overBudget && (hasGate || hasBudget))
        return EXIT_NO_VERDICT;
    if (status != 0)
        return status;
    if (hasBudget && totals->overBudget)
        return EXIT_FAILURE;
    if (!hasGate || !totals->unjudged)
        return 0;
    sayError(&totals->whyUnjudged);
    return EXIT_NO_VERDICT;
}
