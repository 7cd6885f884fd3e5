#include "report/live/Renewal.h"

#include "base/Clock.h"
#include "report/json/OtherProcesses.h"

#include <math.h>
#include <string.h>

static const double DEFAULT_SECONDS = 10, LEAST_PREVIEW_GAP = 0.1;
/* The part of a processor that previews may take, and so may the files at the default interval. */
static const double COST_SHARE = 0.005;
enum { MAX_FINDINGS_SEEN = 4096 };

static bool renewsFiles(const Renewal *renewal)
{
    return renewal->options->reportEvery != 0 && hasRenewableOutput(renewal->outputs);
}

static void scheduleFiles(Renewal *renewal, double cost)
{
    double every = renewal->options->reportEvery;
    renewal->filesDue =
        clockNow() + (every >= 0 ? every : fmax(DEFAULT_SECONDS, cost / COST_SHARE));
}

void renewalBegin(Renewal *renewal, const Options *options, Outputs *outputs)
{
    *renewal = (Renewal){.options = options, .outputs = outputs};
    scheduleFiles(renewal, 0);
}

void renewalEnd(Renewal *renewal)
{
    summaryErase(&renewal->summary);
    tableFree(&renewal->findingsSeen);
    renewal->isOver = true;
}

static double previewDue(const Renewal *renewal, uint64_t events)
{
    bool wanted = renewsFiles(renewal) || renewal->showsSummary;
    bool outdated = events != renewal->eventsPreviewed || renewal->summaryIsErased;
    return wanted && outdated ? renewal->previewDue : INFINITY;
}

double renewalDue(const Renewal *renewal, uint64_t events)
{
    if (renewal->isOver)
        return INFINITY;
    return fmin(previewDue(renewal, events), renewsFiles(renewal) ? renewal->filesDue : INFINITY);
}

void renewalSkip(Renewal *renewal, uint64_t events)
{
    renewal->eventsPreviewed = events;
    renewal->summaryIsErased = false;
    if (clockNow() >= renewal->filesDue)
        scheduleFiles(renewal, 0);
}

static bool isNew(Table *seen, uint64_t key)
{
    if (tableFind(seen, key))
        return false;
    if (seen->count >= MAX_FINDINGS_SEEN)
        tableFree(seen);
    tablePut(seen, key, 0); /* if that fails, the files are only renewed once more */
    return true;
}

static bool hasNewFinding(Table *seen, const json_t *document)
{
    static const char *const KEYS[] = {"kind", "location", "name", "subject", "doubt"};
    bool found = false;
    const json_t *process;
    for (size_t i = 0; (process = processAt(document, i)); i++) {
        if (countAt(field(process, "sanity"), "fault_count") > 0)
            found |= isNew(seen, 0);
        for (size_t j = 0; j < lengthAt(process, "findings"); j++) {
            const json_t *finding = json_array_get(field(process, "findings"), j);
            uint64_t key = lengthAt(process, "findings");
            for (size_t k = 0; k < COUNT_OF(KEYS); k++)
                key = hashText(key, stringAt(finding, KEYS[k]), strlen(stringAt(finding, KEYS[k])));
            found |= isNew(seen, key);
        }
    }
    return found;
}

/* The processor time since the last step, which includes the building of this one's document. */
static double endStep(Renewal *renewal)
{
    double began = renewal->stepBegan;
    renewal->stepBegan = threadSeconds();
    return renewal->stepBegan - began;
}

void renewalStart(Renewal *renewal, bool asked)
{
    renewal->asked = asked;
    renewal->hasNewFinding = renewal->wrote = false;
    renewal->stepBegan = threadSeconds();
    renewal->failures = (Failures){.quiet = renewal->isFailing && !asked};
}

bool renewalWantsPreview(const Renewal *renewal, uint64_t events)
{
    return clockNow() >= previewDue(renewal, events);
}

void renewalPreview(Renewal *renewal, json_t *brief, uint64_t events)
{
    renewal->eventsPreviewed = events;
    renewal->summaryIsErased = false;
    renewal->hasNewFinding = hasNewFinding(&renewal->findingsSeen, brief);
    if (failuresCheck(&renewal->failures, brief != NULL) && renewal->showsSummary)
        summaryDraw(&renewal->summary, brief, renewal->options);
    json_decref(brief);
    renewal->previewDue = clockNow() + fmax(LEAST_PREVIEW_GAP, endStep(renewal) / COST_SHARE);
}

bool renewalWantsFiles(const Renewal *renewal)
{
    return renewal->asked ||
           (renewsFiles(renewal) && (renewal->hasNewFinding || clockNow() >= renewal->filesDue));
}

void renewalWrite(Renewal *renewal, json_t *document)
{
    renewal->wrote = true;
    hasNewFinding(&renewal->findingsSeen, document);
    if (renewal->asked) { /* the text may take the summary's place */
        summaryErase(&renewal->summary);
        renewal->summaryIsErased = true;
    }
    if (failuresCheck(&renewal->failures, document != NULL))
        renewOutputs(renewal->outputs, document, renewal->options, renewal->asked,
                     &renewal->failures);
    json_decref(document);
    scheduleFiles(renewal, endStep(renewal));
}

bool renewalSucceeded(Renewal *renewal, Error *error)
{
    const Failures *failures = &renewal->failures;
    if (renewal->wrote || failures->any)
        renewal->isFailing = failures->any;
    if (failures->quiet || failuresNone(failures, error))
        return true;
    summaryErase(&renewal->summary);
    return false;
}
