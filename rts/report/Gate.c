#include "report/Gate.h"

#include "report/Failures.h"
#include "report/json/OtherProcesses.h"
#include "report/text/Prose.h"

#include <stdlib.h>
#include <string.h>

enum { NAME_COLUMNS = 80 };

static void explain(const json_t *process, Error *why)
{
    const json_t *command = field(field(process, "target"), "command");
    Text words = {0};
    textPut(&words, "the heap of ");
    textName(&words, basename(stringOf(json_array_get(command, 0))), NAME_COLUMNS);
    if (flagAt(process, "end_unseen")) {
        textPut(&words, " may have grown unseen: ");
        proseUnjudged(&words, process);
    } else if (processWasSeen(process)) {
        textFormat(&words,
                   " grew by %s, which was not judged: ", figureBytes(processGrowth(process)).text);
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
    for (size_t i = 0; (process = processAt(document, i)); i++)
        if (processLacksEvidence(process)) {
            explain(process, &totals.whyUnjudged);
            break;
        }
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
