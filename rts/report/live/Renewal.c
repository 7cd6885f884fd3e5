/* Renews a recorder's files while the run goes on.
 *
 * A whole document costs too much to build after each sample. So after a sample we only glance: we
 * build a brief one, which is enough for the summary and to see whether a finding is new. No
 * document is kept between calls. */
#include "base/Clock.h"
#include "report/RecorderState.h"
#include "report/json/OtherProcesses.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double DEFAULT_SECONDS = 10, LEAST_GLANCE_GAP = 0.1;
/* The part of a processor that glances may take, and so may renewals at the default interval. */
static const double COST_SHARE = 0.005;
enum { LIVE_SAMPLES = 128, MAX_FINDINGS_SEEN = 4096 };

static bool renewsFiles(const Recorder *run)
{
    return run->options.reportEvery != 0 && hasRenewableOutput(&run->outputs);
}

static double nextRenewal(const Recorder *run, double cost)
{
    double every = run->options.reportEvery;
    return clockNow() + (every >= 0 ? every : fmax(DEFAULT_SECONDS, cost / COST_SHARE));
}

void renewalBegin(Recorder *recorder)
{
    recorder->origin = clockNow();
    recorder->renewal.due = nextRenewal(recorder, 0);
}

void renewalEnd(Recorder *run)
{
    summaryErase(&run->renewal.summary);
    tableFree(&run->renewal.findingsSeen);
    run->renewal.isOver = true;
}

void recorderShowSummary(Recorder *run)
{
    Output terminal = outputStandard(STDERR_FILENO);
    run->renewal.showsSummary = outputIsTerminal(&terminal);
}

/* Thins the samples evenly, and keeps the last. */
static void abridge(Report *report, bool brief, Pool *pool)
{
    size_t all = report->sampleCount, most = brief ? 1 : LIVE_SAMPLES;
    Sample *kept = all > most ? poolAlloc(pool, most, sizeof *kept) : NULL;
    for (size_t i = 0; kept && i < most; i++)
        kept[i] = report->samples[(i + 1) * all / most - 1];
    if (kept) {
        report->samples = kept;
        report->sampleCount = most;
    }
    if (brief) {
        report->holdingCount = report->dominatorCount = report->megablocks.count = 0;
        report->peak.censusCount = report->peak.retainerCount = report->blocks.lostGroupCount = 0;
        report->history = NULL;
    }
}

static bool markUnfinished(json_t *document, Error *error)
{
    return json_object_set_new(document, "unfinished", json_true()) == 0 || failNoMemory(error);
}

static bool addRunning(json_t *documents, Recorder *recorder, bool brief, Error *error)
{
    const Report *whole = studyConclude(recorder->study, error);
    if (!whole)
        return false;
    Pool pool = {0};
    Report report = *whole;
    abridge(&report, brief, &pool);
    RunFacts run = {recorder->command, STILL_RUNNING, &recorder->options};
    ProcessFacts facts = {recorder->pid ?: getpid(), .seconds = clockNow() - recorder->origin};
    json_t *document = documentOf(&report, &run, error);
    poolFree(&pool);
    bool done = document && markUnfinished(document, error) &&
                documentIgnore(document, &recorder->options, error) &&
                documentSetProcess(document, &facts, error) &&
                (json_array_append(documents, document) == 0 || failNoMemory(error));
    json_decref(document);
    return done;
}

/* Combining changes the documents, so those of finished programs are copied first. */
static json_t *documentSoFar(Recorder *run, bool brief, Error *error)
{
    json_t *documents = json_array();
    bool done = true;
    for (size_t i = 0; done && i < json_array_size(run->documents); i++)
        done =
            json_array_append_new(documents, json_copy(json_array_get(run->documents, i))) == 0 ||
            failNoMemory(error);
    for (size_t i = 0; done && i < run->running.count; i++)
        done = addRunning(documents, run->running.items[i], brief, error);
    if (done && run->sampled)
        done = addRunning(documents, run, brief, error);
    json_t *document = done ? processesCombine(documents, run->notes, error) : NULL;
    json_decref(documents);
    if (!document || markUnfinished(document, error))
        return document;
    json_decref(document);
    return NULL;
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

static bool hasNews(const Recorder *run)
{
    bool news = run->hasNews;
    for (size_t i = 0; i < run->running.count; i++)
        news |= run->running.items[i]->hasNews;
    return news;
}

static double glanceDue(const Recorder *run)
{
    bool wanted = renewsFiles(run) || run->renewal.showsSummary;
    return wanted && hasNews(run) ? run->renewal.glanceDue : INFINITY;
}

double recorderRenewalDue(const Recorder *run)
{
    if (run->renewal.isOver)
        return INFINITY;
    return fmin(glanceDue(run), renewsFiles(run) ? run->renewal.due : INFINITY);
}

/* True if a finding is new. */
static bool glance(Recorder *run, Outcome *outcome)
{
    Renewal *renewal = &run->renewal;
    double began = threadSeconds();
    run->hasNews = false;
    for (size_t i = 0; i < run->running.count; i++)
        run->running.items[i]->hasNews = false;
    json_t *document = documentSoFar(run, true, &outcome->latest);
    record(outcome, document != NULL);
    bool found = hasNewFinding(&renewal->findingsSeen, document);
    if (document && renewal->showsSummary)
        summaryDraw(&renewal->summary, document, &run->options);
    json_decref(document);
    renewal->glanceDue =
        clockNow() + fmax(LEAST_GLANCE_GAP, (threadSeconds() - began) / COST_SHARE);
    return found;
}

static void renew(Recorder *run, bool asked, Outcome *outcome)
{
    Renewal *renewal = &run->renewal;
    double began = threadSeconds();
    json_t *document = documentSoFar(run, false, &outcome->latest);
    record(outcome, document != NULL);
    hasNewFinding(&renewal->findingsSeen, document);
    if (asked) { /* the text may take the summary's place */
        summaryErase(&renewal->summary);
        run->hasNews = true;
    }
    run->outputs.cost = recorderCost(run);
    if (document)
        renewOutputs(&run->outputs, document, &run->options, asked, outcome);
    json_decref(document);
    renewal->due = nextRenewal(run, threadSeconds() - began);
}

bool recorderRenew(Recorder *run, bool asked, Error *error)
{
    Renewal *renewal = &run->renewal;
    if (renewal->isOver)
        return true;
    if (!run->sampled && run->running.count == 0 && json_array_size(run->documents) == 0) {
        run->hasNews = false;
        renewal->due = clockNow() < renewal->due ? renewal->due : nextRenewal(run, 0);
        return true;
    }
    Outcome outcome = {0};
    bool found = clockNow() >= glanceDue(run) && glance(run, &outcome);
    if (asked || (renewsFiles(run) && (found || clockNow() >= renewal->due)))
        renew(run, asked, &outcome);
    else if (!outcome.failed)
        return true;
    bool known = renewal->isFailing && !asked;
    renewal->isFailing = outcome.failed;
    if (outcome.failed && !known)
        summaryErase(&renewal->summary);
    return known || succeeded(&outcome, error);
}
