#include "report/json/OtherProcesses.h"

#include "base/Pool.h"
#include "diag/HeapSize.h"
#include "report/Vocabulary.h"
#include "report/text/Prose.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DOCUMENTS = 100, NAME_COLUMNS = 80 };

const json_t *processAt(const json_t *document, size_t index)
{
    return index == 0 ? document : json_array_get(field(document, "other_processes"), index - 1);
}

bool processIsRunning(const json_t *document)
{
    return strcmp(stringAt(field(document, "target"), "ending"), STILL_RUNNING) == 0;
}

bool documentIsOfRun(const json_t *document)
{
    return *stringAt(field(document, "target"), "ending") &&
           (!processIsRunning(document) || lengthAt(document, "samples") > 1);
}

const json_t *processLatestSample(const json_t *document)
{
    return json_array_get(field(document, "samples"), lengthAt(document, "samples") - 1);
}

static size_t complaintsIn(const json_t *document)
{
    return lengthAt(document, "findings") + (countAt(field(document, "sanity"), "fault_count") > 0);
}

static double unseenSeconds(const json_t *document)
{
    return realAt(field(document, "target"), "unseen_seconds");
}

bool processIsNotable(const json_t *document)
{
    return complaintsIn(document) > 0 || unseenSeconds(document) > 0;
}

/* A report without "grown_bytes" has only its samples to tell. If it saw the program end, it is
 * taken to have seen it start. */
uint64_t processGrowth(const json_t *process)
{
    const json_t *samples = field(process, "samples");
    bool ended = *stringAt(field(process, "target"), "ending") && !processIsRunning(process);
    uint64_t first = countAt(json_array_get(samples, 0), "live_bytes");
    uint64_t peak = countAt(field(process, "peak"), "live_bytes");
    if (field(process, "grown_bytes"))
        return countAt(process, "grown_bytes");
    return ended ? peak : peak > first ? peak - first : 0;
}

bool processWasSeen(const json_t *process)
{
    return lengthAt(process, "samples") > 0 || countAt(field(process, "blocks"), "megablocks") > 0;
}

bool processLacksEvidence(const json_t *process)
{
    if (!processWasSeen(process) || flagAt(process, "end_unseen"))
        return true;
    return json_is_false(field(process, "growth_judged")) &&
           processGrowth(process) >= SLIGHT_GROWTH_BYTES;
}

RunTotals processesTotals(const json_t *document)
{
    RunTotals totals = {0};
    const json_t *process;
    for (size_t i = 0; (process = processAt(document, i)); i++) {
        totals.findings += complaintsIn(process);
        totals.unseen |= unseenSeconds(process) > 0;
        totals.unjudged |= processLacksEvidence(process);
        for (size_t j = 0; j < lengthAt(process, "findings"); j++)
            totals.overBudget |=
                strcmp(stringAt(json_array_get(field(process, "findings"), j), "kind"),
                       findingKindName(FINDING_OVER_BUDGET)) == 0;
    }
    return totals;
}

typedef enum Standing { LAUNCHER, NO_FINDING, UNSURE_FINDING, SURE_FINDING, CORRUPT } Standing;

/* A document's findings come most important first. */
static Standing standingOf(const json_t *document, uint64_t *bytes)
{
    const json_t *finding = json_array_get(field(document, "findings"), 0);
    *bytes = finding ? countAt(finding, "bytes") : documentPeakBytes(document);
    if (complaintsIn(document) > lengthAt(document, "findings"))
        return CORRUPT;
    if (finding)
        return *stringAt(finding, "doubt") ? UNSURE_FINDING : SURE_FINDING;
    return flagAt(field(document, "target"), "launcher") ? LAUNCHER : NO_FINDING;
}

/* The more important comes first. */
static int compareDocuments(const void *left, const void *right)
{
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
    uint64_t aBytes, bBytes;
    Standing aStanding = standingOf(a, &aBytes), bStanding = standingOf(b, &bBytes);
    if (aStanding != bStanding)
        return COMPARE(bStanding, aStanding);
    if (aBytes != bBytes)
        return COMPARE(bBytes, aBytes);
    return COMPARE(countAt(field(a, "target"), "pid"), countAt(field(b, "target"), "pid"));
}

bool processesKeep(json_t *documents, json_t *document, size_t *dropped)
{
    if (json_array_append(documents, document) != 0)
        return false;
    json_t *least = NULL;
    size_t count = json_array_size(documents), leastAt = 0;
    bool keepsUnjudged = false;
    for (size_t i = 0; count > MAX_DOCUMENTS && i < count; i++) {
        json_t *other = json_array_get(documents, i);
        if (!keepsUnjudged && processLacksEvidence(other)) {
            keepsUnjudged = true;
        } else if (!processIsNotable(other) && (!least || compareDocuments(&other, &least) > 0)) {
            least = other;
            leastAt = i;
        }
    }
    *dropped += least && json_array_remove(documents, leastAt) == 0;
    return true;
}

json_t *processesCombine(json_t *documents, json_t *notes, Error *error)
{
    size_t count = json_array_size(documents);
    bool unfinished = false;
    json_t **sorted = calloc(count, sizeof *sorted);
    bool ok = sorted != NULL;
    for (size_t i = 0; ok && i < count; i++) {
        sorted[i] = json_array_get(documents, i);
        ok = json_object_set_new(sorted[i], "other_processes", json_array()) == 0;
        json_object_del(sorted[i], "run_notes");
        json_object_del(sorted[i], "unused_ignores");
        unfinished |= flagAt(sorted[i], "unfinished");
    }
    if (ok)
        sortArray(sorted, count, sizeof *sorted, compareDocuments);
    for (size_t i = 1; ok && i < count; i++)
        ok = json_array_append(field(sorted[0], "other_processes"), sorted[i]) == 0;
    ok = ok && (json_array_size(notes) == 0 || json_object_set(sorted[0], "run_notes", notes) == 0);
    ok = ok && (!unfinished || json_object_set_new(sorted[0], "unfinished", json_true()) == 0);
    json_t *top = ok ? json_incref(sorted[0]) : NULL;
    free(sorted);
    if (!top)
        failNoMemory(error);
    return top;
}

void proseUnseen(Text *out, const json_t *document)
{
    const json_t *process, *longest = NULL;
    size_t count = 0;
    for (size_t i = 0; (process = processAt(document, i)); i++) {
        count += unseenSeconds(process) > 0;
        longest = unseenSeconds(process) > unseenSeconds(longest) ? process : longest;
    }
    if (!longest)
        return;
    const json_t *target = field(longest, "target");
    double unseen = unseenSeconds(longest), whole = fmax(realAt(target, "seconds"), unseen);
    textFormat(out, "%.0f%% of the run of ", ceil(100 * (unseen / whole)));
    textName(out, basename(stringOf(json_array_get(field(target, "command"), 0))), NAME_COLUMNS);
    textFormat(out, " (%s) was not seen", figureSeconds(unseen).text);
    if (count > 1)
        textFormat(out, ", nor all of %s", figureOf(count - 1, "other run").text);
}

void proseProcess(Text *out, const json_t *document)
{
    textFormat(out, "process %" PRIu64 ": ", countAt(field(document, "target"), "pid"));
    proseVerdict(out, document);
}
