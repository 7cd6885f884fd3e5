/* A study's life, its notes and its report. StudySample.c analyses each heap. */
#include "diag/StudyState.h"

#include "diag/leaks/Findings.h"

#include <math.h>

Study *studyOpen(const StudyOptions *options, Error *error)
{
    Study *study = calloc(1, sizeof *study);
    if (!study) {
        failNoMemory(error);
        return NULL;
    }
    study->options = *options;
    if (!options->workStack)
        study->options.workStack = DEFAULT_WORK_STACK;
    study->budget.limit = options->maxLive;
    study->size.awaitsBaseline = options->joinsLate;
    study->retainers.strings = &study->strings;
    study->retainers.setLimit = options->setLimit ? options->setLimit : DEFAULT_SET_LIMIT;
    study->report.runtime = study->report.version = "";
    return study;
}

void studyClose(Study *study)
{
    if (!study)
        return;
    stringsFree(&study->strings);
    timelineFree(&study->timeline);
    retainerProfilerFree(&study->retainers);
    historyFree(&study->history);
    suspectLogFree(&study->suspects);
    blackholeLogFree(&study->blackholes);
    Pool *pools[] = {&study->samplePool,      &study->conclusions,     &study->blockTotals.pool,
                     &study->dominators.pool, &study->thunkGraph.pool, &study->megablocks.pool};
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        poolFree(pools[i]);
    poolFree(&study->waste.pool);
    poolFree(&study->faults);
    poolFree(&study->budget.pool);
    free(study->notes.texts.items);
    free(study);
}

void studyRefusal(Study *study, const Error *refusal)
{
    Sanity *kept = &study->report.sanity;
    if (!study->options.sanity || kept->faultCount > 0 || refusal->kind != ERROR_CORRUPT_HEAP)
        return;
    const char *fault = poolString(&study->faults, refusal->message);
    const char **faults = poolCopy(&study->faults, &fault, 1, sizeof fault);
    *kept = (Sanity){.checked = true, 1, faults, faults != NULL};
}

void studyPassTime(Study *study, const SampleFacts *facts)
{
    study->history.endClock = fmax(study->history.endClock, facts->seconds - facts->stalledSeconds);
}

void studyAddWait(Study *study, const Heap *heap, const Wait *wait)
{
    logWait(&study->blackholes, heap, &study->strings, wait);
}

bool studySuspects(Study *study, Heap *heap, const Sightings *sightings, Suspects *suspects)
{
    logSightings(&study->suspects, &study->history, heap, &study->strings, sightings->items,
                 sightings->count);
    return study->options.findings &&
           findSuspects(&study->suspects, &study->history, heap, suspects);
}

void studyCannotWatch(Study *study, const char *note)
{
    study->suspects.obstacle = stringsKeep(&study->strings, note);
}

void studyTrustFewSamples(Study *study)
{
    study->history.deliberate = true;
}

bool studySeesRise(const Study *study)
{
    return study->seesRise;
}

void studyProgramFinished(Study *study)
{
    study->history.finished = true;
}

const char *studySourceFolder(const Study *study)
{
    return study->options.sourceFolder;
}

void studyNote(Study *study, const char *text)
{
    notesAdd(&study->notes, &study->strings, text);
}

void studyNoteSkipped(Study *study, const Error *cause)
{
    if (cause->kind == ERROR_NO_MEMORY)
        heapSizeLackMemory(&study->size);
    notesAddSkipped(&study->notes, &study->strings, cause);
}

static Finding lostBlocks(const BlockTotals *totals)
{
    Finding finding = {FINDING_LOST_BLOCKS, CAUSE_NEVER_FREED, .bytes = totals->lost * BLOCK_BYTES,
                       .count = totals->lost};
    if (totals->lostGroupCount > 0)
        finding.place.location = totals->lostGroups[0].allocatedBy;
    return finding;
}

const Report *studyConclude(Study *study, Error *error)
{
    Report *report = &study->report;
    report->samples = study->timeline.samples.items;
    report->sampleCount = study->timeline.samples.count;
    report->samplesTaken = study->timeline.taken;
    report->peak = study->timeline.peak;
    uint64_t usable = study->peakMegablocks * USABLE_BLOCKS;
    report->megablocks.peakMegablocks = study->peakMegablocks;
    report->megablocks.peakUnusedBytes =
        usable > study->peakBlocks ? (usable - study->peakBlocks) * BLOCK_BYTES : 0;
    report->megablocks.peakIsExact = study->peakIsExact;
    poolFree(&study->conclusions);
    if (study->options.blackholes)
        report->blackholes = summariseBlackholes(&study->blackholes, &study->conclusions);
    Finding others[3];
    size_t count = findContention(&report->blackholes, study->sample.facts.seconds,
                                  &study->conclusions, &others[0]);
    if (report->blocks.lost > 0)
        others[count++] = lostBlocks(&report->blocks);
    count += findOverBudget(&study->budget, &study->conclusions, &others[count]);
    /* These two can change with each sample, so they are not among the study's own notes. */
    const char *onGrowth =
        drawFindings(&study->history, others, count, &study->conclusions, report);
    heapSizeReport(&study->size, report);
    const char *first[] = {
        onGrowth, lacksWriters(&study->suspects, report) ? study->suspects.obstacle : NULL};
    notesList(&study->notes, first, COUNT_OF(first), &study->conclusions, report);
    if (study->conclusions.failed || studyRanOutOfMemory(study)) {
        failNoMemory(error);
        return NULL;
    }
    return report;
}
