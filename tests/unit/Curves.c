#include "Curves.h"

#include "Cmocka.h"

#include <math.h>

void addSample(Tracker *tracker, const Run *run, double time, Moment moment)
{
    Structure parts[MOST_PARTS] = {0};
    Structures structures = {.all = {parts, 0, MOST_PARTS}};
    uint64_t live = 0;
    for (int i = 0; moment == MOMENT_RUNNING && i < MOST_PARTS && run->parts[i].size; i++) {
        const Part *part = &run->parts[i];
        Structure structure = {part->kind, part->family, .anchor = part->anchor,
                               .route = part->route};
        double size = part->size(run->fullAt > 0 ? fmin(time, run->fullAt) : time);
        structure.measures.of[MEASURE_BYTES] = (uint64_t)(size * MB);
        structure.description.holderSteps = part->holderSteps;
        uint64_t *of = structure.measures.of;
        of[MEASURE_LAZY_BYTES] = part->lazy ? of[MEASURE_BYTES] : 0;
        of[MEASURE_THUNKS] = of[MEASURE_DEPTH] = 10 * of[MEASURE_LAZY_BYTES] / MB;
        if (part->deep && part->kind == STRUCTURE_STACK) {
            of[MEASURE_MEMBERS] = of[MEASURE_UPDATES] = of[MEASURE_BYTES] / 24;
        } else if (part->deep) {
            of[MEASURE_LAZY_BYTES] = of[MEASURE_BYTES];
            of[MEASURE_THUNKS] = of[MEASURE_DEPTH] = of[MEASURE_NESTING] = of[MEASURE_BYTES] / 24;
            structure.description.thunkCode = part->family;
        }
        if (part->levels) {
            of[MEASURE_LAZY_BYTES] = of[MEASURE_BYTES];
            of[MEASURE_DEPTH] = (uint64_t)part->levels(time);
            of[MEASURE_THUNKS] = 50 * of[MEASURE_DEPTH];
        }
        structure.description.isSwept = part->swept;
        structure.description.isTable = part->entries != NULL;
        of[MEASURE_OBJECTS] = part->entries ? (uint64_t)(part->entries(time) * MB / 16) : 0;
        bool taken = part->takenFrom > 0 && time >= part->takenFrom;
        structure.description.quality = taken ? QUALITY_GUESSED : part->quality;
        if (part->consumedFrom > 0 && time >= part->consumedFrom) {
            structure.description.quality = QUALITY_PASSING;
            structure.description.holderSteps = 0;
        }
        if (time < part->storedFrom) {
            structure.anchor = ON_STACK;
            structure.description.quality = QUALITY_PASSING;
        }
        live += structure.measures.of[MEASURE_BYTES];
        if (structure.measures.of[MEASURE_BYTES] > 0)
            parts[structures.all.count++] = structure;
    }
    double stalled = run->stalled ? run->stalled(time) : 0;
    Sample sample = {.facts = {time + stalled, .stalledSeconds = stalled, .moment = moment}};
    sample.liveBytes = live;
    if (run->followedUntil == 0 || time <= run->followedUntil || moment != MOMENT_RUNNING)
        assert_true(trackerAdd(tracker, &structures, &sample));
    if (moment == MOMENT_RUNNING)
        trackerBound(tracker, &(Heap){0}, &sample);
}

Report reportOf(Run run, Pool *pool)
{
    Tracker tracker = {.blindClock = run.blindUntil};
    Report report = {0};
    for (int i = 1; i <= SAMPLES; i++)
        if (run.gapFrom == 0 || i <= run.gapFrom * SAMPLES || i == SAMPLES)
            addSample(&tracker, &run, (double)i / SAMPLES, MOMENT_RUNNING);
    if (run.exitAt > 0)
        addSample(&tracker, &run, run.exitAt, MOMENT_EXITING);
    drawFindings(&tracker, false, NULL, 0, pool, &report);
    trackerFree(&tracker);
    return report;
}

Finding findingOf(Run run)
{
    Pool pool = {0};
    Report report = reportOf(run, &pool);
    assert_in_range(report.findingCount, 0, 1);
    Finding finding = report.findingCount ? report.findings[0] : (Finding){0};
    finding.path = (Path){0};
    poolFree(&pool);
    return finding;
}

size_t findingsAt(Run run, const double *times, size_t count)
{
    Tracker tracker = {0};
    Pool pool = {0};
    Report report = {0};
    for (size_t i = 0; i < count; i++)
        addSample(&tracker, &run, times[i], MOMENT_RUNNING);
    drawFindings(&tracker, false, NULL, 0, &pool, &report);
    poolFree(&pool);
    trackerFree(&tracker);
    return report.findingCount;
}

double rises(double time)
{
    return 20 * time;
}

double fillsEarly(double time)
{
    return 200 * fmin(time, 0.5);
}
